//! Finds paths among tokens, so that those in macros and attributes count too.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub type Segments = Vec<String>;

/// Each name and `a::b` path, with `a::{b, c}` spread out.
pub fn within(tokens: TokenStream) -> Vec<Segments> {
    let mut found = Vec::new();
    scan(tokens, &[], &mut found);
    found
}

fn scan(tokens: TokenStream, prefix: &[String], found: &mut Vec<Segments>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut rest = tokens.as_slice();
    while let [token, after @ ..] = rest {
        rest = match (token, after) {
            (TokenTree::Ident(word), [_, after @ ..]) if word == "as" && !prefix.is_empty() => after,
            (TokenTree::Ident(_), _) => path(rest, prefix.to_vec(), found),
            // The end of a range is no field.
            (first, [second, after @ ..]) if is(first, '.') && is(second, '.') => after,
            (dot, [TokenTree::Ident(_), after @ ..]) if is(dot, '.') => after,
            (star, _) if is(star, '*') && !prefix.is_empty() => {
                found.push(prefix.to_vec());
                after
            }
            (TokenTree::Group(group), _) => {
                scan(group.stream(), prefix, found);
                after
            }
            // As in `#[serde(with = "crate::time")]`.
            (TokenTree::Literal(literal), _) => {
                let text = literal.to_string();
                if text.starts_with("\"crate::") || text.starts_with("\"super::") {
                    found.push(text.trim_matches('"').split("::").map(Into::into).collect());
                }
                after
            }
            _ => after,
        };
    }
}

/// Takes one path from the front, and gives what is left.
fn path<'a>(mut rest: &'a [TokenTree], mut segments: Segments, found: &mut Vec<Segments>) -> &'a [TokenTree] {
    while let [TokenTree::Ident(name), after @ ..] = rest {
        segments.push(name.to_string());
        rest = after;
        match after {
            [first, second, after @ ..] if is(first, ':') && is(second, ':') => rest = after,
            _ => break,
        }
        if let [TokenTree::Group(group), after @ ..] = rest
            && group.delimiter() == Delimiter::Brace
        {
            scan(group.stream(), &segments, found);
            return after;
        }
    }
    found.push(segments);
    rest
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
