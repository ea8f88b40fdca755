//! How an agent's text is put on a page.

use std::fmt;

use askama::filters::{Html, HtmlSafe, escape};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use visto_core::literal::{Piece, mark, marked, pieces};

use crate::card::lookalikes;

/// Text that stays text, with each hidden character replaced by a mark that gives its code point.
pub struct Literal<'a> {
    text: &'a str,
    is_address: bool,
}

pub fn literal(text: &str) -> Literal<'_> {
    Literal { text, is_address: false }
}

/// The same, and each letter that passes for another is followed by its mark.
pub fn address(text: &str) -> Literal<'_> {
    Literal { text, is_address: true }
}

impl HtmlSafe for Literal<'_> {}

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut from = 0;
        for at in if self.is_address { lookalikes(self.text) } else { Vec::new() } {
            let Some(letter) = self.text[at..].chars().next() else { continue };
            write_marked(f, &self.text[from..at])?;
            write!(f, r#"<mark dir="ltr">{letter}{}</mark>"#, mark(letter))?;
            from = at + letter.len_utf8();
        }
        write_marked(f, &self.text[from..])
    }
}

fn write_marked(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    pieces(text).into_iter().try_for_each(|piece| match piece {
        Piece::Plain(text) => write!(f, "{}", escape(text, Html).map_err(|_| fmt::Error)?),
        Piece::Hidden(c) => write!(f, r#"<mark dir="ltr">{}</mark>"#, mark(c)),
    })
}

/// The start of a text, for places from which nothing is approved.
pub fn brief(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(160)];
    marked(start) + if start.len() < text.len() { "…" } else { "" }
}

/// As one segment of a path, or one value in a query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn size(bytes: &u64) -> String {
    match *bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", *bytes as f64 / 1e6),
    }
}
