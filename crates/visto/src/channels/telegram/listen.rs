//! How updates arrive: at a webhook, or by polling.
//!
//! Telegram allows a bot one poller, so polling is a job that never ends, and the node that holds its lease does it.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};
use tokio::time::Instant;
use visto_core::{Period, change::Lane, secret::equal_in_constant_time};

use super::{Telegram, bots, updates};
use crate::{
    channels::{Channel, Fault, TIMEOUT, rest, trouble::Side},
    gate::{Gate, warn_of_outage},
    outbox::Holding,
    server::App,
};

const WANTED: [&str; 2] = ["message", "callback_query"];
const LONG_POLL: Duration = Duration::from_secs(25);
/// Between two polls that find nothing, in case something in between answers them at once.
const SHORTEST_POLL: Duration = Duration::from_millis(250);
const LEASE_CHECK: Duration = Duration::from_millis(250);
/// A node that does not know the bot ends its job, so those that do keep putting it back.
const KEEP_INTERVAL: Duration = Duration::from_secs(30);

pub fn start(gate: &Arc<Gate>) {
    for (channel, _) in bots(gate) {
        tokio::spawn(gate.stopping.clone().run_until_cancelled_owned(set_up(gate.clone(), channel.name().into())));
    }
}

fn bot<'a>(gate: &'a Gate, name: &str) -> Option<(&'a Channel, &'a Telegram)> {
    bots(gate).find(|(channel, _)| channel.name() == name)
}

async fn set_up(gate: Arc<Gate>, name: String) -> Option<()> {
    let (channel, bot) = bot(&gate, &name)?;
    let Some(secret) = &bot.webhook_secret else {
        let lane = Lane::Poll(name.clone());
        loop {
            let kept = gate.store.keep_job(&lane.to_string(), &lane).await.inspect_err(warn_of_outage);
            tokio::time::sleep(if kept.is_ok() { KEEP_INTERVAL } else { Duration::from_secs(1) }).await;
        }
    };
    let webhook = json!({ "url": format!("{}/telegram/updates", gate.public_url), "secret_token": secret, "allowed_updates": WANTED });
    let mut failures = 0;
    while let Err(fault) = bot.call("setWebhook", webhook.clone()).await {
        rest(&gate, Side::Listening.fail(&gate, channel, &fault, failures).await.to_duration()).await;
        failures += 1;
    }
    Side::Listening.recover(&gate, channel).await;
    Some(())
}

pub async fn receive(
    State(App { gate, .. }): State<App>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let given = headers.get("x-telegram-bot-api-secret-token").map_or(&[][..], |value| value.as_bytes());
    let is_given = |secret: &String| equal_in_constant_time(given, secret);
    let Some((channel, _)) = bots(&gate).find(|(_, bot)| bot.webhook_secret.as_ref().is_some_and(is_given)) else {
        return (StatusCode::UNAUTHORIZED, "This call does not carry a channel's webhook secret.");
    };
    let Ok(update) = serde_json::from_slice::<Value>(&body) else {
        return (StatusCode::BAD_REQUEST, "The body is not JSON.");
    };
    let (own, name) = (gate.clone(), channel.name().to_owned());
    let handled = gate.tasks.spawn(async move {
        let (channel, bot) = bot(&own, &name)?;
        updates::handle(&own, channel, bot, &update).await;
        Some(())
    });
    (if handled.await.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, "")
}

/// Polls for as long as this node runs and the lease is surely its own.
pub async fn poll(gate: &Arc<Gate>, name: &str, holding: Holding) {
    let polled = bot(gate, name).filter(|(_, bot)| bot.webhook_secret.is_none());
    if let Some((channel, bot)) = polled {
        let is_held = holding.liveness();
        tokio::select! {
            () = async { while is_held() && rest(gate, LEASE_CHECK).await {} } => {}
            () = keep_polling(gate, channel, bot) => {}
        }
    }
    let _ =
        gate.store.release_if_leased(&holding.lease, polled.map(|_| Period::ZERO)).await.inspect_err(warn_of_outage);
}

async fn keep_polling(gate: &Arc<Gate>, channel: &Channel, bot: &Telegram) {
    let (mut failures, mut offset) = (0, None);
    loop {
        let Err::<(), _>(fault) = poll_until_fault(gate, channel, bot, &mut offset, &mut failures).await else {
            continue;
        };
        tokio::time::sleep(Side::Listening.fail(gate, channel, &fault, failures).await.to_duration()).await;
        failures += 1;
    }
}

async fn poll_until_fault(
    gate: &Arc<Gate>,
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
            Side::Listening.recover(gate, channel).await;
        } else {
            *failures = 0;
        }
        let updates = updates.as_array().map_or(&[][..], Vec::as_slice);
        for update in updates {
            updates::handle(gate, channel, bot, update).await;
        }
        // The next poll confirms these. An offset is not kept beyond that, since ids start anew after an idle week.
        *offset = updates.last().and_then(|update| update["update_id"].as_i64()?.checked_add(1));
        wait = LONG_POLL;
        if updates.is_empty() {
            tokio::time::sleep_until(asked + SHORTEST_POLL).await;
        }
    }
}
