//! Printing. No text that an agent wrote reaches a terminal able to move its cursor or reorder its lines.

use std::{
    fmt::Write as _,
    io::{IsTerminal, Write as _},
};

use anyhow::Result;
use serde::Serialize;
use visto_channels::card::Card;
use visto_core::literal::{Piece, marked, pieces};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `data` with `--json`, and otherwise `text`.
    pub fn print(self, data: &impl Serialize, text: &str) -> Result<()> {
        let shown =
            if self.json { escape_hidden(&serde_json::to_string_pretty(data)?) } else { marked(text.trim_end()) };
        match writeln!(std::io::stdout(), "{shown}") {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Shows `text` and asks. Anything but a yes, the end of the input included, is a no.
pub fn confirm(text: &str, question: &str) -> Result<bool> {
    eprint!("{}\n{} [y/N] ", marked(text), marked(question));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// The same JSON, with hidden characters as `\u` escapes.
pub fn escape_hidden(json: &str) -> String {
    let escape = |piece| match piece {
        Piece::Plain(text) => String::from(text),
        Piece::Hidden(c) => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    pieces(json).into_iter().map(escape).collect()
}

/// Text for a place where it must stay on one line.
pub fn one_line(text: &str) -> String {
    text.replace("\r\n", "↵").replace('\n', "↵")
}

/// Adds a labelled value. Each line of it stands behind a bar, so none can pass for another field.
pub fn add_row(text: &mut String, label: &str, value: &str) {
    for (index, line) in value.replace("\r\n", "\n").split('\n').enumerate() {
        let _ = writeln!(text, "{:>14} │ {line}", if index == 0 { one_line(label) } else { String::new() });
    }
}

fn or_none(text: &str) -> &str {
    if text.is_empty() { "(none)" } else { text }
}

pub fn describe(card: &Card<'_>) -> String {
    let sealed = card.sealed;
    let mut text = format!("{}\n\n", one_line(&sealed.heading()));
    for field in &card.fields {
        if let Some(parts) = card.parts_of(field) {
            parts.iter().for_each(|part| add_row(&mut text, &part.label, &part.text()));
            continue;
        }
        let values: Vec<_> = field.values.iter().map(|value| value.text.as_str()).collect();
        add_row(&mut text, &field.label, &if values.is_empty() { "(missing)".into() } else { values.join("\n") });
        if let Some(fact) = card.comparison(field) {
            let gap = fact.gap().unwrap_or(if fact.differs() { "different" } else { "the same" });
            add_row(&mut text, "on record", &format!("{} ({gap})", or_none(&fact.text)));
        }
    }
    text.push('\n');
    let mut needs: Vec<_> = sealed.needs.iter().collect();
    needs.sort_by_key(|need| need.step);
    let steps = needs.chunk_by(|one, other| one.step == other.step).map(|step| {
        let needs = step.iter().map(|need| format!("{} with {}", need.approvals, need.permissions.join(" and ")));
        needs.collect::<Vec<_>>().join(", and ")
    });
    let about = [
        ("Reference", sealed.reference.clone()),
        ("Record", sealed.link.clone()),
        ("Scope", sealed.scope.as_ref().map(|scope| scope.as_str().into())),
        ("Expires", Some(sealed.expires_at.to_string())),
        ("Approvals", Some(steps.collect::<Vec<_>>().join("; then "))),
        ("Passkey", sealed.needs_passkey().then(|| "Each approval needs one, in the inbox".into())),
        ("Agent's title", sealed.agents_title().map(String::from)),
        ("Agent's words", sealed.summary.clone()),
    ];
    about
        .iter()
        .filter_map(|(label, value)| Some((label, value.as_ref()?)))
        .for_each(|(label, value)| add_row(&mut text, label, value));
    if let Some(terms) = &sealed.standing {
        let same: String = terms.same.iter().map(|name| format!(", `{name}`")).collect();
        let (most, longest) = (terms.max, terms.max_for);
        let covers = format!("can cover {most} later requests, for up to {longest}, with the same agent, scope{same}");
        add_row(&mut text, "Standing", &covers);
    }
    for fired in &sealed.rules {
        add_row(
            &mut text,
            "Rule",
            &format!("`{}` says {}. {}", fired.rule, fired.then, fired.note.as_deref().unwrap_or("")),
        );
    }
    for record in &card.records {
        let _ = writeln!(text, "\nOn record: {}", one_line(&record.label));
        for entry in &record.entries {
            let values: Vec<_> = entry.field.values.iter().map(|value| value.text.as_str()).collect();
            add_row(&mut text, &entry.field.label, or_none(&values.join("\n")));
            entry.was.iter().for_each(|was| add_row(&mut text, "changed from", or_none(was)));
        }
        add_row(&mut text, "Read from", &format!("{}, {}", record.source, record.fact.read_at));
    }
    if !card.message.is_empty() {
        text.push_str("\nWhat goes out\n");
        card.message.iter().for_each(|(label, value)| add_row(&mut text, label, value));
    }
    if card.has_hidden() {
        text.push_str("\nWarning: this holds hidden characters, each marked above with its code point. They are sent as they are.\n");
    }
    text
}
