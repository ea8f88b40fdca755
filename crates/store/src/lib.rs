//! Visto's storage. It knows no rules: it commits the core's changes if their preconditions hold, and finds rows.
//!
//! SQL and row mapping are written once, in `tables`. A [`Driver`] runs them on SQLite or PostgreSQL.
//! This crate is internal, and its interface may change in any release.

mod copy;
pub mod driver;
mod error;
pub mod file;
mod history;
mod schema;
mod tables;

use std::sync::Arc;

use parking_lot::RwLock;
use visto_core::{Period, Timestamp, pause::Pauses, secret::Secret};

pub use crate::{
    copy::{Progress, move_installation},
    error::{Conflict, Error, Result},
    history::{Cause, Head, HistoryFindings, MarkFiles, Reach, Upkeep},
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
        search::Place,
        tenants::{TenantRecord, TenantRow},
        tokens::Token,
    },
};
use crate::{
    driver::{Driver, Statement},
    history::{History, Item},
    tables::tenants::Stamps,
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
    /// Joins each write. See [`Store::recording`].
    entry: Option<Arc<(Statement, Item)>>,
    /// Leads each write. See [`Store::while_admin`].
    guards: Vec<Statement>,
    history: Arc<History>,
    tenant_stamps: Arc<Stamps>,
    pauses: Arc<RwLock<Arc<Pauses>>>,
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
        Self::open_with_marks(driver, secret, MarkFiles::default()).await
    }

    /// The same, with files outside the database by which a later process notices that it was restored.
    pub async fn open_with_marks(driver: Arc<dyn Driver>, secret: Secret, marks: MarkFiles) -> Result<Self> {
        if let Some(reason) = setting(&*driver, CLOSED).await? {
            return Err(Error::Unusable(reason));
        }
        let check = secret.hash("key check", &[]);
        while !Self::has_key(&*driver).await? {
            let insert = "INSERT INTO visto.settings (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            match driver.write(vec![Statement::new(insert).bind(KEY_CHECK).bind(&*check)]).await {
                // Under a stricter isolation, nodes that start together conflict here.
                Ok(_) | Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if setting(&*driver, KEY_CHECK).await? != Some(check) {
            return Err(Error::WrongKey);
        }
        let (history, tenant_stamps) = (Arc::new(History::new(marks)), Arc::default());
        let store =
            Self { driver, secret, entry: None, guards: Vec::new(), history, tenant_stamps, pauses: Arc::default() };
        store.move_grants_to_accounts().await?;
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
            tables::attention::drop_old_marks(),
            tables::delegations::drop_ended(),
            tables::standing::drop_ended(),
            tables::clients::drop_lapsed(),
        ];
        self.write([credentials, files.bind(unused_for.0)].into_iter().chain(ended).collect()).await
    }

    async fn write(&self, mut statements: Vec<Statement>) -> Result<()> {
        statements.splice(..0, self.guards.iter().cloned());
        statements.extend(self.entry.as_deref().map(|(insert, _)| insert.clone()));
        self.driver.write(statements).await?;
        if let Some((_, entry)) = self.entry.as_deref() {
            self.note_entry(entry.clone()).await;
        }
        Ok(())
    }

    async fn first(&self, statement: Statement) -> Result<Option<driver::Row>> {
        Ok(self.driver.read(statement).await?.into_iter().next())
    }

    async fn one(&self, statement: Statement) -> Result<driver::Row> {
        self.first(statement).await?.ok_or_else(|| Error::Corrupt("a query gave no row".into()))
    }

    async fn all<T>(&self, statement: Statement, map: impl FnMut(driver::Row) -> Result<T>) -> Result<Vec<T>> {
        self.driver.read(statement).await?.into_iter().map(map).collect()
    }
}

fn put_setting(name: &str, value: String) -> Statement {
    let sql = "INSERT INTO visto.settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    Statement::new(sql).bind(name).bind(value)
}

async fn setting(driver: &dyn Driver, name: &str) -> Result<Option<String>> {
    let rows = driver.read(Statement::new("SELECT value FROM visto.settings WHERE name = ?1").bind(name)).await?;
    rows.into_iter().next().map(|mut row| row.next()).transpose()
}
