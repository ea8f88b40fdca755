//! A Telegram channel's table.

use serde_json::Value;
use tokio::sync::OnceCell;
use visto_core::tenant::{qualified, unqualified};

use super::{NAME, SmallTalk, Telegram};
use crate::channel::{Mistake, Table};

pub fn read(table: &mut Table<'_>) -> Result<Telegram, Mistake> {
    let token = table.secret("bot_token")?.ok_or_else(|| Mistake::missing("bot_token"))?;
    let Some((_, secret)) = token.split_once(':').filter(|(id, rest)| id.parse::<i64>().is_ok() && is_plain(rest))
    else {
        return Err(Mistake::new("bot_token", "must be as BotFather gave it: a number, a colon and letters"));
    };
    // An echo of a call's URL may have the token's colon encoded.
    table.hide(secret);
    let webhook_secret = table.secret("webhook_secret")?;
    if webhook_secret.as_ref().is_some_and(|secret| secret.len() < 16 || !is_plain(secret)) {
        let problem = "must be 16 to 256 letters, digits, `_` or `-`. `openssl rand -hex 32` makes one";
        return Err(Mistake::new("webhook_secret", problem));
    }
    let (url, client) = table.api("https://api.telegram.org")?;
    let places = table.place_or_direct("chat", table.get("chat")?.map(chat_id).transpose()?)?;
    let is_first = table.earlier::<Telegram>().all(|(_, other)| other.token != token);
    let bot = Telegram {
        token,
        webhook_secret,
        places,
        is_first,
        links_as: qualified(NAME, unqualified(table.name).1.as_ref()),
        url,
        client,
        username: OnceCell::new(),
        small_talk: SmallTalk::new(),
    };
    if let Some((name, _)) = table.earlier().find(|(_, other)| listen_at_odds(other, &bot)) {
        let name = unqualified(name).0;
        let problem = format!("must match that of `{name}` if both use the same bot, and must differ if they do not");
        return Err(Mistake::new("webhook_secret", problem));
    }
    Ok(bot)
}

fn is_plain(text: &str) -> bool {
    (1..=256).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// A string will do too, so that it can come from the environment.
fn chat_id(chat: Value) -> Result<String, Mistake> {
    let id = chat.as_i64().or_else(|| chat.as_str()?.trim().parse().ok());
    id.map(|id| id.to_string()).ok_or_else(|| Mistake::new("chat", "must be a chat's id, such as -1001234567890"))
}

/// A bot has one webhook or none, and only its secret tells whose update has come.
fn listen_at_odds(one: &Telegram, other: &Telegram) -> bool {
    let is_alike = one.webhook_secret == other.webhook_secret;
    if one.is(other) { !is_alike } else { is_alike && one.webhook_secret.is_some() }
}
