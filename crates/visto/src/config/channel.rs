//! `[channels.NAME]`

use std::{
    fmt::Display,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use visto_core::{
    action::{Action, check_identifier},
    authority::normal_email,
    cards::Reach,
    words,
};

use super::{ConfigError, Source, parse_web_url};
use crate::{
    channels::{self, Channel, Email, Kind, Slack, SlackApi, Telegram},
    delivery::{self, Destination, Mask, Smtp},
    language::Language,
};

const CARDS_PER_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(19);

words! {
    enum Type {
        Slack = "slack",
        Telegram = "telegram",
        Email = "email",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChannelSpec {
    #[serde(rename = "type")]
    kind: Type,
    #[serde(default)]
    scopes: Vec<String>,
    show_content: Option<bool>,
    language: Option<Language>,
    cards_per_minute: Option<NonZeroU32>,
    bot_token: Option<String>,
    api_url: Option<String>,
    direct: Option<bool>,
    channel: Option<String>,
    thread_channels: Option<Vec<String>>,
    signing_secret: Option<String>,
    app_token: Option<String>,
    chat: Option<Chat>,
    webhook_secret: Option<String>,
    url: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
    ca_file: Option<PathBuf>,
}

/// A string too, so that it can come from the environment.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected the id of a chat, such as -1001234567890")]
enum Chat {
    Number(i64),
    Text(String),
}

/// Makes the error about one of the channel's keys.
type Blame<'a> = &'a dyn Fn(&str, &dyn Display) -> ConfigError;

pub(super) fn compile(
    specs: IndexMap<String, ChannelSpec>,
    actions: &IndexMap<String, Action>,
    destinations: &[Destination],
    source: &Source<'_>,
    folder: &Path,
) -> Result<Vec<Channel>, ConfigError> {
    let upstreams = destinations.iter().filter_map(|destination| destination.upstream.as_ref());
    let tools = upstreams
        .filter_map(|upstream| Some((vec!["destinations", upstream.name(), "tools"], &upstream.exposure()?.settings)));
    for (path, action) in actions.iter().map(|(name, action)| (vec!["actions", name], action)).chain(tools) {
        let lists =
            [(&["notify"][..], &action.notify.channels[..]), (&["escalate", "notify"], action.notify.later_channels())];
        for (keys, named) in lists {
            if let Some(unknown) = named.iter().find(|channel| !specs.contains_key(*channel)) {
                let problem =
                    format!("names `{unknown}`, which is not a channel. Add [channels.{unknown}], or correct the name");
                return Err(source.error(&[&path, keys].concat(), problem));
            }
        }
    }
    let mut channels: Vec<Channel> = Vec::new();
    for (name, spec) in specs {
        check_identifier(&name).map_err(|problem| source.error(&["channels", &name], problem))?;
        let error = |key: &str, problem: &dyn Display| source.error(&["channels", &name, key], problem);
        let channel = spec.compile(&name, &error, folder)?;
        if let Some(other) = channels.iter().find(|other| listen_at_odds(&other.kind, &channel.kind)) {
            let problem =
                format!("must be the same as that of `{}` if both have one bot, and otherwise differ", other.name());
            return Err(error("webhook_secret", &problem));
        }
        channels.push(channel);
    }
    Ok(channels)
}

/// A bot has one webhook or none, and only its secret tells whose update has come.
fn listen_at_odds(one: &Kind, other: &Kind) -> bool {
    let (Kind::Telegram(one), Kind::Telegram(other)) = (one, other) else { return false };
    let is_alike = one.webhook_secret == other.webhook_secret;
    if one.is(other) { !is_alike } else { is_alike && one.webhook_secret.is_some() }
}

impl ChannelSpec {
    fn compile(self, name: &str, error: Blame<'_>, folder: &Path) -> Result<Channel, ConfigError> {
        use Type::{Email, Slack, Telegram};
        let keys: [(&str, bool, &[Type]); 13] = [
            ("bot_token", self.bot_token.is_some(), &[Slack, Telegram]),
            ("api_url", self.api_url.is_some(), &[Slack, Telegram]),
            ("direct", self.direct.is_some(), &[Slack, Telegram]),
            ("channel", self.channel.is_some(), &[Slack]),
            ("thread_channels", self.thread_channels.is_some(), &[Slack]),
            ("signing_secret", self.signing_secret.is_some(), &[Slack]),
            ("app_token", self.app_token.is_some(), &[Slack]),
            ("chat", self.chat.is_some(), &[Telegram]),
            ("webhook_secret", self.webhook_secret.is_some(), &[Telegram]),
            ("url", self.url.is_some(), &[Email]),
            ("from", self.from.is_some(), &[Email]),
            ("to", self.to.is_some(), &[Email]),
            ("ca_file", self.ca_file.is_some(), &[Email]),
        ];
        if let Some((key, ..)) = keys.iter().find(|(_, is_given, types)| *is_given && !types.contains(&self.kind)) {
            return Err(error(key, &format!("does not go with type = \"{}\". Remove it", self.kind)));
        }
        let scopes = self.scopes.iter().map(|scope| scope.parse()).collect::<Result<_, String>>();
        let (kind, to) = match self.kind {
            Slack => self.slack(name, error)?,
            Telegram => self.telegram(error)?,
            Email => self.email(error, folder)?,
        };
        let given = [&self.bot_token, &self.signing_secret, &self.app_token, &self.webhook_secret];
        let mut secrets: Vec<_> = given.into_iter().flatten().cloned().collect();
        // An echo of Telegram's URL may have the token's colon encoded.
        secrets.extend(self.bot_token.as_ref().and_then(|token| Some(token.split_once(':')?.1.into())));
        let urls = self.url.iter().chain(&self.api_url).filter_map(|url| url::Url::parse(url).ok());
        secrets.extend(urls.flat_map(|url| delivery::secrets_in(&url)));
        let cards_per_minute = self.cards_per_minute.unwrap_or(CARDS_PER_MINUTE);
        Ok(Channel {
            reach: Reach { channel: name.into(), scopes: scopes.map_err(|problem| error("scopes", &problem))? },
            to,
            show_content: self.show_content.unwrap_or(true),
            language: self.language.unwrap_or(Language::English),
            cards_per_minute,
            kind,
            mask: Mask::new(&secrets),
            pace: Channel::pace_for(cards_per_minute),
        })
    }

    fn slack(&self, name: &str, error: Blame<'_>) -> Result<(Kind, Vec<String>), ConfigError> {
        let id = |key: &str, id: &String| match id.trim() {
            id if !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric()) => Ok(id.to_owned()),
            _ => Err(error(
                key,
                &"must be a channel's id, such as C0123456789. Slack shows it under the channel's details",
            )),
        };
        let to =
            self.place("channel", self.channel.as_ref().map(|channel| id("channel", channel)).transpose()?, error)?;
        let others = self.thread_channels.iter().flatten().map(|other| id("thread_channels", other));
        let thread_channels: IndexSet<_> = to.iter().cloned().map(Ok).chain(others).collect::<Result<_, _>>()?;
        if to.is_empty() && !thread_channels.is_empty() {
            return Err(error("thread_channels", &"does not go with `direct`. Remove one"));
        }
        let slack = Slack {
            name: name.into(),
            bot_token: secret("bot_token", &self.bot_token, error)?.ok_or_else(|| missing("bot_token", error))?,
            signing_secret: secret("signing_secret", &self.signing_secret, error)?,
            app_token: secret("app_token", &self.app_token, error)?,
            thread_channels: thread_channels.into_iter().collect(),
            api: SlackApi::new(&self.api_url("https://slack.com/api", error)?)
                .map_err(|problem| error("api_url", &problem))?,
        };
        if slack.signing_secret.is_none() && slack.app_token.is_none() && self.show_content != Some(false) {
            return Err(error(
                "signing_secret",
                &"is missing, so no click could arrive. Add it, or `app_token` for Socket Mode",
            ));
        }
        Ok((Kind::Slack(slack), to))
    }

    fn telegram(&self, error: Blame<'_>) -> Result<(Kind, Vec<String>), ConfigError> {
        let is_plain = |text: &str| {
            (1..=256).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let token = secret("bot_token", &self.bot_token, error)?.ok_or_else(|| missing("bot_token", error))?;
        if !token.split_once(':').is_some_and(|(id, rest)| id.parse::<i64>().is_ok() && is_plain(rest)) {
            return Err(error("bot_token", &"must be as BotFather gave it: a number, a colon and letters"));
        }
        let webhook_secret = secret("webhook_secret", &self.webhook_secret, error)?;
        if webhook_secret.as_ref().is_some_and(|secret| secret.len() < 16 || !is_plain(secret)) {
            return Err(error(
                "webhook_secret",
                &"must be 16 to 256 letters, digits, `_` or `-`. `openssl rand -hex 32` makes one",
            ));
        }
        let chat = match &self.chat {
            Some(Chat::Number(id)) => Some(*id),
            Some(Chat::Text(id)) => {
                Some(id.trim().parse().map_err(|_| error("chat", &"must be a chat's id, such as -1001234567890"))?)
            }
            None => None,
        };
        let bot = Telegram::new(&self.api_url("https://api.telegram.org", error)?, token, webhook_secret);
        let bot = bot.map_err(|problem| error("api_url", &problem))?;
        Ok((Kind::Telegram(bot), self.place("chat", chat.map(|id| id.to_string()), error)?))
    }

    fn email(&self, error: Blame<'_>, folder: &Path) -> Result<(Kind, Vec<String>), ConfigError> {
        let roots = self.ca_file.as_ref().map(|file| delivery::read_roots(&folder.join(file))).transpose();
        let roots =
            roots.map_err(|problem| error("ca_file", &format!("must name a PEM file of certificates: {problem:#}")))?;
        let smtp = Smtp::new(self.url.as_ref().ok_or_else(|| missing("url", error))?, channels::TIMEOUT, roots);
        let from = self.from.as_ref().and_then(|from| from.parse().ok());
        let email = Email {
            smtp: smtp.map_err(|problem| error("url", &format!("{problem:#}")))?,
            from: from.ok_or_else(|| error("from", &r#"must be a sender, such as "Visto <visto@example.com>""#))?,
        };
        let to =
            self.to.iter().flatten().map(|address| normal_email(address.trim())).collect::<Result<IndexSet<_>, _>>();
        Ok((
            Kind::Email(email),
            to.map_err(|problem| error("to", &format!("has an entry that {problem}")))?.into_iter().collect(),
        ))
    }

    fn api_url(&self, default: &str, error: Blame<'_>) -> Result<url::Url, ConfigError> {
        parse_web_url(self.api_url.as_deref().unwrap_or(default)).map_err(|problem| error("api_url", &problem))
    }

    fn place(&self, key: &str, place: Option<String>, error: Blame<'_>) -> Result<Vec<String>, ConfigError> {
        match (place, self.direct == Some(true)) {
            (Some(_), true) => {
                Err(error("direct", &format!("cannot stand beside `{key}`. Keep one, or make two channels")))
            }
            (None, false) => {
                Err(error(key, &"is missing. Add it, or `direct = true` to tell each person who may decide"))
            }
            (place, _) => Ok(place.into_iter().collect()),
        }
    }
}

fn missing(key: &str, error: Blame<'_>) -> ConfigError {
    error(key, &"is missing. Add it")
}

/// A secret that was pasted or read from a file often has a line break at its end.
fn secret(key: &str, given: &Option<String>, error: Blame<'_>) -> Result<Option<String>, ConfigError> {
    match given.as_deref().map(str::trim) {
        Some(text) if text.is_empty() || !text.chars().all(|c| c.is_ascii_graphic()) => {
            Err(error(key, &"is empty, or has a space or an unusual character in it. Copy it again"))
        }
        text => Ok(text.map(String::from)),
    }
}
