//! JSON that is never reinterpreted: numbers keep their digits, keys their order, and a duplicate key is refused.

use std::fmt;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;
use jiter::{Jiter, JiterError, Peek};
use serde::{Deserialize, Serialize, Serializer, de};
use serde_json::value::RawValue;

use crate::{Code, Refusal};

pub const MAX_DEPTH: usize = 64;

pub type Object = IndexMap<String, Json>;

/// Equality ignores key order, spacing and escapes, but not digits: `10.10` is not `10.1`.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(Box<Object>),
}

#[derive(Debug, Clone, Serialize)]
pub struct Number(Box<RawValue>);

impl Number {
    /// Accepts exactly what JSON's grammar does.
    pub fn parse(digits: &str) -> Option<Self> {
        let bare = digits.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && digits == digits.trim_end();
        RawValue::from_string(digits.into()).ok().filter(|_| bare).map(Self)
    }

    /// `19.99` at scale 2 is `1999`. The point moves in the text, so no digit is lost.
    pub fn unscaled(text: &str, scale: usize) -> Option<Self> {
        let number = Self::parse(text)?;
        if scale == 0 {
            return Some(number);
        }
        let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
        let (whole, fraction) =
            Some(digits.split_once('.').unwrap_or((digits, ""))).filter(|_| !text.contains(['e', 'E']))?;
        let fraction = format!("{fraction:0<scale$}");
        let (moved, rest) = fraction.split_at(scale);
        let whole = format!("{whole}{moved}");
        Self::parse(&format!(
            "{sign}{:0>1}{}{rest}",
            whole.trim_start_matches('0'),
            if rest.is_empty() { "" } else { "." }
        ))
    }

    pub fn digits(&self) -> &str {
        self.0.get()
    }

    /// The exact value, unless it is so long or its exponent so large that arithmetic on it would be slow.
    pub fn exact(&self) -> Option<BigDecimal> {
        let value: BigDecimal = Some(self.digits()).filter(|digits| digits.len() <= 100)?.parse().ok()?;
        (value.fractional_digit_count().unsigned_abs() <= 400).then_some(value)
    }

    /// The same number with no point or exponent, if it is whole and has an exact value when so written.
    pub fn whole(&self) -> Option<Self> {
        let value = self.exact().filter(BigDecimal::is_integer)?;
        if !self.digits().contains(['.', 'e', 'E']) {
            return Some(self.clone());
        }
        Self::parse(&value.with_scale(0).to_plain_string()).filter(|whole| whole.exact().is_some())
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.digits() == other.digits()
    }
}

enum Fault {
    Syntax(JiterError),
    Rule(String),
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

impl Json {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        let mut parser = Jiter::new(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        let mut whole = || -> Result<Self, Fault> {
            let first = parser.peek()?;
            let value = Self::read(&mut parser, first, 1)?;
            parser.finish()?;
            Ok(value)
        };
        whole().map_err(|fault| {
            let detail = match fault {
                Fault::Syntax(error) => format!("This is not valid JSON in UTF-8: {}.", error.description(&parser)),
                Fault::Rule(rule) => format!("{rule}, at {}.", parser.current_position()),
            };
            Refusal::new(Code::Malformed, detail)
        })
    }

