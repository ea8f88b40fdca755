//! What is done to an SQLite database as a file, on connections of its own and beside a running server. All of it blocks.

use std::{
    fs::{
        File, {self},
    },
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags};
use visto_core::Timestamp;

use crate::{Error, RESTORED, Result};

const PATIENCE: Duration = Duration::from_secs(10);
/// A checkpoint holds up the server's writes while it waits for readers, so it waits briefly and comes again.
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(200);
const CHECKPOINT_TRIES: usize = 25;

fn connect(database: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

/// Copies the database as of one moment into the empty file `copy`, which will know that it is a backup.
pub fn back_up(database: &Path, copy: &Path, now: Timestamp) -> Result<()> {
    let name = copy.to_str().ok_or_else(|| Error::Unusable("the file's name is not UTF-8".into()))?;
    connect(database)?.execute("VACUUM INTO ?1", [name])?;
    let copy = connect(copy)?;
    copy.execute_batch("PRAGMA journal_mode = DELETE")?;
    copy.execute("INSERT OR REPLACE INTO settings (name, value) VALUES (?1, ?2)", [RESTORED, &now.0.to_string()])?;
    match copy.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?.as_str() {
        "ok" => Ok(()),
        damage => Err(Error::Corrupt(format!("the copy is damaged: {damage}"))),
    }
}

/// A backup that is put in a database's place may find that one's log beside it. SQLite would replay the log into the
/// backup and wreck it, so the log is moved away first. Gives where it went.
pub fn set_aside_foreign_log(database: &Path) -> std::io::Result<Option<PathBuf>> {
    let mut log = database.canonicalize()?.into_os_string();
    log.push("-wal");
    let has_log = || fs::metadata(&log).is_ok_and(|log| log.len() > 0);
    if !has_log() {
        return Ok(None);
    }
    // Under the lock and in this order, a log that another starting process has just begun is never taken for foreign.
    let mut file = File::open(database)?;
    file.lock()?;
    let mut header = [0; 72];
    // Byte 18 is 1 in a file that has no log of its own, and 68 starts the application's id.
    if !has_log() || file.read_exact(&mut header).is_err() || header[18] != 1 || header[68..] != *b"Vsto" {
        return Ok(None);
    }
    let aside = Path::new(&log).with_added_extension("replaced");
    fs::rename(&log, &aside).map(|()| Some(aside))
}

/// Writes the file anew from its rows. Deleting zeroes a row, but not the stray copies that SQLite leaves in the unused
/// parts of pages when it moves rows about. Other writers wait meanwhile.
pub fn rewrite(database: &Path) -> Result<()> {
    Ok(connect(database)?.execute_batch("VACUUM")?)
}

/// Folds the log into the file and empties it, since it holds earlier versions of pages.
pub fn empty_log(database: &Path) -> Result<()> {
    let connection = connect(database)?;
    connection.busy_timeout(CHECKPOINT_PATIENCE)?;
    for _ in 0..CHECKPOINT_TRIES {
        let is_busy: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if !is_busy {
            return Ok(());
        }
        std::thread::sleep(CHECKPOINT_PATIENCE);
    }
    Err(Error::Unavailable("a reader, such as a backup, keeps the log in use".into()))
}
