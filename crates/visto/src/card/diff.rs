//! What changed between two revisions, word by word.

use std::time::Duration;

use indexmap::IndexMap;
use similar::{ChangeTag, TextDiff};

use super::Card;

/// After this, the rest of a text counts as replaced whole.
const PATIENCE: Duration = Duration::from_millis(30);

pub struct Difference {
    pub label: String,
    pub runs: Vec<(Edit, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Removed,
    Added,
}

impl Card<'_> {
    /// The fields that differ from those of `earlier`.
    pub fn changes_since(&self, earlier: &Card<'_>) -> Vec<Difference> {
        let mut fields: IndexMap<&str, (&str, [String; 2])> = IndexMap::new();
        for (side, field) in self.fields.iter().map(|new| (1, new)).chain(earlier.fields.iter().map(|old| (0, old))) {
            // Two files may have one name.
            let text = |value: &super::Value<'_>| match value.file {
                Some(file) => format!("{} ({:.12})", file.name, file.sha256),
                None => value.text.clone(),
            };
            let lines: Vec<_> = field.values.iter().map(text).collect();
            fields.entry(field.name).or_insert((&field.label, Default::default())).1[side] = lines.join("\n");
        }
        let changed = fields.into_values().filter(|(_, [old, new])| old != new);
        changed.map(|(label, [old, new])| Difference { label: label.into(), runs: runs(&old, &new) }).collect()
    }
}

fn runs(old: &str, new: &str) -> Vec<(Edit, String)> {
    let mut runs: Vec<(Edit, String)> = Vec::new();
    for change in TextDiff::configure().timeout(PATIENCE).diff_words(old, new).iter_all_changes() {
        let edit = match change.tag() {
            ChangeTag::Equal => Edit::Kept,
            ChangeTag::Delete => Edit::Removed,
            ChangeTag::Insert => Edit::Added,
        };
        match runs.last_mut().filter(|(last, _)| *last == edit) {
            Some((_, text)) => text.push_str(change.value()),
            None => runs.push((edit, change.value().into())),
        }
    }
    runs
}
