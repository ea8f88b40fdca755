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
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tokio_util::sync::CancellationToken;
use visto_core::{
    Json, Period,
    action::Tool,
    delivery::{Report, SendResult},
    json::{Object, excerpt, object},
};

use super::{
    mending::mended,
    wire::{self, MAX_MESSAGE_BYTES},
};
use crate::departure::Departure;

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

/// Set when a server says that its tools have changed, until it is next asked for them.
pub type Hint = Arc<AtomicBool>;

pub struct Outgoing {
    /// Absent from a notification, which is answered with null once it has left.
    pub id: Option<u32>,
    pub headers: HeaderMap,
    pub body: String,
    pub departure: Departure,
}

#[async_trait]
pub trait Connection: Send + Sync {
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

#[derive(Serialize, Deserialize)]
pub struct RpcError {
    code: ErrorCode,
    #[serde(default)]
    message: String,
}

impl RpcError {
    /// Adds its message to a report, and keeps it as the answer.
    pub fn explain(&self, mut report: Report) -> Report {
        report.answer.error =
            report.answer.error.map(|problem| format!("{}: {}", problem.trim_end_matches('.'), self.message));
        report.answer.response = Some(json!({ "error": self }).to_string());
        report
    }
}

pub fn code_of(report: &Report) -> Option<ErrorCode> {
    Some(serde_json::from_str::<Incoming>(report.answer.response.as_deref()?).ok()?.error?.code)
}

impl Incoming {
    pub fn read(message: &[u8]) -> Option<Self> {
        serde_json::from_str(&mended(message)).ok()
    }

    pub fn tells_of_new_tools(&self) -> bool {
        self.method.as_deref() == Some(wire::TOOLS_CHANGED)
    }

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
            (_, Some(error)) => {
                let result = if REFUSALS.contains(&error.code) { SendResult::Refused } else { SendResult::InDoubt };
                Err(error.explain(Report::error(result, format!("The server answered with error {}", error.code.0))))
            }
            (Some(result), None) if result.get().starts_with('{') => Ok(result),
            _ => Err(lost("The server's answer holds no result.")),
        }
    }
}

pub fn lost(problem: impl Into<String>) -> Report {
    Report::error(SendResult::InDoubt, problem)
}

pub fn too_long() -> Report {
    lost(format!("The server's answer is longer than {} MiB.", MAX_MESSAGE_BYTES >> 20))
}

pub struct Session {
    connection: Box<dyn Connection>,
    /// Shared with the connection. Once cancelled, a new session is needed.
    closed: CancellationToken,
    version: Option<String>,
    timeout: Duration,
    last_id: AtomicU32,
}

impl Session {
    pub fn new(connection: impl Connection + 'static, closed: CancellationToken, timeout: Period) -> Self {
        Self {
            connection: Box::new(connection),
            closed,
            version: None,
            timeout: timeout.to_duration(),
            last_id: 0.into(),
        }
    }

    /// Opens it in revision 2025-11-25, or in the earlier one that the server prefers.
    pub async fn shake_hands(mut self) -> Result<Self, Report> {
        let hello = object([
            ("protocolVersion", ProtocolVersion::LATEST_WITH_INITIALIZE.as_str().into()),
            ("capabilities", object([])),
            ("clientInfo", client_info()),
        ]);
        let welcome = self.ask("initialize", hello).await?;
        let version = welcome.get("protocolVersion").and_then(Json::as_str).unwrap_or("");
        if !ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version) {
            return Err(lost(format!("It uses MCP version {}, which Visto does not support.", excerpt(version))));
        }
        self.version = Some(version.into());
        self.send(None, "notifications/initialized", object([]), None, Box::new(|| true)).await?;
        Ok(self)
    }

    /// Opens it in revision 2026-07-28.
    pub async fn discover(mut self) -> Result<Self, Report> {
        let version = ProtocolVersion::V_2026_07_28.as_str().to_owned();
        self.version = Some(version.clone());
        let found = match self.ask("server/discover", object([])).await {
            // Only a server of the stateless kind says this, and it is to be asked again before it is given up.
            Err(report) if code_of(&report) == Some(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION) => {
                self.ask("server/discover", object([])).await?
            }
            found => found?,
        };
        let is_spoken = found.get("supportedVersions").is_some_and(|all| all.items().contains(&Json::String(version)));
        if is_spoken {
            Ok(self)
        } else {
            Err(Report::error(SendResult::Refused, "It uses no MCP version that Visto supports."))
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// For a server that is stuck, or has lost the session in a way of its own.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The stateless revision has a client leave out a tool that asks for impossible headers.
    pub fn can_call(&self, tool: &Json) -> bool {
        !self.version.as_deref().is_some_and(wire::is_stateless) || tool.get("inputSchema").is_none_or(wire::can_mirror)
    }

    pub async fn call(&self, tool: &Tool, arguments: Json, may_transmit: Box<dyn Fn() -> bool + Send + Sync>) -> Reply {
        let params = object([("name", tool.name.as_str().into()), ("arguments", arguments)]);
        self.send(Some(self.next_id()), "tools/call", params, tool.definition.get("inputSchema"), may_transmit).await
    }

    /// For what needs no approval.
    pub async fn request(&self, method: &str, params: Json) -> Reply {
        self.send(Some(self.next_id()), method, params, None, Box::new(|| true)).await
    }

    async fn ask(&self, method: &str, params: Json) -> Result<Json, Report> {
        let raw = self.request(method, params).await?;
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

        let departure = Departure::new(may_transmit);
        let headers = wire::headers(&message, self.version.as_deref(), schema);
        let outgoing = Outgoing { id, headers, body: message.to_string(), departure: departure.clone() };
        let reply = tokio::time::timeout(self.timeout, self.connection.exchange(outgoing)).await;
        reply.unwrap_or_else(|_| Err(lost("No answer came in time."))).map_err(|report| departure.settle(report))
    }
}

fn client_info() -> Json {
    object([("name", "visto".into()), ("version", env!("CARGO_PKG_VERSION").into())])
}
