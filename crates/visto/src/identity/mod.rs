//! Turns a credential into a caller. Nothing else does.

mod account;
mod credential;
mod jwt;
mod mailer;
mod oidc;

use visto_core::{Code, Refusal, authority::Caller};
use visto_store::Store;

pub use self::{
    account::admit,
    credential::{Kind, issue, new_agent, rotate_agent, selector, verify, webhook_keys, webhook_secret},
    credential::{invite, issue_for, new_token},
    jwt::{GrantSource, Issuer, Keys},
    mailer::{Letter, Mailer},
    oidc::{Denial, Flow, Provider, ProviderSettings},
};

/// The ways to sign in to the inbox, besides a link from the command line.
#[derive(Default)]
pub struct SignIn {
    pub providers: Vec<Provider>,
    pub mailer: Option<Mailer>,
}

fn unauthenticated(detail: impl Into<String>) -> Refusal {
    Refusal::new(Code::Unauthenticated, detail)
}

/// Checks what came after `Bearer`: an agent's key, a person's token, or a token of the operator's application.
pub async fn authenticate(store: &Store, issuers: &[Issuer], bearer: Option<&str>) -> Result<Caller, Refusal> {
    let bearer = bearer
        .ok_or_else(|| unauthenticated("Send an agent's key or a person's token as `Authorization: Bearer …`."))?;
    if bearer.contains('.') {
        return jwt::verify(issuers, bearer).await.map(Caller::Person);
    }
    let caller = verify(store, bearer, &[Kind::Agent, Kind::Token]).await?;
    caller.ok_or_else(|| {
        unauthenticated("This key or token is not valid. It may have been replaced, or its owner removed.")
    })
}
