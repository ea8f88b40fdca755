//! Brings the open requests in line with the pauses in force: their histories, their cards and their send jobs.
//!
//! Holding does not depend on this, since no attempt or claim commits past a pause. Letting go does.

use std::{sync::Arc, time::Duration};

use visto_core::{
    Refusal,
    id::RequestId,
    pause::{Cover, Pauses},
    request::{Request, State},
};
use visto_store::Filter;

use crate::gate::Gate;

const INTERVAL: Duration = Duration::from_millis(250);
/// How many requests are in memory at a time.
const LOADED: usize = 32;

pub(crate) async fn keep(gate: Arc<Gate>) {
    loop {
        // A failure has been logged where it arose, and the next round tries again.
        let _ = gate.apply_pauses().await;
        tokio::time::sleep(INTERVAL).await;
    }
}

impl Gate {
    /// Those in force now, whoever may know of them.
    pub async fn pauses(&self) -> Result<Arc<Pauses>, Refusal> {
        Ok(self.store.pauses().await?)
    }

    /// How many approved requests they hold, among up to `most`.
    pub async fn count_held(&self, most: usize) -> Result<i64, Refusal> {
        Ok(self.store.count_held(most).await?)
    }

    async fn apply_pauses(&self) -> Result<(), Refusal> {
        let (pauses, true) = self.store.pauses_to_apply().await? else { return Ok(()) };
        // From here on, whatever commits has heeded these pauses by itself.
        self.store.await_earlier_writes().await?;
        for states in [&[State::Approved, State::Sending][..], &[State::Pending]] {
            for ids in self.oldest_first(states, &Cover::default()).await?.chunks(LOADED) {
                let behind = self.store.outlines(ids).await?.into_iter().rev().filter(|one| !one.follows_pauses());
                self.tick(behind.map(|request| request.id).collect()).await?;
                if self.store.known_pauses().edition != pauses.edition {
                    return Ok(());
                }
            }
        }
        Ok(self.store.note_pauses_applied(&pauses).await?)
    }

    /// Shows `visit` each request in one of these states that `cover` covers, oldest first, outlined and as it stands now.
    pub(crate) async fn visit_covered(
        &self,
        states: &[State],
        cover: &Cover,
        mut visit: impl FnMut(Request),
    ) -> Result<(), Refusal> {
        let now = self.store.now().await?;
        for ids in self.oldest_first(states, cover).await?.chunks(LOADED) {
            let requests = self.store.outlines(ids).await?.into_iter().rev().map(|one| self.project(one, now));
            requests.filter(|one| states.contains(&one.state) && cover.covers(one.outgoing())).for_each(&mut visit);
        }
        Ok(())
    }

    /// No column has the destination, so these may be more than `cover` covers.
    async fn oldest_first(&self, states: &[State], cover: &Cover) -> Result<Vec<RequestId>, Refusal> {
        let Cover { agent, action, scope, .. } = cover.clone();
        let (mut filter, mut all) =
            (Filter { states: states.into(), agent, action, scope, ..Filter::default() }, Vec::new());
        while let Some(ids) = self.next_page(&mut filter).await? {
            all.extend(ids);
        }
        all.reverse();
        Ok(all)
    }
}
