//! Copies the database as of one moment.

use std::{
    fs::File,
    io::{Seek, SeekFrom, Write},
    path::Path,
};

use rusqlite::{Connection, OpenFlags, backup::StepResult};

use super::{connect, connect_with, unavailable};
use crate::{Error, RESTORED, Result};

/// It makes no other file, not even a journal.
const PLAINLY: &str = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";

/// An empty file that SQLite has open, so that it no longer needs a name.
pub struct Backup {
    filler: Connection,
    marker: Connection,
}

impl Backup {
    pub fn open(empty: &Path) -> Result<Self> {
        let open = || connect_with(empty, "nolock=1", OpenFlags::SQLITE_OPEN_READ_WRITE);
        let (filler, marker) = (open()?, open()?);
        filler.execute_batch(PLAINLY)?;
        Ok(Self { filler, marker })
    }

    /// Fills `file`, which is the one that was opened. The copy will know that it is a backup.
    pub fn fill(self, mut file: &File, database: &Path) -> Result<()> {
        let (Self { mut filler, marker }, source) = (self, connect(database)?);
        if rusqlite::backup::Backup::new(&source, &mut filler)?.step(-1)? != StepResult::Done {
            return Err(Error::Unavailable("the database is locked".into()));
        }
        drop(filler);
        // These two bytes say that the file has no log of its own.
        file.seek(SeekFrom::Start(18)).and_then(|_| file.write_all(&[1, 1])).map_err(unavailable)?;
        marker.execute_batch(PLAINLY)?;
        marker.execute("INSERT OR REPLACE INTO settings (name, value) VALUES (?1, 'backup')", [RESTORED])?;
        match marker.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?.as_str() {
            "ok" => Ok(()),
            damage => Err(Error::Corrupt(format!("the copy is damaged: {damage}"))),
        }
    }
}
