//! What a reviewer is shown of one revision. It is drawn from the sealed bytes alone, and leaves nothing out.

mod diff;
mod facts;
mod field;
mod layout;
mod lookalike;
mod once;
mod standing;
mod tool_call;

use visto_core::{
    Json,
    literal::has_hidden,
    proxy::has_fields_in_query,
    revision::{
        FORM_TYPE, FieldLook, FieldType, FileInfo, FiredRule, HttpMessage, JSON_TYPE, MailMessage, Message, RuleEffect,
        Sealed,
    },
};

use self::field::plain;
pub use self::{
    diff::{Change, Difference, Edit, Patience, Subject},
    facts::{Comparison, Record, Recorded},
    field::{Field, Value, label, label_of},
    layout::laid_out,
    lookalike::lookalikes,
    standing::standing,
    tool_call::Part,
};

pub struct Card<'a> {
    pub sealed: &'a Sealed,
    pub fields: Vec<Field<'a>>,
    pub records: Vec<Record<'a>>,
    /// The outgoing message, line by line.
    pub message: Vec<(&'static str, String)>,
}

impl<'a> Card<'a> {
    pub fn new(sealed: &'a Sealed) -> Self {
        let content = sealed.content.as_object().into_iter().flatten();
        let undeclared = content.filter(|(name, _)| !sealed.fields.iter().any(|look| look.name == **name));
        let undeclared = undeclared.map(|(name, value)| Field {
            name,
            kind: None,
            label: name.clone(),
            values: files_named(sealed, value).unwrap_or_else(|| vec![Value { text: plain(value), file: None }]),
        });
        let fields = sealed.fields.iter().filter_map(|look| declared(sealed, look)).chain(undeclared).collect();
        Self { sealed, fields, records: sealed.facts.iter().map(Record::new).collect(), message: message(sealed) }
    }

    /// Names the message that says what a rule did. A `require` rule that added no approval asked for a passkey.
    pub fn effect_of(&self, fired: &FiredRule) -> &'static str {
        if fired.then == RuleEffect::Require && self.sealed.needs.len() == 1 { "passkey" } else { fired.then.as_str() }
    }

    /// Whether anything that an agent wrote, or a source gave, holds a character that would not show by itself.
    pub fn has_hidden(&self) -> bool {
        let Sealed { title, reference, summary, scope, content, .. } = self.sealed;
        let heading = [
            Some(title.as_str()),
            reference.as_deref(),
            summary.as_deref(),
            scope.as_ref().map(|scope| scope.as_str()),
        ];
        heading.into_iter().flatten().chain(self.message.iter().map(|(_, text)| text.as_str())).any(has_hidden)
            || hides(content)
            || self.sealed.facts.iter().flat_map(|fact| &fact.fields).any(|field| hides(&field.value))
    }

    /// Whether an address holds a letter that passes for another.
    pub fn has_lookalikes(&self) -> bool {
        let recorded = self.records.iter().flat_map(|record| &record.entries).map(|entry| &entry.field);
        let values = self
            .fields
            .iter()
            .chain(recorded)
            .flat_map(|field| field.values.iter().filter(|value| field.is_address(value)));
        let recipients = self.mail().into_iter().flat_map(|mail| mail.recipients().chain(&mail.reply_to));
        let mut addresses = values.map(|value| &value.text).chain(recipients).chain(&self.sealed.link);
        addresses.any(|address| !lookalikes(address).is_empty())
    }

    pub fn comparison(&self, field: &Field<'_>) -> Option<Comparison> {
        Comparison::of(self.sealed, self.sealed.fields.iter().find(|look| look.name == field.name)?)
    }

    /// All but the body of a proxied call. The agent chose that too, so it belongs beside the fields.
    pub fn call(&self) -> Vec<&(&'static str, String)> {
        let is_shown =
            |part: &str| self.sealed.proxied_call().is_some() && matches!(part, "Call" | "Parameter" | "Header");
        self.message.iter().filter(|(part, _)| is_shown(part)).collect()
    }

    pub fn mail(&self) -> Option<&'a MailMessage> {
        if let Some(Message::Mail(mail)) = &self.sealed.message { Some(mail) } else { None }
    }

    /// A mail's lists of addresses, by the names of their parts.
    pub fn addresses(&self) -> Vec<(&'static str, &'a [String])> {
        self.mail().into_iter().flat_map(addresses).collect()
    }

    pub fn attachments(&self) -> Vec<&'a FileInfo> {
        self.sealed
            .files
            .iter()
            .filter(|file| self.mail().is_some_and(|mail| mail.attachments.contains(&file.id)))
            .collect()
    }

    /// The fields, but for a text that is the whole of the mail's, which the reader need not go through twice.
    pub fn fields_beside_mail(&self) -> Vec<&Field<'a>> {
        let is_body = |field: &Field<'_>| match (self.mail(), field.values.as_slice()) {
            (Some(mail), [value]) => field.kind == Some(FieldType::Text) && value.text == mail.text,
            _ => false,
        };
        self.fields.iter().filter(|field| !is_body(field) || self.comparison(field).is_some()).collect()
    }
}

