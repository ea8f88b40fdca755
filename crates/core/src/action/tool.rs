//! The tools of MCP servers, which are learnt while the gate runs, and the actions that stand for them.

use std::sync::Arc;

use super::{
    Action,
    schema::{Schema, ordered},
    shape::Content,
};
use crate::{Json, secret::sha256};

/// A tool as its server lists it.
#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// Names its schema, and is sealed with each call.
    pub schema_hash: String,
    pub definition: Json,
    schema: Result<Arc<Schema>, String>,
}

impl Tool {
    pub fn read(definition: Json) -> Option<Self> {
        let (name, schema) = (definition.get("name")?.as_str()?.into(), definition.get("inputSchema")?);
        let schema_hash = sha256(ordered(schema.clone()).canonical().as_bytes());
        Some(Self { name, schema_hash, schema: Schema::of_tool(schema.clone()).map(Arc::new), definition })
    }

    /// Whether its schema is the one that was sealed. A stored hash may be of the schema in the server's own order.
    pub fn has_schema(&self, hash: &str) -> bool {
        let is_as_written = |schema: &Json| sha256(schema.canonical().as_bytes()) == hash;
        self.schema_hash == hash || self.definition.get("inputSchema").is_some_and(is_as_written)
    }

    /// What a caller gave, as the tool is to get it.
    pub fn arguments(&self, given: &Json) -> Json {
        match (&self.schema, given) {
            (Ok(schema), Json::Object(given)) => schema.arguments(given).into(),
            _ => given.clone(),
        }
    }

    /// Why content cannot be checked against its schema.
    pub fn flaw(&self) -> Option<&str> {
        self.schema.as_ref().err().map(String::as_str)
    }
}

impl Action {
    /// The MCP destination that it sends to, and the tool that it calls there.
    pub fn tool(&self) -> Option<(&str, &str)> {
        let send = self.send.as_ref()?;
        Some((&send.destination.name, &send.call()?.tool))
    }

    /// These settings as an action of its own, which calls `tool`.
    pub fn for_tool(&self, name: &str, tool: &str) -> Self {
        let mut action = Self { name: name.into(), ..self.clone() };
        if let Some(send) = &mut action.send {
            action.plain_title = format!("{}: {tool}", send.destination.name);
            send.call_mut().into_iter().for_each(|call| call.tool = tool.into());
        }
        action
    }

    /// Pins the tool's schema, and takes from the tool what the operator has left unsaid.
    pub fn learn(&mut self, tool: &Tool) {
        let Some(call) = self.send.as_mut().and_then(|send| send.call_mut()) else { return };
        call.schema_hash = Some(tool.schema_hash.clone());
        if let (Content::Any, Ok(schema), true) = (&self.shape.content, &tool.schema, call.takes_content()) {
            self.shape.content = Content::Schema(schema.clone());
        }
        if self.description.is_empty() {
            self.description = tool.definition.get("description").and_then(Json::as_str).unwrap_or("").into();
        }
    }
}
