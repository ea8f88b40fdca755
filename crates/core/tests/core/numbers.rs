//! Exact numbers, in templates and in schemas.

use serde_json::json;
use visto_core::{Refusal, action::Action};

use crate::bench::{Bench, parse};

const CONTENT: &str = r#"{"price": 1.10, "count": 3, "zero": 0.00, "tiny": 0.10000000000000000001, "name": "<b>",
    "long": 1e999, "lines": [{"price": 0.1, "n": 2}, {"price": 2, "n": 1}, {"price": 0.20, "n": 1}, {"price": 2.0, "n": 0}]}"#;

fn title(template: &str) -> Result<String, Refusal> {
    let bench = Bench::propose(json!({ "title": template, "fields": null, "send": null }), CONTENT)?;
    Ok(bench.request.sealed().title.clone())
}

fn assert_titles(cases: &[(&str, &str)]) {
    let wrong = cases.iter().map(|(template, expected)| (template, expected, title(template).map_err(|no| no.detail)));
    let wrong: Vec<_> = wrong.filter(|(_, expected, title)| title.as_deref() != Ok(**expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn templates_calculate_exactly() {
    assert_titles(&[
        ("EUR {{ price * count }}", "EUR 3.30"),
        (
            "{{ 0.1 + 0.2 }} {{ 1.10 }} {{ 1_0.50 }} {{ 1e3 }} {{ -price }} {{ price - 1.1 }}",
            "0.3 1.10 10.50 1000 -1.10 0.00",
        ),
        ("{{ price * 1 }} {{ price * 0 }} {{ price + 0 }} {{ 1.0 * count }} {{ -0.5 }}", "1.10 0.00 1.10 3.0 -0.5"),
        ("{{ 6 / 3 }} {{ 10.00 / 4 }} {{ 1 / 8 }} {{ 1000 / 0.1 }} {{ 0 / 7 }}", "2 2.50 0.125 10000 0"),
        ("{{ 2 / 3 }}", "0.66666666666666666666666666666666666666666666666667"),
        ("{{ 0.3 // 0.1 }} {{ 0.3 % 0.1 }} {{ -7 // 2 }} {{ -7 % 2 }} {{ 7.5 % -2 }}", "3 0.0 -4 1 -0.5"),
        ("{{ price ** 2 }} {{ 2 ** -2 }} {{ 2 ** 130 }}", "1.2100 0.25 1361129467683753853853498429727072845824"),
        ("{{ 1 + 2 * 3 }} {{ (1 + 2) * 3 }} {{ 10 - 3 - 2 }} {{ 9007199254740993 / 1 }}", "7 9 5 9007199254740993"),
        ("{{ 1.005 | round(2) }} {{ count | round(2) }} {{ 2.5 | round }} {{ -2.5 | round }}", "1.01 3.00 3 -3"),
        ("{{ 0.125 | round(2, 'even') }} {{ price | round(method='ceil') }} {{ 1250 | round(-2) }}", "0.12 2 1300"),
        (
            "{{ 0.004 | round(2) }} {{ -0.004 | round(2) }} {{ 0.005 | round(2) }} {{ 4 | round(-2) }}",
            "0.00 0.00 0.01 0",
        ),
        (
            "{{ lines | sum(attribute='price') }} {{ [0.1, 0.2] | sum }} {{ [] | sum }} {{ -price | abs }}",
            "4.30 0.3 0 1.10",
        ),
        ("{{ 2.99 | int }} {{ '1.10' | float * 3 }} {{ count | float }} {{ 'x' | int(7) }}", "2 3.30 3.0 7"),
        ("{{ '%.2f|%7.1f|%-6.0f|%+07.2f' | format(1.005, price, 2.5, -price) }}", "1.01|    1.1|3     |-001.10"),
        ("{{ '%s %d%% %s %.1e %03d' | format(price, 2.7, name, 1500.0, count) }}", "1.10 2% <b> 1.5e+03 003"),
        ("{{ '%(a).3f %(b)s' | format({'a': price, 'b': name}) }}", "1.100 <b>"),
        (
            "{{ 'EUR ' ~ price }} {{ price | replace('.', ',') }} {{ [price, 1.1] | join('/') }}",
            "EUR 1.10 1,10 1.10/1.1",
        ),
        ("{{ long }} {{ price | string | length }} {{ price | trim }}", "1e999 4 1.10"),
    ]);
}

#[test]
fn templates_compare_exactly() {
    assert_titles(&[
        ("{{ 0.1 + 0.2 == 0.3 }} {{ tiny > 0.1 }} {{ price == 1.1 }} {{ count == 3.0 }}", "true true true true"),
        (
            "{{ 1 < price < 2 }} {{ 2 < price < 3 }} {{ 3.00 in [1, count] }} {{ price not in [1.1] }}",
            "true false true false",
        ),
        ("{{ 'yes' if zero else 'no' }} {{ 'yes' if tiny }}{{ 'never' if price > 2 }}", "no yes"),
        (
            "{{ [2, price, 1, tiny] | sort }}; {{ [2, price] | min }} {{ [0.1, tiny, 0] | max == tiny }}",
            "0.10000000000000000001, 1, 1.10, 2; 1.10 true",
        ),
        ("{{ lines | map(attribute='price') | unique | list }}", "0.1, 2, 0.20"),
        (
            "{{ lines | selectattr('price', '>', 1) | list | length }} {{ [1, price] | select('gt', 1) | list }}",
            "2 1.10",
        ),
        (
            "{% for g in lines | groupby('price') %}{{ g.grouper }}:{{ range(g.list[0].n) | list | length }} {% endfor %}",
            "0.1:2 0.20:1 2:1 ",
        ),
        (
            "{{ price is number }} {{ price is float }} {{ count is integer }} {{ 0.3 is divisibleby 0.1 }} {{ count is odd }}",
            "true true true true true",
        ),
        ("{{ lines[[0, 1.5] | min].n }} {{ lines[count - 2].price }} {{ lines[-1].price }}", "2 2 2.0"),
    ]);
}

#[test]
fn a_template_with_arithmetic_keeps_the_rest_of_the_language() {
    assert_titles(&[
        ("a {%- if 1 > 2 %} b {% elif 1 < 2 -%} c {%- else %} d {% endif %}{# no #}\n", "ac\n"),
        ("{% raw %}{{ 1 + 1 }}{% endraw %} { {{ 1 + 1 }}} {{ '\\\\\"}}\\n' + name }}", "{{ 1 + 1 }} { 2} \\\"}}\n<b>"),
        (
            "{% for l in lines if l.price > 1 %}{{ loop.index + 1 }}{{ ',' if not loop.last }}{% else %}none{% endfor %}",
            "2,3",
        ),
        (
            "{% set ns = namespace(t=0) %}{% for l in lines %}{% set ns.t = ns.t + l.price * l.n %}{% endfor %}{{ ns.t }}",
            "2.40",
        ),
        ("{% set a, b = 1.0, 2 %}{% with c = a + b, d = none %}{{ c }}{{ d }}{% endwith %}", "3.0"),
        ("{% for k, v in {'a': 1.50} | items %}{{ k }}{{ v }}{% endfor %}", "a1.50"),
        (
            "{% set s | upper | trim %} x{{ 1 + 1 }} {% endset %}{{ s }}{% filter replace('a', 'b') %}a{% endfilter %}",
            "X2b",
        ),
        ("{{ '-' * count }}{{ ([1] + [2]) | join }}{{ name[1:-1] }}{{ name[::-1] }}{{ true and 1 + 1 }}", "---12b>b<2"),
        ("{% for x in [[1, [2]]] recursive %}{{ loop(x) if x is sequence else x * 2 }}{% endfor %}", "24"),
        (
            "{{ 'b' in name }} {{ 'n' in lines[0] }} {{ absent | default(1.50) }} {{ name == '<b>' }}",
            "true true 1.50 true",
        ),
    ]);
    let html = json!({ "via": "crm", "json": { "html": "{{ '<i>' | safe + name }}{{ name + '!' }}{{ price * 2 }}" } });
    let bench = Bench::propose(json!({ "fields": null, "send": html }), CONTENT).unwrap();
    let message = format!("{:?}", bench.request.sealed().message);
    assert!(message.contains("<i>&lt;b&gt;&lt;b&gt;!2.20"), "{message}");
}

#[test]
fn what_cannot_be_exact_is_refused() {
    for (template, problem) in [
        ("{{ price / zero }}", "divides by zero"),
        ("{{ price % 0 }}", "divides by zero"),
        ("{{ count ** 0.5 }}", "whole number"),
        ("{{ price ** 99999999999 }}", "too many digits"),
        ("{{ price | round(99999999999) }}", "too many digits"),
        ("{{ '%.99999999f' | format(price) }}", "too many digits"),
        ("{{ long + 1 }}", "too many digits"),
        ("{{ long > 1 }}", "too many digits"),
        (
            "{% set n = namespace(x=price) %}{% for i in range(99) %}{% set n.x = n.x * n.x %}{% endfor %}",
            "too many digits",
        ),
        ("{{ name - 1 }}", "two numbers"),
        ("{{ absent * 2 }}", "absent"),
    ] {
        let detail = title(template).unwrap_err().detail;
        assert!(detail.contains(problem), "{template}: {detail}");
    }
}

#[test]
fn schemas_compare_exactly() {
    let draft_4 = r#""$schema": "http://json-schema.org/draft-04/schema#","#;
    let with_ref = r#""$defs": {"a": {"maximum": 0.1}, "b": {"maximum": 0.10000000000000000001}},"#;
    for (top, schema, fits, misfits) in [
        ("", r#"{"maximum": 100}"#, "100.000", "100.00000000000000001"),
        ("", r#"{"type": "number", "minimum": 0.30000000000000001}"#, "0.30000000000000001", "0.3"),
        ("", r#"{"type": "integer", "maximum": 9007199254740992}"#, "9007199254740992.0", "9007199254740993.0"),
        ("", r#"{"exclusiveMinimum": 0.1}"#, "0.10000000000000000001", "0.10"),
        ("", r#"{"exclusiveMaximum": 1e30}"#, "999999999999999999999999999999", "1e30"),
        (draft_4, r#"{"maximum": 0.3, "exclusiveMaximum": true}"#, "0.29999999999999999999", "0.3"),
        ("", r#"{"multipleOf": 0.01}"#, "12345678901234567890.07", "19.990000000000000001"),
        ("", r#"{"type": "integer"}"#, "1.0", "1.00000000000000000001"),
        ("", r#"{"enum": [0.1, "x"]}"#, "0.10", "0.10000000000000000001"),
        (
            "",
            r#"{"const": {"a": [1, 0.10000000000000000001]}}"#,
            r#"{"a": [1.0, 0.10000000000000000001]}"#,
            r#"{"a": [1, 0.1]}"#,
        ),
        (
            "",
            r#"{"uniqueItems": true}"#,
            "[0.1, 0.10000000000000000001]",
            r#"[{"a": 10, "b": 0}, {"b": -0.0, "a": 1e1}]"#,
        ),
        ("", r#"{"type": "array", "items": {"type": "number", "maximum": 0.1}}"#, "[0.1]", "[0.10000000000000000001]"),
        ("", r#"{"items": {"type": "integer"}}"#, "[1e2]", "[1.00000000000000000001]"),
        ("", r#"{"not": {"minimum": 5}}"#, "4.99999999999999999999", "1e999"),
        (with_ref, r##"{"$ref": "#/$defs/a"}"##, "0.1", "0.10000000000000000001"),
        (with_ref, r##"{"$ref": "#/$defs/b"}"##, "0.10000000000000000001", "0.10000000000000000002"),
    ] {
        let document = parse(&format!(r#"{{ {top} "properties": {{"n": {schema} }} }}"#));
        let spec = serde_json::from_value(json!({ "permission": "approve" })).unwrap();
        let action = Action::compile("order", spec, Some(document.clone()), &[]).unwrap();
        let takes = |value| action.key_and_scope(parse(&format!(r#"{{"n": {value} }}"#)).as_object().unwrap()).is_ok();
        assert_eq!((takes(fits), takes(misfits)), (true, false), "{schema}");
        assert_eq!(action.json_schema(), document);
    }
}
