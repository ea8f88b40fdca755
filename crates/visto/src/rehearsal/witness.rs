//! The transport of the live trial, which sends one parcel twice.

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use visto_core::delivery::{Report, SendResult};
use visto_gate::{Destination, Mailbox, Mask, Parcel, TokenStore, Transport};

/// Hears the real destination's answers.
#[derive(Clone)]
pub struct Witness {
    pub reports: mpsc::UnboundedSender<Vec<Report>>,
    /// The installation's own, in place of the stage's.
    pub tokens: Option<TokenStore>,
}

impl Witness {
    pub fn attend(&self, destination: &mut Destination) {
        let real = std::mem::replace(&mut destination.transport, Box::new(Mailbox));
        let witness = Mutex::new(Some(self.clone()));
        destination.transport = Box::new(Twice { real, mask: std::mem::take(&mut destination.mask), witness });
    }
}

struct Twice {
    real: Box<dyn Transport>,
    mask: Mask,
    /// Taken by the first attempt, so that nothing makes it more than two.
    witness: Mutex<Option<Witness>>,
}

#[async_trait]
impl Transport for Twice {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        let witness = self.witness.lock().take();
        if let Some(witness) = witness {
            let mut reports: Vec<Report> = Vec::new();
            while reports.len() < 2 && reports.iter().all(|report| report.result == SendResult::Accepted) {
                let mut parcel = parcel.again();
                parcel.tokens = witness.tokens.clone().unwrap_or(parcel.tokens);
                let report = self.real.send(parcel).await;
                reports.push(Report { answer: self.mask.apply(report.answer), ..report });
            }
            let _ = witness.reports.send(reports);
        }
        Report::error(SendResult::Refused, "The live trial is over.")
    }
}
