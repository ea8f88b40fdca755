//! Erases closed requests.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use visto_client::Erasure;
use visto_core::{
    Code, Refusal, authority::Scope, continuation::Status, event::Actor, id::RequestId, lifecycle::Command,
};
use visto_store::{Filter, Reach, file};

use crate::{
    gate::Gate,
    sweep::{AT_ONCE, BATCH},
};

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
                self.erasing(by, self.erase_one(&id, by, false)).await??.count(&mut erasure);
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
            self.erase_again().await?;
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
        if ids.is_empty() {
            return Ok(());
        }
        let erase = |id: RequestId| async move { self.erase_one(&id, by, spares_untold).await };
        for result in
            self.erasing(by, stream::iter(ids).map(erase).buffer_unordered(AT_ONCE).collect::<Vec<_>>()).await?
        {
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
            None if request.erased.is_some() => EraseResult::AlreadyErased,
            _ if spares_untold && is_untold => EraseResult::Open,
            None if request.state.is_closed() => EraseResult::Erased,
            None => EraseResult::Open,
            Some(by) if self.apply_to(loaded, &Command::Erase(by.clone())).await?.repeat => EraseResult::AlreadyErased,
            Some(_) => EraseResult::Erased,
        })
    }

    /// Takes out of the requests that an earlier release erased what that release left in them.
    pub(crate) async fn erase_again(&self) -> Result<(), Refusal> {
        while let Some((ids, last)) = self.store.erased_earlier(BATCH * 8).await? {
            self.erase_all(ids, Some(&Actor::gate()), false, &mut Erasure::default()).await?;
            self.store.erased_again(last).await?;
        }
        Ok(())
    }

    /// Gets what was erased out of the database's files too. Gives whether it is sure to have left nothing.
    pub(crate) async fn scrub(&self) -> Result<bool, Refusal> {
        let ticket = self.store.owed_scrub().await?;
        self.store.drop_erased_files().await?;
        let Some(database) = self.store.driver().file().map(PathBuf::from) else { return Ok(false) };
        let warn = |error: &visto_store::Error| tracing::warn!(%error, "erased rows are still in the file");
        let scrub = tokio::task::spawn_blocking(move || file::scrub(&database).inspect_err(warn).is_ok());
        let is_scrubbed = scrub.await.unwrap_or(false);
        if let Some(ticket) = ticket.filter(|_| is_scrubbed) {
            self.store.settle_scrub(&ticket).await?;
        }
        Ok(is_scrubbed)
    }

    /// A scrub is owed from before the `work`, in case of a crash, and again after it, in case one has run meanwhile.
    async fn erasing<T>(&self, by: Option<&Actor>, work: impl Future<Output = T>) -> Result<T, Refusal> {
        if by.is_none() {
            return Ok(work.await);
        }
        self.owe_scrub().await?;
        let done = work.await;
        self.owe_scrub().await?;
        self.store.keep_up(Reach::Own).await?;
        Ok(done)
    }

    pub(crate) async fn owe_scrub(&self) -> Result<(), Refusal> {
        if self.store.driver().file().is_some() {
            self.store.owe_scrub(self.entropy()).await?;
        }
        Ok(())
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
