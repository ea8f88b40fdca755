//! What an installation keeps on disk: its database, its secret key, its marks, and the lock of a running server.

use std::{
    fs::{
        File, TryLockError, {self},
    },
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use visto_core::secret::Secret;
use visto_store::{
    Keys, MarkFiles, Store,
    driver::{Driver, IfEarlier, Postgres, Sqlite},
};

use crate::{
    config::{Config, Database},
    key_file::{KeyFile, new_key},
};

/// Opens the database, creating it and the secret key if need be. It refuses one of an earlier version.
pub async fn open_store(config: &Config) -> Result<Store> {
    with_key(open_driver(&config.database, config, IfEarlier::Refuse).await?, config).await
}

/// The same for the server, which upgrades it.
pub async fn open_and_upgrade(config: &Config) -> Result<Store> {
    with_key(open_driver(&config.database, config, IfEarlier::Upgrade).await?, config).await
}

/// Whether the database was not opened because it is of an earlier version.
pub fn is_earlier(error: &anyhow::Error) -> bool {
    error.downcast_ref() == Some(&visto_store::Error::Earlier)
}

pub async fn with_key(driver: Arc<dyn Driver>, config: &Config) -> Result<Store> {
    let file = &config.secret_key_file;
    // The database first: a node that ties it to a key has written the file before.
    let has_key = Store::has_key(&*driver).await?;
    if !file.exists() {
        if has_key {
            bail!(
                "the secret key {} is missing, and this database was set up with one. Copy it from another node or a backup",
                file.display()
            );
        }
        write_new_key(file).with_context(|| format!("cannot write the secret key {}", file.display()))?;
    }
    let keys = match Keys::unlock(&*driver, Box::new(KeyFile::read(file)?)).await {
        Err(error @ visto_store::Error::WrongKey) => bail!(
            "{error}, or last rotated to. Put that key in {}: all nodes share one. A backup from before \
             `visto key rotate` needs the key of its time, which that command kept in a file ending in `.retired-` and the date. \
             Rotate that key again before you start the server, with --leaked if it or a later one has leaked",
            file.display()
        ),
        keys => keys?,
    };
    let marks = mark_files(&*driver, keys.secret(), config).await?;
    Ok(Store::open_with(driver, keys, marks).await?)
}

/// SQLite's marks lie beside its file. For PostgreSQL they lie beside the key, or wherever else a node can write.
async fn mark_files(driver: &dyn Driver, secret: &Secret, config: &Config) -> Result<MarkFiles> {
    let folder_of = |file: &Path| file.parent().map(PathBuf::from);
    if let Some(file) = driver.file() {
        let file = file.canonicalize()?;
        let prefix = format!("{}.mark-", file.file_name().unwrap_or_default().to_string_lossy());
        return Ok(MarkFiles { folders: Vec::from_iter(folder_of(&file)), prefix });
    }
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let state = variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let mut folders = Vec::new();
    let candidates = [
        folder_of(&std::path::absolute(&config.secret_key_file)?),
        variable("STATE_DIRECTORY"),
        Some(std::path::absolute(config.folder.join("data"))?),
        state.map(|folder| folder.join("visto")),
        Some(std::env::temp_dir()),
    ];
    for folder in candidates.into_iter().flatten() {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    let name = secret.short_hash("mark files", &[driver.name().await?.as_bytes()]);
    Ok(MarkFiles { folders, prefix: format!("visto-{}.mark-", &name[..16]) })
}

/// Opens a database that has been in use. For a command that must not take a mistaken path for an empty history.
pub async fn open_existing(config: &Config) -> Result<Store> {
    with_key(open_used(config, IfEarlier::Refuse).await?, config).await
}

pub async fn open_used(config: &Config, if_earlier: IfEarlier) -> Result<Arc<dyn Driver>> {
    if let Database::Sqlite(file) = &config.database {
        ensure!(file.exists(), "there is no database at {}. Check `database`, and --config", file.display());
    }
    let driver = open_driver(&config.database, config, if_earlier).await?;
    ensure!(Store::has_key(&*driver).await?, "Visto has never used this database. Check `database`, and --config");
    Ok(driver)
}

pub async fn open_driver(database: &Database, config: &Config, if_earlier: IfEarlier) -> Result<Arc<dyn Driver>> {
    match database {
        Database::Sqlite(file) => {
            let open = || {
                create_private(file)?;
                if let Some(log) = visto_store::file::set_aside_foreign_log(file)? {
                    tracing::warn!(file = %log.display(), "moved away the log of the database that this copy replaced");
                }
                anyhow::Ok(Sqlite::open_with(file, if_earlier)?)
            };
            Ok(Arc::new(open().with_context(|| format!("cannot open the database {}", file.display()))?))
        }
        Database::Postgres(url) => {
            let postgres = Postgres::open(url, &config.folder, config.database_connections, if_earlier).await;
            Ok(Arc::new(postgres.context("cannot open the PostgreSQL database")?))
        }
    }
}

/// Keeps a second server off an SQLite file for as long as the result lives. The system frees it after a crash.
pub fn lock(database: &Database) -> Result<Option<File>> {
    let Database::Sqlite(file) = database else { return Ok(None) };
    let open = || {
        create_private(file)?;
        // The real path, so that a link to the database finds the same lock.
        File::create(file.canonicalize()?.with_added_extension("lock"))
    };
    let lock = open().with_context(|| format!("cannot open the database {}", file.display()))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `visto serve` is already using {}. Stop it first; several nodes need PostgreSQL",
                file.display()
            )
        }
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the database"),
    }
}

/// Creates the file and its folder if they are missing, readable by this user alone.
fn create_private(file: &Path) -> std::io::Result<()> {
    if file.exists() {
        return Ok(());
    }
    create_whole(file, b"")
}

/// The file appears with all of its content or not at all, and one that another process made first is kept.
fn create_whole(file: &Path, content: &[u8]) -> std::io::Result<()> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(&file) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

fn write_new_key(file: &Path) -> std::io::Result<()> {
    create_whole(file, format!("{}\n", new_key()).as_bytes())
}
