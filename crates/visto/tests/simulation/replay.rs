//! Replays the rules over all that a seed has proposed, and holds the result to what the rules did at the time.

use std::sync::Arc;

use visto_core::{
    Period,
    event::Event,
    request::{Request, Verdict, Via},
    revision::RuleEffect,
};
use visto_store::driver::{Driver, Statement};

use crate::{
    node::Node,
    world::{World, at_once},
};

/// The first verdict of a rule, and whether it was on a person's edit, which a replay counts as left to people.
fn first_ruling(request: &Request) -> Option<(Verdict, bool)> {
    let ruled = request.decisions.iter().find(|decision| decision.via == Via::Rule)?;
    Some((ruled.verdict, request.revisions[ruled.revision as usize - 1].edited_by.is_some()))
}

/// Whether the budget was drawn on in the order of the revisions' times, and only by what a replay follows. A slow
/// commit or a clock that steps back can give its last room to a later request.
fn is_budget_in_order(world: &World, requests: &[Request]) -> bool {
    let books = world.books.lock();
    let is_ruled_twice = |request: &Request| {
        let first = request.decisions.iter().find(|decision| decision.via == Via::Rule);
        first.is_some_and(|first| {
            books.stored.draws.iter().any(|(_, id, number)| *id == request.id && *number > first.revision)
        })
    };
    books.stored.draws.is_sorted() && !requests.iter().any(is_ruled_twice)
}

/// For a revision that has just been committed.
pub fn note_revision(world: &World, request: &Request, events: &[Event]) {
    let number = request.sealed().revision;
    if request.sealed().rules.iter().any(|fired| fired.then == RuleEffect::Approve) {
        let at = events.iter().find(|event| event.revision == number).unwrap().at;
        world.books.lock().stored.draws.push((at, request.id.clone(), number));
    }
}

pub async fn check(world: &Arc<World>) {
    let requests: Vec<_> = world.books.lock().stored.requests.values().cloned().collect();
    let sql = "SELECT (SELECT sum(version) FROM visto.requests), (SELECT count(*) FROM visto.events),
        (SELECT count(*) FROM visto.spending), (SELECT count(*) FROM visto.jobs)";
    let state = || {
        let mut row = at_once(world.database.read(Statement::new(sql))).unwrap().remove(0);
        [(); 4].map(|()| row.next::<Option<i64>>().unwrap())
    };
    let (node, before) = (Node::command(world).await, state());
    let report = node.gate.replay(Period::days(1), None, |_, _| ()).await.unwrap();

    let ruled = |verdict| requests.iter().filter(|one| first_ruling(one) == Some((verdict, false))).count() as u64;
    let drafts = requests.iter().filter(|request| request.revisions.iter().all(|mark| mark.is_draft)).count() as u64;
    let mut promises = vec![
        (state() == before, "a replay changes nothing"),
        (report.counts.requests == requests.len() as u64, "a replay reads every request"),
        (report.skipped.values().sum::<u64>() == drafts, "a replay skips only drafts"),
    ];
    if is_budget_in_order(world, &requests) {
        let replayed = (report.counts.approved_by_rule, report.counts.rejected_by_rule);
        promises
            .push((replayed == (ruled(Verdict::Approve), ruled(Verdict::Reject)), "a replay decides as the rules did"));
        world.count(if replayed.0 > 0 { "replayed a rule's approval" } else { "replayed no approval" });
    }
    let broken = promises.into_iter().filter(|(holds, _)| !holds);
    world.books.lock().violations.extend(broken.map(|(_, promise)| format!("{promise}: {report:?}")));
}
