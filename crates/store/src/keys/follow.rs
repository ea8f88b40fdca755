//! Opens a database's keys, and follows a rotation that another process carries out.
//!
//! The history's upkeep reads the keys' state four times a second in any case. A process that misses a rotation all the
//! same, because it was frozen or cut off, is stopped by the guard on its writes, and catches up before it checks a row.

use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;
use visto_core::secret::Secret;

use super::chain::{Chain, KeyState, first_check};
use crate::{
    CLOSED, Conflict, Error, KEY_CHECK, Result, Store,
    driver::{Driver, Statement},
    setting,
};

/// For this long after a change of keys, a write may still hold something that was signed before it.
const STRAGGLERS: Duration = Duration::from_secs(1);
/// A new key is announced for longer than this before anything is written under it.
const FRESH_FOR: Duration = Duration::from_secs(1);
const OBJECTION_INTERVAL: Duration = Duration::from_secs(1);
/// Leads the name of the setting by which a node says that it lacks the announced key.
pub(super) const LACKING: &str = "lacks next key:";

/// Where a process finds its keys.
pub trait KeySource: Send + Sync {
    /// All that it holds now. A new database is tied to the first.
    fn keys(&self) -> Vec<String>;

    /// Tells the operator which one this is.
    fn place(&self) -> String;
}

/// Keys that fit a database.
pub struct Keys {
    pub(crate) secret: Secret,
    pub(crate) known: Known,
}

pub(crate) struct Known {
    source: Option<Box<dyn KeySource>>,
    pub(super) last: Mutex<Last>,
    /// One reading at a time, so that an older one never follows a newer.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct Last {
    pub state: KeyState,
    pub chain: Chain,
    pub lacks_next: bool,
    objected_at: Option<Instant>,
    /// When the latest query began that showed this state.
    seen_at: Option<Instant>,
    /// The generation that this process wrote under before, and when it stopped.
    changed_over: Option<(usize, Instant)>,
}

impl Known {
    fn note_seen(&self, asked: Instant) {
        let mut last = self.last.lock();
        last.seen_at = last.seen_at.max(Some(asked));
    }
}

impl Keys {
    /// Ties a new database to the source's key, and refuses one whose key the source lacks.
    pub async fn unlock(driver: &dyn Driver, source: Box<dyn KeySource>) -> Result<Self> {
        let first = Secret::new(source.keys().first().ok_or(Error::WrongKey)?.as_bytes());
        let state = tie(driver, &first).await?;
        let chain = Chain::open(&state, &source.keys())?;
        Ok(Self::new(Secret::of(chain.ring(None)), Some(source), state, chain))
    }

    /// The same with one key, for a database that is never rotated.
    pub(crate) async fn only(driver: &dyn Driver, secret: Secret) -> Result<Self> {
        let state = tie(driver, &secret).await?;
        if state.check != Some(first_check(secret.first())) {
            return Err(Error::WrongKey);
        }
        Ok(Self::new(secret, None, state, Chain::default()))
    }

    fn new(secret: Secret, source: Option<Box<dyn KeySource>>, state: KeyState, chain: Chain) -> Self {
        // An announcement is left for the first look at the history to find, and to answer.
        let last = Mutex::new(Last { state: KeyState { next: None, ..state }, chain, ..Last::default() });
        Self { secret, known: Known { source, last, turn: Default::default() } }
    }

    pub fn secret(&self) -> &Secret {
        &self.secret
    }
}

