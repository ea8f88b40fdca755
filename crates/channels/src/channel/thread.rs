//! A proposal's `card_thread`. Any text is taken, since the agent cannot know which channels will be told. Each service
//! judges whether it can use it.

use visto_core::notify::Thread;

const MOST_CHARACTERS: usize = 2000;

pub fn parse_thread(text: &str) -> Result<Thread, String> {
    if text.chars().count() > MOST_CHARACTERS {
        return Err(format!("must have at most {MOST_CHARACTERS} characters"));
    }
    // A proposal's fingerprint covers this, so Slack's stay in the form in which they have always been stored.
    Ok(match text.strip_prefix("slack:").and_then(|rest| rest.split_once(':')) {
        Some((channel, ts)) => [("channel".into(), channel.into()), ("ts".into(), ts.into())].into(),
        None => [("id".into(), text.into())].into(),
    })
}

/// As the proposal gave it.
pub fn thread_text(thread: &Thread) -> Option<String> {
    let of_slack = || Some(format!("slack:{}:{}", thread.get("channel")?, thread.get("ts")?));
    thread.get("id").cloned().or_else(of_slack)
}
