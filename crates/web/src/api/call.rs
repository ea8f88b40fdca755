//! One authenticated call, with its path, query and body.

use std::{
    mem::take,
    time::{Duration, Instant},
};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, HeaderValue, Uri, header},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};
use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Agent, Caller},
    id::RequestId,
    json, lifecycle,
};
use visto_gate::{Snapshot, admin::Manager, capacity, view};
use visto_locale::Language;

use super::Problem;
use crate::{
    app::App,
    input::{Input, make_room},
};

pub const MAX_BODY_BYTES: usize = 2 << 20;
/// The longest pause within a body.
const BODY_PAUSE: Duration = Duration::from_secs(20);
/// The caller is checked again after a body or a wait that took longer than this, so that neither keeps a right alive.
const GRANTS_STAY_FRESH: Duration = Duration::from_millis(20);

pub type ApiResult<T> = Result<Json<T>, Problem>;

/// In place of axum's, whose buffer starts small and is slow to write to.
pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut response = Response::new(json::append(Vec::with_capacity(4096), &self.0).into());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

/// The body of a route that takes no field.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NoFields {}

/// Whom a route takes a credential for.
pub trait Bearer: Sized + Send {
    fn of(app: &App, uri: &Uri, headers: &HeaderMap) -> impl Future<Output = Result<Self, Refusal>> + Send;

    /// Whether they came with a token of the operator's application.
    fn is_foreign(&self) -> bool;
}

impl Bearer for Caller {
    async fn of(app: &App, uri: &Uri, headers: &HeaderMap) -> Result<Self, Refusal> {
        if uri.path() == "/mcp" { authenticate_for_mcp(app, headers).await } else { authenticate(app, headers).await }
    }

    fn is_foreign(&self) -> bool {
        matches!(self, Self::Person(person) if person.id.listed().is_none())
    }
}

impl Bearer for Manager {
    async fn of(app: &App, _: &Uri, headers: &HeaderMap) -> Result<Self, Refusal> {
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()).unwrap_or("");
        Ok(app.authenticate_manager(bearer(headers)).await?.speaking(Language::accepted(accepted).as_str()))
    }

    fn is_foreign(&self) -> bool {
        false
    }
}

/// The only kind of call that a management key can make.
pub type ManagerCall = ApiCall<Manager>;

pub struct ApiCall<B = Caller> {
    pub app: App,
    pub caller: B,
    pub headers: HeaderMap,
    path: Option<RawPathParams>,
    uri: Uri,
    body: Body,
}

impl<B: Bearer> FromRequest<App> for ApiCall<B> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let caller = B::of(app, &parts.uri, &parts.headers).await?;
        let path = RawPathParams::from_request_parts(&mut parts, app).await.ok();
        Ok(Self { app: app.clone(), caller, headers: parts.headers, path, uri: parts.uri, body })
    }
}

pub async fn authenticate(app: &App, headers: &HeaderMap) -> Result<Caller, Refusal> {
    app.authenticate(bearer(headers)).await
}

/// A token that an MCP client got by OAuth is good for `/mcp` and for nothing else.
pub async fn authenticate_for_mcp(app: &App, headers: &HeaderMap) -> Result<Caller, Refusal> {
    match app.gate.identify_client(bearer(headers).unwrap_or("")).await? {
        Some(agent) => Ok(Caller::Agent(agent)).inspect(capacity::identify),
        None => authenticate(app, headers).await,
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}

impl<B: Bearer> ApiCall<B> {
    /// A part of the path. One that is not even text is empty, and so names nothing.
    pub fn segment(&self, name: &str) -> &str {
        self.path.iter().flatten().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    pub fn request_id(&self) -> Result<RequestId, Refusal> {
        RequestId::parse(self.segment("id")).ok_or_else(Refusal::no_such_request)
    }

    pub fn query<T: IntoParams + DeserializeOwned + 'static>(&self) -> Result<Input<T>, Refusal> {
        Input::of_query(self.uri.query().unwrap_or(""))
    }

    /// The body with what is wrong with it, for a handler that has more to check.
    pub async fn input<T: ToSchema + DeserializeOwned + 'static>(&mut self) -> Result<Input<T>, Refusal> {
        Input::of_body(&self.json_text().await?)
    }

    pub async fn body<T: ToSchema + DeserializeOwned + 'static>(&mut self) -> Result<T, Refusal> {
        self.input().await?.finish()
    }

    /// For a route whose fields are all optional, where a forgotten body must not pass for an empty one.
    pub async fn required_body<T: ToSchema + DeserializeOwned + 'static>(&mut self) -> Result<T, Refusal> {
        match &self.json_text().await?[..] {
            [] => Err(Refusal::invalid("body", "is missing. Send a JSON object")),
            bytes => Input::of_body(bytes)?.finish(),
        }
    }

    /// A body that is going to be parsed, with room for that.
    pub async fn json_text(&mut self) -> Result<Vec<u8>, Refusal> {
        let started = Instant::now();
        let bytes = read(take(&mut self.body), MAX_BODY_BYTES).await?;
        make_room(&bytes).await?;
        self.check_again(started).await.map(|()| bytes)
    }

    pub async fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, Refusal> {
        let started = Instant::now();
        let bytes = read(take(&mut self.body), limit).await?;
        self.check_again(started).await.map(|()| bytes)
    }

    /// Refuses if the credential has ended since `started`, and takes the grants that the caller holds now.
    pub async fn check_again(&mut self, started: Instant) -> Result<(), Refusal> {
        if started.elapsed() <= GRANTS_STAY_FRESH {
            return Ok(());
        }
        // The issuer of an application's token may be gone from the configuration that is in force now.
        if self.caller.is_foreign() && self.app.retired.is_cancelled() && !self.app.gate.is_stopping() {
            return Err(Refusal::unavailable("The configuration was reloaded during this call."));
        }
        self.caller = B::of(&self.app, &self.uri, &self.headers).await?;
        Ok(())
    }
}

impl ApiCall {
    pub fn agent(&self) -> Result<Agent, Refusal> {
        match &self.caller {
            Caller::Agent(agent) => Ok(agent.clone()),
            Caller::Person(_) => Err(Refusal::new(Code::Forbidden, "This route is for agents. Use an agent's key.")),
        }
    }

    /// Carries out a command on the request in the path.
    pub async fn run(&mut self, operation: lifecycle::Operation) -> ApiResult<wire::Request> {
        let done = self.app.gate.operate(self.caller.clone(), self.request_id()?, operation).await?;
        Ok(self.show(&done))
    }

    pub fn show(&self, snapshot: &Snapshot) -> Json<wire::Request> {
        Json(view::request(&snapshot.request, &self.caller, snapshot.now, &self.app.public_url))
    }
}

async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Refusal> {
    let too_large =
        || Refusal::new(Code::TooLarge, format!("The body is larger than the limit of {} MiB.", limit >> 20));
    let broke_off = || Refusal::new(Code::Malformed, "The body broke off before its end.");
    let declared = body.size_hint().lower();
    if declared > limit as u64 {
        return Err(too_large());
    }
    let (mut stream, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = tokio::time::timeout(BODY_PAUSE, stream.next()).await.map_err(|_| broke_off())? {
        let chunk = chunk.map_err(|_| broke_off())?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.reserve((declared as usize).saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
