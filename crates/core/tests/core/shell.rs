//! The tests that rules have for shell text and paths.

use std::process::Command;

use proptest::prelude::*;
use visto_core::{Json, action::Condition, json::Object, revision::FieldType};

use crate::bench::action;

const LIST: &str = r#"["git status", "ls [-l -a --color]", "echo [*]", "find [-name -o]", "sed -n #,#p", "cd *"]"#;

fn holds(condition: &str, text: &str, other: Json) -> Result<bool, String> {
    let condition = Condition::compile(condition, &[("text", FieldType::Json), ("other", FieldType::Json)]).unwrap();
    condition.holds(&Object::from([("text".into(), text.into()), ("other".into(), other)]))
}

fn runs_only_listed(text: &str) -> bool {
    holds(&format!("text is running_only({LIST})"), text, Json::Null).unwrap()
}

#[test]
fn only_long_text_that_a_rule_parses_is_heavy_work() {
    let content = |text: &str| Json::from(Object::from([("text".into(), text.into())]));
    let (short, long) = (content("git status"), content(&"ls (".repeat(2000)));
    for (when, parses) in
        [(r#"text is running_only(["ls"])"#, true), (r#"text is within("/a")"#, true), (r#"text == "ls""#, false)]
    {
        let action = action(serde_json::json!({ "rules": [{ "when": when, "then": "approve" }] }));
        assert_eq!([&short, &long].map(|content| action.is_slow_for(content)), [false, parses], "{when}");
    }
}

#[test]
fn plain_commands_on_the_list_pass() {
    for text in [
        "git status",
        "  git \t status src ;\n",
        "git status && ls -la | echo -x || ls; ls\n\nls &&\n ls",
        r#"'git' "sta"tus"#,
        "ls -l -a -20 --color=never -- año",
        r#"echo 'a; rm $(x) `y` > * #' "b\|c" HEAD~1 a=b ''"#,
        "find . -name '*.rs' -o -name x",
        "sed -n '1,200p' file",
        "cd src",
    ] {
        assert!(runs_only_listed(text), "{text:?}");
    }
}

#[test]
fn nothing_else_does() {
    let other_commands = "git status; rm x¦git status && rm x¦git status | sh¦git status\nrm x¦ls | ls | ls\nrm x\
        ¦git statusx¦git¦git -c a=b status¦./ls¦'git status'¦time ls¦! ls¦command ls¦;¦# ls";
    let structure = "A=b ls¦A=b; ls¦export A=b; ls¦ls &¦ls & ls¦ls |& ls¦(ls)¦{ ls; }¦ls() { rm x; }; ls¦ls ;; ls\
        ¦if ls; then ls; fi¦for a in b; do ls; done¦[[ a ]] && ls¦((a)) && ls¦ls &&¦ls 'a¦ls # a¦ls a#b; rm x";
    let redirection = "ls > x¦> x ls¦ls >> x¦ls < x¦ls 2>&1¦ls &> x¦ls <<< x¦ls <<A\nb\nA¦ls <(rm x)¦ls >(rm x)";
    let expansion = "ls $(rm x)¦ls `rm x`¦ls ``¦ls \"$(rm x)\"¦ls \"`rm x`\"¦ls $A¦ls \"${A}\"¦ls $((1))¦ls $[1]¦ls $\
        ¦ls $'\\x2d'¦ls $\"a\"¦ls *¦ls a?¦ls [a]¦ls {a,b}¦ls {1..3}¦ls ~¦ls a=~¦ls =ls¦ls ^a¦ls !a¦ls *(e:x:)";
    let quoting = "ls \\-R¦ls \\\n-R¦l\\\ns¦ls \\ a¦ls \"\\\"; rm x; \\\"\"¦ls 'a\\'¦ls\rrm¦ls\r\nls¦ls\u{b}a¦ls\u{a0}a\
        ¦ls\0¦ls '\u{202e}a'";
    let options = "git status -s¦ls -R¦ls -lR¦ls '-R'¦ls -\"R\"¦ls --col¦ls -¦ls -- -R¦find . -exec rm x ';'\
        ¦find . -delete¦find -ok¦sed -n '1,2p;w x'¦sed -n 1,2p -i x¦sed -n ,p¦cd¦cd -¦cd --¦cd ''";
    let long = "ls && ".repeat(2000) + "ls";
    for text in [other_commands, structure, redirection, expansion, quoting, options, &long].join("¦").split('¦') {
        assert!(!runs_only_listed(text), "{text:?}");
    }
    assert_eq!(holds("text is running_only(['', '[*]'])", "rm x", Json::Null), Ok(false));
    assert!(holds("other is running_only(['ls'])", "ls", Json::Array(vec!["ls".into()])).is_err());
}

#[test]
fn a_path_is_within_a_folder_only_if_its_text_shows_that() {
    let within = |path| holds("[text, other] is within('/code/app/')", path, Json::Null).unwrap();
    for path in ["a", ".", "./a//b", "/code/app", "/code/./app/a..b"] {
        assert!(within(path), "{path:?}");
    }
    for path in
        ["..", "a/../b", "/code/app2", "/code", "~/a", " /etc", "@/etc", "file:///etc", "%2e%2e/a", "/code/%61pp"]
    {
        assert!(!within(path), "{path:?}");
    }
    assert_eq!(holds("[other] is within(text)", "code", Json::Null), Ok(false));
    assert!(holds("other is within(text)", "/code", Json::Null).is_err());
    for (command, expected) in
        [("ls a b/c", true), ("ls --file=/etc", false), ("ls -f/etc", false), ("ls; ls ..", false)]
    {
        assert_eq!(holds("text | shell_arguments is within('/code')", command, Json::Null), Ok(expected), "{command}");
    }
    assert!(holds("text | shell_arguments is within('/code')", "ls $HOME", Json::Null).is_err());
}

#[test]
fn a_pattern_matches_a_name_or_a_whole_path() {
    let matches =
        |path| holds("text is matching(['.env*', '*a*b*', '/home/*', '/proc/**'])", path, Json::Null).unwrap();
    for path in [".env", "x/.ENV.local/y", "HEAD:.env", ".%65nv", "xaxbx", "/home/eve/", "/proc", "//proc/./1/environ"]
    {
        assert!(matches(path), "{path:?}");
    }
    for path in ["x.env", "ba", "a/b", "/home", "/home/eve/code", "home/eve", "/process"] {
        assert!(!matches(path), "{path:?}");
    }
}

/// The words that Bash gives to each `p`, in an empty environment where no program can be found.
fn run_by_bash(text: &str) -> Vec<String> {
    let script = format!("p() {{ for word; do printf '%s\\0' \"$word\"; done; }}\n{text}");
    let done = Command::new("/bin/bash")
        .env_clear()
        .args(["--norc", "--restricted", "-c", &script])
        .env("PATH", "/nowhere")
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stderr), "", "{text:?}");
    String::from_utf8(done.stdout)
        .unwrap()
        .split_terminator('\0')
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn what_passes_means_the_same_words_to_bash(
        pieces in prop::collection::vec(prop::sample::select(vec![
            " ", " ", "\t", "\n", "a", "b", "1", "/", "~", ":", "%", "'", "'", "\"", "\"", "\\", "$", "#", "*", "{", "}", ",",
            "!", "; p ", " && p ", "\np ", "'a b'", "\"a\\b\"",
        ]), 0..7)
    ) {
        let text = format!("p {}", pieces.concat());
        if holds("text is running_only(['p'])", &text, Json::Null).unwrap() {
            let words = Json::Array(run_by_bash(&text).into_iter().map(Json::String).collect());
            prop_assert_eq!(holds("text | shell_arguments == other", &text, words), Ok(true), "{:?}", text);
        }
    }
}
