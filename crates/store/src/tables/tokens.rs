//! People's API tokens, as their owners know them.

use visto_core::Timestamp;

use super::credentials::Credential;
use crate::{Conflict, Result, Store, driver::Statement};

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub selector: String,
    /// None if it was made on the command line.
    pub label: Option<String>,
    pub created_at: Timestamp,
}

impl Store {
    /// Conflicts if its owner is gone.
    pub async fn add_token(&self, token: &Credential, label: &str) -> Result<()> {
        let owner = Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 /*FOR SHARE*/").bind(&*token.owner);
        self.write(vec![owner.or(Conflict::Row), self.insert_labelled(token, Some(label)).await?]).await
    }

    /// Oldest first.
    pub async fn tokens(&self, owner: &str) -> Result<Vec<Token>> {
        let sql = "SELECT selector, label, created_at FROM visto.credentials WHERE owner = ?1 AND kind = 'token' ORDER BY created_at";
        let token = |mut row: crate::driver::Row| {
            Ok(Token { selector: row.next()?, label: row.next()?, created_at: row.next()? })
        };
        self.all(Statement::new(sql).bind(owner), token).await
    }
}
