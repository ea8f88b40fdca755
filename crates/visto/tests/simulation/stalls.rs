//! Races that few seeds meet. A call is stalled at one moment after another, while the rest of the world goes on.

use std::{pin::pin, time::Duration};

use tokio::time::{sleep, timeout};
use visto_core::{
    Json, Period,
    authority::Caller,
    continuation::Route,
    lifecycle::{Decide, Proposal},
    request::{Request, State, Verdict, Via},
};
use visto_gate::continuation::{self, Pull};
use visto_store::driver::{Driver, Statement};

use crate::{
    node::Node,
    promises, rotation,
    world::{World, at_once, in_virtual_time},
};

async fn propose(world: &World, number: u64, continuation: Option<Route>) -> Request {
    let content = Json::parse(format!(r#"{{"amount": 50, "text": "{number}"}}"#).as_bytes()).unwrap();
    let proposal = Proposal { action: "offer".into(), content, continuation, ..Proposal::default() };
    world.any_gate().await.propose(world.agents[0].clone(), proposal).await.unwrap().request
}

async fn decide(world: &World, request: &Request, verdict: Verdict) {
    let (person, digest) = (world.people[0].clone(), request.digest().into());
    promises::note_intent(world, &person, request, verdict, None);
    let decide = Decide { verdict, digest, comment: None, content: None, standing: None, via: Via::Api };
    world.any_gate().await.decide(Caller::Person(person), request.id.clone(), decide).await.unwrap();
}

#[test]
fn a_process_that_is_slow_to_finish_a_restoration_leaves_newer_requests_alone() {
    in_virtual_time(async {
        let world = World::new(0).await;
        world.stop_faults();
        let mut overtaken = 0;
        for moment in (0..300).step_by(30) {
            let slow = Node::command(&world).await;
            let mut restoring = pin!(slow.gate.mark_restored());
            if timeout(Duration::from_millis(moment), &mut restoring).await.is_ok() {
                break;
            }
            let marked = Statement::new("SELECT 1 FROM visto.settings WHERE name = 'restored'");
            let is_under_way = !at_once(world.database.read(marked)).unwrap().is_empty();
            sleep(Duration::from_secs(3)).await;
            let id = propose(&world, moment, None).await.id;
            restoring.await.unwrap();
            sleep(Duration::from_secs(3)).await;
            overtaken += u32::from(is_under_way);
            assert!(!is_under_way || world.stored(&id).unwrap().restored_from.is_none(), "stalled after {moment} ms");
        }
        assert!(overtaken >= 3);
    });
}

#[test]
fn an_approval_that_stalls_for_longer_than_a_lease_sends_nothing_under_it() {
    in_virtual_time(async {
        let world = World::new(0).await;
        world.stop_faults();
        for moment in (1..12).step_by(2) {
            let request = propose(&world, moment, None).await;
            let mut deciding = pin!(decide(&world, &request, Verdict::Approve));
            if timeout(Duration::from_millis(moment), &mut deciding).await.is_err() {
                sleep(Duration::from_secs(9)).await;
                deciding.await;
            }
            sleep(Duration::from_secs(5)).await;
            assert!(matches!(world.stored(&request.id).unwrap().state, State::Sent | State::Unknown));
        }
        assert_eq!(world.books.lock().violations, [""; 0]);
    });
}

#[test]
fn a_pull_that_stalls_through_a_key_rotation_still_gets_its_continuation() {
    let mut stalled_with_lease = 0;
    for moment in (1..16).step_by(3) {
        in_virtual_time(async {
            let world = World::new(moment).await;
            world.stop_faults();
            let request = propose(&world, moment, Some(Route::default())).await;
            decide(&world, &request, Verdict::Reject).await;
            let pull = Pull { wait: Duration::ZERO, max: 1, lease: Period::seconds(300) };
            let gate = world.any_gate().await;
            let mut pulling = pin!(continuation::pull(&gate, &world.agents[0], &pull));
            if timeout(Duration::from_millis(moment), &mut pulling).await.is_ok() {
                return;
            }
            let leased = Statement::new("SELECT 1 FROM visto.jobs WHERE lease IS NOT NULL");
            stalled_with_lease += at_once(world.database.read(leased)).unwrap().len();
            rotation::rotate(&world).await.unwrap();
            sleep(Duration::from_secs(3)).await;
            // A read that was on its way meanwhile gets 503, and the agent asks again.
            let items = match pulling.await {
                Err(_) => continuation::pull(&gate, &world.agents[0], &pull).await,
                items => items,
            };
            assert_eq!(items.unwrap().len(), 1, "stalled after {moment} ms");
        });
    }
    assert!(stalled_with_lease >= 2);
}
