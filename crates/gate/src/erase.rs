//! Erases closed requests.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use visto_client::Erasure;
use visto_core::{
    Code, Refusal, authority::Scope, continuation::Status, event::Actor, id::RequestId, lifecycle::Command,
};
use visto_store::{Filter, file};

use crate::{gate::Gate, sweep::AT_ONCE};

/// A file up to this size is written anew so quickly that the server's writes can wait for it.
const SMALL_FILE_BYTES: u64 = 32 << 20;

pub enum Target {
    Request(RequestId),
    Reference(String),
    Scope(Scope),
}

impl Gate {
    /// With no `by`, it only counts.
    pub(crate) async fn erase(&self, target: Target, by: Option<&Actor>) -> Result<Erasure, Refusal> {
        let mut erasure = Erasure::default();
        let mut filter = match target {
            Target::Request(id) => {
                self.erase_one(&id, by, false).await.map(|result| result.count(&mut erasure))?;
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

    pub(crate) async fn erase_all(
        &self,
        ids: Vec<RequestId>,
        by: Option<&Actor>,
        spares_untold: bool,
        erasure: &mut Erasure,
    ) -> Result<(), Refusal> {
        if self.is_stopping() {
            return Err(Refusal::unavailable("This node is stopping, and has not erased everything."));
        }
        let erase = |id: RequestId| async move { self.erase_one(&id, by, spares_untold).await };
        for result in stream::iter(ids).map(erase).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Err(refusal) if refusal.code == Code::WrongState => erasure.open += 1,
                Err(refusal) if refusal.code == Code::Corrupt => erasure.altered += 1,
                result => result?.count(erasure),
            }
        }
        Ok(())
    }

    async fn erase_one(&self, id: &RequestId, by: Option<&Actor>, spares_untold: bool) -> Result<EraseResult, Refusal> {
        let loaded = self.settle(self.load(id).await?).await;
        let request = &loaded.request;
        let is_untold =
            request.continuation.as_ref().is_some_and(|continuation| continuation.status() == Status::Queued);
        Ok(match by {
            _ if request.erased.is_some() => EraseResult::AlreadyErased,
            _ if spares_untold && is_untold => EraseResult::Open,
            None if request.state.is_closed() => EraseResult::Erased,
            None => EraseResult::Open,
            Some(by) if self.apply_to(loaded, &Command::Erase(by.clone())).await?.repeat => EraseResult::AlreadyErased,
            Some(_) => EraseResult::Erased,
        })
    }

    /// Gets what was erased out of the database's files too. Gives whether it is sure to have left nothing.
    pub(crate) async fn scrub(&self) -> Result<bool, Refusal> {
        self.store.drop_erased_files().await?;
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
}

enum EraseResult {
    Erased,
    AlreadyErased,
    Open,
}

impl EraseResult {
    fn count(self, erasure: &mut Erasure) {
        *match self {
            Self::Erased => &mut erasure.erased,
            Self::AlreadyErased => &mut erasure.already_erased,
            Self::Open => &mut erasure.open,
        } += 1;
    }
}
