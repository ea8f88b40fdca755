//! Tools as real servers describe them.

use serde_json::json;
use visto_core::{
    Json,
    action::{Action, Tool, action_name, check_identifier, modernised, tool_names},
    secret::sha256,
};

fn parse(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

fn tool(schema: &str) -> Tool {
    Tool::read(parse(&format!(r#"{{"name": "t", "inputSchema": {schema} }}"#))).unwrap()
}

#[test]
fn a_schema_in_a_mix_of_dialects_is_used_for_what_it_means() {
    for (written, meant) in [
        (r#"{"minimum": 0, "exclusiveMinimum": true}"#, r#"{"exclusiveMinimum": 0}"#),
        (r#"{"maximum": 1.50, "exclusiveMaximum": false}"#, r#"{"maximum": 1.50}"#),
        (r#"{"items": {"anyOf": [{"exclusiveMinimum": true}]}}"#, r#"{"items": {"anyOf": [{}]}}"#),
        (r#"{"items": [{}], "additionalItems": false}"#, r#"{"prefixItems": [{}], "items": false}"#),
        (
            r#"{"properties": {"a": {"required": true}}, "required": null}"#,
            r#"{"properties": {"a": {}}, "required": ["a"]}"#,
        ),
        (r#"{"type": "string", "nullable": true}"#, r#"{"type": ["string", "null"], "nullable": true}"#),
        (r#"{"const": {"exclusiveMinimum": true}}"#, r#"{"const": {"exclusiveMinimum": true}}"#),
    ] {
        let [written, meant] = [written, meant].map(|part| format!(r#"{{"properties": {{"required": {part} }} }}"#));
        assert_eq!(modernised(parse(&written)), parse(&meant));
        assert_eq!(tool(&written).flaw(), None, "{written}");
    }
}

#[test]
fn a_null_is_left_out_only_where_it_is_the_default_and_the_tool_would_refuse_it() {
    let tool = tool(
        r##"{"required": ["needed"], "$defs": {"loop": {"$ref": "#/$defs/loop"},
            "row": {"properties": {"a": {"type": "string", "default": null}}}}, "properties": {
            "plain": {"type": "string", "default": null}, "needed": {"type": "string", "default": null},
            "either": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
            "other": {"type": "string", "default": "x"}, "rows": {"items": {"$ref": "#/$defs/row"}}}}"##,
    );
    let given = r#"{"plain": null, "needed": null, "either": null, "other": null, "rows": [{"a": null, "b": null}]}"#;
    let sent = r#"{"needed": null, "either": null, "other": null, "rows": [{"b": null}]}"#;
    assert_eq!(tool.arguments(&parse(given)), parse(sent));
}

#[test]
fn the_order_of_a_set_is_no_change_of_schema() {
    let schema = |required: &str, choices: &str, default: &str| {
        format!(r#"{{"required": {required}, "properties": {{"a": {{"enum": {choices}, "default": {default} }} }} }}"#)
    };
    let first = schema(r#"["b", "a"]"#, "[2, 1]", "[1, 2]");
    let sealed = tool(&first).schema_hash;
    assert!(tool(&schema(r#"["a", "b"]"#, "[1, 2]", "[1, 2]")).has_schema(&sealed));
    assert!(!tool(&schema(r#"["a"]"#, "[2, 1]", "[1, 2]")).has_schema(&sealed));
    assert!(!tool(&schema(r#"["b", "a"]"#, "[2, 1]", "[2, 1]")).has_schema(&sealed));
    assert!(tool(&first).has_schema(&sha256(parse(&first).canonical().as_bytes())));
}

#[test]
fn every_tool_gets_a_name_of_its_own_that_models_take() {
    let (long, longer) = ("x".repeat(64), "x".repeat(65));
    let tools = ["a/b", "a b", "a_b", "a.b", "c.d", "añadir", "删除", &long, &longer];
    let actions = tools.map(|tool| action_name("p_", tool).unwrap());
    let renamed = tool_names(&actions.each_ref().map(String::as_str));
    let names: std::collections::BTreeSet<_> = actions.iter().map(|name| renamed.get(name).unwrap_or(name)).collect();
    assert_eq!(names.len(), tools.len());
    assert!(names.iter().all(|name| check_identifier(name).is_ok() && name.starts_with("p_") && !name.contains('.')));
    assert_eq!((actions[2].as_str(), renamed["p_c.d"].as_str()), ("p_a_b", "p_c_d"));
}

#[test]
fn international_formats_are_checked() {
    for (format, fits, misfits) in
        [("idn-email", "añil@españa.example", "añil"), ("idn-hostname", "españa.example", "a b")]
    {
        let schema = parse(&json!({ "properties": { "n": { "format": format } } }).to_string());
        let spec = serde_json::from_value(json!({ "permission": "approve" })).unwrap();
        let action = Action::compile("order", spec, Some(schema), &[]).unwrap();
        let takes =
            |value| action.key_and_scope(parse(&json!({ "n": value }).to_string()).as_object().unwrap()).is_ok();
        assert_eq!((takes(fits), takes(misfits)), (true, false), "{format}");
    }
}
