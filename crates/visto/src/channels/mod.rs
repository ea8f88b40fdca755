//! Shows requests where people already are, and takes their presses.
//!
//! The core says who is told and when. A job draws a [`Notice`] from the sealed revision, and a [`Service`] puts it
//! into its own markup, so a new kind of channel is one more service. No channel is ever waited for by a proposal, a
//! decision or a send.

mod email;
mod group;
mod notice;
mod press;
mod slack;
mod stray;
pub mod telegram;
mod trouble;
mod work;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use axum::{Router, routing::post};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use url::Url;
use visto_core::{Period, Refusal, authority::Person, cards::Reach, revision::FileInfo};
use visto_store::Store;

use self::notice::Notice;
pub use self::{
    email::Email,
    slack::{Api as SlackApi, Slack},
    telegram::Telegram,
    trouble::{Failing, failing},
    work::{remind, work},
};
use crate::{
    delivery::{self, Mask},
    gate::{Gate, refuse},
    language::Language,
    server::App,
};

pub const TIMEOUT: Period = Period::seconds(10);
/// A card is posted, and then redrawn about twice.
const CALLS_PER_CARD: NonZeroU32 = NonZeroU32::MIN.saturating_add(2);
const CALLS_AT_ONCE: NonZeroU32 = NonZeroU32::MIN.saturating_add(9);

pub struct Channel {
    pub reach: Reach,
    /// Where it posts. With none, it tells each of the people who may decide.
    pub to: Vec<String>,
    pub show_content: bool,
    pub language: Language,
    pub cards_per_minute: NonZeroU32,
    pub kind: Kind,
    pub mask: Mask,
    /// By recipient.
    pub pace: DefaultKeyedRateLimiter<String>,
}

pub enum Kind {
    Slack(Slack),
    Telegram(Telegram),
    Email(Email),
}

impl Channel {
    pub fn pace_for(cards_per_minute: NonZeroU32) -> DefaultKeyedRateLimiter<String> {
        RateLimiter::keyed(
            Quota::per_minute(cards_per_minute.saturating_mul(CALLS_PER_CARD)).allow_burst(CALLS_AT_ONCE),
        )
    }

    pub fn name(&self) -> &str {
        &self.reach.channel
    }

    /// Tries its credentials and its place, and posts nothing. Gives what it found.
    pub async fn check(&self) -> Result<String, String> {
        self.service().check(self.to.first().map(String::as_str)).await.map_err(|fault| self.describe(&fault))
    }

    /// Whether the gate has to reach the service in order to get presses.
    fn listens(&self) -> bool {
        matches!(self.kind, Kind::Slack(Slack { app_token: Some(_), .. }) | Kind::Telegram(_))
    }

    fn service(&self) -> &dyn Service {
        match &self.kind {
            Kind::Slack(slack) => slack,
            Kind::Telegram(telegram) => telegram,
            Kind::Email(email) => email,
        }
    }

    /// Services and proxies echo what they were sent, so every fault is masked before it is logged or stored.
    fn describe(&self, fault: &Fault) -> String {
        notice::brief(&self.mask.text(fault.to_string()), 400)
    }
}

#[async_trait]
trait Service: Send + Sync {
    /// Whether its messages have buttons and can be redrawn.
    fn is_chat(&self) -> bool {
        true
    }

    /// Whether it can show all of this, with room left for the outcome.
    fn fits(&self, notice: &Notice) -> bool;

    /// Where this person is reached alone, if anywhere.
    async fn address_of(&self, person: &Person, store: &Store) -> Result<Option<String>, Fault>;

    /// Gives its name for the message.
    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault>;

    async fn redraw(&self, _message: &str, _notice: &Notice) -> Result<(), Fault> {
        Ok(())
    }

    /// Gives whether the files are now there for the reader to open.
    async fn upload(&self, _place: Place<'_>, _files: &[FileInfo], _store: &Store) -> Result<bool, Fault> {
        Ok(false)
    }

    async fn check(&self, address: Option<&str>) -> Result<String, Fault>;
}

#[derive(Clone, Copy)]
struct Place<'a> {
    address: &'a str,
    /// An earlier message, in whose thread this one goes.
    beside: Option<&'a str>,
    /// The same for each try at one message, and for no other.
    key: &'a str,
}

/// Why a message did not go out.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("The service asks for a pause of {0}.")]
    Busy(Period),
    /// No message would have got through.
    #[error("{0}")]
    Down(String),
    /// None would have got through to this address.
    #[error("{0}")]
    NoPlace(String),
    /// The service will never take this one.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Gate(#[from] Refusal),
    #[error("This node is stopping, or its lease has lapsed.")]
    Interrupted,
}

impl Fault {
    fn busy(retry_after: Option<Period>) -> Self {
        Self::Busy(retry_after.unwrap_or(Period::seconds(30)).clamp(Period::seconds(1), Period::hours(24)))
    }
}

impl From<visto_store::Error> for Fault {
    fn from(error: visto_store::Error) -> Self {
        Self::Gate(refuse(error))
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Down(delivery::describe(error))
    }
}

fn client(api_url: &Url) -> reqwest::Result<reqwest::Client> {
    let builder = delivery::http_client().timeout(TIMEOUT.to_duration());
    // Loading the system's certificates takes time and memory that plain HTTP has no use for.
    if api_url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build()
}

fn channel<'a>(gate: &'a Gate, name: &str) -> Option<&'a Channel> {
    gate.channels.iter().find(|channel| channel.name() == name)
}

/// Gives whether the gate is still running afterwards.
async fn rest(gate: &Gate, length: Duration) -> bool {
    gate.stopping.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
}

/// Where presses arrive. Each route checks a secret of its service's before it reads anything.
pub fn router() -> Router<App> {
    Router::new().route("/slack/interactions", post(slack::receive)).route("/telegram/updates", post(telegram::receive))
}

/// Starts to listen for the presses that do not arrive at a route.
pub fn start(gate: &Arc<Gate>) {
    slack::start(gate);
    telegram::start(gate);
}
