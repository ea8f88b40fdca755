//! Keeps the tokens that the gate holds for other services, encrypted.
//!
//! A provider may replace a refresh token on each use, and take a second use for theft. So one node at a time renews,
//! and a renewal that has begun runs to its end and is stored, whatever becomes of its caller.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_core::{Period, Refusal, Timestamp, id::TenantId, tenant::qualified};
use visto_store::{Error, Store};

use crate::cipher;

/// The longest that the calls of one renewal may take.
pub const RENEWAL_TIME: Period = Period::seconds(20);
/// How long the other nodes wait for one that died, or lost the database, in the middle of a renewal.
const TURN: Period = Period::seconds(45);
const PURPOSE: &str = "oauth tokens";

#[derive(Clone)]
pub struct TokenStore {
    pub(crate) store: Store,
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

/// The place of one grant's tokens.
#[derive(Clone)]
pub struct TokenSlot {
    tokens: TokenStore,
    id: String,
}

pub struct Stored<T> {
    /// Absent too if the row was altered.
    pub value: Option<T>,
    /// By the database's clock.
    pub now: Timestamp,
    version: i64,
    is_held: bool,
}

impl TokenStore {
    /// For a command that runs no gate.
    pub fn of(store: Store) -> Self {
        Self { store, tasks: TaskTracker::new(), stopping: CancellationToken::new() }
    }

    /// `names` say whose tokens these are and who gave them. Only a keyed hash of them is stored, and the first
    /// if that is a tenant's id, so that its tokens can be destroyed with it.
    pub fn slot(&self, names: &[&str]) -> TokenSlot {
        let tenant = names.first().and_then(|owner| TenantId::parse(owner));
        let names: Vec<_> = names.iter().map(|name| name.as_bytes()).collect();
        let id = qualified(&self.store.secret().short_hash(PURPOSE, &names), tenant.as_ref());
        TokenSlot { id, tokens: self.clone() }
    }

    /// Waits for the renewals that are under way.
    pub async fn close(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl TokenSlot {
    pub async fn read<T: DeserializeOwned>(&self) -> Result<Stored<T>, Refusal> {
        let store = &self.tokens.store;
        let row = store.oauth_tokens(&self.id).await?;
        let text = cipher::decrypt(store.secret(), &[PURPOSE, &self.id], &row.encrypted);
        let value = text.and_then(|text| serde_json::from_str(&text).ok());
        Ok(Stored { value, now: row.now, version: row.version, is_held: row.now < row.held_until })
    }

    /// Stores what a new sign-in gave.
    pub async fn put(&self, value: &impl Serialize) -> Result<(), Refusal> {
        Ok(self.tokens.store.put_oauth_tokens(&self.id, &self.encrypt(&text_of(value)?)?).await?)
    }

    pub async fn clear(&self) -> Result<(), Refusal> {
        Ok(self.tokens.store.put_oauth_tokens(&self.id, "").await?)
    }

    /// Runs `exchange` in this node's turn, and stores the tokens that it gives. It must end within [`RENEWAL_TIME`].
    ///
    /// Gives nothing, and runs nothing, if it is another's turn or `seen` is out of date. Wait a little and read again.
    pub async fn renew<T, E>(
        &self,
        seen: &Stored<T>,
        exchange: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> Result<Option<Result<T, E>>, Refusal>
    where
        T: Serialize + Send + 'static,
        E: Send + 'static,
    {
        if seen.is_held {
            return Ok(None);
        }
        let renewal = self.tokens.tasks.spawn(self.clone().take_turn(seen.version, exchange));
        renewal.await.map_err(|_| Refusal::unavailable("The renewal of a token was cut short."))?
    }

    async fn take_turn<T: Serialize, E>(
        self,
        version: i64,
        exchange: impl Future<Output = Result<T, E>>,
    ) -> Result<Option<Result<T, E>>, Refusal> {
        let (store, holder, asked) = (&self.tokens.store, hex::encode(rand::random::<[u8; 16]>()), Instant::now());
        let outcome = match store.take_oauth_turn(&self.id, version, &holder, TURN).await {
            Err(Error::Conflict(_)) => return Ok(None),
            // It may have been taken all the same.
            Err(error) => Err(error.into()),
            // Too little of the turn is left.
            Ok(()) if asked.elapsed() > RENEWAL_TIME.to_duration() => Ok(None),
            Ok(()) => Ok(Some(exchange.await)),
        };
        let renewed = if let Ok(Some(Ok(value))) = &outcome { Some(text_of(value)?) } else { None };
        match renewed {
            Some(text) => self.save(version, &text).await?,
            None => drop(store.end_oauth_turn(&self.id, &holder).await),
        }
        outcome
    }

    /// Only this node has the new tokens, so it waits for the database to return.
    async fn save(&self, version: i64, text: &str) -> Result<(), Refusal> {
        let (store, mut tries_while_stopping) = (&self.tokens.store, 10);
        loop {
            // The secret key may be replaced between two tries.
            let error = match store.replace_oauth_tokens(&self.id, version, &self.encrypt(text)?).await {
                Ok(()) => return Ok(()),
                // A sign-in meanwhile has the later word, or a try that got no answer went through.
                Err(Error::Conflict(_))
                    if store.oauth_tokens(&self.id).await.is_ok_and(|row| row.version != version) =>
                {
                    return Ok(());
                }
                Err(error) => error,
            };
            tries_while_stopping -= u32::from(self.tokens.stopping.is_cancelled());
            if tries_while_stopping == 0 || !matches!(error, Error::Unavailable(_) | Error::Conflict(_)) {
                tracing::error!(%error, "a new refresh token could not be stored, and the old one may be spent");
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    fn encrypt(&self, text: &str) -> Result<String, Refusal> {
        cipher::encrypt(self.tokens.store.secret(), &[PURPOSE, &self.id], text).ok_or_else(not_encrypted)
    }
}

fn text_of(value: &impl Serialize) -> Result<String, Refusal> {
    serde_json::to_string(value).map_err(|_| not_encrypted())
}

fn not_encrypted() -> Refusal {
    Refusal::unavailable("A token could not be encrypted.")
}
