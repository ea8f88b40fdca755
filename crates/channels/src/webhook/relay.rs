//! One call to a relay, and whose trouble a failure is.

use reqwest::header::CONTENT_TYPE;
use visto_connect::{http, outbound::Client};
use visto_core::{Period, json};

use super::{
    format::{RelayNotice, RelayPush, RelayPushType, RelayReceipt},
    signing::Key,
};
use crate::fault::Fault;

const MOST_ANSWER_BYTES: usize = 16 << 10;
const LONGEST_WAIT: Period = Period::hours(1);

pub struct Relay {
    pub url: String,
    pub key: Key,
    pub client: Client,
}

impl Relay {
    pub async fn push(&self, id: &str, kind: RelayPushType, data: Option<RelayNotice>) -> Result<RelayReceipt, Fault> {
        let timestamp = jiff::Timestamp::now();
        let (body, seconds) = (json::to_bytes(&RelayPush { kind, timestamp, data }), timestamp.as_second().to_string());
        let call = self.client.post(&self.url).header(CONTENT_TYPE, "application/json").header("webhook-id", id);
        let call = call.header("webhook-signature", self.key.sign(id, &seconds, &body));
        let response = call.header("webhook-timestamp", seconds).body(body).send().await?;

        let (status, retry_after) = (response.status(), http::retry_after(&response));
        let receipt: RelayReceipt =
            serde_json::from_slice(&http::read_start(response, MOST_ANSWER_BYTES).await).unwrap_or_default();
        let detail = receipt.detail.as_ref().map(|detail| format!(" {detail}")).unwrap_or_default();
        let words = format!("The relay answered {status}.{detail}");
        Err(match (status.as_u16(), receipt.retry_in) {
            (200..=299, None) => return Ok(receipt),
            (200..=299, Some(wait)) => Fault::Later(Period::seconds(wait.max(1).into()).min(LONGEST_WAIT)),
            (429, _) => Fault::busy(retry_after),
            (401, _) => Fault::Down(format!("{words} Check that both sides have the same secret.")),
            (400 | 413 | 422, _) => Fault::Refused(words),
            (410, _) => Fault::NoPlace(words),
            (500, _) => Fault::Deferred(words),
            _ => Fault::Down(words),
        })
    }
}
