//! A base URL with its client, and the reading of answers that every outgoing call shares.

use std::{error::Error, path::Path, sync::Arc};

use anyhow::ensure;
use reqwest::{
    Certificate, Response,
    header::{AUTHORIZATION, HeaderMap, RETRY_AFTER},
};
use url::Url;
use visto_core::Period;

use crate::outbound::{Client, Outbound};

pub fn parse_web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that starts with http:// or https://")
}

/// Whether the URL names the machine on which it is opened.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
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
    client: Client,
    headers: Arc<HeaderMap>,
    base: Url,
    timeout: Period,
}

impl Http {
    pub fn new(
        base: Url,
        mut headers: HeaderMap,
        timeout: Period,
        roots: Option<Vec<u8>>,
        outbound: &Outbound,
    ) -> anyhow::Result<Self> {
        let outbound = roots.map_or_else(|| Ok(outbound.clone()), |pem| outbound.trusting(&pem))?;
        outbound.check(&base)?;
        // A URL's own user and password come first.
        if !base.username().is_empty() || base.password().is_some() {
            headers.remove(AUTHORIZATION);
        }
        Ok(Self { client: outbound.client(timeout.to_duration()), headers: headers.into(), base, timeout })
    }

    pub fn timeout(&self) -> Period {
        self.timeout
    }

    /// A call to the base URL itself.
    pub fn call(&self, method: reqwest::Method) -> reqwest::RequestBuilder {
        self.request(method, self.base.clone())
    }

    /// With the destination's headers.
    fn request(&self, method: reqwest::Method, url: Url) -> reqwest::RequestBuilder {
        self.client.request_to(method, url).headers(HeaderMap::clone(&self.headers))
    }

    /// A call to a path below it.
    pub fn call_at(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        self.request(method, self.url(path))
    }

    pub fn header_names(&self) -> impl Iterator<Item = &reqwest::header::HeaderName> {
        self.headers.keys()
    }

    pub(crate) fn base(&self) -> &Url {
        &self.base
    }

    pub(crate) fn outbound(&self) -> &Outbound {
        self.client.outbound()
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn base_url(&self) -> String {
        format!("{}{}?{}", self.origin(), self.base.path().trim_end_matches('/'), self.base.query().unwrap_or(""))
    }

    /// Only the path and the query are ever set, so no message can change the host.
    pub(crate) fn url(&self, sealed_path: &str) -> Url {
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
