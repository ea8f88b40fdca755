//! Whether the database takes writes. It is asked only after one has failed, so a healthy node writes nothing for this.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use visto_core::secret::sha256;

use crate::{Error, Result, Store, driver::Statement, put_setting};

const PROBE: &str = "write probe";
/// Of 64 bytes each. A small write can still fit on a disk that refuses every request.
const PROBE_HASHES: u32 = 4096;

#[derive(Default)]
pub(crate) struct Readiness {
    has_failed: AtomicBool,
    probing: tokio::sync::Mutex<()>,
}

impl Readiness {
    pub fn note(&self, error: &Error) {
        if matches!(error, Error::Unavailable(_)) {
            self.has_failed.store(true, Relaxed);
        }
    }
}

impl Store {
    /// After a failed write, this fails until a trial write has succeeded.
    pub async fn check_takes_writes(&self) -> Result<()> {
        let Readiness { has_failed, probing } = &*self.readiness;
        if !has_failed.load(Relaxed) {
            return Ok(());
        }
        let _only = probing.try_lock().map_err(|_| Error::Unavailable("a write has failed".into()))?;
        let filler = (0..PROBE_HASHES).map(|number| sha256(&number.to_be_bytes())).collect();
        self.driver.write(vec![put_setting(PROBE, filler)]).await?;
        self.driver.write(vec![Statement::new("DELETE FROM visto.settings WHERE name = ?1").bind(PROBE)]).await?;
        has_failed.store(false, Relaxed);
        Ok(())
    }
}
