//! The judge. It keeps its own books of what people meant and what receivers did, and holds the gate to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use visto_client::AddPause;
use visto_core::{
    Json, Period, Timestamp,
    authority::Person,
    change::send_job,
    continuation::Status,
    delivery::Resolution,
    id::{ContinuationId, RequestId},
    request::{Request, State, Verdict, Via},
};
use visto_store::driver::{Driver, Statement, Value};

use crate::{
    cover::{Scene, is_let_through},
    facts, replay, restore, rotation, tenants,
    world::{EPOCH, PEOPLE, World, at_once},
};

/// Longer than any step can be held up, so a clock jump before this is one that the node has seen.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(60);
/// What `visto.toml` gives the rule that approves refunds.
const BUDGET: i64 = 30;

#[derive(Default)]
pub struct Books {
    pub violations: Vec<String>,
    pub trace: Vec<String>,
    pub counts: BTreeMap<&'static str, u32>,
    pub stored: Stored,
    /// Who meant to approve which content, as which revision of which request.
    approvals: BTreeMap<(RequestId, u32, String), BTreeSet<String>>,
    /// Who meant to have which request sent again, after which attempt.
    retries: BTreeMap<(RequestId, u32), BTreeSet<String>>,
    /// When the world changed because of a request, and under which key.
    pub effects: BTreeMap<RequestId, Vec<(Instant, String)>>,
    /// The outcome that the flow acted on, by continuation.
    pub continued: BTreeMap<String, String>,
    pub tenants: tenants::Ledger,
    pub records: facts::Records,
    pub aftermath: restore::Aftermath,
}

/// The books of what the database holds. A restore takes them back too.
#[derive(Default, Clone)]
pub struct Stored {
    /// Each request as it was read back after its last commit.
    pub requests: BTreeMap<RequestId, Request>,
    /// Each revision that ever existed, by request and digest.
    revisions: BTreeMap<(RequestId, String), Request>,
    /// From the answer to the call that paused, until the first call that resumes.
    pub paused: Option<AddPause>,
    /// When each revision that a budget was asked about was made, in the order of their commits.
    pub draws: Vec<(Timestamp, RequestId, u32)>,
    spent_by_rule: i64,
}

pub fn require(world: &World, holds: bool, request: &Request, promise: &str) {
    if !holds {
        let at = world.started.elapsed();
        world
            .books
            .lock()
            .violations
            .push(format!("at {at:?}, {} version {} ({}): {promise}", request.id, request.version, request.state));
    }
}

fn amount(request: &Request) -> i64 {
    request.sealed().content.get("amount").unwrap().to_string().parse().unwrap()
}

pub fn note_intent(world: &World, person: &Person, seen: &Request, verdict: Verdict, edit: Option<&Json>) {
    let edit = edit.filter(|edit| **edit != seen.sealed().content);
    let meant = (
        seen.id.clone(),
        seen.sealed().revision + u32::from(edit.is_some()),
        edit.unwrap_or(&seen.sealed().content).to_string(),
    );
    if verdict == Verdict::Approve {
        world.books.lock().approvals.entry(meant).or_default().insert(person.name().into());
    }
}

pub fn note_retry(world: &World, person: &Person, seen: &Request) {
    let meant = (seen.id.clone(), seen.delivery.attempts);
    world.books.lock().retries.entry(meant).or_default().insert(person.name().into());
}

/// Whether the right people meant to approve exactly this content, or the rule may. Worked out from `visto.toml`.
fn is_authorised(world: &World, request: &Request, content: &str) -> bool {
    let books = world.books.lock();
    let approvers = books
        .approvals
        .get(&(request.id.clone(), request.sealed().revision, content.into()))
        .cloned()
        .unwrap_or_default();
    let changes_were_requested = request
        .decisions
        .iter()
        .any(|d| d.verdict == Verdict::RequestChanges && d.revision < request.sealed().revision);
    let is_by_rule = request.action == "refund" && amount(request) < 20 && !changes_were_requested;
    is_by_rule || is_let_through(request) || are_enough(request, &approvers)
}

