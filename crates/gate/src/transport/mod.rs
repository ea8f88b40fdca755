//! The seam through which an approved message leaves.

mod mailbox;

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::{
    Period, action,
    delivery::{Report, SendResult},
    request::Request,
    revision::FileInfo,
};
use visto_store::Store;

pub use self::mailbox::Mailbox;
use crate::mask::Mask;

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
}

pub struct Parcel<'a> {
    /// Its revision's hash has just been checked.
    pub request: &'a Request,
    pub files: Vec<(&'a FileInfo, Vec<u8>)>,
    /// To be asked once connected, just before the message is transmitted: the lease and the deadline still hold.
    pub may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    pub(crate) store: &'a Store,
}

impl Parcel<'_> {
    /// The same parcel for a further attempt that nothing holds back.
    pub fn again(&self) -> Self {
        Self { request: self.request, files: self.files.clone(), may_transmit: Box::new(|| true), store: self.store }
    }

    /// A sealed body, with each file's base64 in place of its placeholder.
    pub fn with_files(&self, body: &str, is_form: bool) -> String {
        self.files.iter().fold(body.to_owned(), |body, (info, content)| {
            let mut base64 = STANDARD.encode(content);
            if is_form {
                base64 = form_urlencoded::byte_serialize(base64.as_bytes()).collect();
            }
            body.replace(&info.placeholder(&self.request.sealed().salt), &base64)
        })
    }
}

pub fn too_late() -> Report {
    Report::error(SendResult::NotDone, "Not transmitted: the deadline passed or the lease lapsed first.")
}
