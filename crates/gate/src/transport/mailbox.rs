//! The built-in test mailbox, for trying things out. Nothing leaves the gate.

use async_trait::async_trait;
use visto_core::delivery::{Answer, Report, SendResult};

use super::{Parcel, Transport, too_late};

pub struct Mailbox;

#[async_trait]
impl Transport for Mailbox {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        if !(parcel.may_transmit)() {
            return too_late();
        }
        match parcel.store.receive(&parcel.request.id, parcel.request.sealed().revision).await {
            Ok(()) => {
                let answer = Answer { response: Some("In the test mailbox.".into()), ..Answer::default() };
                Report { result: SendResult::Accepted, answer, retry_after: None }
            }
            Err(_) => Report::error(SendResult::InDoubt, "The database did not confirm the mailbox's copy."),
        }
    }
}
