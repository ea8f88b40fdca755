//! "Try it": reaches a tenant's own destination or channel with its saved settings, and sends no message.

use std::time::Duration;

use visto_channels::Channels;
use visto_core::tenant::qualified;
use visto_gate::{Edition, Probe, TokenStore};

use super::parts::{Group, Part};
use crate::inbox::{text::brief, visitor::Visitor};

const PATIENCE: Duration = Duration::from_secs(15);

pub struct Trial {
    /// The id of the part that was tried.
    pub part: String,
    pub is_good: bool,
    pub verdict: String,
    /// In the words of the service, or of the connection.
    pub detail: String,
}

pub async fn run(catalog: &Edition, tokens: &TokenStore, part: &Part, v: &Visitor) -> Trial {
    let outcome = tokio::time::timeout(PATIENCE, reach(catalog, tokens, part, v)).await;
    let (is_good, verdict, detail) = match outcome {
        Ok(Some(outcome)) => outcome,
        Ok(None) => (false, v.t("tried-not-in-force"), String::new()),
        Err(_) => (false, v.t("tried-silent"), String::new()),
    };
    Trial { part: part.id(), is_good, verdict, detail }
}

async fn reach(catalog: &Edition, tokens: &TokenStore, part: &Part, v: &Visitor) -> Option<(bool, String, String)> {
    if part.group == Group::Channels {
        let channels = Channels::of_tenant(catalog)?;
        let checked = channels.get(&qualified(&part.name, catalog.tenant_id()))?.check().await;
        return Some(match checked {
            Ok(found) => (true, v.t("tried-works"), found),
            Err(fault) => (false, v.t("tried-fails"), fault),
        });
    }
    // The operator may since have given the name to a destination of their own.
    let is_shared = catalog.destinations().iter().any(|shared| shared.identity.name == part.name);
    let destination = catalog.destination(&part.name, None).filter(|_| !is_shared)?;
    let status = |is_good, key, status: u16| (is_good, v.with(key, status), String::new());
    Some(match destination.transport.probe(tokens).await {
        None => (true, v.t("tried-nothing"), String::new()),
        Some(Probe::Works) => (true, v.t("tried-works"), String::new()),
        Some(Probe::Refuses(code)) => status(false, "tried-refused", code),
        Some(Probe::Unwell(code)) => status(false, "tried-unwell", code),
        Some(Probe::Answers(code)) => status(true, "tried-answers", code),
        Some(Probe::Fails(why)) => (false, v.t("tried-fails"), brief(&destination.mask.text(why))),
    })
}
