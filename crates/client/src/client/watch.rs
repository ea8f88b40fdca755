//! The stream of hints about requests.

use std::time::Duration;

use reqwest::{Method, Response, header};
use serde::Deserialize;

use super::{Client, Error, send};
use crate::types::State;

/// The server ends a stream after five minutes.
const TIMEOUT: Duration = Duration::from_secs(330);

/// A request has changed.
#[derive(Debug, Clone, Deserialize)]
pub struct Hint {
    pub id: String,
    pub state: State,
}

pub struct Watch {
    response: Response,
    unread: Vec<u8>,
}

impl Client {
    /// Hints about the requests that the caller may see, from now on. When they end, watch again and then list.
    pub async fn watch(&self) -> Result<Watch, Error> {
        let response = send(self.call(Method::GET, &["watch"]).timeout(TIMEOUT)).await?;
        match response.headers().get(header::CONTENT_TYPE) {
            Some(kind) if kind.as_bytes().starts_with(b"text/event-stream") => {
                Ok(Watch { response, unread: Vec::new() })
            }
            _ => Err(Error::Unusable("the answer is not an event stream".into())),
        }
    }
}

impl Watch {
    /// Nothing once the stream has ended, as it does after five minutes or when the caller's grants change.
    pub async fn next(&mut self) -> Result<Option<Hint>, Error> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix(b"data:") {
                    let hint = serde_json::from_slice(data).map(Some);
                    return hint.map_err(|error| Error::Unusable(format!("the hint is not Visto's: {error}")));
                }
            }
            let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
            self.unread.extend_from_slice(&chunk);
        }
    }
}
