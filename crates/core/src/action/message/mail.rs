//! The recipients, subject and parts of a mail.

use indexmap::IndexSet;

use super::SendSpec;
use crate::{
    Json,
    action::{
        Mistake, Shape, Values,
        field::is_one_line,
        template::{Escape, Template},
    },
    authority::check_email,
    id::FileId,
    json::Setting,
    refusal::Flaws,
    revision::{FieldType, MailMessage},
};

/// What every mail server must accept.
const MAX_RECIPIENTS: usize = 100;
const MAX_SUBJECT_BYTES: usize = 4000;

#[derive(Debug, Clone)]
pub(super) struct Mail {
    pub from: String,
    to: Vec<Template>,
    cc: Vec<Template>,
    bcc: Vec<Template>,
    reply_to: Vec<Template>,
    subject: Template,
    text: Option<Template>,
    html: Option<Template>,
    /// Names of file fields.
    attach: Vec<String>,
}

impl Mail {
    pub fn compile(spec: SendSpec, from: &str, shape: &Shape) -> Result<Self, Mistake> {
        let template =
            |key: &str, source: &str, escape| Template::compile(source, escape, shape).map_err(Mistake::at(&[key]));
        let strings = |key: &str, setting: Option<Setting>| {
            let value = setting.as_ref().map_or(Json::Array(Vec::new()), Json::from);
            let strings: Option<Vec<_>> = value.items().iter().map(|item| item.as_str().map(String::from)).collect();
            strings.ok_or_else(|| Mistake::at(&[key])("must be a string or a list of strings".into()))
        };
        let to = strings("to", spec.to)?;
        let complete = !to.is_empty() && spec.subject.is_some() && (spec.text.is_some() || spec.html.is_some());
        Mistake::unless(complete, &[], "needs `to`, `subject`, and `text` or `html`, to make a mail")?;
        let address = |key: &str, source: &String| {
            let template = template(key, source, Escape::None)?;
            let usable =
                !template.variables().is_empty() || !template.given().is_empty() || check_email(source).is_ok();
            Mistake::unless(usable, &[key], "must be one address or a template, or a list of those").map(|()| template)
        };
        let addresses = |key: &str, sources: Vec<String>| {
            sources.iter().map(|source| address(key, source)).collect::<Result<Vec<_>, _>>()
        };
        let file_field = |source: &String| {
            let name = source.trim_matches(['{', '}', ' ']);
            let is_file = shape.field(name).is_some_and(|field| field.kind == FieldType::File);
            Mistake::unless(is_file, &["attach"], r#"must name fields of type "file""#).map(|()| name.to_owned())
        };
        Ok(Self {
            from: from.into(),
            to: addresses("to", to)?,
            cc: addresses("cc", strings("cc", spec.cc)?)?,
            bcc: addresses("bcc", strings("bcc", spec.bcc)?)?,
            reply_to: addresses("reply_to", strings("reply_to", spec.reply_to)?)?,
            subject: template("subject", &spec.subject.unwrap_or_default(), Escape::None)?,
            text: spec.text.map(|text| template("text", &text, Escape::None)).transpose()?,
            html: spec.html.map(|html| template("html", &html, Escape::Html)).transpose()?,
            attach: strings("attach", spec.attach)?.iter().map(file_field).collect::<Result<_, _>>()?,
        })
    }

    pub fn render(&self, values: Values<'_>, flaws: &mut Flaws) -> Option<MailMessage> {
        let [to, cc, bcc] = self.recipients(values, flaws);
        let reply_to = addresses(&self.reply_to, "reply address", true, values, flaws);
        if let Some(first) = self.reply_to.first().filter(|_| reply_to.len() > MAX_RECIPIENTS) {
            first.blame("reply addresses", &format!("there may be at most {MAX_RECIPIENTS}"), flaws);
        }
        let subject = self.subject.render("subject", values, flaws);
        if subject.as_ref().is_some_and(|subject| !is_one_line(subject) || subject.len() > MAX_SUBJECT_BYTES) {
            self.subject.blame("subject", "it must be one line of at most 4,000 bytes", flaws);
        }
        let html = self.html.as_ref().and_then(|html| html.render("HTML", values, flaws));
        let text = match &self.text {
            Some(text) => text.render("text", values, flaws),
            None => flaws.note("content", plain_text_of(html.as_ref()?)),
        };
        let files = self.attach.iter().filter_map(|name| values.content.get(name)).flat_map(Json::items);
        let attachments = files.filter_map(|id| FileId::parse(id.as_str()?)).collect();
        Some(MailMessage {
            from: self.from.clone(),
            to,
            cc,
            bcc,
            reply_to: reply_to.into_iter().collect(),
            subject: subject?,
            text: text?,
            html,
            attachments,
        })
    }

    /// `to`, `cc` and `bcc`. An address stands only in the first of them that has it.
    fn recipients(&self, values: Values<'_>, flaws: &mut Flaws) -> [Vec<String>; 3] {
        let mut all = IndexSet::new();
        [(&self.to, false), (&self.cc, true), (&self.bcc, true)].map(|(templates, is_copy)| {
            let before = all.len();
            all.extend(addresses(templates, "recipient", is_copy, values, flaws));
            let is_wrong = (all.is_empty() && !is_copy) || (before <= MAX_RECIPIENTS && all.len() > MAX_RECIPIENTS);
            if let Some(first) = templates.first().filter(|_| is_wrong) {
                first.blame("recipients", &format!("there must be 1 to {MAX_RECIPIENTS}"), flaws);
            }
            all.iter().skip(before).cloned().collect()
        })
    }
}

/// With `is_optional`, a template that comes to nothing gives no address.
fn addresses(
    templates: &[Template],
    part: &str,
    is_optional: bool,
    values: Values<'_>,
    flaws: &mut Flaws,
) -> IndexSet<String> {
    let mut all = IndexSet::new();
    for template in templates {
        let found = match (template.lone_field(), template.lone_given(values)) {
            (Some(name), _) => values.operand(name).filter(|value| !value.is_blank()),
            (_, Some(value)) => Some(value).filter(|value| !value.is_blank()),
            _ => {
                template.render(part, values, flaws).map(Json::String).filter(|text| !(is_optional && text.is_blank()))
            }
        };
        for address in found.iter().flat_map(Json::items).map(Json::to_text) {
            check_email(&address).unwrap_or_else(|problem| template.blame(part, &format!("it {problem}"), flaws));
            all.insert(address);
        }
    }
    all
}

fn plain_text_of(html: &str) -> Result<String, String> {
    // Wide enough that no line is wrapped: the reader's program does that.
    let text = html2text::config::plain().no_table_borders().raw_mode(true).string_from_read(html.as_bytes(), 1 << 24);
    text.map_err(|error| format!("gives HTML that has no plain-text form: {error}"))
}
