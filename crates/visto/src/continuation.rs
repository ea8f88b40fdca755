//! Hands outcomes back to the agent's flow: it pulls them, or they are pushed as Standard Webhooks.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use visto_client as wire;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    authority::{Agent, Caller},
    change::{Lane, Lease},
    continuation::Completion,
    id::{AgentId, ContinuationId, LeaseToken},
    json,
    lifecycle::{self, Command, GIVE_UP_AFTER, OfferAnswer},
    request::Request,
    secret::webhook_signature,
};
use visto_store::Job;

use crate::{
    delivery,
    gate::{Gate, Snapshot, refuse},
    identity,
    outbox::Holding,
    view,
};

const PUSH_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 256 * 1024;

pub struct Pull {
    pub wait: Duration,
    pub max: usize,
    pub lease: Period,
}

/// Leases up to `max` of the agent's continuations, waiting a while if there are none.
pub async fn pull(gate: &Gate, agent: &Agent, pull: &Pull) -> Result<Vec<wire::Continuation>, Refusal> {
    let (lane, until) = (Lane::Pull(agent.id.clone()), Instant::now() + pull.wait);
    loop {
        let jobs = match gate.store.lease(&lane, &gate.new_lease_token(), pull.lease, pull.max).await {
            // Another node took the same thread at the same moment.
            Err(visto_store::Error::Conflict(_)) => continue,
            jobs => jobs.map_err(refuse)?,
        };
        if jobs.len() == pull.max {
            gate.outbox.wake(&lane);
        }
        let mut items = Vec::new();
        for job in &jobs {
            match offer(gate, agent, job).await {
                Ok(item) => items.extend(
                    item.map(|(item, _)| wire::Continuation { lease_token: Some(job.lease.token.to_string()), ..item }),
                ),
                Err(refusal) if refusal.code == Code::Corrupt => {
                    gate.store.set_aside(&job.request).await.map_err(refuse)?
                }
                Err(refusal) if refusal.code == Code::LeaseLost => {}
                Err(refusal) => return Err(refusal),
            }
        }
        if !items.is_empty() {
            return Ok(items);
        }
        let woken = gate.stopping.run_until_cancelled(gate.outbox.woken(&lane));
        if jobs.is_empty()
            && (until <= Instant::now() || !matches!(tokio::time::timeout_at(until, woken).await, Ok(Some(()))))
        {
            let Some(next) = gate.successor().filter(|_| Instant::now() < until) else { return Ok(items) };
            return Box::pin(self::pull(next, agent, &Pull { wait: until - Instant::now(), ..*pull })).await;
        }
    }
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
        let held = own.store.held(&Lease { job: id.to_string(), token: token.clone() }).await.map_err(refuse)?;
        let loaded = own.get(&Caller::Agent(agent), &id.request).await?;
        let answer =
            OfferAnswer { number: id.number, lease: token, result, messages, error: None, retry_after: None, held };
        own.apply_to(loaded, &Command::Answer(answer)).await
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
    gate.get(&Caller::Agent(agent), &id.request).await?;
    let renewed = gate.store.renew(&[Lease { job: id.to_string(), token }], lease).await.map_err(refuse)?;
    renewed.first().map(|(_, until)| *until).ok_or_else(lifecycle::lease_lost)
}

/// What to hand over for a leased job, and where to push it. A job that is no longer to be offered is closed instead.
async fn offer(gate: &Gate, agent: &Agent, job: &Job) -> Result<Option<(wire::Continuation, Option<String>)>, Refusal> {
    let corrupt = || refuse(visto_store::Error::Corrupt(format!("the continuation {} was altered", job.lease.job)));
    let id = ContinuationId::parse(&job.lease.job).ok_or_else(corrupt)?;
    let Snapshot { request, now, .. } = gate.get(&Caller::Agent(agent.clone()), &id.request).await?;
    let continuation = request.continuation.as_ref().ok_or_else(corrupt)?;
    let offer = continuation.offer(id.number).ok_or_else(corrupt)?;
    if offer.overtaken || job.first_attempt_at + GIVE_UP_AFTER <= now {
        return answer(gate, job, Completion::Retry, Pushed { error: offer.error.clone(), ..Pushed::default() })
            .await
            .map(|()| None);
    }
    // It has not been overtaken, so the revision is still the one that it was queued with.
    let restore = |record: &Vec<u8>| Request::restore(record, request.revision.bytes().into(), gate.store.secret());
    let then = if request.erased.is_some() { Some(request.clone()) } else { job.payload.as_ref().and_then(restore) };
    let then = then.filter(|then| then.id == request.id).ok_or_else(corrupt)?;
    let item = wire::Continuation {
        id: id.to_string(),
        entry: "approval".into(),
        outcome: offer.outcome.as_str().into(),
        enter_at: continuation.route.enter_at(offer.outcome).map(String::from),
        thread: continuation.route.thread.clone(),
        data: view::json(&continuation.route.data),
        attempt: job.attempts,
        request: view::request(&then, &Caller::Agent(agent.clone()), now, &gate.public_url),
        lease_token: None,
    };
    Ok(Some((item, continuation.route.url.clone())))
}

