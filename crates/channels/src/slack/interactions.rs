//! Clicks and submitted modals, whether they came signed over HTTP or through the socket.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use visto_core::{
    secret::{equal_in_constant_time, hmac_sha256},
    tenant::unqualified,
};
use visto_gate::Gate;

use super::{
    Slack,
    blocks::{
        COMMENT, OURS, {self},
    },
    message_name, text,
};
use crate::{
    channel::{Channel, Context},
    fault::Fault,
    notice::Button,
    press::{Press, Pressed},
    stray,
};

/// Slack waits three seconds. Whatever takes longer than this goes on after the answer.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const MOST_SKEW_SECONDS: u64 = 300;

pub async fn receive(State(context): State<Context>, headers: HeaderMap, body: Bytes) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("");
    let (timestamp, signature) = (header("x-slack-request-timestamp"), header("x-slack-signature"));
    let is_fresh =
        timestamp.parse().is_ok_and(|at: i64| at.abs_diff(jiff::Timestamp::now().as_second()) <= MOST_SKEW_SECONDS);
    let payload = form_urlencoded::parse(&body).find(|(name, _)| name == "payload");
    let payload = payload.map(|(_, payload)| serde_json::from_str::<Value>(&payload));
    // The button names its tenant. Until the signature is checked, that only says whose secrets to try.
    let interaction = payload.iter().flatten().filter(|_| is_fresh).find_map(Interaction::read);
    let tenant = interaction.and_then(|interaction| unqualified(interaction.value()?.0).1);
    let Ok(context) = context.of_tenant(tenant).await else { return StatusCode::SERVICE_UNAVAILABLE.into_response() };
    let signs = |secret: &String| equal_in_constant_time(signature, sign(secret, timestamp, &body));
    let signers = context
        .channels
        .of::<Slack>()
        .filter(|(_, slack)| is_fresh && slack.signing_secret.as_ref().is_some_and(signs));
    let signers: Vec<_> = signers.map(|(channel, _)| channel.name().to_owned()).collect();
    if signers.is_empty() {
        let detail =
            "This call is not signed with a channel's signing secret, or its timestamp is over five minutes off.";
        return (StatusCode::UNAUTHORIZED, detail).into_response();
    }
    // Slack's test of the certificate has no payload.
    let Some(payload) = payload else { return StatusCode::OK.into_response() };
    match payload {
        Ok(payload) => answer(&context, &signers, &payload)
            .await
            .map_or(StatusCode::OK.into_response(), |body| Json(body).into_response()),
        Err(_) => (StatusCode::BAD_REQUEST, "The payload is not JSON.").into_response(),
    }
}

/// As Slack's header spells it.
fn sign(secret: &str, timestamp: &str, body: &[u8]) -> String {
    format!("v0={}", hex::encode(hmac_sha256(secret.as_bytes(), &[b"v0:", timestamp.as_bytes(), b":", body])))
}

struct Interaction {
    team: String,
    user: String,
    button: Button,
    /// The button's `value`, and the `channel` and `thread` of its card.
    context: Value,
    trigger: String,
    /// The message that was clicked.
    ts: Option<String>,
    /// Only a submitted modal has one.
    comment: Option<String>,
}

