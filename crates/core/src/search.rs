//! The words by which a request is found, and those that a search asks for. One rule folds both, for both databases.

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, LineBreak},
};
use indexmap::IndexSet;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{
    Json,
    id::{FileId, RequestId},
    request::Request,
    revision::{FieldLook, FieldType, Message},
};

/// A longer word is known by its start.
const WORD_BYTES: usize = 64;
/// Of one revision's different words. PostgreSQL's `tsvector` holds no more.
const MOST_BYTES: usize = 1_000_000;
const ID_PREFIX: &str = "req_";

/// The different words of all that the request's row and card show.
pub fn words_of(request: &Request) -> IndexSet<String> {
    let (sealed, mut words) = (request.sealed(), Words::default());
    words.add(request.id.as_str().trim_start_matches(ID_PREFIX));
    [&sealed.title, &request.agent_name, &request.action].into_iter().for_each(|text| words.add(text));
    let notes = [&sealed.reference, &sealed.link, &sealed.summary, &request.requested_by];
    notes.into_iter().flatten().for_each(|text| words.add(text));
    sealed.scope.iter().for_each(|scope| words.add(scope.as_str()));
    sealed.files.iter().for_each(|file| words.add(&file.name));
    let mail = if let Some(Message::Mail(mail)) = &sealed.message { Some(mail) } else { None };
    mail.iter()
        .flat_map(|mail| mail.recipients().chain(&mail.reply_to).chain([&mail.subject]))
        .for_each(|text| words.add(text));
    // An amount is shown with its scale and unit, and found either way.
    for look in sealed.fields.iter().filter(|look| matches!(look.kind, FieldType::Integer | FieldType::Number)) {
        let values = sealed.content.get(&look.name).into_iter().flat_map(Json::items);
        values.filter(|value| matches!(value, Json::Number(_))).for_each(|value| words.add_amount(look, value));
    }
    for field in sealed.facts.iter().flat_map(|fact| &fact.fields) {
        let amounts = field.value.items().iter().filter(|value| field.look.kind.is_numeric() && !value.is_null());
        amounts.for_each(|value| words.add_amount(&field.look, value));
        words.add_values(&field.value);
    }
    words.add_values(&sealed.content);
    mail.iter().for_each(|mail| words.add(&mail.text));
    words.all
}

#[derive(Default)]
struct Words {
    all: IndexSet<String>,
    bytes: usize,
}

impl Words {
    fn add(&mut self, text: &str) {
        split(text, |word| {
            // `INV1036` is also found by its number.
            let number = word.trim_start_matches(char::is_alphabetic);
            for word in [word].into_iter().chain(is_number(number).then_some(number)) {
                if self.bytes + word.len() < MOST_BYTES && !self.all.contains(word) {
                    self.bytes += word.len() + 1;
                    self.all.insert(word.into());
                }
            }
        });
    }

    /// `1238.5` and `1238.50` are one amount, and either finds it.
    fn add_amount(&mut self, look: &FieldLook, value: &Json) {
        let shown = look.show(value);
        self.add(&shown);
        let decimals = shown.split_once('.').and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
        if decimals.is_some() || look.kind == FieldType::Number {
            let shortest = decimals.unwrap_or("").trim_end_matches('0');
            self.add(&format!("{shortest} {shortest:0<2}"));
        }
    }

    fn add_values(&mut self, value: &Json) {
        match value {
            Json::String(text) if FileId::parse(text).is_none() => self.add(text),
            Json::Number(number) => self.add(number.digits()),
            Json::Array(items) => items.iter().for_each(|item| self.add_values(item)),
            Json::Object(object) => object.values().for_each(|item| self.add_values(item)),
            _ => {}
        }
    }
}

/// It holds only letters and digits, so no query language reads anything into it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Term {
    pub word: String,
    /// Whether it also finds the words that start with it.
    pub is_prefix: bool,
}

/// What somebody typed into the search box.
#[derive(Debug, Default)]
pub struct Query {
    /// A request must have all of them.
    pub terms: IndexSet<Term>,
    /// An id, alone or in a link. It finds an erased request too.
    pub id: Option<RequestId>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let (text, mut query) = (text.to_ascii_lowercase(), Self::default());
        for typed in text.split_whitespace() {
            let id = typed.find(ID_PREFIX).and_then(|at| typed.get(at..at + ID_PREFIX.len() + 32));
            query.id = query.id.or(id.and_then(RequestId::parse));
            let is_hex = |rest: &&str| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
            let (id_start, mut words) = (typed.strip_prefix(ID_PREFIX).filter(is_hex), Vec::new());
            split(id_start.unwrap_or(typed), |word| words.push(word.to_owned()));
            // A word that more follows is whole, as `ana` is in an address, and so is a number.
            let last = words.pop().map(|word| Term { is_prefix: id_start.is_some() || !is_number(&word), word });
            query.terms.extend(words.into_iter().map(|word| Term { word, is_prefix: false }).chain(last));
        }
        query
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Gives each run of letters and digits, in lower case and without accents.
fn split(text: &str, mut give: impl FnMut(&str)) {
    let mut word = String::new();
    let mut end = |word: &mut String| {
        if !word.is_empty() {
            give(&word[..word.floor_char_boundary(WORD_BYTES)]);
            word.clear();
        }
    };
    let mut take = |c: char| match c {
        'a'..='z' | '0'..='9' => word.push(c),
        _ if c.is_ascii() => end(&mut word),
        _ if is_combining_mark(c) || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c) => {}
        _ if !c.is_alphanumeric() => end(&mut word),
        _ if is_written_without_spaces(c) => {
            end(&mut word);
            word.push(c);
            end(&mut word);
        }
        _ => word.push_str(plain(c).unwrap_or(c.encode_utf8(&mut [0; 4]))),
    };
    if text.is_ascii() {
        text.chars().for_each(|c| take(c.to_ascii_lowercase()));
    } else {
        text.nfkd().flat_map(char::to_lowercase).for_each(take);
    }
    end(&mut word);
}

/// As in Chinese, Japanese and Thai, where each character then counts as a word.
fn is_written_without_spaces(c: char) -> bool {
    [LineBreak::Ideographic, LineBreak::ConditionalJapaneseStarter, LineBreak::ComplexContext]
        .contains(&CodePointMapData::<LineBreak>::new().get(c))
}

/// What people type for the letters that Unicode does not take apart.
fn plain(c: char) -> Option<&'static str> {
    Some(match c {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'ς' => "σ",
        _ => return None,
    })
}
