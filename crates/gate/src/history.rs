//! Keeps the history up behind the commits, and takes up a database that is restored under a running node.

use std::{sync::Arc, time::Duration};

use visto_core::Refusal;
use visto_store::Reach;

use crate::gate::Gate;

const INTERVAL: Duration = Duration::from_millis(250);
/// Leaves the database to callers for a moment, however much there is to do.
const SHORTEST_REST: Duration = Duration::from_millis(10);

pub(crate) fn start(gate: &Arc<Gate>) {
    gate.store.leave_upkeep_to_task();
    let own = gate.clone();
    gate.spawn_until_stopped(async move {
        loop {
            // A failure has been logged where it arose, and the next round tries again.
            let is_behind = round(&own).await.unwrap_or(false);
            tokio::time::sleep(SHORTEST_REST).await;
            if !is_behind {
                let _ = tokio::time::timeout(INTERVAL, own.store.upkeep_wanted()).await;
            }
        }
    });
}

async fn round(gate: &Gate) -> Result<bool, Refusal> {
    let upkeep = gate.store.keep_up(Reach::Overdue).await?;
    if let Some(time) = upkeep.restoration {
        gate.finish_restoration(time).await?;
    }
    Ok(upkeep.is_behind)
}
