//! A notice in Block Kit. Whatever is not ours goes into `plain_text` or a block of code, each value in a place of its own.

use serde_json::{Value, json};
use visto_locale::Language;

use crate::notice::{Button, Entry, Label, Notice, brief, in_utc};

/// Starts each button's value and the modal's `callback_id`, so that a bot that shares the app can tell ours.
pub const OURS: &str = "visto:";
pub const COMMENT: &str = "comment";

const MOST_HEADER: usize = 150;
const MOST_SECTION: usize = 3000;
const MOST_FIELDS: usize = 10;
/// A longer value gets the card's whole width.
const MOST_BESIDE_LABEL: usize = 100;
/// Slack takes 50 blocks, and has been seen to refuse about 13,200 characters. The rest is left for the outcome.
const MOST_BLOCKS: usize = 44;
const MOST_BYTES: usize = 11_000;

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn plain(text: &str) -> Value {
    json!({ "type": "plain_text", "text": escape(text), "emoji": false })
}

fn markup(text: String) -> Value {
    json!({ "type": "mrkdwn", "text": text, "verbatim": true })
}

fn bold(words: &str) -> Value {
    markup(format!("*{}*", escape(words)))
}

/// `expand` keeps Slack from folding the end of a text away.
fn section(text: Value) -> Value {
    json!({ "type": "section", "text": text, "expand": true })
}

fn is_short(text: &str, most: usize) -> bool {
    !text.contains('\n') && escape(text).encode_utf16().count() <= most
}

/// As many sections as the text takes, cut at a line's end where there is one.
fn sections(mut text: &str) -> Vec<Value> {
    let mut sections = Vec::new();
    while !text.is_empty() {
        let mut length = 0;
        let is_past = |(_, c): &(usize, char)| {
            length += if "&<>".contains(*c) { "&amp;".len() } else { c.len_utf16() };
            length > MOST_SECTION
        };
        let end = text
            .char_indices()
            .find(is_past)
            .map_or(text.len(), |(end, _)| text[..end].rfind('\n').filter(|at| *at > end / 2).map_or(end, |at| at + 1));
        sections.push(section(plain(&text[..end])));
        text = &text[end..];
    }
    sections
}

/// Rich text is taken as it is, with no markup and no entities. It has no `expand`, so a long text goes into sections.
fn code(text: &str) -> Vec<Value> {
    if text.len() > MOST_SECTION {
        return sections(text);
    }
    let preformatted = json!({ "type": "rich_text_preformatted", "elements": [{ "type": "text", "text": text }] });
    vec![json!({ "type": "rich_text", "elements": [preformatted] })]
}

fn add_value(blocks: &mut Vec<Value>, label: Vec<Value>, text: &str, may_pair: bool) {
    let Some(name) =
        label.first().map(|block| block["text"].clone()).filter(|_| may_pair && is_short(text, MOST_BESIDE_LABEL))
    else {
        return blocks.extend(label.into_iter().chain(sections(text)));
    };
    let open = blocks.last_mut().and_then(|block| block.get_mut("fields")?.as_array_mut());
    match open.filter(|fields| fields.len() < MOST_FIELDS) {
        Some(fields) => fields.extend([name, plain(text)]),
        None => blocks.push(json!({ "type": "section", "fields": [name, plain(text)] })),
    }
}

pub fn of(notice: &Notice, channel: &str) -> Vec<Value> {
    let mut blocks = vec![section(bold(&notice.lead))];
    match &notice.title {
        Some(title) if is_short(title, MOST_HEADER) => blocks.push(json!({ "type": "header", "text": plain(title) })),
        title => blocks.extend(title.iter().flat_map(|title| sections(title))),
    }
    blocks.extend(notice.warnings.iter().map(|warning| section(plain(&format!("⚠️ {warning}")))));
    let mut links = vec![format!("<{}|{}>", notice.url, notice.say("card-open"))];
    for entry in &notice.entries {
        match entry {
            Entry::Heading(words) => blocks.extend([json!({ "type": "divider" }), section(bold(words))]),
            Entry::Value { label: Label::Ours(label), text } => {
                add_value(&mut blocks, vec![section(bold(label))], text, true)
            }
            Entry::Value { label: Label::Agents(name), text } => {
                add_value(&mut blocks, sections(name), text, is_short(name, MOST_BESIDE_LABEL));
            }
            Entry::Code { name, text, .. } => blocks.extend(sections(name).into_iter().chain(code(text))),
            Entry::Link { label, url } => {
                add_value(&mut blocks, vec![section(bold(label))], url, true);
                links.extend((url.len() < MOST_SECTION / 2).then(|| format!("<{}|{}>", escape(url), escape(label))));
            }
        }
    }
    if !notice.entries.is_empty() {
        blocks.push(json!({ "type": "divider" }));
    }
    let lines = notice.status.iter().map(|line| match &line.quote {
        Some(quote) => format!("{} “{quote}”", line.words),
        None => line.words.clone(),
    });
    blocks.extend(sections(&lines.collect::<Vec<_>>().join("\n")));
    if let Some(ticket) = notice.ticket.as_ref().filter(|_| !notice.buttons.is_empty()) {
        let value = format!("{OURS}{channel}:{ticket}");
        let buttons: Vec<_> = notice.buttons.iter().map(|which| button(*which, &value, notice.language)).collect();
        blocks.push(json!({ "type": "actions", "elements": buttons }));
    }
    // Slack shows the moment in each reader's own zone.
    let moment = notice.moment.iter().map(|(words, at)| {
        format!("{words} <!date^{}^{{date_short}} {{time}}|{}>", at.to_jiff().as_second(), in_utc(*at))
    });
    blocks.push(json!({ "type": "context", "elements": moment.chain(links).map(markup).collect::<Vec<_>>() }));
    blocks
}

fn button(which: Button, value: &str, language: Language) -> Value {
    let mut button =
        json!({ "type": "button", "action_id": which, "text": plain(&which.label(language)), "value": value });
    match which {
        Button::Approve => button["style"] = "primary".into(),
        Button::Reject => button["style"] = "danger".into(),
        Button::ApproveStanding | Button::RequestChanges | Button::Undo => {}
    }
    button
}

pub fn fit(blocks: &[Value]) -> bool {
    blocks.len() <= MOST_BLOCKS && blocks.iter().map(|block| block.to_string().len()).sum::<usize>() <= MOST_BYTES
}

/// What a notification shows.
pub fn fallback(notice: &Notice) -> String {
    let title = notice.title.as_ref().map(|title| format!(": {}", brief(title, 150)));
    escape(&format!("{}{}", notice.lead, title.unwrap_or_default()))
}

/// Asks what should change. Slack hands `context` back with the answer.
pub fn comment_modal(language: Language, context: &Value) -> Value {
    let say = |key: &str| plain(&language.say(key, &[]));
    json!({
        "type": "modal", "callback_id": format!("{OURS}{}", Button::RequestChanges), "private_metadata": context.to_string(),
        "title": say("request-changes"), "submit": say("press-send"), "close": say("cancel"),
        "blocks": [{
            "type": "input", "block_id": COMMENT, "label": say("press-what"),
            "element": { "type": "plain_text_input", "action_id": COMMENT, "multiline": true, "max_length": MOST_SECTION },
        }],
    })
}
