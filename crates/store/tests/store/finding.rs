//! Lists and the sweep's queries.

use visto_core::{
    Period,
    authority::Grant,
    lifecycle::{Expiry, Proposal},
    request::{State, Verdict},
};
use visto_store::{Audience, Filter};

use crate::fixture::{Fixture, proposal};

crate::on_both_databases!(
    grants_find_whole_segments_and_nothing_else,
    pages_run_newest_first,
    the_sweep_finds_what_is_overdue
);

async fn keys(fixture: &Fixture, audience: Audience<'_>, filter: &Filter, limit: usize) -> Vec<String> {
    let ids: Vec<_> =
        fixture.store.find(audience, filter, limit).await.unwrap().into_iter().map(|(id, _)| id).collect();
    fixture.store.requests(&ids).await.unwrap().into_iter().map(|request| request.key.unwrap()).collect()
}

async fn grants_find_whole_segments_and_nothing_else(fixture: Fixture) {
    for scope in ["a", "a/b", "a/b/c", "a/b-c", "a/b0", "a/bc", "A/b", "a/_", "a/%"] {
        fixture.pending(Proposal { scope: Some(scope.parse().unwrap()), ..proposal(scope) }).await;
    }
    fixture.pending(proposal("none")).await;
    fixture
        .pending(Proposal {
            scope: Some("a/b".parse().unwrap()),
            permission: Some("own".into()),
            ..proposal("narrowed")
        })
        .await;
    let table: [(&[&str], &[&str]); 7] = [
        (&["approve@a/b"], &["a/b/c", "a/b"]),
        (&["approve@a/b", "own"], &["narrowed", "a/b/c", "a/b"]),
        (&["approve@a/_", "approve@A"], &["a/_", "A/b"]),
        (&["audit@a/b"], &["narrowed", "a/b/c", "a/b"]),
        (&["approve"], &["none", "a/%", "a/_", "A/b", "a/bc", "a/b0", "a/b-c", "a/b/c", "a/b", "a"]),
        (&["own"], &[]),
        (&[], &[]),
    ];
    for (grants, expected) in table {
        let held: Vec<Grant> = grants.iter().map(|grant| grant.parse().unwrap()).collect();
        assert_eq!(keys(&fixture, Audience::Holder(&held), &Filter::default(), 50).await, expected, "{grants:?}");
    }
}

async fn pages_run_newest_first(fixture: Fixture) {
    let mut ids = Vec::new();
    for key in ["a", "b", "c", "d"] {
        ids.push(fixture.pending(proposal(key)).await.id);
        fixture.decided(proposal(&key.to_uppercase()), Verdict::Reject).await;
    }
    let (agent, pending) =
        (Audience::Agent(&fixture.agent.id), Filter { states: vec![State::Pending], ..Filter::default() });
    assert_eq!(keys(&fixture, agent, &pending, 3).await, ["d", "c", "b"]);
    assert_eq!(keys(&fixture, agent, &Filter { before: Some(ids[1].clone()), ..pending }, 3).await, ["a"]);
    assert_eq!(keys(&fixture, agent, &Filter { key: Some("B".into()), ..Filter::default() }, 3).await, ["B"]);
}

async fn the_sweep_finds_what_is_overdue(fixture: Fixture) {
    fixture.pending(proposal("later")).await;
    let mut change = fixture.proposing(Proposal { expiry: Some(Expiry::In(Period(1))), ..proposal("now") }).await;
    change.before = None;
    let due = fixture.commit(change).await;
    while fixture.store.now().await.unwrap() < due.sealed().expires_at {}
    assert_eq!(fixture.store.overdue(10).await.unwrap(), std::slice::from_ref(&due.id));
    fixture.store.set_aside(&due.id).await.unwrap();
    assert_eq!(fixture.store.overdue(10).await.unwrap(), []);
    assert_eq!(fixture.store.changed_since(due.created_at).await.unwrap().last(), Some(&(due.id, 1)));
}
