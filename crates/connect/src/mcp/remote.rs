//! A server at a URL, over streamable HTTP.

use std::{
    io,
    pin::pin,
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID};
use serde_json::value::RawValue;
use sse_stream::SseStream;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use visto_core::{
    Period,
    delivery::{MAX_RESPONSE_BYTES, Report, SendResult},
};
use visto_gate::{Mask, capacity};

use super::{
    bearer::{Bearer, TokenSource, advice},
    session::{Connection, Hint, Incoming, Outgoing, Reply, Session, lost, too_long},
    wire::MAX_MESSAGE_BYTES,
};
use crate::{
    departure::Departure,
    http::{Http, describe, read_start, retry_after},
};

const NO_ROOM: &str = "This node has no memory to spare for so large an answer at the moment.";
/// Before a stream is resumed, unless the server names a pause of its own.
const RESUME_AFTER: Duration = Duration::from_secs(1);
const LEAST_PAUSE: Duration = Duration::from_millis(100);

pub struct Remote {
    pub(super) hint: Hint,
    pub(super) bearer: Option<Arc<Bearer>>,
    http: Http,
    session: Mutex<Option<Arc<Session>>>,
}

impl Remote {
    pub(super) fn new(http: Http, source: Option<TokenSource>) -> Self {
        let bearer = source.map(|source| Arc::new(Bearer { source, store: OnceLock::new() }));
        Self { hint: Hint::default(), bearer, http, session: Mutex::default() }
    }

    pub(super) async fn session(&self, timeout: Period) -> Result<Arc<Session>, Report> {
        let mut current = self.session.lock().await;
        if let Some(session) = current.as_ref().filter(|session| !session.is_closed()) {
            return Ok(session.clone());
        }
        let session = || {
            let closed = CancellationToken::new();
            let connection = Posts {
                http: self.http.clone(),
                hint: self.hint.clone(),
                bearer: self.bearer.clone(),
                session_id: OnceLock::new(),
                closed: closed.clone(),
            };
            Session::new(connection, closed, timeout)
        };
        // An older server may answer this in any way, or not at all.
        let opened = match tokio::time::timeout(timeout.to_duration() / 2, session().discover()).await {
            Ok(Ok(session)) => session,
            _ => session().shake_hands().await?,
        };
        Ok(current.insert(opened.into()).clone())
    }
}

struct Posts {
    http: Http,
    hint: Hint,
    bearer: Option<Arc<Bearer>>,
    /// Set by the first success, which opens the session.
    session_id: OnceLock<Option<HeaderValue>>,
    closed: CancellationToken,
}

#[async_trait]
impl Connection for Posts {
    async fn exchange(&self, Outgoing { id, mut headers, body, departure }: Outgoing) -> Reply {
        let response = self.post(&mut headers, body.into(), &departure).await?;
        if !response.status().is_success() {
            return Err(self.refusal(response, &headers).await);
        }
        self.session_id.get_or_init(|| response.headers().get(HEADER_SESSION_ID).cloned());
        let Some(id) = id else { return Ok(RawValue::NULL.to_owned()) };

        let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("");
        if media_type.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE) {
            return self.follow(response, id, &headers).await;
        }
        let body = read_message(response).await?;
        match read(&body, &headers) {
            Some(message) if message.answers() == Some(id) || message.error.is_some() => message.into_reply(),
            _ if body.len() > MAX_MESSAGE_BYTES => Err(too_long()),
            _ => Err(lost("The answer broke off, or is not an MCP server's.")),
        }
    }
}

impl Posts {
    fn call(&self, method: Method, headers: &HeaderMap) -> RequestBuilder {
        let call = self.http.call(method).headers(headers.clone());
        self.session_id.get().into_iter().flatten().fold(call, |call, id| call.header(HEADER_SESSION_ID, id))
    }

    /// Posts once more with a new token if the server refuses the first. The one that it used stays in `headers`.
    async fn post(&self, headers: &mut HeaderMap, body: Bytes, departure: &Departure) -> Result<Response, Report> {
        let mut refused = None::<String>;
        loop {
            let mut token = None;
            if let Some(bearer) = &self.bearer {
                let fetched = bearer.token(refused.as_deref(), self.http.timeout()).await?;
                let mut value = HeaderValue::try_from(format!("Bearer {fetched}"))
                    .map_err(|_| lost("The token is not valid text."))?;
                value.set_sensitive(true);
                headers.insert(AUTHORIZATION, value);
                token = Some(fetched);
            }
            let response = self.call(Method::POST, headers).body(departure.body(body.clone())).send().await;
            let response = response.map_err(|error| lost(describe(error)))?;
            if response.status() != StatusCode::UNAUTHORIZED || token.is_none() || refused.is_some() {
                return Ok(response);
            }
            departure.start_over();
            refused = token;
        }
    }

