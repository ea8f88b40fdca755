//! A notice as a Telegram message. Nothing is parsed: styles are ranges beside the text. Whatever is not ours lies in
//! a `code` or `pre` range, the only ones in which Telegram looks for no links, mentions or commands.

use serde_json::{Value, json};

use crate::notice::{Button, Entry, Label, Notice, in_utc};

/// Telegram takes 4,096 characters and keeps 100 ranges. The rest is left for the outcome.
const MOST_LENGTH: usize = 3200;
const MOST_ENTITIES: usize = 90;

#[derive(Default)]
pub struct Text {
    text: String,
    /// In UTF-16 units, as Telegram counts.
    length: usize,
    entities: Vec<Value>,
}

impl Text {
    pub fn plain(words: &str) -> Self {
        let mut text = Self::default();
        text.words(words);
        text
    }

    pub fn of(notice: &Notice) -> Self {
        let mut text = Self::default();
        text.bold(&notice.lead);
        if let Some(title) = &notice.title {
            text.words("\n").literal(title);
        }
        for warning in &notice.warnings {
            text.words("\n\n⚠️ ").words(warning);
        }
        text.words(if notice.entries.is_empty() { "" } else { "\n" });
        for entry in &notice.entries {
            text.words("\n");
            match entry {
                Entry::Heading(words) => text.words("\n").bold(words),
                Entry::Link { label, url } => text.bold(label).words(": ").words(url),
                Entry::Code { name, text: code, syntax } => {
                    text.literal(name).words(":\n").styled(code, json!({ "type": "pre", "language": syntax }))
                }
                Entry::Value { label, text: value } => {
                    match label {
                        Label::Ours(label) => text.bold(label),
                        Label::Agents(name) => text.literal(name),
                    };
                    text.words(if value.contains('\n') { ":\n" } else { ": " }).literal(value)
                }
            };
        }
        text.words("\n");
        for line in &notice.status {
            text.words("\n").words(&line.words);
            if let Some(quote) = &line.quote {
                text.words(" ").literal(quote);
            }
        }
        if let Some((words, at)) = &notice.moment {
            text.words(&format!("\n{words} {}", in_utc(*at)));
        }
        text.words(&format!("\n{}: {}", notice.say("card-open"), notice.url));
        text
    }

    pub fn fits(&self) -> bool {
        self.length <= MOST_LENGTH && self.entities.len() <= MOST_ENTITIES
    }

    pub fn words(&mut self, words: &str) -> &mut Self {
        self.text.push_str(words);
        self.length += words.encode_utf16().count();
        self
    }

    pub fn literal(&mut self, text: &str) -> &mut Self {
        self.styled(text, json!({ "type": if text.contains('\n') { "pre" } else { "code" } }))
    }

    fn bold(&mut self, words: &str) -> &mut Self {
        self.styled(words, json!({ "type": "bold" }))
    }

    pub fn styled(&mut self, text: &str, mut entity: Value) -> &mut Self {
        let offset = self.length;
        self.words(text);
        (entity["offset"], entity["length"]) = (offset.into(), (self.length - offset).into());
        self.entities.push(entity);
        self
    }

    pub fn into_message(self, chat: i64) -> Value {
        json!({ "chat_id": chat, "text": self.text, "entities": self.entities, "link_preview_options": { "is_disabled": true } })
    }
}

/// A button has only 64 bytes, so one letter stands for it.
pub fn letter(button: Button) -> &'static str {
    match button {
        Button::Approve => "a",
        Button::ApproveStanding => "s",
        Button::Reject => "r",
        Button::RequestChanges => "c",
        Button::Undo => "u",
    }
}

pub fn keyboard(notice: &Notice) -> Value {
    let ticket = notice.ticket.as_deref().unwrap_or("");
    let key = |button: &Button| json!({ "text": button.label(notice.language), "callback_data": format!("{}:{ticket}", letter(*button)) });
    // Its label needs a row to itself.
    let parts = notice.buttons.chunk_by(|_, next| *next != Button::ApproveStanding);
    json!({ "inline_keyboard": parts.flat_map(|part| part.chunks(2)).map(|row| row.iter().map(key).collect()).collect::<Vec<Vec<_>>>() })
}
