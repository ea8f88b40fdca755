//! A Slack channel's table, and the thread that a proposal may name.

use indexmap::IndexSet;
use tokio::sync::OnceCell;

use super::{Api, Slack};
use crate::channel::{Mistake, Table};

pub fn read(table: &mut Table<'_>) -> Result<Slack, Mistake> {
    let channel = table.get::<String>("channel")?.map(|id| channel_id("channel", &id)).transpose()?;
    let places = table.place_or_direct("channel", channel)?;
    let others = table.get::<Vec<String>>("thread_channels")?.unwrap_or_default();
    let others = others.iter().map(|id| channel_id("thread_channels", id));
    let thread_channels: IndexSet<_> = places.iter().cloned().map(Ok).chain(others).collect::<Result<_, _>>()?;
    if places.is_empty() && !thread_channels.is_empty() {
        return Err(Mistake::new("thread_channels", "does not go with `direct`. Remove one"));
    }
    let (url, client) = table.api("https://slack.com/api")?;
    let slack = Slack {
        name: table.name.into(),
        bot_token: table.secret("bot_token")?.ok_or_else(|| Mistake::missing("bot_token"))?,
        signing_secret: table.secret("signing_secret")?,
        app_token: table.secret("app_token")?,
        thread_channels: thread_channels.into_iter().collect(),
        places,
        api: Api { url, client, home: OnceCell::new() },
    };
    if slack.signing_secret.is_none() && slack.app_token.is_none() && table.get("show_content")? != Some(false) {
        let problem = "is missing, so no click could arrive. Add it, or `app_token` for Socket Mode";
        return Err(Mistake::new("signing_secret", problem));
    }
    Ok(slack)
}

fn channel_id(key: &str, id: &str) -> Result<String, Mistake> {
    match id.trim() {
        id if !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric()) => Ok(id.to_owned()),
        _ => Err(Mistake::new(
            key,
            "must be a channel's id, such as C0123456789. Slack shows it under the channel's details",
        )),
    }
}

/// Reads `slack:CHANNEL:TS`.
pub fn parse_thread(text: &str) -> Option<(&str, &str)> {
    let (channel, ts) = text.strip_prefix("slack:")?.split_once(':')?;
    let is_number = |part: &str| (1..=32).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    ts.split_once('.').filter(|(seconds, rest)| is_number(seconds) && is_number(rest)).map(|_| (channel, ts))
}
