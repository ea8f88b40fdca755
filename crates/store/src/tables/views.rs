//! Which revisions a person has had on screen, so that the next one can be shown against the last of them.

use visto_core::id::RequestId;

use crate::{Result, Store, driver::Statement};

impl Store {
    pub async fn add_view(&self, request: &RequestId, person: &str, revision: u32) -> Result<()> {
        let sql = "INSERT INTO visto.sightings (request, person, revision) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.write(vec![Statement::new(sql).bind(request).bind(person).bind(revision)]).await
    }

    pub async fn viewed_revisions(&self, request: &RequestId, person: &str) -> Result<Vec<u32>> {
        let sql = "SELECT revision FROM visto.sightings WHERE request = ?1 AND person = ?2";
        self.all(Statement::new(sql).bind(request).bind(person), |mut row| row.next()).await
    }
}
