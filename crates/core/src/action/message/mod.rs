//! Renders the outgoing message. A value stays one value: it cannot add a header, a recipient, a key or a segment.

mod http;
mod mail;

use indexmap::IndexMap;
use serde::Deserialize;

use self::{http::Http, mail::Mail};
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

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SendSpec {
    via: String,
    method: Option<Method>,
    path: Option<String>,
    json: Option<IndexMap<String, Setting>>,
    form: Option<IndexMap<String, Setting>>,
    to: Option<Setting>,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
    attach: Option<Setting>,
}

#[derive(Debug)]
pub(super) struct Send {
    pub destination: Destination,
    format: Format,
}

#[derive(Debug)]
enum Format {
    Http(Http),
    Mail(Mail),
}

impl Send {
    pub fn compile(spec: SendSpec, shape: &Shape, destinations: &[Destination]) -> Result<Self, Mistake> {
        let destination = destinations.iter().find(|destination| destination.name == spec.via).ok_or_else(|| {
            Mistake::at(&["via"])(format!("names no destination. Add [destinations.{}], or correct the name", spec.via))
        })?;
        let first_set = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, set)| *set).map(|(key, _)| *key);
        let http_key = first_set(&[
            ("method", spec.method.is_some()),
            ("path", spec.path.is_some()),
            ("json", spec.json.is_some()),
            ("form", spec.form.is_some()),
        ]);
        let mail_key = first_set(&[
            ("to", spec.to.is_some()),
            ("subject", spec.subject.is_some()),
            ("text", spec.text.is_some()),
            ("html", spec.html.is_some()),
            ("attach", spec.attach.is_some()),
        ]);
        let from = match &destination.kind {
            DestinationKind::Smtp { from } => Some(from),
            DestinationKind::Mailbox { from } => mail_key.and(Some(from)),
            DestinationKind::Http => None,
        };
        let format = match (from, http_key, mail_key) {
            (Some(_), Some(key), _) => {
                Err(Mistake::at(&[key])("is for HTTP. Mail takes to, subject, text, html and attach".into()))
            }
            (None, _, Some(key)) => {
                Err(Mistake::at(&[key])("is for mail. HTTP takes method, path, json and form".into()))
            }
            (Some(from), None, _) => Mail::compile(spec, from, shape).map(Format::Mail),
            (None, _, None) => Http::compile(spec, shape).map(Format::Http),
        };
        Ok(Self { destination: destination.clone(), format: format? })
    }

    pub fn render(&self, values: Values<'_>, salt: &str, flaws: &mut Flaws) -> Option<Message> {
        match &self.format {
            Format::Http(http) => http.render(values, salt, flaws).map(Message::Http),
            Format::Mail(mail) => mail.render(values, flaws).map(Message::Mail),
        }
    }
}
