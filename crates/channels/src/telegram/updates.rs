//! What people do in Telegram: press a button, reply with a comment, or send a link code.
//!
//! Each is safe to get twice, so no update's id is kept.

use std::sync::Arc;

use serde_json::Value;
use visto_core::Refusal;
use visto_gate::{Gate, LinkCode, Linked};

use super::{
    Telegram,
    replies::{Addressee, Reply},
    text::letter,
};
use crate::{
    channel::{Channel, Context},
    notice::Button,
    press::{Press, Pressed},
    stray,
};

/// Ends once what the update does is stored.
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
    let visit = Visit { gate: &context.gate, bot, channel, user, chat, message };
    let reply = match query {
        Some(query) => Some(visit.press(query).await),
        None if message["reply_to_message"].is_object() => visit.reply().await,
        None => visit.code().await,
    };
    let Some(reply) = reply else { return };
    let query = query.map_or(Value::Null, |query| query["id"].clone());
    let addressee = Addressee { from: from.clone(), chat, message: message["message_id"].as_i64(), query };
    let (channels, name) = (context.channels.clone(), channel.name().to_owned());
    context.gate.spawn(async move {
        let channel = channels.get(&name)?;
        let fault = addressee.tell(channel, channel.service_as()?, reply).await.err()?;
        tracing::warn!(channel = name, "an update was not answered: {}", channel.describe(&fault));
        Some(())
    });
}

struct Visit<'a> {
    gate: &'a Arc<Gate>,
    bot: &'a Telegram,
    channel: &'a Channel,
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

    async fn press(&self, query: &Value) -> Reply {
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
        match pressed {
            Pressed::Decided => Reply::Toast(self.say("press-counted")),
            Pressed::Refused(why) => Reply::Alert(why),
            Pressed::NeedsComment => Reply::Prompt(ticket.into()),
        }
    }

    async fn reply(&self) -> Option<Reply> {
        let prompt = &self.message["reply_to_message"];
        let last_line = prompt["text"].as_str().and_then(|text| text.lines().next_back());
        let ticket = last_line.and_then(|line| line.strip_suffix(&format!("/{}", self.user)));
        let Some(ticket) = ticket.filter(|_| prompt["from"]["id"].as_i64() == self.bot.id()) else {
            return self.code().await;
        };
        let comment = self.message["text"].as_str().unwrap_or("").into();
        match self.carry_out(Button::RequestChanges, ticket, Some(comment)).await {
            Pressed::Refused(why) => Some(Reply::Words(why)),
            _ => Some(Reply::Words(self.say("press-counted"))),
        }
    }

    async fn code(&self) -> Option<Reply> {
        let is_private = self.message["chat"]["type"] == "private";
        let text = self.message["text"].as_str().unwrap_or("");
        let small_talk = |key| Reply::SmallTalk(self.say(key));
        let reply = match text.split_whitespace().find_map(LinkCode::parse) {
            Some(code) if is_private => self.redeem(&code).await,
            Some(code) => {
                self.gate.cancel_link_code(&self.bot.links_as, &code).await.map(|()| small_talk("chat-code-public"))
            }
            None if is_private => Ok(small_talk("telegram-help")),
            None if text.split(['@', ' ']).next() == Some("/start") => {
                Ok(Reply::SmallTalk(self.channel.language.say("telegram-chat", &[("x", self.chat.to_string().into())])))
            }
            None => return None,
        };
        Some(reply.unwrap_or_else(|_| small_talk("press-failed")))
    }

    async fn redeem(&self, code: &LinkCode) -> Result<Reply, Refusal> {
        Ok(match self.gate.redeem_link_code(&self.bot.links_as, code, &self.user.to_string()).await? {
            Linked::To(email) => Reply::Words(self.channel.language.say("chat-linked", &[("x", email.into())])),
            Linked::BadCode => Reply::SmallTalk(self.say("chat-code-bad")),
            Linked::Taken => Reply::Words(self.say("telegram-taken")),
        })
    }
}
