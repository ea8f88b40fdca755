//! What the database says of its keys.
//!
//! Until the first rotation that is a keyed hash, by which the key is recognised. From then on it is the list of earlier
//! keys, encrypted under the current one.

use serde::{Deserialize, Serialize};
use visto_core::{
    Timestamp,
    secret::{EarlierKey, Key, Keyring, Secret},
};

use crate::{
    Error, Result, cipher,
    driver::{Driver, Statement},
};

/// The setting that announces a rotation.
pub(super) const NEXT: &str = "next key";
/// Ends that setting's value if the rotation is for a leak.
const FOR_LEAK: &str = " leaked";
const PLACE: &[&str] = &["earlier keys"];

#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct KeyState {
    pub check: Option<String>,
    pub next: Option<String>,
}

impl KeyState {
    pub async fn read(driver: &dyn Driver) -> Result<Self> {
        let sql = "SELECT (SELECT value FROM visto.settings WHERE name = 'key_check'),
            (SELECT value FROM visto.settings WHERE name = 'next key')";
        let Some(mut row) = driver.read(Statement::new(sql)).await?.pop() else { return Ok(Self::default()) };
        Ok(Self { check: row.next()?, next: row.next()? })
    }

    pub fn announces(&self, key: &str) -> bool {
        self.next.as_ref().is_some_and(|next| next.trim_end_matches(FOR_LEAK) == announcement(key, false))
    }

    pub fn announces_leak(&self) -> bool {
        self.next.as_ref().is_some_and(|next| next.ends_with(FOR_LEAK))
    }
}

pub(super) fn announcement(key: &str, is_leaked: bool) -> String {
    Key::new(key.as_bytes()).hash("next key", &[]) + if is_leaked { FOR_LEAK } else { "" }
}

pub(super) fn first_check(key: &Key) -> String {
    key.hash("key check", &[])
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Link {
    pub key: String,
    pub retired_at: Option<Timestamp>,
    pub is_leaked: bool,
}

/// The keys as they are written in a key file.
#[derive(Default, Clone)]
pub(super) struct Chain {
    pub current: String,
    /// Oldest first.
    pub earlier: Vec<Link>,
}

impl Chain {
    pub fn open(state: &KeyState, held: &[String]) -> Result<Self> {
        let check = state.check.as_deref().unwrap_or_default();
        let open = |key: &String| {
            let secret = Secret::new(key.as_bytes());
            let earlier = match first_check(secret.first()) == check {
                true => Vec::new(),
                false => serde_json::from_str(&cipher::decrypt(&secret, PLACE, check)?).ok()?,
            };
            Some(Self { current: key.clone(), earlier })
        };
        let chain = held.iter().find_map(open).ok_or(Error::WrongKey)?;
        // The database's word is not enough, or putting one row back would bring a retired key back too.
        if chain.earlier.last().is_some_and(|last| last.retired_at.is_none() && !held.contains(&last.key)) {
            let problem = "this database is in the middle of a key rotation, so the key file must hold the old key and, \
                on the line after it, the new one";
            return Err(Error::Unusable(problem.into()));
        }
        Ok(chain)
    }

    pub fn to_check(&self) -> Result<String> {
        let text = serde_json::to_string(&self.earlier).ok();
        let encrypted = text.and_then(|text| cipher::encrypt(&Secret::new(self.current.as_bytes()), PLACE, &text));
        encrypted.ok_or_else(|| Error::Unusable("the earlier keys could not be encrypted".into()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.current == key || self.earlier.iter().any(|link| link.key == key)
    }

    pub fn ring(&self, next: Option<&String>) -> Keyring {
        let key = |text: &String| Key::new(text.as_bytes());
        let earlier =
            |link: &Link| EarlierKey { key: key(&link.key), retired_at: link.retired_at, is_leaked: link.is_leaked };
        Keyring {
            current: key(&self.current),
            earlier: self.earlier.iter().map(earlier).collect(),
            next: next.map(key),
        }
    }
}
