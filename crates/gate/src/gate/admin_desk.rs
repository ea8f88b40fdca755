//! The seam through which the gate words an administrator's change, and tells people of it.

use async_trait::async_trait;

#[async_trait]
pub trait AdminDesk: Send + Sync {
    /// Whether what widens access waits for a second administrator.
    fn takes_two(&self) -> bool;

    /// The channels that are told of such a request.
    fn notify(&self) -> &[String];

    /// The message of this key, with `subject` filled in.
    fn say(&self, language: &str, key: &str, subject: &str) -> String;

    /// Mails an invitation whose `url` signs its reader in, or else only leads to the inbox. Gives whether it went out.
    async fn invite(&self, language: &str, to: &str, url: &str, signs_in: bool) -> bool;
}
