//! Servers cut their texts at any byte or UTF-16 unit. Half a character must not cost the rest of the message.

const REPLACEMENT: &str = r"\ufffd";

/// The JSON text, with U+FFFD for each lone surrogate and for each byte that is not UTF-8.
pub(super) fn mended(message: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(message).into_owned();
    let unit = |text: &str, at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
    let mut at = 0;
    while let Some(skipped) = text.as_bytes().get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        at += skipped;
        match unit(&text, at) {
            Some(0xD800..0xDC00) if matches!(unit(&text, at + 6), Some(0xDC00..0xE000)) => at += 6,
            Some(0xD800..0xE000) => text.replace_range(at..at + 6, REPLACEMENT),
            _ => {}
        }
        at += 2;
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_characters_are_replaced() {
        for (given, expected) in [
            (&br"a\ud83d"[..], r"a\ufffd"),
            (br"\ude00\uD83D\ud83d\ude00", r"\ufffd\ufffd\ud83d\ude00"),
            (br"\\ud83d\\\ud83d\n\u00e9", r"\\ud83d\\\ufffd\n\u00e9"),
            (b"\xf0\x9f\\\xc3\xa9\\", "\u{fffd}\\é\\"),
        ] {
            assert_eq!(super::mended(given), expected);
        }
    }
}
