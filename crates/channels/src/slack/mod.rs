//! Slack's Web API. A message is named `CHANNEL TS`, followed by its thread's `TS` if it is in one. An upload
//! is named by its channel and its files' ids.

mod answers;
mod blocks;
mod interactions;
mod members;
mod settings;
mod socket;

use std::time::Duration;

use async_trait::async_trait;
use axum::{Router, routing::post};
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use visto_connect::outbound::Client;
use visto_core::{authority::Person, revision::FileInfo};
use visto_gate::Gate;

use self::{
    answers::{answer, text},
    members::Home,
};
use crate::{
    channel::{Channel, Context, Kind, Mistake, Place, Presser, Service, Table},
    fault::Fault,
    notice::Notice,
};

const NAME: &str = "slack";
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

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
    home: OnceCell<Home>,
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

    fn thread_start(&self, thread: &str) -> Option<String> {
        let (channel, ts) = settings::parse_thread(thread)?;
        self.thread_channels.iter().any(|allowed| allowed == channel).then(|| message_name(channel, ts, None))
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
        self.presser(gate, account).await
    }

    fn fits(&self, notice: &Notice) -> bool {
        blocks::fit(&blocks::of(notice, &self.name))
    }

    async fn address_of(&self, _: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        let Some(user) = self.user_of(person).await? else { return Ok(None) };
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

    async fn upload(&self, gate: &Gate, place: Place<'_>, files: &[FileInfo]) -> Result<Option<String>, Fault> {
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
        self.send("files.completeUploadExternal", share).await?;
        let ids = uploaded.iter().map(|file| text(&file["id"]));
        Ok(Some([channel].into_iter().chain(ids).collect::<Vec<_>>().join(" ")))
    }

    /// Slack scans a file before it shares it, and now and then never does.
    async fn has_shared(&self, upload: &str) -> Result<bool, Fault> {
        let (channel, ids) = upload.split_once(' ').unwrap_or_default();
        for id in ids.split(' ') {
            let shares = &self.ask("files.info", &[("file", id)]).await?["file"]["shares"];
            if ["public", "private"].iter().all(|kind| shares[kind][channel][0].is_null()) {
                return Ok(false);
            }
        }
        Ok(true)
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
