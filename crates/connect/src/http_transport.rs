//! HTTP destinations: an attempt at a sealed message, and a read with the same credential.

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName},
};
use visto_core::{
    Json, Period,
    delivery::{Answer, Report, SendResult},
    revision::{HttpMessage, Message},
    weight,
};
use visto_gate::{Mask, Parcel, Probe, Query, Reading, Relayed, TokenStore, Transport, capacity, too_late};

use crate::{
    acceptance::Acceptance,
    departure::Departure,
    http::{Http, describe, retry_after},
    oauth::{NoToken, OAuth},
    relay,
};

const NO_ROOM: &str = "This node has no memory to spare for the answer.";

#[derive(Clone)]
pub struct HttpTransport {
    pub http: Http,
    pub acceptance: Acceptance,
    pub idempotency_header: HeaderName,
    pub oauth: Option<OAuth>,
}

/// What came of a call, and what hides the tokens that went with it.
struct Called {
    response: reqwest::Result<Response>,
    mask: Mask,
}

#[async_trait]
impl Transport for HttpTransport {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        match &parcel.request.sealed().message {
            Some(Message::Http(message)) => self.transmit(message, parcel).await,
            _ => Report::error(SendResult::Refused, "This is not an HTTP message."),
        }
    }

    async fn read(&self, query: Query<'_>, tokens: &TokenStore) -> Result<Reading, String> {
        self.check_headers(query.headers.iter().map(|(name, _)| *name))?;
        let call = || {
            let call = self.http.call_at(Method::GET, query.path).timeout(query.timeout.to_duration());
            query.headers.iter().fold(call, |call, (name, value)| call.header(*name, *value))
        };
        let read = async {
            let called = self.call(call, tokens, query.timeout).await.map_err(|failure| failure.to_string())?;
            let mut response = called.response.map_err(describe)?;
            let (status, mut bytes) = (response.status().as_u16(), Vec::new());
            while let Some(chunk) = response.chunk().await.map_err(describe)? {
                capacity::keep_arriving(bytes.len(), bytes.len() + chunk.len()).await.map_err(|_| NO_ROOM)?;
                bytes.extend_from_slice(&chunk);
                if bytes.len() > query.most_bytes {
                    return Err(format!("The answer is longer than {} KiB.", query.most_bytes / 1024));
                }
            }
            // It is parsed, and then masked into a copy.
            capacity::keep(weight::of_structure(&bytes) * 2).await.map_err(|_| NO_ROOM)?;
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}').trim();
            let json = Json::parse(text.as_bytes()).ok();
            Ok(Reading { status, is_json: json.is_some(), body: called.mask.json(json.unwrap_or_else(|| text.into())) })
        };
        let reading = tokio::time::timeout(query.timeout.to_duration(), read).await;
        reading.unwrap_or_else(|_| Err("No answer came in time.".into()))
    }

    async fn pass(
        &self,
        head: &HttpMessage,
        body: Vec<u8>,
        key: Option<&str>,
        tokens: &TokenStore,
    ) -> Result<Relayed, String> {
        self.check_headers(head.headers.keys().map(String::as_str))?;
        let (method, body) =
            (head.method.parse::<Method>().map_err(|_| "This is not an HTTP method.")?, Bytes::from(body));
        let call = || {
            let call =
                key.iter().fold(self.head_of(&method, head), |call, key| call.header(&self.idempotency_header, *key));
            // A server may insist on a length, which an empty body gets only so.
            let call = if body.is_empty() && !method.is_safe() { call.header(CONTENT_LENGTH, 0) } else { call };
            call.body(body.clone())
        };
        let called = self.call(call, tokens, self.http.timeout()).await.map_err(|failure| failure.to_string())?;
        Ok(relay::streamed(called.response.map_err(describe)?, &self.http, head)?.masked(called.mask))
    }

    async fn probe(&self, tokens: &TokenStore) -> Option<Probe> {
        Some(match self.call(|| self.http.call(Method::HEAD), tokens, self.http.timeout()).await {
            Ok(Called { response: Ok(response), .. }) => Probe::of_status(response.status().as_u16()),
            Ok(Called { response: Err(error), .. }) => Probe::Fails(describe(error)),
            Err(failure) => Probe::Fails(failure.to_string()),
        })
    }

    fn stores_tokens(&self) -> bool {
        self.oauth.as_ref().is_some_and(OAuth::needs_store)
    }
}

