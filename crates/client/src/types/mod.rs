//! What goes over the wire. The server answers with these same types, and its OpenAPI document is drawn from them.
//!
//! Later releases may add fields and words, so build bodies with `new` or `..Default::default()`.

mod admin;
mod calls;
mod delegations;
mod mcp;
mod pauses;
mod proxy;
mod records;
mod request;
mod resources;
mod standing;
mod tenants;
mod words;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

pub use self::{
    admin::*, calls::*, delegations::*, mcp::*, pauses::*, proxy::*, records::*, request::*, resources::*, standing::*,
    tenants::*, words::*,
};

/// Of the answer to a decision. It holds a [`DecisionEffect`].
pub const DECISION_HEADER: &str = "visto-decision";

/// JSON as text, so that numbers keep their digits.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn from_value(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(Self)
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn to_value<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }
}
