//! A server at a URL, over streamable HTTP.

use std::{
    io,
    pin::pin,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use reqwest::{
    Body, RequestBuilder, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID};
use serde_json::value::RawValue;
use sse_stream::SseStream;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use visto_core::{
    Period,
    delivery::{Fate, MAX_RESPONSE_BYTES, Report},
};

use super::session::{Channel, Incoming, Outgoing, Reply, Session, lost, too_long};
use crate::{
    delivery::{Http, describe, read_start, retry_after},
    mcp::wire::MAX_MESSAGE_BYTES,
};

pub struct Remote {
    http: Http,
    session: Mutex<Option<Arc<Session>>>,
}

impl Remote {
    pub(super) fn new(http: Http) -> Self {
        Self { http, session: Mutex::default() }
    }

    pub(super) async fn session(&self, timeout: Period) -> Result<Arc<Session>, Report> {
        let mut current = self.session.lock().await;
        if let Some(session) = current.as_ref().filter(|session| !session.is_closed()) {
            return Ok(session.clone());
        }
        let closed = CancellationToken::new();
        let channel = Posts { http: self.http.clone(), session_id: OnceLock::new(), closed: closed.clone() };
        Ok(current.insert(Session::open(Box::new(channel), closed, timeout).await?.into()).clone())
    }
}

struct Posts {
    http: Http,
    /// Set by the first success, which is the handshake's.
    session_id: OnceLock<Option<HeaderValue>>,
    closed: CancellationToken,
}

#[async_trait]
impl Channel for Posts {
    async fn exchange(&self, Outgoing { id, headers, body }: Outgoing) -> Reply {
        let response = self.post(&headers).body(Body::wrap(body)).send().await;
        let response = response.map_err(|error| lost(describe(error)))?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        self.session_id.get_or_init(|| response.headers().get(HEADER_SESSION_ID).cloned());
        let Some(id) = id else { return Ok(RawValue::NULL.to_owned()) };

        let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("");
        if media_type.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE) {
            return self.follow(response, id, &headers).await;
        }
        let body = read_start(response, MAX_MESSAGE_BYTES + 1).await;
        match serde_json::from_slice::<Incoming>(&body) {
            Ok(message) if message.answers() == Some(id) || message.error.is_some() => message.into_reply(),
            _ if body.len() > MAX_MESSAGE_BYTES => Err(too_long()),
            _ => Err(lost("The answer broke off, or is not an MCP server's.")),
        }
    }
}

impl Posts {
    fn post(&self, headers: &HeaderMap) -> RequestBuilder {
        let post = self.http.post().headers(headers.clone());
        self.session_id.get().into_iter().flatten().fold(post, |post, id| post.header(HEADER_SESSION_ID, id))
    }

    async fn refusal(&self, response: Response) -> Report {
        let (status, retry_after) = (response.status(), retry_after(&response));
        let mut fate = Fate::of_http_status(status.as_u16());
        // 404 is how a server should say that it has forgotten the session, and 400 is how many do.
        if let Some(session_id) = self.session_id.get()
            && matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
        {
            self.closed.cancel();
            if session_id.is_some() && status == StatusCode::NOT_FOUND {
                fate = Fate::NotDone;
            }
        }
        let said = serde_json::from_slice::<Incoming>(&read_start(response, MAX_RESPONSE_BYTES).await).ok();
        let said = said.and_then(|message| message.error).map_or(".".into(), |error| format!(": {}", error.message));
        let mut report = Report { retry_after, ..Report::error(fate, format!("The server answered {status}{said}")) };
        report.answer.status = Some(status.as_u16());
        report
    }

    /// Reads a stream of events up to the answer.
    async fn follow(&self, response: Response, id: u32, headers: &HeaderMap) -> Reply {
        let chunks =
            stream::try_unfold((response, 0), async |(mut response, before): (Response, usize)| {
                match response.chunk().await.map_err(|error| io::Error::other(describe(error)))? {
                    Some(chunk) if before + chunk.len() > MAX_MESSAGE_BYTES => {
                        Err(io::Error::other(too_long().answer.error.unwrap_or_default()))
                    }
                    Some(chunk) => Ok(Some((chunk.clone(), (response, before + chunk.len())))),
                    None => Ok(None),
                }
            });
        let mut events = pin!(SseStream::from_bytes_stream(chunks));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| match error {
                sse_stream::Error::Body(cause) => lost(cause.to_string()),
                error => lost(format!("The server's events cannot be read: {error}.")),
            })?;
            let Ok(message) = serde_json::from_str::<Incoming>(&event.data.unwrap_or_default()) else { continue };
            if message.answers() == Some(id) {
                return message.into_reply();
            }
            if let Some(rejoinder) = message.rejoinder() {
                let _ = self.post(headers).body(rejoinder).send().await;
            }
        }
        Err(lost("The server ended its stream before it had answered."))
    }
}
