//! Sealed revisions. The stored bytes are the truth: cards and messages are drawn from them, and the digest names them.

use std::any::Any;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    Json, Period, Refusal, Timestamp,
    authority::{Person, Scope, check_name},
    id::{AgentId, FileId},
    json,
    literal::has_hidden,
    question::Call,
    quorum::Requirement,
    refusal::Flaws,
    secret::{Secret, sha256},
    standing::Terms,
    words,
};

/// The format of [`Sealed`].
pub const FORMAT: u32 = 1;

/// Everything that an approval covers.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    pub format: u32,
    /// Keeps the digest from confirming a guess at the content.
    pub salt: String,
    pub request: String,
    pub revision: u32,
    pub action: String,
    pub title: String,
    /// The agent wrote the title, where otherwise the operator would have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub title_by_agent: bool,
    pub reference: Option<String>,
    pub link: Option<String>,
    pub content: Json,
    /// How the declared fields are shown.
    pub fields: Vec<FieldLook>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileInfo>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// What the gate read for itself. A draft has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    pub summary: Option<String>,
    pub scope: Option<Scope>,
    pub expires_at: Timestamp,
    pub grace: Period,
    pub undo_window: Period,
    /// The action's own requirement, then those that rules added.
    pub needs: Vec<Requirement>,
    /// The person who may not approve, because the request is on their behalf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_by: Option<String>,
    /// Whether a stand-in may decide it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_delegation: bool,
    /// Set if a standing approval may cover it, or be given with its approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Terms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<FiredRule>,
    /// Absent where the agent's own code acts.
    pub destination: Option<DestinationRef>,
    /// Absent in a draft too.
    pub message: Option<Message>,
    /// Set where the message holds its own key, which then cannot follow from the digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

impl Sealed {
    pub fn http(&self) -> Option<&HttpMessage> {
        if let Some(Message::Http(http)) = &self.message { Some(http) } else { None }
    }

    /// The message, if it is the agent's own call.
    pub fn proxied_call(&self) -> Option<&HttpMessage> {
        self.http().filter(|http| http.is_verbatim)
    }

    pub fn confirm(&self) -> Option<&Confirm> {
        self.http()?.confirm.as_ref()
    }

    pub fn agents_title(&self) -> Option<&str> {
        self.title_by_agent.then_some(&self.title)
    }

    /// The title as people read it. The agent's stands in quotes after the action's name, so it cannot pass for the
    /// operator's, or for that of another action.
    pub fn heading(&self) -> String {
        self.agents_title().map_or_else(|| self.title.clone(), |title| quoted_title(&self.action, title))
    }

    /// Whether the request is on this person's behalf, so that they may not approve it.
    pub fn bars(&self, person: &Person) -> bool {
        // Without an address there is no telling, and doubt means no.
        self.not_by.as_ref().is_some_and(|barred| person.email.as_ref().is_none_or(|email| email == barred))
    }

    /// Whether each of its approvals must be signed with a passkey.
    pub fn needs_passkey(&self) -> bool {
        self.needs.iter().any(|need| need.passkey)
    }

    /// Names what an edit says and sends, which is the same in its preview as once it is sealed under another salt.
    pub fn edit_hash(&self, salt: &str) -> String {
        let Self { action, scope, content, files, destination, message, .. } = self;
        let sent = json::to_bytes(&(action, scope, content.canonical(), files, destination, message));
        let sent = String::from_utf8_lossy(&sent).replace(&self.salt, "");
        digest_of(format!("{salt}{sent}").as_bytes())
    }

    /// Whether the undo window of an approval given now would end in time for a send.
    pub fn undo_fits(&self, now: Timestamp) -> bool {
        now + self.undo_window < self.expires_at + self.grace
    }
}

pub fn quoted_title(action: &str, title: &str) -> String {
    format!("{action}: “{title}”")
}

