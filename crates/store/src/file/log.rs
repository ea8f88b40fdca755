//! SQLite's write-ahead log.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags};

use super::{connect, connect_with};
use crate::{Error, Result};

/// A checkpoint holds up the server's writes while it waits for readers, so it waits briefly and comes again.
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(200);
const CHECKPOINT_TRIES: usize = 25;
const ASIDE: &str = "replaced";

fn log_of(database: &Path) -> io::Result<PathBuf> {
    let mut log = database.canonicalize()?.into_os_string();
    log.push("-wal");
    Ok(log.into())
}

/// A copy that is put in a database's place may find that one's log beside it. SQLite would replay the log into the
/// copy and wreck it, so the log is moved away first. Gives where it went.
pub fn set_aside_foreign_log(database: &Path) -> io::Result<Option<PathBuf>> {
    let log = log_of(database)?;
    let has_log = || fs::metadata(&log).is_ok_and(|log| log.len() > 0);
    if !has_log() {
        return Ok(None);
    }
    // Under the lock and in this order, a log that another starting process has just begun is never taken for foreign.
    let mut file = File::open(database)?;
    file.lock()?;
    let mut header = [0; 72];
    // Byte 18 is 1 in a file that has no log of its own, and 68 starts the application's id.
    let is_ours = has_log() && file.read_exact(&mut header).is_ok() && header[68..] == *b"Vsto";
    if !is_ours || (header[18] != 1 && has_gap(database, &log) != Some(true)) {
        return Ok(None);
    }
    let aside = log.with_added_extension(ASIDE);
    fs::rename(&log, &aside).map(|()| Some(aside))
}

pub(super) fn drop_foreign_log(database: &Path) -> io::Result<()> {
    let aside = log_of(database)?.with_added_extension(ASIDE);
    if aside.exists() { fs::remove_file(aside) } else { Ok(()) }
}

/// Whether commits are missing between the file's last and the log's first. A log begins anew only once the file has
/// all of it on disk, so no crash leads to that.
fn has_gap(database: &Path, log: &Path) -> Option<bool> {
    let counter = || {
        let file = connect_with(database, "immutable=1", OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
        let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?));
        file.query_row("SELECT token, number FROM commits", [], read).ok()
    };
    let (token, last) = counter()?;
    let first = first_commit(log, token.as_bytes())?;
    // A server may be writing both files meanwhile.
    Some(first - 1 > last && first_commit(log, token.as_bytes())? == first && counter()?.1 == last)
}

/// The counter's number, which is the eight bytes after its token, in the first page of the log that has it.
fn first_commit(log: &Path, token: &[u8]) -> Option<i64> {
    let (mut log, mut header) = (BufReader::new(File::open(log).ok()?), [0; 32]);
    log.read_exact(&mut header).ok()?;
    let page_size = u32::from_be_bytes(header[8..12].try_into().ok()?).min(1 << 16);
    let mut frame = vec![0; 24 + page_size as usize];
    // A frame with other salts is left over from an earlier round of the log.
    while log.read_exact(&mut frame).is_ok() && frame[8..16] == header[16..24] {
        let row = frame.last_chunk::<40>()?;
        if row[..32] == *token {
            return row.last_chunk().copied().map(i64::from_be_bytes);
        }
    }
    None
}

/// Copies what it can of the log into the file, and holds up nobody. Gives whether that was all.
pub(super) fn fold_log(connection: &Connection) -> Result<bool> {
    let is_whole =
        |row: &rusqlite::Row<'_>| Ok(!row.get::<_, bool>(0)? && row.get::<_, i64>(1)? == row.get::<_, i64>(2)?);
    Ok(connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], is_whole)?)
}

/// Folds the log into the file and empties it, since it holds earlier versions of pages.
pub fn empty_log(database: &Path) -> Result<()> {
    let connection = connect(database)?;
    connection.busy_timeout(CHECKPOINT_PATIENCE)?;
    for _ in 0..CHECKPOINT_TRIES {
        fold_log(&connection)?;
        let is_busy: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if !is_busy {
            return Ok(());
        }
        std::thread::sleep(CHECKPOINT_PATIENCE);
    }
    Err(log_in_use())
}

pub(super) fn log_in_use() -> Error {
    Error::Unavailable("a reader, such as a backup, keeps the log in use".into())
}
