//! Makes and lists pauses.

use std::time::Duration;

use tokio::time::Instant;
use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Scope, check_name},
    id::PauseId,
    pause::{Cover, MAX_OF_TENANT, Pause, check_reason},
    refusal::Flaws,
    remit::Remit,
    request::State,
};
use visto_store::{Conflict, Error, Filter};

use super::{Admin, Manager, admins_only};
use crate::{
    journal::{EntryKind, ROUNDS},
    view,
};

/// How long the call waits for attempts that had begun. It is time enough for every node to stop those that have not
/// yet transmitted.
const DRAIN: Duration = Duration::from_secs(2);

/// What the call asks to cover, whether or not there is any such thing.
pub fn read_cover(asked: &wire::AddPause) -> Result<Cover, Refusal> {
    let mut flaws = Flaws::default();
    let mut name =
        |field, name: &Option<String>| name.clone().filter(|name| flaws.note(field, check_name(name)).is_some());
    let cover = Cover {
        agent: name("agent", &asked.agent),
        action: name("action", &asked.action),
        destination: name("destination", &asked.destination),
        scope: asked.scope.as_ref().and_then(|scope| flaws.note("scope", scope.parse::<Scope>())),
    };
    flaws.note("reason", asked.reason.as_deref().map_or(Ok(()), check_reason));
    flaws.check()?;
    match (cover.is_everything(), asked.all == Some(true)) {
        (true, false) => {
            Err(Refusal::invalid("all", "must be true, unless you give `agent`, `action`, `destination` or `scope`"))
        }
        (false, true) => Err(Refusal::invalid("all", "does not go with `agent`, `action`, `destination` or `scope`")),
        _ => Ok(cover),
    }
}

impl Admin {
    /// For a key that has leaked. It comes before the key is replaced.
    pub async fn pause_agent(&self, name: &str) -> Result<wire::Pause, Refusal> {
        self.agent(name).await?;
        let (agent, reason) = (Some(name.into()), Some("The agent's key was replaced.".into()));
        Ok(self.pause(wire::AddPause { agent, reason, ..wire::AddPause::default() }).await?.0)
    }
}

impl Manager {
    /// Those that lie within the remit.
    pub async fn pauses(&self) -> Result<Vec<Pause>, Refusal> {
        if self.remit == Remit::ManagementKey {
            return Err(admins_only());
        }
        let pauses = self.gate.pauses().await?;
        Ok(pauses.all.iter().filter(|pause| self.remit.covers(pause.cover.scope.as_ref())).cloned().collect())
    }

    /// Gives the pause, and whether it is new. Once it has, no attempt or claim that the pause covers begins on any node.
    pub async fn pause(&self, asked: wire::AddPause) -> Result<(wire::Pause, bool), Refusal> {
        let cover = read_cover(&asked)?;
        self.remit.check(cover.scope.as_ref()).map_err(|problem| Refusal::invalid("scope", problem))?;
        let reason = asked.reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        let (pause, is_new) = self.put_pause(cover, reason).await?;
        self.gate.store.await_earlier_writes().await?;
        let under_way = Some(self.drain(&pause.cover).await?);
        let warning = self.has_unknown_scope(&pause.cover).await?.then(|| {
            "No request, tenant, agent or grant lies in this scope, so it holds nothing yet. Check its spelling.".into()
        });
        Ok((wire::Pause { under_way, warning, ..view::pause(&pause) }, is_new))
    }

    /// Scopes are not declared, so one that is misspelt can be doubted, and not refused.
    async fn has_unknown_scope(&self, cover: &Cover) -> Result<bool, Refusal> {
        let (store, Some(scope)) = (&self.gate.store, &cover.scope) else { return Ok(false) };
        let is_within = |other: &Scope| scope.covers(Some(other));
        let is_known = self
            .gate
            .next_page(&mut Filter { scope: Some(scope.clone()), ..Filter::default() })
            .await?
            .is_some()
            || store.tenant_at(scope).await?.is_some()
            || store.tenants(&format!("{}/", scope.as_str()), 1).await?.iter().any(|row| is_within(&row.tenant.scope))
            || store.agents().await?.iter().flat_map(|agent| &agent.scopes).any(is_within)
            || store
                .people()
                .await?
                .iter()
                .flat_map(|person| &person.grants)
                .any(|grant| scope.covers(grant.scope.as_ref()));
        Ok(!is_known)
    }

