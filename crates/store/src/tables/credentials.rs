//! Keys, tokens, sign-in links and sign-ins. Only a keyed hash of each is stored.

use visto_core::{Period, authority::Caller};

use crate::{Conflict, Result, Store, driver::Statement};

#[derive(Debug, Clone)]
pub struct Credential {
    /// The part of the credential by which it is looked up. It is no secret.
    pub selector: String,
    pub kind: &'static str,
    /// An agent's id or a person's email.
    pub owner: String,
    pub hash: String,
    pub lifetime: Option<Period>,
}

pub(super) fn insert_credential(credential: &Credential) -> Statement {
    let sql = "INSERT INTO visto.credentials (selector, kind, owner, hash, created_at, expires_at)
        VALUES (?1, ?2, ?3, ?4, visto.now_ms(), visto.now_ms() + ?5)";
    let insert = Statement::new(sql).bind(&*credential.selector).bind(credential.kind).bind(&*credential.owner);
    insert.bind(&*credential.hash).bind(credential.lifetime.map(|lifetime| lifetime.0))
}

pub(super) fn delete_credentials(owner: &str) -> Statement {
    Statement::new("DELETE FROM visto.credentials WHERE owner = ?1").bind(owner)
}

pub(super) fn delete_credential(selector: &str) -> Statement {
    Statement::new("DELETE FROM visto.credentials WHERE selector = ?1").bind(selector)
}

impl Store {
    /// Adds a person's credential, in exchange for the one named `spent` if given. Conflicts if either that or the
    /// person is gone.
    pub async fn add_credential(&self, credential: &Credential, spent: Option<&str>) -> Result<()> {
        let person =
            Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 /*FOR SHARE*/").bind(&*credential.owner);
        let mut statements = vec![person.or(Conflict::Row), insert_credential(credential)];
        statements.extend(spent.map(|selector| delete_credential(selector).or(Conflict::Row)));
        self.write(statements).await
    }

    pub async fn remove_credential(&self, selector: &str) -> Result<()> {
        self.write(vec![delete_credential(selector)]).await
    }

    /// The hash of a credential that has not lapsed, and its owner as they are now.
    pub async fn credential(&self, selector: &str) -> Result<Option<(String, Caller)>> {
        let sql = "SELECT c.hash, (SELECT record FROM visto.agents WHERE id = c.owner AND removed_at IS NULL),
                (SELECT record FROM visto.people WHERE email = c.owner)
            FROM visto.credentials c WHERE c.selector = ?1 AND (c.expires_at IS NULL OR c.expires_at > visto.now_ms())";
        let Some(mut row) = self.first(Statement::shared(sql).bind(selector)).await? else { return Ok(None) };
        Ok(match (row.next()?, row.next::<Option<Vec<u8>>>()?, row.next::<Option<Vec<u8>>>()?) {
            (hash, Some(agent), _) => Some((hash, Caller::Agent(self.read_record("agent", &agent)?))),
            (hash, _, Some(person)) => Some((hash, Caller::Person(self.read_record("person", &person)?))),
            _ => None,
        })
    }
}