fn hides(value: &Json) -> bool {
    match value {
        Json::String(text) => has_hidden(text),
        Json::Array(items) => items.iter().any(hides),
        Json::Object(object) => object.iter().any(|(key, value)| has_hidden(key) || hides(value)),
        _ => false,
    }
}

/// Only a proxied call has files in fields that are not declared.
fn files_named<'a>(sealed: &'a Sealed, value: &Json) -> Option<Vec<Value<'a>>> {
    let named = |id: &Json| {
        let file = sealed.files.iter().find(|file| id.as_str() == Some(file.id.as_str()))?;
        Some(Value { text: file.name.clone(), file: Some(file) })
    };
    sealed.proxied_call()?;
    value.items().iter().map(named).collect::<Option<Vec<_>>>().filter(|values| !values.is_empty())
}

fn declared<'a>(sealed: &'a Sealed, look: &'a FieldLook) -> Option<Field<'a>> {
    let show = |value: &Json| {
        let file =
            sealed.files.iter().find(|file| look.kind == FieldType::File && value.as_str() == Some(file.id.as_str()));
        let text = match file {
            Some(file) => file.name.clone(),
            None if look.kind == FieldType::Json => plain(value),
            None => look.show(value),
        };
        Value { text, file }
    };
    let values = match sealed.content.get(&look.name) {
        _ if sealed.missing.contains(&look.name) => Vec::new(),
        None | Some(Json::Null) => return None,
        Some(Json::Array(items)) if look.kind != FieldType::Json && !items.is_empty() => {
            items.iter().map(show).collect()
        }
        Some(value) => vec![show(value)],
    };
    Some(Field { name: &look.name, kind: Some(look.kind), label: label_of(look), values })
}

fn addresses(mail: &MailMessage) -> impl Iterator<Item = (&'static str, &[String])> {
    let lists = [("To", &mail.to), ("Cc", &mail.cc), ("Bcc", &mail.bcc), ("Reply-To", &mail.reply_to)];
    lists.into_iter().filter(|(_, all)| !all.is_empty()).map(|(part, all)| (part, all.as_slice()))
}

/// The query of a proxied call, decoded, unless its fields have that already.
fn parameters(http: &HttpMessage) -> impl Iterator<Item = String> {
    let is_apart = http.is_verbatim && !(http.body.is_empty() && has_fields_in_query(http));
    let query = http.path.split_once('?').filter(|_| is_apart).map_or("", |(_, query)| query);
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| format!("{name} = {value}"))
}

fn message(sealed: &Sealed) -> Vec<(&'static str, String)> {
    let Some((pin, message)) = sealed.destination.as_ref().zip(sealed.message.as_ref()) else { return Vec::new() };
    let via = ("Via", format!("{} ({})", pin.name, pin.origin));
    match message {
        Message::Http(http) => {
            let mut lines = vec![via, ("Call", format!("{} {}", http.method, http.path))];
            lines.extend(parameters(http).map(|parameter| ("Parameter", parameter)));
            let is_usual = [JSON_TYPE, FORM_TYPE, ""].contains(&http.content_type.as_str());
            lines.extend((!is_usual).then(|| ("Header", format!("Content-Type: {}", http.content_type))));
            lines.extend(http.headers.iter().map(|(name, value)| ("Header", format!("{name}: {value}"))));
            lines.extend((!http.is_verbatim || !http.body.is_empty()).then(|| ("Body", http.body.clone())));
            lines.extend(http.confirm.iter().map(|confirm| ("Confirm", format!("GET {}", confirm.path))));
            lines
        }
        Message::Mcp(call) => vec![via, ("Tool", call.tool.clone()), ("Arguments", call.arguments.clone())],
        Message::Mail(mail) => {
            let mut lines = vec![via, ("From", mail.from.clone())];
            lines.extend(addresses(mail).map(|(part, all)| (part, all.join(", "))));
            lines.extend([("Subject", mail.subject.clone()), ("Text", mail.text.clone())]);
            lines.extend(mail.html.clone().map(|html| ("HTML", html)));
            let attached = sealed.files.iter().filter(|file| mail.attachments.contains(&file.id));
            lines.extend(attached.map(|file| ("Attached", file.name.clone())));
            lines
        }
    }
}
