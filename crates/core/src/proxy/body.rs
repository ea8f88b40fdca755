//! A call's body as fields, and as the text and the files in which its bytes are sealed.

use std::ops::Range;

use super::{
    form::{self, nest, pairs, query_of, structure_of, structure_of_name},
    media_type::{Kind, MediaType},
    multipart::{Part, parts},
    target::split_target,
};
use crate::{
    Code, Json, Refusal,
    id::AgentId,
    json::{self, Object, excerpt, object},
    revision::{FORM_TYPE, FileInfo, HttpMessage},
    secret::{Secret, sha256},
    weight::Bulk,
};

/// All of a body but its files.
const MAX_TEXT_BYTES: usize = 2 << 20;
/// A longer text of no known kind is a file.
const MAX_SHOWN_BYTES: usize = 64 << 10;
const MAX_FILES: usize = 20;
/// The field that holds a body which has none of its own.
const WHOLE: &str = "body";

/// What is sealed of a call.
#[derive(Debug, Clone)]
pub struct ProxiedCall {
    pub message: HttpMessage,
    pub files: Vec<FileInfo>,
}

/// A file that is to be stored, and where it lies in the body.
pub struct Upload {
    pub info: FileInfo,
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Reading {
    pub fields: Object,
    /// They come from a form or a query, which has no types.
    pub is_text: bool,
    pub uploads: Vec<Upload>,
}

impl ProxiedCall {
    /// Puts the body into the message, with a mark in the place of each file.
    pub(crate) fn new(mut message: HttpMessage, body: &[u8], uploads: &[Upload]) -> Result<Self, Refusal> {
        let text = |bytes| str::from_utf8(bytes).map_err(|_| Refusal::new(Code::Malformed, "The body is not UTF-8."));
        let (mut files, mut from) = (Vec::new(), 0);
        for Upload { info, range } in uploads {
            message.body += text(&body[from..range.start])?;
            message.inserts.push((message.body.len(), info.id.clone()));
            message.body += &info.mark();
            files.extend((!files.contains(info)).then(|| info.clone()));
            from = range.end;
        }
        message.body += text(&body[from..])?;
        check_length(message.body.len()).map(|()| Self { message, files })
    }