fn are_enough(request: &Request, people: &BTreeSet<String>) -> bool {
    let holders = |permissions: &[&str]| {
        PEOPLE
            .iter()
            .filter(|(email, grants)| people.contains(*email) && permissions.iter().any(|one| grants.contains(one)))
            .count()
    };
    match (request.action.as_str(), amount(request)) {
        ("refund", 96..) => false,
        ("refund", 71..) => {
            holders(&["sales"]) >= 1 && holders(&["finance"]) >= 1 && holders(&["sales", "finance"]) >= 2
        }
        ("contract", _) => holders(&["sales"]) >= 2,
        _ => holders(&["sales"]) >= 1,
    }
}

pub fn request_changed_by(statements: &[Statement]) -> Option<RequestId> {
    let first = statements.first().filter(|first| first.sql.contains(" visto.requests "))?;
    if let Value::Text(id) = first.values.first()? { RequestId::parse(id) } else { None }
}

pub fn check_commit(world: &World, id: &RequestId) {
    let (new, now) = at_once(world.truth().request(id)).unwrap().unwrap();
    let require = |holds, promise| require(world, holds, &new, promise);
    let old = {
        let mut books = world.books.lock();
        let (at, error) = (world.started.elapsed(), new.delivery.answer.error.as_deref().unwrap_or(""));
        books.trace.push(format!("{at:?} {id} v{} {} {} {error}", new.version, new.state, new.digest()));
        books.stored.revisions.entry((id.clone(), new.digest().into())).or_insert_with(|| new.clone());
        books.stored.requests.insert(id.clone(), new.clone())
    };
    let Ok(events) = at_once(world.truth().events(&new)) else {
        return require(false, "state and history commit together");
    };
    tenants::check_commit(world, &new, &events);
    let was = old.as_ref().map(|old| old.state);
    let is_revised = old.as_ref().is_none_or(|old| old.digest() != new.digest());
    if is_revised {
        replay::note_revision(world, &new, &events);
    }
    if was != Some(new.state) {
        world.count(new.state.as_str());
    }
    require(new.version == old.as_ref().map_or(0, |old| old.version) + 1, "a commit replaces the version before it");

    for decision in new.decisions.iter().skip(old.as_ref().map_or(0, |old| old.decisions.len())) {
        let verdict = {
            let books = world.books.lock();
            Scene {
                request: &new,
                decision,
                now,
                start: Timestamp(EPOCH),
                all: books.stored.requests.values().collect(),
            }
            .judge()
        };
        if let Some((reached, holds, promise)) = verdict {
            world.count(reached);
            require(holds, promise);
        }
    }
    let is_cleared = |state| matches!(state, State::Approved | State::Sending | State::Sent | State::Unknown);
    if is_cleared(new.state) {
        require(
            is_authorised(world, &new, &new.sealed().content.to_string()),
            "only what was approved is cleared to go",
        );
    }
    if is_cleared(new.state) && (is_revised || was == Some(State::Pending)) {
        require(now < new.sealed().expires_at, "nothing is approved at or after the deadline");
        note_approval(world, &new);
    }
    if new.sealed().rules.iter().any(|fired| fired.note.as_ref().is_some_and(|note| note.contains("budget")))
        && is_revised
    {
        world.count("over budget");
    }
    match &old {
        Some(old) => check_step(world, old, &new),
        None => {
            let is_twin = |other: &&Request| other.id != new.id && (&other.agent, &other.key) == (&new.agent, &new.key);
            let text = new.sealed().content.get("text");
            let has_twin = world
                .books
                .lock()
                .stored
                .revisions
                .values()
                .filter(is_twin)
                .any(|other| other.sealed().content.get("text") == text);
            require(!has_twin || new.state == State::Draft, "a repeated proposal makes no second request");
        }
    }
}

fn note_approval(world: &World, request: &Request) {
    let revision = request.sealed().revision;
    if request.decisions.iter().any(|decision| decision.via == Via::Rule && decision.revision == revision) {
        world.count("approved by rule");
        world.books.lock().stored.spent_by_rule += amount(request);
        let spent = world.books.lock().stored.spent_by_rule;
        require(world, spent <= BUDGET, request, "a rule stays within its budget");
    } else if request.approvals().count() > 1 {
        world.count("approved by quorum");
    }
    if request.revisions.last().unwrap().edited_by.is_some() {
        world.count("edited");
    }
}

