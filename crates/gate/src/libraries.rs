//! Resources and prompts, which pass through within an agent's limits.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use visto_core::{
    Json, Refusal,
    authority::{Agent, Scope},
    json::Object,
    pause::Outgoing,
};

use crate::{
    gate::{Gate, Library, Offering},
    pass_through::make_room_for,
};

/// How long a list waits for one server, so that one which hangs does not hide the others' items.
const PATIENCE: Duration = Duration::from_secs(4);

fn is_open_to(library: &dyn Library, agent: &Agent, scope: Option<&Scope>) -> bool {
    // Where a server's scope follows from a tool's arguments, only an agent that reaches every scope gets these.
    let is_in_reach = match library.settings().map(|settings| settings.key_and_scope(&Object::new())) {
        Some(Ok((_, own))) => agent.may_reach(own.as_ref().or(scope)),
        Some(Err(_)) => agent.scopes.is_empty(),
        None => agent.may_reach(scope),
    };
    agent.may_use(library.name()) && is_in_reach
}

impl Gate {
    /// Where two have the same item, it is the first one's.
    pub fn libraries(&self, agent: &Agent, scope: Option<&Scope>, kind: Offering) -> Vec<Arc<dyn Library>> {
        let is_offered = |library: &&Arc<dyn Library>| library.kind() == kind && is_open_to(&***library, agent, scope);
        self.catalog().libraries().iter().filter(is_offered).cloned().collect()
    }

    /// A server that gives no list is left out, unless none gives one.
    pub async fn list_offered(
        &self,
        agent: &Agent,
        scope: Option<&Scope>,
        kind: Offering,
        templates: bool,
    ) -> Result<Vec<Json>, Refusal> {
        let libraries = self.libraries(agent, scope, kind);
        let lists = join_all(libraries.iter().map(|library| tokio::time::timeout(PATIENCE, library.list(templates))));
        let (mut items, mut trouble) = (Vec::new(), None);
        for (index, list) in lists.await.into_iter().enumerate() {
            let is_own = |(id, _): &(String, Json)| !libraries[..index].iter().any(|earlier| earlier.has(id));
            match list.unwrap_or_else(|_| Err(Refusal::unavailable("An MCP server gave no list in time."))) {
                Ok(list) => items.extend(list.into_iter().filter(is_own).map(|(_, item)| item)),
                Err(refusal) => trouble = Some(refusal),
            }
        }
        trouble.filter(|_| items.is_empty()).map_or(Ok(items), Err)
    }

    /// Gives nothing if this agent has no such resource or prompt.
    pub async fn read_offered(
        &self,
        agent: &Agent,
        scope: Option<&Scope>,
        kind: Offering,
        id: &str,
        arguments: &Json,
    ) -> Result<Option<Json>, Refusal> {
        // Held, so that a reload lets the call end before the server does.
        let _catalog = self.catalog();
        let Some(library) = self.libraries(agent, scope, kind).into_iter().find(|library| library.has(id)) else {
            return Ok(None);
        };
        self.check_rate(agent, scope).await?;
        let own_scope = library.settings().and_then(|settings| settings.key_and_scope(&Object::new()).ok()?.1);
        let (action, destination) = (library.name(), Some(library.server()));
        self.check_not_paused(Outgoing {
            agent: &agent.name,
            action,
            destination,
            scope: own_scope.as_ref().or(scope),
        })
        .await?;
        self.record_call(agent, library.name(), scope).await?;
        make_room_for(library.read(id, arguments).await?).map(Some)
    }
}
