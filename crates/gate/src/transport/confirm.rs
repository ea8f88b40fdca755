//! Asks a receiver whether a message has arrived, as its action's `confirm` says.

use visto_core::{
    action::ArrivedWhen,
    delivery::{Answer, Check, Finding},
    revision::Sealed,
};

use super::{Destination, Query};
use crate::token_store::TokenStore;

const MAX_JUDGED_BYTES: usize = 4 << 20;
const MAX_KEPT_BYTES: usize = 8 * 1024;

impl Destination {
    /// `key` is the revision's idempotency key.
    pub async fn check(&self, sealed: &Sealed, key: &str, tokens: &TokenStore) -> Check {
        let asked = self.ask(sealed, key, tokens).await;
        asked.unwrap_or_else(|why| Check { finding: Finding::Unanswered, answer: Answer::error(why) })
    }

    async fn ask(&self, sealed: &Sealed, key: &str, tokens: &TokenStore) -> Result<Check, String> {
        let (message, confirm) = sealed.http().zip(sealed.confirm()).ok_or("Its action has no `confirm`.")?;
        let condition = ArrivedWhen::compile(&confirm.arrived_when).map_err(|why| format!("`arrived_when` {why}."))?;
        // They may choose the account to look in. A precondition belongs to the message alone.
        let headers = message.headers.iter().filter(|(name, _)| !name.to_ascii_lowercase().starts_with("if-"));
        let headers: Vec<_> = headers.map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let query =
            Query { path: &confirm.path, headers: &headers, timeout: self.timeout, most_bytes: MAX_JUDGED_BYTES };
        let reading = self.read(query, tokens).await?;
        let judged = condition.judge(reading.status, &reading.body, &sealed.content, key);
        let mut text = reading.body.to_text();
        text.truncate(text.floor_char_boundary(MAX_KEPT_BYTES));
        let (status, response) = (Some(reading.status), Some(text).filter(|text| !text.is_empty()));
        let answer = Answer { status, response, error: judged.clone().err(), ..Answer::default() };
        Ok(Check { finding: judged.unwrap_or(Finding::Unanswered), answer })
    }
}
