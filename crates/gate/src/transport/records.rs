//! Records that stand in the configuration, for trying facts out and for short lists that seldom change.

use async_trait::async_trait;
use visto_core::{
    delivery::{Report, SendResult},
    fact::Finding,
    json::Object,
    question::{Call, Question},
};

use super::{Parcel, Transport};

/// By path. One that ends in `*` answers for all that start with it, and the longest of those wins.
pub struct Records(pub Object);

#[async_trait]
impl Transport for Records {
    async fn send(&self, _: Parcel<'_>) -> Report {
        Report::error(SendResult::Refused, "A `records` destination cannot receive a message.")
    }

    async fn look_up(&self, question: &Question) -> Option<Finding> {
        let Call::Get { path } = &question.call else { return None };
        let covers = |pattern: &&String| pattern.strip_suffix('*').is_some_and(|start| path.starts_with(start));
        let pattern = || self.0.keys().filter(covers).max_by_key(|pattern| pattern.len());
        let record = self.0.get(path).or_else(|| self.0.get(pattern()?)).cloned();
        Some(record.map_or_else(|| Finding::Absent("It has no such path.".into()), Finding::Record))
    }
}
