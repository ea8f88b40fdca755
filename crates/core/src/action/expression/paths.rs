//! Tests on paths, for rules. They go by the text alone, so they cannot know where a symbolic link leads.

use percent_encoding::percent_decode_str;

/// Longer than any path that a system opens.
const MAX_BYTES: usize = 8 << 10;

/// Some tools tidy a path before they open it, so it is judged both as it stands and as they would have it.
pub(super) fn readings(path: &str) -> Result<[String; 2], String> {
    if path.len() > MAX_BYTES {
        return Err("it found a text that is too long to be a path".into());
    }
    let tidy = path.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').trim_start_matches('@');
    let tidy = percent_decode_str(tidy.strip_prefix("file:").unwrap_or(tidy)).decode_utf8_lossy();
    Ok([path.into(), tidy.replace('\0', "")])
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect()
}

/// A relative path starts at the folder. One with `..` is never within it, since a link before that leads anywhere.
pub(super) fn is_within(path: &str, folder: &str) -> bool {
    let (own, folders) = (segments(path), segments(folder));
    let starts_inside = if path.starts_with('/') { own.starts_with(&folders) } else { !path.starts_with('~') };
    starts_inside && !own.contains(&"..")
}

/// A pattern that starts with `/` is for a whole path, or with `/**` at its end for all below that too. Any other is
/// for each name in the path. Letter case plays no part, as on some file systems.
pub(super) fn matches(path: &str, pattern: &str) -> bool {
    let (path, pattern) = (path.to_lowercase(), pattern.to_lowercase());
    if !pattern.starts_with('/') {
        // Git names a file of another commit as `HEAD:.env`.
        return path.split(['/', ':']).any(|name| is_name(name, &pattern));
    }
    let (names, wanted) = (segments(&path), segments(pattern.trim_end_matches("/**")));
    let is_deep_enough =
        if pattern.ends_with("/**") { names.len() >= wanted.len() } else { names.len() == wanted.len() };
    path.starts_with('/') && is_deep_enough && names.iter().zip(wanted).all(|(name, pattern)| is_name(name, pattern))
}

/// `*` is any run of characters.
fn is_name(name: &str, pattern: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return name == pattern };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
