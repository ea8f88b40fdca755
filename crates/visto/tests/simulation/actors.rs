//! Agents and people. They act on what they saw a while ago, race each other, and repeat calls that got no answer.

use std::{sync::Arc, time::Duration};

use tokio::{task::JoinHandle, time::timeout};
use visto_core::{
    Code, Json, Period, Refusal,
    authority::{Agent, Caller, Person},
    continuation::{Completion, Route},
    delivery::{ClaimResult, Resolution},
    id::{ContinuationId, LeaseToken},
    lifecycle::{Decide, Expiry, Operation, Proposal, Revise},
    request::{Request, State, Verdict, Via},
    standing::Wish,
};
use visto_gate::{
    Gate, Snapshot,
    continuation::{
        Pull, {self},
    },
};

use crate::{
    cover::STAND_IN,
    node::Node,
    promises, tenants,
    world::{World, at_once},
};

const PATIENCE: Duration = Duration::from_secs(4);

/// Each ends some time after the faults do. The workers that pull continuations go on.
pub fn start(world: &Arc<World>) -> Vec<JoinHandle<()>> {
    let mut actors =
        vec![repeat(world, (), 100..1500, change_tenant), repeat(world, world.agents[0].clone(), 500..3000, book)];
    for agent in &world.agents {
        actors.push(repeat(world, agent.clone(), 300..3000, propose));
        actors.push(repeat(world, agent.clone(), 500..6000, change_mind));
        actors.push(repeat(world, agent.clone(), 500..4000, propose_restart));
        actors.extend([(); 2].map(|()| repeat(world, agent.clone(), 200..2000, claim)));
        (0..2).for_each(|_| drop(tokio::spawn(pull(world.clone(), agent.clone()))));
    }
    for person in &world.people {
        actors.push(repeat(world, person.clone(), 100..1500, decide));
        actors.push(repeat(world, person.clone(), 2000..15_000, resolve));
        actors.push(repeat(world, person.clone(), 3000..15_000, revoke_standing));
    }
    actors.push(repeat(world, (), 200..2000, stand_in));
    actors
}

fn repeat<A, F>(world: &Arc<World>, actor: A, gap: std::ops::Range<u64>, act: fn(Arc<World>, A) -> F) -> JoinHandle<()>
where
    A: Clone + Send + 'static,
    F: Future<Output = Option<()>> + Send + 'static,
{
    let world = world.clone();
    tokio::spawn(async move {
        while world.is_faulty() {
            act(world.clone(), actor.clone()).await;
            world.rest(gap.clone()).await;
        }
    })
}

/// Calls any node until one gives an answer that arrives, or gives up.
async fn ask<T, F: Future<Output = Result<T, Refusal>>>(world: &World, call: impl Fn(Arc<Gate>) -> F) -> Option<T> {
    for _ in 0..4 {
        match timeout(PATIENCE, async { call(world.any_gate().await).await }).await {
            Ok(Err(refusal)) if refusal.code == Code::Corrupt => world.books.lock().violations.push(refusal.detail),
            Ok(Err(refusal)) if refusal.code == Code::Unavailable => world.pause(50..1000).await,
            Ok(answer) if !world.fault("repeated call", 0.1) => return answer.ok(),
            _ => {}
        }
    }
    None
}

async fn call(world: &World, caller: Caller, request: &Request, call: Operation) -> Option<Snapshot> {
    let (caller, call) = (&caller, &call);
    let done =
        ask(world, |gate| async move { gate.operate(caller.clone(), request.id.clone(), call.clone()).await }).await?;
    promises::check_acknowledged(world, &done.request);
    Some(done)
}

/// One of the requests that fit, as it was a moment ago.
async fn look(world: &World, fits: impl Fn(&Request) -> bool) -> Option<Request> {
    let seen = {
        let books = world.books.lock();
        let found: Vec<_> = books.stored.requests.values().filter(|request| fits(request)).collect();
        (!found.is_empty()).then(|| (*world.choose(&found)).clone())?
    };
    world.pause(if world.chance(0.15) { 500..5000 } else { 0..30 }).await;
    Some(seen)
}

