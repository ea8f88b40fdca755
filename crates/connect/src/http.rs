//! HTTP destinations, and the client settings that every outgoing call shares.

use std::{error::Error, path::Path, time::Duration};

use anyhow::ensure;
use async_trait::async_trait;
use reqwest::{
    Certificate, ClientBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER},
};
use url::Url;
use visto_core::{
    Period,
    delivery::{Answer, Report, SendResult},
    revision::{HttpMessage, Message},
};
use visto_gate::{Parcel, Transport, too_late};

use crate::{acceptance::Acceptance, departure::Departure};

/// Shorter than servers keep a connection open. One that they closed under an attempt would leave it in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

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
    acceptance: Acceptance,
}

impl Http {
    pub fn new(base: Url, headers: HeaderMap, timeout: Period, roots: Option<Vec<u8>>) -> anyhow::Result<Self> {
        let builder = match roots {
            Some(pem) => client().tls_certs_only(Certificate::from_pem_bundle(&pem)?),
            None => client_for(&base),
        };
        // HTTP/2 would send a head before its body could be asked whether there is still time.
        let builder = builder.http1_only().default_headers(headers).timeout(timeout.to_duration());
        Ok(Self { client: builder.build()?, base, acceptance: Acceptance::default() })
    }

    pub fn accepting(self, acceptance: Acceptance) -> Self {
        Self { acceptance, ..self }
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

        let departure = Departure::new(parcel.may_transmit);
        let call = self.client.request(method, self.url(&message.path)).header(CONTENT_TYPE, &message.content_type);
        let call = call.header("idempotency-key", parcel.request.idempotency_key());
        match call.body(departure.body(body.into())).send().await {
            Ok(response) => {
                let (status, retry_after) = (response.status().as_u16(), retry_after(&response));
                let (result, error, start) = self.acceptance.judge(response, message).await;
                let answer = Answer { status: Some(status), response: Some(start), error, ..Answer::default() };
                Report { result, answer, retry_after }
            }
            Err(error) => departure.settle(Report::error(SendResult::InDoubt, describe(error))),
        }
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
