//! Hands outcomes back to the agent's flow: it pulls them, or a worker pushes them.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use visto_client as wire;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    authority::{Agent, Caller},
    change::{Lane, Lease},
    continuation::Completion,
    id::{AgentId, ContinuationId, LeaseToken},
    lifecycle::{
        Command, GIVE_UP_AFTER, OfferResult, {self},
    },
    request::Request,
};
use visto_store::{Job, capacity};

use crate::{commit::Snapshot, credential::webhook_keys, gate::Gate, view};

/// An answer ends once its continuations' content comes to this.
const PULLED_BYTES: usize = 4 << 20;

pub struct Pull {
    pub wait: Duration,
    pub max: usize,
    pub lease: Period,
}

/// Leases up to `max` of the agent's continuations, waiting a while if there are none.
pub async fn pull(gate: &Gate, agent: &Agent, pull: &Pull) -> Result<Vec<wire::Continuation>, Refusal> {
    let (lane, until) = (Lane::Pull(agent.id.clone()), Instant::now() + pull.wait);
    let mut has_waited = false;
    loop {
        let jobs = match gate.lease(key_of(agent), &lane, pull.lease, pull.max).await {
            // Another node took the same thread at the same moment.
            Err(visto_store::Error::Conflict(_)) => continue,
            jobs => jobs?,
        };
        if has_waited || !jobs.is_empty() {
            check_key(gate, agent, &lane, &jobs).await?;
        }
        if jobs.len() == pull.max {
            gate.lanes.wake(&lane);
        }
        let mut items: Vec<wire::Continuation> = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            let bytes = |item: &wire::Continuation| item.request.content.as_str().len() + item.data.as_str().len();
            if items.iter().map(bytes).sum::<usize>() >= PULLED_BYTES {
                give_back(gate, &lane, &jobs[index..]).await?;
                break;
            }
            match offer(gate, agent, job).await {
                Ok(item) => items.extend(
                    item.map(|(item, _)| wire::Continuation { lease_token: Some(job.lease.token.to_string()), ..item }),
                ),
                Err(refusal) if refusal.code == Code::Corrupt => gate.store.set_aside(&job.request).await?,
                Err(refusal) if refusal.code == Code::LeaseLost => {}
                Err(refusal) => {
                    // If this fails too, the leases lapse.
                    let _ = give_back(gate, &lane, &jobs).await;
                    return Err(refusal);
                }
            }
        }
        if !items.is_empty() {
            return Ok(items);
        }
        if jobs.is_empty() {
            if until <= Instant::now() {
                return Ok(items);
            }
            let woken = gate.stopping.run_until_cancelled(gate.lanes.woken(&lane));
            if !matches!(tokio::time::timeout_at(until, woken).await, Ok(Some(()))) {
                return check_key(gate, agent, &lane, &[]).await.map(|()| items);
            }
            has_waited = true;
        }
    }
}

async fn give_back(gate: &Gate, lane: &Lane, jobs: &[Job]) -> Result<(), Refusal> {
    for job in jobs {
        gate.store.release_if_leased(&job.lease, Some(Period::ZERO)).await?;
    }
    gate.lanes.wake(lane);
    Ok(())
}

fn key_of(agent: &Agent) -> Option<&str> {
    agent.key.as_ref().map(|key| key.selector.as_str())
}

/// Refuses if the key has ended since the call began, and gives back what it leased in that very moment.
async fn check_key(gate: &Gate, agent: &Agent, lane: &Lane, leased: &[Job]) -> Result<(), Refusal> {
    let Some(key) = key_of(agent) else { return Ok(()) };
    if gate.store.has_credential(key).await? {
        return Ok(());
    }
    // The wake-up that this call took is for a poll under the new key.
    give_back(gate, lane, leased).await?;
    Err(Refusal::new(Code::Unauthenticated, "This key is no longer valid. It was replaced, or its agent was removed."))
}

pub async fn complete(
    gate: &Arc<Gate>,
    agent: Agent,
    id: ContinuationId,
    token: LeaseToken,
    result: Completion,
    messages: Vec<String>,
) -> Result<Snapshot, Refusal> {
    let own = gate.clone();
    gate.detach(async move {
        // The lease is read first: if a copy of this call has ended it, the request then shows that copy's answer.
        let held = own.store.held(&Lease { job: id.to_string(), token: token.clone() }).await?;
        let loaded = own.get(&Caller::Agent(agent), &id.request).await?;
        let answer =
            OfferResult { number: id.number, lease: token, result, messages, error: None, retry_after: None, held };
        own.apply_to(loaded, &Command::Complete(answer)).await
    })
    .await
}

