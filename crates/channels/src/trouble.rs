//! How each channel is doing. It is kept in the database, so every node honours a pause and every inbox shows a fault.

use visto_core::{Period, Refusal, Timestamp, authority::Person, delivery::back_off, tenant::unqualified, words};
use visto_gate::{Edition, Gate, Trouble};

use crate::{
    channel::{Channel, Channels},
    fault::Fault,
};

/// Keeps the back-off under a minute, so that a mended channel is soon at work again.
pub(crate) const MOST_FAILURES: u32 = 6;

words! {
    pub enum Side {
        Posting = "posting",
        /// For presses, by Socket Mode or from Telegram.
        Listening = "listening",
    }
}

impl Side {
    pub(crate) async fn trouble(self, gate: &Gate, channel: &Channel) -> Result<Option<Trouble>, Refusal> {
        let troubles = gate.cards().troubles(&[channel.name()]).await?;
        Ok(troubles.into_iter().find(|trouble| trouble.side == self.as_str()))
    }

    /// Gives how long to wait, after so many `failures` before this one.
    pub(crate) async fn fail(self, gate: &Gate, channel: &Channel, fault: &Fault, failures: u32) -> Period {
        let (pause, fault) = match fault {
            Fault::Busy(pause) => (*pause, None),
            fault => (back_off(failures.saturating_add(1).min(MOST_FAILURES), gate.entropy(), None), Some(fault)),
        };
        self.note(gate, channel, fault, if self == Self::Posting { pause } else { Period::ZERO }).await;
        pause
    }

    /// Shows a fault that is no reason to pause.
    pub(crate) async fn complain(self, gate: &Gate, channel: &Channel, fault: &Fault) {
        self.note(gate, channel, Some(fault), Period::ZERO).await;
    }

    pub(crate) async fn recover(self, gate: &Gate, channel: &Channel) {
        gate.cards().end_trouble(channel.name(), self.as_str()).await;
    }

    async fn note(self, gate: &Gate, channel: &Channel, fault: Option<&Fault>, pause: Period) {
        let error = fault.map(|fault| channel.describe(fault));
        error.iter().for_each(|error| tracing::warn!(channel = channel.name(), side = %self, "{error}"));
        gate.cards().note_trouble(channel.name(), self.as_str(), error.as_deref(), pause).await;
    }
}

pub struct Failing {
    pub channel: String,
    pub side: String,
    pub since: Timestamp,
    pub error: String,
}

impl Channels {
    /// The failing channels that this person relies on, their own tenants' included. An administrator relies on all.
    pub async fn failing(&self, gate: &Gate, person: &Person) -> Result<Vec<Failing>, Refusal> {
        let scopes: Vec<_> = person.grants.iter().filter_map(|grant| grant.scope.as_ref()).collect();
        let mut failing = self.failing_under(gate, &gate.catalog(), person).await?;
        for catalog in gate.catalogs_in(&scopes).await? {
            if let Some(channels) = Self::of_tenant(&catalog) {
                failing.extend(channels.failing_under(gate, &catalog, person).await?);
            }
        }
        Ok(failing)
    }

    async fn failing_under(&self, gate: &Gate, catalog: &Edition, person: &Person) -> Result<Vec<Failing>, Refusal> {
        let relies_on = |name: &str| {
            let mut actions = catalog.all_settings().into_iter().filter(|action| action.concerns(person));
            person.admin || actions.any(|action| action.notify.every_channel().any(|used| used == name))
        };
        let is_shown = |trouble: &Trouble| {
            let has_side = |channel: &Channel| trouble.side == Side::Posting.as_str() || channel.service.listens();
            self.get(&trouble.channel).is_some_and(has_side) && relies_on(unqualified(&trouble.channel).0)
        };
        let failing = |Trouble { channel, side, since, error, .. }| {
            Some(Failing { channel: unqualified(&channel).0.into(), side, since, error: error? })
        };
        let names: Vec<_> = self.all().iter().map(Channel::name).collect();
        Ok(gate.cards().troubles(&names).await?.into_iter().filter(is_shown).filter_map(failing).collect())
    }
}
