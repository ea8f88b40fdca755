//! Socket Mode, for a gate that Slack cannot reach. Each node keeps a connection of its own, and any may get a click.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{SinkExt, StreamExt, stream::FuturesUnordered};
use reqwest::{StatusCode, Upgraded, header};
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        protocol::Role,
        {self},
    },
};

use super::{Slack, interactions, text};
use crate::{
    channel::{Channel, Context},
    fault::Fault,
    trouble::Side,
};

const PING_INTERVAL: Duration = Duration::from_secs(10);
/// A connection that has been silent this long, pings and all, is dead.
const SILENCE: Duration = Duration::from_secs(30);
/// Between the starts of two connections, so that a server that hangs up at once is not hammered.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);

/// The first channel of each app listens for all that share it.
pub async fn keep_connected(context: &Context, channel: &Channel, slack: &Slack) {
    let sharing = context.channels.of::<Slack>().filter(|(_, other)| other.app_token == slack.app_token);
    let names: Vec<_> = sharing.map(|(channel, _)| channel.name().to_owned()).collect();
    let Some(token) = slack.app_token.as_ref().filter(|_| names.first() == Some(&slack.name)) else { return };
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let listened =
            async { listen(context, channel, &names, connect(slack, token).await?, &mut failures).await }.await;
        if let Err(fault) = listened {
            context.rest(Side::Listening.fail(&context.gate, channel, &fault, failures).await.to_duration()).await;
            failures += 1;
        }
        tokio::time::sleep_until(started + SHORTEST_ROUND).await;
    }
}

/// Upgrades a call of the HTTP client's, so that the socket has the same TLS settings as every other call.
async fn connect(slack: &Slack, token: &str) -> Result<WebSocketStream<Upgraded>, Fault> {
    let opened = slack.api.ask("apps.connections.open", token, &[]).await?;
    let call = slack.api.client.get(text(&opened["url"]).replacen("ws", "http", 1));
    let call = call.header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "websocket");
    let call = call.header(header::SEC_WEBSOCKET_KEY, STANDARD.encode(rand::random::<[u8; 16]>()));
    let response = call.header(header::SEC_WEBSOCKET_VERSION, "13").send().await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(Fault::Down(format!("Slack answered the socket with {}.", response.status())));
    }
    Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, None).await)
}

/// Ends well if Slack asks for a new connection.
async fn listen(
    context: &Context,
    channel: &Channel,
    names: &[String],
    mut socket: WebSocketStream<Upgraded>,
    failures: &mut u32,
) -> Result<(), Fault> {
    let cut = |error: tungstenite::Error| Fault::Down(format!("The socket was cut: {error}."));
    let (mut answers, mut heard) = (FuturesUnordered::new(), Instant::now());
    let mut pings = tokio::time::interval_at(heard + PING_INTERVAL, PING_INTERVAL);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(acknowledgement) = answers.next() => socket.send(acknowledgement).await.map_err(cut)?,
            _ = pings.tick() => {
                if heard.elapsed() > SILENCE {
                    return Err(Fault::Down("The socket has gone silent.".into()));
                }
                socket.send(Message::Ping(Default::default())).await.map_err(cut)?;
            }
            message = socket.next() => {
                let message = message.ok_or(tungstenite::Error::ConnectionClosed).flatten().map_err(cut)?;
                heard = Instant::now();
                let envelope: Value = serde_json::from_slice(&message.into_data()).unwrap_or_default();
                match text(&envelope["type"]) {
                    "hello" => {
                        *failures = 0;
                        Side::Listening.recover(&context.gate, channel).await;
                    }
                    "disconnect" => break,
                    _ if envelope["envelope_id"].is_string() => answers.push(acknowledge(context, names, envelope)),
                    _ => {}
                }
            }
        }
    }
    while let Some(acknowledgement) = answers.next().await {
        let _ = socket.send(acknowledgement).await;
    }
    Ok(())
}

async fn acknowledge(context: &Context, names: &[String], envelope: Value) -> Message {
    let mut acknowledgement = json!({ "envelope_id": envelope["envelope_id"] });
    if envelope["type"] == "interactive"
        && let Some(payload) = interactions::answer(context, names, &envelope["payload"]).await
    {
        acknowledgement["payload"] = payload;
    }
    Message::text(acknowledgement.to_string())
}