/// Gives the lease's new end.
pub async fn extend(
    gate: &Gate,
    agent: Agent,
    id: &ContinuationId,
    token: LeaseToken,
    lease: Period,
) -> Result<Timestamp, Refusal> {
    gate.get(&Caller::Agent(agent.clone()), &id.request).await?;
    let (lane, held) = (Lane::Pull(agent.id.clone()), Lease { job: id.to_string(), token });
    gate.store.extend(&lane, &held, lease, key_of(&agent)).await?.ok_or_else(lifecycle::lease_lost)
}

/// What to hand over for a leased job, and where to push it. A job that is no longer to be offered is closed instead.
async fn offer(gate: &Gate, agent: &Agent, job: &Job) -> Result<Option<(wire::Continuation, Option<String>)>, Refusal> {
    let corrupt =
        || Refusal::from(visto_store::Error::Corrupt(format!("the continuation {} was altered", job.lease.job)));
    let id = ContinuationId::parse(&job.lease.job).filter(|id| id.request == job.request).ok_or_else(corrupt)?;
    let Snapshot { request, now, .. } = gate.get(&Caller::Agent(agent.clone()), &id.request).await?;
    let continuation = request.continuation.as_ref().ok_or_else(corrupt)?;
    let offer = continuation.offer(id.number).ok_or_else(corrupt)?;
    if offer.overtaken || job.first_attempt_at + GIVE_UP_AFTER <= now {
        return finish(gate, job, Completion::Retry, Pushed { error: offer.error.clone(), ..Pushed::default() })
            .await
            .map(|()| None);
    }
    // For the copy that is handed over, which outlives the request.
    capacity::keep((request.revision.bytes().len() + job.payload.as_ref().map_or(0, Vec::len)) * 3).await?;
    // It has not been overtaken, so the revision is still the one that it was queued with.
    let restore = |record: &Vec<u8>| Request::restore_with(record, request.revision.clone(), gate.store.secret());
    let then = if request.erased.is_some() { Some(request.clone()) } else { job.payload.as_ref().and_then(restore) };
    let then = match then {
        // Its key may have been retired since the job was leased.
        None => restore(&gate.store.payload(&job.lease.job).await?.ok_or_else(lifecycle::lease_lost)?),
        then => then,
    };
    let then = then.filter(|then| then.has_just_queued(&id)).ok_or_else(corrupt)?;
    let item = wire::Continuation {
        id: id.to_string(),
        entry: "approval".into(),
        outcome: offer.outcome.as_str().into(),
        enter_at: continuation.route.enter_at(offer.outcome).map(String::from),
        thread: continuation.route.thread.clone(),
        data: view::json(&continuation.route.data),
        attempt: job.attempts,
        request: view::request(&then, &Caller::Agent(agent.clone()), now, gate.catalog().public_url()),
        lease_token: None,
    };
    Ok(Some((item, continuation.route.url.clone())))
}

/// What came back with the flow's answer.
#[derive(Default)]
pub struct Pushed {
    pub messages: Vec<String>,
    pub error: Option<String>,
    pub retry_after: Option<Period>,
}

/// Stores what came of a leased job.
pub async fn finish(
    gate: &Gate,
    job: &Job,
    result: Completion,
    Pushed { messages, error, retry_after }: Pushed,
) -> Result<(), Refusal> {
    let number = ContinuationId::parse(&job.lease.job).map_or(0, |id| id.number);
    let held = Some((job.attempts, job.first_attempt_at));
    let answer = OfferResult { number, lease: job.lease.token.clone(), result, messages, error, retry_after, held };
    gate.apply(&job.request, &Command::Complete(answer)).await.map(drop)
}

/// A continuation that is ready to be pushed.
pub struct Push {
    pub url: String,
    /// To sign it with.
    pub keys: Vec<Vec<u8>>,
    pub continuation: wire::Continuation,
}

/// What to push for a leased job, which [`finish`] then ends. A job with nothing to push has been ended already.
pub async fn to_push(gate: &Gate, agent: &AgentId, job: &Job) -> Result<Option<Push>, Refusal> {
    let Some(agent) = gate.store.agent(agent).await? else {
        let pushed = Pushed { error: Some("Its agent was removed.".into()), ..Pushed::default() };
        return finish(gate, job, Completion::NoBranch, pushed).await.map(|()| None);
    };
    let Some((continuation, Some(url))) = offer(gate, &agent, job).await? else { return Ok(None) };
    // It is tried again like any failure, so that a prefix taken away by mistake loses nothing.
    if agent.check_callback(&url).is_err() {
        let pushed =
            Pushed { error: Some("Its URL is no longer under the agent's callbacks.".into()), ..Pushed::default() };
        return finish(gate, job, Completion::Retry, pushed).await.map(|()| None);
    }
    Ok(Some(Push { url, keys: webhook_keys(&agent, gate.secret(), jiff::Timestamp::now().into()), continuation }))
}
