//! An administrator who pauses and resumes through any node, and the promise that is made to them.

use std::{sync::Arc, time::Duration};

use tokio::{task::JoinHandle, time::timeout};
use visto_client::{AddPause, Resume};
use visto_core::request::Via;

use crate::world::{World, at_once};

const PATIENCE: Duration = Duration::from_secs(8);

/// It ends once the faults have stopped, and no pause is left.
pub fn start(world: &Arc<World>) -> JoinHandle<()> {
    let world = world.clone();
    tokio::spawn(async move {
        while world.is_faulty() {
            world.rest(4000..16_000).await;
            pause(&world).await;
            world.rest(500..5000).await;
            resume_all(&world).await;
        }
        // A call that got no answer may still commit.
        world.pause(15_000..15_001).await;
        resume_all(&world).await;
    })
}

async fn pause(world: &World) {
    let name = |name: &str| Some(name.to_owned());
    let choices = [
        AddPause { all: Some(true), ..AddPause::default() },
        AddPause { agent: name("agent1"), ..AddPause::default() },
        AddPause { action: name("cancellation"), ..AddPause::default() },
        AddPause { destination: name("deduplicating"), ..AddPause::default() },
    ];
    let asked = world.choose(&choices).clone();
    let call = async { world.any_gate().await.operator().pause(asked.clone()).await };
    // A resumption that got no answer may yet end a pause that was there before, so only a new one is a promise.
    if let Ok(Ok((_, true))) = timeout(PATIENCE, call).await {
        world.books.lock().stored.paused = Some(asked);
    }
}

async fn resume_all(world: &World) {
    world.books.lock().stored.paused = None;
    while let Some(pause) = at_once(world.truth().pauses()).unwrap().all.first() {
        // A restore may have brought a pause back since the last round.
        world.books.lock().stored.paused = None;
        let asked = Resume { reject_all: Some(world.chance(0.3)), ..Resume::default() };
        let call = async { world.any_gate().await.operator().resume(pause.id.as_str(), asked, Via::CommandLine).await };
        match timeout(PATIENCE, call).await {
            Ok(Ok(resumed)) if resumed.rejected > 0 => world.count("rejected before resuming"),
            Ok(Ok(resumed)) if resumed.released > 0 => world.count("released"),
            _ => world.pause(50..500).await,
        }
    }
}
