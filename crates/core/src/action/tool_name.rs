//! Names for models. OpenAI and Anthropic take only 1 to 64 letters, digits, `_` and `-`.

use std::collections::HashMap;

use super::check_identifier;
use crate::secret::sha256;

const LONGEST: usize = 64;
const HASH_DIGITS: usize = 8;

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// As much of `name` as fits in `room` beside a hash of all of it, which keeps it apart from its like.
fn hashed(name: &str, room: usize) -> Option<String> {
    let mut start = plain(name);
    start.truncate(room.checked_sub(HASH_DIGITS + 1)?);
    Some(format!("{start}_{}", &sha256(name.as_bytes())[..HASH_DIGITS]))
}

/// The name of the action for a server's tool. It does not depend on the server's other tools, since requests and
/// agents' limits store it.
pub fn action_name(prefix: &str, tool: &str) -> Option<String> {
    match format!("{prefix}{tool}") {
        _ if tool.is_empty() => None,
        name if check_identifier(&name).is_ok() => Some(name),
        _ => Some(format!("{prefix}{}", hashed(tool, LONGEST.checked_sub(prefix.len())?)?)),
    }
}

/// What models call those of these actions that have a dot in their names, by action. The others keep theirs.
pub fn tool_names(actions: &[&str]) -> HashMap<String, String> {
    let mut claims = HashMap::<String, usize>::new();
    actions.iter().for_each(|action| *claims.entry(plain(action)).or_default() += 1);
    let rename = |action: &&str| {
        let name = Some(plain(action)).filter(|name| claims.get(name) == Some(&1));
        Some((String::from(*action), name.or_else(|| hashed(action, LONGEST))?))
    };
    actions.iter().filter(|action| action.contains('.')).filter_map(rename).collect()
}
