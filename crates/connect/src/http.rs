//! HTTP destinations, and the client settings that every outgoing call shares.

use std::{
    error::Error,
    path::Path,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll},
    time::Duration,
};

use anyhow::ensure;
use async_trait::async_trait;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::{
    Certificate, ClientBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER},
};
use url::Url;
use visto_core::{
    Period,
    delivery::{Answer, MAX_RESPONSE_BYTES, Report, SendResult},
    revision::{HttpMessage, Message},
};
use visto_gate::{Parcel, Transport, too_late};

/// Shorter than servers keep a connection open. One that they closed under an attempt would leave it in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// Read beyond what is kept, so that a secret across the cut is still recognised.
const OVERREAD: usize = 16 * 1024;

/// A client that does only what it is told: no redirect, no retry of its own, and no proxy from the environment.
pub fn client() -> ClientBuilder {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    builder.no_proxy().pool_idle_timeout(IDLE_TIMEOUT).user_agent(concat!("visto/", env!("CARGO_PKG_VERSION")))
}

/// The same, for calls to this URL alone.
pub fn client_for(url: &Url) -> ClientBuilder {
    // Loading the system's certificates takes time and memory that plain HTTP has no use for.
    if url.scheme() == "http" { client().tls_certs_only([]) } else { client() }
}

pub fn parse_web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that starts with http:// or https://")
}

/// The certificates of the PEM file that a `ca_file` names, as text.
pub fn read_roots(file: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        let pem = std::fs::read(file)?;
        ensure!(!Certificate::from_pem_bundle(&pem)?.is_empty(), "it holds none");
        Ok(pem)
    };
    read().map_err(|problem| format!("must name a PEM file of certificates: {problem:#}"))
}

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    base: Url,
}

impl Http {
    pub fn new(base: Url, headers: HeaderMap, timeout: Period, roots: Option<Vec<u8>>) -> anyhow::Result<Self> {
        let builder = match roots {
            Some(pem) => client().tls_certs_only(Certificate::from_pem_bundle(&pem)?),
            None => client_for(&base),
        };
        let builder = builder.default_headers(headers).timeout(timeout.to_duration());
        Ok(Self { client: builder.build()?, base })
    }

    /// A call to the base URL itself.
    pub fn call(&self, method: reqwest::Method) -> reqwest::RequestBuilder {
        self.client.request(method, self.base.clone())
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn base_url(&self) -> String {
        format!("{}{}?{}", self.origin(), self.base.path().trim_end_matches('/'), self.base.query().unwrap_or(""))
    }

    /// Only the path and the query are ever set, so no message can change the host.
    fn url(&self, sealed_path: &str) -> Url {
        let mut url = self.base.clone();
        let (path, query) =
            sealed_path.split_once('?').map_or((sealed_path, None), |(path, query)| (path, Some(query)));
        if !path.is_empty() {
            url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        }
        if let Some(query) = query {
            url.set_query(Some(&self.base.query().map_or(query.into(), |fixed| format!("{fixed}&{query}"))));
        }
        url
    }
}

#[async_trait]
impl Transport for Http {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        match &parcel.request.sealed().message {
            Some(Message::Http(message)) => self.transmit(message, parcel).await,
            _ => Report::error(SendResult::Refused, "This is no HTTP message."),
        }
    }
}

impl Http {
    pub async fn transmit(&self, message: &HttpMessage, parcel: Parcel<'_>) -> Report {
        let Ok(method) = message.method.parse() else {
            return Report::error(SendResult::Refused, "This is no HTTP method.");
        };
        let body = parcel.with_files(&message.body, message.content_type != "application/json");
        if !(parcel.may_transmit)() {
            return too_late();
        }

        // An empty body is never polled, so there is no telling when its head leaves.
        let has_left = Arc::new(AtomicBool::new(false));
        let is_empty = body.is_empty();
        let body =
            GuardedBody { bytes: Some(body.into()), may_transmit: parcel.may_transmit, has_left: has_left.clone() };
        let call = self.client.request(method, self.url(&message.path)).header(CONTENT_TYPE, &message.content_type);
        match call
            .header("idempotency-key", parcel.request.idempotency_key())
            .body(reqwest::Body::wrap(body))
            .send()
            .await
        {
            Ok(response) => {
                let (status, retry_after) = (response.status().as_u16(), retry_after(&response));
                let result = SendResult::of_http_status(status);
                let error = (result != SendResult::Accepted)
                    .then(|| format!("The destination answered {}.", response.status()));
                let start = read_start(response, MAX_RESPONSE_BYTES + OVERREAD).await;
                Report {
                    result,
                    answer: Answer {
                        status: Some(status),
                        response: Some(String::from_utf8_lossy(&start).into()),
                        error,
                        ..Answer::default()
                    },
                    retry_after,
                }
            }
            Err(error) => {
                // The swap also stops a body that the connection's own task has yet to poll.
                let may_have_left = has_left.swap(true, SeqCst) || (is_empty && !error.is_connect());
                Report::error(if may_have_left { SendResult::InDoubt } else { SendResult::NotDone }, describe(error))
            }
        }
    }
}

/// A body that is polled only once there is a connection, which is the last moment to check the deadline and the
/// lease. A request whose body was never given out is incomplete, so it surely was not carried out.
pub struct GuardedBody {
    pub bytes: Option<Bytes>,
    pub may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    pub has_left: Arc<AtomicBool>,
}

impl GuardedBody {
    /// Gives the bytes out once, if they may still leave.
    pub fn release(&mut self) -> Option<Result<Bytes, &'static str>> {
        self.bytes.take().map(|bytes| {
            let may_leave = (self.may_transmit)() && !self.has_left.swap(true, SeqCst);
            if may_leave { Ok(bytes) } else { Err("the deadline passed or the lease lapsed first") }
        })
    }
}

impl http_body::Body for GuardedBody {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        Poll::Ready(self.release().map(|bytes| bytes.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}

/// Up to `most` bytes of the answer, or as many as came before it broke off.
pub async fn read_start(mut response: Response, most: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < most
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk[..chunk.len().min(most - body.len())]);
    }
    body
}

/// `Retry-After`, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<Period> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    value.parse::<u32>().map(|seconds| Period::seconds(seconds.into())).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(Period(date.as_millisecond() - jiff::Timestamp::now().as_millisecond()))
    })
}

/// The root cause, without the URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let what = match () {
        () if error.is_timeout() => return "No answer came in time.".into(),
        () if error.is_connect() => "Could not connect",
        () => "The connection was cut",
    };
    let cause = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    format!("{what}: {}.", cause.map_or(String::new(), ToString::to_string))
}
