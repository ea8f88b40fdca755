//! `visto check --channels`

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde_json::json;
use visto_channels::Channel;

use super::output::Output;

pub async fn check(channels: &[Channel], output: Output) -> Result<()> {
    ensure!(!channels.is_empty(), "the configuration is valid, but has no [channels.NAME] to try");
    let results = join_all(channels.iter().map(Channel::check)).await;
    let (mut items, mut text) = (Vec::new(), String::new());
    for (channel, result) in channels.iter().zip(&results) {
        let (Ok(detail) | Err(detail)) = result;
        text += &format!("{} {}: {detail}\n", channel.name(), if result.is_ok() { "works" } else { "FAILS" });
        items.push(json!({ "name": channel.name(), "works": result.is_ok(), "detail": detail }));
    }
    output.print(&json!({ "valid": true, "channels": items }), &text)?;
    ensure!(results.iter().all(Result::is_ok), "not every channel works");
    Ok(())
}
