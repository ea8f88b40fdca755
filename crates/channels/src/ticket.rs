//! Ties a button to one revision.

use visto_core::{
    Refusal, Timestamp,
    id::RequestId,
    request::Request,
    secret::{Key, Secret, equal_in_constant_time},
};
use visto_gate::{Gate, PostRecord, Snapshot};

use crate::channel::Channel;

/// What a button carries: a request, a revision, and a keyed hash of that revision's digest and of whether the card
/// showed all of it. It grants nothing, but keeps a made-up press from approving what was never shown.
pub struct Ticket {
    pub revision: u32,
    pub is_whole: bool,
    pub digest: String,
}

impl Ticket {
    /// At most 53 bytes, since Telegram allows a button 64.
    pub fn write(secret: &Secret, request: &Request, is_whole: bool) -> String {
        let id = request.id.as_str().trim_start_matches("req_");
        format!("{id}.{}.{}", request.sealed().revision, Self::seal(&secret.ring().current, request.digest(), is_whole))
    }

    fn seal(key: &Key, digest: &str, is_whole: bool) -> String {
        key.short_hash("ticket", &[digest.as_bytes(), &[is_whole.into()]])[..16].into()
    }

    /// A tenant's channel knows no request but that tenant's.
    pub async fn read(gate: &Gate, channel: &Channel, text: &str) -> Result<(Self, Snapshot), Refusal> {
        let parts = text.split_once('.').and_then(|(id, rest)| {
            let (revision, seal) = rest.split_once('.')?;
            Some((RequestId::parse(&format!("req_{id}"))?, revision.parse::<usize>().ok()?.checked_sub(1)?, seal))
        });
        let (id, index, seal) = parts.ok_or_else(Refusal::no_such_request)?;
        let snapshot = gate.current(&id).await?;
        if let Some(tenant) = &channel.tenant {
            if snapshot.request.tenant_id() != Some(&tenant.id) {
                return Err(Refusal::no_such_request());
            }
            if !gate.is_current(tenant).await? {
                return Err(Refusal::unavailable("The channel's settings have just changed."));
            }
        }
        let digest = &snapshot.request.revisions.get(index).ok_or_else(Refusal::no_such_request)?.digest;
        let sealed_by = |(key, retired_at): (&Key, Option<Timestamp>)| {
            let is_sealed = |is_whole: &bool| equal_in_constant_time(seal, Self::seal(key, digest, *is_whole));
            Some(([true, false].into_iter().find(is_sealed)?, retired_at))
        };
        let (ring, revision) = (gate.secret().ring(), index as u32 + 1);
        let (is_whole, retired_at) = ring.all().find_map(sealed_by).ok_or_else(Refusal::no_such_request)?;
        // Cards outlive a key rotation, but a retired key makes no ticket that was not on one of them.
        if let Some(retired_at) = retired_at {
            let posts = gate.cards().posts(&id, channel.name()).await?;
            let had_it =
                |post: &PostRecord| post.occasion.revision == revision && (!is_whole || post.extent == "whole");
            if retired_at < snapshot.request.created_at || !posts.iter().any(had_it) {
                return Err(Refusal::no_such_request());
            }
        }
        Ok((Self { revision, is_whole, digest: digest.clone() }, snapshot))
    }
}
