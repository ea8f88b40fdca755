//! The channel's table, and what it posts.

use async_trait::async_trait;
use visto_connect::http;
use visto_core::{
    authority::{Person, check_name},
    cards::Reason,
    id::TenantId,
    json,
    request::Verdict,
    secret::sha256,
    tenant::unqualified,
};
use visto_gate::{Gate, LinkCode};
use visto_locale::Language;

use super::{
    format::{RelayNotice, RelayPushType},
    names::{Posted, Token, card_of, write_code},
    push,
    relay::Relay,
    signing::Key,
};
use crate::{
    channel::{Kind, LinkHint, Mistake, Place, Presser, Service, TIMEOUT, Table},
    fault::Fault,
    notice::Notice,
};

const NAME: &str = "webhook";
/// The one recipient of a channel that is not `direct`. Only the relay knows where that is.
const SHARED: &str = "relay";
/// Sets a thread apart from a posted message, whose name starts with hex digits.
const THREAD: &str = "thread ";
/// No chat service shows more in one message.
const MOST_CARD_BYTES: usize = 128 << 10;
const MOST_NAME_BYTES: usize = 2000;

/// The name under which the accounts that were linked through this channel are stored. They count for no other.
pub fn issuer(channel: &str) -> String {
    format!("{NAME}:{channel}")
}

pub struct Webhook {
    /// The channel's, with its tenant.
    name: String,
    tenant: Option<TenantId>,
    /// What people call the chat.
    label: String,
    places: Vec<String>,
    pub(super) relay: Relay,
}

impl Webhook {
    fn draw(&self, id: &str, card: &str, notice: &Notice) -> RelayNotice {
        let token = |button| Some(Token::write(&self.relay.key, &self.name, card, button, notice.ticket.as_ref()?));
        push::draw(id, &self.name, notice, token)
    }
}

fn push_id(key: &str) -> String {
    format!("msg_{}", &sha256(key.as_bytes())[..32])
}

#[async_trait]
impl Service for Webhook {
    fn kind() -> Kind {
        Kind { name: NAME, label: "Chat", keys: &["url", "secret", "direct", "label"], links_by_code: true }
    }

    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake> {
        let url = table.url("url")?.ok_or_else(|| Mistake::missing("url"))?;
        let url = http::parse_web_url(&url).map_err(|problem| Mistake::new("url", problem))?;
        table.outbound.check(&url).map_err(|problem| Mistake::new("url", format!("cannot be used: {problem}")))?;
        let secret = table.secret("secret")?.ok_or_else(|| Mistake::missing("secret"))?;
        let problem = "must be `whsec_` and at least 24 bytes in base64. `visto channels secret` makes one";
        let key = Key::parse(&secret).ok_or_else(|| Mistake::new("secret", problem))?;
        let (name, tenant) = unqualified(table.name);
        let label = table.get::<String>("label")?.unwrap_or_else(|| name.into());
        check_name(&label).map_err(|problem| Mistake::new("label", problem))?;
        Ok(Self {
            name: table.name.into(),
            tenant,
            label,
            places: if table.get("direct")? == Some(true) { Vec::new() } else { vec![SHARED.into()] },
            relay: Relay { url: url.into(), key, client: table.outbound.client(TIMEOUT.to_duration()) },
        })
    }

    async fn check(&self) -> Result<String, Fault> {
        let id = push_id(&rand::random::<u128>().to_string());
        let detail = self.relay.push(&id, RelayPushType::Check, None).await?.detail.unwrap_or_default();
        Ok(format!("The relay takes a signed push. {detail}").trim_end().into())
    }

    fn places(&self) -> &[String] {
        &self.places
    }

    async fn address_of(&self, gate: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        Ok(gate.linked_account(&issuer(&self.name), person).await?)
    }

    fn fits(&self, notice: &Notice) -> bool {
        json::to_bytes(&push::draw("", "", notice, |_| None)).len() <= MOST_CARD_BYTES
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        let id = push_id(place.key);
        let kind = match notice.subject.as_ref().map(|subject| subject.occasion) {
            None => RelayPushType::Group,
            Some(occasion) if occasion.is_card() => RelayPushType::Card,
            Some(occasion) if occasion.reason == Reason::Alert => RelayPushType::Alert,
            Some(_) => RelayPushType::Reminder,
        };
        let thread = place.beside.and_then(|beside| beside.strip_prefix(THREAD));
        let data = RelayNotice {
            account: self.places.is_empty().then(|| place.address.into()),
            thread: thread.map(String::from),
            posted: place.beside.filter(|_| thread.is_none()).and_then(Posted::read).map(|card| card.name.into()),
            ..self.draw(&id, card_of(&id), notice)
        };
        let receipt = self.relay.push(&id, kind, Some(data)).await?;
        let name = receipt.posted.filter(|name| name.len() <= MOST_NAME_BYTES && !name.contains(char::is_control));
        match name.zip(receipt.whole) {
            Some((name, is_whole)) => Ok(Posted { card: card_of(&id), is_whole, name: &name }.write()),
            None if kind != RelayPushType::Card => Ok(String::new()),
            None => Err(Fault::Deferred(format!(
                "The relay must answer a card with JSON that has `whole`, and `posted` in up to {MOST_NAME_BYTES} bytes."
            ))),
        }
    }

    async fn redraw(&self, message: &str, notice: &Notice) -> Result<(), Fault> {
        // A channel of another type may have had this name.
        let Some(posted) = Posted::read(message) else { return Ok(()) };
        let drawn = RelayNotice { posted: Some(posted.name.into()), ..self.draw("", posted.card, notice) };
        let id = push_id(&String::from_utf8_lossy(&json::to_bytes(&drawn)));
        let receipt =
            self.relay.push(&id, RelayPushType::Redraw, Some(RelayNotice { id: id.clone(), ..drawn })).await?;
        if receipt.whole == Some(false) && notice.buttons.iter().any(|button| button.verdict() == Verdict::Approve) {
            return Err(Fault::Refused("The card no longer fits.".into()));
        }
        Ok(())
    }

    fn drops_repeats(&self) -> bool {
        true
    }

    fn was_cut(&self, message: &str) -> bool {
        Posted::read(message).is_some_and(|posted| !posted.is_whole)
    }

    /// Only the relay knows its places, so it is the one to judge.
    fn thread_start(&self, thread: &str) -> Option<String> {
        (!self.places.is_empty()).then(|| format!("{THREAD}{thread}"))
    }

    async fn identify(&self, gate: &Gate, account: &str) -> Result<Presser, Fault> {
        let person = gate.linked_person(&issuer(&self.name), account).await?;
        Ok(person.map_or(Presser::Stranger("press-unlinked"), Presser::Known))
    }

    fn own_links(&self) -> Option<(String, &str)> {
        Some((issuer(&self.name), &self.label))
    }

    async fn link_hint(&self, code: &LinkCode, _: Language) -> Option<LinkHint> {
        Some(LinkHint { message: write_code(code, self.tenant.as_ref()), shortcut: None })
    }
}
