//! A notice as a relay gets it.

use visto_core::request::Verdict;

use super::format::{RelayButton, RelayField, RelayLine, RelayLink, RelayMoment, RelayNotice, RelaySection};
use crate::notice::{Button, Entry, Label, Notice};

/// With no addressee, and `token` for its buttons.
pub fn draw(id: &str, channel: &str, notice: &Notice, token: impl Fn(Button) -> Option<String>) -> RelayNotice {
    let (mut fields, mut facts) = (Vec::new(), Vec::<RelaySection>::new());
    for entry in &notice.entries {
        let (label, text) = match entry {
            Entry::Heading(heading) => {
                facts.push(RelaySection { heading: heading.clone(), fields: Vec::new() });
                continue;
            }
            Entry::Value { label: Label::Ours(label) | Label::Agents(label), text } => (label, text),
            Entry::Code { name, text, .. } => (name, text),
            Entry::Link { label, url } => (label, url),
        };
        let field = RelayField { label: label.clone(), text: text.clone() };
        facts.last_mut().map_or(&mut fields, |section| &mut section.fields).push(field);
    }
    // A card ends with what goes out.
    let message = facts.pop();
    let button = |button: &Button| {
        let (label, approves) = (button.label(notice.language), button.verdict() == Verdict::Approve);
        Some(RelayButton { kind: button.to_string(), label, approves, token: token(*button)? })
    };
    let subject = notice.subject.as_ref();
    RelayNotice {
        id: id.into(),
        channel: channel.into(),
        request: subject.map(|subject| subject.request.to_string()),
        revision: subject.map(|subject| subject.occasion.revision),
        version: subject.map(|subject| subject.version),
        state: subject.map(|subject| subject.state.map_or("replaced", |state| state.as_str()).into()),
        language: notice.language.as_str().into(),
        account: None,
        thread: None,
        posted: None,
        lead: notice.lead.clone(),
        title: notice.title.clone(),
        warnings: notice.warnings.clone(),
        fields,
        facts,
        message,
        status: notice
            .status
            .iter()
            .map(|line| RelayLine { text: line.words.clone(), quote: line.quote.clone() })
            .collect(),
        moment: notice.moment.as_ref().map(|(label, at)| RelayMoment { label: label.clone(), at: at.to_jiff() }),
        link: RelayLink { label: notice.say("card-open"), url: notice.url.clone() },
        buttons: notice.buttons.iter().filter_map(button).collect(),
        too_long: notice.say("card-too-long"),
    }
}
