//! Puts variables into a URL so that each stays within the part where the file has it.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ALL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
// An HTTP destination's path and query are part of its pin, so no more is encoded there than has to be.
const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#').add(b'\\');
const SEGMENT: &AsciiSet = &PATH.add(b'/');
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'#').add(b'&').add(b'+');

/// A string that is being put together from the file's text and the values of variables.
#[derive(Default)]
pub(super) struct Expansion {
    pub text: String,
    /// The last piece was a variable that held a URL or its start.
    is_after_base: bool,
}

impl Expansion {
    pub fn push_text(&mut self, text: &str) -> Result<(), &'static str> {
        let is_after_base = !text.is_empty() && std::mem::take(&mut self.is_after_base);
        match text.strip_prefix(['?', '&']) {
            // Whether or not the variable came with a query, the file's parameters must count.
            Some(parameters) if is_after_base => {
                self.text.push(if self.text.contains('?') { '&' } else { '?' });
                self.text.push_str(parameters);
            }
            _ if is_after_base && self.text.contains(['?', '#']) && !text.starts_with(char::is_whitespace) => {
                return Err(
                    "has a `?` or `#`, so the text after it would land in the wrong part of the URL. Remove that",
                );
            }
            _ => self.text.push_str(text),
        }
        Ok(())
    }

    /// `after` is the rest of the file's string. Gives the value as it was written in.
    pub fn push_value(&mut self, value: &str, after: &str) -> Result<String, &'static str> {
        let written = match as_url(&self.text) {
            Some((scheme, before)) => in_its_part(scheme, before, value.trim_end_matches(['\r', '\n']), after)?,
            None => value.to_owned(),
        };
        let was_url = as_url(&self.text).is_some();
        self.text.push_str(&written);
        self.is_after_base = !was_url && as_url(&self.text).is_some();
        Ok(written)
    }
}

/// The scheme and what follows `://`, if the text so far is a URL, alone or as in `--database=postgres://`.
fn as_url(text: &str) -> Option<(String, &str)> {
    let (lead, rest) = text.trim_start().split_once("://")?;
    let scheme = lead.rsplit(['=', ':']).next()?.to_lowercase();
    let is_url =
        lead.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:=".contains(c)) && !rest.contains(char::is_whitespace);
    // These are followed by a file's name.
    (is_url && !matches!(scheme.as_str(), "" | "sqlite" | "file")).then_some((scheme, rest))
}

fn in_its_part(scheme: String, before: &str, value: &str, after: &str) -> Result<String, &'static str> {
    let is_web = matches!(scheme.as_str(), "http" | "https");
    let up_to = |ends: &[char]| after.split(ends).next().unwrap_or("");
    if let Some((_, query)) = before.split_once(['?', '#']) {
        let is_name = !query.rsplit('&').next().is_some_and(|parameter| parameter.contains('='));
        if is_name && value.contains(['=', '&']) {
            return Err("holds a URL's parameters. Name each in the file, as in ?name=${VALUE}");
        }
        return Ok(encode(value, if is_web { QUERY } else { ALL }, &['&', '#']));
    }
    let is_in_authority = !before.contains('/');
    if is_in_authority && up_to(&['/', '?', '#']).contains('@') {
        let stands_for_both = before.is_empty() && after.starts_with('@');
        let parts = value.splitn(if stands_for_both { 2 } else { 1 }, ':');
        return Ok(parts.map(|part| encode(part, ALL, &['?', '#', '@'])).collect::<Vec<_>>().join(":"));
    }
    let follows_host = !before.is_empty() && !before.ends_with(['@', ':']);
    if is_in_authority && !(follows_host && value.starts_with('/')) {
        let is_host = !value.contains(|c: char| "/?#@\\".contains(c) || c.is_whitespace());
        return if is_host {
            Ok(value.into())
        } else {
            Err("stands for a URL's host or port, but holds more. Correct it, or let it hold the whole URL")
        };
    }
    let is_dots = |segment: &str| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..");
    let is_odd = value.contains(['?', '#']) || value.split('/').any(is_dots);
    if is_dots(value) || (is_odd && is_in_authority) {
        return Err("stands for a URL's path, and would lead out of it. Correct it");
    }
    // At the end of the path it stands for all the rest, as the three segments of a chat service's webhook do.
    let keeps_slashes = !is_odd && (is_in_authority || matches!(up_to(&['?', '#']), "" | "/"));
    Ok(encode(value, if keeps_slashes { PATH } else { SEGMENT }, &['?', '#']))
}

/// Keeps the escapes of a value that the operator has encoded already. `never_left` would not have been left in one.
fn encode(value: &str, set: &'static AsciiSet, never_left: &[char]) -> String {
    let is_escape = |rest: &str| {
        let byte = rest.get(..2).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        byte.and_then(|hex| u8::from_str_radix(hex, 16).ok()).is_some_and(|byte| !byte.is_ascii_alphanumeric())
    };
    let is_encoded = !value.contains(never_left)
        && value.split('%').skip(1).all(is_escape)
        && percent_decode_str(value).decode_utf8().is_ok();
    let pieces = value.split('%').map(|piece| utf8_percent_encode(piece, set).to_string());
    pieces.collect::<Vec<_>>().join(if is_encoded { "%" } else { "%25" })
}