async fn tie(driver: &dyn Driver, secret: &Secret) -> Result<KeyState> {
    if let Some(reason) = setting(driver, CLOSED).await? {
        return Err(Error::Unusable(reason));
    }
    while !Store::has_key(driver).await? {
        let insert = Statement::new("INSERT INTO visto.settings (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING");
        match driver.write(vec![insert.bind(KEY_CHECK).bind(first_check(secret.first()))]).await {
            // Under a stricter isolation, nodes that start together conflict here.
            Ok(_) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
    }
    KeyState::read(driver).await
}

/// The name of the setting that is there once nothing more may be written under this generation's key.
pub(super) fn closure(generation: usize) -> String {
    format!("closed key {generation}")
}

impl Store {
    /// Joins a write, which then fails if a rotation could already have passed its rows.
    pub(crate) fn key_guard(&self) -> Statement {
        let last = self.keys.last.lock();
        let before = last.changed_over.filter(|(_, at)| at.elapsed() < STRAGGLERS);
        let generation = before.map_or(last.chain.earlier.len(), |(generation, _)| generation);
        let sql = "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM visto.settings WHERE name = ?1)";
        Statement::shared(sql).bind(closure(generation)).or(Conflict::Key)
    }

    /// For a query that began at `asked`, and has brought the keys' state along. Gives whether its row can be read with
    /// the keys at hand.
    pub(crate) async fn keys_fit(&self, check: Option<String>, next: Option<String>, asked: Instant) -> Result<bool> {
        let (is_known, lacks_next) = {
            let last = self.keys.last.lock();
            (last.state == KeyState { check, next }, last.lacks_next)
        };
        if !is_known || lacks_next {
            self.follow_keys().await?;
        } else {
            self.keys.note_seen(asked);
        }
        Ok(is_known)
    }

    /// For rows that have just arrived. A node whose upkeep is late may lack the key that they are under.
    pub(crate) async fn catch_up_with_keys(&self) -> Result<()> {
        let arrived = Instant::now();
        let is_late = || self.keys.last.lock().seen_at.is_none_or(|seen| seen + FRESH_FOR < arrived);
        if self.has_keeper() && is_late() {
            let _turn = self.keys.turn.lock().await;
            if is_late() {
                Box::pin(self.take_up_keys()).await?;
            }
        }
        Ok(())
    }

    /// Takes up the keys that the database names now. Fails if this process lacks them.
    pub fn follow_keys(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _turn = self.keys.turn.lock().await;
            self.take_up_keys().await
        })
    }

    async fn take_up_keys(&self) -> Result<()> {
        let asked = Instant::now();
        let state = KeyState::read(self.driver()).await?;
        let (is_news, lacked_next, current) = {
            let last = self.keys.last.lock();
            (last.state != state, last.lacks_next, last.chain.current.clone())
        };
        if !is_news && !lacked_next {
            self.keys.note_seen(asked);
            return Ok(());
        }
        let source = self.keys.source.as_deref().ok_or(Error::WrongKey)?;
        let (mut held, place) = (source.keys(), source.place());
        held.push(current);
        let unfit = |problem: &str| Error::Unavailable(format!("its secret key has changed, and {problem}"));
        let chain = Chain::open(&state, &held).map_err(|_| unfit(&format!("the new one is not in {place}")))?;
        let next = held.iter().find(|key| state.announces(key));
        let (old, new) = (self.secret.ring(), Secret::of(chain.ring(next)));
        if new.ring().stage() < old.stage() || first_check(new.first()) != first_check(self.secret.first()) {
            return Err(unfit("not by a rotation. If you have restored a backup, restart this node with its key"));
        }
        let (is_announced, lacks_next) = (state.next.is_some(), state.next.is_some() && next.is_none());
        let must_answer = {
            let mut last = self.keys.last.lock();
            if chain.earlier.len() > old.generation() {
                last.changed_over = Some((old.generation(), Instant::now()));
            }
            self.secret.replace(chain.ring(next));
            (last.state, last.chain, last.lacks_next) = (state, chain, lacks_next);
            let is_due = !lacks_next || last.objected_at.is_none_or(|at| at.elapsed() >= OBJECTION_INTERVAL);
            if is_due {
                last.objected_at = lacks_next.then(Instant::now);
            }
            is_announced && is_due
        };
        self.keys.note_seen(asked);
        if lacks_next && is_news {
            tracing::warn!(file = place, "a key rotation is waiting for this key file to get the new key");
        }
        if must_answer {
            let _ = self.driver.write(vec![answer(&place, lacks_next)]).await.inspect_err(Error::log);
        }
        Ok(())
    }
}

fn answer(place: &str, lacks_next: bool) -> Statement {
    let sql = match lacks_next {
        true => {
            "INSERT INTO visto.settings (name, value) VALUES (?1, CAST(visto.now_ms() AS TEXT))
             ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        }
        false => "DELETE FROM visto.settings WHERE name = ?1",
    };
    Statement::new(sql).bind(format!("{LACKING}{place}"))
}
