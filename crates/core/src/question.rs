//! What the core needs to have read at a source of facts. It reads nothing itself.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// The name under which the action declares the fact.
    pub fact: String,
    /// The name of a destination.
    pub source: String,
    pub call: Call,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Call {
    Get {
        /// Appended to the destination's base URL.
        path: String,
    },
    Tool {
        tool: String,
        /// A JSON object.
        arguments: String,
    },
}