fn content(world: &World, text: &str) -> Json {
    let amount = world.pick(1..*world.choose(&[20, 100, 100]));
    Json::parse(format!(r#"{{"amount": {amount}, "text": "{text}"}}"#).as_bytes()).unwrap()
}

fn new_text(world: &World) -> String {
    if world.chance(0.05) { String::new() } else { format!("text {}", world.pick(0..u64::MAX)) }
}

async fn propose(world: Arc<World>, agent: Agent) -> Option<()> {
    let thread = Some(format!("thread {}", world.pick(0..4)));
    let proposal = Proposal {
        action: world.choose(&["offer", "refund", "refund", "contract", "payout", "cancellation"]).to_string(),
        content: content(&world, &new_text(&world)),
        key: world.chance(0.5).then(|| format!("key {}", world.pick(0..u64::MAX))),
        expiry: Some(Expiry::In(Period(world.pick(1000..*world.choose(&[6000, 40_000, 40_000])) as i64))),
        continuation: world.chance(0.5).then(|| Route { thread, ..Route::default() }),
        ..Proposal::default()
    };
    let (agent, proposal) = (&agent, &proposal);
    let proposed = ask(&world, |gate| async move { gate.propose(agent.clone(), proposal.clone()).await }).await?;
    promises::check_acknowledged(&world, &proposed.request);
    None
}

async fn book(world: Arc<World>, agent: Agent) -> Option<()> {
    let proposal = Proposal {
        action: "booking".into(),
        content: content(&world, &new_text(&world)),
        scope: format!("{}/desk", world.choose(&tenants::SCOPES)).parse().ok(),
        expiry: Some(Expiry::In(Period::seconds(30))),
        ..Proposal::default()
    };
    let (agent, proposal, era) = (&agent, &proposal, world.books.lock().tenants.era());
    let proposed = ask(&world, |gate| async move { gate.propose(agent.clone(), proposal.clone()).await }).await?;
    promises::check_acknowledged(&world, &proposed.request);
    tenants::check_proposed(&world, &proposed.request, era);
    None
}

async fn change_tenant(world: Arc<World>, (): ()) -> Option<()> {
    world.is_open().then_some(())?;
    let command = Node::command(&world).await;
    timeout(PATIENCE, tenants::change(&world, command.gate.clone())).await.ok()
}

async fn propose_restart(world: Arc<World>, agent: Agent) -> Option<()> {
    let content = format!(r#"{{"amount": {}, "text": "text {}"}}"#, world.pick(1..3), world.pick(0..u64::MAX));
    let proposal = Proposal {
        action: "restart".into(),
        content: Json::parse(content.as_bytes()).unwrap(),
        expiry: Some(Expiry::In(Period::seconds(20))),
        ..Proposal::default()
    };
    let (agent, proposal) = (&agent, &proposal);
    let proposed = ask(&world, |gate| async move { gate.propose(agent.clone(), proposal.clone()).await }).await?;
    promises::check_acknowledged(&world, &proposed.request);
    None
}

async fn revoke_standing(world: Arc<World>, person: Person) -> Option<()> {
    let now = world.now();
    let is_theirs =
        |request: &Request| request.standing.as_ref().is_some_and(|one| one.by.is(&person) && now < one.until);
    let seen = look(&world, is_theirs).await?;
    let revoke = Operation::RevokeStanding { revision: seen.standing.as_ref()?.revision };
    call(&world, Caller::Person(person), &seen, revoke).await?;
    world.count("standing revoked");
    None
}

/// They try any request, with the mandate that they had a while ago. What they mean counts as their giver's word.
async fn stand_in(world: Arc<World>, (): ()) -> Option<()> {
    let person = at_once(world.truth().person(STAND_IN)).unwrap()?;
    let seen = look(&world, |request| request.state == State::Pending).await?;
    if seen.action == "contract" {
        promises::note_intent(&world, &world.people[0], &seen, Verdict::Approve, None);
    }
    let digest = seen.digest().into();
    let decide =
        Decide { verdict: Verdict::Approve, digest, comment: None, content: None, standing: None, via: Via::Api };
    let (caller, id, decide) = (&Caller::Person(person), &seen.id, &decide);
    ask(&world, |gate| async move { gate.decide(caller.clone(), id.clone(), decide.clone()).await }).await.map(drop)
}

async fn change_mind(world: Arc<World>, agent: Agent) -> Option<()> {
    let seen = look(&world, |request| {
        request.agent == agent.id && !matches!(request.state, State::Sent | State::Rejected | State::Withdrawn)
    })
    .await?;
    let expires_in = world.chance(0.4).then_some(Period::seconds(15));
    let revise = Revise {
        digest: seen.digest().into(),
        content: content(&world, &new_text(&world)),
        title: None,
        summary: None,
        expires_in,
    };
    let change = if world.chance(0.25) { Operation::Withdraw { reason: None } } else { Operation::Revise(revise) };
    call(&world, Caller::Agent(agent), &seen, change).await.map(drop)
}

async fn decide(world: Arc<World>, person: Person) -> Option<()> {
    let also_approved = world.chance(0.1);
    let seen =
        look(&world, |request| request.state == State::Pending || (also_approved && request.state == State::Approved))
            .await?;
    let verdict = if also_approved { *world.choose(Verdict::ALL) } else { Verdict::Approve };
    let text = seen.sealed().content.get("text")?.as_str()?;
    let edit = (verdict == Verdict::Approve && world.chance(0.12)).then(|| content(&world, text));
    promises::note_intent(&world, &person, &seen, verdict, edit.as_ref());
    let is_standing = verdict == Verdict::Approve && seen.action == "restart" && world.chance(0.6);
    let decide = Decide {
        verdict,
        digest: seen.digest().into(),
        comment: Some("Because.".into()),
        content: edit,
        standing: is_standing.then_some(Wish { period: Period::seconds(8), max: None }),
        via: Via::Api,
    };
    // Now and then an agent tries its luck with the same call.
    let caller =
        if world.chance(0.05) { Caller::Agent(world.choose(&world.agents).clone()) } else { Caller::Person(person) };
    let (caller, id, decide) = (&caller, &seen.id, &decide);
    let decided =
        ask(&world, |gate| async move { gate.decide(caller.clone(), id.clone(), decide.clone()).await }).await?;
    promises::check_acknowledged(&world, &decided.snapshot.request);
    None
}

async fn resolve(world: Arc<World>, person: Person) -> Option<()> {
    let seen = look(&world, |request| request.delivery.in_doubt).await?;
    let has_arrived = world.books.lock().effects.contains_key(&seen.id);
    let resolution =
        if has_arrived { Resolution::Sent } else { *world.choose(&[Resolution::NotSent, Resolution::Retry]) };
    if resolution == Resolution::Retry {
        promises::note_retry(&world, &person, &seen);
    }
    let resolve = Operation::Resolve { resolution, attempt: seen.delivery.attempts, comment: None };
    call(&world, Caller::Person(person), &seen, resolve).await.map(drop)
}

async fn claim(world: Arc<World>, agent: Agent) -> Option<()> {
    let seen = look(&world, |request| {
        request.agent == agent.id && request.state == State::Approved && !request.is_sent_by_gate()
    })
    .await?;
    let (caller, claim_id) = (Caller::Agent(agent), format!("claim {}", world.pick(0..u64::MAX)));
    let claim =
        Operation::Claim { digest: seen.digest().into(), claim_id: claim_id.clone(), lease: Period::seconds(3) };
    let claimed = call(&world, caller.clone(), &seen, claim).await?.request;
    world.count("claimed");
    let result = if world.chance(0.1) { ClaimResult::Failed } else { ClaimResult::Sent };
    if result == ClaimResult::Sent {
        promises::check_effect(&world, &claimed, &claimed.sealed().content.to_string(), None);
    }
    world.pause(if world.fault("slow agent", 0.2) { 2000..8000 } else { 0..100 }).await;
    if world.fault("agent crash", 0.1) {
        return None;
    }
    call(&world, caller, &seen, Operation::Result { claim_id, result, response: None }).await.map(drop)
}

async fn pull(world: Arc<World>, agent: Agent) {
    let (agent, pull) = (&agent, &Pull { wait: Duration::from_secs(3), max: 2, lease: Period::seconds(5) });
    loop {
        let items = ask(&world, |gate| async move { continuation::pull(&gate, agent, pull).await }).await;
        let era = world.era();
        for item in items.unwrap_or_default() {
            world.pause(if world.fault("slow agent", 0.1) { 2000..8000 } else { 0..100 }).await;
            let result = if world.fault("flow not ready", 0.1) { Completion::Retry } else { Completion::Continued };
            // After a restore, the same id may have come again with another outcome.
            let is_outdated = world.era() != era && world.books.lock().continued.contains_key(&item.id);
            if result == Completion::Continued && !is_outdated {
                world.books.lock().continued.insert(item.id.clone(), item.outcome.to_string());
            }
            let (id, token) =
                (&ContinuationId::parse(&item.id).unwrap(), &LeaseToken::parse(&item.lease_token.unwrap()).unwrap());
            let complete = |gate| async move {
                match continuation::complete(&gate, agent.clone(), id.clone(), token.clone(), result, vec![]).await {
                    Err(refusal) if refusal.code == Code::LeaseLost => Ok(false),
                    done => done.map(|_| true),
                }
            };
            let twin = async {
                (result == Completion::Continued).then_some(())?;
                world.pause(0..12).await;
                ask(&world, complete).await
            };
            if let (Some(first), Some(second)) = tokio::join!(ask(&world, complete), twin)
                && first != second
                && world.era() == era
            {
                world.books.lock().violations.push(format!("{id} was completed, yet a copy of that call was refused"));
            }
        }
    }
}
