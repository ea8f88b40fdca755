//! Visto as the client of another MCP server.
//!
//! It speaks the protocol itself. The library's client reads numbers as floats, and cannot say whether a call that
//! failed had left: the two things that a delivery must get right.

mod bearer;
mod child;
mod confinement;
mod exposure;
mod facts;
mod library;
mod masking;
mod mending;
mod pages;
mod program;
mod remote;
mod session;
mod tools;
mod transport;
pub mod wire;

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::value::RawValue;
use visto_core::{
    Json, Period,
    action::{
        Tool, {self},
    },
    delivery::{Report, SendResult},
    json::object,
};
use visto_gate::{Mask, TokenStore, ToolCache};

use self::{
    bearer::Bearer,
    child::Supervisor,
    remote::Remote,
    session::{Hint, Session},
    tools::ToolList,
    wire::{MAX_MESSAGE_BYTES, text_block},
};
pub use self::{
    bearer::TokenSource,
    confinement::{Confinement, launch_if_asked},
    exposure::{Exposure, Taken, exposing, tool_settings},
    library::Selection,
    program::Program,
    transport::Mcp,
};
use crate::{http::Http, oauth::SignIn};

pub enum Endpoint {
    Url(Box<Remote>),
    Command(Arc<Supervisor>),
}

impl Endpoint {
    pub fn url(http: Http, tokens: Option<TokenSource>) -> Self {
        Self::Url(Box::new(Remote::new(http, tokens)))
    }

    pub fn command(program: Program) -> Self {
        Self::Command(Arc::new(Supervisor::new(program)))
    }

    fn bearer(&self) -> Option<&Bearer> {
        if let Self::Url(remote) = self { remote.bearer.as_deref() } else { None }
    }

    fn hint(&self) -> &Hint {
        match self {
            Self::Url(remote) => &remote.hint,
            Self::Command(supervisor) => &supervisor.hint,
        }
    }
}

pub struct Upstream {
    identity: action::Destination,
    endpoint: Endpoint,
    /// Absent if only declared actions call its tools.
    exposure: Option<Exposure>,
    resources: Selection,
    prompts: Selection,
    timeout: Period,
    mask: Mask,
    list: ToolList,
    /// Set once it has started.
    cache: OnceLock<ToolCache>,
}

/// What a tool answered.
pub struct Called {
    pub is_error: bool,
    /// With secrets masked.
    pub result: Json,
}

impl Upstream {
    pub fn new(
        identity: action::Destination,
        endpoint: Endpoint,
        exposure: Option<Exposure>,
        timeout: Period,
        mask: Mask,
    ) -> Self {
        let (resources, prompts, list, cache) = Default::default();
        Self { identity, endpoint, exposure, resources, prompts, timeout, mask, list, cache }
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// Absent for a server at a URL.
    pub fn program(&self) -> Option<&Program> {
        if let Endpoint::Command(supervisor) = &self.endpoint { Some(&supervisor.program) } else { None }
    }

    /// Absent unless the operator signs in to it.
    pub fn sign_in(&self) -> Option<Arc<SignIn>> {
        if let TokenSource::SignIn(sign_in) = &self.endpoint.bearer()?.source { Some(sign_in.clone()) } else { None }
    }

    /// Waits for nothing, so a server that is down does not hold up the gate.
    pub fn start(self: &Arc<Self>, cache: ToolCache, tokens: TokenStore) {
        let _ = self.cache.set(cache);
        if let Some(bearer) = self.endpoint.bearer() {
            let _ = bearer.store.set(tokens);
        }
        self.start_alone();
    }

    /// For a command that runs no gate.
    pub fn start_alone(self: &Arc<Self>) {
        if let Endpoint::Command(supervisor) = &self.endpoint {
            supervisor.start(self.name(), self.timeout, &self.mask);
        }
        self.round();
    }

    pub async fn stop(&self) {
        if let Endpoint::Command(supervisor) = &self.endpoint {
            supervisor.stop().await;
        }
    }

    async fn session(&self) -> Result<Arc<Session>, Report> {
        let session = async {
            match &self.endpoint {
                Endpoint::Url(remote) => remote.session(self.timeout).await,
                Endpoint::Command(supervisor) => supervisor.session().await,
            }
        };
        let session = tokio::time::timeout(self.timeout.to_duration(), session).await;
        let session =
            session.unwrap_or_else(|_| Err(Report::error(SendResult::NotDone, "It did not connect in time.")));
        session.map_err(|report| Report { result: SendResult::NotDone, ..report })
    }

    /// Asks something that may be asked twice: once more in a new session, if the server had forgotten the old one.
    async fn ask<T, F>(&self, ask: impl Fn(Arc<Session>) -> F) -> Result<T, Report>
    where
        F: Future<Output = Result<T, Report>>,
    {
        let session = self.session().await?;
        match ask(session.clone()).await {
            Err(report) if report.result != SendResult::InDoubt && session.is_closed() => {
                ask(self.session().await?).await
            }
            answer => answer,
        }
    }

    /// Calls a tool that needs no approval.
    pub async fn pass(&self, tool: &Tool, arguments: &Json) -> Result<Json, String> {
        let call = |session: Arc<Session>| async move {
            session.call(tool, tool.arguments(arguments), Box::new(|| true)).await
        };
        match self.ask(call).await {
            Ok(raw) => Ok(self.read_result(&raw, MAX_MESSAGE_BYTES).result),
            Err(report) => Err(self.problem(report)),
        }
    }

    /// A result that cannot be kept gives way to a note, since the call itself has happened.
    pub fn read_result(&self, raw: &RawValue, most_bytes: usize) -> Called {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            is_error: Option<bool>,
            result_type: Option<String>,
        }
        let note = |is_error, text: &str| {
            let result = object([("content", Json::Array(vec![text_block(text)])), ("isError", Json::Bool(is_error))]);
            Called { is_error, result }
        };
        let head: Head = serde_json::from_str(raw.get()).unwrap_or_default();
        let is_error = head.is_error.unwrap_or(false);
        if head.result_type.is_some_and(|kind| kind != "complete") {
            return note(true, "The tool asked for more input, which Visto cannot give.");
        }
        if raw.get().len() > most_bytes {
            let limit = most_bytes >> 20;
            return note(is_error, &format!("The tool ran, but its result is over {limit} MiB and was not kept."));
        }
        match Json::parse(raw.get().as_bytes()) {
            Ok(result) => Called { is_error, result: self.mask.json(result) },
            Err(_) => note(is_error, "The tool ran, but its result is not JSON that Visto can keep."),
        }
    }

    fn problem(&self, report: Report) -> String {
        self.mask.apply(report.answer).error.unwrap_or_default()
    }
}
