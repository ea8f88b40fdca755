//! People's API tokens, as their owners know them.

use visto_core::Timestamp;

use super::credentials::Credential;
use crate::{Conflict, Result, Store, driver::Statement};

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub selector: String,
    /// The command line need not give one.
    pub label: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub used_at: Option<Timestamp>,
}

impl Store {
    /// Conflicts if its owner is gone.
    pub async fn add_token(&self, token: &Credential, label: Option<&str>, end: Option<Timestamp>) -> Result<()> {
        let owner = Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 /*FOR SHARE*/").bind(&*token.owner);
        self.write(vec![owner.or(Conflict::Row), self.insert_labelled(token, label, end).await?]).await
    }

    /// Those that have not ended, oldest first.
    pub async fn tokens(&self, owner: &str) -> Result<Vec<Token>> {
        let sql = "SELECT selector, label, created_at, expires_at, used_at FROM visto.credentials
            WHERE owner = ?1 AND kind = 'token' AND (expires_at IS NULL OR expires_at > visto.now_ms()) ORDER BY created_at";
        let token = |mut row: crate::driver::Row| {
            let (selector, label, created_at) = (row.next()?, row.next()?, row.next()?);
            Ok(Token { selector, label, created_at, expires_at: row.next()?, used_at: row.next()? })
        };
        self.all(Statement::new(sql).bind(owner), token).await
    }

    pub async fn note_token_use(&self, selector: &str, at: Timestamp) -> Result<()> {
        let sql = "UPDATE visto.credentials SET used_at = ?2 WHERE selector = ?1 AND (used_at IS NULL OR used_at < ?2)";
        self.write(vec![Statement::new(sql).bind(selector).bind(at)]).await
    }
}
