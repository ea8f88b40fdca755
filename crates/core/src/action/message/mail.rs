//! The recipients, subject and parts of a mail.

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
    from: String,
    to: Vec<Template>,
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
        let recipient = |source: &String| {
            let template = template("to", source, Escape::None)?;
            let usable =
                !template.variables().is_empty() || !template.given().is_empty() || check_email(source).is_ok();
            Mistake::unless(usable, &["to"], "must be one address or a template, or a list of those").map(|()| template)
        };
        let file_field = |source: &String| {
            let name = source.trim_matches(['{', '}', ' ']);
            let is_file = shape.field(name).is_some_and(|field| field.kind == FieldType::File);
            Mistake::unless(is_file, &["attach"], r#"must name fields of type "file""#).map(|()| name.to_owned())
        };
        Ok(Self {
            from: from.into(),
            to: to.iter().map(recipient).collect::<Result<_, _>>()?,
            subject: template("subject", &spec.subject.unwrap_or_default(), Escape::None)?,
            text: spec.text.map(|text| template("text", &text, Escape::None)).transpose()?,
            html: spec.html.map(|html| template("html", &html, Escape::Html)).transpose()?,
            attach: strings("attach", spec.attach)?.iter().map(file_field).collect::<Result<_, _>>()?,
        })
    }

    pub fn render(&self, values: Values<'_>, flaws: &mut Flaws) -> Option<MailMessage> {
        let to = self.recipients(values, flaws);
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
        Some(MailMessage { from: self.from.clone(), to, subject: subject?, text: text?, html, attachments })
    }

    fn recipients(&self, values: Values<'_>, flaws: &mut Flaws) -> Vec<String> {
        let mut recipients = indexmap::IndexSet::new();
        for template in &self.to {
            let addresses = match (template.lone_field(), template.lone_given(values)) {
                (Some(name), _) => values.operand(name).filter(|value| !value.is_blank()),
                (_, Some(value)) => Some(value).filter(|value| !value.is_blank()),
                _ => template.render("recipient", values, flaws).map(Json::String),
            };
            for address in addresses.iter().flat_map(Json::items).map(Json::to_text) {
                check_email(&address)
                    .unwrap_or_else(|problem| template.blame("recipient", &format!("it {problem}"), flaws));
                recipients.insert(address);
            }
        }
        if let Some(first) = self.to.first().filter(|_| !(1..=MAX_RECIPIENTS).contains(&recipients.len())) {
            first.blame("recipients", &format!("there must be 1 to {MAX_RECIPIENTS}"), flaws);
        }
        recipients.into_iter().collect()
    }
}

fn plain_text_of(html: &str) -> Result<String, String> {
    // Wide enough that no line is wrapped: the reader's program does that.
    let text = html2text::config::plain().no_table_borders().raw_mode(true).string_from_read(html.as_bytes(), 1 << 24);
    text.map_err(|error| format!("gives HTML that has no plain-text form: {error}"))
}