/// Whether the administrator has been told that this is paused. Worked out from `visto.toml`.
fn is_promised_still(paused: &AddPause, request: &Request) -> bool {
    paused.all.is_some()
        || paused.agent.as_ref() == Some(&request.agent_name)
        || paused.action.as_ref() == Some(&request.action)
        || (paused.destination.is_some() && request.action == "refund")
}

fn check_step(world: &World, old: &Request, new: &Request) {
    let require = |holds, promise| require(world, holds, new, promise);
    require(
        new.decisions.len() >= old.decisions.len() && new.revisions.starts_with(&old.revisions),
        "nothing on record is lost",
    );
    if matches!(old.state, State::Sent | State::Rejected | State::Withdrawn) {
        require(new.state == old.state && new.digest() == old.digest(), "what is settled stays settled");
    }
    restore::check_step(world, old, new);
    require(facts::are_fresh(world, old, new), "nothing is begun or claimed until its facts are found to hold");
    if new.delivery.attempts > old.delivery.attempts {
        let now = world.now();
        if rotation::is_under_way(world) {
            world.count("begun during a rotation");
        } else if rotation::has_ended(world) {
            world.count("begun after a rotation");
        }
        let is_paused = world.books.lock().stored.paused.as_ref().is_some_and(|paused| is_promised_still(paused, new));
        require(!is_paused, "nothing is begun or claimed during a pause");
        require(now < new.last_call(), "nothing is begun or claimed at or after the deadline");
        require(
            new.ready_at.is_some_and(|ready| ready <= now + Period(world.jumped_back().as_millis() as i64)),
            "the undo window is kept",
        );
        if let Some(token) = new.delivery.in_flight.clone() {
            let job = Statement::new("SELECT 1 FROM visto.jobs WHERE id = ?1 AND lease = ?2")
                .bind(send_job(&new.id))
                .bind(token.as_str());
            require(
                !at_once(world.database.read(job)).unwrap().is_empty(),
                "only the holder of the lease begins an attempt",
            );
        }
    }
    let is_resolved = new.delivery.resolutions.len() > old.delivery.resolutions.len();
    if old.delivery.in_doubt {
        require(
            new.delivery.in_doubt || new.state == State::Sent || is_resolved,
            "only a success or a person ends a doubt",
        );
    }
    if is_resolved {
        world.count("resolved");
        if new.state == State::Approved {
            let askers = world.books.lock().retries.get(&(new.id.clone(), old.delivery.attempts)).cloned();
            require(are_enough(new, &askers.unwrap_or_default()), "a retry takes the people that an approval takes");
        }
    } else if old.state == State::Unknown && new.state == State::Sent {
        world.count("late success");
    }
    if old.state == State::Sending && new.state != old.state && !is_resolved && new.delivery.last_check().is_some() {
        world.count(if new.state == State::Sent { "confirmed" } else { "not confirmed" });
    }
    if new.state == State::Unknown && old.state == State::Sending && new.sealed().confirm().is_some() {
        let error = new.delivery.answer.error.as_deref().unwrap_or("");
        let was_stopped_by_a_person = error.contains("stopped during a pause");
        let is_restored = new.restored_from != old.restored_from;
        require(
            new.delivery.last_check().is_some() || was_stopped_by_a_person || is_restored,
            "the receiver is asked before a person is",
        );
    }
    if new.state == State::Sent {
        let has_effect = world.books.lock().effects.contains_key(&new.id);
        require(has_effect, "`sent` means that it arrived");
    }
}

/// The first byte is about to leave.
pub fn check_transmission(world: &World, request: &Request) {
    let (stored, unseen_jump) = (world.stored(&request.id).unwrap(), world.jumped_ahead(LONGEST_ATTEMPT));
    let require = |holds, promise| require(world, holds, &stored, promise);
    require(
        stored.version >= request.version && stored.delivery.attempts >= request.delivery.attempts,
        "`sending` is on disk before the first byte leaves",
    );
    require(world.now() < request.last_call() + Period(unseen_jump), "nothing is transmitted at or after the deadline");
    let is_current = stored.delivery.in_flight == request.delivery.in_flight;
    require(is_current || unseen_jump > 0 || stored.state == State::Sent, "a worker whose lease lapsed starts nothing");
    let job = Statement::new("SELECT 1 FROM visto.jobs WHERE id = ?1 AND lease = ?2 AND due_at >= visto.now_ms()")
        .bind(send_job(&request.id))
        .bind(request.delivery.in_flight.as_ref().unwrap().as_str());
    let is_leased = !at_once(world.database.read(job)).unwrap().is_empty();
    require(is_leased || unseen_jump > 0 || !is_current, "a lease lapses on its node before it does in the database");
}

