//! What is done to an SQLite database as a file, on connections of its own and beside a running server. All of it blocks.

mod backup;
mod log;
mod wipe;

use std::{path::Path, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

pub use self::{
    backup::Backup,
    log::{empty_log, set_aside_foreign_log},
};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);
/// A file up to this size is written anew so quickly that the server's writes can wait for it.
const SMALL_FILE_BYTES: u64 = 32 << 20;

fn connect(database: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")?;
    Ok(connection)
}

/// Opens the file with one of the options that only a URI can give.
fn connect_with(file: &Path, option: &str, flags: OpenFlags) -> Result<Connection> {
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    Ok(Connection::open_with_flags(format!("file:{path}?{option}"), flags | OpenFlags::SQLITE_OPEN_URI)?)
}

fn unavailable(error: std::io::Error) -> Error {
    Error::Unavailable(error.to_string())
}

/// Writes the file anew from its rows. Other writers wait meanwhile.
pub fn rewrite(database: &Path) -> Result<()> {
    // Deleting from the full-text index leaves it in a format that SQLite's tools before 3.42 cannot read.
    Ok(connect(database)?.execute_batch("INSERT INTO search_index (search_index) VALUES ('rebuild'); VACUUM")?)
}

/// Leaves nothing of deleted rows in the database's files. Deleting zeroes a row, but neither its earlier versions in
/// the log nor the stray copies that SQLite leaves in the unused parts of pages when it moves rows about.
pub fn scrub(database: &Path) -> Result<()> {
    log::drop_foreign_log(database).map_err(unavailable)?;
    let is_small = database.metadata().map_err(unavailable)?.len() <= SMALL_FILE_BYTES;
    // Wiping needs no room, so it also serves a small file on a full disk.
    if !is_small || rewrite(database).is_err() {
        empty_log(database)?;
        wipe::wipe_unused(database)?;
    }
    empty_log(database)
}
