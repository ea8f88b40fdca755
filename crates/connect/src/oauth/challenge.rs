//! What a server's `WWW-Authenticate` says of the token that it wants.

use std::collections::HashMap;

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// The parameters of its `Bearer` challenge.
#[derive(Default)]
pub struct Challenge(HashMap<String, String>);

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let lines: Vec<_> = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok()).collect();
        let (mut parameters, mut is_bearer) = (HashMap::new(), false);
        for item in items(&lines.join(",")) {
            let (before, value) =
                item.split_once('=').map_or((item.as_str(), None), |(name, value)| (name, Some(value)));
            let mut words = before.split_whitespace();
            let name = value.and_then(|_| words.next_back());
            is_bearer = words.next().map_or(is_bearer, |scheme| scheme.eq_ignore_ascii_case("bearer"));
            let parameter = name.zip(value).filter(|_| is_bearer);
            parameters.extend(parameter.map(|(name, value)| (name.to_lowercase(), value.trim().into())));
        }
        Self(parameters)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn scopes(&self) -> Vec<String> {
        self.get("scope").unwrap_or("").split_whitespace().map(String::from).collect()
    }
}

/// What stands between the commas, with its quoting undone.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted, mut characters) = (Vec::new(), String::new(), false, header.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenge_counts_and_quotes_hide_commas() {
        let header =
            r#"Basic realm="a, scope=b", bearer error_description="No \"x\", scope=c",Scope = "d e", DPoP scope=f"#;
        let challenge = Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]));
        assert_eq!(challenge.scopes(), ["d", "e"]);
        assert_eq!((challenge.get("error_description"), challenge.get("realm")), (Some(r#"No "x", scope=c"#), None));
    }
}
