//! Telegram's Bot API. A message is named `CHAT ID`. The token is part of every URL, so no error may hold one.

mod listen;
mod replies;
mod settings;
mod text;
mod updates;

use std::time::Duration;

use async_trait::async_trait;
use axum::{Router, routing::post};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use visto_connect::{http, outbound::Client};
use visto_core::{Period, authority::Person};
use visto_gate::{Gate, LinkCode};
use visto_locale::Language;

use self::{replies::SmallTalk, text::Text};
use crate::{
    channel::{Channel, Context, Kind, LinkHint, Mistake, Place, Presser, Service, TIMEOUT, Table},
    fault::Fault,
    notice::Notice,
};

/// A user's id is the same for every bot, so one link serves all of the operator's.
const NAME: &str = "telegram";
/// The page with a code does not wait longer than this for a bot's name.
const NAME_WITHIN: Duration = Duration::from_secs(3);
/// A hundred updates, each of which may quote a whole card.
const MOST_ANSWER_BYTES: usize = 8 << 20;
/// Sends and edits together.
const GROUP_CALLS_PER_MINUTE: u32 = 20;
/// What Telegram says of a chat that the bot cannot write to, short of a 403.
const NO_PLACE: [&str; 4] = ["chat not found", "upgraded to a supergroup", "rights", "CHAT_"];

pub struct Telegram {
    token: String,
    /// With one, Telegram calls the gate. Without, the gate polls.
    webhook_secret: Option<String>,
    /// Its chat, unless it tells people one by one.
    places: Vec<String>,
    /// The first channel of each bot listens for all that share the bot.
    is_first: bool,
    /// The name under which this bot links accounts. A tenant's bot has its own, and trusts the operator's too.
    links_as: String,
    url: String,
    client: Client,
    username: OnceCell<String>,
    small_talk: SmallTalk,
}

impl Telegram {
    fn is(&self, other: &Self) -> bool {
        self.token == other.token
    }

    /// A token starts with its bot's id.
    fn id(&self) -> Option<i64> {
        self.token.split(':').next()?.parse().ok()
    }

    async fn username(&self) -> Result<&String, Fault> {
        let ask = || async { Ok(self.call("getMe", json!({})).await?["username"].as_str().unwrap_or("").into()) };
        self.username.get_or_try_init(ask).await
    }

    async fn call(&self, method: &str, arguments: Value) -> Result<Value, Fault> {
        self.call_within(method, arguments, TIMEOUT.to_duration()).await
    }

    /// Null arguments are left out.
    async fn call_within(&self, method: &str, mut arguments: Value, timeout: Duration) -> Result<Value, Fault> {
        arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| !value.is_null()));
        let call = self.client.post(format!("{}/bot{}/{method}", self.url, self.token));
        let response = call.timeout(timeout).json(&arguments).send().await?;
        let (status, retry_after) = (response.status(), http::retry_after(&response));
        let mut answer: Value =
            serde_json::from_slice(&http::read_start(response, MOST_ANSWER_BYTES).await).unwrap_or_default();
        if answer["ok"] == true {
            return Ok(answer["result"].take());
        }
        let description = answer["description"].as_str().map_or(status.to_string(), String::from);
        let remedy = match (status.as_u16(), answer["parameters"]["migrate_to_chat_id"].as_i64()) {
            (_, Some(chat)) => format!(" Set `chat` to {chat}."),
            (401 | 404, _) => " Check the token.".into(),
            _ => String::new(),
        };
        let words = format!("Telegram answered {method} with: {description}.{remedy}");
        Err(match status.as_u16() {
            400 if description.contains("message is not modified") => return Ok(Value::Null),
            429 => Fault::busy(answer["parameters"]["retry_after"].as_i64().map(Period::seconds).or(retry_after)),
            400 if !NO_PLACE.iter().any(|sign| description.contains(sign)) => Fault::Refused(words),
            400 | 403 => Fault::NoPlace(words),
            500 => Fault::Deferred(words),
            _ => Fault::Down(words),
        })
    }

    async fn say(&self, chat: i64, text: Text, reply_to: Option<i64>, markup: Option<Value>) -> Result<Value, Fault> {
        let mut message = text.into_message(chat);
        message["reply_parameters"] =
            reply_to.map(|id| json!({ "message_id": id, "allow_sending_without_reply": true })).into();
        message["reply_markup"] = markup.into();
        self.call("sendMessage", message).await
    }
}

