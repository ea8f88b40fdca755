//! The tools that each MCP destination last listed, so that every node knows them while that server is down.

use serde::{Deserialize, Serialize};
use visto_core::{Json, revision::DestinationRef};

use crate::{Result, Store, put_setting, setting};

fn name(destination: &DestinationRef) -> String {
    format!("tools:{}", destination.name)
}

const PURPOSE: &str = "tool list";

#[derive(Serialize, Deserialize)]
struct List<T> {
    /// Of its row.
    name: String,
    /// A list is not believed once its destination points elsewhere.
    fingerprint: String,
    tools: T,
}

impl Store {
    pub async fn put_tools(&self, destination: &DestinationRef, tools: &[Json]) -> Result<()> {
        let list = List { name: name(destination), fingerprint: destination.fingerprint.clone(), tools };
        let record = self.secret.to_record(PURPOSE, &list);
        self.write(vec![put_setting(&list.name, String::from_utf8_lossy(&record).into())]).await
    }

    pub async fn tools(&self, destination: &DestinationRef) -> Result<Option<Vec<Json>>> {
        let (name, fingerprint) = (name(destination), &destination.fingerprint);
        let Some(record) = setting(self.driver(), &name).await? else { return Ok(None) };
        Ok(match self.secret.read_record::<List<_>>(PURPOSE, record.as_bytes()) {
            Some(list) => (list.name == name && list.fingerprint == *fingerprint).then_some(list.tools),
            // 0.1.0 stored the bare list, under its destination's fingerprint.
            None => self.secret.read_record(&format!("tools {fingerprint}"), record.as_bytes()),
        })
    }

    /// A bare list can be checked only by its destination, when it is read.
    pub(super) fn is_tool_list_of(&self, name: &str, record: &str) -> bool {
        let list = self.secret.read_record::<List<serde::de::IgnoredAny>>(PURPOSE, record.as_bytes());
        list.map_or(record.as_bytes().get(32) == Some(&b'['), |list| list.name == name)
    }
}