impl Interaction {
    /// Nothing, if it is not about a card of ours.
    fn read(payload: &Value) -> Option<Self> {
        let (button, context, comment) = match text(&payload["type"]) {
            "block_actions" => {
                let (action, thread) = (&payload["actions"][0], &payload["message"]["thread_ts"]);
                // A card with replies has a thread of its own, where its reader is not looking.
                let thread = Some(thread).filter(|thread| **thread != payload["message"]["ts"]);
                let context =
                    json!({ "value": action["value"], "channel": payload["channel"]["id"], "thread": thread });
                (text(&action["action_id"]).parse().ok()?, context, None)
            }
            "view_submission" => {
                let view = &payload["view"];
                let comment = text(&view["state"]["values"][COMMENT][COMMENT]["value"]);
                (
                    Button::RequestChanges,
                    serde_json::from_str(text(&view["private_metadata"])).ok()?,
                    Some(comment.into()),
                )
            }
            _ => return None,
        };
        // In a shared channel `team` is the app's workspace, and only the first of these is the user's. An app
        // that is installed for a whole organisation may get only the last.
        let teams = [&payload["user"]["team_id"], &payload["team"]["id"], &payload["enterprise"]["id"]];
        let team = teams.into_iter().find_map(Value::as_str)?.into();
        let (user, trigger) = (payload["user"]["id"].as_str()?.into(), text(&payload["trigger_id"]).into());
        let ts = payload["message"]["ts"].as_str().map(String::from);
        Some(Self { team, user, button, context, trigger, ts, comment }).filter(|read| read.value().is_some())
    }

    /// The channel that posted the card, and the ticket.
    fn value(&self) -> Option<(&str, &str)> {
        text(&self.context["value"]).strip_prefix(OURS)?.split_once(':')
    }

    async fn notice_stray(&self, gate: &Gate, channel: &Channel) -> Option<()> {
        let message =
            message_name(self.context["channel"].as_str()?, self.ts.as_ref()?, self.context["thread"].as_str());
        stray::notice(gate, channel, self.value()?.1, message).await.ok()
    }

    /// Gives what to tell the person, if anything.
    async fn carry_out(&self, gate: &Arc<Gate>, channel: &Channel, slack: &Slack) -> Result<Option<String>, Fault> {
        let press = Press {
            channel,
            account: &format!("{}:{}", self.team, self.user),
            button: self.button,
            ticket: self.value().map_or("", |(_, ticket)| ticket),
            comment: self.comment.clone(),
        };
        match press.carry_out(gate).await {
            Pressed::Decided => Ok(None),
            Pressed::Refused(why) => Ok(Some(why)),
            Pressed::NeedsComment => {
                let view = blocks::comment_modal(channel.language, &self.context);
                slack.send("views.open", json!({ "trigger_id": self.trigger, "view": view })).await.map(|_| None)
            }
        }
    }
}

/// Gives the body of the acknowledgement, in time. `vouching` names the channels whose app the payload came from.
pub async fn answer(context: &Context, vouching: &[String], payload: &Value) -> Option<Value> {
    let interaction = Interaction::read(payload)?;
    // The card's own channel may have been renamed since.
    let name =
        vouching.iter().find(|name| interaction.value().is_some_and(|(own, _)| own == *name)).or(vouching.first())?;
    let (own, name, (acknowledge, acknowledgement)) = (context.clone(), name.clone(), oneshot::channel());
    context.gate.spawn(async move {
        let (channel, slack) = own.channels.of::<Slack>().find(|(channel, _)| channel.name() == name)?;
        let warn = |fault: &Fault| tracing::warn!(channel = name, "a click was not answered: {}", channel.describe(fault));
        let why = interaction.carry_out(&own.gate, channel, slack).await.inspect_err(warn);
        interaction.notice_stray(&own.gate, channel).await;
        let why = why.unwrap_or_else(|_| Some(channel.language.say("press-failed", &[])))?;
        // A modal that is still open shows the reason itself, and keeps what the person wrote.
        let errors = interaction.comment.as_ref().map(|_| json!({ "response_action": "errors", "errors": { COMMENT: why } }));
        if acknowledge.send(errors).is_ok() && interaction.comment.is_some() {
            return None;
        }
        let Interaction { user, context, .. } = &interaction;
        let aside = json!({ "channel": context["channel"], "thread_ts": context["thread"], "user": user, "text": blocks::escape(&why) });
        slack.send("chat.postEphemeral", aside).await.inspect_err(warn).ok()
    });
    tokio::time::timeout(ANSWER_WITHIN, acknowledgement).await.ok()?.ok()?
}
