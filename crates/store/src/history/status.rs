//! All that a round of upkeep asks of the database, as of one moment.

use tokio::time::Instant;
use visto_core::{Timestamp, secret::sha256};

use super::{batch::Head, marks::Seen, memory::Standing};
use crate::{Error, Result, Store, driver::Statement};

/// The setting that says where the database lives. A copy brings it along to where it is untrue.
pub(crate) const PLACE: &str = "place";

pub(super) struct Status {
    pub now: Timestamp,
    pub era: String,
    pub commits: i64,
    pub restored: Option<Timestamp>,
    pub place: Option<String>,
    /// The number and the hash of the newest batch's row, or 0.
    pub last: (i64, String),
    /// That batch, if it is intact.
    pub head: Option<Head>,
    root: Option<i64>,
    pub last_change: Option<Timestamp>,
    pub last_entry: Option<Timestamp>,
}

impl Status {
    /// No restore leads to this, since a batch commits together with the root and the first with the place.
    pub fn is_damaged(&self) -> bool {
        self.root != self.root() || (self.head.is_none() && (self.last.0 != 0 || self.place.is_some()))
    }

    pub fn root(&self) -> Option<i64> {
        self.head.as_ref().map(|head| head.at.0)
    }

    pub fn epoch(&self) -> Timestamp {
        self.head.as_ref().map(|head| head.epoch).unwrap_or_default()
    }

    pub fn seen(&self) -> Seen {
        let (number, hash) = self.last.clone();
        Seen { epoch: self.epoch(), number, hash, era: self.era.clone(), commits: self.commits }
    }
}

impl Store {
    pub(super) async fn status(&self) -> Result<Status> {
        let sql = "SELECT (SELECT value FROM visto.settings WHERE name = 'key_check'),
            (SELECT value FROM visto.settings WHERE name = 'next key'),
            visto.now_ms(), (SELECT era FROM visto.era), (SELECT max(number) FROM visto.commits),
            (SELECT value FROM visto.settings WHERE name = 'restored'),
            (SELECT value FROM visto.settings WHERE name = 'place'),
            (SELECT max(number) FROM visto.history), (SELECT record FROM visto.history ORDER BY number DESC LIMIT 1),
            (SELECT written_at FROM visto.history_index WHERE prefix = ''),
            (SELECT max(changed_at) FROM visto.requests), (SELECT max(at) FROM visto.journal)";
        let mut row = loop {
            let asked = Instant::now();
            let row = self.driver.read(Statement::new(sql)).await?.pop();
            let mut row = row.ok_or_else(|| Error::Corrupt("a query gave no row".into()))?;
            let unsettle = |_: &Error| self.history.memory.lock().standing = Standing::Unsettled;
            if self.keys_fit(row.next()?, row.next()?, asked).await.inspect_err(unsettle)? {
                break row;
            }
        };
        let (now, era, commits) = (row.next()?, row.next()?, row.next::<Option<i64>>()?.unwrap_or(0));
        let restored = row.next::<Option<String>>()?.map(|time| Timestamp(time.parse().unwrap_or(-1)));
        let (place, number) = (row.next()?, row.next::<Option<i64>>()?.unwrap_or(0));
        let record = row.next::<Vec<u8>>().ok();
        Ok(Status {
            now,
            era,
            commits,
            restored,
            place,
            last: (number, record.as_deref().map(sha256).unwrap_or_default()),
            head: record.and_then(|record| Head::read(number, &record, &self.secret)),
            root: row.next()?,
            last_change: row.next()?,
            last_entry: row.next()?,
        })
    }

    /// The hash of the batch with this number, which stands for the history up to it.
    pub async fn batch_hash(&self, number: i64) -> Result<Option<String>> {
        let row = self.first(Statement::new("SELECT record FROM visto.history WHERE number = ?1").bind(number)).await?;
        Ok(row.and_then(|mut row| row.next::<Vec<u8>>().ok()).as_deref().map(sha256))
    }
}
