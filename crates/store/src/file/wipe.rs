//! Zeroes the unused parts of pages in place, a few pages at a time, so that a file of any size holds up no writer.
//!
//! No byte that SQLite reads is changed, so readers may go on and a crash does no harm. Pages are written only while
//! writers are locked out and the log is folded in whole, when nothing else can write to the file.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    thread::sleep,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::{
    connect,
    log::{fold_log, log_in_use},
    unavailable,
};
use crate::{Error, Result};

const PAGES_AT_ONCE: usize = 512;
/// Long enough for a writer that has been backing off to come again.
const PAUSE: Duration = Duration::from_millis(30);
const TRIES: usize = 200;
/// Below this many pages, only a b-tree's page can begin with a byte above 1. The others begin with a page's number.
const MOST_PAGES: u64 = 1 << 25;

/// Never closed, since closing any descriptor of a file drops all of the process's locks on it, SQLite's too.
static FILES: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

struct Pages<'a> {
    file: &'a File,
    size: usize,
}

pub(super) fn wipe_unused(database: &Path) -> Result<()> {
    let mut files = FILES.lock();
    let file = match files.entry(database.into()) {
        Entry::Occupied(open) => open.into_mut(),
        Entry::Vacant(free) => free.insert(File::options().read(true).write(true).open(database).map_err(unavailable)?),
    };
    let (pages, writer, folder) = (Pages::of(file)?, connect(database)?, connect(database)?);
    let (mut soiled, mut chunk) = (Vec::new(), vec![0; pages.size * PAGES_AT_ONCE]);
    let count = pages.count()?;
    for first in (0..count).step_by(PAGES_AT_ONCE) {
        let chunk = &mut chunk[..pages.size * PAGES_AT_ONCE.min((count - first) as usize)];
        pages.read(first, chunk).map_err(unavailable)?;
        soiled
            .extend((first..).zip(chunk.chunks_mut(pages.size)).filter_map(|(at, page)| wipe(at, page).then_some(at)));
    }
    for some in soiled.chunks(PAGES_AT_ONCE) {
        lock_out_writes(&writer, &folder)?;
        pages.count()?;
        some.iter().try_for_each(|index| pages.wipe(*index)).map_err(unavailable)?;
        // Any commit makes the other connections drop the pages that they have cached, and might write back.
        writer.execute_batch("UPDATE commits SET number = number + 1; COMMIT")?;
        file.sync_data().map_err(unavailable)?;
        sleep(PAUSE);
    }
    Ok(())
}

fn lock_out_writes(writer: &Connection, folder: &Connection) -> Result<()> {
    for _ in 0..TRIES {
        fold_log(folder)?;
        writer.execute_batch("BEGIN IMMEDIATE")?;
        // Most readers that are in the way are gone within a millisecond.
        for _ in 0..5 {
            if fold_log(folder)? {
                return Ok(());
            }
            sleep(Duration::from_millis(1));
        }
        writer.execute_batch("ROLLBACK")?;
        sleep(PAUSE);
    }
    Err(log_in_use())
}

fn needs_compacting() -> Error {
    Error::Unusable("this file cannot be wiped in place. Run: visto compact".into())
}

impl<'a> Pages<'a> {
    fn of(file: &'a File) -> Result<Self> {
        let mut header = [0; 100];
        Self { file, size: 0 }.read(0, &mut header).map_err(unavailable)?;
        let size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => usize::from(size),
        };
        // Reserved bytes and auto-vacuum, which Visto never turns on, bring other kinds of page.
        if size < 512 || header[20] != 0 || header[52..56] != [0; 4] {
            return Err(needs_compacting());
        }
        Ok(Self { file, size })
    }

    fn count(&self) -> Result<u64> {
        let count = self.file.metadata().map_err(unavailable)?.len() / self.size as u64;
        if count < MOST_PAGES { Ok(count) } else { Err(needs_compacting()) }
    }

    fn seek(&self, index: u64) -> io::Result<&File> {
        let mut file = self.file;
        file.seek(SeekFrom::Start(index * self.size as u64)).map(|_| file)
    }

    fn read(&self, index: u64, into: &mut [u8]) -> io::Result<()> {
        self.seek(index)?.read_exact(into)
    }

    fn wipe(&self, index: u64) -> io::Result<()> {
        let mut page = vec![0; self.size];
        self.read(index, &mut page)?;
        if wipe(index, &mut page) { self.seek(index)?.write_all(&page) } else { Ok(()) }
    }
}

/// Gives whether there was anything to wipe. The first page has the schema, and never held a row.
fn wipe(index: u64, page: &mut [u8]) -> bool {
    let mut is_soiled = false;
    for range in unused(page).filter(|_| index > 0).unwrap_or_default() {
        let bytes = &mut page[range];
        is_soiled |= *bytes != ZEROS[..bytes.len()];
        bytes.fill(0);
    }
    is_soiled
}

static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

/// The gap between a b-tree page's pointers and its cells, and its free blocks. None for any other page.
/// See <https://sqlite.org/fileformat2.html#b_tree_pages>.
fn unused(page: &[u8]) -> Option<Vec<Range<usize>>> {
    let number = |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    let header = match page.first()? {
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return None,
    };
    let mut end = Some(number(5)?).filter(|start| *start != 0).unwrap_or(1 << 16);
    let (gap, mut block) = (header + 2 * number(3)?..end, number(1)?);
    let mut ranges = vec![gap];
    while block != 0 {
        if block < end {
            return None;
        }
        end = block + number(block + 2)?.max(4);
        ranges.push(block + 4..end);
        block = number(block)?;
    }
    ranges.iter().all(|range| page.get(range.clone()).is_some()).then_some(ranges)
}
