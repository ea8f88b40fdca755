//! `visto.key`, for a message that holds its own idempotency key.

use std::cell::OnceCell;

use crate::{Json, secret::Secret};

/// With its prefix the key is as long as a UUID, which fits every receiver's limit.
const DIGITS: usize = 30;

/// Made when a template first reads it, so that only a revision which needs one has one sealed.
///
/// It does not follow from the salt, so an edit's preview has the key that the edit will have. It does follow from the
/// content, since a restored database gives out a revision's number again.
pub(super) struct Key<'a> {
    request: &'a str,
    revision: u32,
    content: &'a Json,
    secret: &'a Secret,
    made: OnceCell<String>,
}

impl<'a> Key<'a> {
    pub fn new(request: &'a str, revision: u32, content: &'a Json, secret: &'a Secret) -> Self {
        Self { request, revision, content, secret, made: OnceCell::new() }
    }

    pub fn get(&self) -> &str {
        self.made.get_or_init(|| {
            let (revision, content) = (self.revision.to_be_bytes(), self.content.canonical());
            let hash = self.secret.hash("idempotency key", &[self.request.as_bytes(), &revision, content.as_bytes()]);
            format!("visto-{}", &hash[..DIGITS])
        })
    }

    pub fn if_read(&self) -> Option<String> {
        self.made.get().cloned()
    }
}
