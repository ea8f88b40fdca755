//! Keeps grants from a provider confirmed while their holder is away, by the refresh token of their last sign-in.
//!
//! A provider may replace the token on each use, and take a second use for theft. So one node at a time asks about an
//! account, and a new token is stored whatever else comes of the asking.

use std::time::Duration;

use visto_core::{Period, Refusal};
use visto_store::{Account, Error};

use crate::{
    accounts::{Vouched, keep_refresh_token, next_confirmation},
    cipher,
    gate::Gate,
    journal::{EntryKind, ROUNDS, grant_difference, recording},
};

/// Longer than all the calls of one confirmation can take.
const TURN: Period = Period::minutes(2);

/// This node's turn to ask about an account.
pub struct Confirmation {
    account: Account,
    pub refresh_token: String,
}

impl Confirmation {
    /// The name of the provider that gave the token.
    pub fn provider(&self) -> &str {
        self.account.provider.as_deref().unwrap_or("")
    }

    pub fn subject(&self) -> &str {
        &self.account.subject
    }
}

pub enum Confirmed {
    Yes(Vouched),
    /// The provider no longer stands for the account. Its grants lapse at once.
    No,
    /// It did not say. The grants last as long as they would have.
    Unanswered {
        new_refresh_token: Option<String>,
    },
}

impl Gate {
    /// Takes up to `most` of the issuer's accounts that are due. Each is to be given to [`Self::end_confirmation`].
    pub async fn begin_confirmations(&self, issuer: &str, most: usize) -> Result<Vec<Confirmation>, Refusal> {
        let begin = |account: Account| {
            let place = [&*account.issuer, &account.subject];
            let refresh_token = cipher::decrypt(self.secret(), &place, account.refresh_token.as_ref()?)?;
            Some(Confirmation { account, refresh_token })
        };
        Ok(self.store.take_due_accounts(issuer, most, TURN).await?.into_iter().filter_map(begin).collect())
    }

    /// `lasts` is how long this provider's word holds.
    pub async fn end_confirmation(&self, confirmation: &Confirmation, answer: &Confirmed, lasts: Period) {
        for _ in 0..ROUNDS {
            match self.save_confirmation(confirmation, answer, lasts).await {
                Ok(()) => return,
                Err(Error::Conflict(_)) => {}
                // Only this node has the new token, so it waits a while for the database.
                Err(Error::Unavailable(_)) if !self.is_stopping() => tokio::time::sleep(Duration::from_secs(1)).await,
                Err(error) => return error.log(),
            }
        }
    }

    async fn save_confirmation(
        &self,
        asked: &Confirmation,
        answer: &Confirmed,
        lasts: Period,
    ) -> visto_store::Result<()> {
        let Some(listing) = self.holder_of(&asked.account).await? else { return Ok(()) };
        // A sign-in meanwhile has the later word.
        let has_same_token = |old: &&Account| {
            let read = |token: &String| cipher::decrypt(self.secret(), &[&old.issuer, &old.subject], token);
            // A key rotation changes nothing but the token's encryption.
            let was_only_moved = old.confirmed_until == asked.account.confirmed_until
                && old.refresh_token.as_ref().and_then(read).as_ref() == Some(&asked.refresh_token);
            old.refresh_token == asked.account.refresh_token || was_only_moved
        };
        let Some(old) = listing.account_at(&asked.account.issuer).filter(has_same_token) else { return Ok(()) };
        let (mut new, now) = (old.clone(), listing.now);
        let mut details = Vec::new();
        match answer {
            Confirmed::Yes(vouched) => {
                details = grant_difference(&old.grants, &vouched.grants);
                new = vouched.applied_to(new, now, self.secret());
            }
            Confirmed::No => (new.confirmed_until, new.refresh_token) = (old.confirmed_until.min(Some(now)), None),
            Confirmed::Unanswered { new_refresh_token } => {
                keep_refresh_token(&mut new, new_refresh_token.as_deref(), self.secret());
            }
        }
        let (by, subject) = (format!("oidc:{}", asked.provider()), listing.stored.name_on_record());
        let store = match details.is_empty() {
            true => self.store.clone(),
            false => recording(self, &by, EntryKind::PersonChanged, &subject, details),
        };
        store.save_account((Some(old), &new), (&listing.stored, false), next_confirmation(&new, now, lasts)).await
    }
}
