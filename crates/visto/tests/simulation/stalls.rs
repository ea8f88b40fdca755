//! Races that few seeds meet. A call is stalled at one moment after another, while the rest of the world goes on.

use std::{pin::pin, time::Duration};

use tokio::time::{sleep, timeout};
use visto_core::{
    Json,
    authority::Caller,
    lifecycle::{Decide, Proposal},
    request::{Request, State, Verdict, Via},
};
use visto_store::driver::{Driver, Statement};

use crate::{
    node::Node,
    promises,
    world::{World, at_once, in_virtual_time},
};

async fn propose(world: &World, number: u64) -> Request {
    let content = Json::parse(format!(r#"{{"amount": 50, "text": "{number}"}}"#).as_bytes()).unwrap();
    let proposal = Proposal { action: "offer".into(), content, ..Proposal::default() };
    world.any_gate().await.propose(world.agents[0].clone(), proposal).await.unwrap().request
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
            let id = propose(&world, moment).await.id;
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
            let (request, person) = (propose(&world, moment).await, world.people[0].clone());
            promises::note_intent(&world, &person, &request, Verdict::Approve, None);
            let (verdict, digest) = (Verdict::Approve, request.digest().into());
            let decide = Decide { verdict, digest, comment: None, content: None, standing: None, via: Via::Api };
            let gate = world.any_gate().await;
            let mut deciding = pin!(gate.decide(Caller::Person(person), request.id.clone(), decide));
            if timeout(Duration::from_millis(moment), &mut deciding).await.is_err() {
                sleep(Duration::from_secs(9)).await;
                deciding.await.unwrap();
            }
            sleep(Duration::from_secs(5)).await;
            assert!(matches!(world.stored(&request.id).unwrap().state, State::Sent | State::Unknown));
        }
        assert_eq!(world.books.lock().violations, [""; 0]);
    });
}
