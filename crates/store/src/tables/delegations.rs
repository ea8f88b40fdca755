//! The index of delegations. A giver's record holds them, so a row here lends nothing by itself.

use visto_core::authority::Person;

use crate::{Result, Store, driver::Statement};

pub(crate) fn drop_ended() -> Statement {
    Statement::new("DELETE FROM visto.delegations WHERE ends_at <= (SELECT visto.now_ms())")
}

impl Store {
    /// Like [`Self::replace_person`], for a change to their delegations.
    pub async fn replace_delegations(&self, old: &Person, new: &Person) -> Result<()> {
        let mut statements = self.update_person(old, new);
        for ended in old.delegations.iter().filter(|one| new.delegations.iter().all(|kept| kept.id != one.id)) {
            statements.push(Statement::new("DELETE FROM visto.delegations WHERE id = ?1").bind(ended.id.as_str()));
        }
        for added in new.delegations.iter().filter(|one| old.delegations.iter().all(|had| had.id != one.id)) {
            let sql =
                "INSERT INTO visto.delegations (id, giver, stand_in, ends_at, tell_at) VALUES (?1, ?2, ?3, ?4, ?5)";
            let insert = Statement::new(sql).bind(added.id.as_str()).bind(new.name());
            statements
                .push(insert.bind(added.stand_in.listed().unwrap_or("")).bind(added.ends_at).bind(added.starts_at));
        }
        self.write(statements).await
    }

    /// The id and the stand-in of each delegation that has begun without their being told of what waits.
    pub async fn untold_stand_ins(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT id, stand_in FROM visto.delegations WHERE tell_at <= (SELECT visto.now_ms())";
        self.all(Statement::new(sql), |mut row| Ok((row.next()?, row.next()?))).await
    }

    pub async fn note_stand_in_told(&self, id: &str) -> Result<()> {
        self.write(vec![Statement::new("UPDATE visto.delegations SET tell_at = NULL WHERE id = ?1").bind(id)]).await
    }
}
