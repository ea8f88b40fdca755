//! One conversation with a server, in whichever revision it speaks. Every failure says whether the call had left.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rmcp::model::{ErrorCode, ProtocolVersion};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio_util::sync::CancellationToken;
use visto_core::{
    Json, Period,
    action::Tool,
    delivery::{Fate, Report},
    json::{Object, excerpt, object},
};

use crate::{
    delivery::GuardedBody,
    mcp::wire::{self, MAX_MESSAGE_BYTES},
};

const MAX_PAGES: usize = 100;
/// Errors that a server gives before a tool has run. Any other may have come halfway.
const REFUSALS: [ErrorCode; 7] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];

pub type Reply = Result<Box<RawValue>, Report>;

pub struct Outgoing {
    /// Absent from a notification, which is answered with null once it has left.
    pub id: Option<u32>,
    pub headers: HeaderMap,
    pub body: GuardedBody,
}

#[async_trait]
pub trait Channel: Send + Sync {
    /// A lost message is reported as in doubt. The session knows better if it never left.
    async fn exchange(&self, message: Outgoing) -> Reply;
}

/// Any message from a server.
#[derive(Deserialize)]
pub struct Incoming {
    pub id: Option<Value>,
    method: Option<String>,
    result: Option<Box<RawValue>>,
    pub error: Option<RpcError>,
}

#[derive(Deserialize)]
pub struct RpcError {
    code: ErrorCode,
    #[serde(default)]
    pub message: String,
}

impl Incoming {
    /// The call that this answers.
    pub fn answers(&self) -> Option<u32> {
        self.id.as_ref().filter(|_| self.method.is_none())?.as_u64()?.try_into().ok()
    }

    /// What to say if this is the server's own request. Visto declares no capability, so it only answers pings.
    pub fn rejoinder(&self) -> Option<String> {
        let (id, method) = self.id.as_ref().zip(self.method.as_deref())?;
        let refusal = json!({ "code": ErrorCode::METHOD_NOT_FOUND, "message": "Visto does not pass this on." });
        let (key, value) = if method == "ping" { ("result", json!({})) } else { ("error", refusal) };
        Some(json!({ "jsonrpc": "2.0", "id": id, key: value }).to_string())
    }

    pub fn into_reply(self) -> Reply {
        match (self.result, self.error) {
            (_, Some(RpcError { code, message })) => {
                let fate = if REFUSALS.contains(&code) { Fate::Refused } else { Fate::InDoubt };
                let mut report = Report::error(fate, format!("The server answered with error {}: {message}", code.0));
                report.answer.response = Some(json!({ "error": { "code": code, "message": message } }).to_string());
                Err(report)
            }
            (Some(result), None) if result.get().starts_with('{') => Ok(result),
            _ => Err(lost("The server's answer holds no result.")),
        }
    }
}

pub fn lost(problem: impl Into<String>) -> Report {
    Report::error(Fate::InDoubt, problem)
}

pub fn too_long() -> Report {
    lost(format!("The server's answer is longer than {} MiB.", MAX_MESSAGE_BYTES >> 20))
}

pub struct Session {
    channel: Box<dyn Channel>,
    /// Shared with the channel. Once cancelled, a new session is needed.
    closed: CancellationToken,
    version: Option<String>,
    timeout: Duration,
    last_id: AtomicU32,
}

