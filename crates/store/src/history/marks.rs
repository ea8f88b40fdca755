//! A mark is a process's own file of how far the database has come: the history's end, and the changes since.
//!
//! It is written after each commit and not synced. So it is never ahead of a database that lost nothing, whatever
//! crashes, and it is up to date unless the machine itself went down. Each line has a keyed hash, so a torn one is skipped.
//! That is under the first key, so that a backup from before a key rotation can read the marks from after it.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use serde::{Deserialize, Serialize};
use visto_core::{Timestamp, secret::Secret};

use super::batch::Item;

const FIRST_LINE: &str = "mark";
const LINE: &str = "marked change";
/// Taken at the start, so that a disk that fills up still has room for marks.
const ROOM: usize = 64 << 10;

/// Where marks are kept. All of the folders are read, and the first that can be written takes this process's.
#[derive(Debug, Default, Clone)]
pub struct MarkFiles {
    pub folders: Vec<PathBuf>,
    /// How their names begin.
    pub prefix: String,
}

/// The database as a process last saw it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub epoch: Timestamp,
    /// Of the newest batch, or 0.
    pub number: i64,
    pub hash: String,
    pub era: String,
    pub commits: i64,
}

pub(super) struct Testimony {
    pub seen: Seen,
    pub items: Vec<Item>,
    pub file: Option<PathBuf>,
}

pub(super) struct Mark {
    file: File,
    pub path: PathBuf,
    pub made: Instant,
    epoch: Timestamp,
    end: u64,
}

impl MarkFiles {
    pub(super) fn read_all(&self, secret: &Secret) -> Vec<Testimony> {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let marks = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&self.prefix));
        marks.filter_map(|entry| read(entry.path(), secret)).collect()
    }

    /// Each has a new name, so that copying an older folder over this one does not replace it.
    pub(super) fn create(&self) -> io::Result<Mark> {
        let name = format!("{}{:016x}", self.prefix, rand::random::<u64>());
        let mut made = Err(io::ErrorKind::NotFound.into());
        for folder in &self.folders {
            made = made.or_else(|_| Mark::create(folder, &name));
        }
        made
    }
}

fn read(path: PathBuf, secret: &Secret) -> Option<Testimony> {
    let bytes = fs::read(&path).ok()?;
    let mut lines = bytes.trim_ascii_end().split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    let (mut seen, mut items) = (secret.first().read_record::<Seen>(FIRST_LINE, lines.next()?)?, Vec::new());
    for (epoch, commits, item) in
        lines.filter_map(|line| secret.first().read_record::<(Timestamp, i64, Item)>(LINE, line))
    {
        if epoch == seen.epoch {
            seen.commits = seen.commits.max(commits);
            items.push(item);
        }
    }
    Some(Testimony { seen, items, file: Some(path) })
}

impl Mark {
    fn create(folder: &Path, name: &str) -> io::Result<Self> {
        let (mut folders, mut options) = (fs::DirBuilder::new(), File::options());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            folders.mode(0o700);
            options.mode(0o600);
        }
        folders.recursive(true).create(folder)?;
        let path = folder.join(name);
        let mut file = options.write(true).create_new(true).open(&path)?;
        // It tells others that this process lives. Elsewhere a lock would keep them from reading.
        if cfg!(unix) {
            let _ = file.try_lock();
        }
        file.write_all(&vec![b'\n'; ROOM]).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self { file, path, made: Instant::now(), epoch: Timestamp::default(), end: 0 })
    }

    /// Starts again from the top. The older lines that stay behind are still true.
    pub fn rewrite<'a>(
        &mut self,
        seen: &Seen,
        items: impl Iterator<Item = &'a Item>,
        secret: &Secret,
    ) -> io::Result<()> {
        (self.epoch, self.end) = (seen.epoch, 0);
        let mut bytes = secret.first().to_record(FIRST_LINE, seen);
        bytes.push(b'\n');
        items.for_each(|item| bytes.extend(self.line(seen.commits, item, secret)));
        self.write(&bytes)
    }

    pub fn add(&mut self, commits: i64, item: &Item, secret: &Secret) -> io::Result<()> {
        self.write(&self.line(commits, item, secret))
    }

    fn line(&self, commits: i64, item: &Item, secret: &Secret) -> Vec<u8> {
        let mut line = secret.first().to_record(LINE, &(self.epoch, commits, item));
        line.push(b'\n');
        line
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        #[cfg(unix)]
        std::os::unix::fs::FileExt::write_all_at(&self.file, bytes, self.end)?;
        #[cfg(not(unix))]
        io::Seek::seek(&mut self.file, io::SeekFrom::Start(self.end)).and_then(|_| self.file.write_all(bytes))?;
        self.end += bytes.len() as u64;
        Ok(())
    }
}

/// Removes those of the `old` marks whose process has ended, once `new`, which says all that they did, is on disk.
pub(super) fn supersede(old: &[PathBuf], new: &Path) -> io::Result<()> {
    // A command that root runs leaves the server's mark, since the server could not read root's.
    let own = owner(new);
    let has_ended = |path: &&PathBuf| owner(path) == own && File::open(path).is_ok_and(|file| file.try_lock().is_ok());
    let ended: Vec<_> = old.iter().filter(has_ended).collect();
    if !ended.is_empty() {
        File::options().write(true).open(new)?.sync_all()?;
        ended.into_iter().for_each(|path| drop(fs::remove_file(path)));
    }
    Ok(())
}

#[cfg(unix)]
fn owner(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|file| std::os::unix::fs::MetadataExt::uid(&file))
}

#[cfg(not(unix))]
fn owner(_: &Path) -> Option<u32> {
    None
}
