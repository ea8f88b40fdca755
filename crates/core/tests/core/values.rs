//! JSON, lengths of time, scopes and callbacks.

use visto_core::{
    Code, Json, Period,
    authority::{Agent, Scope},
    json::Number,
};

use crate::bench::{agent, parse, person};

#[test]
fn json_keeps_digits_and_order_and_ignores_spelling() {
    let text = r#"{"z":10.10,"a":[9007199254740993,1e999,-0,1E+2],"s":" é "}"#;
    assert_eq!(parse(text).to_string(), text);
    let respelled =
        parse("\u{feff}{ \"s\": \" \\u00e9 \",\r\n \"a\": [9007199254740993, 1e999, -0, 1E+2], \"z\": 10.10 }\n");
    assert_eq!((&respelled, respelled.canonical()), (&parse(text), parse(text).canonical()));
    assert_ne!(parse("10.10"), parse("10.1"));
    assert_ne!(parse(r#""é""#), parse(r#""e\u0301""#));
}

#[test]
fn json_that_readers_could_take_differently_is_malformed() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(Json::parse(nested(64).as_bytes()).is_ok());
    let texts = [
        r#"{"a":1,"\u0061":2}"#,
        r#"[{"b":{"a":1,"a":1}}]"#,
        r#""\ud800""#,
        "NaN",
        "-Infinity",
        "01",
        "1.",
        "{} {}",
        "",
        &nested(65),
        &nested(1 << 20),
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&b"\"\xff\""[..]]) {
        assert_eq!(
            Json::parse(bytes).map_err(|refusal| refusal.code),
            Err(Code::Malformed),
            "{:.40}",
            String::from_utf8_lossy(bytes)
        );
    }
}

#[test]
fn lengths_of_time_need_a_unit() {
    for (text, period) in [
        ("500ms", Period(500)),
        ("0s", Period::ZERO),
        ("1h 30m", Period::minutes(90)),
        ("24H", Period::days(1)),
        ("30d", Period::days(30)),
    ] {
        assert_eq!(text.parse(), Ok(period));
    }
    for text in ["30", "", "-1s", "1 month", "99999d"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}

#[test]
fn a_grant_covers_whole_segments_and_no_scope_needs_a_grant_with_none() {
    let holds = |grant, scope: Option<&str>| {
        person("one", &[grant]).holds("p", scope.map(|scope| scope.parse::<Scope>().unwrap()).as_ref())
    };
    let scopes = [Some("clinic/north"), Some("clinic/north/chat/42"), Some("clinic/northwest"), Some("clinic"), None];
    assert_eq!(scopes.map(|scope| holds("p@clinic/north", scope)), [true, true, false, false, false]);
    assert_eq!(scopes.map(|scope| holds("p", scope)), [true; 5]);
    assert!(
        ["clinic/north/../south", "clinic//north", "/clinic", "clinic/"]
            .iter()
            .all(|scope| scope.parse::<Scope>().is_err())
    );
}

#[test]
fn a_callback_cannot_leave_its_prefix() {
    let agent = Agent { callbacks: vec!["https://bot.example.com/hooks".into()], ..agent() };
    for url in ["https://bot.example.com/hooks", "https://BOT.example.com:443/hooks/a?b=c"] {
        assert!(agent.check_callback(url).is_ok(), "{url}");
    }
    let paths = ["hooksX", "hooks/../admin", "hooks/%2e%2e/admin", "hooks/..%2Fadmin", "hooks/..;/admin"]
        .map(|path| format!("https://bot.example.com/{path}"));
    let hosts = [
        "http://bot.example.com",
        "https://bot.example.com:8443",
        "https://bot.example.com.example.org",
        "https://bot.example.com@example.org",
    ];
    for url in paths.into_iter().chain(hosts.map(|host| format!("{host}/hooks"))) {
        assert!(agent.check_callback(&url).is_err(), "{url}");
    }
}

/// Stored hashes are made of it.
#[test]
fn the_canonical_spelling_sorts_the_keys_of_every_object_by_their_bytes() {
    let text = r#"{"é": 1.50, "b": [{"z": null, "a": "\u0041\n"}, 2], "B": true}"#;
    assert_eq!(parse(text).canonical(), r#"{"B":true,"b":[{"a":"A\n","z":null},2],"é":1.50}"#);
}

#[test]
fn a_scaled_amount_is_typed_as_it_is_shown() {
    let read = |text| Number::unscaled(text, 2).map(|number| number.digits().to_owned());
    for (typed, stored) in
        [("19.99", "1999"), ("20", "2000"), ("0.05", "5"), ("0", "0"), ("-1.5", "-150"), ("1.999", "199.9")]
    {
        assert_eq!(read(typed).as_deref(), Some(stored));
    }
    assert_eq!([read("19,99"), read("1e2"), read("")], [None, None, None]);
}
