//! The configured channels, and the one trait that their services implement.

mod pace;
mod registry;
mod service;
mod table;
mod tenancy;
mod thread;

use std::{any::Any, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;
use visto_core::{Period, notify::ChannelScopes, request::Request, tenant::Tenant};
use visto_gate::{Gate, Mask};
use visto_locale::Language;

use self::pace::Pace;
pub use self::{
    registry::Services,
    service::{Kind, LinkHint, Place, Presser, Service},
    table::{Mistake, Table},
    thread::{parse_thread, thread_text},
};
use crate::{fault::Fault, notice::brief};

/// For one call to a service.
pub const TIMEOUT: Period = Period::seconds(10);

pub struct Channel {
    pub scopes: ChannelScopes,
    show_content: bool,
    pub language: Language,
    pub kind: Kind,
    pub service: Box<dyn Service>,
    pub(crate) pace: Arc<Pace>,
    mask: Mask,
    /// Absent for the operator's.
    pub(crate) tenant: Option<Tenant>,
}

impl Channel {
    pub fn name(&self) -> &str {
        &self.scopes.name
    }

    /// Whether its messages may hold anything of this request's content.
    pub(crate) fn shows(&self, request: &Request) -> bool {
        self.show_content && !self.withholds(request)
    }

    /// Whether only its scope keeps a request's content from this channel. A direct one tells only those who may decide.
    pub(crate) fn withholds(&self, request: &Request) -> bool {
        let (scope, is_shared) = (request.scope.as_ref(), !self.service.places().is_empty());
        self.show_content && is_shared && scope.is_some() && !self.scopes.names(scope)
    }

    /// Its service, if that is an `S`.
    pub fn service_as<S: Any>(&self) -> Option<&S> {
        (&*self.service as &dyn Any).downcast_ref()
    }

    /// Tries its credentials and its place, and posts nothing. Gives what it found.
    pub async fn check(&self) -> Result<String, String> {
        self.service.check().await.map_err(|fault| self.describe(&fault))
    }

    /// Services and proxies echo what they were sent, so every fault is masked before it is logged or stored.
    pub fn describe(&self, fault: &Fault) -> String {
        brief(&self.mask.text(fault.to_string()), 400)
    }
}

/// The channels of one reading of the configuration, or of one tenant's settings.
pub struct Channels {
    all: Vec<Channel>,
    pub services: Services,
    /// Where people reach the gate.
    pub public_url: String,
    stopping: CancellationToken,
    pub tenant: Option<Tenant>,
}

impl Channels {
    pub fn new(all: Vec<Channel>, services: Services, public_url: String) -> Self {
        Self { all, services, public_url, stopping: CancellationToken::new(), tenant: None }
    }

    /// Goes on counting the calls of the channels that these replace, where the limit is the same.
    pub fn keep_pace_of(&mut self, earlier: &Self) {
        for channel in &mut self.all {
            if let Some(old) = earlier.get(channel.name()).filter(|old| old.pace.is_like(&channel.pace)) {
                channel.pace = old.pace.clone();
            }
        }
    }

    pub fn all(&self) -> &[Channel] {
        &self.all
    }

    pub fn get(&self, name: &str) -> Option<&Channel> {
        self.all.iter().find(|channel| channel.name() == name)
    }

    /// Those whose service is an `S`.
    pub fn of<S: Any>(&self) -> impl Iterator<Item = (&Channel, &S)> {
        self.all.iter().filter_map(|channel| Some((channel, channel.service_as()?)))
    }

    /// Ends the listening, and has each job let go of its work at the next message.
    pub fn stop(&self) {
        self.stopping.cancel();
    }
}

/// What a service's routes and listeners work with.
#[derive(Clone)]
pub struct Context {
    pub gate: Arc<Gate>,
    pub channels: Arc<Channels>,
}

impl Context {
    /// Starts to listen for the presses that do not arrive at a route.
    pub fn start(&self) {
        for index in 0..self.channels.all.len() {
            let context = self.clone();
            tokio::spawn(self.channels.stopping.clone().run_until_cancelled_owned(async move {
                let channel = &context.channels.all[index];
                channel.service.listen(&context, channel).await;
            }));
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.channels.stopping.is_cancelled()
    }

    /// Gives whether the channels are still running afterwards.
    pub async fn rest(&self, length: Duration) -> bool {
        self.channels.stopping.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }

    /// Has one node at a time run the service's [`Service::poll`]. It never ends, because a node that does not know
    /// the channel ends the job, and those that do must put it back.
    pub async fn keep_polled(&self, channel: &Channel) {
        // A tenant's channels listen on one node only.
        if channel.tenant.is_some() {
            return channel.service.poll(self, channel).await;
        }
        loop {
            let kept = self.gate.cards().keep_poll_job(channel.name()).await;
            tokio::time::sleep(Duration::from_secs(if kept.is_ok() { 30 } else { 1 })).await;
        }
    }
}