    fn read(parser: &mut Jiter<'_>, first: Peek, depth: usize) -> Result<Self, Fault> {
        Ok(match first {
            Peek::Array | Peek::Object if depth > MAX_DEPTH => {
                return Err(Fault::Rule(format!("The JSON is more than {MAX_DEPTH} levels deep")));
            }
            Peek::Null => parser.known_null().map(|()| Self::Null)?,
            Peek::True | Peek::False => Self::Bool(parser.known_bool(first)?),
            Peek::String => Self::String(parser.known_str()?.into()),
            Peek::Array => {
                let mut items = Vec::new();
                let mut next = parser.known_array()?;
                while let Some(first) = next {
                    items.push(Self::read(parser, first, depth + 1)?);
                    next = parser.array_step()?;
                }
                Self::Array(items)
            }
            Peek::Object => {
                let mut object = Object::new();
                let mut next = parser.known_object()?.map(String::from);
                while let Some(key) = next {
                    if object.contains_key(&key) {
                        return Err(Fault::Rule(format!("The key {} appears twice", excerpt(&key))));
                    }
                    let first = parser.peek()?;
                    object.insert(key, Self::read(parser, first, depth + 1)?);
                    next = parser.next_key()?.map(String::from);
                }
                object.into()
            }
            _ => {
                let number = str::from_utf8(parser.known_number_bytes(first)?).ok().and_then(Number::parse);
                Self::Number(number.ok_or_else(|| Fault::Rule("This is not a JSON number".into()))?)
            }
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.as_object_mut()?.get_mut(key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_object()?.get(key)
    }

    /// What a JSON Pointer (RFC 6901) leads to.
    pub fn pointer(&self, pointer: &str) -> Option<&Self> {
        pointer.split('/').skip(1).try_fold(self, |value, step| match value {
            Self::Array(items) => items.get(step.parse().ok().filter(|index: &usize| index.to_string() == step)?),
            _ => value.get(&step.replace("~1", "/").replace("~0", "~")),
        })
    }

    /// The exact value of a number, or of a string that is a plain decimal.
    pub fn exact(&self) -> Option<BigDecimal> {
        match self {
            Self::Number(number) => number.exact(),
            Self::String(digits) if !digits.contains(['e', 'E']) => Number::parse(digits)?.exact(),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// The items of an array, or else the value alone.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Null, or a string with nothing but white space.
    pub fn is_blank(&self) -> bool {
        *self == Self::Null || self.as_str().is_some_and(|text| text.trim().is_empty())
    }

    /// What it is, in words for an error.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "an absent value",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "a list",
            Self::Object(_) => "an object",
        }
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| to_string(self), String::from)
    }

    /// One spelling for all values that are equal.
    pub fn canonical(&self) -> String {
        to_string(&Sorted(self))
    }
}

/// Writes each object with its keys in order.
struct Sorted<'a>(&'a Json);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Json::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Json::Object(object) => {
                let mut entries: Vec<_> = object.iter().collect();
                entries.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(entries.into_iter().map(|(key, value)| (key, Self(value))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

pub fn object<const N: usize>(entries: [(&str, Json); N]) -> Json {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<Object>().into()
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<u32> for Json {
    fn from(number: u32) -> Self {
        Number::parse(&number.to_string()).map_or(Self::Null, Self::Number)
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        Self::Object(Box::new(object))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_string(self))
    }
}

/// Works with `serde_json` alone; [`Setting`] reads from other formats.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get().as_bytes()).map_err(de::Error::custom)
    }
}

/// A value of any shape in the configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a string, number, boolean, list or table")]
pub enum Setting {
    Bool(bool),
    Integer(i64),
    Float(f64),
    String(String),
    Array(Vec<Setting>),
    Digits(#[serde(deserialize_with = "Setting::digits")] Number),
    Table(IndexMap<String, Setting>),
}

impl Setting {
    /// Serde has no exact numbers, so a reader hands one over as a table that has its digits under this key.
    pub const DIGITS: &str = "$visto::digits";

    fn digits<'de, D: de::Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
        let table = IndexMap::<String, String>::deserialize(deserializer)?;
        table
            .get(Self::DIGITS)
            .and_then(|digits| Number::parse(digits))
            .ok_or_else(|| de::Error::custom("not a number"))
    }
}

impl From<&Setting> for Json {
    fn from(setting: &Setting) -> Self {
        let number = |digits: String| Number::parse(&digits).map_or(Self::Null, Self::Number);
        match setting {
            Setting::Bool(value) => Self::Bool(*value),
            Setting::Integer(value) => number(value.to_string()),
            Setting::Float(value) => number(format!("{value:?}")),
            Setting::Digits(number) => Self::Number(number.clone()),
            Setting::String(text) => Self::String(text.clone()),
            Setting::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Setting::Table(table) => table.iter().map(|(k, v)| (k.clone(), v.into())).collect::<Object>().into(),
        }
    }
}

/// Serialises one of our own types. None of them can fail: all their map keys are strings.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    append(Vec::with_capacity(512), value)
}

/// The same at the end of `bytes`, for a caller who knows better how much room it takes.
pub fn append(mut bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    serde_json::to_writer(&mut bytes, value).map(|()| bytes).unwrap_or_default()
}

fn to_string(value: &impl Serialize) -> String {
    String::from_utf8(append(Vec::with_capacity(1024), value)).unwrap_or_default()
}

/// The start of a caller's text, quoted and escaped, for use in an error.
pub fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}