    async fn put_pause(&self, cover: Cover, reason: Option<String>) -> Result<(Pause, bool), Refusal> {
        for _ in 0..ROUNDS {
            let old = self.gate.pauses().await?;
            let (own, by_tenant) = (self.pauses().await?, self.remit.tenants().is_some());
            if let Some(pause) = old.made(&cover, by_tenant) {
                return Ok((pause.clone(), false));
            }
            let is_whole_tenant = self
                .remit
                .tenants()
                .into_iter()
                .flatten()
                .any(|scope| cover == Cover { scope: Some(scope.clone()), ..Cover::default() });
            if by_tenant && !is_whole_tenant && own.iter().filter(|pause| pause.by_tenant).count() >= MAX_OF_TENANT {
                let detail = format!("You have {MAX_OF_TENANT} pauses in force. End one, or pause your whole scope.");
                return Err(Refusal::new(Code::WrongState, detail));
            }
            self.check_exists(&cover).await?;
            let pause = Pause {
                id: PauseId::new(self.gate.entropy()),
                cover: cover.clone(),
                reason: reason.clone(),
                by: self.actor.1.clone(),
                by_type: self.actor.0,
                by_tenant,
                at: self.gate.now().await?,
            };
            let details = std::iter::once(pause.id.to_string()).chain(reason.clone()).collect();
            let store = self.recording_at(pause.at, EntryKind::Paused, &cover, details);
            match store.replace_pauses(&old, &old.with(pause.clone())?).await {
                Err(Error::Conflict(Conflict::Row)) => {}
                replaced => return Ok(replaced.map(|()| (pause, true))?),
            }
        }
        Err(Refusal::too_busy())
    }

    /// A misspelt name would hold nothing, while its author believed that all was still.
    async fn check_exists(&self, cover: &Cover) -> Result<(), Refusal> {
        let (catalog, mut flaws) = (self.gate.catalog_in(cover.scope.as_ref()).await?, Flaws::default());
        // A tenant's administrator must not learn the names that others use.
        if let Some(agent) = &cover.agent
            && self.agent(agent).await.is_err_and(|refusal| refusal.code == Code::NotFound)
        {
            flaws.add("agent", "names no agent");
        }
        let scope = cover.scope.as_ref();
        let is_action =
            |name: &str| catalog.action(name, scope).is_some_and(|one| self.meets(&one)) || catalog.passes(name);
        if cover.action.as_ref().is_some_and(|name| !is_action(name)) {
            flaws.add("action", "is not in the configuration. If it belongs to a tenant, give the tenant's scope too");
        }
        let is_destination = |name: &String| {
            catalog.destination(name, scope).is_some() || catalog.per_tenant_destinations().contains(name)
        };
        if cover.destination.as_ref().is_some_and(|name| !is_destination(name)) {
            flaws.add(
                "destination",
                "is not in the configuration. If it belongs to a tenant, give the tenant's scope too",
            );
        }
        let Err(refusal) = flaws.check() else { return Ok(()) };
        // Requests outlive the configuration that they were made under.
        let mut covers_any = false;
        self.gate
            .visit_covered(&[State::Pending, State::Approved, State::Sending], cover, |_| covers_any = true)
            .await?;
        if covers_any { Ok(()) } else { Err(refusal) }
    }

    /// Gives how many attempts and claims are still under way. Only the gate's own are worth waiting for.
    async fn drain(&self, cover: &Cover) -> Result<u32, Refusal> {
        let started = Instant::now();
        loop {
            let (mut attempts, mut claims) = (0, 0);
            let count = |request: visto_core::request::Request| {
                attempts += u32::from(request.delivery.in_flight.is_some());
                claims += u32::from(!request.is_sent_by_gate());
            };
            self.gate.visit_covered(&[State::Sending], cover, count).await?;
            if attempts == 0 || started.elapsed() >= DRAIN {
                return Ok(attempts + claims);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
