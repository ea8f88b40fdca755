//! The parts of a multipart body.
//!
//! The usual parsers skip a preamble, an epilogue and headers that they do not know, and each takes its own pick of two
//! names. A receiver might find a field there that nobody was shown, so this one takes only the plain form.

use std::ops::Range;

use memchr::memmem;

use super::{
    form::{MAX_FIELDS, too_many_fields},
    media_type::{Kind, MediaType},
};
use crate::{Code, Refusal};

const MAX_HEAD_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(super) struct Part<'a> {
    pub name: String,
    pub file_name: Option<&'a str>,
    pub content_type: &'a str,
    /// Where its content lies in the body.
    pub range: Range<usize>,
}

pub(super) fn parts<'a>(body: &'a [u8], media_type: &MediaType<'_>) -> Result<Vec<Part<'a>>, Refusal> {
    let refuse = |problem: &str| Refusal::new(Code::Malformed, format!("The multipart body {problem}."));
    let boundary = media_type.boundary().ok_or_else(|| refuse("needs one plain `boundary` in its Content-Type"))?;
    let delimiter = format!("--{boundary}");
    let starts: Vec<_> = memmem::find_iter(body, &delimiter).take(MAX_FIELDS + 2).collect();
    if starts.len() > MAX_FIELDS + 1 {
        return Err(too_many_fields());
    }
    let ends_well = |last: &usize| body[last + delimiter.len()..].trim_ascii_end() == b"--";
    if !starts.first().is_some_and(|first| body[..*first].trim_ascii().is_empty())
        || !starts.last().is_some_and(ends_well)
    {
        return Err(refuse("must begin and end with its boundary"));
    }
    let mut parts = Vec::new();
    for pair in starts.windows(2) {
        let (start, end) = (pair[0] + delimiter.len(), pair[1]);
        let whole = body[start..end].strip_suffix(b"\r\n").filter(|whole| whole.starts_with(b"\r\n"));
        let whole = whole.ok_or_else(|| refuse("must have each boundary on a line of its own, with CRLF"))?;
        let length = memmem::find(whole, b"\r\n\r\n").filter(|length| *length <= MAX_HEAD_BYTES);
        let head = length.and_then(|length| str::from_utf8(&whole[..length]).ok());
        let read = head.and_then(|head| Some((head.len(), read_head(head, media_type.kind() == Kind::FormData)?)));
        let (length, mut part) =
            read.ok_or_else(|| refuse("has a part whose headers could be read in more than one way"))?;
        part.range = start + length + 4..start + whole.len();
        if media_type.kind() != Kind::FormData {
            part.name = format!("part_{}", parts.len() + 1);
        }
        parts.push(part);
    }
    Ok(parts)
}

/// Each line of `head` has CRLF before it.
fn read_head(head: &str, is_of_form: bool) -> Option<Part<'_>> {
    let (mut part, mut seen) = (Part::default(), Vec::new());
    for line in head.split("\r\n").skip(1) {
        let (name, value) = line.split_once(':').filter(|_| !line.contains(char::is_control))?;
        let (name, value) = (name.to_ascii_lowercase(), value.trim());
        match name.as_str() {
            _ if seen.contains(&name) => return None,
            "content-type" => part.content_type = value,
            _ if !is_of_form => {}
            "content-disposition" => (part.name, part.file_name) = read_disposition(value)?,
            "content-transfer-encoding" if ["binary", "8bit", "7bit"].contains(&&*value.to_ascii_lowercase()) => {}
            "content-length" => {}
            _ => return None,
        }
        seen.push(name);
    }
    (!is_of_form || !part.name.is_empty()).then_some(part)
}

/// The field's name and the file's.
fn read_disposition(text: &str) -> Option<(String, Option<&str>)> {
    let (mut rest, mut name, mut file_name) = (text.strip_prefix("form-data")?, None, None);
    while !rest.is_empty() {
        let (key, after) = rest.strip_prefix(';')?.trim_start().split_once('=')?;
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_at(after.find(';').unwrap_or(after.len())),
        };
        match key {
            _ if value.ends_with('\\') || value.to_ascii_lowercase().contains("name=") => return None,
            "name" if name.is_none() && !value.contains(['\\', '%', '"']) => name = Some(value),
            "filename" if file_name.is_none() => file_name = Some(value),
            "filename*" if file_name.is_some() => {}
            _ => return None,
        }
    }
    Some((name?.into(), file_name))
}
