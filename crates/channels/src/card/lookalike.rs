//! Finds the letters in an address that pass for plain Latin ones, by Unicode's table of confusables.

/// Their byte offsets. A word that could not be taken for a Latin one, such as `почта` or `josé`, has none.
pub fn lookalikes(address: &str) -> Vec<usize> {
    let passes = |c: char| {
        let is_wide = ('\u{ff01}'..='\u{ff5e}').contains(&c);
        !c.is_ascii()
            && (is_wide || unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).all(|c| c.is_ascii_graphic()))
    };
    let (mut found, mut start) = (Vec::new(), 0);
    for word in address.split(|c: char| c.is_ascii_punctuation()) {
        if word.contains(|c: char| c.is_ascii_alphabetic()) || word.chars().all(|c| c.is_ascii() || passes(c)) {
            found.extend(word.char_indices().filter(|(_, c)| passes(*c)).map(|(at, _)| start + at));
        }
        start += word.len() + 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_letters_that_deceive_are_found() {
        assert_eq!(lookalikes("pay@ex\u{430}mple.com"), [6]);
        assert_eq!(lookalikes("a@\u{441}\u{43e}.com"), [2, 4]);
        for ordinary in ["name1@example.com", "josé.muñoz@example.com", "иван@пример.рф", "用户@例子.中国"]
        {
            assert!(lookalikes(ordinary).is_empty(), "{ordinary}");
        }
    }
}
