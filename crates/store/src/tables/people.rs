//! The gate's own list of people, by email in lower case.

use visto_core::authority::Person;

use super::credentials::delete_credentials;
use crate::{Conflict, Result, Store, driver::Statement};

impl Store {
    /// Conflicts if the address is taken.
    pub async fn add_person(&self, person: &Person) -> Result<()> {
        let insert = Statement::new("INSERT INTO visto.people (email, record) VALUES (?1, ?2) ON CONFLICT DO NOTHING");
        self.write(vec![insert.bind(person.name()).bind(self.secret.to_record("person", person)).or(Conflict::Row)])
            .await
    }

    /// Conflicts if the person is no longer as `old`, so a grant never undoes a revocation that raced it.
    pub async fn replace_person(&self, old: &Person, new: &Person) -> Result<()> {
        self.write(vec![self.update_person(old, new)]).await
    }

    pub(super) fn update_person(&self, old: &Person, new: &Person) -> Statement {
        let update =
            Statement::new("UPDATE visto.people SET record = ?3 WHERE email = ?1 AND record = ?2").bind(old.name());
        update.bind(self.secret.to_record("person", old)).bind(self.secret.to_record("person", new)).or(Conflict::Row)
    }

    /// Ends their tokens, links and sign-ins too. Conflicts if there is no such person.
    pub async fn remove_person(&self, email: &str) -> Result<()> {
        let remove = Statement::new("DELETE FROM visto.people WHERE email = ?1").bind(email).or(Conflict::Row);
        let accounts = Statement::new("DELETE FROM visto.accounts WHERE email = ?1").bind(email);
        self.write(vec![remove, delete_credentials(email), accounts]).await
    }

    pub async fn person(&self, email: &str) -> Result<Option<Person>> {
        Ok(self
            .records("person", Statement::new("SELECT record FROM visto.people WHERE email = ?1").bind(email))
            .await?
            .pop())
    }

    pub async fn people(&self) -> Result<Vec<Person>> {
        self.records("person", Statement::new("SELECT record FROM visto.people ORDER BY email")).await
    }
}
