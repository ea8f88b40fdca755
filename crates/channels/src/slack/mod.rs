//! Slack's Web API. A message is named `CHANNEL TS`, followed by its thread's `TS` if it is in one.

mod blocks;
mod interactions;
mod settings;
mod socket;

use std::time::Duration;

use async_trait::async_trait;
use axum::{Router, routing::post};
use reqwest::{RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use visto_connect::{http, outbound::Client};
use visto_core::{authority::Person, notify::Thread, revision::FileInfo};
use visto_gate::Gate;

use crate::{
    channel::{Channel, Context, Kind, Mistake, Place, Presser, Service, Table},
    fault::Fault,
    notice::Notice,
};

const NAME: &str = "slack";
const MOST_ANSWER_BYTES: usize = 1 << 20;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The errors that are about the place of a message. Any that is in neither list is taken to be about the app.
const NO_PLACE: [&str; 9] = [
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "restricted_action",
    "restricted_action_read_only_channel",
    "user_not_found",
    "users_not_found",
    "user_disabled",
    "cannot_dm_bot",
];
/// Those that are about the message itself.
const REFUSED: [&str; 11] = [
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_too_long",
    "msg_blocks_too_long",
    "message_not_found",
    "cant_update_message",
    "edit_window_closed",
    "thread_not_found",
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
];

pub struct Slack {
    /// The channel's name in the configuration, which its buttons carry.
    name: String,
    bot_token: String,
    signing_secret: Option<String>,
    app_token: Option<String>,
    /// Those in whose threads a request may have its card.
    thread_channels: Vec<String>,
    /// Its channel, unless it tells people one by one.
    places: Vec<String>,
    api: Api,
}

struct Api {
    url: String,
    client: Client,
    /// The bot's own workspace.
    team: OnceCell<String>,
}

impl Api {
    fn call(&self, method: &str, token: &str) -> RequestBuilder {
        self.client.post(format!("{}/{method}", self.url)).bearer_auth(token)
    }

    /// Methods that read take only a form.
    async fn ask(&self, method: &str, token: &str, arguments: &[(&str, &str)]) -> Result<Value, Fault> {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
        answer(method, self.call(method, token).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form))
            .await
    }
}

async fn answer(method: &str, call: RequestBuilder) -> Result<Value, Fault> {
    let response = call.send().await?;
    let (status, retry_after) = (response.status(), http::retry_after(&response));
    let answer: Value =
        serde_json::from_slice(&http::read_start(response, MOST_ANSWER_BYTES).await).unwrap_or_default();
    if answer["ok"] == true {
        return Ok(answer);
    }
    let error = answer["error"].as_str().map_or(status.to_string(), String::from);
    let remedy = match &*error {
        "not_in_channel" => " Invite the app to the channel.".into(),
        "channel_not_found" => " Give the channel's id, and invite the app if the channel is private.".into(),
        "invalid_auth" | "not_authed" | "token_revoked" | "account_inactive" => " Check the token.".into(),
        "missing_scope" => format!(" Add the scope {} and install the app again.", text(&answer["needed"])),
        _ => String::new(),
    };
    let words = format!("Slack answered {method} with {error}.{remedy}");
    Err(match &*error {
        _ if status == StatusCode::TOO_MANY_REQUESTS => Fault::busy(retry_after),
        "ratelimited" | "rate_limited" => Fault::busy(retry_after),
        error if NO_PLACE.contains(&error) => Fault::NoPlace(words),
        error if REFUSED.contains(&error) => Fault::Refused(words),
        _ => Fault::Down(words),
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn message_name(channel: &str, ts: &str, thread: Option<&str>) -> String {
    [channel, ts].into_iter().chain(thread).collect::<Vec<_>>().join(" ")
}

/// The conversation that a message goes to, and the thread within it.
fn target(place: Place<'_>) -> (&str, Option<&str>) {
    let beside = place.beside.and_then(|message| message.split_once(' '));
    beside.map_or((place.address, None), |(channel, rest)| (channel, rest.rsplit(' ').next()))
}

impl Slack {
    async fn ask(&self, method: &str, arguments: &[(&str, &str)]) -> Result<Value, Fault> {
        self.api.ask(method, &self.bot_token, arguments).await
    }

    /// Null arguments are left out.
    async fn send(&self, method: &str, mut arguments: Value) -> Result<Value, Fault> {
        arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| !value.is_null()));
        let call = self.api.call(method, &self.bot_token).header(CONTENT_TYPE, "application/json; charset=utf-8");
        answer(method, call.body(arguments.to_string())).await
    }

    async fn team(&self) -> Result<&String, Fault> {
        self.api.team.get_or_try_init(|| async { Ok(text(&self.ask("auth.test", &[]).await?["team_id"]).into()) }).await
    }

    /// The confirmed email of a full member of the bot's workspace. Others can choose theirs too freely.
    async fn email_of(&self, user: &Value) -> Result<Option<String>, Fault> {
        let outside = ["deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger"];
        let is_member = user["team_id"] == **self.team().await? && outside.iter().all(|flag| user[flag] != true);
        let email = user["profile"]["email"].as_str().filter(|_| is_member && user["is_email_confirmed"] == true);
        // Only ASCII is folded, or a look-alike such as the Kelvin sign would become somebody else's letter.
        Ok(email.map(str::to_ascii_lowercase))
    }
}

fn linked_user<'a>(person: &'a Person, team: &str) -> Option<&'a str> {
    person.chat_account(NAME)?.strip_prefix(team)?.strip_prefix(':')
}

