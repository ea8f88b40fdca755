//! How the gate's own credentials are written: `visto_KIND_`, and 64 hex digits that start with a selector.

pub mod client;

use crate::{Period, words};

words! {
    pub enum CredentialKind {
        Agent = "agent",
        Token = "token",
        /// Good for one sign-in.
        Link = "link",
        /// A sign-in, held in a cookie.
        Cookie = "cookie",
        Management = "management",
    }
}

impl CredentialKind {
    pub fn lifetime(self) -> Option<Period> {
        match self {
            Self::Agent | Self::Token | Self::Management => None,
            Self::Link => Some(Period::hours(24)),
            Self::Cookie => Some(Period::days(14)),
        }
    }
}

pub const SELECTOR_DIGITS: usize = 16;

/// The kind and the selector, if the text has the form of a credential.
pub fn selector(credential: &str) -> Option<(CredentialKind, &str)> {
    let (kind, digits) = credential.strip_prefix("visto_")?.split_once('_')?;
    let well_formed = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some((kind.parse().ok()?, digits.get(..SELECTOR_DIGITS).filter(|_| well_formed)?))
}
