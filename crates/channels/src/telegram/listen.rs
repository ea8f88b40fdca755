//! How updates arrive: at a webhook, or by polling.
//!
//! Telegram allows a bot one poller, so polling is a job that never ends, and the node that holds its lease does it.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{RawQuery, State},
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};
use tokio::time::Instant;
use visto_core::{id::TenantId, secret::equal_in_constant_time};

use super::{Telegram, updates};
use crate::{
    channel::{Channel, Context, TIMEOUT},
    fault::Fault,
    trouble::Side,
};

const WANTED: [&str; 2] = ["message", "callback_query"];
const LONG_POLL: Duration = Duration::from_secs(25);
/// Between two polls that find nothing, in case something in between answers them at once.
const SHORTEST_POLL: Duration = Duration::from_millis(250);

pub async fn set_webhook(context: &Context, channel: &Channel, bot: &Telegram, secret: &str) {
    let tenant = context.channels.tenant_id().map(|tenant| format!("?tenant={tenant}")).unwrap_or_default();
    let url = format!("{}/telegram/updates{tenant}", context.channels.public_url);
    let webhook = json!({ "url": url, "secret_token": secret, "allowed_updates": WANTED });
    let mut failures = 0;
    while let Err(fault) = bot.call("setWebhook", webhook.clone()).await {
        context.rest(Side::Listening.fail(&context.gate, channel, &fault, failures).await.to_duration()).await;
        failures += 1;
    }
    Side::Listening.recover(&context.gate, channel).await;
}

pub async fn receive(
    State(context): State<Context>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let tenant = query.and_then(|query| TenantId::parse(query.strip_prefix("tenant=")?));
    let Ok(context) = context.of_tenant(tenant).await else { return (StatusCode::SERVICE_UNAVAILABLE, "") };
    let given = headers.get("x-telegram-bot-api-secret-token").map_or(&[][..], |value| value.as_bytes());
    let is_given = |secret: &String| equal_in_constant_time(given, secret);
    let Some((channel, _)) =
        context.channels.of::<Telegram>().find(|(_, bot)| bot.webhook_secret.as_ref().is_some_and(is_given))
    else {
        return (StatusCode::UNAUTHORIZED, "This call does not carry a channel's webhook secret.");
    };
    let Ok(update) = serde_json::from_slice::<Value>(&body) else {
        return (StatusCode::BAD_REQUEST, "The body is not JSON.");
    };
    let (own, name) = (context.clone(), channel.name().to_owned());
    let handled = context.gate.spawn(async move {
        let channel = own.channels.get(&name)?;
        updates::handle(&own, channel, channel.service_as()?, &update).await;
        Some(())
    });
    (if handled.await.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, "")
}

pub async fn keep_polling(context: &Context, channel: &Channel, bot: &Telegram) {
    let (mut failures, mut offset) = (0, None);
    loop {
        let Err::<(), _>(fault) = poll_until_fault(context, channel, bot, &mut offset, &mut failures).await else {
            continue;
        };
        tokio::time::sleep(Side::Listening.fail(&context.gate, channel, &fault, failures).await.to_duration()).await;
        failures += 1;
    }
}

async fn poll_until_fault(
    context: &Context,
    channel: &Channel,
    bot: &Telegram,
    offset: &mut Option<i64>,
    failures: &mut u32,
) -> Result<(), Fault> {
    // Telegram answers no poll while a webhook is set.
    bot.call("deleteWebhook", json!({})).await?;
    // The first poll does not wait, so that a recovery shows at once.
    let mut wait = Duration::ZERO;
    loop {
        let (asked, question) =
            (Instant::now(), json!({ "offset": offset, "timeout": wait.as_secs(), "allowed_updates": WANTED }));
        let updates = bot.call_within("getUpdates", question, wait + TIMEOUT.to_duration()).await?;
        if wait.is_zero() {
            Side::Listening.recover(&context.gate, channel).await;
        } else {
            *failures = 0;
        }
        let updates = updates.as_array().map_or(&[][..], Vec::as_slice);
        for update in updates {
            updates::handle(context, channel, bot, update).await;
        }
        // The next poll confirms these. An offset is not kept beyond that, since ids start anew after an idle week.
        *offset = updates.last().and_then(|update| update["update_id"].as_i64()?.checked_add(1));
        wait = LONG_POLL;
        if updates.is_empty() {
            tokio::time::sleep_until(asked + SHORTEST_POLL).await;
        }
    }
}
