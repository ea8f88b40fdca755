//! What a message says, before any service's markup. An agent's text is kept apart from ours, with its hidden
//! characters marked, so that a service only has to show it literally.

use visto_core::{
    Timestamp,
    cards::Occasion,
    id::RequestId,
    literal::marked,
    request::{State, Verdict},
    words,
};
use visto_locale::Language;

words! {
    pub enum Button {
        Approve = "approve",
        /// Approves, and covers what is like it for the next hour.
        ApproveStanding = "approve_standing",
        Reject = "reject",
        RequestChanges = "request_changes",
        Undo = "undo",
    }
}

impl Button {
    pub fn label(self, language: Language) -> String {
        language.say(&self.as_str().replace('_', "-"), &[])
    }

    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::Approve | Self::ApproveStanding => Verdict::Approve,
            Self::Reject | Self::Undo => Verdict::Reject,
            Self::RequestChanges => Verdict::RequestChanges,
        }
    }
}

pub struct Notice {
    pub language: Language,
    /// What this is, in a few words of ours.
    pub lead: String,
    pub title: Option<String>,
    pub warnings: Vec<String>,
    pub entries: Vec<Entry>,
    pub status: Vec<Line>,
    /// Such as the deadline, with the word that leads up to it.
    pub moment: Option<(String, Timestamp)>,
    /// In the inbox.
    pub url: String,
    pub buttons: Vec<Button>,
    /// What the buttons carry. Only a card has one.
    pub ticket: Option<String>,
    /// A grouped notice has none.
    pub subject: Option<Subject>,
}

/// The request that a notice was drawn from.
pub struct Subject {
    pub request: RequestId,
    pub occasion: Occasion,
    pub version: u32,
    /// Absent once the occasion's revision has been replaced.
    pub state: Option<State>,
}

pub enum Entry {
    Heading(String),
    Value {
        label: Label,
        text: String,
    },
    /// An agent's text whose spacing matters, under the agent's name for it.
    Code {
        name: String,
        text: String,
        /// `bash` or `diff`
        syntax: &'static str,
    },
    /// An address so plain that no service could take any of it for markup.
    Link {
        label: String,
        url: String,
    },
}

pub enum Label {
    Ours(String),
    /// The name of a field that the action does not declare.
    Agents(String),
}

pub struct Line {
    pub words: String,
    /// What somebody else wrote.
    pub quote: Option<String>,
}

impl From<String> for Line {
    fn from(words: String) -> Self {
        Self { words, quote: None }
    }
}

impl Notice {
    pub fn new(language: Language, lead: String, url: String) -> Self {
        let (warnings, entries, status, buttons) = Default::default();
        Self {
            language,
            lead,
            title: None,
            warnings,
            entries,
            status,
            moment: None,
            url,
            buttons,
            ticket: None,
            subject: None,
        }
    }

    pub fn say(&self, key: &str) -> String {
        self.language.say(key, &[])
    }

    pub fn add(&mut self, label: Label, text: String) {
        // Services drop a text that is only space, and the reader should see that there is one.
        let text = if text.trim().is_empty() { format!("{text:?}") } else { text };
        self.entries.push(Entry::Value { label, text });
    }
}

/// The start of a text on one line, in about `most` bytes, for places from which nothing is approved.
pub fn brief(text: &str, most: usize) -> String {
    let start = &text[..text.floor_char_boundary(most)];
    let mut shown = marked(start).replace("\r\n", " ").replace(['\n', '\t'], " ");
    if start.len() < text.len() || shown.len() > most {
        shown.truncate(shown.floor_char_boundary(most));
        shown.push('…');
    }
    if shown.trim().is_empty() { format!("{shown:?}") } else { shown }
}

pub fn in_utc(at: Timestamp) -> String {
    at.to_jiff().strftime("%Y-%m-%d %H:%M UTC").to_string()
}
