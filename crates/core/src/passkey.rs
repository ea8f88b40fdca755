//! People's passkeys, and what they sign. The gate checks the signatures, and the core what they are good for.

use serde::{Deserialize, Serialize};

use crate::{Timestamp, id::RequestId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passkey {
    /// The start of the public key's hash, which its owner and an administrator can compare.
    pub id: String,
    /// The authenticator's name for it, in base64url.
    pub credential: String,
    /// A COSE key, in base64url.
    pub public_key: String,
    pub label: Option<String>,
    pub added_at: Timestamp,
    /// Who confirmed it, or the passkey that it was added with. It approves nothing until this is set.
    pub confirmed_by: Option<String>,
}

impl Passkey {
    pub fn is_confirmed(&self) -> bool {
        self.confirmed_by.is_some()
    }
}

/// What a touch is asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Act {
    Approve {
        request: RequestId,
        digest: String,
        /// An edit has no digest until it is sealed. See [`crate::revision::Sealed::edit_hash`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        edit: Option<String>,
        /// A restored backup has forgotten the nonces that were spent after it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        restored: Option<Timestamp>,
    },
    Retry {
        request: RequestId,
        digest: String,
        attempt: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        restored: Option<Timestamp>,
    },
    SignIn,
    CreatePasskey,
    /// With one that the person has already.
    AddPasskey {
        passkey: String,
    },
    RemovePasskey {
        passkey: String,
    },
}

/// A challenge is the SHA-256 of this, as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub format: String,
    pub installation: String,
    pub origin: String,
    /// As a request's history names them. Empty for a sign-in.
    pub person: String,
    #[serde(flatten)]
    pub act: Act,
    pub nonce: String,
    pub expires_at: Timestamp,
}

impl Statement {
    pub const FORMAT: &str = "visto-passkey-1";
}

/// All that it takes to check a signature again. Bytes are in base64url.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assertion {
    /// The passkey's.
    pub id: String,
    pub credential_id: String,
    pub public_key: String,
    /// The very text whose hash was the challenge.
    pub statement: String,
    pub client_data_json: String,
    pub authenticator_data: String,
    pub signature: String,
}

/// An assertion whose signature the gate has checked, with what it says.
#[derive(Debug, Clone, PartialEq)]
pub struct Touch {
    pub statement: Statement,
    pub assertion: Assertion,
}
