//! Consent to an MCP client's acting as an agent, and its end.

use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::{Agent, check_name},
    secret::sha256,
    token::client::{Kind, mint},
};
use visto_store::Client;

use super::{Admin, or_else, widening::Widening};
use crate::{
    clients::{CODE_LASTS, connection_id, details, is_live},
    journal::EntryKind,
};

/// What a client asked for, once that has been checked against its registration.
pub struct ClientRequest {
    pub client_id: String,
    pub name: String,
    pub redirect_uri: String,
    /// Of the redirect URI, as the administrator was shown it.
    pub origin: String,
    /// PKCE's, by S256.
    pub challenge: String,
}

fn no_such_client() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such client.")
}

impl Admin {
    /// Gives the code that the client exchanges for its tokens.
    pub async fn allow_client(&self, agent: &str, asked: &ClientRequest) -> Result<String, Refusal> {
        let (agent, now) = (self.agent(agent).await?, self.gate.now().await?);
        let seed = hex::encode(rand::random::<[u8; 16]>());
        // A client on the administrator's own machine may listen on another port the next time.
        let is_port = |(_, port): &(&str, &str)| asked.origin.starts_with("http:") && port.parse::<u16>().is_ok();
        let origin = asked.origin.rsplit_once(':').filter(is_port).map_or(&*asked.origin, |(host, _)| host).into();
        let widening = Widening::Client { agent: agent.name.clone(), client: asked.name.clone(), origin };
        let Some(cleared) = self.cleared_for(&widening).await? else { return Err(self.ask(&widening).await) };
        let client = Client {
            id: connection_id(&seed),
            agent: agent.id,
            agent_salt: agent.webhook_salt,
            name: asked.name.clone(),
            origin: asked.origin.clone(),
            client_id: sha256(asked.client_id.as_bytes()),
            redirect_uri: sha256(asked.redirect_uri.as_bytes()),
            challenge: asked.challenge.clone(),
            allowed_by: self.actor.1.clone(),
            allowed_at: now,
            turn: 0,
            renewed_at: now,
            expires_at: now + CODE_LASTS,
        };
        cleared.recording(EntryKind::ClientConnected, &agent.name, details(&client)).add_client(&client).await?;
        Ok(mint(&self.gate.secret().ring().current, Kind::Code, &seed, 0))
    }

    /// Oldest first.
    pub async fn clients(&self) -> Result<Vec<wire::ConnectedClient>, Refusal> {
        let show = |(client, agent, _): (Client, Agent, Timestamp)| wire::ConnectedClient {
            id: client.id,
            agent: agent.name,
            name: client.name,
            origin: client.origin,
            allowed_by: client.allowed_by,
            allowed_at: client.allowed_at.to_jiff(),
            renewed_at: client.renewed_at.to_jiff(),
        };
        let mut clients: Vec<_> = self.gate.store.clients(None).await?.into_iter().filter(is_live).map(show).collect();
        clients.sort_by_key(|client| client.allowed_at);
        Ok(clients)
    }

    /// Its tokens stop working at once. The requests that it made are the agent's, and stay.
    pub async fn disconnect_client(&self, id: &str) -> Result<(), Refusal> {
        check_name(id).map_err(|_| no_such_client())?;
        let (client, agent, _) = self.gate.store.clients(Some(id)).await?.pop().ok_or_else(no_such_client)?;
        let store = self.recording(EntryKind::ClientDisconnected, &agent.name, details(&client));
        store.remove_client(id).await.map_err(or_else(no_such_client()))
    }
}
