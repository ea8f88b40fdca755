//! Erases closed requests: those that the operator names, and those whose action's `retain` is over.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use visto_client::Erasure;
use visto_core::{
    Code, Period, Refusal,
    authority::Scope,
    continuation::Status,
    event::Actor,
    id::RequestId,
    lifecycle::{Command, GIVE_UP_AFTER},
};
use visto_store::{Filter, file};

use super::{
    Gate, refuse,
    sweep::{AT_ONCE, BATCH, COMMIT_LAG},
    unavailable,
};
use crate::mcp;

/// A file up to this size is written anew so quickly that the server's writes can wait for it.
const SMALL_FILE_BYTES: u64 = 32 << 20;
const RETENTION_INTERVAL: Duration = Duration::from_secs(1);
const SCRUB_INTERVAL: Duration = Duration::from_secs(60);

pub enum Target {
    Request(RequestId),
    Reference(String),
    Scope(Scope),
}

impl Gate {
    /// With no `by`, it only counts.
    pub async fn erase(&self, target: Target, by: Option<&Actor>) -> Result<Erasure, Refusal> {
        let mut erasure = Erasure::default();
        let mut filter = match target {
            Target::Request(id) => {
                self.erase_one(&id, by, false).await.map(|fate| fate.count(&mut erasure))?;
                None
            }
            Target::Reference(reference) => Some(Filter { reference: Some(reference), ..Filter::default() }),
            Target::Scope(scope) => Some(Filter { scope: Some(scope), ..Filter::default() }),
        };
        while let Some(filter) = &mut filter
            && let Some(ids) = self.next_page(filter).await?
        {
            self.erase_all(ids, by, false, &mut erasure).await?;
        }
        if by.is_some() {
            erasure.compacted = self.scrub().await?;
        }
        Ok(erasure)
    }

    async fn erase_all(
        &self,
        ids: Vec<RequestId>,
        by: Option<&Actor>,
        spares_untold: bool,
        erasure: &mut Erasure,
    ) -> Result<(), Refusal> {
        if self.is_node_stopping() {
            return Err(unavailable("This node is stopping, and has not erased everything."));
        }
        let erase = |id: RequestId| async move { self.erase_one(&id, by, spares_untold).await };
        for fate in stream::iter(ids).map(erase).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            match fate {
                Err(refusal) if refusal.code == Code::WrongState => erasure.open += 1,
                Err(refusal) if refusal.code == Code::Corrupt => erasure.altered += 1,
                fate => fate?.count(erasure),
            }
        }
        Ok(())
    }

    async fn erase_one(&self, id: &RequestId, by: Option<&Actor>, spares_untold: bool) -> Result<Fate, Refusal> {
        let loaded = self.settle(self.load(id).await?).await;
        let request = &loaded.request;
        let is_untold =
            request.continuation.as_ref().is_some_and(|continuation| continuation.status() == Status::Queued);
        Ok(match by {
            _ if request.erased.is_some() => Fate::AlreadyErased,
            _ if spares_untold && is_untold => Fate::Open,
            None if request.state.is_closed() => Fate::Erased,
            None => Fate::Open,
            Some(by) if self.apply_to(loaded, &Command::Erase(by.clone())).await?.repeat => Fate::AlreadyErased,
            Some(_) => Fate::Erased,
        })
    }

    /// Gets what was erased out of the database's files too. Gives whether it is sure to have left nothing.
    async fn scrub(&self) -> Result<bool, Refusal> {
        self.store.drop_erased_files().await.map_err(refuse)?;
        let Some(database) = self.store.driver().file().map(PathBuf::from) else { return Ok(false) };
        let scrub = move || {
            let is_small = database.metadata().is_ok_and(|file| file.len() <= SMALL_FILE_BYTES);
            let rewritten = if is_small { file::rewrite(&database) } else { Ok(()) };
            let scrubbed = rewritten.and(file::empty_log(&database));
            scrubbed.inspect_err(|error| tracing::warn!(%error, "erased rows may linger in the file")).is_ok()
                && is_small
        };
        Ok(tokio::task::spawn_blocking(scrub).await.unwrap_or(false))
    }

    /// Goes on with one walk through the requests that have not changed for `age`. Gives whether it erased any.
    async fn erase_aged(
        &self,
        walk: &str,
        whose: Whose<'_>,
        age: Period,
        spares_untold: bool,
    ) -> Result<bool, Refusal> {
        let before = self.store.now().await.map_err(refuse)? - age.max(COMMIT_LAG);
        let (mut cursor, mut erasure) = (self.store.cursor(walk).await.map_err(refuse)?, Erasure::default());
        let action = if let Whose::Action(name) = whose { Some(name) } else { None };
        let belongs = |action: &str| match whose {
            Whose::Action(_) => true,
            Whose::Tools(destination) => {
                mcp::exposing(&self.destinations, action).is_some_and(|(upstream, _)| upstream.name() == destination)
            }
        };
        while let (aged, Some(next)) = self.store.aged(action, &cursor, before, BATCH * 8).await.map_err(refuse)? {
            let ids = aged.into_iter().filter(|(_, action)| belongs(action)).map(|(id, _)| id).collect();
            self.erase_all(ids, Some(&Actor::gate()), spares_untold, &mut erasure).await?;
            self.store.save_cursor(walk, &next).await.map_err(refuse)?;
            cursor = next;
        }
        Ok(erasure.erased > 0)
    }
}

/// The requests that one `retain` covers.
#[derive(Clone, Copy)]
enum Whose<'a> {
    Action(&'a str),
    /// Those for the tools of this MCP destination, whether or not it still lists them.
    Tools(&'a str),
}

enum Fate {
    Erased,
    AlreadyErased,
    Open,
}

impl Fate {
    fn count(self, erasure: &mut Erasure) {
        *match self {
            Self::Erased => &mut erasure.erased,
            Self::AlreadyErased => &mut erasure.already_erased,
            Self::Open => &mut erasure.open,
        } += 1;
    }
}

/// Carries out each action's `retain`. It ends at once where none has one.
///
/// A flow that has yet to hear its outcome still needs the data, so the first walk spares its request. Hearing it is a
/// change, which brings the request before that walk again; a second walk, far behind, takes those that nobody fetched.
pub(super) async fn keep_retention(gate: Arc<Gate>) {
    let mut walks = Vec::new();
    let declared = gate.actions.iter().map(|(name, action)| (name.clone(), Whose::Action(name), action.retain));
    let tools = mcp::tool_settings(&gate.destinations)
        .map(|settings| (format!("tools of {}", settings.name), Whose::Tools(&settings.name), settings.retain));
    for (name, whose, retain) in declared.chain(tools) {
        let Some(retain) = retain else { continue };
        walks.push((format!("retain {name}"), whose, retain, true));
        walks.push((format!("retain untold {name}"), whose, Period(retain.0 + GIVE_UP_AFTER.0), false));
    }
    // An earlier process may have ended between erasing and scrubbing.
    let (mut is_dirty, mut scrubbed) = (true, None::<Instant>);
    let mut is_first = true;
    while !walks.is_empty() {
        for (walk, whose, age, spares_untold) in &walks {
            is_dirty |= gate.erase_aged(walk, *whose, *age, *spares_untold).await.unwrap_or(true);
        }
        if is_dirty && scrubbed.is_none_or(|at| at.elapsed() >= SCRUB_INTERVAL) {
            is_dirty = gate.scrub().await.is_err();
            scrubbed = (!std::mem::take(&mut is_first)).then(Instant::now);
        }
        tokio::time::sleep(RETENTION_INTERVAL).await;
    }
}
