//! Notices by email, in plain text. Their one link of ours leads to the inbox, where opening it decides nothing.

use async_trait::async_trait;
use indexmap::IndexSet;
use visto_connect::{
    mailer::{MailError, Mailer, PlainMail},
    smtp::Smtp,
};
use visto_core::{
    authority::{Person, normal_email},
    secret::sha256,
};
use visto_gate::Gate;

use crate::{
    channel::{Kind, Mistake, Place, Service, TIMEOUT, Table},
    fault::Fault,
    notice::{Entry, Label, Notice, brief, in_utc},
};

/// Mail programs cut off longer ones.
const MOST_BYTES: usize = 64 * 1024;

pub struct Email {
    mailer: Mailer,
    to: Vec<String>,
}

#[async_trait]
impl Service for Email {
    fn kind() -> Kind {
        Kind { name: "email", label: "Email", keys: &["url", "from", "to", "ca_file", "oauth"], links_by_code: false }
    }

    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake> {
        let url = table.url("url")?.ok_or_else(|| Mistake::missing("url"))?;
        let smtp = Smtp::new(&url, TIMEOUT, table.roots()?, table.outbound);
        let smtp = smtp.map_err(|problem| Mistake::new("url", format!("{problem:#}")))?;
        let mailer = Mailer::new(smtp, &table.get::<String>("from")?.unwrap_or_default());
        let mailer = mailer.map_err(|problem| Mistake::new("from", problem))?.with_oauth(table.get("oauth")?);
        let to = table.get::<Vec<String>>("to")?.unwrap_or_default();
        let to = to.iter().map(|address| normal_email(address.trim())).collect::<Result<IndexSet<_>, _>>();
        Ok(Self {
            mailer: mailer.map_err(|(keys, problem)| Mistake::new(&keys.join("."), problem))?,
            to: to.map_err(|problem| Mistake::new("to", format!("has an entry that {problem}")))?.into_iter().collect(),
        })
    }

    async fn check(&self) -> Result<String, Fault> {
        self.mailer.check().await.map_err(fault)?;
        Ok(format!("{} takes the connection.", self.mailer.smtp.origin()))
    }

    fn places(&self) -> &[String] {
        &self.to
    }

    async fn address_of(&self, _: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        Ok(person.email.clone())
    }

    fn is_chat(&self) -> bool {
        false
    }

    fn fits(&self, notice: &Notice) -> bool {
        body(notice).len() <= MOST_BYTES
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        let title = notice.title.as_ref().map(|title| format!(": {}", brief(title, 120))).unwrap_or_default();
        let mail = PlainMail {
            id: format!("visto-{}", &sha256(place.key.as_bytes())[..40]),
            to: place.address,
            subject: format!("{}{title}", notice.lead),
            body: body(notice),
            is_automatic: true,
        };
        self.mailer.send(mail).await.map_err(fault)
    }
}

fn fault(error: MailError) -> Fault {
    match error {
        MailError::Down(_) => Fault::Down(error.to_string()),
        MailError::Deferred(_) => Fault::Deferred(error.to_string()),
        MailError::Refused(_) | MailError::Unwritable(_) => Fault::Refused(error.to_string()),
    }
}

fn body(notice: &Notice) -> String {
    let mut parts = vec![notice.title.as_ref().map_or(notice.lead.clone(), |title| row(&notice.lead, title))];
    parts.extend(notice.warnings.iter().cloned());
    let mut rows = Vec::new();
    for entry in &notice.entries {
        rows.push(match entry {
            Entry::Heading(words) => format!("\n{words}"),
            Entry::Value { label: Label::Ours(label), text } | Entry::Link { label, url: text } => row(label, text),
            Entry::Value { label: Label::Agents(name), text } | Entry::Code { name, text, .. } => {
                row(&format!("“{}”", name.replace('\n', "↵")), text)
            }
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
