//! Reads Slack's answers, and tells whose trouble an error is: the app's, a place's or one message's.

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use visto_connect::http;

use crate::fault::Fault;

const MOST_ANSWER_BYTES: usize = 1 << 20;

/// The errors that are about the app or about Slack. Only these pause a channel: any that is in no list may be about
/// one message alone.
const DOWN: [&str; 12] = [
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
    "missing_scope",
    "accesslimited",
    "two_factor_setup_required",
    "org_login_required",
    "team_added_to_org",
    "service_unavailable",
];
/// Those that are about the place of a message.
const NO_PLACE: [&str; 13] = [
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "is_inactive",
    "restricted_action",
    "restricted_action_read_only_channel",
    "restricted_action_thread_only_channel",
    "messages_tab_disabled",
    "user_not_visible",
    "user_not_found",
    "users_not_found",
    "user_disabled",
    "cannot_dm_bot",
];
/// Those that are about the message itself.
const REFUSED: [&str; 11] = [
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_too_long",
    "msg_blocks_too_long",
    "message_not_found",
    "cant_update_message",
    "edit_window_closed",
    "thread_not_found",
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
];

pub async fn answer(method: &str, call: RequestBuilder) -> Result<Value, Fault> {
    let response = call.send().await?;
    let (status, retry_after) = (response.status(), http::retry_after(&response));
    let answer: Value =
        serde_json::from_slice(&http::read_start(response, MOST_ANSWER_BYTES).await).unwrap_or_default();
    if answer["ok"] == true {
        return Ok(answer);
    }
    let error = answer["error"].as_str().map_or(status.to_string(), String::from);
    let remedy = match &*error {
        "not_in_channel" => " Invite the app to the channel.".into(),
        "channel_not_found" => " Give the channel's id, and invite the app if the channel is private.".into(),
        "invalid_auth" | "not_authed" | "token_revoked" | "account_inactive" => " Check the token.".into(),
        "missing_scope" => format!(" Add the scope {} and install the app again.", text(&answer["needed"])),
        _ => String::new(),
    };
    let words = format!("Slack answered {method} with {error}.{remedy}");
    Err(match &*error {
        _ if status == StatusCode::TOO_MANY_REQUESTS => Fault::busy(retry_after),
        "ratelimited" | "rate_limited" => Fault::busy(retry_after),
        error if NO_PLACE.contains(&error) => Fault::NoPlace(words),
        error if REFUSED.contains(&error) => Fault::Refused(words),
        error if DOWN.contains(&error) => Fault::Down(words),
        _ if answer["error"].is_string() && status.is_success() => Fault::Deferred(words),
        _ if status == StatusCode::INTERNAL_SERVER_ERROR => Fault::Deferred(words),
        _ => Fault::Down(words),
    })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
