//! The history tells a restore from an alteration, and keeps up with a backlog.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use futures_util::future::{BoxFuture, join_all, try_join_all};
use parking_lot::Mutex;
use visto_core::{request::Verdict, secret::Secret};
use visto_store::{
    Error, Keys, MarkFiles, Reach, Result, Store,
    driver::{Driver, Row, Statement},
};

use crate::fixture::{BothKeys, Fixture, proposal};

crate::on_both_databases!(a_row_that_a_restore_puts_back_during_its_read_is_not_taken_for_altered);

/// Answers the second and third read of a request with the row that the first found.
struct PutBack {
    driver: Arc<dyn Driver>,
    earlier: Mutex<Vec<Vec<Row>>>,
    meanwhile: Mutex<Option<BoxFuture<'static, ()>>>,
}

#[async_trait]
impl Driver for PutBack {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        if !statement.sql.ends_with("visto.requests r WHERE r.id = ?1") {
            return self.driver.read(statement).await;
        }
        let meanwhile = self.meanwhile.lock().take();
        if let Some(meanwhile) = meanwhile {
            meanwhile.await;
        }
        if self.earlier.lock().is_empty() {
            let copies = try_join_all((0..3).map(|_| self.driver.read(statement.clone()))).await?;
            *self.earlier.lock() = copies;
        }
        Ok(self.earlier.lock().pop().unwrap())
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.driver.write(statements).await
    }
}

async fn a_row_that_a_restore_puts_back_during_its_read_is_not_taken_for_altered(fixture: Fixture) {
    let driver = Arc::new(PutBack { driver: fixture.driver.clone(), earlier: vec![].into(), meanwhile: None.into() });
    let store = Store::open(driver.clone(), Secret::new(b"test")).await.unwrap();
    let pending = fixture.pending(proposal("a")).await;
    store.request(&pending.id).await.unwrap().unwrap();
    store.commit(&fixture.deciding(&pending, Verdict::Approve).await).await.unwrap();
    store.keep_up(Reach::Own).await.unwrap();
    let read = store.request(&pending.id).await.map(drop);
    assert!(matches!(read, Err(Error::Corrupt(_))), "{read:?}");

    let upkeep = store.clone();
    *driver.meanwhile.lock() = Some(Box::pin(async move {
        upkeep.begin_restoration().await.unwrap();
        assert!(upkeep.keep_up(Reach::Own).await.unwrap().restoration.is_some());
    }));
    let read = store.request(&pending.id).await.map(drop);
    assert!(matches!(read, Err(Error::Unavailable(_))), "{read:?}");
}

/// Notes the first line of the only mark in its folder, at each write.
struct Watching(Arc<dyn Driver>, PathBuf, Mutex<Vec<String>>);

impl Watching {
    fn first_line(&self) -> Option<String> {
        let mark = fs::read_dir(&self.1).unwrap().next()?.unwrap().path();
        BufReader::new(File::open(mark).unwrap()).lines().next().transpose().unwrap()
    }
}

#[async_trait]
impl Driver for Watching {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        self.0.read(statement).await
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.2.lock().extend(self.first_line());
        self.0.write(statements).await
    }
}

/// The mark lists all that is pending, so a rewrite for each batch would take quadratic time.
#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_rewrites_the_mark_once() {
    let (fixture, folder) = (Fixture::sqlite().await, tempfile::tempdir().unwrap());
    let driver = Arc::new(Watching(fixture.driver.clone(), folder.path().into(), Mutex::default()));
    let keys = Keys::unlock(&*driver, Box::new(BothKeys)).await.unwrap();
    let marks = MarkFiles { folders: vec![folder.path().into()], ..MarkFiles::default() };
    let store = Store::open_with(driver.clone(), keys, marks).await.unwrap();
    store.keep_up(Reach::Own).await.unwrap();
    let propose = async |key: u32| store.commit(&fixture.proposing(proposal(&key.to_string())).await).await.unwrap();
    join_all((0..2100).map(propose)).await;

    let before = driver.first_line().unwrap();
    store.keep_up(Reach::Own).await.unwrap();
    assert_eq!(store.history_head().await.unwrap().unwrap().number, 2, "that was no backlog");
    assert!(driver.2.lock().iter().all(|line| *line == before));
    assert_ne!(driver.first_line().unwrap(), before);
}
