//! Our JSON reader agrees with `serde_json`, keeps every digit and member, and reads back what it writes.

use serde_json::Value;
use visto_core::Json;

pub fn check(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    // `serde_json` gives a key that starts like this a meaning of its own.
    if text.contains("$serde_json") {
        return None;
    }
    let theirs = serde_json::from_slice::<Value>(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input));
    let ours = match Json::parse(input) {
        Ok(ours) => ours,
        Err(refusal) => {
            let is_our_rule = ["appears twice", "levels deep"].iter().any(|rule| refusal.detail.contains(rule));
            assert!(theirs.is_err() || is_our_rule, "valid JSON was refused: {refusal}");
            return None;
        }
    };
    match theirs {
        Ok(theirs) => assert_same(&ours, &theirs, &text),
        Err(error) => assert!(error.to_string().starts_with("number out of range"), "accepted, despite: {error}"),
    }

    let written = ours.to_string();
    assert_eq!(colons(&written), colons(&text), "a member was dropped");
    assert_eq!(Json::parse(written.as_bytes()).unwrap().to_string(), written);
    let canonical = Json::parse(ours.canonical().as_bytes()).unwrap();
    assert_eq!(canonical, ours);
    assert_eq!(canonical.to_string(), ours.canonical());
    Some(())
}

fn assert_same(ours: &Json, theirs: &Value, text: &str) {
    match (ours, theirs) {
        (Json::Null, Value::Null) => {}
        (Json::Bool(ours), Value::Bool(theirs)) => assert_eq!(ours, theirs),
        (Json::String(ours), Value::String(theirs)) => assert_eq!(ours, theirs),
        (Json::Number(ours), Value::Number(_)) => {
            assert!(text.contains(ours.digits()), "a number was rewritten");
            assert_eq!(serde_json::from_str::<Value>(ours.digits()).unwrap(), *theirs);
            assert!(ours.whole().is_none_or(|whole| whole.exact() == ours.exact()));
        }
        (Json::Array(ours), Value::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len());
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_same(ours, theirs, text));
        }
        (Json::Object(ours), Value::Object(theirs)) => {
            assert_eq!(ours.len(), theirs.len());
            ours.iter().for_each(|(key, ours)| assert_same(ours, &theirs[key], text));
        }
        _ => panic!("{ours} was read where serde_json reads {theirs}"),
    }
}

/// Those outside strings, of which valid JSON has one for each member.
fn colons(json: &str) -> usize {
    json.replace("\\\\", "").replace("\\\"", "").split('"').step_by(2).map(|part| part.matches(':').count()).sum()
}
