//! How an agent's text is put on a page.

use std::fmt;

use askama::filters::{Html, HtmlSafe, escape};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use visto_channels::card::lookalikes;
use visto_core::{
    Timestamp,
    literal::{Piece, mark, marked, pieces},
};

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
            write!(f, "<mark>{letter}{}</mark>", mark(letter))?;
            from = at + letter.len_utf8();
        }
        write_marked(f, &self.text[from..])
    }
}

fn write_marked(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    pieces(text).into_iter().try_for_each(|piece| match piece {
        Piece::Plain(text) => write!(f, "{}", escape(text, Html).map_err(|_| fmt::Error)?),
        Piece::Hidden(c) => write!(f, "<mark>{}</mark>", mark(c)),
    })
}

/// The start of a text, for places from which nothing is approved.
pub fn brief(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(160)];
    marked(start) + if start.len() < text.len() { "…" } else { "" }
}

/// The two ends of an unchanged stretch in a diff, if it is so long that the changes would be lost in it.
pub fn ends(text: &str) -> Option<(&str, &str)> {
    const CONTEXT: usize = 120;
    let middle = text.len().checked_sub(CONTEXT).filter(|end| *end > 2 * CONTEXT)?;
    let (head, tail) = (&text[..text.floor_char_boundary(CONTEXT)], &text[text.floor_char_boundary(middle)..]);
    let head = head.rsplit_once(char::is_whitespace).map_or(head, |(words, _)| words);
    Some((head, tail.split_once(char::is_whitespace).map_or(tail, |(_, words)| words)))
}

/// As one segment of a path, or one value in a query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn at(moment: &jiff::Timestamp) -> Timestamp {
    (*moment).into()
}

pub fn size(bytes: &u64) -> String {
    match *bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", *bytes as f64 / 1e6),
    }
}
