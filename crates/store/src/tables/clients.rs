//! The MCP clients that may act as an agent. Their tokens follow from the secret key, so none is stored.

use serde::{Deserialize, Serialize};
use visto_core::{Timestamp, authority::Agent, id::AgentId, json};

use super::keyed::{Keyed, if_intact};
use crate::{
    Conflict, Result, Store,
    driver::{Row, Statement},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub agent: AgentId,
    /// The agent's at the time of the consent. Replacing its key changes that, and so ends the connection.
    pub agent_salt: String,
    /// What the client calls itself.
    pub name: String,
    /// Where its code was sent.
    pub origin: String,
    /// Hashes of its OAuth id and of its redirect URI, and its PKCE challenge.
    pub client_id: String,
    pub redirect_uri: String,
    pub challenge: String,
    /// The administrator's name on record.
    pub allowed_by: String,
    pub allowed_at: Timestamp,
    /// The number of the grant that is good now: 0 for the code, and then one for each refresh token.
    pub turn: i64,
    pub renewed_at: Timestamp,
    pub expires_at: Timestamp,
}

impl Keyed for Client {
    const PURPOSE: &str = "client";
    const TABLE: &str = "clients";
    const COLUMNS: &[&str] = &["id", "agent"];
    const IS_CREDENTIAL: bool = true;

    fn columns(&self) -> Vec<&str> {
        vec![&self.id, self.agent.as_str()]
    }
}

const WITH_AGENTS: &str = "SELECT c.id, c.agent, c.record, g.id, g.name, g.record, visto.now_ms()
    FROM visto.clients c JOIN visto.agents g ON g.id = c.agent AND g.removed_at IS NULL";

pub(crate) fn drop_lapsed() -> Statement {
    Statement::new("DELETE FROM visto.clients WHERE expires_at <= (SELECT visto.now_ms())")
}

impl Store {
    pub async fn add_client(&self, client: &Client) -> Result<()> {
        let sql = "INSERT INTO visto.clients (id, agent, expires_at, record) VALUES (?1, ?2, ?3, ?4)";
        let insert = Statement::new(sql).bind(&*client.id).bind(client.agent.as_str()).bind(client.expires_at);
        self.write(vec![insert.bind(self.secret.to_record(Client::PURPOSE, client))]).await
    }

    /// Conflicts if it has been removed, or is no longer as `old`.
    pub async fn replace_client(&self, old: &Client, new: &Client) -> Result<()> {
        let sql = "UPDATE visto.clients SET expires_at = ?2, record = ?4 WHERE id = ?1 AND substr(record, 33) = ?3";
        let (before, after) = (json::to_bytes(old), self.secret.to_record(Client::PURPOSE, new));
        let update = Statement::new(sql).bind(&*old.id).bind(new.expires_at).bind(before).bind(after);
        self.write(vec![update.or(Conflict::Row)]).await
    }

    /// Conflicts if it is gone already.
    pub async fn remove_client(&self, id: &str) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.clients WHERE id = ?1").bind(id).or(Conflict::Row)]).await
    }

    /// All, or the one with this id, each with its agent and the time. Those that were altered are left out.
    pub async fn clients(&self, id: Option<&str>) -> Result<Vec<(Client, Agent, Timestamp)>> {
        let query = match id {
            Some(id) => Statement::new(format!("{WITH_AGENTS} WHERE c.id = ?1")).bind(id),
            None => Statement::new(WITH_AGENTS).heavy(),
        };
        let read = |row: &mut Row| -> Result<(Client, Agent, Timestamp)> {
            Ok((self.keyed(row)?, self.keyed(row)?, row.next()?))
        };
        Ok(self.all(query, |mut row| Ok(if_intact(read(&mut row)))).await?.into_iter().flatten().collect())
    }
}
