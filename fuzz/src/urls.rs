//! A callback stays under its prefix, a guarded URL names no private host, and a variable stays in its part of a URL.
//!
//! All of this is decided from the text. No name is looked up, and no connection is made.

#[expect(dead_code, reason = "only what judges a URL's text is fuzzed")]
#[path = "../../crates/connect/src/outbound/guard.rs"]
mod guard;
#[path = "../../crates/connect/src/outbound/hosts.rs"]
mod hosts;
#[path = "../../crates/visto/src/config/url_parts.rs"]
mod url_parts;

use std::net::IpAddr;

use url::{Host, Url};
use visto_core::authority::Agent;

use self::{guard::Guard, hosts::Hosts, url_parts::Expansion};
use crate::climbs;

const PREFIX: &str = "https://bot.example.com/hooks";
/// A variable stands for the `$`.
const TEMPLATES: [&str; 3] = [
    "https://user:$@crm.example.com/a/b?x=1&y=2",
    "https://user@crm.example.com/a/$/b?x=1&y=2",
    "https://user@crm.example.com/a/b?x=$&y=2",
];

pub fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    for template in TEMPLATES {
        check_variable(template, text);
    }
    check_callback(text).or(check_guard(text))
}

fn check_callback(text: &str) -> Option<()> {
    let agent = Agent { callbacks: vec![PREFIX.into()], ..visto_core::widening::asker("bot", "bot") };
    let called = agent.check_callback(text).ok()?;
    let rest = called.strip_prefix(PREFIX).expect("it starts with the prefix");
    let path = rest.split(['?', '#']).next().unwrap();
    assert!((path.is_empty() || path.starts_with('/')) && !climbs(path), "{called} leaves its prefix");
    assert_eq!(agent.check_callback(&called).ok().as_ref().unwrap_or(&called), &called);
    Some(())
}

fn check_guard(text: &str) -> Option<()> {
    let url = Url::parse(text).ok()?;
    Guard { allowed: Hosts::parse(&["*.example.com"]).unwrap() }.check_url(&url, false).ok()?;
    // A client is given the URL as it is written out again.
    let address = match Url::parse(url.as_str()).unwrap().host().unwrap() {
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            assert!(name != "localhost" && !name.ends_with(".localhost"));
            return Some(());
        }
        Host::Ipv4(address) => IpAddr::V4(address),
        Host::Ipv6(address) => address.to_ipv4().map_or(IpAddr::V6(address), IpAddr::V4),
    };
    let is_local = match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    };
    assert!(!is_local && !address.is_loopback() && !address.is_unspecified() && !address.is_multicast(), "{url}");
    Some(())
}

fn check_variable(template: &str, value: &str) -> Option<()> {
    let (before, after) = template.split_once('$').unwrap();
    let mut expansion = Expansion::default();
    expansion.push_text(before).unwrap();
    expansion.push_value(value, after).ok()?;
    expansion.push_text(after).unwrap();
    let outline = |text: &str| {
        let url = Url::parse(text).unwrap();
        let names: Vec<_> = url.query_pairs().map(|(name, _)| name.into_owned()).collect();
        (url.username().to_owned(), url.origin(), url.path().matches('/').count(), names, url.fragment().is_some())
    };
    assert_eq!(outline(&expansion.text), outline(template), "{}", expansion.text);
    Some(())
}
