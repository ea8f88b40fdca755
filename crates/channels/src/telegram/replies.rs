//! What the bot says to those who press or write. It is said in the background, so that no answer delays the next
//! update, and anyone may write to a bot, so what it says to strangers is rationed.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use serde_json::{Value, json};

use super::{Telegram, text::Text};
use crate::{channel::Channel, fault::Fault};

/// Telegram allows a bot about 30 messages a second, most of which must be left for cards.
const IN_ALL: Quota = Quota::per_second(count(5)).allow_burst(count(15));
const TO_ONE_CHAT: Quota = Quota::per_minute(count(6)).allow_burst(count(6));

const fn count(n: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(n - 1)
}

pub struct SmallTalk {
    in_all: DefaultDirectRateLimiter,
    by_chat: DefaultKeyedRateLimiter<i64>,
}

impl SmallTalk {
    pub fn new() -> Self {
        Self { in_all: RateLimiter::direct(IN_ALL), by_chat: RateLimiter::keyed(TO_ONE_CHAT) }
    }

    fn allows(&self, chat: i64) -> bool {
        // The chat's own ration comes first, so that one flood does not use up everybody's.
        let is_allowed = self.by_chat.check_key(&chat).is_ok() && self.in_all.check().is_ok();
        if is_allowed {
            self.by_chat.retain_recent();
        }
        is_allowed
    }
}

pub enum Reply {
    /// To a press. Only the presser sees it.
    Toast(String),
    Alert(String),
    /// Asks the presser what should change, for this ticket.
    Prompt(String),
    /// To someone who has decided, or linked their account.
    Words(String),
    /// To anyone else.
    SmallTalk(String),
}

/// Whom a reply is for.
pub struct Addressee {
    pub from: Value,
    pub chat: i64,
    pub message: Option<i64>,
    /// The id of the press, if it was one.
    pub query: Value,
}

impl Addressee {
    pub async fn tell(&self, channel: &Channel, bot: &Telegram, reply: Reply) -> Result<(), Fault> {
        let say = |key| channel.language.say(key, &[]);
        let may_chat =
            || (!self.is_at_place_of(channel) || channel.pace.is_quiet()) && bot.small_talk.allows(self.chat);
        let (text, is_alert) = match reply {
            Reply::SmallTalk(_) if !may_chat() => return Ok(()),
            Reply::Words(words) | Reply::SmallTalk(words) => {
                return self.write(channel, bot, Text::plain(&words), None).await;
            }
            Reply::Toast(text) => (text, false),
            Reply::Alert(text) => (text, true),
            Reply::Prompt(ticket) => match self.prompt(channel, bot, &ticket).await {
                Ok(()) => (say("press-what"), false),
                Err(_) => (say("press-failed"), true),
            },
        };
        let answer = json!({ "callback_query_id": self.query, "text": text, "show_alert": is_alert });
        bot.call("answerCallbackQuery", answer).await.map(drop)
    }

    /// The prompt's last line holds the ticket and its addressee, so a reply needs nothing stored and outlives a restart.
    async fn prompt(&self, channel: &Channel, bot: &Telegram, ticket: &str) -> Result<(), Fault> {
        let (mut text, say) = (Text::default(), |key| channel.language.say(key, &[]));
        let name = self.from["first_name"].as_str().filter(|name| !name.trim().is_empty()).unwrap_or("…");
        text.styled(name, json!({ "type": "text_mention", "user": self.from }));
        text.words(&format!(": {}\n", say("press-reply"))).literal(&format!("{ticket}/{}", self.from["id"]));
        let markup = json!({ "force_reply": true, "selective": true, "input_field_placeholder": say("press-what") });
        self.write(channel, bot, text, Some(markup)).await
    }

    async fn write(&self, channel: &Channel, bot: &Telegram, text: Text, markup: Option<Value>) -> Result<(), Fault> {
        if self.is_at_place_of(channel) {
            channel.pace.count_call();
        }
        bot.say(self.chat, text, self.message, markup).await.map(drop)
    }

    fn is_at_place_of(&self, channel: &Channel) -> bool {
        channel.service.places() == [self.chat.to_string()]
    }
}
