//! Calls of tools that the operator lets through with no approval. Their content is not stored.

use visto_core::{
    Code, Json, Refusal,
    authority::{Agent, Scope},
};

use crate::gate::Gate;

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
        let within_reach = scope.filter(|scope| agent.may_reach(Some(scope)));
        self.limits.check_agent(agent, self.catalog_in(within_reach).await?.tenant_id())?;
        let own_scope = arguments.as_object().map(|arguments| settings.key_and_scope(arguments)).transpose()?;
        // An agent that could not propose to a server's tools does not get to read through them either.
        let scope = own_scope.and_then(|(_, scope)| scope).or(scope.cloned());
        if !agent.may_reach(scope.as_ref()) {
            return Err(Refusal::new(Code::Forbidden, "This tool lies outside the scopes that this agent was given."));
        }
        self.record_call(agent, name, scope.as_ref()).await?;
        // As the gate's own work, so that a stop or a reload lets it end before the server does.
        let (name, arguments) = (name.to_owned(), arguments.clone());
        self.detach(async move { catalog.pass(&name, &arguments).await }).await
    }
}