/// A receiver, or an agent with a claim, is about to act on `body`. `memory` is how long it recognises a key.
pub fn check_effect(world: &World, request: &Request, body: &str, memory: Option<Duration>) {
    let (stored, key) = (world.stored(&request.id).unwrap(), request.idempotency_key());
    require(world, is_authorised(world, request, body), request, "what was seen is what is sent");
    let effects = {
        let mut books = world.books.lock();
        books.trace.push(format!("{:?} {} arrives under {key}", world.started.elapsed(), request.id));
        let effects = books.effects.entry(request.id.clone()).or_default();
        let is_known =
            effects.iter().any(|(at, known)| *known == key && memory.is_some_and(|memory| at.elapsed() < memory));
        effects.extend((!is_known).then(|| (Instant::now(), key)));
        (!is_known).then_some(effects.len())
    };
    // What goes out after a restore, which has a promise of its own, may have gone out before it.
    let most = 1 + times_declared_unsent(&stored) + world.books.lock().aftermath.earlier_effects(&request.id);
    match effects {
        Some(effects) => require(world, effects <= most, &stored, "it takes effect once"),
        None => world.count("deduplicated"),
    }
}

/// A person who says that it did not arrive takes the risk of a second time upon themselves.
fn times_declared_unsent(request: &Request) -> usize {
    request.delivery.resolutions.iter().filter(|resolved| resolved.resolution != Resolution::Sent).count()
}

pub fn check_acknowledged(world: &World, told: &Request) {
    let stored = world.stored(&told.id);
    let is_kept = stored.is_some_and(|stored| {
        stored.revisions.starts_with(&told.revisions) && stored.decisions.len() >= told.decisions.len()
    });
    require(world, is_kept, told, "nothing acknowledged is lost");
}

/// With nothing left to do but wait, the nodes' idle rounds would only cost time.
fn skip_to_last_deadline(world: &World) {
    let last = world.books.lock().stored.requests.values().filter_map(Request::wake_at).max();
    if let Some(wait) = last.map(|last| last.0 - world.now().0).filter(|wait| *wait > 0) {
        world.jump_clock(wait);
    }
}

pub async fn check_that_everything_settles(world: &World) {
    let is_settled = |request: &Request| {
        let is_told =
            request.continuation.as_ref().is_none_or(|continuation| continuation.status() == Status::Continued);
        (request.state.is_closed() || request.state == State::Unknown) && is_told
    };
    let jobs = || at_once(world.database.read(Statement::new("SELECT id FROM visto.jobs"))).unwrap();
    for _ in 0..600 {
        sleep(Duration::from_secs(1)).await;
        if world.books.lock().stored.requests.values().all(is_settled) && jobs().is_empty() {
            break;
        }
        if jobs().is_empty() {
            skip_to_last_deadline(world);
        }
    }
    let requests: Vec<_> = world.books.lock().stored.requests.values().cloned().collect();
    for request in &requests {
        let require = |holds, promise| require(world, holds, request, promise);
        require(is_settled(request), "everything settles once the faults stop");
        let has_effect = {
            let books = world.books.lock();
            books.effects.get(&request.id).map_or(0, Vec::len) > books.aftermath.forgotten_effects(&request.id)
        };
        let says_so = matches!(request.state, State::Sent | State::Unknown) || times_declared_unsent(request) > 0;
        require(!has_effect || says_so, "what arrived is never said to have failed or expired");
        if let Some(continuation) = &request.continuation {
            let last = ContinuationId { request: request.id.clone(), number: continuation.offers.len() as u32 };
            let acted_on = world.books.lock().continued.get(&last.to_string()).cloned();
            require(
                acted_on == request.outcome.map(|outcome| outcome.to_string()),
                "the last outcome re-enters the flow",
            );
            world.count("continued");
        }
    }
    if let Some(request) = requests.first() {
        require(world, jobs().is_empty(), request, "the outbox empties");
    }
}
