//! A proxied call has one spelling that no URL parser changes, stays below its destination, keeps its method, and
//! passes through only as the route that lists it.
//!
//! The input is a line each for the path with its query and for the content type, and then the body.

use url::{Url, form_urlencoded};
use visto_core::proxy::{Head, Route, check_keeps_method};

use crate::{climbs, decoded};

pub fn check(input: &[u8]) -> Option<()> {
    let mut lines = input.splitn(3, |byte| *byte == b'\n');
    let mut line = || str::from_utf8(lines.next().unwrap_or_default()).ok();
    let (target, content_type) = (line()?, line()?);
    let message_to = |target: &str| {
        let headers = vec![("Content-Type".into(), content_type.into())];
        Head { method: "POST".into(), target: target.into(), headers }.message(&[])
    };
    let message = message_to(target).ok()?;
    // Percent-encoding can take it past the limit on length.
    if message.path.len() <= 8000 {
        assert_eq!(message_to(&message.path).unwrap().path, message.path);
    }
    let written = format!("http://api.example.com/base{}", message.path);
    let url = Url::parse(&written).unwrap();
    assert_eq!(url.as_str(), written);
    assert!(url.path() == "/base" || url.path().starts_with("/base/"));
    assert!(!climbs(url.path()) && !climbs(&decoded(url.path())), "{written}");
    assert!(url.query_pairs().all(|(name, _)| name != "_method"));

    let [listed, guarded] = ["POST /v1/search/*", "POST /v1/refunds"].map(|route| route.parse::<Route>().unwrap());
    if listed.surely_matches(&message) {
        assert!(decoded(url.path()).starts_with("/base/v1/search/") && listed.fields(&message).is_some());
    }
    if decoded(url.path()).trim_end_matches('/').eq_ignore_ascii_case("/base/v1/refunds") {
        assert!(guarded.fields(&message).is_some(), "{written} gets round its action");
    }

    let body = lines.next().unwrap_or_default();
    check_keeps_method(&message, body).ok()?;
    match content_type {
        "" | "application/x-www-form-urlencoded" => {
            assert!(form_urlencoded::parse(body).all(|(name, _)| name != "_method"))
        }
        "application/json" => {
            assert!(serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default().get("_method").is_none())
        }
        _ => {}
    }
    Some(())
}
