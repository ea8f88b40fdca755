//! One authenticated call of `/mcp`.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::CallToolResult;
use visto_core::{
    Json,
    authority::{Agent, Caller, Scope},
    json::Object,
};
use visto_gate::Gate;

pub struct Visit {
    pub gate: Arc<Gate>,
    pub agent: Agent,
    pub scope: Option<Scope>,
    pub requested_by: Option<String>,
    /// Of a tool call, exactly as they were written.
    pub arguments: Json,
    /// Of a tool, exactly as it is to be written.
    pub result: Mutex<Option<Object>>,
}

impl Visit {
    pub fn caller(&self) -> Caller {
        Caller::Agent(self.agent.clone())
    }

    /// Keeps the result aside, and gives the empty one whose place it will take.
    pub fn answer_with(&self, result: Json) -> CallToolResult {
        *self.result.lock() = if let Json::Object(result) = result { Some(*result) } else { None };
        CallToolResult::success(Vec::new())
    }
}
