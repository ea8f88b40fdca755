//! A change is committed whole, and only while its preconditions hold.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use visto_core::{
    Period,
    action::{Action, BudgetQuery, BudgetRecord},
    change::{Change, Lease, Spending},
    id::LeaseToken,
    lifecycle::Proposal,
    request::{State, Verdict},
};
use visto_store::{Conflict, Error, Reach};

use crate::fixture::{Fixture, proposal, race};

crate::on_both_databases!(
    state_history_and_work_commit_together,
    a_failed_precondition_leaves_nothing_behind,
    a_stale_version_is_refused_even_with_no_event,
    one_of_many_racing_changes_wins,
    a_key_or_a_fingerprint_names_one_request,
    a_budget_rolls_and_its_entries_take_turns,
    altered_rows_are_errors,
);

#[tokio::test]
async fn content_leaves_memory_though_no_later_commit_comes() {
    let fixture = Fixture::sqlite().await;
    let kept = Arc::downgrade(&fixture.pending(proposal("a")).await.revision);
    assert_eq!(kept.strong_count(), 1);
    tokio::time::sleep(Duration::from_secs(10)).await;
    fixture.store.keep_up(Reach::Own).await.unwrap();
    assert_eq!(kept.strong_count(), 0);
}

async fn winners(fixture: &Fixture, changes: Vec<Change>) -> usize {
    let commit = |change: Change| {
        let store = fixture.store.clone();
        async move { store.commit(&change).await }
    };
    let results = race(changes.into_iter().map(commit)).await;
    assert!(results.iter().all(|result| matches!(result, Ok(()) | Err(Error::Conflict(Conflict::Row)))), "{results:?}");
    results.iter().flatten().count()
}

async fn state_history_and_work_commit_together(fixture: Fixture) {
    let approved = fixture.decided(proposal("a"), Verdict::Approve).await;
    let stored = fixture.stored(&approved).await;
    assert_eq!((stored.state, stored.revision.bytes()), (State::Approved, approved.revision.bytes()));
    let events = fixture.store.events(&stored).await.unwrap();
    assert_eq!(events.iter().map(|event| &*event.kind).collect::<Vec<_>>(), ["proposed", "approved"]);
    assert_eq!(events[1].words["comment"], "Because.");
    assert_eq!(fixture.rows("jobs").await, 1);
}

async fn a_failed_precondition_leaves_nothing_behind(fixture: Fixture) {
    let pending = fixture.pending(proposal("a")).await;
    let approval = fixture.deciding(&pending, Verdict::Approve).await;
    let late = Change { before: Some(fixture.store.now().await.unwrap()), ..approval.clone() };
    let unleased =
        Change { lease: Some(Lease { job: pending.id.to_string(), token: LeaseToken::new(1) }), ..approval.clone() };
    for (change, conflict) in [(late, Conflict::TooLate), (unleased, Conflict::Lease)] {
        assert_eq!(fixture.store.commit(&change).await, Err(Error::Conflict(conflict)));
        assert_eq!(
            (fixture.stored(&pending).await.state, fixture.rows("events").await, fixture.rows("jobs").await),
            (State::Pending, 1, 0)
        );
    }
    assert_eq!(fixture.store.commit(&approval).await, Ok(()));
}

/// Events have numbers, whose collision would hide a missing check of the version.
async fn a_stale_version_is_refused_even_with_no_event(fixture: Fixture) {
    let pending = fixture.pending(proposal("a")).await;
    let stale = Change { events: Vec::new(), ..fixture.deciding(&pending, Verdict::Approve).await };
    fixture.commit(fixture.deciding(&pending, Verdict::Reject).await).await;
    assert_eq!(fixture.store.commit(&stale).await, Err(Error::Conflict(Conflict::Row)));
    assert_eq!((fixture.stored(&pending).await.state, fixture.rows("jobs").await), (State::Rejected, 0));
}

