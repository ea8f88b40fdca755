//! How people get in: their invitations, and their accounts at OpenID providers and chat services.

use serde::{Deserialize, Serialize};
use visto_core::{
    Timestamp,
    authority::{Grant, Person},
    json,
};

use super::{
    credentials::{Credential, delete_credential},
    keyed::{Keyed, if_intact},
    people_index::{Terms, forget_account},
};
use crate::{Conflict, Result, Store, driver::Statement};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub issuer: String,
    pub subject: String,
    /// Its person's.
    pub email: String,
    /// What its groups gave when the provider last said.
    pub grants: Vec<Grant>,
    /// Which of the people who have had that address is its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succession: Option<u32>,
    /// The provider's name in the configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The address that the provider has for it, so that people can tell which account it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The grants lapse at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed_until: Option<Timestamp>,
    /// Encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
}

impl Account {
    /// One that gives no grants yet.
    pub fn of(person: &Person, issuer: &str, subject: &str) -> Self {
        let (email, succession) = (person.name().into(), person.id.succession());
        Self { issuer: issuer.into(), subject: subject.into(), email, succession, ..Self::default() }
    }

    /// A chat service's accounts have its name in place of a URL.
    pub fn is_at_provider(&self) -> bool {
        self.issuer.contains("://")
    }

    pub(super) fn terms(&self) -> Terms<'_> {
        Terms::of_grants(&self.email, &self.issuer, &self.grants)
    }

    pub fn is_confirmed(&self, now: Timestamp) -> bool {
        self.confirmed_until.is_some_and(|until| now < until)
    }
}

impl Keyed for Account {
    const PURPOSE: &str = "account";
    const TABLE: &str = "accounts";
    const COLUMNS: &[&str] = &["email", "issuer", "subject"];
    const IS_CREDENTIAL: bool = true;

    fn columns(&self) -> Vec<&str> {
        vec![&self.email, &self.issuer, &self.subject]
    }
}

fn delete_account(issuer: &str, email: &str) -> Statement {
    Statement::new("DELETE FROM visto.accounts WHERE issuer = ?1 AND email = ?2")
        .bind(issuer)
        .bind(email)
        .or(Conflict::Row)
}

impl Store {
    /// Adds `link`, with a `new` person or else in place of its owner's earlier links.
    /// Conflicts if the new person's address is taken, or if the owner has no open invitation.
    pub async fn invite(&self, link: &Credential, new: Option<&Person>) -> Result<()> {
        let on_owner = |sql| Statement::new(sql).bind(&*link.owner);
        let person = match new {
            Some(person) => on_owner(
                "INSERT INTO visto.people (email, record, invited_at) VALUES (?1, ?2, visto.now_ms()) ON CONFLICT DO NOTHING",
            )
            .bind(self.secret.to_record("person", person)),
            None => on_owner("UPDATE visto.people SET invited_at = visto.now_ms() WHERE email = ?1 AND invited_at IS NOT NULL"),
        };
        let earlier = on_owner("DELETE FROM visto.credentials WHERE owner = ?1 AND kind = ?2").bind(link.kind);
        let mut statements = vec![person.or(Conflict::Row), earlier, self.insert_credential(link).await?];
        statements.extend(new.into_iter().flat_map(|person| Terms::of_person(person).in_place_of(None)));
        self.write(statements).await
    }

    /// The addresses of those who were invited and have not signed in.
    pub async fn invited(&self) -> Result<Vec<String>> {
        self.all(Statement::new("SELECT email FROM visto.people WHERE invited_at IS NOT NULL"), |mut row| row.next())
            .await
    }

