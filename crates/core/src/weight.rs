//! Roughly how many bytes JSON takes in memory. Many small values take far more than their text.

use crate::Json;

const VALUE: usize = 48;
const KEY: usize = 64;
const LIST: usize = 128;
const OBJECT: usize = 300;

/// What some content is made from, as far as that is known before it is parsed.
#[derive(Debug, Default, Clone, Copy)]
pub struct Bulk {
    pub text: usize,
    pub structure: usize,
}

impl Bulk {
    pub fn of_json(text: &[u8]) -> Self {
        Self { text: text.len(), structure: of_structure(text) }
    }
}

/// The structure of a form's field that lies within this many objects.
pub(crate) fn of_field(depth: usize) -> usize {
    KEY + VALUE + depth * (KEY + OBJECT)
}

/// What parsing this text would take, besides its strings. The text need not be valid.
pub fn of_structure(text: &[u8]) -> usize {
    let (mut weight, mut is_quoted, mut is_escaped) = (0, false, false);
    for byte in text {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b',' => weight += VALUE,
            b':' => weight += KEY,
            b'[' => weight += LIST,
            b'{' => weight += OBJECT,
            _ => {}
        }
    }
    weight
}

pub fn of(value: &Json) -> usize {
    match value {
        Json::Null | Json::Bool(_) => VALUE,
        Json::Number(number) => VALUE + number.digits().len(),
        Json::String(text) => VALUE + text.len(),
        Json::Array(items) => LIST + items.iter().map(of).sum::<usize>(),
        Json::Object(object) => OBJECT + object.iter().map(|(key, value)| KEY + key.len() + of(value)).sum::<usize>(),
    }
}
