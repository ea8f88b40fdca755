//! Facts: values that the gate has read for itself. What a source's reply means, and whether it tells of a change.

use bigdecimal::{BigDecimal, RoundingMode};

use crate::{
    Json, Period, Refusal, Timestamp,
    json::Object,
    question::Question,
    revision::{Fact, FactField, FieldLook, FieldType, Sealed},
};

/// How long a source has to answer.
pub const PATIENCE: Period = Period::seconds(5);
/// An older reply is asked for again. This leaves time for a recheck and for the reading that a change leads to.
const FRESH: Period = Period::seconds(15);

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub question: Question,
    pub origin: String,
    /// By the database's clock, and no later than the source was asked.
    pub at: Timestamp,
    pub finding: Finding,
}

/// The texts say why, in a sentence. Agents read them, so they quote nothing of the source's answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    Record(Json),
    Absent(String),
    /// The source would not answer this question, which says nothing about the record.
    Declined(String),
    Down(String),
}

impl Finding {
    /// `body` is absent if it is not JSON.
    pub fn of_http(status: u16, body: Option<Json>) -> Self {
        let answered = format!("It answered {status}.");
        match (status, body) {
            (200..=299, Some(body)) => Self::Record(body),
            (200..=299, None) => Self::Down(format!("It answered {status}, but not with JSON.")),
            (404 | 410, _) => Self::Absent(answered),
            (400 | 422, _) => Self::Declined(answered),
            _ => Self::Down(answered),
        }
    }
}

impl Reply {
    /// A fresh one for each question, or a refusal that asks for the others.
    pub(crate) fn find_all(questions: Vec<Question>, replies: &[Self], now: Timestamp) -> Result<Vec<&Self>, Refusal> {
        let (mut found, mut open) = (Vec::new(), Vec::new());
        for question in questions {
            match replies.iter().rfind(|reply| reply.question == question && now < reply.at + FRESH) {
                Some(reply) => found.push(reply),
                None => open.push(question),
            }
        }
        if open.is_empty() { Ok(found) } else { Err(Refusal::until_answered(open)) }
    }

    pub(crate) fn record(&self) -> Result<&Json, Refusal> {
        let Question { fact, source, .. } = &self.question;
        let invalid = |what: &str, why: &str| {
            Refusal::invalid(format!("facts.{fact}"), format!("{what} `{source}`. {}", why.trim_end_matches('.')))
        };
        match &self.finding {
            Finding::Record(record) => Ok(record),
            Finding::Absent(why) => Err(invalid("was not found in", why)),
            Finding::Declined(why) => Err(invalid("could not be looked up in", why)),
            Finding::Down(why) => {
                Err(Refusal::unavailable(&format!("`facts.{fact}` could not be read from `{source}`. {why}")))
            }
        }
    }
}

impl Fact {
    pub fn question(&self) -> Question {
        Question { fact: self.name.clone(), source: self.source.clone(), call: self.call.clone() }
    }

    pub fn is_rechecked(&self) -> bool {
        self.fields.iter().any(|field| field.recheck)
    }

    pub(crate) fn holds_in(&self, record: &Json) -> bool {
        self.fields.iter().filter(|field| field.recheck).all(|field| field.is(&value_at(record, &field.from)))
    }

    /// Marks the values that were different when the same question was asked for the revision before.
    pub(crate) fn note_changes_since(&mut self, earlier: &[Self]) {
        let question = self.question();
        let Some(earlier) = earlier.iter().find(|earlier| earlier.question() == question) else { return };
        for field in &mut self.fields {
            let was = earlier.fields.iter().find(|was| was.look.name == field.look.name && !field.is(&was.value));
            (field.changed, field.was) = (was.is_some(), was.map(|was| was.value.clone()).unwrap_or_default());
        }
    }
}

impl FactField {
    fn is(&self, value: &Json) -> bool {
        is_same(&self.value, value, self.look.kind.is_numeric())
    }
}

/// What a pointer leads to. A blank is null, as it is absent everywhere else.
pub(crate) fn value_at(record: &Json, pointer: &str) -> Json {
    record.pointer(pointer).filter(|value| !value.is_blank()).cloned().unwrap_or_default()
}

