//! A condition obeys logic and arithmetic, and one that cannot be evaluated never becomes true by being negated.
//!
//! The input is the values of `a`, `b` and `c` as a line of JSON, and then the condition.

use visto_core::{Json, action::Condition, json::Object, revision::FieldType};

const NAMES: [(&str, FieldType); 3] = [("a", FieldType::Json), ("b", FieldType::Json), ("c", FieldType::Json)];

pub fn check(input: &[u8]) -> Option<()> {
    let (values, source) = str::from_utf8(input).ok()?.split_once('\n')?;
    let values = Json::parse(values.as_bytes()).ok()?;
    let values = values.as_object()?;
    let holds = Condition::compile(source, &NAMES).ok()?.holds(values);
    let laws = [
        (format!("({source})"), holds.clone()),
        (format!("not ({source})"), holds.clone().map(|holds| !holds)),
        (format!("({source}) or not ({source})"), holds.map(|_| true)),
    ];
    for (law, expected) in laws {
        match Condition::compile(&law, &NAMES) {
            Ok(condition) => assert_eq!(condition.holds(values), expected, "{law}"),
            Err(problem) => assert!(problem.contains("longer than") || problem.contains("recursion"), "{problem}"),
        }
    }
    check_arithmetic(values);
    Some(())
}

/// With whole numbers, Rust's own arithmetic gives the answers.
fn check_arithmetic(values: &Object) -> Option<()> {
    let whole = |name: &str| values.get(name)?.to_string().parse::<i64>().ok().map(i128::from);
    let (a, b) = (whole("a")?, whole("b")?);
    let facts = format!("(a < b) == {} and (a == b) == {} and a * b - a == {}", a < b, a == b, a * b - a);
    assert_eq!(Condition::compile(&facts, &NAMES).unwrap().holds(values), Ok(true), "{facts}");
    Some(())
}
