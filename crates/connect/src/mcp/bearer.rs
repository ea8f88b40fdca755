//! The OAuth token that goes with each message to a server at a URL.

use std::sync::{Arc, OnceLock};

use reqwest::{Response, StatusCode};
use visto_core::{
    Period,
    delivery::{Report, SendResult},
};
use visto_gate::TokenStore;

use crate::oauth::{Challenge, OAuth, SignIn};

pub enum TokenSource {
    /// The configuration names the token endpoint and holds the grant.
    Configured(OAuth),
    SignIn(Arc<SignIn>),
}

pub(super) struct Bearer {
    pub source: TokenSource,
    /// Set once the gate has started.
    pub store: OnceLock<TokenStore>,
}

impl Bearer {
    /// One other than `refused`, if there is any.
    pub async fn token(&self, refused: Option<&str>, within: Period) -> Result<String, Report> {
        let token = match (&self.source, self.store.get()) {
            (TokenSource::Configured(oauth), store) => oauth.token(store, refused, within).await,
            (TokenSource::SignIn(sign_in), Some(store)) => sign_in.token(store, refused).await,
            (TokenSource::SignIn(_), None) => {
                return Err(Report::error(SendResult::NotDone, "Only a running gate has its token."));
            }
        };
        token.map_err(|failure| failure.report())
    }
}

/// What the operator can do, if the server refused a call for its token. Nothing was done then, and a later try may work.
pub(super) fn advice(bearer: Option<&Bearer>, response: &Response) -> Option<String> {
    let challenge = Challenge::of(response.headers());
    let lacks_scope =
        response.status() == StatusCode::FORBIDDEN && challenge.get("error") == Some("insufficient_scope");
    let is_refused = response.status() == StatusCode::UNAUTHORIZED;
    match bearer.map(|bearer| &bearer.source) {
        Some(TokenSource::SignIn(sign_in)) if lacks_scope || is_refused => Some(sign_in.advice(&challenge.scopes())),
        Some(TokenSource::Configured(_)) if lacks_scope => {
            Some("The operator must add to the `scopes` in `oauth`.".into())
        }
        None if is_refused && challenge.get("resource_metadata").is_some() => {
            Some("It requires OAuth, so its destination needs `oauth = {}`.".into())
        }
        _ => None,
    }
}