async fn one_of_many_racing_changes_wins(fixture: Fixture) {
    let pending = fixture.pending(proposal("a")).await;
    let mut changes = Vec::new();
    for verdict in Verdict::ALL.iter().cycle().take(30) {
        changes.push(fixture.deciding(&pending, *verdict).await);
    }
    assert_eq!(winners(&fixture, changes).await, 1);
    let stored = fixture.stored(&pending).await;
    assert_eq!(fixture.store.events(&stored).await.unwrap().len(), 2);
    assert_eq!(fixture.rows("jobs").await, i64::from(stored.state == State::Approved));
}

async fn a_key_or_a_fingerprint_names_one_request(fixture: Fixture) {
    let scoped = Proposal { scope: Some("north".parse().unwrap()), ..proposal("a") };
    for proposal in [proposal("a"), scoped, Proposal { key: None, ..proposal("") }] {
        let lookup = proposal.lookup(&fixture.agent, fixture.store.secret());
        assert!(fixture.store.earlier(&lookup).await.unwrap().0.is_empty());
        let mut changes = Vec::new();
        for _ in 0..10 {
            changes.push(fixture.proposing(proposal.clone()).await);
        }
        assert_eq!(winners(&fixture, changes).await, 1);
        assert_eq!(fixture.store.earlier(&lookup).await.unwrap().0.len(), 1);
    }
    assert_eq!([fixture.rows("requests").await, fixture.rows("revisions").await, fixture.rows("events").await], [3; 3]);
}

async fn a_budget_rolls_and_its_entries_take_turns(fixture: Fixture) {
    let rule = json!({ "when": "true", "then": "approve", "budget": { "max": 1, "per": "1h" } });
    let spec = serde_json::from_value(json!({ "permission": "approve", "rules": [rule] })).unwrap();
    let action = Action::compile("offer", spec, None, &[]).unwrap();
    let now = fixture.store.now().await.unwrap();
    for (number, hours_ago, total) in [(1, 30, "0.10"), (2, 5, "0.30"), (3, 1, "9007199254740993.30")] {
        let spending = Spending {
            budget: "b".into(),
            number,
            at: now - Period::hours(hours_ago),
            running_total: total.parse().unwrap(),
            record: BudgetRecord::new(action.budgets().next().unwrap(), &[]),
        };
        let mut changes = Vec::new();
        for racer in 0..5 {
            changes.push(Change {
                spending: Some(spending.clone()),
                ..fixture.proposing(proposal(&format!("{number}-{racer}"))).await
            });
        }
        assert_eq!(winners(&fixture, changes).await, 1);
    }
    for (budget, hours, spent) in [
        ("b", 48, "9007199254740993.3"),
        ("b", 24, "9007199254740993.2"),
        ("b", 5, "9007199254740993"),
        ("b", 1, "0"),
        ("c", 48, "0"),
    ] {
        let tally =
            fixture.store.tally(BudgetQuery { budget: budget.into(), per: Period::hours(hours) }, now).await.unwrap();
        assert_eq!(tally.spent.normalized().to_plain_string(), spent, "{budget} over {hours} h");
    }
}

async fn altered_rows_are_errors(fixture: Fixture) {
    let (approved, pending) =
        (fixture.decided(proposal("a"), Verdict::Approve).await, fixture.pending(proposal("b")).await);
    fixture.execute("DELETE FROM visto.events WHERE number = 2").await;
    assert!(matches!(fixture.store.events(&approved).await, Err(Error::Corrupt(_))));
    // Both of these are genuine, only in the wrong row.
    fixture.execute("UPDATE visto.requests SET record = (SELECT record FROM visto.requests WHERE key = 'a')").await;
    fixture
        .execute("UPDATE visto.revisions SET sealed = (SELECT sealed FROM visto.revisions ORDER BY request LIMIT 1)")
        .await;
    assert!(matches!(fixture.store.request(&pending.id).await, Err(Error::Corrupt(_))));
    assert_eq!(fixture.store.requests(&[pending.id, approved.id]).await.unwrap().len(), 1);
}
