//! Renders the outgoing message. A value stays one value: it cannot add a header, a recipient, a key or a segment.

mod headers;
mod http;
mod inquiry;
mod mail;
mod mcp;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::headers::is_reserved_header;
pub(super) use self::inquiry::Inquiry;
use self::{http::Http, mail::Mail, mcp::ToolCall};
use super::{Mistake, Shape, Values};
use crate::{
    json::Setting,
    refusal::Flaws,
    revision::{DestinationRef, Message},
    secret::Secret,
    words,
};

/// What the core knows of a configured destination.
#[derive(Debug, Clone)]
pub struct Destination {
    pub name: String,
    pub origin: String,
    /// Without credentials, so that changing a password strands no request.
    pub base_url: String,
    pub kind: DestinationKind,
    /// The names of the headers that it sets, the key's included.
    pub headers: Vec<String>,
}

impl Destination {
    pub fn pin(&self, secret: &Secret) -> DestinationRef {
        let fingerprint = secret.short_hash("destination", &[self.base_url.as_bytes()]);
        DestinationRef { name: self.name.clone(), origin: self.origin.clone(), fingerprint }
    }
}

#[derive(Debug, Clone)]
pub enum DestinationKind {
    Http,
    Mcp,
    /// Only a source of facts, whose records stand in the configuration.
    Records,
    Smtp {
        from: String,
    },
    /// Takes mail, or else what an HTTP destination would get.
    Mailbox {
        from: String,
    },
}

words! {
    enum Method {
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SendSpec {
    via: String,
    method: Option<Method>,
    path: Option<String>,
    json: Option<IndexMap<String, Setting>>,
    form: Option<IndexMap<String, Setting>>,
    headers: Option<IndexMap<String, String>>,
    content_type: Option<String>,
    confirm: Option<ConfirmSpec>,
    to: Option<Setting>,
    cc: Option<Setting>,
    bcc: Option<Setting>,
    reply_to: Option<Setting>,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
    attach: Option<Setting>,
    tool: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfirmSpec {
    path: String,
    arrived_when: String,
}

impl SendSpec {
    pub fn any_tool_of(destination: &str) -> Self {
        Self { via: destination.into(), tool: Some("*".into()), ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Send {
    pub destination: Destination,
    format: Format,
}

#[derive(Debug, Clone)]
enum Format {
    Http(Http),
    Mail(Mail),
    Mcp(ToolCall),
    /// The message is the agent's own call.
    Verbatim,
}

impl Send {
    pub fn verbatim(via: &str, destinations: &[Destination]) -> Result<Self, Mistake> {
        let is_it = |one: &&Destination| one.name == via && matches!(one.kind, DestinationKind::Http);
        let problem = || Mistake::at(&["match", "via"])(r#"must name a destination of type "http""#.into());
        Ok(Self { destination: destinations.iter().find(is_it).ok_or_else(problem)?.clone(), format: Format::Verbatim })
    }

    pub fn compile(spec: SendSpec, shape: &Shape, destinations: &[Destination]) -> Result<Self, Mistake> {
        let destination = destinations.iter().find(|destination| destination.name == spec.via).ok_or_else(|| {
            Mistake::at(&["via"])(format!("names no destination. Add [destinations.{}], or correct the name", spec.via))
        })?;
        let shape = &Shape { has_key: true, ..shape.clone() };
        let first_set = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, set)| *set).map(|(key, _)| *key);
        let http_key = first_set(&[
            ("method", spec.method.is_some()),
            ("path", spec.path.is_some()),
            ("form", spec.form.is_some()),
            ("headers", spec.headers.is_some()),
            ("content_type", spec.content_type.is_some()),
            ("confirm", spec.confirm.is_some()),
            ("json", spec.json.is_some()),
        ]);
        let mail_key = first_set(&[
            ("to", spec.to.is_some()),
            ("cc", spec.cc.is_some()),
            ("bcc", spec.bcc.is_some()),
            ("reply_to", spec.reply_to.is_some()),
            ("subject", spec.subject.is_some()),
            ("text", spec.text.is_some()),
            ("html", spec.html.is_some()),
            ("attach", spec.attach.is_some()),
        ]);
        let from = match &destination.kind {
            DestinationKind::Smtp { from } => Some(from),
            DestinationKind::Mailbox { from } => mail_key.and(Some(from)),
            DestinationKind::Http => None,
            DestinationKind::Records => {
                return Err(Mistake::at(&["via"])(
                    "names a `records` destination, which only provides facts. Choose one that can receive a message"
                        .into(),
                ));
            }
            DestinationKind::Mcp => {
                if let Some(key) = http_key.filter(|key| *key != "json").or(mail_key) {
                    return Err(Mistake::at(&[key])("is not for MCP, which takes tool and json".into()));
                }
                return Ok(Self {
                    destination: destination.clone(),
                    format: Format::Mcp(ToolCall::compile(spec, shape)?),
                });
            }
        };
        Mistake::unless(
            spec.tool.is_none(),
            &["tool"],
            r#"can be used only with a destination of type "mcp". Remove it"#,
        )?;
        let format = match (from, http_key, mail_key) {
            (Some(_), Some(key), _) => Err(Mistake::at(&[key])(
                "is for HTTP. Mail takes to, cc, bcc, reply_to, subject, text, html and attach".into(),
            )),
            (None, _, Some(key)) => Err(Mistake::at(&[key])(
                "is for mail. HTTP takes method, path, headers, content_type, json, form and confirm".into(),
            )),
            (Some(from), None, _) => Mail::compile(spec, from, shape).map(Format::Mail),
            (None, _, None) => Http::compile(spec, &destination.headers, shape).map(Format::Http),
        };
        Ok(Self { destination: destination.clone(), format: format? })
    }

    pub fn render(&self, values: Values<'_>, salt: &str, flaws: &mut Flaws) -> Option<Message> {
        match &self.format {
            Format::Http(http) => http.render(values, salt, flaws).map(Message::Http),
            Format::Mail(mail) => mail.render(values, flaws).map(Message::Mail),
            Format::Mcp(call) => call.render(values, salt, flaws).map(Message::Mcp),
            Format::Verbatim => None,
        }
    }

    /// For a destination of the same name and type.
    pub fn redirect(&mut self, destination: &Destination) {
        if let (Format::Mail(mail), DestinationKind::Smtp { from } | DestinationKind::Mailbox { from }) =
            (&mut self.format, &destination.kind)
        {
            mail.from.clone_from(from);
        }
        self.destination = destination.clone();
    }

    pub fn call(&self) -> Option<&ToolCall> {
        if let Format::Mcp(call) = &self.format { Some(call) } else { None }
    }

    pub fn call_mut(&mut self) -> Option<&mut ToolCall> {
        if let Format::Mcp(call) = &mut self.format { Some(call) } else { None }
    }
}
