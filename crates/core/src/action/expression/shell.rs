//! Reads shell text for rules. Only text that is plain is understood: commands of literal words, joined by `&&`, `||`,
//! `|`, `;` or line breaks. Such text means the same words whatever the files, variables and shell options are.

use tree_sitter::Parser;

use crate::literal::has_hidden;

const MAX_BYTES: usize = 8 << 10;

/// The words of each command, as its program gets them. Nothing, unless the text is plain and has a command.
pub(super) fn commands(text: &str) -> Option<Vec<Vec<String>>> {
    // A here-document is never plain, and the parser's scanner for them is not fit for hostile text.
    if text.len() > MAX_BYTES || text.contains("<<") || text.contains('\r') || has_hidden(text) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
    let (mut commands, mut read, mut cursor) = (Vec::new(), 0, tree.walk());
    let mut nodes = vec![tree.root_node()];
    // The parser skips some text that a shell does not, so every byte between its words is checked too.
    while let Some(node) = nodes.pop() {
        let parts: Vec<_> = node.named_children(&mut cursor).collect();
        match node.kind() {
            "program" | "list" | "pipeline" => nodes.extend(parts.into_iter().rev()),
            "command" if parts.first()?.kind() == "command_name" => {
                let mut words = Vec::new();
                for part in parts {
                    let gap = text.get(read..part.start_byte())?;
                    let fits = match (commands.is_empty(), words.is_empty()) {
                        (true, true) => operator(gap).is_empty(),
                        (false, true) => {
                            matches!(operator(gap), "&&" | "||" | "|" | ";")
                                || (operator(gap).is_empty() && gap.contains('\n'))
                        }
                        (_, false) => !gap.is_empty() && gap.trim_matches([' ', '\t']).is_empty(),
                    };
                    words.push(literal(text.get(part.byte_range()).filter(|_| fits)?)?);
                    read = part.end_byte();
                }
                commands.push(words);
            }
            _ => return None,
        }
    }
    (!commands.is_empty() && matches!(operator(text.get(read..)?), "" | ";")).then_some(commands)
}

fn operator(gap: &str) -> &str {
    gap.trim_matches([' ', '\t', '\n'])
}

/// One word without its quotes, if no shell would expand or split any of it.
fn literal(source: &str) -> Option<String> {
    let (mut word, mut rest) = (String::new(), source);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        if next == '\'' || next == '"' {
            let (quoted, after) = rest.split_once(next)?;
            let expands = next == '"' && (quoted.contains(['$', '`']) || quoted.contains("\\\\"));
            if expands || quoted.ends_with('\\') || quoted.contains('\n') {
                return None;
            }
            word.push_str(quoted);
            rest = after;
            continue;
        }
        let is_plain = match next {
            // As in `HEAD~1`. Elsewhere it can be a home folder.
            '~' => word.ends_with(char::is_alphanumeric),
            // At the start of a word, zsh puts a program's path in its place.
            '=' => !word.is_empty(),
            _ => next.is_alphanumeric() || "-_./:,@%+".contains(next),
        };
        word.push(is_plain.then_some(next)?);
    }
    Some(word)
}

/// Whether a command is one that `entry` allows, as `git log [--oneline -n]` does: it starts with the words before
/// the brackets, and has no option but those within them.
pub(super) fn is_allowed_by(entry: &str, command: &[String]) -> bool {
    let (start, options) = entry.split_once('[').unwrap_or((entry, ""));
    let start: Vec<_> = start.split_whitespace().collect();
    let options: Vec<_> = options.trim_end().trim_end_matches(']').split_whitespace().collect();
    let Some((first, rest)) = command.split_at_checked(start.len()).filter(|_| !start.is_empty()) else { return false };
    start.iter().zip(first).all(|(wanted, word)| is_word(wanted, word))
        && (options == ["*"] || rest.iter().all(|word| !word.starts_with('-') || is_listed(word, &options)))
}

/// `*` is any one word but an option, and `#` within a word is a number.
fn is_word(wanted: &str, word: &str) -> bool {
    if wanted == "*" {
        return !word.is_empty() && !word.starts_with('-');
    }
    let rest = wanted.chars().try_fold(word, |rest, next| match next {
        '#' => Some(rest.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|after| after.len() < rest.len()),
        _ => rest.strip_prefix(next),
    });
    rest == Some("")
}

fn is_listed(option: &str, options: &[&str]) -> bool {
    if option.starts_with("--") {
        return option == "--" || options.contains(&option.split_once('=').map_or(option, |(name, _)| name));
    }
    // Letters can stand together, and a count can follow them or stand alone: `-la`, `-n5`, `-20`.
    let mut letters = option[1..].trim_end_matches(|c: char| c.is_ascii_digit()).chars();
    options.contains(&option)
        || (option != "-" && letters.all(|letter| options.contains(&format!("-{letter}").as_str())))
}

/// What the commands are given that could name a file: each word after a program's name, and each option's value.
pub(super) fn arguments(commands: &[Vec<String>]) -> impl Iterator<Item = &str> {
    commands.iter().flat_map(|words| words.iter().skip(1)).flat_map(|word| {
        let value = word.split_once('=').map(|(_, value)| value);
        let attached = word.strip_prefix('-').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_alphabetic()));
        [Some(word.as_str()), value, attached].into_iter().flatten().filter(|part| !part.is_empty())
    })
}
