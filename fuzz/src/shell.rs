//! Shell text that passes `running_only` has nothing that a shell would expand, and a rule sees all of its words.
//!
//! The reference here knows only POSIX quoting, and shares no code with the parser. Nothing is run.

use std::sync::LazyLock;

use visto_core::{Json, action::Condition, json::Object, revision::FieldType};

fn condition(source: &str) -> Condition {
    Condition::compile(source, &[("text", FieldType::Json), ("other", FieldType::Json)]).unwrap()
}

static RUNS_ONLY: LazyLock<Condition> =
    LazyLock::new(|| condition("text is running_only(['ls [*]', 'git status [-s]'])"));
static HAS_ARGUMENT: LazyLock<Condition> = LazyLock::new(|| condition("other in text | shell_arguments"));

pub fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let values = |other: &str| Object::from([("text".into(), text.into()), ("other".into(), Json::from(other))]);
    RUNS_ONLY.holds(&values("")).ok()?.then_some(())?;
    for words in commands(text).iter().filter(|words| !words.is_empty()) {
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["ls", ..] => {}
            ["git", "status", ref rest @ ..] => {
                let is_listed = |option: &str| option == "-" || option.chars().all(|c| c == 's' || c.is_ascii_digit());
                assert!(rest.iter().filter_map(|word| word.strip_prefix('-')).all(is_listed), "{words:?}");
            }
            _ => panic!("{words:?} is not on the list"),
        }
        for word in words[1..].iter().filter(|word| !word.trim().is_empty()) {
            assert_eq!(HAS_ARGUMENT.holds(&values(word)), Ok(true), "a rule does not see {word:?}");
        }
    }
    Some(())
}

/// The words of each command. Panics on whatever a shell would not take literally.
fn commands(text: &str) -> Vec<Vec<String>> {
    let (mut commands, mut word, mut quote) = (vec![Vec::new()], None::<String>, None);
    let mut rest = text.chars().chain(['\n']).peekable();
    while let Some(next) = rest.next() {
        match (quote, next) {
            (Some(open), _) if open == next => quote = None,
            (Some('"'), '$' | '`') => panic!("{next} expands within double quotes"),
            (Some('"'), '\\') if rest.peek().is_some_and(|escaped| "\"\\\n".contains(*escaped)) => panic!("an escape"),
            (Some(_), _) => word.get_or_insert_default().push(next),
            (None, '\'' | '"') => (quote, _) = (Some(next), word.get_or_insert_default()),
            (None, ' ' | '\t') => commands.last_mut().unwrap().extend(word.take()),
            (None, '\n' | ';' | '|' | '&') => {
                assert!(next != '&' || rest.next() == Some('&'), "a command runs in the background");
                commands.last_mut().unwrap().extend(word.take());
                commands.push(Vec::new());
            }
            (None, _) => {
                let names_a_home = next == '~' && word.as_ref().is_none_or(|word| word.ends_with(['=', ':']));
                assert!(!"$`\\<>(){}[]*?#!".contains(next) && !names_a_home, "{next} is not literal");
                word.get_or_insert_default().push(next);
            }
        }
    }
    assert_eq!(quote, None, "a quote is left open");
    commands
}
