//! Credentials, ids and grants are read only in their own form, and an MCP client's token only as it was made.

use visto_core::{
    authority::Grant,
    id::{ContinuationId, RequestId, StandingId},
    secret::Secret,
    token::{
        client::{Kind, mint, read},
        selector,
    },
};

pub fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    check_client_tokens(text);
    let credential = selector(text).map(|(kind, selector)| {
        let (lead, digits) = text.split_at(text.len() - 64);
        assert_eq!(lead.to_lowercase(), format!("visto_{kind}_"));
        assert!(digits.chars().all(|digit| digit.is_ascii_hexdigit()));
        assert_eq!(selector, &digits[..16]);
    });
    let request = RequestId::parse(text).map(|id| {
        assert_eq!(RequestId::new(u128::from_str_radix(&text[4..], 16).unwrap()), id);
    });
    let standing = StandingId::parse(text).map(|id| assert_eq!(StandingId::parse(&id.to_string()), Some(id)));
    let offer = ContinuationId::parse(text).map(|id| assert_eq!(ContinuationId::parse(&id.to_string()), Some(id)));
    let grant = text.parse::<Grant>().ok().map(|grant| {
        assert_eq!(grant.to_string(), text);
        assert!(!grant.permission.is_empty() && !grant.permission.contains('@'), "it could be `@admin`");
        assert!(grant.scope.iter().flat_map(|scope| scope.as_str().split('/')).all(|step| !["", ".."].contains(&step)));
    });
    credential.or(request).or(standing).or(offer).or(grant)
}

/// The text stands for a connection's seed, and then for a change that someone makes to its token.
fn check_client_tokens(text: &str) {
    let (secret, other) = (Secret::new(b"one"), Secret::new(b"another"));
    let dice = text.bytes().map(usize::from).sum::<usize>();
    let (kind, number) = (Kind::ALL[dice % Kind::ALL.len()], dice as i64 - 1000);
    let token = mint(&secret.ring().current, kind, text, number);
    let said = read(&secret, &token).map(|(kind, origin, number)| (kind, origin.seed, number));
    assert_eq!(said, Some((kind, text, number)));
    assert!(read(&other, &token).is_none() && read(&secret, text).is_none() && selector(&token).is_none());

    let (before, after) = token.split_at(token.floor_char_boundary(dice % token.len()));
    let mut shortened = after.chars();
    shortened.next();
    for changed in [format!("{before}{text}{after}"), format!("{before}{}", shortened.as_str())] {
        assert!(changed == token || read(&secret, &changed).is_none(), "{changed} passes for {token}");
    }
}
