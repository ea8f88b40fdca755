//! The stages of a rotation. Each is one commit, and the database says which have been passed.

use visto_core::{Period, Timestamp};

use super::{
    chain::{Chain, Link, NEXT, announcement},
    follow::{LACKING, closure},
    plan::ENDED_BY_A_LEAK,
};
use crate::{Conflict, Error, KEY_CHECK, Result, Store, driver::Statement, put_setting, setting};

/// A node that lacks the key says so every second. One that has been silent for this long has stopped.
const OBJECTIONS_LAST: Period = Period::seconds(10);

fn overtaken(error: Error) -> Error {
    if matches!(error, Error::Conflict(_)) {
        return Error::Unusable(
            "another `visto key rotate` started in the meantime. Let it finish, and then check again".into(),
        );
    }
    error
}

impl Store {
    /// As it is written in the key file.
    pub fn current_key(&self) -> String {
        self.keys.last.lock().chain.current.clone()
    }

    pub fn has_had_key(&self, key: &str) -> bool {
        self.keys.last.lock().chain.has(key)
    }

    /// Asks the nodes to get `next` ready. Gives whether this is for a leak, which an earlier run may have said.
    pub async fn announce_key(&self, next: &str, is_leaked: bool) -> Result<bool> {
        self.follow_keys().await?;
        let is_leaked = is_leaked || self.keys.last.lock().state.announces_leak();
        let announce = put_setting(NEXT, announcement(next, is_leaked));
        self.write(vec![self.same_keys(), announce]).await.map_err(overtaken)?;
        self.follow_keys().await.map(|()| is_leaked)
    }

    /// The key files of the running nodes that lack the announced key.
    pub async fn files_lacking_key(&self) -> Result<Vec<String>> {
        let sql = "SELECT name, value, visto.now_ms() FROM visto.settings WHERE name LIKE ?1 ORDER BY name";
        let lacking = self.all(Statement::new(sql).bind(format!("{LACKING}%")), |mut row| {
            let (name, at, now): (String, String, Timestamp) = (row.next()?, row.next()?, row.next()?);
            let is_running = at.parse().is_ok_and(|at| now - OBJECTIONS_LAST < Timestamp(at));
            Ok(name.strip_prefix(LACKING).filter(|_| is_running).map(String::from))
        });
        Ok(lacking.await?.into_iter().flatten().collect())
    }

    /// Makes the announced key the current one. After a leak, the same commit ends every way in.
    pub async fn switch_key(&self, next: &str, is_leaked: bool) -> Result<()> {
        let (Chain { current, mut earlier }, lacks_next) = {
            let last = self.keys.last.lock();
            (last.chain.clone(), last.lacks_next || !last.state.announces(next))
        };
        if lacks_next || self.secret.ring().retiring().is_some() {
            return Err(overtaken(Error::Conflict(Conflict::Row)));
        }
        earlier.push(Link { key: current, retired_at: None, is_leaked });
        // A key opens the list of those before it.
        earlier.iter_mut().for_each(|link| link.is_leaked |= is_leaked);
        let announced = Statement::new("DELETE FROM visto.settings WHERE name = ?1 AND value = ?2").bind(NEXT);
        let mut statements = vec![
            announced.bind(announcement(next, is_leaked)).or(Conflict::Row),
            Statement::new("DELETE FROM visto.settings WHERE name LIKE ?1").bind(format!("{LACKING}%")),
        ];
        if is_leaked {
            let end = |table| Statement::new(format!("DELETE FROM visto.{table}")).heavy();
            statements.extend(ENDED_BY_A_LEAK.map(end));
        }
        self.replace_chain(&Chain { current: next.into(), earlier }, statements).await
    }

    /// Whether something can still be written under the retiring key.
    pub async fn is_old_key_open(&self) -> Result<bool> {
        Ok(setting(self.driver(), &self.closure_of_old_key()).await?.is_none())
    }

    /// Once this returns, nothing more is, so one pass over the tables finds all that there is to move.
    pub async fn close_old_key(&self) -> Result<()> {
        self.driver.write(vec![put_setting(&self.closure_of_old_key(), String::new())]).await?;
        self.await_earlier_writes().await
    }

    /// Follows the move. From here on, nothing under the old key is believed.
    pub async fn retire_old_key(&self) -> Result<()> {
        // Checkpoints name the earlier batches, so those stay as they are. This one vouches for them.
        self.append_empty_batch().await?;
        let (now, mut chain) = (self.now().await?, self.keys.last.lock().chain.clone());
        let Some(old) = chain.earlier.last_mut().filter(|old| old.retired_at.is_none()) else { return Ok(()) };
        old.retired_at = Some(now);
        self.replace_chain(&chain, Vec::new()).await
    }

    fn closure_of_old_key(&self) -> String {
        closure(self.secret.ring().generation().saturating_sub(1))
    }

    /// Fails a write if the keys are no longer as this process knows them.
    pub(super) fn same_keys(&self) -> Statement {
        let check = self.keys.last.lock().state.check.clone();
        let same = Statement::new("SELECT 1 FROM visto.settings WHERE name = ?1 AND value = ?2");
        same.bind(KEY_CHECK).bind(check).or(Conflict::Row)
    }

    async fn replace_chain(&self, chain: &Chain, mut statements: Vec<Statement>) -> Result<()> {
        let old = self.keys.last.lock().state.check.clone();
        let replace = Statement::new("UPDATE visto.settings SET value = ?3 WHERE name = ?1 AND value = ?2");
        statements.insert(0, replace.bind(KEY_CHECK).bind(old).bind(chain.to_check()?).or(Conflict::Row));
        statements.push(Self::renew_pause_edition());
        self.write_as_it_is(statements).await.map_err(overtaken)?;
        self.follow_keys().await
    }
}
