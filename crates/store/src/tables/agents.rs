//! Agents. A removed one keeps its row, so that its requests can tell, and its name becomes free.

use visto_core::{Timestamp, authority::Agent, change::Lane, id::AgentId, json, request::State};

use super::{
    credentials::{Credential, delete_credentials},
    keyed::{Keyed, if_intact},
};
use crate::{Conflict, Result, Store, driver::Statement};

impl Keyed for Agent {
    const PURPOSE: &str = "agent";
    const TABLE: &str = "agents";
    const COLUMNS: &[&str] = &["id", "name"];

    fn columns(&self) -> Vec<&str> {
        vec![self.id.as_str(), &self.name]
    }
}

impl Store {
    /// Conflicts if the name is taken.
    pub async fn add_agent(&self, agent: &Agent, key: &Credential) -> Result<()> {
        let sql = "INSERT INTO visto.agents (id, name, record) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        let insert =
            Statement::new(sql).bind(agent.id.as_str()).bind(&*agent.name).bind(self.secret.to_record("agent", agent));
        self.write(vec![insert.or(Conflict::Row), self.insert_credential(key).await?]).await
    }

    /// Replaces the agent's record, adds `key`, and ends its other keys: at once, or by `until` at the latest.
    /// Conflicts if it has been removed, or is no longer as `old`.
    pub async fn rotate_agent(
        &self,
        old: &Agent,
        new: &Agent,
        key: &Credential,
        until: Option<Timestamp>,
    ) -> Result<()> {
        let id = old.id.as_str();
        let sql =
            "UPDATE visto.credentials SET expires_at = ?2 WHERE owner = ?1 AND (expires_at IS NULL OR expires_at > ?2)";
        let end = until.map_or_else(|| delete_credentials(id), |until| Statement::new(sql).bind(id).bind(until));
        self.write(vec![self.update_agent(old, new), end, self.insert_credential(key).await?]).await
    }

    /// Conflicts if it has been removed, or is no longer as `old`.
    pub async fn replace_agent(&self, old: &Agent, new: &Agent) -> Result<()> {
        self.write(vec![self.update_agent(old, new)]).await
    }

    fn update_agent(&self, old: &Agent, new: &Agent) -> Statement {
        let sql =
            "UPDATE visto.agents SET record = ?3 WHERE id = ?1 AND substr(record, 33) = ?2 AND removed_at IS NULL";
        let update = Statement::new(sql).bind(old.id.as_str()).bind(json::to_bytes(old));
        update.bind(self.secret.to_record("agent", new)).or(Conflict::Row)
    }

    /// How many requests would be withdrawn with each agent that has any, by its name.
    pub async fn open_requests_by_agent(&self) -> Result<Vec<(String, i64)>> {
        let sql =
            "SELECT a.name, w.requests FROM (SELECT agent, count(*) AS requests FROM visto.requests WHERE state IN ";
        let mut query = Statement::new(sql).heavy();
        query.push_list(State::WAITING.map(State::as_str));
        // The expression keeps a planner from walking the index of agents, through every request that there is.
        query.push(" GROUP BY agent || '', agent) w JOIN visto.agents a ON a.id = w.agent WHERE a.removed_at IS NULL");
        self.all(query, |mut row| Ok((row.next()?, row.next()?))).await
    }

    /// Ends its keys and drops its continuations, which nobody could receive any more.
    pub async fn remove_agent(&self, id: &AgentId) -> Result<()> {
        let remove =
            Statement::new("UPDATE visto.agents SET removed_at = visto.now_ms() WHERE id = ?1").bind(id.as_str());
        let jobs = Statement::new("DELETE FROM visto.jobs WHERE lane = ?1 OR lane LIKE ?2");
        let jobs = jobs.bind(Lane::Pull(id.clone()).to_string()).bind(Lane::Push(id.clone(), "%".into()).to_string());
        self.write(vec![remove, delete_credentials(id.as_str()), jobs]).await
    }

    pub async fn agent(&self, id: &AgentId) -> Result<Option<Agent>> {
        let sql = "SELECT id, name, record FROM visto.agents WHERE id = ?1 AND removed_at IS NULL";
        self.first_keyed(Statement::new(sql).bind(id.as_str())).await
    }

    /// The ids of all that have borne this name, if one is given.
    pub(super) async fn agents_named(&self, name: Option<&str>) -> Result<Option<Vec<String>>> {
        let Some(name) = name else { return Ok(None) };
        let ids = Statement::new("SELECT id FROM visto.agents WHERE name = ?1").bind(name).heavy();
        self.all(ids, |mut row| row.next()).await.map(Some)
    }

    /// Those whose records are intact.
    pub async fn agents(&self) -> Result<Vec<Agent>> {
        let query = Statement::new("SELECT id, name, record FROM visto.agents WHERE removed_at IS NULL ORDER BY name");
        Ok(self.all(query, |mut row| Ok(if_intact(self.keyed(&mut row)))).await?.into_iter().flatten().collect())
    }

    /// The names of those that have no key, as after a leak of the secret key.
    pub async fn keyless_agents(&self) -> Result<Vec<String>> {
        let sql = "SELECT a.name FROM visto.agents a WHERE a.removed_at IS NULL
            AND NOT EXISTS (SELECT 1 FROM visto.credentials c WHERE c.owner = a.id) ORDER BY a.name";
        self.all(Statement::new(sql).heavy(), |mut row| row.next()).await
    }

    /// By the row alone, so that an agent whose record was altered can still be removed.
    pub async fn agent_named(&self, name: &str) -> Result<Option<AgentId>> {
        let query = Statement::new("SELECT id FROM visto.agents WHERE name = ?1 AND removed_at IS NULL").bind(name);
        Ok(self.all(query, |mut row| row.next::<String>()).await?.first().and_then(|id| AgentId::parse(id)))
    }
}
