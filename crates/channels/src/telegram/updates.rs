//! What people do in Telegram: press a button, reply with a comment, or send a link code.
//!
//! Each is safe to get twice, so no update's id is kept.

use std::sync::Arc;

use serde_json::{Value, json};
use visto_core::Refusal;
use visto_gate::{Gate, LinkCode, Linked};

use super::{
    NAME, Telegram,
    text::{Text, letter},
};
use crate::{
    channel::{Channel, Context},
    fault::Fault,
    notice::Button,
    press::{Press, Pressed},
    stray,
};

pub async fn handle(context: &Context, channel: &Channel, bot: &Telegram, update: &Value) {
    let query = update.get("callback_query");
    let message = query.map_or(&update["message"], |query| &query["message"]);
    let from = &query.unwrap_or(message)["from"];
    // Someone who writes as a group or a channel appears as a bot.
    let Some((user, chat)) = from["id"].as_i64().filter(|_| from["is_bot"] != true).zip(message["chat"]["id"].as_i64())
    else {
        return;
    };
    let own = |to: &[String]| {
        context.channels.of::<Telegram>().find(|(_, other)| other.is(bot) && other.places == to).map(|(own, _)| own)
    };
    let channel = own(&[chat.to_string()]).or_else(|| own(&[])).unwrap_or(channel);
    let visit = Visit { gate: &context.gate, bot, channel, from, user, chat, message };
    let handled = match query {
        Some(query) => visit.press(query).await,
        None if message["reply_to_message"].is_object() => visit.reply().await,
        None => visit.code().await,
    };
    if let Err(fault) = handled {
        tracing::warn!(channel = channel.name(), "an update was not answered: {}", channel.describe(&fault));
    }
}

struct Visit<'a> {
    gate: &'a Arc<Gate>,
    bot: &'a Telegram,
    channel: &'a Channel,
    from: &'a Value,
    user: i64,
    chat: i64,
    /// The card that was pressed, or what the person wrote.
    message: &'a Value,
}

impl Visit<'_> {
    fn say(&self, key: &str) -> String {
        self.channel.language.say(key, &[])
    }

    async fn carry_out(&self, button: Button, ticket: &str, comment: Option<String>) -> Pressed {
        Press { channel: self.channel, account: &self.user.to_string(), button, ticket, comment }
            .carry_out(self.gate)
            .await
    }

    async fn press(&self, query: &Value) -> Result<(), Fault> {
        let (key, ticket) = query["data"].as_str().and_then(|data| data.split_once(':')).unwrap_or_default();
        let pressed = match Button::ALL.iter().find(|button| letter(**button) == key) {
            Some(button) => self.carry_out(*button, ticket, None).await,
            None => Pressed::Refused(self.say("press-unknown")),
        };
        // A client can send any data, but the message's buttons are Telegram's own word.
        let rows = self.message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
        if rows.filter_map(Value::as_array).flatten().any(|key| key["callback_data"] == query["data"]) {
            let message = format!("{} {}", self.chat, self.message["message_id"]);
            let _ = stray::notice(self.gate, self.channel, ticket, message).await;
        }
        // Only the presser sees this answer.
        let (text, is_alert) = match pressed {
            Pressed::Decided => (self.say("press-counted"), false),
            Pressed::Refused(why) => (why, true),
            Pressed::NeedsComment => match self.prompt(ticket).await {
                Ok(()) => (self.say("press-what"), false),
                Err(_) => (self.say("press-failed"), true),
            },
        };
        let answer = json!({ "callback_query_id": query["id"], "text": text, "show_alert": is_alert });
        self.bot.call("answerCallbackQuery", answer).await.map(drop)
    }

    /// The prompt's last line holds the ticket and its addressee, so a reply needs nothing stored and outlives a restart.
    async fn prompt(&self, ticket: &str) -> Result<(), Fault> {
        let mut text = Text::default();
        let name = self.from["first_name"].as_str().filter(|name| !name.trim().is_empty()).unwrap_or("…");
        text.styled(name, json!({ "type": "text_mention", "user": self.from }));
        text.words(&format!(": {}\n", self.say("press-reply"))).literal(&format!("{ticket}/{}", self.user));
        let markup =
            json!({ "force_reply": true, "selective": true, "input_field_placeholder": self.say("press-what") });
        self.bot.say(self.chat, text, self.message["message_id"].as_i64(), Some(markup)).await.map(drop)
    }

    async fn reply(&self) -> Result<(), Fault> {
        let prompt = &self.message["reply_to_message"];
        let last_line = prompt["text"].as_str().and_then(|text| text.lines().next_back());
        let ticket = last_line.and_then(|line| line.strip_suffix(&format!("/{}", self.user)));
        let Some(ticket) = ticket.filter(|_| prompt["from"]["id"].as_i64() == self.bot.id()) else {
            return self.code().await;
        };
        let comment = self.message["text"].as_str().unwrap_or("").into();
        match self.carry_out(Button::RequestChanges, ticket, Some(comment)).await {
            Pressed::Refused(why) => self.answer(&why).await,
            _ => self.answer(&self.say("press-counted")).await,
        }
    }

    async fn code(&self) -> Result<(), Fault> {
        let is_private = self.message["chat"]["type"] == "private";
        let text = self.message["text"].as_str().unwrap_or("");
        let words = match text.split_whitespace().find_map(LinkCode::parse) {
            Some(code) if is_private => self.redeem(&code).await,
            Some(code) => self.gate.cancel_link_code(NAME, &code).await.map(|()| self.say("telegram-code-public")),
            None if is_private => Ok(self.say("telegram-help")),
            None if text.split(['@', ' ']).next() == Some("/start") => {
                Ok(self.channel.language.say("telegram-chat", &[("x", self.chat.to_string().into())]))
            }
            None => return Ok(()),
        };
        self.answer(&words.unwrap_or_else(|_| self.say("press-failed"))).await
    }

    /// Gives what to tell the user.
    async fn redeem(&self, code: &LinkCode) -> Result<String, Refusal> {
        Ok(match self.gate.redeem_link_code(NAME, code, &self.user.to_string()).await? {
            Linked::To(email) => self.channel.language.say("telegram-linked", &[("x", email.into())]),
            Linked::BadCode => self.say("telegram-code-bad"),
            Linked::Taken => self.say("telegram-taken"),
        })
    }

    async fn answer(&self, words: &str) -> Result<(), Fault> {
        self.bot.say(self.chat, Text::plain(words), self.message["message_id"].as_i64(), None).await.map(drop)
    }
}
