//! A message in parts that can be compared: as it arrived, and as its revision says that it must.

use anyhow::{Result, bail, ensure};
use axum::http::request::Parts;
use base64::{Engine, engine::general_purpose::STANDARD};
use mail_parser::{MessageParser, MimeHeaders, PartType};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use visto_core::{
    revision::{FileInfo, HttpMessage, McpMessage, Message, Sealed},
    secret::sha256,
};

/// Its own name, so that it meets no header of the action's.
pub const KEY_HEADER: &str = "visto-rehearsal-key";
/// Compared by themselves, or set by any client.
const OTHER_HEADERS: [&str; 6] = [KEY_HEADER, "content-type", "content-length", "host", "accept", "user-agent"];

#[derive(Debug, Clone, PartialEq)]
pub struct Arrival {
    /// From its header, or the start of the `Message-ID`.
    key: String,
    parts: Vec<(&'static str, String)>,
}

impl Arrival {
    pub fn of_call(head: &Parts, body: &[u8]) -> Self {
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("");
        let body = String::from_utf8_lossy(body).into();
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or("")));
        Self::call(header(KEY_HEADER), head.method.as_str(), &head.uri.to_string(), header("content-type"), body)
            .with_headers(headers)
    }

    /// Read by a parser that has nothing in common with the code that wrote it.
    pub fn of_mail(recipients: &[String], data: &[u8]) -> Self {
        let mail = MessageParser::default().parse(data).unwrap_or_default();
        let html =
            mail.html_part(0).and_then(|part| if let PartType::Html(html) = &part.body { Some(&**html) } else { None });
        let attached = mail.attachments().map(|part| (part.attachment_name().unwrap_or(""), sha256(part.contents())));
        let key = mail.message_id().and_then(|id| id.split('@').next()).unwrap_or("");
        Self::mail(
            key,
            recipients,
            mail.subject().unwrap_or(""),
            &mail.body_text(0).unwrap_or_default(),
            html,
            attached,
        )
        .with_addresses([mail.to(), mail.cc(), mail.bcc(), mail.reply_to()].map(|header| {
            header.iter().flat_map(|all| all.iter()).filter_map(|one| one.address().map(String::from)).collect()
        }))
    }

    /// `files` has the bytes of each upload, by id.
    pub fn expected(sealed: &Sealed, key: &str, files: &[(String, Vec<u8>)]) -> Self {
        match &sealed.message {
            Some(Message::Mcp(call)) => {
                Self::expected(&Sealed { message: Some(Message::Http(as_post(call))), ..sealed.clone() }, key, files)
            }
            None => Self::call(key, "POST", "", "application/json", sealed.content.to_string()).with_headers([]),
            Some(Message::Http(http)) => {
                let is_form = http.is_form();
                let body = sealed.files.iter().fold(http.body.clone(), |body, info| {
                    let file = files.iter().find(|(id, _)| id == info.id.as_str());
                    let base64 = file.map(|(_, bytes)| STANDARD.encode(bytes)).unwrap_or_default();
                    let value =
                        if is_form { form_urlencoded::byte_serialize(base64.as_bytes()).collect() } else { base64 };
                    body.replace(&info.placeholder(&sealed.salt), &value)
                });
                Self::call(key, &http.method, &http.path, &http.content_type, body)
                    .with_headers(http.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            }
            Some(Message::Mail(mail)) => {
                let attached = mail.attachments.iter().filter_map(|id| sealed.files.iter().find(|info| info.id == *id));
                let attached = attached.map(|FileInfo { name, sha256, .. }| (name.as_str(), sha256.clone()));
                let recipients: Vec<_> = mail.recipients().cloned().collect();
                Self::mail(key, &recipients, &mail.subject, &mail.text, mail.html.as_deref(), attached)
                    .with_addresses([mail.to.clone(), mail.cc.clone(), Vec::new(), mail.reply_to.clone()])
            }
        }
    }

    fn call(key: &str, method: &str, path: &str, content_type: &str, body: String) -> Self {
        let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
        let parts = vec![("call", format!("{method} /{path}")), ("content type", content_type.into()), ("body", body)];
        Self { key: key.into(), parts }
    }

    fn mail<'a>(
        key: &str,
        recipients: &[String],
        subject: &str,
        text: &str,
        html: Option<&str>,
        attached: impl Iterator<Item = (&'a str, String)>,
    ) -> Self {
        // On the wire each line ends in CRLF, and so does the text.
        let lines = |text: &str| text.replace("\r\n", "\n").trim_end_matches('\n').to_owned();
        let parts = vec![
            ("recipients", listed(recipients)),
            ("subject", subject.trim().into()),
            ("text", lines(text)),
            ("HTML", html.map(lines).unwrap_or_default()),
            ("attachments", attached.map(|(name, hash)| format!("{name} {hash}\n")).collect()),
        ];
        Self { key: key.into(), parts }
    }

    fn with_headers<'a>(mut self, headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let headers = headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value));
        let own = headers.filter(|(name, _)| !OTHER_HEADERS.contains(&name.as_str()));
        let mut lines: Vec<_> = own.map(|(name, value)| format!("{name}: {value}\n")).collect();
        lines.sort();
        self.parts.push(("headers", lines.concat()));
        self
    }

    /// As the mail's headers give them.
    fn with_addresses(mut self, lists: [Vec<String>; 4]) -> Self {
        self.parts.extend(["To", "Cc", "Bcc", "Reply-To"].into_iter().zip(lists.map(|list| listed(&list))));
        self
    }

    pub fn check_is(&self, expected: &Self) -> Result<()> {
        ensure!(self.key == expected.key, "it came under the key `{}`, not `{}`", self.key, expected.key);
        ensure!(self.parts.len() == expected.parts.len(), "another kind of message arrived");
        match self.parts.iter().zip(&expected.parts).find(|(seen, expected)| seen != expected) {
            Some(((name, seen), (_, expected))) => bail!("its {name} arrived as {seen:?}, not as {expected:?}"),
            None => Ok(()),
        }
    }

    /// A few words that say which message it is.
    pub fn headline(&self) -> String {
        match self.parts.first() {
            Some(("recipients", recipients)) => format!("mail to {recipients}"),
            first => first.map(|(_, call)| call.clone()).unwrap_or_default(),
        }
    }
}

/// On the wire a domain is in ASCII.
fn listed(addresses: &[String]) -> String {
    let in_ascii = |address: &String| {
        let (user, domain) = address.rsplit_once('@').unwrap_or_default();
        format!("{user}@{}", url::Host::parse(domain).map_or(domain.into(), |host| host.to_string()))
    };
    addresses.iter().map(in_ascii).collect::<Vec<_>>().join(", ")
}

/// How a call of a tool reaches the receiver, which stands in for its server.
pub fn as_post(call: &McpMessage) -> HttpMessage {
    let path = format!("/{}", utf8_percent_encode(&call.tool, NON_ALPHANUMERIC));
    HttpMessage {
        method: "POST".into(),
        path,
        content_type: "application/json".into(),
        body: call.arguments.clone(),
        ..HttpMessage::default()
    }
}
