//! How people get in: their invitations, and their accounts at OpenID providers and chat services.

use serde::{Deserialize, Serialize};
use visto_core::authority::{Grant, Person};

use super::credentials::{Credential, delete_credential, insert_credential};
use crate::{Conflict, Result, Store, driver::Statement};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub issuer: String,
    pub subject: String,
    pub email: String,
    /// Those of the person's grants that they hold only through this account's groups.
    pub grants: Vec<Grant>,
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
        self.write(vec![person.or(Conflict::Row), earlier, insert_credential(link)]).await
    }

    /// The addresses of those who were invited and have not signed in.
    pub async fn invited(&self) -> Result<Vec<String>> {
        self.all(Statement::new("SELECT email FROM visto.people WHERE invited_at IS NOT NULL"), |mut row| row.next())
            .await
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
        let query = Statement::new("SELECT record FROM visto.accounts WHERE issuer = ?1 AND subject = ?2");
        let found: Vec<Account> = self.records("account", query.bind(issuer).bind(subject)).await?;
        Ok(found.into_iter().find(|account| account.issuer == issuer && account.subject == subject))
    }

    pub async fn accounts_of(&self, email: &str) -> Result<Vec<Account>> {
        self.records("account", Statement::new("SELECT record FROM visto.accounts WHERE email = ?1").bind(email)).await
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
        let unlink = Statement::new("DELETE FROM visto.accounts WHERE issuer = ?1 AND email = ?2");
        self.write(vec![unlink.bind(issuer).bind(email).or(Conflict::Row)]).await
    }

    /// Saves an account with its person, who is new if there is no `old`. Conflicts if the person has changed, or if
    /// the account is someone else's.
    pub async fn save_account(&self, account: &Account, old: Option<&Person>, new: &Person) -> Result<()> {
        let person = match old {
            Some(old) => self.update_person(old, new),
            None => Statement::new("INSERT INTO visto.people (email, record) VALUES (?1, ?2) ON CONFLICT DO NOTHING")
                .bind(new.name())
                .bind(self.secret.to_record("person", new))
                .or(Conflict::Row),
        };
        let sql = "INSERT INTO visto.accounts AS a (issuer, subject, email, record) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (issuer, subject) DO UPDATE SET record = ?4 WHERE a.email = ?3";
        let put = Statement::new(sql).bind(&*account.issuer).bind(&*account.subject).bind(&*account.email);
        self.write(vec![person, put.bind(self.secret.to_record("account", account)).or(Conflict::Row)]).await
    }
}
