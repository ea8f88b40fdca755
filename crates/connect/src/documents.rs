//! The small JSON documents by which OAuth's parties describe themselves.

use std::time::Duration;

use reqwest::header::ACCEPT;
use serde_json::Value;
use url::Url;

use crate::{
    http::{describe, read_start},
    outbound::Outbound,
};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const MAX_DOCUMENT_BYTES: usize = 64 << 10;

/// Gives nothing if the host says that there is none.
pub(crate) async fn fetch(outbound: &Outbound, url: &Url) -> Result<Option<Value>, String> {
    let response = outbound.client(TIMEOUT).get(url.as_str()).header(ACCEPT, "application/json").send().await;
    let response = response.map_err(|error| format!("At {url}: {}", describe(error)))?;
    match response.status() {
        status if status.is_server_error() || status == 429 => Err(format!("{url} answered {status}.")),
        status if status.is_success() => {
            let body = read_start(response, MAX_DOCUMENT_BYTES).await;
            Ok(serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
                .ok()
                .filter(Value::is_object))
        }
        _ => Ok(None),
    }
}

/// The metadata of a client whose id is this URL.
pub async fn client_document(outbound: &Outbound, url: &Url) -> Result<Value, String> {
    let document = fetch(outbound, url).await?.filter(|document| document["client_id"] == url.as_str());
    document.ok_or_else(|| format!("{url} holds no client's metadata with that URL as its `client_id`."))
}
