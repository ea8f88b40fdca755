//! The mark by which a restored database knows that it is one.

use visto_core::Timestamp;

use crate::{RESTORED, Result, Store, driver::Statement, put_setting, setting};

impl Store {
    /// The time of the backup, until [`Self::end_restoration`].
    pub async fn restoration(&self) -> Result<Option<Timestamp>> {
        Ok(setting(self.driver(), RESTORED).await?.map(|time| Timestamp(time.parse().unwrap_or_default())))
    }

    pub async fn begin_restoration(&self, backup: Timestamp) -> Result<()> {
        self.write(vec![put_setting(RESTORED, backup.0.to_string())]).await
    }

    pub async fn end_restoration(&self) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.settings WHERE name = ?1").bind(RESTORED)]).await
    }
}
