//! Calls that are held for a moment, told "not yet", and made again. Each joins the request of the first, until its
//! outcome has been collected. So one approval releases one call, and the next equal call is a new request.

use serde::{Deserialize, Serialize};

use crate::{Timestamp, secret::Secret};

/// What makes two calls the same, besides what makes two proposals equal.
#[derive(Debug, Default, Clone)]
pub struct Join {
    pub conversation: Option<String>,
    /// The caller's own name for this call. Every name that a request was called by leads to it for good.
    pub call_key: Option<String>,
}

impl Join {
    pub(crate) fn start(&self, secret: &Secret) -> Joinable {
        let hash = |name: &String| secret.short_hash("conversation", &[name.as_bytes()]);
        Joinable { conversation: self.conversation.as_ref().map(hash), collected_at: None }
    }
}

/// What a request keeps of that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Joinable {
    /// A keyed hash, so erasure can leave it.
    pub conversation: Option<String>,
    /// When a caller was first given the state that the request has closed in.
    pub collected_at: Option<Timestamp>,
}