    /// Those of [`Self::invited`] who have no link that still works.
    pub async fn expired_invitations(&self) -> Result<Vec<String>> {
        let sql = "SELECT email FROM visto.people p WHERE invited_at IS NOT NULL AND NOT EXISTS (SELECT 1
            FROM visto.credentials c WHERE c.owner = p.email AND c.kind = 'link' AND c.expires_at > visto.now_ms())";
        self.all(Statement::new(sql), |mut row| row.next()).await
    }

    /// Ends an open invitation, with its link.
    pub async fn close_invitation(&self, email: &str) -> Result<()> {
        let sql = "UPDATE visto.people SET invited_at = NULL WHERE email = ?1 AND invited_at IS NOT NULL";
        let links = Statement::new("DELETE FROM visto.credentials WHERE owner = ?1 AND kind = 'link'").bind(email);
        match self.write(vec![Statement::new(sql).bind(email).or(Conflict::Row), links]).await {
            Err(crate::Error::Conflict(_)) => Ok(()),
            closed => closed,
        }
    }

    pub async fn account(&self, issuer: &str, subject: &str) -> Result<Option<Account>> {
        let sql = "SELECT email, issuer, subject, record FROM visto.accounts WHERE issuer = ?1 AND subject = ?2";
        self.first_keyed(Statement::new(sql).bind(issuer).bind(subject)).await
    }

    /// Those whose records are intact, by their people's addresses.
    pub async fn accounts_at(&self, issuer: &str) -> Result<Vec<Account>> {
        let sql = "SELECT email, issuer, subject, record FROM visto.accounts WHERE issuer = ?1 ORDER BY email";
        let mut rows = self.read(Statement::new(sql).bind(issuer).heavy()).await?;
        Ok(rows.iter_mut().filter_map(|row| if_intact(self.keyed(row))).collect())
    }

    /// Links an account in exchange for the credential `spent`, in place of its person's other one at that issuer.
    /// Conflicts if the credential is gone, or if the account is someone else's.
    pub async fn link_account(&self, account: &Account, spent: &str) -> Result<()> {
        let on_account = |sql| Statement::new(sql).bind(&*account.issuer).bind(&*account.subject).bind(&*account.email);
        let other = on_account("DELETE FROM visto.accounts WHERE issuer = ?1 AND subject <> ?2 AND email = ?3");
        let put = on_account(
            "INSERT INTO visto.accounts AS a (issuer, subject, email, record) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (issuer, subject) DO UPDATE SET record = ?4 WHERE a.email = ?3",
        );
        let put = put.bind(self.secret.to_record("account", account)).or(Conflict::Row);
        self.write(vec![delete_credential(spent).or(Conflict::Row), other, put]).await
    }

    /// Conflicts if the person has no account there.
    pub async fn unlink_account(&self, issuer: &str, email: &str) -> Result<()> {
        self.write(vec![delete_account(issuer, email)]).await
    }

    /// The same, and ends all of the person's sign-ins but the one whose selector is `kept`.
    pub async fn disconnect_account(&self, issuer: &str, email: &str, kept: &str) -> Result<()> {
        let sql = "DELETE FROM visto.credentials WHERE owner = ?1 AND kind = 'cookie' AND selector <> ?2";
        let sign_ins = Statement::new(sql).bind(email).bind(kept);
        self.write(vec![delete_account(issuer, email), forget_account(email, issuer), sign_ins]).await
    }

    /// Saves an account in place of `old`, and adds its person if they are new. Its provider is next asked at `due_at`.
    /// Conflicts if the account or the person is no longer as they were read.
    pub async fn save_account(
        &self,
        (old, new): (Option<&Account>, &Account),
        (person, is_new): (&Person, bool),
        due_at: Option<Timestamp>,
    ) -> Result<()> {
        let unchanged =
            Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 AND substr(record, 33) = ?2 /*FOR SHARE*/");
        let unchanged = unchanged.bind(person.name()).bind(json::to_bytes(person)).or(Conflict::Row);
        let person = if is_new { self.insert_person(person) } else { vec![unchanged] };
        self.write([person, self.put_account(old, new, due_at)].concat()).await
    }

    pub(super) fn put_account(
        &self,
        old: Option<&Account>,
        new: &Account,
        due_at: Option<Timestamp>,
    ) -> Vec<Statement> {
        let sql = match old {
            Some(_) => {
                "UPDATE visto.accounts SET email = ?1, record = ?4, due_at = ?5 WHERE issuer = ?2 AND subject = ?3 AND substr(record, 33) = ?6"
            }
            None => {
                "INSERT INTO visto.accounts (email, issuer, subject, record, due_at) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING"
            }
        };
        let record = self.secret.to_record("account", new);
        let put = new.columns().into_iter().fold(Statement::new(sql), Statement::bind).bind(record).bind(due_at);
        let put = old.map(json::to_bytes).into_iter().fold(put, Statement::bind).or(Conflict::Row);
        [vec![put], new.terms().in_place_of(old.map(Account::terms).as_ref())].concat()
    }
}
