//! The names that the gate makes up for a relay: of a posted message, of a button, and of a link code.

use visto_core::{
    id::{RequestId, TenantId},
    secret::equal_in_constant_time,
};
use visto_gate::LinkCode;

use super::signing::Key;
use crate::notice::Button;

/// How much of its push's id names a card among those of its request.
const CARD_DIGITS: usize = 8;
const CODE_PREFIX: &str = "visto-";

/// A message that a relay has posted, as the gate keeps it.
pub struct Posted<'a> {
    pub card: &'a str,
    pub is_whole: bool,
    /// The relay's own name for it.
    pub name: &'a str,
}

impl<'a> Posted<'a> {
    pub fn write(&self) -> String {
        format!("{} {} {}", self.card, if self.is_whole { "whole" } else { "cut" }, self.name)
    }

    pub fn read(message: &'a str) -> Option<Self> {
        let (card, rest) = message.split_once(' ')?;
        let (extent, name) = rest.split_once(' ')?;
        Some(Self { card, is_whole: extent == "whole", name })
    }
}

pub fn card_of(push_id: &str) -> &str {
    &push_id[push_id.len().saturating_sub(CARD_DIGITS)..]
}

/// What a button carries: its card, a keyed hash, and the revision's ticket. The hash ties those to one channel and one
/// button, since some services let a client send what it likes.
pub struct Token<'a> {
    pub card: &'a str,
    seal: &'a str,
    pub ticket: &'a str,
}

impl<'a> Token<'a> {
    pub fn write(key: &Key, channel: &str, card: &str, button: Button, ticket: &str) -> String {
        format!("{card}.{}.{ticket}", key.seal([channel, card, button.as_str(), ticket]))
    }

    pub fn read(text: &'a str) -> Option<Self> {
        let (card, rest) = text.split_once('.')?;
        let (seal, ticket) = rest.split_once('.')?;
        Some(Self { card, seal, ticket })
    }

    /// Nothing, unless the gate made it for this channel.
    pub fn button(&self, key: &Key, channel: &str) -> Option<Button> {
        let is_sealed = |button: &Button| {
            equal_in_constant_time(self.seal, key.seal([channel, self.card, button.as_str(), self.ticket]))
        };
        Button::ALL.iter().copied().find(is_sealed)
    }

    pub fn request(&self) -> Option<RequestId> {
        RequestId::parse(&format!("req_{}", self.ticket.split('.').next()?))
    }
}

/// One word, which a bot can tell from its other messages. It names its tenant, so that a relay need not.
pub fn write_code(code: &LinkCode, tenant: Option<&TenantId>) -> String {
    let tenant = tenant.map(|tenant| tenant.as_str().replace("ten_", "-")).unwrap_or_default();
    format!("{CODE_PREFIX}{}{tenant}", code.as_str())
}

pub fn read_code(word: &str) -> Option<(LinkCode, Option<TenantId>)> {
    let word = word.trim().to_lowercase();
    let mut parts = word.strip_prefix(CODE_PREFIX)?.split('-');
    let code = LinkCode::parse(parts.next()?)?;
    Some((code, parts.next().and_then(|digits| TenantId::parse(&format!("ten_{digits}")))))
}
