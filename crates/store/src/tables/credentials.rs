//! Keys, tokens, sign-in links and sign-ins. Only a keyed hash of each is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use visto_core::{
    Period, Timestamp,
    authority::{Agent, Caller},
    secret::equal_in_constant_time,
};

use super::keyed::{Keyed, if_intact};
use crate::{Conflict, Result, Store, driver::Statement, key_was_replaced};

#[derive(Debug, Clone)]
pub struct Credential {
    /// The part of the credential by which it is looked up. It is no secret.
    pub selector: String,
    pub kind: &'static str,
    /// An agent's id, a person's name, or `key:` and a management key's name.
    pub owner: String,
    pub hash: String,
    pub lifetime: Option<Period>,
}

/// A credential's record, which keeps it from being moved or prolonged in the database.
#[derive(Serialize, Deserialize)]
pub(super) struct Seal {
    selector: String,
    kind: String,
    owner: String,
    /// Its hash, hashed once more so that it is of no use in a row without a record.
    proof: String,
    /// The row may end it sooner.
    expires_at: Option<Timestamp>,
}

impl Keyed for Seal {
    const PURPOSE: &str = "credential";
    const TABLE: &str = "credentials";
    const COLUMNS: &[&str] = &["selector", "kind", "owner", "hash"];
    const IS_CREDENTIAL: bool = true;

    fn columns(&self) -> Vec<&str> {
        vec![&self.selector, &self.kind, &self.owner, &self.proof]
    }
}

impl Seal {
    /// Its owner, if `hash_for` gives its hash for them and it has not ended.
    pub(super) fn opened(self, store: &Store, hash_for: impl FnOnce(&str) -> String, now: Timestamp) -> Option<String> {
        let is_right = equal_in_constant_time(&self.proof, store.proof(&hash_for(&self.owner)));
        (is_right && self.expires_at.is_none_or(|end| now < end)).then_some(self.owner)
    }
}

/// A valid credential, and its owner as they are now.
pub struct Held {
    pub caller: Caller,
    pub expires_at: Option<Timestamp>,
    /// The last use on record.
    pub used_at: Option<Timestamp>,
    pub now: Timestamp,
}

pub(super) fn delete_credentials(owner: &str) -> Statement {
    Statement::new("DELETE FROM visto.credentials WHERE owner = ?1").bind(owner)
}

pub(super) fn delete_credential(selector: &str) -> Statement {
    Statement::new("DELETE FROM visto.credentials WHERE selector = ?1").bind(selector)
}

impl Store {
    pub(super) async fn insert_credential(&self, credential: &Credential) -> Result<Statement> {
        self.insert_labelled(credential, None, None).await
    }

    /// `end` takes the place of its lifetime.
    pub(super) async fn insert_labelled(
        &self,
        credential: &Credential,
        label: Option<&str>,
        end: Option<Timestamp>,
    ) -> Result<Statement> {
        let Credential { selector, kind, owner, hash, lifetime } = credential.clone();
        let now = self.now().await?;
        let expires_at = end.or(lifetime.map(|lifetime| now + lifetime));
        let seal = Seal { selector, kind: kind.into(), owner, proof: self.proof(&hash), expires_at };
        let sql = "INSERT INTO visto.credentials (selector, kind, owner, hash, label, created_at, expires_at, record)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let insert = seal.columns().into_iter().fold(Statement::new(sql), Statement::bind);
        Ok(insert.bind(label).bind(now).bind(expires_at).bind(self.secret.to_record(Seal::PURPOSE, &seal)))
    }

    fn proof(&self, hash: &str) -> String {
        self.secret.hash("credential proof", &[hash.as_bytes()])
    }

