//! Visto's storage. It knows no rules: it commits the core's changes if their preconditions hold, and finds rows.
//!
//! SQL and row mapping are written once, in `tables`. A [`Driver`] runs them on SQLite or PostgreSQL.
//! This crate is internal, and its interface may change in any release.

pub mod capacity;
pub mod cipher;
mod copy;
pub mod driver;
mod error;
pub mod file;
mod history;
mod keys;
mod schema;
mod tables;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::RwLock;
use visto_core::{Period, Timestamp, pause::Pauses, secret::Secret};

pub use crate::{
    copy::{Progress, move_installation},
    error::{Conflict, Error, Result},
    history::{Cause, Head, HistoryFindings, MarkFiles, Reach, Upkeep},
    keys::{KeySource, Keys, Move},
    tables::{
        accounts::Account,
        audit::{Examined, Selection},
        browse::{Browse, Found, Shelf},
        calls::Call,
        cards::{PostRecord, Trouble},
        clients::Client,
        credentials::{Credential, Held},
        erasure::Cursor,
        feed::{Changed, Wanted},
        index::Facets,
        jobs::Job,
        journal::Entry,
        lists::{Audience, Filter},
        mailbox::Received,
        management_keys::ManagementKey,
        overview::Walked,
        people::Listing,
        people_index::Term,
        search::Place,
        tenants::{TenantRecord, TenantRow},
        tokens::Token,
    },
};
use crate::{
    driver::{Driver, Statement},
    history::{History, Item},
    keys::Known,
    tables::{readiness::Readiness, recent::Recent, tenants::Stamps},
};

const KEY_CHECK: &str = "key_check";
/// Set while this database must not be used. Its value says why.
const CLOSED: &str = "closed";
/// Set in a backup, and in any restored database until its open requests have been put in doubt.
const RESTORED: &str = "restored";

#[derive(Clone)]
pub struct Store {
    driver: Arc<dyn Driver>,
    secret: Secret,
    keys: Arc<Known>,
    /// Joins each write. See [`Store::recording`].
    entry: Option<Arc<(Statement, Item)>>,
    /// Leads each write. See [`Store::while_admin`].
    guards: Vec<Statement>,
    history: Arc<History>,
    tenant_stamps: Arc<Stamps>,
    pauses: Arc<RwLock<Arc<Pauses>>>,
    readiness: Arc<Readiness>,
    recent: Arc<Recent>,
}

impl Store {
    /// Whether the database is already tied to a secret key, so that a fresh key would be of no use.
    pub async fn has_key(driver: &dyn Driver) -> Result<bool> {
        Ok(setting(driver, KEY_CHECK).await?.is_some())
    }

    /// Whether `visto migrate` has left the database, or has yet to finish filling it.
    pub async fn is_closed(driver: &dyn Driver) -> Result<bool> {
        Ok(setting(driver, CLOSED).await?.is_some())
    }

    /// Ties a new database to `secret`, and refuses one that is tied to another.
    pub async fn open(driver: Arc<dyn Driver>, secret: Secret) -> Result<Self> {
        let keys = Keys::only(&*driver, secret).await?;
        Self::open_with(driver, keys, MarkFiles::default()).await
    }

    /// With keys that can be rotated, and files outside the database by which a later process notices a restore.
    pub async fn open_with(driver: Arc<dyn Driver>, keys: Keys, marks: MarkFiles) -> Result<Self> {
        let store = Self {
            driver,
            secret: keys.secret,
            keys: Arc::new(keys.known),
            entry: None,
            guards: Vec::new(),
            history: Arc::new(History::new(marks)),
            tenant_stamps: Arc::default(),
            pauses: Arc::default(),
            readiness: Arc::default(),
            recent: Arc::default(),
        };
        store.move_grants_to_accounts().await?;
        store.index_earlier_people().await?;
        store.find_root().await.map(|()| store)
    }

    pub fn driver(&self) -> &dyn Driver {
        &*self.driver
    }

    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// The database's clock.
    pub async fn now(&self) -> Result<Timestamp> {
        self.one(Statement::new("SELECT visto.now_ms()")).await?.next()
    }

    /// Drops lapsed credentials, clients and marks, and uploads that no revision has named for `unused_for`.
    pub async fn tidy(&self, unused_for: Period) -> Result<()> {
        let credentials = Statement::new("DELETE FROM visto.credentials WHERE expires_at <= (SELECT visto.now_ms())");
        let files = Statement::new("DELETE FROM visto.files WHERE unused_since <= (SELECT visto.now_ms()) - ?1");
        let ended = [
            tables::admin_changes::drop_unneeded_settings(),
            tables::admin_changes::drop_old_marks(),
            tables::attention::drop_old_marks(),
            tables::delegations::drop_ended(),
            tables::standing::drop_ended(),
            tables::clients::drop_lapsed(),
        ];
        self.write([credentials, files.bind(unused_for.0)].into_iter().chain(ended).collect()).await
    }

    async fn write(&self, mut statements: Vec<Statement>) -> Result<()> {
        statements.push(self.key_guard());
        match self.write_as_it_is(statements).await {
            // Callers take a conflict to be about their own rows.
            Err(Error::Conflict(Conflict::Key)) => {
                self.follow_keys().await?;
                Err(key_was_replaced())
            }
            written => written,
        }
    }

    /// For a write that brings its own guard against a key rotation.
    fn write_as_it_is(&self, mut statements: Vec<Statement>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            statements.splice(..0, self.guards.iter().cloned());
            statements.extend(self.entry.as_deref().map(|(insert, _)| insert.clone()));
            self.driver.write(statements).await.inspect_err(|error| self.readiness.note(error))?;
            if let Some((_, entry)) = self.entry.as_deref() {
                self.note_entry(entry.clone()).await;
            }
            Ok(())
        })
    }

    /// Gives rows that the keys at hand can check. Under a key that is too new, or that was retired while they were on
    /// their way, they would look altered.
    fn read(&self, statement: Statement) -> BoxFuture<'_, Result<Vec<driver::Row>>> {
        Box::pin(async move {
            let ring = self.secret.ring();
            let again = ring.retiring().map(|_| statement.clone());
            let rows = self.driver.read(statement).await?;
            self.catch_up_with_keys().await?;
            if self.secret.ring().retired() == ring.retired() {
                return Ok(rows);
            }
            self.driver.read(again.ok_or_else(key_was_replaced)?).await
        })
    }

    async fn first(&self, statement: Statement) -> Result<Option<driver::Row>> {
        Ok(self.read(statement).await?.into_iter().next())
    }

    async fn one(&self, statement: Statement) -> Result<driver::Row> {
        self.first(statement).await?.ok_or_else(|| Error::Corrupt("a query gave no row".into()))
    }

    async fn all<T>(&self, statement: Statement, map: impl FnMut(driver::Row) -> Result<T>) -> Result<Vec<T>> {
        self.read(statement).await?.into_iter().map(map).collect()
    }
}

fn key_was_replaced() -> Error {
    Error::Unavailable("its secret key has just been replaced".into())
}

fn put_setting(name: &str, value: String) -> Statement {
    let sql = "INSERT INTO visto.settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    Statement::new(sql).bind(name).bind(value)
}

async fn setting(driver: &dyn Driver, name: &str) -> Result<Option<String>> {
    let rows = driver.read(Statement::new("SELECT value FROM visto.settings WHERE name = ?1").bind(name)).await?;
    rows.into_iter().next().map(|mut row| row.next()).transpose()
}