    async fn refusal(&self, response: Response, headers: &HeaderMap) -> Report {
        let (status, retry_after) = (response.status(), retry_after(&response));
        if let Some(advice) = advice(self.bearer.as_deref(), &response) {
            let mut report = Report::error(SendResult::NotDone, format!("The server answered {status}. {advice}"));
            report.answer.status = Some(status.as_u16());
            return report;
        }
        let mut result = SendResult::of_http_status(status.as_u16());
        // 404 is how a server should say that it has forgotten the session, and 400 is how many do.
        if let Some(session_id) = self.session_id.get()
            && matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
        {
            self.closed.cancel();
            if session_id.is_some() && status == StatusCode::NOT_FOUND {
                result = SendResult::NotDone;
            }
        }
        let mut report = Report { retry_after, ..Report::error(result, format!("The server answered {status}.")) };
        report.answer.status = Some(status.as_u16());
        let said = read(&read_start(response, MAX_RESPONSE_BYTES).await, headers);
        said.and_then(|said| said.error).into_iter().fold(report, |report, error| error.explain(report))
    }

    /// Follows a stream of events up to the answer. A server that names its events may end the stream early and
    /// expect to be asked for the rest, which repeats nothing.
    async fn follow(&self, mut response: Response, id: u32, headers: &HeaderMap) -> Reply {
        let mut place = Place { last_event: None, pause: RESUME_AFTER, bytes: 0 };
        loop {
            let broke_off = match self.read_events(response, id, headers, &mut place).await {
                Ok(message) => return message.into_reply(),
                Err(report) => report,
            };
            let Some(last_event) = place.last_event.as_ref().filter(|_| place.bytes <= MAX_MESSAGE_BYTES) else {
                return Err(broke_off);
            };
            tokio::time::sleep(place.pause).await;
            let rest = self.call(Method::GET, headers).header(HEADER_LAST_EVENT_ID, last_event).send().await;
            response = rest.ok().filter(|rest| rest.status().is_success()).ok_or(broke_off)?;
        }
    }

    async fn read_events(
        &self,
        response: Response,
        id: u32,
        headers: &HeaderMap,
        place: &mut Place,
    ) -> Result<Incoming, Report> {
        let chunks = stream::try_unfold((response, &mut place.bytes), |(mut response, bytes)| async move {
            let chunk = response.chunk().await.map_err(|error| io::Error::other(describe(error)))?;
            let before = *bytes;
            *bytes += chunk.as_ref().map_or(0, |chunk| chunk.len());
            capacity::keep_arriving(before, *bytes).await.map_err(|_| io::Error::other(NO_ROOM))?;
            if *bytes > MAX_MESSAGE_BYTES {
                return Err(io::Error::other(too_long().answer.error.unwrap_or_default()));
            }
            Ok(chunk.map(|chunk| (chunk, (response, bytes))))
        });
        let mut events = pin!(SseStream::from_bytes_stream(chunks));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| match error {
                sse_stream::Error::Body(cause) => lost(cause.to_string()),
                error => lost(format!("The server's events cannot be read: {error}.")),
            })?;
            place.last_event = event.id.or(place.last_event.take());
            place.pause = event.retry.map_or(place.pause, |pause| Duration::from_millis(pause).max(LEAST_PAUSE));
            let Some(message) = read(event.data.unwrap_or_default().as_bytes(), headers) else { continue };
            self.hint.fetch_or(message.tells_of_new_tools(), Relaxed);
            if message.answers() == Some(id) {
                return Ok(message);
            }
            if let Some(rejoinder) = message.rejoinder() {
                let _ = self.call(Method::POST, headers).body(rejoinder).send().await;
            }
        }
        Err(lost("The server ended its stream before it had answered."))
    }
}

/// A little more than the longest message, or as much as came before it broke off.
async fn read_message(mut response: Response) -> Result<Vec<u8>, Report> {
    let mut body = Vec::new();
    while body.len() <= MAX_MESSAGE_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        capacity::keep_arriving(body.len(), body.len() + chunk.len()).await.map_err(|_| lost(NO_ROOM))?;
        body.extend_from_slice(&chunk[..chunk.len().min(MAX_MESSAGE_BYTES + 1 - body.len())]);
    }
    Ok(body)
}

/// A token is not among the destination's own secrets, so it is masked here.
fn read(message: &[u8], sent: &HeaderMap) -> Option<Incoming> {
    let Some(token) = sent.get(AUTHORIZATION) else { return Incoming::read(message) };
    let [token, text] = [token.as_bytes(), message].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    Incoming::read(Mask::new([&token]).text(text).as_bytes())
}

/// How far the events of one answer have been read.
struct Place {
    last_event: Option<String>,
    pause: Duration,
    bytes: usize,
}
