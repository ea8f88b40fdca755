//! What the proxy itself answers.

use serde::{Deserialize, Serialize};

use super::{FieldError, State};

/// Any answer of the proxy that is not the receiver's. It has its words in each place where SDKs look for them.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProxyProblem {
    /// Whether anything has happened, and what to do next.
    pub message: String,
    /// The request's state, or else a code of the API's or `no_answer`.
    pub code: String,
    /// The id of the call's request. This and the next two are absent if it has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The request's page in the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Every bad field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FieldError>,
    pub error: ProxyError,
}

/// Stripe's library for Node takes an answer without this for a success, whatever its status.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProxyError {
    /// Always `visto_error`.
    #[serde(rename = "type")]
    pub kind: String,
    pub code: String,
    pub message: String,
}
