//! What a `Content-Type` says that a body is.

use crate::revision::{FORM_TYPE, JSON_TYPE};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Json,
    Form,
    FormData,
    /// Any other multipart body, whose parts have no names.
    Parts,
    Other,
}

pub(super) struct MediaType<'a> {
    /// In lower case, without parameters.
    pub essence: String,
    parameters: Vec<(String, &'a str)>,
}

impl<'a> MediaType<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut pieces = text.split(';').map(str::trim);
        let essence = pieces.next().unwrap_or("").to_ascii_lowercase();
        let parameter = |piece: &'a str| {
            let (name, value) = piece.split_once('=').unwrap_or((piece, ""));
            let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            (name.trim().to_ascii_lowercase(), unquoted.unwrap_or(value))
        };
        Self { essence, parameters: pieces.filter(|piece| !piece.is_empty()).map(parameter).collect() }
    }

    pub fn kind(&self) -> Kind {
        match self.essence.as_str() {
            // Of several types, some servers take the first and some the last.
            essence
                if essence.contains(',')
                    || self.parameters.iter().any(|(name, value)| name.contains(',') || value.contains(',')) =>
            {
                Kind::Other
            }
            essence if essence == JSON_TYPE || essence.ends_with("+json") => Kind::Json,
            FORM_TYPE => Kind::Form,
            "multipart/form-data" => Kind::FormData,
            essence if essence.starts_with("multipart/") => Kind::Parts,
            _ => Kind::Other,
        }
    }

    /// Whether the receiver finds the same text in these bytes as UTF-8 does.
    pub fn is_utf8(&self, bytes: &[u8]) -> bool {
        self.parameters.iter().filter(|(name, _)| name == "charset").all(|(_, charset)| {
            let charset = charset.to_ascii_lowercase();
            matches!(&*charset, "utf-8" | "utf8")
                || (matches!(&*charset, "us-ascii" | "iso-8859-1") && bytes.is_ascii())
        })
    }

    /// Nothing unless there is exactly one, which nothing else could be taken for.
    pub fn boundary(&self) -> Option<&'a str> {
        let mentions = |(name, value): &&(String, &str)| {
            name.contains("boundary") || value.to_ascii_lowercase().contains("boundary=")
        };
        let [(name, boundary)] = self.parameters.iter().filter(mentions).collect::<Vec<_>>()[..] else { return None };
        let is_plain = boundary.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"'()+_-./:=?".contains(&byte));
        (name == "boundary" && is_plain && (1..=200).contains(&boundary.len())).then_some(*boundary)
    }

    /// All of it but the boundary, which differs from one try of a call to the next.
    pub fn without_boundary(&self) -> String {
        let others = self.parameters.iter().filter(|(name, _)| name != "boundary");
        others.fold(self.essence.clone(), |text, (name, value)| format!("{text};{name}={value}"))
    }
}
