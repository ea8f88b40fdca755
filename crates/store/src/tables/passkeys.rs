//! The index of passkeys, and the name by which their challenges know this installation.

use visto_core::authority::Person;

use crate::{Conflict, Error, Result, Store, driver::Statement, setting};

const INSTALLATION: &str = "installation";

impl Store {
    /// It is random, and follows from no key. There is none until a passkey has been asked for.
    pub async fn installation(&self) -> Result<Option<String>> {
        setting(&*self.driver, INSTALLATION).await
    }

    /// Gives the name that holds, which is another node's if that came first.
    pub async fn name_installation(&self, name: &str) -> Result<String> {
        let insert = Statement::new("INSERT INTO visto.settings (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING");
        match self.write(vec![insert.bind(INSTALLATION).bind(name)]).await {
            Ok(()) | Err(Error::Conflict(_)) => self.installation().await?.ok_or(Error::Conflict(Conflict::Row)),
            Err(error) => Err(error),
        }
    }

    /// `new` is the person with the passkey. Conflicts if they are no longer as `old`, or the credential is anyone's.
    pub async fn add_passkey(&self, old: &Person, new: &Person, credential: &str, counter: u32) -> Result<()> {
        let sql = "INSERT INTO visto.passkeys (credential, email, counter) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        let insert = Statement::new(sql).bind(credential).bind(new.name()).bind(counter).or(Conflict::Row);
        self.write([self.update_person(old, new), vec![insert]].concat()).await
    }

    pub async fn passkey_owner(&self, credential: &str) -> Result<Option<String>> {
        let query = Statement::new("SELECT email FROM visto.passkeys WHERE credential = ?1").bind(credential);
        self.first(query).await?.map(|mut row| row.next()).transpose()
    }

    /// Conflicts if the counter has gone back, as that of a copied key does, or if the passkey has been disabled.
    pub async fn count_passkey_use(&self, credential: &str, counter: u32) -> Result<()> {
        let sql = "UPDATE visto.passkeys SET counter = ?2 WHERE credential = ?1 AND counter <= ?2";
        self.write(vec![Statement::new(sql).bind(credential).bind(counter).or(Conflict::Row)]).await
    }

    /// From here on it signs nothing. Its owner's sign-ins end too, but for the one whose selector is `kept`.
    pub async fn disable_passkey(&self, credential: &str, email: &str, kept: &str) -> Result<()> {
        let passkey = Statement::new("DELETE FROM visto.passkeys WHERE credential = ?1").bind(credential);
        let sql = "DELETE FROM visto.credentials WHERE owner = ?1 AND kind = 'cookie' AND selector <> ?2";
        self.write(vec![passkey, Statement::new(sql).bind(email).bind(kept)]).await
    }
}
