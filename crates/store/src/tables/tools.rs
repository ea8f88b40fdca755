//! The tools that each MCP destination last listed, so that every node knows them while that server is down.

use visto_core::{Json, revision::DestinationRef};

use crate::{Result, Store, put_setting, setting};

fn name(destination: &DestinationRef) -> String {
    format!("tools:{}", destination.name)
}

/// A list is not believed once its destination points elsewhere.
fn purpose(destination: &DestinationRef) -> String {
    format!("tools {}", destination.fingerprint)
}

impl Store {
    pub async fn put_tools(&self, destination: &DestinationRef, tools: &[Json]) -> Result<()> {
        let record = self.secret.to_record(&purpose(destination), &tools);
        self.write(vec![put_setting(&name(destination), String::from_utf8_lossy(&record).into())]).await
    }

    pub async fn tools(&self, destination: &DestinationRef) -> Result<Option<Vec<Json>>> {
        let record = setting(self.driver(), &name(destination)).await?;
        Ok(record.and_then(|record| self.secret.read_record(&purpose(destination), record.as_bytes())))
    }
}
