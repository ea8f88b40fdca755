//! MCP clients that act as an agent by OAuth: their codes, their access tokens and their refresh tokens.
//!
//! Each of those is a connection's seed and a number under a keyed hash, so none is stored and all end with its row. Only
//! the client has the seed, so the secret key and the database together do not give a token either.
//!
//! A code or a refresh token is good once. One that comes again was copied, and that ends the connection.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use visto_core::{
    Period, Refusal, Timestamp,
    authority::Agent,
    secret::{equal_in_constant_time, sha256},
    token::client::{Kind, Origin, mint, read},
};
use visto_store::{Client, Error};

use crate::{
    gate::Gate,
    journal::{EntryKind, ROUNDS, recording},
};

pub(crate) const CODE_LASTS: Period = Period::minutes(5);
const ACCESS_LASTS: Period = Period::hours(1);
/// Of a connection that is not used.
const REFRESH_LASTS: Period = Period::days(90);
/// Within this, the last refresh token gives the same answer again: that may have been lost, or two calls raced.
const RETRY_WINDOW: Period = Period::minutes(1);

/// What a client brings to the token endpoint.
pub enum ClientGrant<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: Option<&'a str> },
    Refresh(&'a str),
}

pub struct ClientTokens {
    pub access_token: String,
    pub lasts: Period,
    pub refresh_token: String,
}

pub(crate) fn connection_id(seed: &str) -> String {
    format!("cli_{}", &sha256(seed.as_bytes())[..32])
}

/// A connection lasts only as long as the key that its agent had when it was allowed.
pub(crate) fn is_live((client, agent, now): &(Client, Agent, Timestamp)) -> bool {
    let is_retiring = |(salt, until): &(String, Timestamp)| *salt == client.agent_salt && now < until;
    *now < client.expires_at
        && (agent.webhook_salt == client.agent_salt || agent.retiring_salts.iter().any(is_retiring))
}

impl ClientGrant<'_> {
    fn token(&self) -> (Kind, &str) {
        match self {
            Self::Code { code, .. } => (Kind::Code, code),
            Self::Refresh(token) => (Kind::Refresh, token),
        }
    }

    fn is_of(&self, client: &Client) -> bool {
        let Self::Code { verifier, redirect_uri, .. } = self else { return true };
        let challenge = URL_SAFE_NO_PAD.encode(hex::decode(sha256(verifier.as_bytes())).unwrap_or_default());
        equal_in_constant_time(challenge, &client.challenge)
            && redirect_uri.is_none_or(|uri| sha256(uri.as_bytes()) == client.redirect_uri)
    }
}

impl Gate {
    /// Tokens under a retired key work until their connection has been given new ones.
    async fn live_client(&self, origin: Origin<'_>) -> Result<Option<(Client, Agent, Timestamp)>, Refusal> {
        let found = self.store.clients(Some(&connection_id(origin.seed))).await?.into_iter().find(is_live);
        Ok(found.filter(|(client, ..)| origin.retired_at.is_none_or(|at| client.renewed_at <= at)))
    }

    /// The agent that an access token acts as, with the limits that it has at this moment.
    pub async fn identify_client(&self, token: &str) -> Result<Option<Agent>, Refusal> {
        let Some((Kind::Access, origin, end)) = read(self.secret(), token) else { return Ok(None) };
        let found = self.live_client(origin).await?.filter(|(_, _, now)| *now < Timestamp(end));
        Ok(found.map(|(client, agent, _)| Agent { client: Some(client.id), ..agent }))
    }

    /// Gives nothing if the grant is not good, or is not that of the client with this OAuth id.
    pub async fn redeem(&self, client_id: &str, grant: ClientGrant<'_>) -> Result<Option<ClientTokens>, Refusal> {
        let (wanted, token) = grant.token();
        let Some((_, origin, turn)) = read(self.secret(), token).filter(|(kind, ..)| *kind == wanted) else {
            return Ok(None);
        };
        for _ in 0..ROUNDS {
            let is_own = |client: &Client| client.client_id == sha256(client_id.as_bytes()) && grant.is_of(client);
            let Some((old, agent, now)) = self.live_client(origin).await?.filter(|(client, ..)| is_own(client)) else {
                return Ok(None);
            };
            if wanted == Kind::Refresh && turn + 1 == old.turn && now - old.renewed_at < RETRY_WINDOW {
                return Ok(Some(self.client_tokens(origin.seed, &old, now)));
            }
            // A later turn than the row's is genuine too: the database was restored.
            if turn < old.turn {
                tracing::warn!(
                    agent = agent.name,
                    client = old.id,
                    "an MCP client's spent {wanted} came again, so it is disconnected"
                );
                return self.end_client(&old.origin, &old, &agent).await.map(|()| None);
            }
            let new = Client { turn: turn + 1, renewed_at: now, expires_at: now + REFRESH_LASTS, ..old.clone() };
            match self.store.replace_client(&old, &new).await {
                Err(Error::Conflict(_)) => {}
                replaced => return Ok(replaced.map(|()| Some(self.client_tokens(origin.seed, &new, now)))?),
            }
        }
        Err(Refusal::unavailable("Other calls are renewing this token at the same time."))
    }

    fn client_tokens(&self, seed: &str, client: &Client, now: Timestamp) -> ClientTokens {
        let ring = self.secret().ring();
        ClientTokens {
            access_token: mint(&ring.current, Kind::Access, seed, (now + ACCESS_LASTS).0),
            lasts: ACCESS_LASTS,
            refresh_token: mint(&ring.current, Kind::Refresh, seed, client.turn),
        }
    }

    /// Whoever holds one of a connection's tokens may end it.
    pub async fn revoke_client(&self, token: &str) -> Result<(), Refusal> {
        let Some((Kind::Access | Kind::Refresh, origin, _)) = read(self.secret(), token) else { return Ok(()) };
        let Some((client, agent, _)) = self.live_client(origin).await? else { return Ok(()) };
        self.end_client(&client.origin, &client, &agent).await
    }

    async fn end_client(&self, by: &str, client: &Client, agent: &Agent) -> Result<(), Refusal> {
        let store = recording(self, by, EntryKind::ClientDisconnected, &agent.name, details(client));
        match store.remove_client(&client.id).await {
            Err(Error::Conflict(_)) => Ok(()),
            removed => Ok(removed?),
        }
    }
}

/// For the journal.
pub(crate) fn details(client: &Client) -> Vec<String> {
    vec![client.name.clone(), client.origin.clone(), client.id.clone()]
}
