//! Calls of tools that the operator lets through with no approval. Their content is not stored.

use visto_core::{
    Code, Json, Refusal,
    authority::{Agent, Scope},
    pause::Outgoing,
    weight,
};
use visto_store::capacity::{Account, SMALL_BYTES};

use crate::gate::Gate;

/// Takes room for what another server has answered, on its way to the agent. It is in memory, so it cannot wait.
pub(crate) fn make_room_for(result: Json) -> Result<Json, Refusal> {
    let room = weight::of(&result) * 3;
    if room <= SMALL_BYTES || Account::current().keep_now(room) {
        return Ok(result);
    }
    let detail = "The call was made, but this node has no memory to spare for so large a result at the moment.";
    Err(Refusal::new(Code::Unavailable, detail))
}

impl Gate {
    /// Gives the tool's result, or nothing if this agent has no such tool that passes.
    pub async fn pass_through(
        &self,
        agent: &Agent,
        name: &str,
        scope: Option<&Scope>,
        arguments: &Json,
    ) -> Result<Option<Json>, Refusal> {
        let catalog = self.catalog();
        let Some(settings) = catalog.tool_settings_of(name).filter(|_| catalog.passes(name) && agent.may_use(name))
        else {
            return Ok(None);
        };
        self.check_rate(agent, scope).await?;
        let own_scope = arguments.as_object().map(|arguments| settings.key_and_scope(arguments)).transpose()?;
        // An agent that could not propose to a server's tools does not get to read through them either.
        let scope = own_scope.as_ref().and_then(|(_, scope)| scope.as_ref()).or(scope);
        if !agent.may_reach(scope) {
            return Err(Refusal::new(Code::Forbidden, "This tool lies outside the scopes that this agent was given."));
        }
        self.check_not_paused(Outgoing { agent: &agent.name, action: name, destination: Some(&settings.name), scope })
            .await?;
        self.record_call(agent, name, scope).await?;
        // As the gate's own work, so that a stop or a reload lets it end before the server does.
        let (name, arguments) = (name.to_owned(), arguments.clone());
        self.detach(async move { catalog.pass(&name, &arguments).await }).await?.map(make_room_for).transpose()
    }

    pub(crate) async fn check_rate(&self, agent: &Agent, scope: Option<&Scope>) -> Result<(), Refusal> {
        let within_reach = scope.filter(|scope| agent.may_reach(Some(scope)));
        self.limits.check_agent(agent, self.catalog_in(within_reach).await?.tenant_id())
    }

    pub(crate) async fn check_not_paused(&self, outgoing: Outgoing<'_>) -> Result<(), Refusal> {
        let advice = "Tell the user so, and do not call it again until they say that the pause is over.";
        self.pauses().await?.covering(outgoing).next().map_or(Ok(()), |pause| Err(pause.refusal(advice)))
    }
}
