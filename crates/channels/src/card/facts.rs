//! What the gate read for itself, as a card shows it.

use visto_core::{
    Json,
    fact::Difference,
    revision::{Fact, FactField, FieldLook, FieldType, Sealed},
};

use super::field::{Field, Value, label, label_of, plain};

/// One fact, with the fields that were kept of it.
pub struct Record<'a> {
    pub fact: &'a Fact,
    pub label: String,
    /// The destination and its origin.
    pub source: String,
    pub entries: Vec<Recorded<'a>>,
}

pub struct Recorded<'a> {
    /// It has no value if the record has none.
    pub field: Field<'a>,
    /// What the revision before found here, if that was different. Empty if it found nothing.
    pub was: Option<String>,
    pub is_rechecked: bool,
}

/// The fact that stands beside one of the agent's values.
pub struct Comparison {
    pub label: String,
    /// Empty if the record has none.
    pub text: String,
    pub difference: Difference,
}

impl Comparison {
    pub(super) fn of(sealed: &Sealed, look: &FieldLook) -> Option<Self> {
        let (fact, difference) = sealed.comparison(look)?;
        Some(Self { label: label_of(&fact.look), text: texts(&fact.look, &fact.value).join(", "), difference })
    }

    pub fn differs(&self) -> bool {
        self.difference != Difference::None
    }

    /// The gap, if it is one between amounts.
    pub fn gap(&self) -> Option<&str> {
        if let Difference::By(gap) = &self.difference { Some(gap) } else { None }
    }
}

impl<'a> Record<'a> {
    pub(super) fn new(fact: &'a Fact) -> Self {
        let entry = |FactField { look, value, recheck, changed, was, .. }: &'a FactField| {
            let values = texts(look, value).into_iter().map(|text| Value { text, file: None }).collect();
            Recorded {
                field: Field { name: &look.name, kind: Some(look.kind), label: label_of(look), values },
                was: changed.then(|| texts(look, was).join(", ")),
                is_rechecked: *recheck,
            }
        };
        Self {
            fact,
            label: fact.label.clone().unwrap_or_else(|| label(&fact.name)),
            source: format!("{} ({})", fact.source, fact.origin),
            entries: fact.fields.iter().map(entry).collect(),
        }
    }
}

fn texts(look: &FieldLook, value: &Json) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        _ if look.kind == FieldType::Json => vec![plain(value)],
        _ => value.items().iter().map(|item| look.show(item)).collect(),
    }
}
