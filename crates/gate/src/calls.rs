//! The record of calls that pass through: who, which tool and when. It holds no argument and no result.

use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::{AUDIT, Agent, Caller, Scope},
};
use visto_store::Call;

use crate::gate::Gate;

pub const CALLS_PAGE: usize = 100;

impl Gate {
    /// Comes before the call, so that none is made that is not on record.
    pub(crate) async fn record_call(&self, agent: &Agent, tool: &str, scope: Option<&Scope>) -> Result<(), Refusal> {
        let now = jiff::Timestamp::now();
        // The clock leads, so that ids sort by time.
        let id = format!("call_{:016x}{:016x}", now.as_microsecond(), rand::random::<u64>());
        let (agent, client) = (agent.name.clone(), agent.client.clone());
        let call = Call { id, at: Timestamp::from(now), agent, client, tool: tool.into(), scope: scope.cloned() };
        Ok(self.store.add_call(&call).await?)
    }

    /// For administrators, and for those who audit every scope.
    pub async fn calls(&self, caller: &Caller, before: Option<&str>) -> Result<Vec<wire::PassedCall>, Refusal> {
        match caller {
            Caller::Person(person) if person.admin || person.holds(AUDIT, None) => self.recorded_calls(before).await,
            _ => Err(Refusal::new(Code::Forbidden, "Only an administrator or an auditor of every scope can do that.")),
        }
    }

    /// One page, newest first. It checks nobody, so it is for the command line alone.
    pub async fn recorded_calls(&self, before: Option<&str>) -> Result<Vec<wire::PassedCall>, Refusal> {
        let show = |Call { id, at, agent, client, tool, scope }| {
            let scope = scope.map(|scope: Scope| scope.as_str().into());
            wire::PassedCall { id, at: Timestamp::to_jiff(at), agent, client, tool, scope }
        };
        Ok(self.store.calls(before, CALLS_PAGE).await?.into_iter().map(show).collect())
    }
}
