//! A card is posted twice if the answer to the first post is lost, and nothing then knows of the first copy. A press
//! on it brings it to light, and from then on it follows its request like any other.

use serde::{Deserialize, Serialize};
use visto_core::{
    Refusal,
    cards::{Occasion, Reason},
    id::RequestId,
    json,
};
use visto_gate::{Gate, PostRecord};

use crate::{channel::Channel, draw::Extent, ticket::Ticket};

#[derive(Serialize, Deserialize)]
struct Stray {
    message: String,
    revision: u32,
    extent: Extent,
}

/// The service must vouch that `message` carries `ticket`.
pub async fn notice(gate: &Gate, channel: &Channel, ticket: &str, message: String) -> Result<(), Refusal> {
    let (ticket, snapshot) = Ticket::read(gate, channel, ticket).await?;
    let (id, name) = (&snapshot.request.id, channel.name());
    if is_known(&message, &gate.cards().posts(id, name).await?) {
        return Ok(());
    }
    // The job waits its turn behind the one that may be about to record this very message.
    let (job, extent) = (format!("stray:{id}:{message}"), if ticket.is_whole { Extent::Whole } else { Extent::Title });
    let payload = json::to_bytes(&Stray { message, revision: ticket.revision, extent });
    gate.cards().queue_job(&job, id, name, payload).await
}

/// The card that a job with this `payload` was queued for, if it is still not among those `told`.
pub fn of(request: &RequestId, payload: &str, told: &[PostRecord]) -> Option<PostRecord> {
    let Stray { message, revision, extent } = serde_json::from_str(payload).ok()?;
    (!is_known(&message, told)).then(|| PostRecord {
        request: request.clone(),
        occasion: Occasion { reason: Reason::Ask, revision, version: 0, cause: None },
        recipient: message.clone(),
        message: Some(message),
        extent: extent.to_string(),
        card_state: String::new(),
    })
}

fn is_known(message: &str, told: &[PostRecord]) -> bool {
    told.iter().any(|told| told.message.as_deref() == Some(message))
}
