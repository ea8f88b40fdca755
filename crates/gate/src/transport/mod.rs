//! The seam through which an approved message leaves.

mod confirm;
mod mailbox;
mod records;
mod relayed;

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::{
    Json, Period, action,
    delivery::{Report, SendResult},
    fact::Finding,
    question::Question,
    request::Request,
    revision::{FileInfo, HttpMessage},
};
use visto_store::Store;

pub use self::{mailbox::Mailbox, records::Records, relayed::Relayed};
use crate::{mask::Mask, token_store::TokenStore};

pub struct Destination {
    pub identity: action::Destination,
    pub dedupes_for: Option<Period>,
    pub timeout: Period,
    pub concurrency: usize,
    pub transport: Box<dyn Transport>,
    pub mask: Mask,
}

#[async_trait]
pub trait Transport: Send + Sync {
    /// Makes one attempt, within the destination's time-out.
    async fn send(&self, parcel: Parcel<'_>) -> Report;

    /// Asks for something with the destination's credential, and changes nothing there. See [`Destination::read`].
    async fn read(&self, _query: Query<'_>, _tokens: &TokenStore) -> Result<Reading, String> {
        Err("Only an HTTP destination can be read.".into())
    }

    /// Makes a call that passes through the proxy, under the caller's own `key`. Gives the answer as it arrives, or a
    /// sentence that says why there is none.
    async fn pass(
        &self,
        _head: &HttpMessage,
        _body: Vec<u8>,
        _key: Option<&str>,
        _tokens: &TokenStore,
    ) -> Result<Relayed, String> {
        Err("Only an HTTP destination takes such a call.".into())
    }

    /// Finds a fact's record, with secrets masked, if that takes anything other than [`Self::read`].
    async fn look_up(&self, _question: &Question) -> Option<Finding> {
        None
    }

    /// Tries its address and its credentials, and sends no message. Gives nothing if there is nothing to try.
    async fn probe(&self, _tokens: &TokenStore) -> Option<Probe> {
        None
    }

    /// Whether its credential changes with use, and so works only with the installation's own database.
    fn stores_tokens(&self) -> bool {
        false
    }
}

impl Destination {
    /// Gives a whole answer of any status, or a sentence that says why there is none. Both have their secrets masked.
    pub async fn read(&self, query: Query<'_>, tokens: &TokenStore) -> Result<Reading, String> {
        let reading = self.transport.read(query, tokens).await.map_err(|why| self.mask.text(why))?;
        Ok(Reading { body: self.mask.json(reading.body), ..reading })
    }
}

/// What came of trying a destination.
pub enum Probe {
    Works,
    /// An HTTP destination gave this status. Only a real message would show whether it takes one.
    Answers(u16),
    /// The status says that it does not take the credentials.
    Refuses(u16),
    /// The status is a redirect, or a server's error.
    Unwell(u16),
    /// It may quote a secret.
    Fails(String),
}

impl Probe {
    pub fn of_status(status: u16) -> Self {
        match status {
            401 | 403 | 407 => Self::Refuses(status),
            300..=399 | 500 | 502.. => Self::Unwell(status),
            _ => Self::Answers(status),
        }
    }
}

/// A `GET`.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// Appended to the destination's base URL. It is empty or starts with `/` or `?`, and its values are encoded.
    pub path: &'a str,
    /// Besides the destination's own.
    pub headers: &'a [(&'a str, &'a str)],
    /// For all of it, a token's fetch included.
    pub timeout: Period,
    /// A longer answer is no answer.
    pub most_bytes: usize,
}

#[derive(Debug, Clone)]
pub struct Reading {
    pub status: u16,
    /// The answer's JSON, or else its text.
    pub body: Json,
    pub is_json: bool,
}

/// In a header of an answer, this stands for the destination's base URL, so that a caller follows the link through the proxy.
pub const OWN_LINK: &str = "visto-destination:";

pub struct Parcel<'a> {
    /// Its revision's hash has just been checked.
    pub request: &'a Request,
    pub files: Vec<(&'a FileInfo, Vec<u8>)>,
    /// To be asked once connected, just before the message is transmitted: the lease and the deadline still hold.
    pub may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    pub tokens: TokenStore,
    /// The destination's, for an answer that is kept whole.
    pub mask: &'a Mask,
    pub(crate) store: &'a Store,
}

impl Parcel<'_> {
    /// The same parcel for a further attempt that nothing holds back.
    pub fn again(&self) -> Self {
        Self { files: self.files.clone(), may_transmit: Box::new(|| true), tokens: self.tokens.clone(), ..*self }
    }

    /// The bytes that go out. Nothing if a file is not where the message says.
    pub fn body_of(&self, message: &HttpMessage) -> Option<Vec<u8>> {
        if !message.is_verbatim {
            return Some(self.with_files(&message.body, message.is_form()).into());
        }
        let (text, mut body, mut from) = (message.body.as_bytes(), Vec::new(), 0);
        for (at, id) in &message.inserts {
            let (info, content) = self.files.iter().find(|(info, _)| info.id == *id)?;
            body.extend_from_slice(text.get(from..*at)?);
            body.extend_from_slice(content);
            from = at + info.mark().len();
        }
        body.extend_from_slice(text.get(from..)?);
        Some(body)
    }

    /// A sealed body, with each file's base64 in place of its placeholder.
    pub fn with_files(&self, body: &str, is_form: bool) -> String {
        let salt = &self.request.sealed().salt;
        let mut places = Vec::new();
        for (info, content) in &self.files {
            places.extend(body.match_indices(&info.placeholder(salt)).map(|(at, found)| (at, found.len(), content)));
        }
        places.sort_by_key(|(at, ..)| *at);
        places.dedup_by_key(|(at, ..)| *at);
        let encoded: usize = places.iter().map(|(.., content)| content.len().div_ceil(3) * 4).sum();
        let (mut whole, mut from) = (String::with_capacity(body.len() + encoded), 0);
        for (at, length, content) in places {
            whole.push_str(body.get(from..at).unwrap_or(""));
            from = at + length;
            // In pieces, so that no second copy of the whole is made.
            for base64 in content.chunks(3 << 14).map(|piece| STANDARD.encode(piece)) {
                match is_form {
                    true => whole.extend(form_urlencoded::byte_serialize(base64.as_bytes())),
                    false => whole.push_str(&base64),
                }
            }
        }
        whole + &body[from..]
    }
}

pub fn too_late() -> Report {
    Report::error(SendResult::NotDone, "Not transmitted: the deadline passed or the lease lapsed first.")
}
