//! `visto mcp`: carries a stdio client's messages to `/mcp` and the answers back. It never rewrites one.

use std::{
    collections::HashMap,
    io::{BufRead, Write},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use clap::Args;
use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use rmcp::model::ErrorCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet};
use url::Url;
use visto_connect::{http::describe, mcp::wire, outbound};
use visto_core::{Json, authority::Scope};

/// How long a message waits for a gate that is restarting.
const RESTART: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Before the gate is asked again for its news.
const LISTEN_PAUSE: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Arguments {
    /// The gate's address
    #[arg(long, env = "VISTO_URL", default_value = "http://127.0.0.1:7420")]
    url: Url,
    /// The scope of the requests that it makes
    #[arg(long)]
    scope: Option<Scope>,
    /// The person on whose behalf it asks
    #[arg(long, value_name = "EMAIL")]
    requested_by: Option<String>,
}

struct Bridge {
    client: reqwest::Client,
    url: Url,
    /// The revision that a handshake settled on.
    version: Mutex<Option<String>>,
}

/// The outside of a message, or of a problem. What lies within is not read.
#[derive(Default, Deserialize)]
struct Head {
    jsonrpc: Option<String>,
    id: Option<Value>,
    error: Option<Value>,
    detail: Option<String>,
}

impl Head {
    fn of(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let bridge = Arc::new(Bridge::new(arguments)?);
    let (sender, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    let (mut calls, mut under_way) = (JoinSet::new(), HashMap::<String, tokio::task::AbortHandle>::new());
    // These last for as long as the client does, so nothing waits for their end.
    let mut streams = JoinSet::new();
    while let Some(line) = lines.recv().await {
        if line.trim_ascii().is_empty() {
            continue;
        }
        while calls.try_join_next().or_else(|| streams.try_join_next()).is_some() {}
        under_way.retain(|_, call| !call.is_finished());
        // What cannot be read here goes to the gate all the same, which says what is wrong with it.
        let message = Json::parse(&line).unwrap_or_default();
        let method = message.get("method").and_then(Json::as_str).unwrap_or("");
        if method == "notifications/initialized" && streams.is_empty() {
            streams.spawn(bridge.clone().listen());
        }
        if method == "notifications/cancelled" {
            let id = message.get("params").and_then(|params| params.get("requestId"));
            id.and_then(|id| under_way.remove(&id.to_string())).into_iter().for_each(|call| call.abort());
            continue;
        }
        let id = message.get("id").map(Json::to_string);
        let tasks = if method == "subscriptions/listen" { &mut streams } else { &mut calls };
        let call = tasks.spawn(bridge.clone().carry(line.into(), message));
        under_way.extend(id.map(|id| (id, call)));
    }
    while calls.join_next().await.is_some() {}
    Ok(())
}

impl Bridge {
    fn new(Arguments { mut url, scope, requested_by }: Arguments) -> Result<Self> {
        anyhow::ensure!(matches!(url.scheme(), "http" | "https"), "VISTO_URL must start with http:// or https://");
        let key = std::env::var("VISTO_TOKEN").ok().filter(|key| !key.trim().is_empty());
        let key = key.context("set VISTO_TOKEN to the agent's key, from `visto agents add NAME`")?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", key.trim())).context("VISTO_TOKEN is not a key")?;
        bearer.set_sensitive(true);
        url.set_path(&format!("{}/mcp", url.path().trim_end_matches('/').trim_end_matches("/mcp")));
        for (name, value) in [("scope", scope.as_ref().map(Scope::as_str)), ("requested_by", requested_by.as_deref())] {
            if let Some(value) = value {
                url.query_pairs_mut().append_pair(name, value);
            }
        }
        let client =
            outbound::builder_for_command(&url)?.default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]));

        Ok(Self { client: client.connect_timeout(CONNECT_TIMEOUT).build()?, url, version: Mutex::default() })
    }

    async fn carry(self: Arc<Self>, line: Bytes, message: Json) {
        let answer = self.post(line.clone(), &message).await.unwrap_or_else(|problem| {
            eprintln!("error: {problem}");
            let error = json!({ "code": ErrorCode::INTERNAL_ERROR, "message": problem });
            json!({ "jsonrpc": "2.0", "error": error }).to_string().into()
        });
        let Some(head) = Head::of(&answer) else { return };
        if is_handshake(&message) {
            let welcome: Value = serde_json::from_slice(&answer).unwrap_or_default();
            *self.version.lock() = welcome["result"]["protocolVersion"].as_str().map(String::from);
        }
        // Over HTTP an error needs no id to find its call. Here it does, and a notification gets no answer at all.
        let answer = match (head.id, Head::of(&line)) {
            (None, Some(Head { id: None, .. })) => return,
            (None, Some(Head { id, .. })) => {
                json!({ "jsonrpc": "2.0", "id": id, "error": head.error }).to_string().into()
            }
            _ => answer,
        };
        say(&answer);
    }

    /// After a handshake the gate's news come on a stream of their own, which a restart ends.
    async fn listen(self: Arc<Self>) {
        let mut has_gap = false;
        loop {
            let headers = wire::headers(&Json::Null, self.version.lock().as_deref(), None);
            let response = self.client.get(self.url.clone()).headers(headers).send().await;
            if let Some(response) = response.ok().filter(is_stream) {
                if has_gap {
                    say(json!({ "jsonrpc": "2.0", "method": wire::TOOLS_CHANGED }).to_string().as_bytes());
                }
                relay(response).await;
            }
            has_gap = true;
            tokio::time::sleep(LISTEN_PAUSE).await;
        }
    }

    /// The gate's JSON-RPC answer, which is empty for a notification and after a stream.
    async fn post(&self, line: Bytes, message: &Json) -> Result<Bytes, String> {
        let own = message.get("params").and_then(|params| params.get("_meta")?.get(wire::VERSION_KEY)?.as_str());
        let settled = self.version.lock().clone().filter(|_| !is_handshake(message));
        let (headers, started) = (wire::headers(message, own.or(settled.as_deref()), None), Instant::now());
        let unreachable =
            |error| format!("Visto at {} gave no answer. {}", self.url.origin().ascii_serialization(), describe(error));
        let response = loop {
            match self.client.post(self.url.clone()).headers(headers.clone()).body(line.clone()).send().await {
                Err(error) if error.is_connect() && started.elapsed() < RESTART => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                response => break response.map_err(unreachable)?,
            }
        };
        if is_stream(&response) {
            return relay(response).await.then(Bytes::new).ok_or("Visto ended the stream.".into());
        }
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        let head = Head::of(&body).unwrap_or_default();
        if head.jsonrpc.is_some() || status == reqwest::StatusCode::ACCEPTED {
            return Ok(body);
        }
        Err(format!("Visto answered {status}. {}", head.detail.as_deref().unwrap_or("Check VISTO_URL.")))
    }
}

fn say(message: &[u8]) {
    let mut output = std::io::stdout().lock();
    let _ = output.write_all(&[message, b"\n"].concat()).and_then(|()| output.flush());
}

fn is_stream(response: &reqwest::Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

/// Passes on each message of a stream. Gives whether one was an answer.
async fn relay(response: reqwest::Response) -> bool {
    let (mut events, mut is_answered) = (pin!(wire::events(response)), false);
    while let Some(message) = events.next().await {
        let Some(head) = Head::of(message.as_bytes()) else { continue };
        is_answered |= head.id.is_some();
        say(message.as_bytes());
    }
    is_answered
}

fn is_handshake(message: &Json) -> bool {
    message.get("method").and_then(Json::as_str) == Some("initialize")
}