/// `120` and `120.00` are one value, whichever a source writes today.
fn is_same(one: &Json, other: &Json, is_numeric: bool) -> bool {
    match (one, other) {
        _ if one == other => true,
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other, is_numeric))
        }
        (Json::Object(one), Json::Object(other)) => {
            let has = |(key, one): (&String, &Json)| other.get(key).is_some_and(|other| is_same(one, other, false));
            one.len() == other.len() && one.iter().all(has)
        }
        _ => {
            let are_numbers = is_numeric || matches!((one, other), (Json::Number(_), Json::Number(_)));
            are_numbers && one.exact().is_some_and(|one| Some(one) == other.exact())
        }
    }
}

/// How an agent's value stands to the fact that it is compared with.
#[derive(Debug, Clone, PartialEq)]
pub enum Difference {
    None,
    /// Signed, as in `-40 EUR, -33.3 %`.
    By(String),
    Other,
}

impl Sealed {
    /// The values alone, as in `facts.order.price`.
    pub fn fact_values(&self) -> Json {
        let values = |fact: &Fact| -> Object {
            fact.fields.iter().map(|field| (field.look.name.clone(), field.value.clone())).collect()
        };
        self.facts.iter().map(|fact| (fact.name.clone(), values(fact).into())).collect::<Object>().into()
    }

    /// Whether anything is to be read again before this goes out.
    pub fn is_rechecked(&self) -> bool {
        self.facts.iter().any(Fact::is_rechecked)
    }

    /// Those that count and that differ from the revision before, as in `order.price`.
    pub fn changed_facts(&self) -> Vec<String> {
        let fields = self.facts.iter().flat_map(|fact| fact.fields.iter().map(move |field| (fact, field)));
        let changed = fields.filter(|(_, field)| field.changed && field.recheck);
        changed.map(|(fact, field)| format!("{}.{}", fact.name, field.look.name)).collect()
    }

    /// The fact that a field of the content is to be shown beside.
    pub fn comparison(&self, look: &FieldLook) -> Option<(&FactField, Difference)> {
        let (fact, field) = look.compare_with.as_ref()?.strip_prefix("facts.")?.split_once('.')?;
        let fact = self.facts.iter().find(|one| one.name == fact)?;
        let field = fact.fields.iter().find(|one| one.look.name == field)?;
        let value = self.content.get(&look.name).filter(|value| !value.is_blank())?;
        Some((field, difference(look, value, field)))
    }
}

fn difference(look: &FieldLook, value: &Json, fact: &FactField) -> Difference {
    let amounts = look.scaled(value).zip(fact.look.scaled(&fact.value)).filter(|_| look.kind.is_numeric());
    let Some((own, recorded)) = amounts else {
        let (own, recorded) = (value.to_text(), fact.value.to_text());
        let is_equal = match (look.kind, fact.look.kind) {
            (FieldType::Email, _) | (_, FieldType::Email) => own.to_lowercase() == recorded.to_lowercase(),
            (FieldType::Datetime, _) => own.parse::<Timestamp>().ok() == recorded.parse().ok(),
            _ => is_same(value, &fact.value, false),
        };
        return if is_equal { Difference::None } else { Difference::Other };
    };
    // Subtracting zero would lose the places.
    let places = own.fractional_digit_count().max(recorded.fractional_digit_count());
    let gap = (own - &recorded).with_scale(places);
    if gap == 0 {
        return Difference::None;
    }
    let signed = |size: &BigDecimal| format!("{}{}", if gap < 0 { '-' } else { '+' }, size.abs().to_plain_string());
    let unit = look.unit.as_ref().or(fact.look.unit.as_ref()).map(|unit| format!(" {unit}")).unwrap_or_default();
    let share =
        (recorded != 0).then(|| (&gap * BigDecimal::from(100) / &recorded).with_scale_round(1, RoundingMode::HalfUp));
    let share = share.filter(|share| *share != 0).map(|share| format!(", {} %", signed(&share.normalized())));
    Difference::By(format!("{}{unit}{}", signed(&gap), share.unwrap_or_default()))
}