fn parse_name(message: &str) -> Option<(i64, i64)> {
    let (chat, id) = message.split_once(' ')?;
    chat.parse().ok().zip(id.parse().ok())
}

fn parse_chat(address: &str) -> Result<i64, Fault> {
    address.parse().map_err(|_| Fault::NoPlace(format!("{address} is not the id of a chat.")))
}

#[async_trait]
impl Service for Telegram {
    fn kind() -> Kind {
        let keys = &["bot_token", "chat", "direct", "webhook_secret", "api_url"];
        Kind { name: NAME, label: "Telegram", keys, links_by_code: true }
    }

    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake> {
        settings::read(table)
    }

    fn places(&self) -> &[String] {
        &self.places
    }

    /// A group's id is negative.
    fn calls_per_minute(&self) -> Option<u32> {
        self.places.first()?.starts_with('-').then_some(GROUP_CALLS_PER_MINUTE)
    }

    fn routes() -> Router<Context> {
        Router::new().route("/telegram/updates", post(listen::receive))
    }

    fn listens(&self) -> bool {
        true
    }

    async fn listen(&self, context: &Context, channel: &Channel) {
        match &self.webhook_secret {
            _ if !self.is_first => {}
            Some(secret) => listen::set_webhook(context, channel, self, secret).await,
            None => context.keep_polled(channel).await,
        }
    }

    async fn poll(&self, context: &Context, channel: &Channel) {
        if self.is_first && self.webhook_secret.is_none() {
            listen::keep_polling(context, channel, self).await;
        }
    }

    async fn identify(&self, gate: &Gate, account: &str) -> Result<Presser, Fault> {
        let mut person = gate.linked_person(&self.links_as, account).await?;
        if person.is_none() && self.links_as != NAME {
            person = gate.linked_person(NAME, account).await?;
        }
        Ok(person.map_or(Presser::Stranger("press-telegram-unlinked"), Presser::Known))
    }

    async fn link_hint(&self, code: &LinkCode, language: Language) -> Option<LinkHint> {
        let code = Some(code.as_str()).filter(|_| self.is_first)?;
        let bot = tokio::time::timeout(NAME_WITHIN, self.username()).await.ok().and_then(Result::ok);
        let shortcut = bot.map(|bot| {
            let path: String = form_urlencoded::byte_serialize(bot.as_bytes()).collect();
            (language.say("telegram-open", &[("x", bot.into())]), format!("https://t.me/{path}?start={code}"))
        });
        Some(LinkHint { message: format!("/start {code}"), shortcut })
    }

    fn fits(&self, notice: &Notice) -> bool {
        Text::of(notice).fits()
    }

    /// A private chat has its user's id.
    async fn address_of(&self, gate: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        match gate.linked_account(&self.links_as, person).await? {
            None if self.links_as != NAME => Ok(gate.linked_account(NAME, person).await?),
            account => Ok(account),
        }
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        let chat = parse_chat(place.address)?;
        let reply_to = place.beside.and_then(parse_name).filter(|(own, _)| *own == chat).map(|(_, id)| id);
        let buttons = (!notice.buttons.is_empty()).then(|| text::keyboard(notice));
        Ok(format!("{chat} {}", self.say(chat, Text::of(notice), reply_to, buttons).await?["message_id"]))
    }

    async fn redraw(&self, message: &str, notice: &Notice) -> Result<(), Fault> {
        let Some((chat, id)) = parse_name(message) else { return Ok(()) };
        let mut message = Text::of(notice).into_message(chat);
        (message["message_id"], message["reply_markup"]) = (id.into(), text::keyboard(notice));
        self.call("editMessageText", message).await.map(drop)
    }

    async fn check(&self) -> Result<String, Fault> {
        let mut found = format!("The token is that of @{}.", self.username().await?);
        if let Some(address) = self.places.first() {
            let chat = self.call("getChat", json!({ "chat_id": parse_chat(address)? })).await?;
            found += &format!(" It sees the chat {}.", chat["title"].as_str().unwrap_or(address));
        }
        Ok(found)
    }
}
