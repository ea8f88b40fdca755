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
use visto_core::{
    Timestamp,
    revision::{FileInfo, Sealed},
};

use super::{Card, Value};

/// The time that all of a page's comparisons share. After it, what is left counts as replaced whole.
pub struct Patience(Duration);

impl Default for Patience {
    fn default() -> Self {
        Self(Duration::from_millis(250))
    }
}

pub struct Difference {
    pub subject: Subject,
    pub change: Change,
}

pub enum Subject {
    /// By its label.
    Field(String),
    /// A field of a fact, by its label.
    Fact(String),
    /// Something beside the content, by the key of its name.
    Other(&'static str),
}

pub enum Change {
    Text(Vec<(Edit, String)>),
    Files(Vec<(Edit, FileInfo)>),
    /// The old and the new.
    Moment(Timestamp, Timestamp),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Removed,
    Added,
}

impl Card<'_> {
    /// What differs from `earlier`: fields first, then facts, the agent's title and summary, the deadline and the destination.
    pub fn changes_since(&self, earlier: &Card<'_>, patience: &mut Patience) -> Vec<Difference> {
        let deadline = Instant::now() + patience.0;
        let mut fields: IndexMap<&str, (&str, [&[Value<'_>]; 2])> = IndexMap::new();
        for (side, field) in self.fields.iter().map(|new| (1, new)).chain(earlier.fields.iter().map(|old| (0, old))) {
            fields.entry(field.name).or_insert((&field.label, Default::default())).1[side] = &field.values;
        }
        let fields =
            fields.into_values().map(|(label, values)| (Subject::Field(label.into()), of_values(values, deadline)));
        let mut facts: IndexMap<[&str; 2], (&str, [&[Value<'_>]; 2])> = IndexMap::new();
        for (side, record) in self.records.iter().map(|new| (1, new)).chain(earlier.records.iter().map(|old| (0, old)))
        {
            for field in record.entries.iter().map(|entry| &entry.field) {
                let both = facts.entry([&record.fact.name, field.name]).or_insert((&field.label, Default::default()));
                both.1[side] = &field.values;
            }
        }
        let facts =
            facts.into_values().map(|(label, values)| (Subject::Fact(label.into()), of_values(values, deadline)));

        let (old, new) = (earlier.sealed, self.sealed);
        let via = |sealed: &Sealed| sealed.destination.as_ref().map(|pin| format!("{} ({})", pin.name, pin.origin));
        let others = [
            ("agents-title", of_texts([old, new].map(|sealed| sealed.agents_title().unwrap_or("").into()), deadline)),
            ("summary", of_texts([old, new].map(|sealed| sealed.summary.clone().unwrap_or_default()), deadline)),
            ("deadline", (old.expires_at != new.expires_at).then_some(Change::Moment(old.expires_at, new.expires_at))),
            ("destination", of_texts([old, new].map(|sealed| via(sealed).unwrap_or_default()), deadline)),
        ];
        let all = fields.chain(facts).chain(others.map(|(key, change)| (Subject::Other(key), change)));
        let found = all.filter_map(|(subject, change)| Some(Difference { subject, change: change? })).collect();
        patience.0 = deadline.saturating_duration_since(Instant::now());
        found
    }
}

fn of_texts([old, new]: [String; 2], deadline: Instant) -> Option<Change> {
    (old != new).then(|| Change::Text(runs(&old, &new, deadline)))
}

fn of_values(values: [&[Value<'_>]; 2], deadline: Instant) -> Option<Change> {
    let files = values.map(|values| values.iter().map(|value| value.file).collect::<Option<Vec<_>>>());
    let [Some(old), Some(new)] = files else {
        let lines =
            |values: &[Value<'_>]| values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>().join("\n");
        return of_texts(values.map(lines), deadline);
    };
    // Files are compared whole, since two may have one name.
    let kept = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let parts = [(Edit::Kept, &old[..kept]), (Edit::Removed, &old[kept..]), (Edit::Added, &new[kept..])];
    let files = parts.into_iter().flat_map(|(edit, files)| files.iter().map(move |file| (edit, (*file).clone())));
    (old != new).then(|| Change::Files(files.collect()))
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
