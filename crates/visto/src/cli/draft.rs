//! A large file in the making, of which nothing is left if the process ends first, however it ends.
//!
//! That needs files without a name, which Linux has on its usual file systems. Elsewhere the draft keeps a name that
//! says what it is, and the next draft in that folder removes it.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempPath;

const PREFIX: &str = "visto-backup-";
const SUFFIX: &str = ".partial";
const STEP_BYTES: u64 = 16 << 20;

pub struct Draft {
    target: PathBuf,
    folder: PathBuf,
    file: File,
    name: Option<TempPath>,
    /// The file that gets the target's name. One that has lost its name can never have another.
    nameless: Option<File>,
}

impl Draft {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let target = std::path::absolute(target)?;
        let folder = target.parent().ok_or_else(|| io::Error::other("it is not a file's name"))?.to_owned();
        remove_abandoned(&folder);
        let nameless = nameless::create(&folder).ok();
        let (file, name) = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(&folder)?.into_parts();
        if cfg!(unix) {
            let _ = file.try_lock();
        }
        Ok(Self { target, folder, file, name: Some(name), nameless })
    }

    /// For whatever must open the draft by a name, while it is still empty.
    pub fn path(&self) -> &Path {
        self.name.as_deref().unwrap_or(Path::new(""))
    }

    pub fn drop_name(&mut self) -> io::Result<()> {
        self.name.take_if(|_| self.nameless.is_some()).map_or(Ok(()), TempPath::close)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the target its bytes, on disk, unless it exists. Gives how many those are.
    pub fn publish(self) -> io::Result<u64> {
        let bytes = self.file.metadata()?.len();
        if let Some(nameless) = &self.nameless {
            pour(&self.file, nameless, bytes)?;
            nameless.sync_all()?;
            nameless::link(nameless, &self.target)?;
        } else if let Some(name) = self.name {
            self.file.sync_all()?;
            name.persist_noclobber(&self.target)?;
        }
        if cfg!(unix) {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(bytes)
    }
}

/// From the end, cutting off what has moved, so that the disk needs room for one copy only.
fn pour(mut from: &File, mut to: &File, bytes: u64) -> io::Result<()> {
    for start in (0..bytes.div_ceil(STEP_BYTES)).rev().map(|step| step * STEP_BYTES) {
        from.seek(SeekFrom::Start(start))?;
        to.seek(SeekFrom::Start(start))?;
        io::copy(&mut from.take(STEP_BYTES), &mut to)?;
        from.set_len(start)?;
    }
    Ok(())
}

/// A draft is locked while its process lives, except in its first moment, when it is still empty.
fn remove_abandoned(folder: &Path) {
    let is_young = |file: &fs::Metadata| {
        file.len() == 0 && file.modified().is_ok_and(|at| at.elapsed().unwrap_or_default() < Duration::from_secs(60))
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
            && entry.metadata().is_ok_and(|file| file.is_file() && !is_young(&file))
            && File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::{fs::File, io, os::fd::AsRawFd, path::Path};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    fn path_of(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR)?);
        // Without /proc it could not be given a name.
        std::fs::metadata(path_of(&file)).map(|_| file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, path_of(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
