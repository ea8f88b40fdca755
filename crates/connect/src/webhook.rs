//! Pushes continuations to agents, as Standard Webhooks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use visto_core::{Period, Refusal, change::Lane, continuation::Completion, json, secret::hmac_sha256};
use visto_gate::{
    Gate, Holding, Job, Worker,
    continuation::{self, Push, Pushed},
};

use crate::{
    http,
    outbound::{Client, Outbound},
};

const PUSH_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 256 * 1024;
/// For an agent's pushes to one host.
const AT_ONCE: usize = 64;

pub struct Webhooks(Client);

impl Webhooks {
    pub fn new(outbound: &Outbound) -> Self {
        Self(outbound.client(PUSH_TIMEOUT))
    }
}

#[async_trait]
impl Worker for Webhooks {
    fn concurrency(&self, _: &Lane) -> usize {
        AT_ONCE
    }

    async fn work(self: Arc<Self>, gate: &Arc<Gate>, lane: &Lane, job: &Job, holding: Holding) -> Result<(), Refusal> {
        let Lane::Push(agent, _) = lane else { return Ok(()) };
        let Some(push) = continuation::to_push(gate, agent, job).await?.filter(|_| holding.liveness()()) else {
            return Ok(());
        };
        let failed = |error| (Completion::Retry, Pushed { error: Some(error), ..Pushed::default() });
        let (result, pushed) = post(&self.0, &push).await.unwrap_or_else(failed);
        continuation::finish(gate, job, result, pushed).await
    }
}

/// The body of a receiver's answer.
#[derive(Default, Deserialize)]
struct Said {
    messages: Vec<String>,
}

async fn post(client: &Client, Push { url, keys, continuation: data }: &Push) -> Result<(Completion, Pushed), String> {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "continuation")]
    struct Webhook<'a, T> {
        timestamp: jiff::Timestamp,
        data: &'a T,
    }

    // The receiver checks this against its own wall clock, so here the node's is the right one.
    let timestamp = jiff::Timestamp::now();
    let body = json::to_bytes(&Webhook { timestamp, data });
    let sign = |key: &Vec<u8>| STANDARD.encode(signature(key, &data.id, timestamp.as_second(), &body));
    let signatures: Vec<_> = keys.iter().map(|key| format!("v1,{}", sign(key))).collect();
    let call = client.post(url).header(CONTENT_TYPE, "application/json");
    let call = call.header("webhook-id", &data.id).header("webhook-timestamp", timestamp.as_second());
    let response =
        call.header("webhook-signature", signatures.join(" ")).body(body).send().await.map_err(http::describe)?;

    let status = response.status();
    Ok(match status.as_u16() {
        200..=299 => {
            let said = serde_json::from_slice(&http::read_start(response, MAX_ANSWER_BYTES).await);
            let Said { messages } = said.unwrap_or_default();
            (Completion::Continued, Pushed { messages, ..Pushed::default() })
        }
        410 => (Completion::NoBranch, Pushed::default()),
        _ => {
            // A receiver's `Retry-After` holds up its whole thread, so it is honoured only so far.
            let retry_after = http::retry_after(&response).map(|wait| wait.min(Period::hours(1)));
            (
                Completion::Retry,
                Pushed { error: Some(format!("The callback answered {status}.")), retry_after, ..Pushed::default() },
            )
        }
    })
}

fn signature(key: &[u8], id: &str, unix_seconds: i64, body: &[u8]) -> Vec<u8> {
    hmac_sha256(key, &[format!("{id}.{unix_seconds}.").as_bytes(), body])
}

#[cfg(test)]
mod tests {
    #[test]
    fn webhooks_are_signed_as_the_standard_says() {
        let signature = super::signature(&[b'a'; 24], "msg_1", 1_700_000_000, b"{}");
        assert_eq!(hex::encode(signature), "5ab8d4723b86c02d8325b6cb1d1157dae6b3c66ea803afcd3ef408425cef194e");
    }
}