    /// With its fields, this tells it from other calls. The order of parameters and a boundary make no difference.
    pub fn identity(&self) -> String {
        let HttpMessage { method, path, content_type, headers, body, .. } = &self.message;
        let query = Json::from(query_of(&self.message).unwrap_or_default()).canonical();
        let (path, media_type) = (path.split('?').next(), MediaType::new(content_type).without_boundary());
        let form = (body.is_empty(), starts_as_object(body.as_bytes()), self.files.len());
        sha256(&json::to_bytes(&(method, path, query, media_type, headers, form)))
    }
}

fn check_length(bytes: usize) -> Result<(), Refusal> {
    let detail = format!("Apart from its files, a body can have at most {} MiB.", MAX_TEXT_BYTES >> 20);
    if bytes > MAX_TEXT_BYTES { Err(Refusal::new(Code::TooLarge, detail)) } else { Ok(()) }
}

fn starts_as_object(body: &[u8]) -> bool {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start().starts_with(b"{")
}

/// These methods have their fields in the query, and a server may ignore their body.
pub fn has_fields_in_query(call: &HttpMessage) -> bool {
    ["GET", "HEAD", "DELETE", "OPTIONS"].contains(&call.method.as_str())
}

/// How much of a call would be parsed into fields. Its files are not, and nor is a text too long to be taken.
pub fn bulk_of(call: &HttpMessage, body: &[u8]) -> Bulk {
    let (query, media_type) = (split_target(&call.path).1.as_bytes(), MediaType::new(&call.content_type));
    let fits = body.len() <= MAX_TEXT_BYTES;
    let Bulk { text, structure } = match media_type.kind() {
        Kind::Json | Kind::Form if !fits => Bulk::default(),
        Kind::Json => Bulk::of_json(body),
        Kind::Form => Bulk { text: body.len(), structure: structure_of(body) },
        Kind::FormData | Kind::Parts => {
            let parts = parts(body, &media_type).unwrap_or_default();
            let files: usize = parts.iter().filter(|part| part.file_name.is_some()).map(|part| part.range.len()).sum();
            let structure = parts.iter().map(|part| structure_of_name(part.name.bytes())).sum();
            Bulk { text: (body.len() - files).min(MAX_TEXT_BYTES), structure }
        }
        Kind::Other if fits && starts_as_object(body) => Bulk::of_json(body),
        Kind::Other => Bulk { text: body.len().min(MAX_SHOWN_BYTES), structure: 0 },
    };
    Bulk { text: text + query.len(), structure: structure + structure_of(query) }
}

pub fn read_body(call: &HttpMessage, body: &[u8], agent: &AgentId, secret: &Secret) -> Result<Reading, Refusal> {
    let refuse = |detail| Err(Refusal::new(Code::Malformed, detail));
    let (query, media_type) = (query_of(call)?, MediaType::new(&call.content_type));
    let as_text = |fields| Reading { fields, is_text: true, uploads: Vec::new() };
    let as_json = |fields| Reading { fields, ..Reading::default() };
    if body.is_empty() {
        return Ok(as_text(if has_fields_in_query(call) { query } else { Object::new() }));
    }
    if matches!(media_type.kind(), Kind::Json | Kind::Form) {
        check_length(body.len())?;
    }
    match media_type.kind() {
        Kind::Other => {}
        _ if !media_type.is_utf8(body) => return refuse("The body's `charset` must be UTF-8."),
        Kind::Json => {
            return Ok(as_json(match Json::parse(body)? {
                Json::Object(fields) => *fields,
                // Read again, since it is now a level deeper.
                other => {
                    Json::parse(&json::to_bytes(&object([(WHOLE, other)])))?.as_object().cloned().unwrap_or_default()
                }
            }));
        }
        Kind::Form if starts_as_object(body) => {
            return refuse("The body looks like JSON, and its Content-Type says that it is a form. Set the right one.");
        }
        Kind::Form => return nest(pairs(body)?).map(as_text),
        Kind::FormData | Kind::Parts => return read_parts(parts(body, &media_type)?, body, agent, secret),
    }
    // Many servers read JSON whatever its label says, so the rules must see it too.
    if body.len() <= MAX_TEXT_BYTES
        && starts_as_object(body)
        && media_type.is_utf8(body)
        && let Ok(Json::Object(fields)) = Json::parse(body)
    {
        return Ok(as_json(*fields));
    }
    let is_shown = body.len() <= MAX_SHOWN_BYTES && media_type.is_utf8(body);
    let whole = Part {
        name: WHOLE.into(),
        file_name: (!is_shown).then_some(WHOLE),
        content_type: &call.content_type,
        range: 0..body.len(),
    };
    Ok(Reading { is_text: false, ..read_parts(vec![whole], body, agent, secret)? })
}

/// A part is a file if it says so, or is no text. Its field holds its id, under the part's name as that is written.
fn read_parts(parts: Vec<Part<'_>>, body: &[u8], agent: &AgentId, secret: &Secret) -> Result<Reading, Refusal> {
    let (mut texts, mut ids, mut uploads) = (Vec::new(), indexmap::IndexMap::<String, Vec<Json>>::new(), Vec::new());
    let mut text_bytes = 0;
    for Part { name, file_name, content_type, range } in parts {
        let bytes = &body[range.clone()];
        let is_text = file_name.is_none() && !bytes.contains(&0) && MediaType::new(content_type).is_utf8(bytes);
        if let Some(text) = str::from_utf8(bytes).ok().filter(|text| is_text || text.is_empty()) {
            text_bytes += name.len() + text.len();
            check_length(text_bytes)?;
            texts.push((name, text.to_owned()));
            continue;
        }
        if uploads.len() == MAX_FILES {
            return Err(Refusal::new(Code::TooLarge, format!("A call can have at most {MAX_FILES} files.")));
        }
        // These only label the download. The message keeps what the caller wrote.
        let describe = |name, media_type| FileInfo::describe(agent, name, media_type, bytes, secret);
        let (label, any) = (file_name.unwrap_or(&name), "application/octet-stream");
        let info =
            describe(label, content_type).or_else(|_| describe(label, any)).or_else(|_| describe("file", any))?;
        ids.entry(name).or_default().push(info.id.as_str().into());
        uploads.push(Upload { info, range });
    }
    let mut fields = nest(texts)?;
    for (name, mut ids) in ids {
        if fields.contains_key(&name) {
            return Err(Refusal::new(
                Code::Malformed,
                format!("{} is given both as text and as a file.", excerpt(&name)),
            ));
        }
        fields.insert(name, if ids.len() == 1 { ids.remove(0) } else { Json::Array(ids) });
    }
    Ok(Reading { fields, is_text: true, uploads })
}

/// The first name of a field for which the test holds, where the body has fields.
pub(super) fn find_name(call: &HttpMessage, body: &[u8], test: fn(&str) -> bool) -> Result<Option<String>, Refusal> {
    let media_type = MediaType::new(&call.content_type);
    if !body.is_empty() && media_type.kind() == Kind::FormData {
        return Ok(parts(body, &media_type)?.into_iter().map(|part| part.name).find(|name| test(name)));
    }
    if media_type.kind() == Kind::Json && starts_as_object(body) {
        check_length(body.len())?;
        return Ok(Json::parse(body)?.as_object().into_iter().flat_map(Object::keys).find(|name| test(name)).cloned());
    }
    // With no type, servers take a body for a form.
    if media_type.essence.is_empty() || media_type.essence.starts_with(FORM_TYPE) {
        return Ok(form::find_name(body, test));
    }
    Ok(None)
}
