//! The call that reads a fact. Its path or its arguments are built as a message's are.

use indexmap::IndexMap;

use super::{Destination, DestinationKind, SendSpec, http::Http};
use crate::{
    action::{Mistake, Shape, Values},
    json::Setting,
    question::Call,
    refusal::Flaws,
};

#[derive(Debug, Clone)]
pub(in crate::action) struct Inquiry {
    /// Absent for a `GET`.
    tool: Option<String>,
    parts: Http,
}

impl Inquiry {
    pub fn compile(
        source: &Destination,
        path: Option<String>,
        tool: Option<String>,
        mut json: Option<IndexMap<String, Setting>>,
        shape: &Shape,
    ) -> Result<Self, Mistake> {
        match source.kind {
            DestinationKind::Mcp => {
                Mistake::unless(path.is_none(), &["path"], "is not for MCP, which takes tool and json")?;
                let is_named = tool.as_ref().is_some_and(|tool| !tool.is_empty());
                Mistake::unless(is_named, &["tool"], "is missing. Name a tool that only reads")?;
            }
            DestinationKind::Http | DestinationKind::Records => {
                for (key, is_set) in [("tool", tool.is_some()), ("json", json.is_some())] {
                    Mistake::unless(
                        !is_set,
                        &[key],
                        r#"can be used only with a destination of type "mcp". Remove it"#,
                    )?;
                }
                json = Some(IndexMap::new());
            }
            _ => {
                return Err(Mistake::at(&["via"])(
                    r#"must name a destination of type "http", "mcp" or "records""#.into(),
                ));
            }
        }
        Ok(Self { tool, parts: Http::compile(SendSpec { path, json, ..SendSpec::default() }, &[], shape)? })
    }

    pub fn render(&self, values: Values<'_>, flaws: &mut Flaws) -> Option<Call> {
        let parts = self.parts.render(values, "", flaws)?;
        Some(match self.tool.clone() {
            Some(tool) => Call::Tool { tool, arguments: parts.body },
            None => Call::Get { path: parts.path },
        })
    }
}
