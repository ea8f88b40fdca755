//! An attempt at a sealed mail. The dialogue is driven step by step, because what a cut means depends on when it came.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_trait::async_trait;
use lettre::transport::smtp::{
    self,
    client::AsyncSmtpConnection,
    commands::{Data, Mail, Rcpt},
    extension::{Extension, MailParameter},
};
use visto_core::{
    delivery::{Answer, Report, SendResult},
    revision::Message,
};
use visto_gate::{Parcel, Probe, TokenStore, Transport, too_late};

use super::{Failure, GOODBYE, Smtp};
use crate::{departure::only_while, mime::compose, oauth::OAuth};

const CHUNK_BYTES: usize = 64 * 1024;

#[async_trait]
impl Transport for Smtp {
    async fn probe(&self, tokens: &TokenStore) -> Option<Probe> {
        let greeted = self.come_and_go(None, Some(tokens)).await;
        Some(greeted.map_or_else(|error| Probe::Fails(format!("{error:#}")), |()| Probe::Works))
    }

    async fn send(&self, parcel: Parcel<'_>) -> Report {
        let Some(Message::Mail(mail)) = &parcel.request.sealed().message else {
            return Report::error(SendResult::Refused, "This is not a mail message.");
        };
        let message = match compose(mail, &parcel) {
            Ok(message) => message,
            Err(error) => return Report::error(SendResult::Refused, format!("The mail cannot be composed: {error}.")),
        };
        let (mut place, mut connection, at_final_dot) = (None, None, AtomicBool::new(false));
        let dialogue = async {
            place = self.connections.clone().acquire_owned().await.ok();
            let connection = connection.insert(self.connect(message.envelope().from(), Some(&parcel.tokens)).await?);
            // Until the final dot has left, hanging up takes the whole mail back.
            let may_go_on = || at_final_dot.load(SeqCst) || (parcel.may_transmit)();
            let report = only_while(may_go_on, hand_over(connection, &message, &at_final_dot)).await;
            Ok(report.transpose()?.unwrap_or_else(too_late))
        };
        let result = tokio::time::timeout(self.timeout.to_duration(), dialogue).await;
        let if_cut = if at_final_dot.load(SeqCst) { SendResult::InDoubt } else { SendResult::NotDone };
        let report = match result {
            Ok(Ok(report)) => report,
            Ok(Err(Failure::SignIn(error))) => {
                let answer = Answer::error(format!("Signing in to the mail server failed: {error}"));
                let answer = Answer { status: error.status, ..answer };
                Report { result: SendResult::NotDone, answer, retry_after: None }
            }
            Ok(Err(failure @ (Failure::Unencrypted | Failure::Blocked(_)))) => {
                Report::error(SendResult::NotDone, format!("Not transmitted: {failure}."))
            }
            Ok(Err(Failure::Token(failure))) => failure.report(),
            Ok(Err(Failure::Dialogue(error))) => refusal(&error, "").unwrap_or_else(|| {
                Report::error(if_cut, format!("The dialogue with the mail server broke off: {error}."))
            }),
            Err(_) => Report::error(if_cut, "No answer came in time."),
        };
        // In any other case the server may be reading data, and dropping the connection is what discards it.
        if let Some(mut connection) = connection.filter(|_| report.answer.status.is_some()) {
            tokio::spawn(async move {
                let _ = tokio::time::timeout(GOODBYE, connection.quit()).await;
                drop((connection, place));
            });
        }
        report
    }

    fn stores_tokens(&self) -> bool {
        self.oauth().is_some_and(OAuth::needs_store)
    }
}

/// Nothing if the server gave no answer.
fn refusal(error: &smtp::Error, whom: &str) -> Option<Report> {
    let code = u16::from(error.status()?);
    let answer = Answer { status: Some(code), ..Answer::error(format!("The mail server answered{whom}: {error}")) };
    Some(Report { result: SendResult::of_smtp_refusal(code, &error.to_string()), answer, retry_after: None })
}

/// One refused recipient ends the attempt before the data, so a mail goes to all who were approved or to none.
async fn hand_over(
    connection: &mut AsyncSmtpConnection,
    message: &lettre::Message,
    at_final_dot: &AtomicBool,
) -> Result<Report, smtp::Error> {
    let envelope = message.envelope();
    let needs_utf8 = envelope.to().iter().chain(envelope.from()).any(|address| !address.user().is_ascii());
    if needs_utf8 && !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
        return Ok(Report::error(
            SendResult::Refused,
            "An address needs SMTPUTF8, which the mail server does not offer.",
        ));
    }
    let options = if needs_utf8 { vec![MailParameter::SmtpUtfEight] } else { Vec::new() };
    connection.command(Mail::new(envelope.from().cloned(), options)).await?;
    for recipient in envelope.to() {
        if let Err(error) = connection.command(Rcpt::new(recipient.clone(), Vec::new())).await {
            return refusal(&error, &format!(" for {recipient}")).ok_or(error);
        }
    }
    connection.command(Data).await?;

    let bytes = message.formatted();
    // The library puts a line break before the final dot, so ours would add an empty line to the text.
    let chunks = bytes.strip_suffix(b"\r\n").unwrap_or(&bytes).chunks(CHUNK_BYTES);
    let mark_end = std::iter::from_fn(|| {
        at_final_dot.store(true, SeqCst);
        None
    });
    let response = connection.message_iter(chunks.chain(mark_end)).await?;
    let (code, text) = (u16::from(response.code()), response.message().collect::<Vec<_>>().join("\n"));
    let result = if (200..300).contains(&code) { SendResult::Accepted } else { SendResult::InDoubt };
    Ok(Report {
        result,
        answer: Answer { status: Some(code), response: Some(text), ..Answer::default() },
        retry_after: None,
    })
}
