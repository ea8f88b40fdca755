//! What administrators see of MCP: the clients that they have connected, and the calls that passed through.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An MCP client that may act as an agent, by OAuth.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ConnectedClient {
    pub id: String,
    pub agent: String,
    /// What it calls itself. Nobody has checked this.
    pub name: String,
    /// Where its access was sent.
    pub origin: String,
    /// The administrator who consented.
    pub allowed_by: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub allowed_at: Timestamp,
    /// When it last took a token. A client that is in use does so each hour.
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub renewed_at: Timestamp,
}

/// A call that passed through with no approval.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PassedCall {
    pub id: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
    pub agent: String,
    /// The id of the connected client that acted as the agent, if one did.
    pub client: Option<String>,
    /// Or a destination's name, with `.resources` or `.prompts`, or with the entry of `pass_through` that let it by.
    pub tool: String,
    pub scope: Option<String>,
}
