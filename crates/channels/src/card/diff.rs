//! What changed between two revisions, word by word.

use std::{
    mem::take,
    time::{Duration, Instant},
};

use indexmap::IndexMap;
use similar::{
    Algorithm, DiffTag, DiffableStr,
    algorithms::{Capture, Replace, diff_deadline},
};

use super::Card;

/// For all fields together. After this, what is left of them counts as replaced whole.
const PATIENCE: Duration = Duration::from_millis(250);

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
        let deadline = Instant::now() + PATIENCE;
        changed
            .map(|(label, [old, new])| Difference { label: label.into(), runs: runs(&old, &new, deadline) })
            .collect()
    }
}

/// Words and the spaces between them. Closing punctuation stands alone, while `89.10` stays whole.
fn words(text: &str) -> Vec<&str> {
    let parts = text.tokenize_words().into_iter().flat_map(|word| {
        let (stem, end) = word.split_at(word.trim_end_matches(['.', ',', ';', ':', '!', '?']).len());
        [stem, end]
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn runs(old: &str, new: &str, deadline: Instant) -> Vec<(Edit, String)> {
    let (old, new, mut found) = (words(old), words(new), Replace::new(Capture::new()));
    // Not `TextDiff`: its tidying pass heeds no deadline.
    let Ok(()) = diff_deadline(Algorithm::Myers, &mut found, &old, 0..old.len(), &new, 0..new.len(), Some(deadline));
    let (mut runs, mut removed, mut added) = (Vec::new(), String::new(), String::new());
    for (tag, was, is) in found.into_inner().ops().iter().map(|step| step.as_tag_tuple()) {
        let (was, is) = (old[was].concat(), new[is].concat());
        // Neighbouring words that changed read better as one phrase.
        if tag != DiffTag::Equal || (is == " " && !removed.is_empty() && !added.is_empty()) {
            removed += &was;
            added += &is;
        } else {
            let change = [(Edit::Removed, take(&mut removed)), (Edit::Added, take(&mut added)), (Edit::Kept, is)];
            runs.extend(change.into_iter().filter(|(_, text)| !text.is_empty()));
        }
    }
    runs.extend([(Edit::Removed, removed), (Edit::Added, added)].into_iter().filter(|(_, text)| !text.is_empty()));
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(edit: Edit, runs: &[(Edit, String)]) -> String {
        runs.iter().filter(|(other, _)| *other != edit).map(|(_, text)| text.as_str()).collect()
    }

    #[test]
    fn a_changed_phrase_is_one_change() {
        let found = runs("For one week, 89.10.", "For two months, 89.90.", Instant::now() + Duration::from_secs(60));
        let texts: Vec<_> = found.iter().map(|(_, text)| text.as_str()).collect();
        assert_eq!(texts, ["For ", "one week", "two months", ", ", "89.10", "89.90", "."]);
    }

    #[test]
    fn in_time_or_not_the_runs_give_back_both_texts() {
        let text = |step: usize| (0..600).map(|n| format!("{}{}", n * step % 7, [" ", ", ", "\n"][n % 3])).collect();
        let (old, new): (String, String) = (text(2), text(3));
        for patience in [Duration::ZERO, Duration::from_secs(60)] {
            let found = runs(&old, &new, Instant::now() + patience);
            assert_eq!([without(Edit::Added, &found), without(Edit::Removed, &found)], [old.as_str(), new.as_str()]);
        }
    }
}