#[derive(Default, Deserialize)]
struct Pushed {
    messages: Vec<String>,
    #[serde(skip)]
    error: Option<String>,
    #[serde(skip)]
    retry_after: Option<Period>,
}

async fn answer(
    gate: &Gate,
    job: &Job,
    result: Completion,
    Pushed { messages, error, retry_after }: Pushed,
) -> Result<(), Refusal> {
    let number = ContinuationId::parse(&job.lease.job).map_or(0, |id| id.number);
    let held = Some((job.attempts, job.first_attempt_at));
    let answer = OfferAnswer { number, lease: job.lease.token.clone(), result, messages, error, retry_after, held };
    gate.apply(&job.request, &Command::Answer(answer)).await.map(drop)
}

/// Works on a leased push job.
pub(crate) async fn push(gate: &Gate, agent: &AgentId, job: &Job, holding: Holding) -> Result<(), Refusal> {
    let Some(agent) = gate.store.agent(agent).await.map_err(refuse)? else {
        return answer(
            gate,
            job,
            Completion::NoBranch,
            Pushed { error: Some("Its agent was removed.".into()), ..Pushed::default() },
        )
        .await;
    };
    let Some((item, Some(url))) = offer(gate, &agent, job).await? else { return Ok(()) };
    if !holding.liveness()() {
        return Ok(());
    }
    let keys = identity::webhook_keys(&agent, gate.store.secret(), jiff::Timestamp::now().into());
    let (result, pushed) = post(&url, &keys, &item)
        .await
        .unwrap_or_else(|error| (Completion::Retry, Pushed { error: Some(error), ..Pushed::default() }));
    answer(gate, job, result, pushed).await
}

async fn post(url: &str, keys: &[Vec<u8>], data: &wire::Continuation) -> Result<(Completion, Pushed), String> {
    static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
        LazyLock::new(|| delivery::http_client().timeout(PUSH_TIMEOUT).build());

    #[derive(Serialize)]
    #[serde(tag = "type", rename = "continuation")]
    struct Webhook<'a> {
        timestamp: jiff::Timestamp,
        data: &'a wire::Continuation,
    }

    // The receiver checks this against its own wall clock, so here the node's is the right one.
    let timestamp = jiff::Timestamp::now();
    let body = json::to_bytes(&Webhook { timestamp, data });
    let sign = |key: &Vec<u8>| STANDARD.encode(webhook_signature(key, &data.id, timestamp.as_second(), &body));
    let signatures: Vec<_> = keys.iter().map(|key| format!("v1,{}", sign(key))).collect();
    let call = CLIENT.as_ref().map_err(ToString::to_string)?.post(url).header(CONTENT_TYPE, "application/json");
    let call = call.header("webhook-id", &data.id).header("webhook-timestamp", timestamp.as_second());
    let response =
        call.header("webhook-signature", signatures.join(" ")).body(body).send().await.map_err(delivery::describe)?;

    let status = response.status();
    Ok(match status.as_u16() {
        200..=299 => {
            let said = serde_json::from_slice(&delivery::read_start(response, MAX_ANSWER_BYTES).await);
            (Completion::Continued, said.unwrap_or_default())
        }
        410 => (Completion::NoBranch, Pushed::default()),
        _ => {
            // A receiver's `Retry-After` holds up its whole thread, so it is honoured only so far.
            let retry_after = delivery::retry_after(&response).map(|wait| wait.min(Period::hours(1)));
            (
                Completion::Retry,
                Pushed { error: Some(format!("The callback answered {status}.")), retry_after, ..Pushed::default() },
            )
        }
    })
}
