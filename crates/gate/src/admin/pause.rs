//! Makes and lists pauses.

use std::time::Duration;

use tokio::time::Instant;
use visto_client as wire;
use visto_core::{
    Refusal,
    authority::{Scope, check_name},
    id::PauseId,
    pause::{Cover, Pause, check_reason},
    refusal::Flaws,
    request::State,
};
use visto_store::{Conflict, Error};

use super::Admin;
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
    pub async fn pauses(&self) -> Result<Vec<Pause>, Refusal> {
        Ok(self.gate.pauses().await?.all.clone())
    }

    /// Gives the pause, and whether it is new. Once it has, no attempt or claim that the pause covers begins on any node.
    pub async fn pause(&self, asked: wire::AddPause) -> Result<(wire::Pause, bool), Refusal> {
        let cover = read_cover(&asked)?;
        let reason = asked.reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        let (pause, is_new) = self.put_pause(cover, reason).await?;
        self.gate.store.await_earlier_writes().await?;
        let under_way = Some(self.drain(&pause.cover).await?);
        Ok((wire::Pause { under_way, ..view::pause(&pause) }, is_new))
    }

    /// For a key that has leaked. It comes before the key is replaced.
    pub async fn pause_agent(&self, name: &str) -> Result<wire::Pause, Refusal> {
        self.agent(name).await?;
        let (agent, reason) = (Some(name.into()), Some("The agent's key was replaced.".into()));
        Ok(self.pause(wire::AddPause { agent, reason, ..wire::AddPause::default() }).await?.0)
    }

    async fn put_pause(&self, cover: Cover, reason: Option<String>) -> Result<(Pause, bool), Refusal> {
        for _ in 0..ROUNDS {
            let old = self.gate.pauses().await?;
            if let Some(pause) = old.of(&cover) {
                return Ok((pause.clone(), false));
            }
            self.check_exists(&cover).await?;
            let pause = Pause {
                id: PauseId::new(self.gate.entropy()),
                cover: cover.clone(),
                reason: reason.clone(),
                by: self.actor.1.clone(),
                by_type: self.actor.0,
                at: self.gate.now().await?,
            };
            let details = std::iter::once(pause.id.to_string()).chain(reason.clone()).collect();
            let store = self.recording_at(pause.at, EntryKind::Paused, &cover.to_string(), details);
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
        if let Some(agent) = &cover.agent
            && self.gate.store.agent_named(agent).await?.is_none()
        {
            flaws.add("agent", "names no agent");
        }
        let scope = cover.scope.as_ref();
        if cover.action.as_ref().is_some_and(|name| catalog.action(name, scope).is_none() && !catalog.passes(name)) {
            flaws.add("action", "is not in the configuration. For a tenant's own, give its scope too");
        }
        if cover.destination.as_ref().is_some_and(|name| catalog.destination(name, scope).is_none()) {
            flaws.add("destination", "is not in the configuration. For a tenant's own, give its scope too");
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
