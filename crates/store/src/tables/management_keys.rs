//! Management keys. They are credentials that no person or agent owns.

use visto_core::Timestamp;

use super::{
    credentials::{Credential, Seal, delete_credentials},
    keyed::if_intact,
};
use crate::{
    Conflict, Result, Store,
    driver::{Row, Statement},
};

/// One that works.
#[derive(Debug, Clone, PartialEq)]
pub struct ManagementKey {
    pub selector: String,
    pub owner: String,
    pub created_at: Timestamp,
    /// Set once it has been replaced.
    pub expires_at: Option<Timestamp>,
    pub used_at: Option<Timestamp>,
}

/// Selects what [`read`] takes, then `$more`, of the keys that `$rest` picks.
macro_rules! select_keys {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT selector, owner, created_at, expires_at, used_at",
            $more,
            " FROM visto.credentials WHERE kind = 'management' AND (expires_at IS NULL OR expires_at > visto.now_ms()) ",
            $rest
        )
    };
}

fn read(row: &mut Row) -> Result<ManagementKey> {
    let (selector, owner, created_at) = (row.next()?, row.next()?, row.next()?);
    Ok(ManagementKey { selector, owner, created_at, expires_at: row.next()?, used_at: row.next()? })
}

impl Store {
    /// This store, for writes that commit only if the key has not been removed.
    pub fn while_key_lasts(self, selector: &str) -> Self {
        let key = Statement::new("SELECT 1 FROM visto.credentials WHERE selector = ?1 /*FOR SHARE*/").bind(selector);
        Self { guards: vec![key.or(Conflict::Role)], ..self }
    }

    /// The key of this selector and the time, if its hash is the one that `hash_for` gives for its owner.
    pub async fn management_key(
        &self,
        selector: &str,
        hash_for: impl FnOnce(&str) -> String,
    ) -> Result<Option<(ManagementKey, Timestamp)>> {
        let sql = select_keys!(", visto.now_ms(), selector, kind, owner, hash, record", "AND selector = ?1");
        let Some(mut row) = self.first(Statement::new(sql).bind(selector)).await? else { return Ok(None) };
        let (key, now) = (read(&mut row)?, row.next()?);
        let seal = if_intact(self.keyed::<Seal>(&mut row));
        Ok(seal.and_then(|seal| seal.opened(self, hash_for, now)).map(|_| (key, now)))
    }

    /// By owner, and oldest first.
    pub async fn management_keys(&self) -> Result<Vec<ManagementKey>> {
        let sql = select_keys!("", "AND owner > 'key:' AND owner < 'key;' ORDER BY owner, created_at");
        self.all(Statement::new(sql), |mut row| read(&mut row)).await
    }

    /// Conflicts if its owner has one.
    pub async fn add_management_key(&self, key: &Credential) -> Result<()> {
        let free = Statement::new("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM visto.credentials WHERE owner = ?1)");
        self.write(vec![free.bind(&*key.owner).or(Conflict::Row), self.insert_credential(key).await?]).await
    }

    /// Adds `key`, and ends its owner's others by `until` at the latest. Conflicts if they have none.
    pub async fn replace_management_key(&self, key: &Credential, until: Timestamp) -> Result<()> {
        let sql =
            "UPDATE visto.credentials SET expires_at = ?2 WHERE owner = ?1 AND (expires_at IS NULL OR expires_at > ?2)";
        let end = Statement::new(sql).bind(&*key.owner).bind(until).or(Conflict::Row);
        self.write(vec![end, self.insert_credential(key).await?]).await
    }

    /// Conflicts if the owner has none.
    pub async fn remove_management_key(&self, owner: &str) -> Result<()> {
        self.write(vec![delete_credentials(owner).or(Conflict::Row)]).await
    }
}
