//! The last list of each tool server's tools, which stands while the server is down.

use visto_core::{Json, action::Destination};
use visto_store::{Error, Store};

use crate::gate::Gate;

#[derive(Clone)]
pub struct ToolCache(Store);

impl Gate {
    pub fn tool_cache(&self) -> ToolCache {
        ToolCache(self.store.clone())
    }
}

impl ToolCache {
    pub async fn get(&self, server: &Destination) -> Option<Vec<Json>> {
        self.0.tools(&server.pin(self.0.secret())).await.ok()?
    }

    pub async fn put(&self, server: &Destination, tools: &[Json]) {
        let _ = self.0.put_tools(&server.pin(self.0.secret()), tools).await.inspect_err(Error::log);
    }
}
