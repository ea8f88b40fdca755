//! What every handler shares.

use std::{ops::Deref, sync::Arc};

use tokio_util::sync::CancellationToken;
use visto_channels::Channels;
use visto_connect::{
    jwt::{self, Entrance, Issuer},
    mailer::Mailer,
    oidc::Provider,
    outbound::Outbound,
};
use visto_core::{Code, Refusal, authority::Caller};
use visto_gate::{
    CredentialKind, Gate,
    admin::Manager,
    capacity::{self, Account},
    split_public_url,
};

use crate::metrics::Metrics;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The gate, with the settings of one reading of the configuration. A reload makes a new one.
pub struct Site {
    pub gate: Arc<Gate>,
    pub metrics: Arc<Metrics>,
    pub channels: Arc<Channels>,
    pub public_url: String,
    pub cors_origins: Vec<String>,
    pub metrics_token: Option<String>,
    pub issuers: Vec<Issuer>,
    pub providers: Vec<Provider>,
    /// For the URLs by which MCP clients name themselves. It reaches only public addresses.
    pub for_strangers: Outbound,
    /// For sign-in links and invitations.
    pub mailer: Option<Arc<Mailer>>,
    /// Cancelled by a reload or a stop. That ends the streams which these settings let in.
    pub retired: CancellationToken,
}

#[derive(Clone)]
pub struct App(pub Arc<Site>);

impl Deref for App {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

impl App {
    pub(crate) fn origin(&self) -> &str {
        split_public_url(&self.public_url).0
    }

    /// The path of the public URL. It is empty, or starts with a slash and ends with none.
    pub(crate) fn prefix(&self) -> &str {
        split_public_url(&self.public_url).1
    }

    /// Checks what came after `Bearer`: an agent's key, a person's token, or a token of the operator's application.
    pub(crate) async fn authenticate(&self, bearer: Option<&str>) -> Result<Caller, Refusal> {
        let refuse = |detail| Refusal::new(Code::Unauthenticated, detail);
        let bearer =
            bearer.ok_or_else(|| refuse("Send an agent's key or a person's token as `Authorization: Bearer …`."))?;
        if bearer.contains('.') {
            return jwt::verify(&self.issuers, bearer).await.map(Caller::Person).inspect(capacity::identify);
        }
        let caller = self.gate.identify(bearer, &[CredentialKind::Agent, CredentialKind::Token]).await?;
        if caller.is_none() && self.gate.identify_manager(bearer).await?.is_some() {
            let detail = "A management key manages tenants, people and agents, and can do nothing else.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        caller.iter().for_each(capacity::identify);
        caller.ok_or_else(|| refuse("This key or token is not valid. It may have been replaced, or its owner removed."))
    }

    /// The same for a management key, or the token of someone who administers the installation or a tenant.
    pub(crate) async fn authenticate_manager(&self, bearer: Option<&str>) -> Result<Manager, Refusal> {
        match self.gate.identify_manager(bearer.unwrap_or("")).await? {
            Some(manager) => {
                Account::current().belongs_to(bearer);
                Ok(manager)
            }
            None => self.gate.manager(&self.authenticate(bearer).await?),
        }
    }

    /// The applications whose tokens can be exchanged for links, each with its issuer.
    pub(crate) fn entrances(&self) -> impl Iterator<Item = (&str, &Entrance)> {
        self.issuers.iter().filter_map(|issuer| Some((issuer.name.as_str(), issuer.entrance.as_ref()?)))
    }
}