#[async_trait]
impl Service for Slack {
    fn kind() -> Kind {
        let keys = &["bot_token", "signing_secret", "app_token", "channel", "direct", "thread_channels", "api_url"];
        Kind { name: NAME, label: "Slack", keys, links_by_code: false }
    }

    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake> {
        settings::read(table)
    }

    fn places(&self) -> &[String] {
        &self.places
    }

    fn parse_thread(text: &str) -> Option<Result<Thread, String>> {
        Some(settings::parse_thread(text))
    }

    fn thread_start(&self, thread: &Thread) -> Option<String> {
        let (channel, ts) = thread.get("channel").zip(thread.get("ts"))?;
        self.thread_channels.contains(channel).then(|| message_name(channel, ts, None))
    }

    fn routes() -> Router<Context> {
        Router::new().route("/slack/interactions", post(interactions::receive))
    }

    fn listens(&self) -> bool {
        self.app_token.is_some()
    }

    async fn listen(&self, context: &Context, channel: &Channel) {
        socket::keep_connected(context, channel, self).await;
    }

    async fn identify(&self, gate: &Gate, account: &str) -> Result<Presser, Fault> {
        let ((team, user), people) = (account.split_once(':').unwrap_or_default(), gate.people().await?);
        let stranger = |why| Ok(Presser::Stranger(why));
        match people.iter().filter(|person| person.chat_account(NAME) == Some(account)).collect::<Vec<_>>()[..] {
            [] => {}
            [person] => return Ok(Presser::Known(person.clone())),
            _ => return stranger("press-slack-shared"),
        }
        if team != self.team().await? {
            return stranger("press-slack-outsider");
        }
        let email = match self.ask("users.info", &[("user", user)]).await {
            Err(Fault::NoPlace(_)) => None,
            info => self.email_of(&info?["user"]).await?,
        };
        let Some(email) = email else { return stranger("press-slack-outsider") };
        // Someone who is linked to an account in this workspace is known by that one alone.
        match people.into_iter().find(|person| person.name() == email && linked_user(person, team).is_none()) {
            Some(person) => Ok(Presser::Known(person)),
            None => stranger("press-slack-unlisted"),
        }
    }

    fn fits(&self, notice: &Notice) -> bool {
        blocks::fit(&blocks::of(notice, &self.name))
    }

    async fn address_of(&self, _: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        let user = match linked_user(person, self.team().await?) {
            Some(user) => user.to_owned(),
            None => {
                let found = self.ask("users.lookupByEmail", &[("email", person.name())]).await?;
                if self.email_of(&found["user"]).await? != person.email {
                    return Ok(None);
                }
                text(&found["user"]["id"]).into()
            }
        };
        Ok(self.send("conversations.open", json!({ "users": user })).await?["channel"]["id"].as_str().map(String::from))
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        let (channel, thread) = target(place);
        let message = json!({
            "channel": channel, "thread_ts": thread,
            "text": blocks::fallback(notice), "blocks": blocks::of(notice, &self.name),
            "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false,
            // A reminder that stayed in its card's thread would reach nobody new.
            "reply_broadcast": (thread.is_some() && notice.ticket.is_none()).then_some(true),
        });
        let posted = self.send("chat.postMessage", message).await?;
        Ok(message_name(posted["channel"].as_str().unwrap_or(channel), text(&posted["ts"]), thread))
    }

    async fn redraw(&self, message: &str, notice: &Notice) -> Result<(), Fault> {
        let mut name = message.split(' ');
        let message = json!({
            "channel": name.next(), "ts": name.next(),
            "text": blocks::fallback(notice), "blocks": blocks::of(notice, &self.name), "parse": "none",
        });
        self.send("chat.update", message).await.map(drop)
    }

    async fn upload(&self, gate: &Gate, place: Place<'_>, files: &[FileInfo]) -> Result<bool, Fault> {
        let mut uploaded = Vec::new();
        for file in files {
            let (content, length) = (gate.cards().file_content(file).await?, file.size.to_string());
            let slot = self.ask("files.getUploadURLExternal", &[("filename", &file.name), ("length", &length)]).await?;
            let call = self.api.client.post(text(&slot["upload_url"])).header(CONTENT_TYPE, "application/octet-stream");
            let status = call.timeout(UPLOAD_TIMEOUT).body(content).send().await?.status();
            if !status.is_success() {
                return Err(Fault::Refused(format!("Slack answered a file's upload with {status}.")));
            }
            uploaded.push(json!({ "id": slot["file_id"], "title": file.name }));
        }
        let (channel, thread) = target(place);
        let share = json!({ "files": uploaded, "channel_id": channel, "thread_ts": thread });
        self.send("files.completeUploadExternal", share).await.map(|_| true)
    }

    async fn check(&self) -> Result<String, Fault> {
        let bot = self.ask("auth.test", &[]).await?;
        let mut found = format!(
            "The token is that of {} in {} ({}).",
            text(&bot["user"]),
            text(&bot["team"]),
            text(&bot["team_id"])
        );
        for id in &self.thread_channels {
            let channel = &self.ask("conversations.info", &[("channel", id)]).await?["channel"];
            let name = text(&channel["name"]);
            if channel["is_archived"] == true {
                return Err(Fault::NoPlace(format!("#{name} is archived.")));
            }
            if channel["is_member"] == false {
                return Err(Fault::NoPlace(format!("The app is not in #{name}. Invite it there.")));
            }
            found += &format!(" It is in #{name}.");
        }
        if let Some(token) = &self.app_token {
            self.api.ask("apps.connections.open", token, &[]).await?;
            found += " The app token opens a socket.";
        }
        Ok(found)
    }
}
