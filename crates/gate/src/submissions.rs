//! Lets one copy of a form do its work, on whichever node, and gives its answer to the other copies.
//!
//! An answer may hold a secret. Its key is made from a credential that only the browser has, so neither the database
//! nor the installation's key, nor both together, can read it.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use visto_core::{Period, Refusal, json};
use visto_store::Error;

use crate::{cipher, gate::Gate};

const ANSWERS_LAST: Period = Period::minutes(10);
/// For this long a copy does nothing, even once the answer is gone.
const REMEMBERED_FOR: Period = Period::days(1);
/// A first copy that has no answer by then is taken to have been cut short.
const WORK_TAKES: Period = Period::seconds(45);
const POLL: Duration = Duration::from_millis(100);

pub struct Submission {
    id: String,
    key: Vec<u8>,
}

/// What became of the first copy.
pub enum Earlier<T> {
    Answered(T),
    /// It was carried out, too long ago for its answer to be kept.
    Forgotten,
    /// It may or may not have been carried out.
    CutShort,
}

impl Submission {
    fn encrypt(&self, answer: &impl Serialize) -> Option<Vec<u8>> {
        cipher::seal(&self.key, json::to_bytes(answer))
    }

    fn decrypt<T: DeserializeOwned>(&self, stored: Vec<u8>) -> Option<T> {
        serde_json::from_slice(&cipher::open(&self.key, stored)?).ok()
    }
}

impl Gate {
    /// `holder` is the browser's credential, and `ticket` is the same for all copies of one form.
    pub fn submission(&self, holder: &str, ticket: &str) -> Submission {
        let (secret, parts) = (self.secret(), [holder.as_bytes(), ticket.as_bytes()]);
        let key = hex::decode(secret.hash("submission key", &parts)).unwrap_or_default();
        Submission { id: secret.short_hash("submission", &parts), key }
    }

    /// Nothing if no copy has come, or if it was refused. It waits for one that is being carried out.
    pub async fn earlier<T: DeserializeOwned>(&self, submission: &Submission) -> Result<Option<Earlier<T>>, Refusal> {
        loop {
            let Some((age, answer)) = self.store.submission(&submission.id).await? else { return Ok(None) };
            match answer {
                Some(_) if age >= ANSWERS_LAST => return Ok(Some(Earlier::Forgotten)),
                Some(stored) => {
                    return Ok(Some(submission.decrypt(stored).map_or(Earlier::Forgotten, Earlier::Answered)));
                }
                None if age >= WORK_TAKES || self.is_stopping() => return Ok(Some(Earlier::CutShort)),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Nothing if this copy is the one to do the work. It must then call [`Self::end_submission`].
    pub async fn begin_submission<T: DeserializeOwned>(
        &self,
        submission: &Submission,
    ) -> Result<Option<Earlier<T>>, Refusal> {
        loop {
            match self.store.add_submission(&submission.id).await {
                Err(Error::Conflict(_)) => {}
                added => return Ok(added.map(|()| None)?),
            }
            if let Some(earlier) = self.earlier(submission).await? {
                return Ok(Some(earlier));
            }
        }
    }

    /// With no answer, the next copy counts as the first.
    pub async fn end_submission(
        &self,
        submission: &Submission,
        answer: Option<&impl Serialize>,
    ) -> Result<(), Refusal> {
        Ok(match answer.map(|answer| submission.encrypt(answer).unwrap_or_default()) {
            Some(answer) => self.store.answer_submission(&submission.id, answer).await,
            None => self.store.remove_submission(&submission.id).await,
        }?)
    }

    pub(crate) async fn tidy_submissions(&self) -> Result<(), Refusal> {
        Ok(self.store.tidy_submissions(ANSWERS_LAST, REMEMBERED_FOR).await?)
    }
}
