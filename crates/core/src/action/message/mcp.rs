//! A call of an MCP tool.

use super::{SendSpec, http::Http};
use crate::{
    action::{Mistake, Shape, Values, shape::Content},
    refusal::Flaws,
    revision::McpMessage,
};

#[derive(Debug, Clone)]
pub(in crate::action) struct ToolCall {
    pub tool: String,
    /// Absent until the tool's server has been heard from.
    pub schema_hash: Option<String>,
    /// Arguments are built as a JSON body is.
    arguments: Http,
    has_table: bool,
}

impl ToolCall {
    pub(super) fn compile(mut spec: SendSpec, shape: &Shape) -> Result<Self, Mistake> {
        let tool = spec.tool.take().filter(|tool| !tool.is_empty());
        let tool = tool.ok_or_else(|| Mistake::at(&["tool"])("is missing. Name the tool to call".into()))?;
        Ok(Self {
            tool,
            schema_hash: None,
            has_table: spec.json.is_some(),
            arguments: Http::compile(spec, &[], shape)?,
        })
    }

    /// Whether the arguments are the content itself.
    pub fn takes_content(&self) -> bool {
        !self.has_table
    }

    pub(super) fn render(&self, values: Values<'_>, salt: &str, flaws: &mut Flaws) -> Option<McpMessage> {
        let own = if let Content::Schema(schema) = &values.shape.content {
            Some(schema.arguments(values.content))
        } else {
            None
        };
        let values = Values { content: own.as_ref().unwrap_or(values.content), ..values };
        let arguments = self.arguments.render(values, salt, flaws)?.body;
        Some(McpMessage { tool: self.tool.clone(), arguments, schema_hash: self.schema_hash.clone() })
    }
}
