//! Asks the core what a call would come to, and stores nothing.

use visto_core::{
    Refusal,
    authority::Caller,
    lifecycle::{self, Call, Command},
    request::Request,
};

use super::{Gate, Snapshot};

impl Gate {
    pub async fn preview(&self, caller: Caller, loaded: &Snapshot, call: Call) -> Result<Request, Refusal> {
        let (request, command) = (&loaded.request, Command::Call(caller, call));
        let action = self.action_to_seal(&request.action).await?;
        let action = action.as_deref();
        let materials = self.materials(action, &request.agent, command.content(), loaded.now).await?;
        let applied = lifecycle::apply(request, &command, self.context(loaded.now, action, &materials));
        applied.refusal.map_or_else(|| Ok(applied.change.map_or_else(|| request.clone(), |change| change.request)), Err)
    }
}
