//! Which characters get a mark.

use visto_core::literal::{has_hidden, marked};

#[test]
fn what_would_not_show_is_marked_with_its_code_point() {
    assert_eq!(marked("a\u{202e}b\u{200b}c\u{e0041}d\u{1b}[2J\0"), "a⟦U+202E⟧b⟦U+200B⟧c⟦U+E0041⟧d⟦U+001B⟧[2J⟦U+0000⟧");
    let smuggled = [
        "pay\rnothing",
        "a\u{200d}b",
        "a\u{200c}b",
        "1\u{fe0f}0",
        "😀\u{fe0f}\u{fe0f}",
        "\u{3164}",
        "a\u{ad}b",
        "\u{9b}",
        "🏴\u{e0068}\u{e0069}\u{e007f}",
    ];
    for text in smuggled {
        assert!(has_hidden(text), "{text:?}");
    }
}

#[test]
fn ordinary_writing_and_emoji_raise_no_alarm() {
    let texts = [
        "Señor Müller, café e\u{301}\tone\r\ntwo\n10\u{a0}%",
        "مَرْحَبًا بالعالم \u{600}١٢",
        "می\u{200c}خواهم",
        "क्\u{200d}ष",
        "👨\u{200d}👩\u{200d}👧 ❤\u{fe0f} 👩🏽\u{200d}💻 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3} 🇪🇸",
        "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    ];
    for text in texts {
        assert_eq!(marked(text), text);
    }
}
