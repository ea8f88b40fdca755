//! Finds the characters that a reader would not see, so that every surface can mark them.
//!
//! Joiners and selectors that are part of ordinary writing or of an emoji are left alone.

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{
        BinaryProperty, CanonicalCombiningClass, DefaultIgnorableCodePoint, Emoji, EmojiModifier, ExtendedPictographic,
        GeneralCategory, JoiningType, PrependedConcatenationMark,
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    Plain(&'a str),
    Hidden(char),
}

/// Splits text into what shows by itself and what needs a mark. Line breaks and tabs show by themselves.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut plain_from, mut flag_ends) = (0, 0);
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        if c == '\u{1f3f4}' {
            flag_ends = at + FLAG_TAGS.iter().find(|tags| after.starts_with(**tags)).map_or(0, |tags| 4 + tags.len());
        }
        if at >= flag_ends && is_invisible(c) && !is_ordinary(before, c, after) {
            pieces.extend((plain_from < at).then(|| Piece::Plain(&text[plain_from..at])));
            pieces.push(Piece::Hidden(c));
            plain_from = at + c.len_utf8();
        }
    }
    pieces.extend((plain_from < text.len()).then(|| Piece::Plain(&text[plain_from..])));
    pieces
}

pub fn has_hidden(text: &str) -> bool {
    pieces(text).iter().any(|piece| matches!(piece, Piece::Hidden(_)))
}

/// The mark that stands for a hidden character.
pub fn mark(c: char) -> String {
    format!("⟦U+{:04X}⟧", u32::from(c))
}

/// The text with each hidden character replaced by its mark, for surfaces without markup.
pub fn marked(text: &str) -> String {
    let show = |piece| match piece {
        Piece::Plain(text) => String::from(text),
        Piece::Hidden(c) => mark(c),
    };
    pieces(text).into_iter().map(show).collect()
}

/// England, Scotland and Wales. Any other run of tag characters is a way to smuggle text.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

fn is<P: BinaryProperty>(c: char) -> bool {
    CodePointSetData::new::<P>().contains(c)
}

fn is_invisible(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, PrivateUse};
    if c.is_ascii() {
        return c.is_ascii_control() && !matches!(c, '\n' | '\t');
    }
    match CodePointMapData::<GeneralCategory>::new().get(c) {
        Control | LineSeparator | ParagraphSeparator | PrivateUse => true,
        Format => !is::<PrependedConcatenationMark>(c),
        _ => is::<DefaultIgnorableCodePoint>(c),
    }
}

fn is_ordinary(before: &str, c: char, after: &str) -> bool {
    let next = after.chars().next();
    let Some(previous) = before.chars().next_back() else { return c == '\r' && next == Some('\n') };
    let shapes_letters = || {
        let joins = !matches!(
            CodePointMapData::<JoiningType>::new().get(previous),
            JoiningType::NonJoining | JoiningType::JoinCausing | JoiningType::Transparent
        );
        joins || CodePointMapData::<CanonicalCombiningClass>::new().get(previous) == CanonicalCombiningClass::Virama
    };
    match c {
        '\r' => next == Some('\n'),
        '\u{fe0e}' | '\u{fe0f}' => is::<Emoji>(previous) && (!previous.is_ascii() || next == Some('\u{20e3}')),
        '\u{200c}' => shapes_letters(),
        '\u{200d}' => {
            let after_emoji =
                previous == '\u{fe0f}' || is::<ExtendedPictographic>(previous) || is::<EmojiModifier>(previous);
            shapes_letters() || (after_emoji && next.is_some_and(is::<ExtendedPictographic>))
        }
        _ => false,
    }
}