impl HttpTransport {
    pub fn new(http: Http) -> Self {
        let idempotency_header = HeaderName::from_static("idempotency-key");
        Self { http, acceptance: Acceptance::default(), idempotency_header, oauth: None }
    }

    pub async fn transmit(&self, message: &HttpMessage, parcel: Parcel<'_>) -> Report {
        let Ok(method) = message.method.parse::<Method>() else {
            return Report::error(SendResult::Refused, "This is not an HTTP method.");
        };
        let Some(body) = parcel.body_of(message).map(Bytes::from) else {
            return Report::error(SendResult::Refused, "Not transmitted: a file of the body is missing.");
        };
        if let Err(why) = self.check_headers(message.headers.keys().map(String::as_str)) {
            return Report::error(SendResult::Refused, format!("Not transmitted. {why}"));
        }
        if !(parcel.may_transmit)() {
            return too_late();
        }

        let (key, departure) = (parcel.request.idempotency_key(), Departure::new(parcel.may_transmit));
        let call = || {
            // An earlier call can only have been answered 401, so it leaves no doubt.
            departure.start_over();
            self.head_of(&method, message).header(&self.idempotency_header, &key).body(departure.body(body.clone()))
        };
        match self.call(call, &parcel.tokens, self.http.timeout()).await {
            Ok(Called { response: Ok(response), mask }) => {
                let (status, retry_after) = (response.status().as_u16(), retry_after(&response));
                let headers =
                    message.is_verbatim.then(|| relay::headers(&response, &self.http, message).ok()).flatten();
                let (result, error, start, whole) = self.acceptance.judge(response, message).await;
                let answer = match headers.zip(whole) {
                    Some((headers, body)) => mask.and(parcel.mask).kept(headers, body),
                    None => Answer { response: Some(mask.text(start)), ..Answer::default() },
                };
                Report { result, answer: Answer { status: Some(status), error, ..answer }, retry_after }
            }
            Ok(Called { response: Err(error), .. }) => {
                let is_proxied = error.is_connect() && self.http.outbound().has_proxy_for(self.http.base());
                let hint = if is_proxied { " The call goes through `outbound_proxy`." } else { "" };
                departure.settle(Report::error(SendResult::InDoubt, describe(error) + hint))
            }
            Err(failure) => failure.report(),
        }
    }

    fn head_of(&self, method: &Method, message: &HttpMessage) -> RequestBuilder {
        let call = self.http.call_at(method.clone(), &message.path);
        let call =
            if message.content_type.is_empty() { call } else { call.header(CONTENT_TYPE, &message.content_type) };
        message.headers.iter().fold(call, |call, (name, value)| call.header(name, value))
    }

    /// The names of the headers that no action may set.
    pub fn own_headers(&self) -> impl Iterator<Item = &str> {
        self.http.header_names().chain([&self.idempotency_header]).map(HeaderName::as_str)
    }

    /// The destination may have been given one of these since they were sealed.
    fn check_headers<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result<(), String> {
        match names.find(|name| self.own_headers().any(|own| own.eq_ignore_ascii_case(name))) {
            Some(name) => Err(format!("The action's header `{name}` would replace the destination's own.")),
            None => Ok(()),
        }
    }

    /// Makes the call, and makes it once more with a new token if the receiver does not take the one that it had.
    async fn call(
        &self,
        call: impl Fn() -> RequestBuilder,
        tokens: &TokenStore,
        within: Period,
    ) -> Result<Called, NoToken> {
        let Some(oauth) = &self.oauth else {
            return Ok(Called { response: call().send().await, mask: Mask::default() });
        };
        let first = oauth.token(Some(tokens), None, within).await?;
        match call().bearer_auth(&first).send().await {
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => drop(response),
            response => return Ok(Called { response, mask: Mask::new([&first]) }),
        }
        let second = oauth.token(Some(tokens), Some(&first), within).await?;
        Ok(Called { response: call().bearer_auth(&second).send().await, mask: Mask::new([&first, &second]) })
    }
}