words! {
    pub enum FieldType {
        String = "string",
        Text = "text",
        Email = "email",
        Url = "url",
        Integer = "integer",
        Number = "number",
        Boolean = "boolean",
        Date = "date",
        Datetime = "datetime",
        Json = "json",
        File = "file",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldLook {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FieldType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u8>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub editable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compare_with: Option<String>,
}

impl FieldLook {
    /// A value as a reviewer should read it: `1999` at scale 2 in EUR is `19.99 EUR`. No digit is lost.
    pub fn show(&self, value: &Json) -> String {
        let text = self.scale.and_then(|_| self.scaled(value)).map_or_else(|| value.to_text(), |n| n.to_plain_string());
        self.unit.as_ref().map(|unit| format!("{text} {unit}")).unwrap_or(text)
    }

    pub(crate) fn scaled(&self, value: &Json) -> Option<BigDecimal> {
        let value = value.exact()?;
        let is_whole = self.kind == FieldType::Integer && value.is_integer();
        let (digits, places) = if is_whole { value.with_scale(0) } else { value }.into_bigint_and_exponent();
        Some(BigDecimal::new(digits, places + i64::from(self.scale.unwrap_or(0))))
    }
}

/// The named fields of one record, with all that it takes to read them again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The name of a destination.
    pub source: String,
    pub origin: String,
    pub call: Call,
    pub read_at: Timestamp,
    pub fields: Vec<FactField>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FactField {
    pub look: FieldLook,
    /// A JSON Pointer into the record.
    pub from: String,
    /// Null if it is optional and absent.
    pub value: Json,
    pub recheck: bool,
    /// The revision before read the same record, and found `was` here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub was: Json,
}

/// An uploaded file. Its hash stands for its bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileInfo {
    pub id: FileId,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub sha256: String,
}

impl FileInfo {
    /// Describes an upload. The id follows from the agent and the file, so uploading it again is a repeat.
    pub fn describe(
        agent: &AgentId,
        name: &str,
        media_type: &str,
        content: &[u8],
        secret: &Secret,
    ) -> Result<Self, Refusal> {
        let mut flaws = Flaws::default();
        if check_name(name).is_err() || name.contains(['/', '\\']) || has_hidden(name) {
            flaws.add("name", "must be a file name of up to 255 characters, with no slash or hidden character");
        }
        let media_type = media_type.split(';').next().unwrap_or("").trim().to_lowercase();
        let is_token = |part: &str| {
            (1..=127).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
        };
        // These two mean that the body is a form around the file, not the file itself.
        let is_one_file = |kind: &str| kind != "multipart" && media_type != "application/x-www-form-urlencoded";
        if !media_type
            .split_once('/')
            .is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype) && is_one_file(kind))
        {
            flaws.add(
                "Content-Type",
                "must be the file's own media type, such as application/pdf; the body is its bytes",
            );
        }
        if content.is_empty() {
            flaws.add("body", "is empty");
        }
        flaws.check()?;
        let sha256 = sha256(content);
        let id = Self::id_of([agent.as_str(), name, &media_type, &sha256], secret);
        Ok(Self { id, name: name.into(), media_type, size: content.len() as u64, sha256 })
    }

    pub fn was_uploaded_by(&self, agent: &str, secret: &Secret) -> bool {
        self.id == Self::id_of([agent, &self.name, &self.media_type, &self.sha256], secret)
    }

    fn id_of(parts: [&str; 4], secret: &Secret) -> FileId {
        let hash = secret.short_hash("file", &parts.map(str::as_bytes));
        FileId::new(u128::from_str_radix(&hash, 16).unwrap_or_default())
    }

    /// What stands in a sealed HTTP body where the file's base64 goes. It holds the revision's salt, which an agent
    /// cannot know beforehand, so no text of the agent's is taken for it.
    pub fn placeholder(&self, salt: &str) -> String {
        format!("base64-of-{}-{salt}", self.id)
    }

    /// What stands in a proxied call's body where the file's bytes go. Only [`HttpMessage::inserts`] says where that is.
    pub fn mark(&self) -> String {
        format!("⟦{}⟧", self.id)
    }
}

words! {
    pub enum RuleEffect {
        Reject = "reject",
        Require = "require",
        Approve = "approve",
    }
}

/// A rule that applied to this revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FiredRule {
    /// Its `name`, or else its condition.
    pub rule: String,
    pub then: RuleEffect,
    /// The rule's reason, or why it could not do what it says.
    pub note: Option<String>,
}

/// Pins a destination without holding any of its secrets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DestinationRef {
    pub name: String,
    pub origin: String,
    /// A keyed hash of the base URL, whose path may be a secret.
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    Http(HttpMessage),
    Mail(MailMessage),
    Mcp(McpMessage),
}

pub const JSON_TYPE: &str = "application/json";
pub const FORM_TYPE: &str = "application/x-www-form-urlencoded";

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpMessage {
    pub method: String,
    /// Appended to the destination's base URL.
    pub path: String,
    pub content_type: String,
    pub body: String,
    /// The action's own, besides the destination's.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm: Option<Confirm>,
    /// It came through the proxy. It may have no content type, and its answer is kept for the caller.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_verbatim: bool,
    /// The offsets in `body` at which a file takes the place of its mark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inserts: Vec<(usize, FileId)>,
}

impl HttpMessage {
    pub fn is_form(&self) -> bool {
        self.content_type.get(..FORM_TYPE.len()).is_some_and(|start| start.eq_ignore_ascii_case(FORM_TYPE))
    }
}

/// How to ask the receiver whether a message that is in doubt has arrived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Confirm {
    /// Of a `GET`.
    pub path: String,
    pub arrived_when: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MailMessage {
    pub from: String,
    pub to: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cc: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bcc: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reply_to: Vec<String>,
    pub subject: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<FileId>,
}

impl MailMessage {
    /// All who get it.
    pub fn recipients(&self) -> impl Iterator<Item = &String> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct McpMessage {
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    /// Of the tool's schema. Absent if the operator declared the action and its server had not yet listed the tool.
    pub schema_hash: Option<String>,
}

/// Sealed bytes together with what they say. The two cannot disagree, since only this module makes one.
#[derive(Debug, Default)]
pub struct Revision {
    bytes: Vec<u8>,
    digest: String,
    sealed: Sealed,
    _room: Option<Box<dyn Any + Send + Sync>>,
}

impl Revision {
    pub(crate) fn seal(sealed: Sealed) -> Self {
        let bytes = json::append(Vec::with_capacity(4096), &sealed);
        Self { digest: digest_of(&bytes), bytes, sealed, _room: None }
    }

    /// Reads stored bytes, if they still hash to `digest`.
    pub fn open(bytes: Vec<u8>, digest: &str) -> Option<Self> {
        let sealed: Sealed = serde_json::from_slice(&bytes).ok()?;
        let is_intact = digest_of(&bytes) == digest && sealed.format == FORMAT;
        is_intact.then(|| Self { bytes, digest: digest.into(), sealed, _room: None })
    }

    /// What is left of an erased revision. It has no bytes and no message, and the digest only recalls them.
    pub(crate) fn erased(remains: Sealed, digest: &str) -> Self {
        Self { bytes: Vec::new(), digest: digest.into(), sealed: remains, _room: None }
    }

    /// Keeps `room`, by which its reader counts the memory that it takes, for as long as it lives.
    pub fn occupy(&mut self, room: impl Any + Send + Sync) {
        self._room = Some(Box::new(room));
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn sealed(&self) -> &Sealed {
        &self.sealed
    }
}

fn digest_of(bytes: &[u8]) -> String {
    ["sha256:", &sha256(bytes)].concat()
}
