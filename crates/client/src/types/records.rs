//! Receipts, checkpoints and erasure.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Receipt {
    /// A compact JWS, signed with Ed25519.
    pub receipt: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ReceiptKey {
    /// In PEM form. After a key rotation, the retired keys follow the current one.
    pub public_key: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Checkpoint {
    /// A compact JWS, signed with the same key as receipts.
    pub checkpoint: String,
}

/// Give exactly one of the three.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Erase {
    /// A request's id.
    pub request: Option<String>,
    pub reference: Option<String>,
    /// This scope and what lies below it.
    pub scope: Option<String>,
}

/// Counts the requests that matched.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Erasure {
    pub erased: u32,
    pub already_erased: u32,
    /// Left whole, because they have not closed.
    pub open: u32,
    /// Left whole, because they do not match their hashes.
    pub altered: u32,
    /// Whether the database's files were scrubbed, so that no stray copy is left in them. Never on PostgreSQL.
    pub compacted: bool,
}
