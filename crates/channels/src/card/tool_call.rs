//! A coding agent's tool call, which is content of the form `{tool, input, cwd}`. Its input is shown member by member:
//! a command as code, and a file's edit as a difference. No member is left out.

use std::time::{Duration, Instant};

use similar::{
    Algorithm, DiffTag,
    algorithms::{Capture, Replace, diff_deadline},
};
use visto_core::{Json, json::Object};

use super::{
    Card,
    diff::Edit,
    field::{Field, plain},
};

const PATIENCE: Duration = Duration::from_millis(100);
/// Marking more, line by line, would make a page many times as long as its text.
const MOST_LINES: usize = 5000;

pub struct Part {
    /// The agent's name for it, after `input.`, so that it cannot pass for a field.
    pub label: String,
    /// What kind of code it is, by the name that highlighters know. None for other text.
    pub syntax: Option<&'static str>,
    /// Together they are the whole text. In a difference, each line starts with its sign.
    pub runs: Vec<(Edit, String)>,
}

impl Part {
    fn new(name: &str, syntax: Option<&'static str>, text: String) -> Self {
        Self { label: format!("input.{name}"), syntax, runs: vec![(Edit::Kept, text)] }
    }

    fn difference<'a>(name: &str, lines: impl Iterator<Item = (Edit, &'static str, &'a str)>) -> Self {
        let mut runs: Vec<(Edit, String)> = Vec::new();
        for (edit, sign, line) in lines {
            match runs.last_mut() {
                Some((last, text)) if *last == edit => text.extend([sign, line, "\n"]),
                _ => runs.push((edit, [sign, line, "\n"].concat())),
            }
        }
        Self { label: format!("input.{name}"), syntax: Some("diff"), runs }
    }

    pub fn text(&self) -> String {
        let text: String = self.runs.iter().map(|(_, text)| text.as_str()).collect();
        if self.syntax == Some("diff") { text.strip_suffix('\n').unwrap_or(&text).into() } else { text }
    }

    pub fn is_long(&self) -> bool {
        self.syntax.is_some() || self.runs.iter().any(|(_, text)| text.len() > 48 || text.contains('\n'))
    }
}

impl Card<'_> {
    /// What stands in place of this field, if it is the input of a tool call.
    pub fn parts_of(&self, field: &Field<'_>) -> Option<Vec<Part>> {
        let content = self.sealed.content.as_object().filter(|all| all.len() == 3 && all.contains_key("cwd"))?;
        let tool = content.get("tool")?.as_str()?;
        let input = content.get("input")?.as_object().filter(|input| field.name == "input" && !input.is_empty())?;
        Some(parts(tool, input, "", Instant::now() + PATIENCE))
    }
}

fn parts(tool: &str, members: &Object, within: &str, deadline: Instant) -> Vec<Part> {
    let text = |name: &str| members.get(name).and_then(Json::as_str);
    let replacement = text("old_string").zip(text("new_string")).filter(|(old, new)| old != new);
    let mut found = Vec::new();
    for (member, value) in members {
        let name = format!("{within}{member}");
        match (member.as_str(), value, replacement) {
            ("old_string", _, Some((old, new))) => {
                found.push(Part::difference(&format!("{name} → new_string"), compared(old, new, deadline).into_iter()));
            }
            ("new_string", _, Some(_)) => {}
            ("command", Json::String(patch), _) if tool == "apply_patch" => found.push(of_patch(&name, patch)),
            ("command", Json::String(command), _) => found.push(Part::new(&name, Some("bash"), command.clone())),
            ("content", Json::String(new), _) if members.contains_key("file_path") && !new.is_empty() => {
                found.push(Part::difference(&name, new.split_terminator('\n').map(|line| (Edit::Added, "+", line))));
            }
            ("edits", Json::Array(edits), _) if within.is_empty() && are_objects(edits) => {
                for (index, edit) in edits.iter().filter_map(Json::as_object).enumerate() {
                    found.extend(parts(tool, edit, &format!("{name}[{index}]."), deadline));
                }
            }
            _ => found.push(Part::new(&name, None, plain(value))),
        }
    }
    found
}

fn are_objects(items: &[Json]) -> bool {
    !items.is_empty() && items.iter().all(|item| item.as_object().is_some_and(|members| !members.is_empty()))
}

/// Its lines have their signs already.
fn of_patch(name: &str, patch: &str) -> Part {
    if patch.lines().count() > MOST_LINES {
        return Part::new(name, Some("diff"), patch.into());
    }
    let edit = |line: &str| match line.chars().next() {
        Some('+') => Edit::Added,
        Some('-') => Edit::Removed,
        _ => Edit::Kept,
    };
    Part::difference(name, patch.split_terminator('\n').map(|line| (edit(line), "", line)))
}

fn compared<'a>(old: &'a str, new: &'a str, deadline: Instant) -> Vec<(Edit, &'static str, &'a str)> {
    // A line break at the end of only one of them is a change, and shows as an empty line.
    let both =
        old.strip_suffix('\n').zip(new.strip_suffix('\n')).filter(|(old, new)| !old.is_empty() && !new.is_empty());
    let (old, new) = both.unwrap_or((old, new));
    let lines = |text: &'a str| if text.is_empty() { Vec::new() } else { text.split('\n').collect() };
    let (old, new): (Vec<_>, Vec<_>) = (lines(old), lines(new));
    let mut steps = vec![(DiffTag::Replace, 0..old.len(), 0..new.len())];
    if old.len() + new.len() <= MOST_LINES {
        let mut found = Replace::new(Capture::new());
        let Ok(()) =
            diff_deadline(Algorithm::Myers, &mut found, &old, 0..old.len(), &new, 0..new.len(), Some(deadline));
        steps = found.into_inner().ops().iter().map(|step| step.as_tag_tuple()).collect();
    }
    let mut signed = Vec::new();
    for (tag, was, is) in steps {
        if tag == DiffTag::Equal {
            signed.extend(new[is].iter().map(|line| (Edit::Kept, " ", *line)));
        } else {
            signed.extend(old[was].iter().map(|line| (Edit::Removed, "-", *line)));
            signed.extend(new[is].iter().map(|line| (Edit::Added, "+", *line)));
        }
    }
    signed
}
