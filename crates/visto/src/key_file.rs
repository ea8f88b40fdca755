//! The file of the secret key. During a rotation it has the new key too, on a line after the old one.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use visto_store::KeySource;

const SHORTEST: usize = 32;

#[derive(Clone)]
pub struct KeyFile {
    path: PathBuf,
    /// As it was first read. A pipe can be read only once.
    text: String,
}

pub fn new_key() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

fn read(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim().into())
}

/// All that may be a key. One that the operator made can itself have several lines.
fn keys_in(text: &str) -> impl Iterator<Item = String> {
    let before_last = text.rsplit_once('\n').map(|(before, _)| before);
    let keys = [text].into_iter().chain(before_last).chain(text.lines()).map(str::trim);
    keys.filter(|key| key.len() >= SHORTEST).map(String::from)
}

impl KeySource for KeyFile {
    fn keys(&self) -> Vec<String> {
        let now = self.path.is_file().then(|| read(&self.path).ok()).flatten().unwrap_or_default();
        keys_in(&self.text).chain(keys_in(&now)).collect()
    }

    fn place(&self) -> String {
        let host = read(Path::new("/proc/sys/kernel/hostname")).or_else(|_| std::env::var("COMPUTERNAME"));
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        format!("{}{}", path.display(), host.map(|host| format!(" on {host}")).unwrap_or_default())
    }
}

impl KeyFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read(path).with_context(|| format!("cannot read the secret key {}", path.display()))?;
        ensure!(
            text.len() >= SHORTEST,
            "the secret key {} is shorter than {SHORTEST} characters. `openssl rand -hex 32` makes a good one",
            path.display()
        );
        Ok(Self { path: path.into(), text })
    }

    /// Keeps a second rotation from overwriting the first one's key, for as long as the result lives.
    pub fn lock(path: &Path) -> Result<Option<File>> {
        let Ok(path) = path.canonicalize() else { return Ok(None) };
        // The file itself is replaced, so its folder is locked, where a folder can be.
        let lock =
            File::open(path.parent().unwrap_or(&path)).or_else(|_| File::create(path.with_added_extension("lock")));
        let is_taken = lock.as_ref().is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
        ensure!(!is_taken, "another `visto key rotate` is running. Wait for it to finish");
        Ok(lock.ok())
    }

    /// The key on the last line, if that is a new one: an earlier run or the operator has put it there.
    pub fn next_key(&self, current: &str, has_had: impl Fn(&str) -> bool) -> Result<Option<String>> {
        let last = self.text.lines().next_back().unwrap_or_default().trim();
        if current.contains(last) || has_had(last) {
            return Ok(None);
        }
        ensure!(
            last.len() >= SHORTEST,
            "the last line of {} is shorter than {SHORTEST} characters, so it cannot be the new key. \
             Remove it, or put a key from `openssl rand -hex 32` there",
            self.path.display()
        );
        Ok(Some(last.into()))
    }

    /// Leaves the file with these keys. Any other goes to a file beside it, for the backups that need it, and that
    /// file is given.
    pub fn replace(&self, current: &str, next: Option<&str>) -> io::Result<Option<PathBuf>> {
        let path = self.path.canonicalize()?;
        let others = self.text.replace(current, "");
        let mut retired = None;
        if !others.trim().is_empty() {
            let name = jiff::Timestamp::now().strftime("retired-%Y%m%d-%H%M%S").to_string();
            let file = path.with_added_extension(name);
            draft(&path, others.trim())?.persist_noclobber(&file)?;
            sync_folder(&path)?;
            retired = Some(file);
        }
        let keys: Vec<_> = [current].into_iter().chain(next).collect();
        draft(&path, &keys.join("\n"))?.persist(&path)?;
        sync_folder(&path).map(|()| retired)
    }
}

/// It is on disk, and has the owner and the permissions of `model`, so the server can read what root has written.
fn draft(model: &Path, text: &str) -> io::Result<tempfile::NamedTempFile> {
    // Confined programs are kept from files whose names start like the key's.
    let prefix = format!("{}.draft-", model.file_name().unwrap_or_default().to_string_lossy());
    let mut draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(model.parent().unwrap_or(model))?;
    let wanted = model.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let own = draft.as_file().metadata()?;
        if (own.uid(), own.gid()) != (wanted.uid(), wanted.gid()) {
            fchown(draft.as_file(), Some(wanted.uid()), Some(wanted.gid()))?;
        }
    }
    writeln!(draft, "{text}")?;
    draft.as_file().set_permissions(wanted.permissions())?;
    draft.as_file().sync_all().map(|()| draft)
}

fn sync_folder(file: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(file.parent().unwrap_or(file))?.sync_all() } else { Ok(()) }
}
