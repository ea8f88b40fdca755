//! What must hold of Visto's parsers for any input. `cargo xtask fuzz` looks for an exception with libFuzzer, and this
//! package's test runs the same code on the seeds and on fixed variations of them.

mod conditions;
mod hooks;
mod json;
mod proxy;
mod shell;
mod tokens;
mod urls;

/// Panics if a property does not hold. Gives nothing if the parser refused the input, so that the test can tell that
/// the seeds reach the properties.
pub type Target = fn(&[u8]) -> Option<()>;

/// Each by the name of its folder in `seeds`.
pub const TARGETS: [(&str, Target); 7] = [
    ("conditions", conditions::check),
    ("hooks", hooks::check),
    ("json", json::check),
    ("proxy", proxy::check),
    ("shell", shell::check),
    ("tokens", tokens::check),
    ("urls", urls::check),
];

/// Percent-decodes once, as a server does.
fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}

/// Whether a server could find `..` in a path, if it drops `;parameters` and takes a backslash for a slash.
fn climbs(path: &str) -> bool {
    decoded(path).split(['/', '\\']).any(|segment| segment.split(';').next() == Some(".."))
}
