//! Walks through the changed requests behind the commits, at a pace that leaves the machine to the callers.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::time::Instant;
use visto_core::{Period, Refusal, Timestamp, request::Request};
use visto_store::{Changed, Cursor, Wanted};

use crate::gate::Gate;

/// The bounds of one step: rows passed, requests loaded, and their bytes.
const PASSED: usize = 512;
pub(crate) const LOADED: usize = 128;
const BYTES: u64 = 1 << 20;
/// On a node that is flat out, a walk rests for this many times as long as it works.
const MOST_REST: u64 = 40;
const LONGEST_REST: Duration = Duration::from_secs(3);

/// One pass, from where the last one left off to a fixed moment.
pub(crate) struct Pass {
    name: &'static str,
    wanted: Wanted,
    at: Cursor,
    until: Timestamp,
    /// A commit that is still under way may bear a later time than this, so the next pass goes over those again.
    settled: Timestamp,
    unsaved: Option<Cursor>,
}

impl Pass {
    /// It ends `delay` before now, and trusts that no commit takes longer than `lag`.
    pub async fn begin(
        gate: &Gate,
        name: &'static str,
        wanted: Wanted,
        delay: Period,
        lag: Period,
    ) -> Result<Self, Refusal> {
        let (now, mut at) = (gate.store.now().await?, gate.store.cursor(name).await?);
        let settled = now - lag;
        // The clock has been put back.
        if at.changed_at > now - Period(lag.0 / 2) {
            at = Cursor::at(settled);
            gate.store.save_cursor(name, &at).await?;
        }
        Ok(Self { name, wanted, at, until: now - delay, settled, unsaved: None })
    }

    /// The next requests, or nothing at the end. Asking for more says that the last ones have been dealt with.
    pub async fn next(&mut self, gate: &Gate) -> Result<Option<Vec<Request>>, Refusal> {
        if let Some(cursor) = self.unsaved.take() {
            gate.store.save_cursor(self.name, &cursor).await?;
        }
        let changes = gate.store.changes(self.wanted, &self.at, self.until, PASSED).await?;
        let (passed, requests) = gate.load_first(&changes).await?;
        let Some(last) = passed.last() else { return Ok(None) };
        self.at = last.cursor.clone();
        self.unsaved = passed.iter().map(|change| &change.cursor).rfind(|at| at.changed_at <= self.settled).cloned();
        Ok(Some(requests))
    }
}

impl Gate {
    /// As many of the changes as one step takes, and the wanted requests among them.
    pub(crate) async fn load_first<'a>(
        &self,
        changes: &'a [Changed],
    ) -> Result<(&'a [Changed], Vec<Request>), Refusal> {
        let (mut ids, mut bytes, mut passed) = (Vec::new(), 0, 0);
        for change in changes {
            if ids.len() == LOADED || bytes >= BYTES {
                break;
            }
            passed += 1;
            if let Some((id, size)) = &change.wanted {
                bytes += u64::from(*size);
                ids.push(id.clone());
            }
        }
        Ok((&changes[..passed], self.store.requests(&ids).await?))
    }

    /// Does one step, and then rests for as long again for each change that callers have committed meanwhile.
    pub(crate) async fn paced<T>(&self, step: impl Future<Output = T>) -> T {
        let (started, commits) = (Instant::now(), self.commits.load(Relaxed));
        let result = step.await;
        let times = MOST_REST.min(self.commits.load(Relaxed) - commits) as u32;
        tokio::time::sleep(LONGEST_REST.min(started.elapsed() * times)).await;
        result
    }
}
