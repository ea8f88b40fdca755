//! The encrypted tokens that the gate holds for other services, and whose turn it is to renew them.

use visto_core::{Period, Timestamp};

use crate::{Conflict, Result, Store, driver::Statement};

pub struct OAuthTokens {
    /// Zero, with nothing encrypted, until some are stored.
    pub version: i64,
    pub encrypted: String,
    pub held_until: Timestamp,
    pub now: Timestamp,
}

impl Store {
    pub async fn oauth_tokens(&self, id: &str) -> Result<OAuthTokens> {
        let sql = "SELECT version, encrypted, held_until, visto.now_ms() FROM visto.oauth_tokens WHERE id = ?1";
        Ok(match self.first(Statement::new(sql).bind(id)).await? {
            Some(mut row) => {
                OAuthTokens { version: row.next()?, encrypted: row.next()?, held_until: row.next()?, now: row.next()? }
            }
            None => {
                OAuthTokens { version: 0, encrypted: String::new(), held_until: Timestamp(0), now: self.now().await? }
            }
        })
    }

    /// Conflicts if the tokens are no longer of that version, or if it is another's turn.
    pub async fn take_oauth_turn(&self, id: &str, version: i64, holder: &str, turn: Period) -> Result<()> {
        let sql = "INSERT INTO visto.oauth_tokens AS t (id, version, holder, held_until, encrypted)
            VALUES (?1, ?2, ?3, visto.now_ms() + ?4, '')
            ON CONFLICT (id) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until
            WHERE t.version = excluded.version AND t.held_until <= visto.now_ms()";
        self.write(vec![Statement::new(sql).bind(id).bind(version).bind(holder).bind(turn.0).or(Conflict::Row)]).await
    }

    pub async fn end_oauth_turn(&self, id: &str, holder: &str) -> Result<()> {
        let sql = "UPDATE visto.oauth_tokens SET held_until = 0 WHERE id = ?1 AND holder = ?2";
        self.write(vec![Statement::new(sql).bind(id).bind(holder)]).await
    }

    /// Ends the turn too. Conflicts if the tokens are no longer of that version.
    pub async fn replace_oauth_tokens(&self, id: &str, version: i64, encrypted: &str) -> Result<()> {
        let sql = "UPDATE visto.oauth_tokens SET version = version + 1, held_until = 0, encrypted = ?3
            WHERE id = ?1 AND version = ?2";
        self.write(vec![Statement::new(sql).bind(id).bind(version).bind(encrypted).or(Conflict::Row)]).await
    }

    /// Takes the place of what is there, and of any renewal that is under way.
    pub async fn put_oauth_tokens(&self, id: &str, encrypted: &str) -> Result<()> {
        let sql =
            "INSERT INTO visto.oauth_tokens AS t (id, version, holder, held_until, encrypted) VALUES (?1, 1, '', 0, ?2)
            ON CONFLICT (id) DO UPDATE SET version = t.version + 1, held_until = 0, encrypted = excluded.encrypted";
        self.write(vec![Statement::new(sql).bind(id).bind(encrypted)]).await
    }
}
