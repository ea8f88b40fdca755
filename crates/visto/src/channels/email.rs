//! Notices by email, in plain text. Their one link of ours leads to the inbox, where opening it decides nothing.

use async_trait::async_trait;
use lettre::message::{
    Mailbox,
    header::{ContentType, HeaderName, HeaderValue},
};
use visto_core::{authority::Person, secret::sha256};
use visto_store::Store;

use super::{
    Fault, Place, Service,
    notice::{Entry, Label, Notice, brief, in_utc},
};
use crate::delivery::Smtp;

/// Mail programs cut off longer ones.
const MOST_BYTES: usize = 64 * 1024;

pub struct Email {
    pub smtp: Smtp,
    pub from: Mailbox,
}

#[async_trait]
impl Service for Email {
    fn is_chat(&self) -> bool {
        false
    }

    fn fits(&self, notice: &Notice) -> bool {
        body(notice).len() <= MOST_BYTES
    }

    async fn address_of(&self, person: &Person, _: &Store) -> Result<Option<String>, Fault> {
        Ok(person.email.clone())
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        let id = format!("<visto-{}@{}>", &sha256(place.key.as_bytes())[..40], self.from.email.domain());
        let title = notice.title.as_ref().map(|title| format!(": {}", brief(title, 120))).unwrap_or_default();
        let compose = || {
            let message = lettre::Message::builder()
                .from(self.from.clone())
                .to(Mailbox::new(None, place.address.parse()?))
                .message_id(Some(id.clone()))
                .subject(format!("{}{title}", notice.lead))
                // So that nobody's out-of-office answers it.
                .raw_header(HeaderValue::new(
                    HeaderName::new_from_ascii_str("Auto-Submitted"),
                    "auto-generated".into(),
                ));
            anyhow::Ok(message.header(ContentType::TEXT_PLAIN).body(body(notice))?)
        };
        let message = compose().map_err(|error| Fault::Refused(format!("The mail could not be written: {error}.")))?;
        self.smtp.send_notice(&message).await.map(|()| id).map_err(fault)
    }

    async fn check(&self, _: Option<&str>) -> Result<String, Fault> {
        self.smtp.greet().await.map_err(fault)?;
        Ok(format!("{} takes the connection.", self.smtp.origin()))
    }
}

fn fault(error: anyhow::Error) -> Fault {
    let code = error.downcast_ref::<lettre::transport::smtp::Error>().and_then(|error| error.status()).map(u16::from);
    let text = format!("The mail was not taken: {error}.");
    // These are about one message or one mailbox. Other permanent replies, as to a wrong password, are about us.
    if matches!(code, Some(550..=554)) { Fault::Refused(text) } else { Fault::Down(text) }
}

fn body(notice: &Notice) -> String {
    let mut parts = vec![notice.title.as_ref().map_or(notice.lead.clone(), |title| row(&notice.lead, title))];
    parts.extend(notice.warnings.iter().cloned());
    let mut rows = Vec::new();
    for entry in &notice.entries {
        rows.push(match entry {
            Entry::Heading(words) => format!("\n{words}"),
            Entry::Value { label: Label::Ours(label), text } | Entry::Link { label, url: text } => row(label, text),
            Entry::Value { label: Label::Agents(name), text } => row(&format!("“{}”", name.replace('\n', "↵")), text),
        });
    }
    parts.push(rows.join("\n"));
    let status = notice.status.iter().map(|line| match &line.quote {
        Some(quote) => format!("{}\n  | {quote}", line.words),
        None => line.words.clone(),
    });
    let moment = notice.moment.iter().map(|(words, at)| format!("{words} {}", in_utc(*at)));
    parts.push(status.chain(moment).collect::<Vec<_>>().join("\n"));
    parts.push(format!("{}\n{}\n", notice.say("card-mail-open"), notice.url));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// Each line of a longer value stands behind a bar, so none can pass for a field or for words of ours.
fn row(label: &str, text: &str) -> String {
    if !text.contains('\n') && text.len() <= 60 {
        return format!("{label}: {text}");
    }
    text.lines().fold(format!("{label}:"), |row, line| row + "\n  | " + line)
}