    /// Gives a record to each credential that 0.1.0 made, for a key rotation, and gives how many there were. Once the
    /// first key is not trusted, such a row can be anyone's work.
    pub(crate) async fn seal_early_credentials(&self) -> Result<u64> {
        let ring = self.secret.ring();
        if ring.retiring().is_some_and(|old| old.is_leaked) {
            return self
                .write(vec![Statement::new("DELETE FROM visto.credentials WHERE record IS NULL")])
                .await
                .map(|()| 0);
        }
        let sql = "SELECT selector, kind, owner, hash, expires_at FROM visto.credentials WHERE record IS NULL";
        let mut updates = Vec::new();
        for mut row in self.read(Statement::new(sql).heavy()).await?.into_iter().filter(|_| ring.trusts_first()) {
            let read = (row.next(), row.next(), row.next(), row.next::<String>(), row.next());
            let (Ok(selector), Ok(kind), Ok(owner), Ok(hash), Ok(expires_at)) = read else { continue };
            let seal = Seal { selector, kind, owner, proof: self.proof(&hash), expires_at };
            let sql = "UPDATE visto.credentials SET hash = ?2, record = ?3 WHERE selector = ?1 AND record IS NULL";
            let update = Statement::new(sql).bind(&*seal.selector).bind(&*seal.proof);
            updates.push(update.bind(self.secret.to_record(Seal::PURPOSE, &seal)));
        }
        for update in &updates {
            self.write(vec![update.clone()]).await?;
        }
        Ok(updates.len() as u64)
    }

    /// Adds a person's credential, in exchange for the one named `spent` if given. Conflicts if either that or the
    /// person is gone.
    pub async fn add_credential(&self, credential: &Credential, spent: Option<&str>) -> Result<()> {
        let person =
            Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 /*FOR SHARE*/").bind(&*credential.owner);
        let mut statements = vec![person.or(Conflict::Row), self.insert_credential(credential).await?];
        statements.extend(spent.map(|selector| delete_credential(selector).or(Conflict::Row)));
        self.write(statements).await
    }

    pub async fn remove_credential(&self, selector: &str) -> Result<()> {
        self.write(vec![delete_credential(selector)]).await
    }

    /// The credential of this selector, if it has not ended and its hash is the one that `hash_for` gives for its owner.
    pub async fn credential(&self, selector: &str, hash_for: impl FnOnce(&Caller) -> String) -> Result<Option<Held>> {
        let sql = "SELECT c.hash, c.expires_at, c.used_at, c.selector, c.kind, c.owner, c.hash, c.record, g.id, g.name, g.record,
                visto.now_ms(), (SELECT max(d.ends_at) FROM visto.delegations d WHERE d.stand_in = p.email),
                p.email, p.record, a.email, a.issuer, a.subject, a.record
            FROM visto.credentials c LEFT JOIN visto.agents g ON g.id = c.owner AND g.removed_at IS NULL
                LEFT JOIN visto.people p ON p.email = c.owner LEFT JOIN visto.accounts a ON a.email = p.email
            WHERE c.selector = ?1";
        let mut rows = self.read(Statement::shared(sql).bind(selector)).await?;
        // There is a row for each of a person's accounts, and all begin alike.
        let Some((first, others)) = rows.split_first_mut() else { return Ok(None) };
        let (stored, expires_at, used_at): (String, Option<Timestamp>, _) =
            (first.next()?, first.next()?, first.next()?);
        let (ring, seal) = (self.secret.ring(), self.keyed_if_any::<Seal>(first));
        // Its holder must not be told that it has ended because this node is behind. Another call may catch up first.
        if seal.is_err() && self.follow_keys().await.map(|()| !Arc::ptr_eq(&ring, &self.secret.ring()))? {
            return Err(key_was_replaced());
        }
        let Some(seal) = if_intact(seal).filter(|seal| seal.is_some() || self.secret.ring().trusts_first()) else {
            return Ok(None);
        };
        let agent = self.keyed_if_any::<Agent>(first)?;
        others.iter_mut().for_each(|row| row.catch_up_with(first));
        let (now, caller) = match agent {
            Some(agent) => (first.next()?, Caller::Agent(agent)),
            None => match self.listing_from(rows)? {
                Some(listing) => (listing.now, Caller::Person(self.with_mandates(listing).await?)),
                None => return Ok(None),
            },
        };
        let expires_at = expires_at.into_iter().chain(seal.as_ref().and_then(|seal| seal.expires_at)).min();
        let hash = hash_for(&caller);
        let is_right = equal_in_constant_time(stored, if seal.is_some() { self.proof(&hash) } else { hash });
        Ok((is_right && expires_at.is_none_or(|end| now < end)).then_some(Held { caller, expires_at, used_at, now }))
    }

    /// Whether a credential that was valid still is.
    pub async fn has_credential(&self, selector: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM visto.credentials WHERE selector = ?1 AND (expires_at IS NULL OR expires_at > visto.now_ms())";
        Ok(self.first(Statement::shared(sql).bind(selector)).await?.is_some())
    }
}
