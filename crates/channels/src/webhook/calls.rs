//! What a relay tells the gate: a press, or a link code.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use visto_core::{
    Code, Refusal,
    authority::check_name,
    id::{RequestId, TenantId},
    request::Verdict,
    secret::sha256,
};
use visto_gate::{Gate, Linked, capacity::Account, submissions::Earlier};

use super::{
    format::{RelayCode, RelayPress, RelayReply, RelayResult},
    names::{Posted, Token, read_code},
    service::{Webhook, issuer},
    signing::Signature,
};
use crate::{
    channel::{Channel, Channels, Context},
    draw::Extent,
    press::{Press, Pressed},
};

/// A press can overtake the relay's answer to the push of its card. It waits about five seconds for that.
const LOOKS_FOR_CARD: u32 = 50;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub fn unsigned() -> Refusal {
    let detail = "This call is not signed with the secret of a webhook channel, or its timestamp is over five minutes \
                  off. On a tenant's channel, its token or code may be mistyped.";
    Refusal::new(Code::Unauthenticated, detail)
}

/// A call that at least one channel's secret has signed.
pub struct Call {
    gate: Arc<Gate>,
    /// Channels may share a secret.
    signers: Vec<(Arc<Channels>, String)>,
    /// The same for each copy of the call.
    fingerprint: String,
}

impl Call {
    pub async fn verify(context: Context, signature: &Signature, body: &[u8]) -> Result<Self, Refusal> {
        let (gate, mut sets) = (context.gate.clone(), vec![context.channels.clone()]);
        if let Some(tenant) = tenant_named_in(&gate, body).await? {
            sets.push(context.of_tenant(Some(tenant)).await?.channels);
        }
        let mut signers = Vec::new();
        for set in &sets {
            let own = set.of::<Webhook>().filter(|(_, webhook)| webhook.relay.key.has_signed(signature, body));
            signers.extend(own.map(|(channel, _)| (set.clone(), channel.name().to_owned())));
        }
        let (_, first) = signers.first().ok_or_else(unsigned)?;
        Account::current().belongs_to(("relay", first));
        let fingerprint = format!("{first} {} {}", signature.id, sha256(body));
        Ok(Self { gate, signers, fingerprint })
    }

    pub async fn press(&self, press: RelayPress) -> Result<RelayReply, Refusal> {
        self.once(&press.account, self.carry_out(&press)).await
    }

    pub async fn link(&self, code: RelayCode) -> Result<RelayReply, Refusal> {
        self.once(&code.account, self.redeem(&code)).await
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.signers.iter().filter_map(|(set, name)| set.get(name))
    }

    fn refuse(&self, key: &str) -> Result<RelayReply, Refusal> {
        Ok(refused(self.channels().next().ok_or_else(unsigned)?, key))
    }

    /// A copy gets the first answer. Otherwise a press that was refused could count later, once its turn had come.
    async fn once(
        &self,
        account: &str,
        work: impl Future<Output = Result<RelayReply, Refusal>>,
    ) -> Result<RelayReply, Refusal> {
        check_name(account).map_err(|problem| Refusal::invalid("account", problem))?;
        let submission = self.gate.submission("relay", &self.fingerprint);
        match self.gate.begin_submission(&submission).await? {
            Some(Earlier::Answered(reply)) => return Ok(reply),
            Some(Earlier::Forgotten | Earlier::CutShort) => return self.refuse("press-failed"),
            None => {}
        }
        let reply = work.await.or_else(|_| self.refuse("press-failed"))?;
        // Without its answer, a copy still does nothing.
        let _ = self.gate.end_submission(&submission, Some(&reply)).await;
        Ok(reply)
    }

    async fn carry_out(&self, press: &RelayPress) -> Result<RelayReply, Refusal> {
        let found = Token::read(&press.token).and_then(|token| {
            let button_of =
                |channel: &Channel| token.button(&channel.service_as::<Webhook>()?.relay.key, channel.name());
            let (channel, button) = self.channels().find_map(|channel| Some((channel, button_of(channel)?)))?;
            Some((channel, button, token.request()?, token))
        });
        let Some((channel, button, request, token)) = found else { return self.refuse("press-unknown") };
        // The relay is handed this button before it has said whether the card fits.
        if button.verdict() == Verdict::Approve {
            match self.is_whole(channel, &request, token.card).await? {
                Some(true) => {}
                Some(false) => return Ok(refused(channel, "press-not-whole")),
                None => return Ok(refused(channel, "press-failed")),
            }
        }
        let comment = press.comment.clone();
        let press = Press { channel, account: &press.account, button, ticket: token.ticket, comment };
        let say = |key| channel.language.say(key, &[]);
        Ok(match press.carry_out(&self.gate).await {
            Pressed::Decided => reply(channel, RelayResult::Decided, say("press-counted")),
            Pressed::NeedsComment => reply(channel, RelayResult::NeedsComment, say("press-what")),
            Pressed::Refused(why) => reply(channel, RelayResult::Refused, why),
        })
    }

    /// Nothing, if the relay has not said that it posted this card.
    async fn is_whole(&self, channel: &Channel, request: &RequestId, card: &str) -> Result<Option<bool>, Refusal> {
        let is_it = |message: &str| Posted::read(message).is_some_and(|posted| posted.card == card);
        for _ in 0..LOOKS_FOR_CARD {
            let posts = self.gate.cards().posts(request, channel.name()).await?;
            if let Some(post) = posts.iter().find(|post| post.message.as_deref().is_some_and(is_it)) {
                return Ok(Some(post.extent == Extent::Whole.as_str()));
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        Ok(None)
    }

    async fn redeem(&self, sent: &RelayCode) -> Result<RelayReply, Refusal> {
        let Some((code, _)) = read_code(&sent.code) else { return self.refuse("chat-code-bad") };
        for channel in self.channels() {
            let issuer = issuer(channel.name());
            if !sent.private {
                self.gate.cancel_link_code(&issuer, &code).await?;
                continue;
            }
            match self.gate.redeem_link_code(&issuer, &code, &sent.account).await? {
                Linked::To(email) => {
                    let text = channel.language.say("chat-linked", &[("x", email.into())]);
                    return Ok(reply(channel, RelayResult::Linked, text));
                }
                Linked::Taken => return Ok(refused(channel, "chat-taken")),
                Linked::BadCode => {}
            }
        }
        self.refuse(if sent.private { "chat-code-bad" } else { "chat-code-public" })
    }
}

/// Until the signature is checked, this only says whose secrets to try besides the operator's.
async fn tenant_named_in(gate: &Gate, body: &[u8]) -> Result<Option<TenantId>, Refusal> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Named {
        token: String,
        code: String,
    }

    let Named { token, code } = serde_json::from_slice(body).unwrap_or_default();
    let Some(request) = Token::read(&token).and_then(|token| token.request()) else {
        return Ok(read_code(&code).and_then(|(_, tenant)| tenant));
    };
    match gate.tenant_of_request(request).await {
        Err(refusal) if refusal.code == Code::Unavailable => Err(refusal),
        read => Ok(read.ok().flatten()),
    }
}

fn reply(channel: &Channel, result: RelayResult, text: String) -> RelayReply {
    RelayReply { result, text, language: channel.language.as_str().into() }
}

fn refused(channel: &Channel, key: &str) -> RelayReply {
    reply(channel, RelayResult::Refused, channel.language.say(key, &[]))
}
