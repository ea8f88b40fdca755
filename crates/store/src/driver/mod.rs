//! What differs between the databases: how statements run, and how nodes wake each other.
//!
//! A transaction is a list of statements handed over whole, so none is ever open across a network call.

mod place;
mod postgres;
mod sqlite;
mod statement;

use async_trait::async_trait;
use tokio::sync::mpsc;
use visto_core::Timestamp;

pub use self::{
    place::{Kinship, kinship},
    postgres::{Access, Postgres},
    sqlite::{Clock, Sqlite},
    statement::{FromValue, Row, Statement, Value},
};
pub use crate::schema::IfEarlier;
use crate::{Error, Result};

#[async_trait]
pub trait Driver: Send + Sync {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Commits all of the statements to disk, or none. A lone unguarded statement gives the rows that it returns.
    ///
    /// The statements must not depend on each other's effects, and no two may change the same row.
    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>>;

    /// Leaves the database tidy before the process ends. Nothing is lost if this is never called.
    async fn close(&self) {}

    /// The file that holds the database, if one does.
    fn file(&self) -> Option<&std::path::Path> {
        None
    }

    /// What tells the database from others on this machine, whatever is restored into it.
    async fn name(&self) -> Result<String> {
        Ok(String::new())
    }

    /// Where the database lives, for [`kinship`]. It fails while the database is being replaced.
    async fn place(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The number of this process's last commit, where commits are counted.
    fn commits(&self) -> i64 {
        0
    }

    /// A time before which every commit is visible. With one writer at a time, that is when one gets its turn.
    async fn settled(&self) -> Result<Timestamp> {
        let row = self.write(vec![Statement::new("SELECT visto.now_ms()")]).await?.pop();
        row.ok_or_else(|| Error::Corrupt("a query gave no row".into()))?.next()
    }

    /// Connects to the other nodes, if there can be any.
    fn peers(&self) -> Option<Peers> {
        None
    }
}

/// Carries short hints without spaces between nodes. Any of them may be lost.
pub struct Peers {
    pub outgoing: mpsc::Sender<String>,
    pub incoming: mpsc::Receiver<String>,
}
