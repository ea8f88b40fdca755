//! A call's path and query, in the one spelling that is matched, shown and sent.

use percent_encoding::percent_decode_str;

use crate::{Code, Refusal};

const MAX_TARGET_BYTES: usize = 8000;
/// As often as a chain of servers might.
const DECODINGS: usize = 3;

pub fn split_target(target: &str) -> (&str, &str) {
    target.split_once('?').unwrap_or((target, ""))
}

/// Resolves dot segments, drops empty ones, and percent-encodes exactly what must be. No URL parser changes the result.
pub fn normal_target(written: &str) -> Result<String, Refusal> {
    let refuse = |problem: &str| Refusal::new(Code::Malformed, format!("The path {problem}."));
    if written.len() > MAX_TARGET_BYTES {
        return Err(Refusal::new(Code::TooLarge, "The path and the query are longer than 8,000 bytes."));
    }
    let (path, query) = split_target(written);
    let mut kept = Vec::new();
    for segment in segments(path) {
        match normal_segment(segment).ok_or_else(|| refuse("has a % that is not followed by two hex digits"))? {
            segment if segment == "." => {}
            segment if segment == ".." => drop(kept.pop().ok_or_else(|| refuse("leads out of the destination"))?),
            segment => kept.push(segment),
        }
    }
    let mut target: String = kept.iter().flat_map(|segment| ["/", segment]).collect();
    if path.ends_with('/') {
        target.push('/');
    }
    if decoded(&target).contains(char::is_control)
        || loose_segments(&target).iter().any(|one| one == "." || one == "..")
    {
        return Err(refuse("hides a dot segment or a control character"));
    }
    if !query.is_empty() {
        let mut url = url::Url::parse("http://host/").map_err(|_| refuse("cannot be read"))?;
        url.set_query(Some(query));
        // The parser drops tabs and line breaks, which may leave nothing.
        target.extend(url.query().filter(|query| !query.is_empty()).into_iter().flat_map(|query| ["?", query]));
    }
    Ok(target)
}

pub(super) fn normal_segment(segment: &str) -> Option<String> {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let (mut bytes, mut normal) = (segment.bytes(), String::new());
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        let (byte, stays) = match byte {
            b'%' => (u8::try_from(digit()? * 16 + digit()?).ok()?, false),
            _ => (byte, b"!$&'()*+,;=:@".contains(&byte)),
        };
        if stays || is_unreserved(byte) { normal.push(byte.into()) } else { normal += &format!("%{byte:02X}") }
    }
    Some(normal)
}

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// Whether all servers find the same segments in a normal path.
pub(super) fn is_plain(path: &str) -> bool {
    !["%2F", "%5C", "%25", ";", "%3B", "%3F", "%23"].iter().any(|odd| path.contains(odd))
}

/// The segments as the most lenient server would find them.
pub(super) fn loose_segments(path: &str) -> Vec<String> {
    let path = decoded(path);
    let segments = path.split(['/', '\\']).map(|segment| segment.split([';', '?', '#']).next().unwrap_or("").trim());
    segments.filter(|segment| !segment.is_empty()).map(String::from).collect()
}

pub(super) fn decoded(text: &str) -> String {
    (0..DECODINGS).fold(text.into(), |text, _| percent_decode_str(&text).decode_utf8_lossy().into())
}