impl Session {
    pub async fn open(channel: Box<dyn Channel>, closed: CancellationToken, timeout: Period) -> Result<Self, Report> {
        let mut session = Self { channel, closed, version: None, timeout: timeout.to_duration(), last_id: 0.into() };
        // The handshake is tried first, since many older servers exit or fall silent on anything else.
        let hello = object([
            ("protocolVersion", ProtocolVersion::LATEST_WITH_INITIALIZE.as_str().into()),
            ("capabilities", object([])),
            ("clientInfo", client_info()),
        ]);
        match session.ask("initialize", hello).await {
            Ok(welcome) => {
                let version = welcome.get("protocolVersion").and_then(Json::as_str).unwrap_or("");
                if !ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version) {
                    return Err(lost(format!("It speaks revision {}, which Visto does not.", excerpt(version))));
                }
                session.version = Some(version.into());
                session.send(None, "notifications/initialized", object([]), None, Box::new(|| true)).await?;
            }
            Err(refused) if refused.fate == Fate::Refused => {
                session.version = Some(ProtocolVersion::V_2026_07_28.as_str().into());
                session.ask("server/discover", object([])).await.map_err(|_| refused)?;
            }
            Err(report) => return Err(report),
        }
        Ok(session)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn list(&self) -> Result<Vec<Json>, Report> {
        let (mut tools, mut params, mut bytes) = (Vec::new(), object([]), 0);
        for _ in 0..MAX_PAGES {
            // A server that cannot even list is stuck, or has lost the session in a way of its own.
            let page = self.ask("tools/list", params).await.inspect_err(|report| {
                if report.fate == Fate::InDoubt {
                    self.closed.cancel();
                }
            })?;
            let Some(Json::Array(listed)) = page.get("tools") else { return Err(lost("It gave no list of tools.")) };
            tools.extend_from_slice(listed);
            bytes += page.to_string().len();
            match page.get("nextCursor").filter(|cursor| !cursor.is_blank()) {
                _ if bytes > MAX_MESSAGE_BYTES => return Err(too_long()),
                Some(cursor) => params = object([("cursor", cursor.clone())]),
                None => return Ok(tools),
            }
        }
        Err(lost(format!("Its list of tools has more than {MAX_PAGES} pages.")))
    }

    pub async fn call(&self, tool: &Tool, arguments: Json, may_transmit: Box<dyn Fn() -> bool + Send + Sync>) -> Reply {
        let params = object([("name", tool.name.as_str().into()), ("arguments", arguments)]);
        self.send(Some(self.next_id()), "tools/call", params, tool.definition.get("inputSchema"), may_transmit).await
    }

    async fn ask(&self, method: &str, params: Json) -> Result<Json, Report> {
        let raw = self.send(Some(self.next_id()), method, params, None, Box::new(|| true)).await?;
        Json::parse(raw.get().as_bytes()).map_err(|refusal| lost(format!("Its answer cannot be read. {refusal}")))
    }

    fn next_id(&self) -> u32 {
        self.last_id.fetch_add(1, SeqCst).wrapping_add(1)
    }

    async fn send(
        &self,
        id: Option<u32>,
        method: &str,
        mut params: Json,
        schema: Option<&Json>,
        may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Reply {
        if let Some((version, params)) =
            self.version.as_deref().filter(|v| wire::is_stateless(v)).zip(params.as_object_mut())
        {
            let meta = object([
                (wire::VERSION_KEY, version.into()),
                ("io.modelcontextprotocol/clientCapabilities", object([])),
                ("io.modelcontextprotocol/clientInfo", client_info()),
            ]);
            params.insert("_meta".into(), meta);
        }
        let mut message = Object::from([("jsonrpc".into(), "2.0".into())]);
        message.extend(id.map(|id| ("id".into(), id.into())));
        message.extend([("method".into(), method.into()), ("params".into(), params)]);
        let message = Json::from(message);

        let has_left = Arc::new(AtomicBool::new(false));
        let body = GuardedBody { bytes: Some(message.to_string().into()), may_transmit, has_left: has_left.clone() };
        let headers = wire::headers(&message, self.version.as_deref(), schema);
        let reply = tokio::time::timeout(self.timeout, self.channel.exchange(Outgoing { id, headers, body })).await;
        reply.unwrap_or_else(|_| Err(lost("No answer came in time."))).map_err(|report| {
            // The swap also stops a message that is still waiting for its turn.
            let may_have_left = has_left.swap(true, SeqCst);
            if report.fate == Fate::InDoubt && !may_have_left {
                Report { fate: Fate::NotDone, ..report }
            } else {
                report
            }
        })
    }
}

fn client_info() -> Json {
    object([("name", "visto".into()), ("version", env!("CARGO_PKG_VERSION").into())])
}
