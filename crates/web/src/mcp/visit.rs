//! One authenticated call of `/mcp`.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use rmcp::model::CallToolResult;
use visto_core::{
    Json, Refusal,
    authority::{Agent, Caller, Scope},
    json::Object,
};
use visto_gate::{Edition, Gate, capacity::Account};

pub struct Visit {
    pub gate: Arc<Gate>,
    pub account: Account,
    pub arrived: Instant,
    pub agent: Agent,
    pub scope: Option<Scope>,
    pub requested_by: Option<String>,
    /// Of a tool or a prompt, exactly as they were written.
    pub arguments: Json,
    /// A server's, exactly as it is to be written.
    pub result: Mutex<Option<Object>>,
}

/// The one that was named, or else the agent's only one.
pub fn scope_of(agent: &Agent, named: Option<Scope>) -> Option<Scope> {
    named.or_else(|| agent.scopes.first().filter(|_| agent.scopes.len() == 1).cloned())
}

/// A call has the visit's scope, so only that tenant's actions could be proposed.
pub async fn catalog(gate: &Gate, agent: &Agent, scope: Option<&Scope>) -> Result<Arc<Edition>, Refusal> {
    gate.catalog_in(scope.filter(|scope| agent.may_reach(Some(scope)))).await
}

impl Visit {
    pub async fn catalog(&self) -> Result<Arc<Edition>, Refusal> {
        catalog(&self.gate, &self.agent, self.scope.as_ref()).await
    }

    /// The library answers on a task of its own, which must draw on the call's account too.
    pub async fn counted<T>(&self, work: impl Future<Output = T>) -> T {
        self.account.clone().run(Box::pin(work)).await
    }

    pub fn caller(&self) -> Caller {
        Caller::Agent(self.agent.clone())
    }

    /// Keeps a result aside, to take the place of the empty one that the library is given.
    pub fn keep(&self, result: Json) {
        *self.result.lock() = if let Json::Object(result) = result { Some(*result) } else { None };
    }

    /// The same for a tool's result. Gives the empty one.
    pub fn answer_with(&self, result: Json) -> CallToolResult {
        self.keep(result);
        CallToolResult::success(Vec::new())
    }
}
