//! Lists and the sweep's queries.

use visto_core::{
    Period,
    authority::Grant,
    lifecycle::{Expiry, Proposal},
    request::{State, Verdict},
};
use visto_store::{Audience, Browse, Filter, Shelf};

use crate::fixture::{Fixture, proposal};

crate::on_both_databases!(
    grants_find_whole_segments_and_nothing_else,
    pages_run_newest_first,
    a_list_is_whole_however_much_its_reader_may_see,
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

async fn a_list_is_whole_however_much_its_reader_may_see(fixture: Fixture) {
    // The scope `few` is gathered, in several steps. All of them together are too many for that, and are walked.
    fixture
        .execute(
            "INSERT INTO visto.requests (id, version, revision, agent, action, scope, permission, state, size, wake_at, changed_at, record)
             SELECT 'req_000000000000000000000000000' || (10000 + n), 1, 1, 'agent',
                CASE WHEN n % 600 = 0 THEN 'wanted' ELSE 'other' END, CASE WHEN n % 10 = 0 THEN 'few' ELSE 'rest' END,
                'approve', 'pending', n, 9000000000000 + n / 1800, 0, ''
             FROM (WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 12000) SELECT n FROM up) numbers",
        )
        .await;
    let oldest_first: Vec<u32> = (1..=20).map(|step| step * 600).collect();
    for grant in ["approve@few", "approve"] {
        let grants: [Grant; 1] = [grant.parse().unwrap()];
        for shelf in [Shelf::Waiting, Shelf::All] {
            let browse = Browse { action: Some("wanted".into()), ..Browse::shelf(shelf) };
            let (mut sizes, mut after) = (Vec::new(), None);
            for _ in 0..4 {
                for found in fixture.store.browse(&grants, &browse, after.clone().as_ref(), 7).await.unwrap() {
                    sizes.push(found.size);
                    after = Some(found.place);
                }
            }
            if shelf == Shelf::All {
                sizes.reverse();
            }
            assert_eq!(sizes, oldest_first, "{grant} {shelf}");
        }
    }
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
