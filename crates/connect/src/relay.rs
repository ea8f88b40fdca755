//! What a caller of the proxy gets of the receiver's answer.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::{
    Response,
    header::{CONTENT_ENCODING, CONTENT_LENGTH},
};
use url::Url;
use visto_core::revision::HttpMessage;
use visto_gate::{OWN_LINK, Relayed};

use crate::http::{Http, describe};

/// They are stored with the request.
const MAX_HEADER_BYTES: usize = 16 << 10;
/// These are about the connection, hold a session, or would speak for the gate's own site.
const DROPPED: &[&str] = &[
    "age",
    "alt-svc",
    "authentication-info",
    "authorization",
    "cache-control",
    "clear-site-data",
    "connection",
    "content-encoding",
    "content-length",
    "date",
    "expect-ct",
    "expires",
    "keep-alive",
    "nel",
    "permissions-policy",
    "pragma",
    "referrer-policy",
    "refresh",
    "report-to",
    "reporting-endpoints",
    "server",
    "service-worker-allowed",
    "strict-transport-security",
    "surrogate-control",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "vary",
    "via",
    "www-authenticate",
    "x-content-type-options",
    "x-frame-options",
    "x-sendfile",
    "x-xss-protection",
];
const DROPPED_STARTS: &[&str] =
    &["access-control-", "cdn-", "content-security-", "cross-origin-", "proxy-", "set-cookie", "visto-", "x-accel-"];

/// Refuses a compressed answer, in which no secret could be masked. No call asks for one.
pub fn headers(response: &Response, http: &Http, sent: &HttpMessage) -> Result<Vec<(String, String)>, String> {
    if response.headers().get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
        return Err("The receiver compressed its answer unasked, so it cannot be searched for secrets.".into());
    }
    let (called, mut kept, mut room) = (http.url(&sent.path), Vec::new(), MAX_HEADER_BYTES);
    let relink = |link: &str| through_proxy(link, &called, http.base());
    for (name, value) in response.headers() {
        let name = name.as_str();
        let value = match value.to_str() {
            _ if DROPPED.contains(&name) || DROPPED_STARTS.iter().any(|start| name.starts_with(start)) => None,
            Ok(value) if name.ends_with("location") => relink(value),
            Ok(value) if name == "link" => {
                let piece = |piece: &str| {
                    piece.split_once('>').and_then(|(link, rest)| Some(format!("<{}>{rest}", relink(link)?)))
                };
                Some(value.split('<').skip(1).filter_map(piece).collect::<String>()).filter(|links| !links.is_empty())
            }
            _ => str::from_utf8(value.as_bytes()).ok().map(String::from),
        };
        if let Some(value) = value.filter(|value| name.len() + value.len() <= room) {
            room -= name.len() + value.len();
            kept.push((name.into(), value));
        }
    }
    Ok(kept)
}

pub fn streamed(response: Response, http: &Http, sent: &HttpMessage) -> Result<Relayed, String> {
    let (status, mut headers) = (response.status().as_u16(), headers(&response, http, sent)?);
    let is_chunked = response.headers().contains_key("transfer-encoding");
    let length = response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()).filter(|_| !is_chunked);
    headers.extend(length.map(|length| (CONTENT_LENGTH.to_string(), length.into())));
    let body = stream::try_unfold((response, Bytes::new()), |(mut response, mut rest)| async move {
        if rest.is_empty() {
            let Some(chunk) = response.chunk().await.map_err(describe)? else { return Ok(None) };
            rest = chunk;
        }
        let piece = rest.split_to(rest.len().min(Relayed::PIECE_BYTES));
        Ok(Some((piece.to_vec(), (response, rest))))
    });
    Ok(Relayed { status, headers, body: body.boxed() })
}

/// An SDK follows a link with the agent's key, so one to the receiver must lead through the proxy, or go.
fn through_proxy(link: &str, called: &Url, base: &Url) -> Option<String> {
    let url = called.join(link).ok()?;
    if url.host() != base.host() || url.port() != base.port() {
        // One such as `//other.example/a` would be taken for a path of the gate's own.
        return Some(if link.starts_with('/') { url.into() } else { link.into() });
    }
    let path = url
        .path()
        .strip_prefix(base.path().trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    let is_fixed = |pair: &str| {
        form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| base.query_pairs().any(|(fixed, _)| fixed == name))
    };
    let query: Vec<_> =
        url.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !is_fixed(pair)).collect();
    Some(format!("{OWN_LINK}{path}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&")))
}
