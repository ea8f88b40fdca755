//! A channel's jobs. Each draws from the request as it is at that moment, so a late or repeated one does no harm.

use governor::clock::Clock;
use visto_core::{
    Code, Period, Timestamp,
    cards::{Face, Occasion},
    delivery::back_off,
    id::RequestId,
    lifecycle::{Command, GIVE_UP_AFTER},
    request::{Request, State},
};
use visto_store::{Job, Told};

use super::{
    Channel, Fault, Kind, Place, channel, group,
    notice::{Extent, Notice},
    rest, stray,
    trouble::Side,
};
use crate::{
    gate::{Gate, Snapshot, warn_of_outage},
    outbox::Holding,
};

/// A job of a channel that this node does not know is left this often for another node, as during a deploy.
const TRIES_WITHOUT_CHANNEL: u32 = 8;
/// For stored data that cannot be believed. The request's own jobs are not set aside, since its send may be sound.
const ASIDE: Period = Period::hours(1);

/// Works on a leased job of the channel `name`.
pub async fn work(gate: &Gate, name: &str, job: &Job, holding: Holding) {
    let again_in = match channel(gate, name) {
        Some(channel) => attempt(gate, channel, job, &holding).await,
        None => (job.attempts < TRIES_WITHOUT_CHANNEL).then(|| back_off(job.attempts, gate.entropy(), None)),
    };
    let _ = gate.store.release_if_leased(&job.lease, again_in).await.inspect_err(warn_of_outage);
}

/// Lets the core see that a reminder or an escalation is due. Its change ends the job, or sets it anew.
pub async fn remind(gate: &Gate, job: &Job, _holding: Holding) {
    let again_in = match gate.apply(&job.request, &Command::Tick).await {
        Ok(Snapshot { request, now, .. }) => request.cards.due_at().map(|due| due - now),
        Err(refusal) => after_refusal(refusal.code),
    };
    let _ = gate.store.release_if_leased(&job.lease, again_in).await.inspect_err(warn_of_outage);
}

fn after_refusal(code: Code) -> Option<Period> {
    match code {
        Code::Unavailable => Some(Period::seconds(1)),
        Code::Corrupt => Some(ASIDE),
        _ => None,
    }
}

/// Gives when the job is to run again, if at all.
async fn attempt(gate: &Gate, channel: &Channel, job: &Job, holding: &Holding) -> Option<Period> {
    let Ok(trouble) = Side::Posting.trouble(gate, channel).await else { return after_refusal(Code::Unavailable) };
    if let Some(trouble) = trouble.as_ref().filter(|trouble| trouble.paused_for > Period::ZERO) {
        return Some(trouble.paused_for);
    }
    let mut round = Round { gate, channel, holding, has_reached: false, has_complained: false };
    let is_group = job.lease.job == group::job(channel);
    let done = if is_group { group::send(&mut round).await } else { round.serve(job).await.map(|()| None) };
    match done {
        Ok(again_in) => {
            if trouble.is_some() && round.has_reached && !round.has_complained {
                Side::Posting.recover(gate, channel).await;
            }
            again_in
        }
        Err(Fault::Gate(refusal)) => after_refusal(refusal.code),
        Err(Fault::Interrupted) => Some(Period::ZERO),
        Err(fault) => {
            let pause = Side::Posting.fail(gate, channel, &fault, trouble.map_or(0, |trouble| trouble.failures)).await;
            let is_hopeless = job.first_attempt_at + GIVE_UP_AFTER < Timestamp::from(jiff::Timestamp::now());
            // The others go first after the pause, in case the fault lies with this one message.
            (is_group || !is_hopeless).then_some(Period(pause.0 + 100))
        }
    }
}

/// One run of one job.
pub(super) struct Round<'a> {
    pub gate: &'a Gate,
    pub channel: &'a Channel,
    holding: &'a Holding,
    has_reached: bool,
    has_complained: bool,
}

impl Round<'_> {
    async fn serve(&mut self, job: &Job) -> Result<(), Fault> {
        let mut told = self.gate.store.told(&job.request, self.channel.name()).await?;
        told.extend(stray::of(job, &told));
        for told in &told {
            self.follow(told).await?;
        }
        match job.payload.as_ref().and_then(|payload| Occasion::parse(str::from_utf8(payload).ok()?)) {
            Some(occasion) => self.announce(&job.request, occasion, &told).await,
            None => Ok(()),
        }
    }

    /// Waits until the recipient may be called again.
    pub async fn take_turn(&self, recipient: &String) -> Result<(), Fault> {
        let pace = &self.channel.pace;
        while let Err(refused) = pace.check_key(recipient)
            && rest(self.gate, refused.wait_time_from(pace.clock().now())).await
        {}
        if self.gate.stopping.is_cancelled() || !self.holding.liveness()() { Err(Fault::Interrupted) } else { Ok(()) }
    }

    async fn follow(&mut self, told: &Told) -> Result<(), Fault> {
        let Self { gate, channel, .. } = *self;
        let Some(message) = told.message.as_deref().filter(|message| told.occasion.is_card() && !message.is_empty())
        else {
            return Ok(());
        };
        let face_of = |request: &Request| Face::of(request).name_for(told.occasion.revision);
        if told.face == face_of(&gate.current(&told.request).await?.request) {
            return Ok(());
        }
        self.take_turn(&told.recipient).await?;
        let request = gate.current(&told.request).await?.request;
        // A card must lose its buttons even if its revision can no longer be read.
        let revision = match gate.store.revision(&request, told.occasion.revision).await {
            Err(visto_store::Error::Corrupt(_)) => None,
            revision => revision?,
        };
        let sealed = revision.as_ref().map(|revision| revision.sealed());
        for extent in [told.extent.parse().unwrap_or(Extent::Link), Extent::Link] {
            let notice = Notice::card(gate, channel, &request, told.occasion, sealed, extent);
            match channel.service().redraw(message, &notice).await {
                Ok(()) => {
                    self.has_reached = true;
                    break;
                }
                // Most often, somebody has deleted the message.
                Err(fault @ (Fault::Refused(_) | Fault::NoPlace(_))) => {
                    tracing::info!(channel = channel.name(), request = %request.id, "a card was not redrawn: {}", channel.describe(&fault));
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(gate.store.save_told(channel.name(), &Told { face: face_of(&request), ..told.clone() }).await?)
    }

    fn is_wanted(&self, occasion: Occasion, request: &Request) -> bool {
        occasion.stands(request) || (self.channel.service().is_chat() && occasion.is_worth_a_card(request))
    }

    async fn announce(&mut self, id: &RequestId, occasion: Occasion, earlier: &[Told]) -> Result<(), Fault> {
        let Self { gate, channel, .. } = *self;
        let Snapshot { request, now, .. } = gate.current(id).await?;
        if !self.is_wanted(occasion, &request) {
            return Ok(());
        }
        let mut recipients = channel.to.clone();
        if recipients.is_empty() {
            let people = gate.store.people().await?;
            let concerned = people.iter().filter(|person| occasion.concerns(&request, person, now));
            recipients.extend(concerned.map(|person| person.name().to_owned()));
        }
        let begun: Vec<_> =
            earlier.iter().filter(|told| told.occasion == occasion).map(|told| &told.recipient).collect();
        let blank = |recipient: String| Told {
            request: id.clone(),
            occasion,
            recipient,
            message: None,
            extent: String::new(),
            face: String::new(),
        };
        let untold: Vec<_> =
            recipients.into_iter().filter(|recipient| !begun.contains(&recipient)).map(blank).collect();
        if begun.is_empty() && !untold.is_empty() && group::is_burst(gate, channel).await? {
            return group::hold(gate, channel, &untold).await;
        }

        let mut has_anyone = !begun.is_empty();
        for told in untold {
            let Some(address) = self.address_of(&told.recipient).await? else { continue };
            has_anyone = true;
            let is_its_card = |card: &&Told| {
                card.occasion.is_card()
                    && card.occasion.revision == occasion.revision
                    && card.recipient == told.recipient
            };
            let card = earlier.iter().find(is_its_card).and_then(|card| card.message.clone());
            self.tell(told, &address, card.filter(|message| !message.is_empty())).await?;
        }
        if !has_anyone && occasion.stands(&request) {
            self.complain(Fault::NoPlace("Nobody who may decide a request could be reached here.".into())).await;
        }
        Ok(())
    }

    /// A recipient is one of the channel's own addresses, or else a person's email.
    pub async fn address_of(&self, recipient: &String) -> Result<Option<String>, Fault> {
        let store = &self.gate.store;
        if !self.channel.to.is_empty() {
            return Ok(self.channel.to.contains(recipient).then(|| recipient.clone()));
        }
        let Some(person) = store.person(recipient).await? else { return Ok(None) };
        match self.channel.service().address_of(&person, store).await {
            Err(Fault::NoPlace(_) | Fault::Refused(_)) => Ok(None),
            address => address,
        }
    }

    /// Posts one message, beside the recipient's `card` or in the request's thread if it can.
    async fn tell(&mut self, told: Told, address: &str, card: Option<String>) -> Result<(), Fault> {
        let (Self { gate, channel, .. }, occasion) = (&*self, told.occasion);
        let (gate, channel, service) = (*gate, *channel, channel.service());
        self.take_turn(&told.recipient).await?;
        let request = gate.current(&told.request).await?.request;
        if !self.is_wanted(occasion, &request) {
            return Ok(());
        }
        let draw = |extent| match occasion.is_card() {
            true => Notice::card(gate, channel, &request, occasion, Some(request.sealed()), extent),
            false => Notice::nudge(gate, channel, &request, occasion.reason),
        };
        let thread = match (&channel.kind, &request.cards.thread) {
            (Kind::Slack(slack), Some(thread)) => slack.allowed(thread),
            _ => None,
        };
        let (beside, key) =
            (card.or(thread), format!("{} {} {occasion} {}", request.id, channel.name(), told.recipient));
        let mut place = Place { address, beside: beside.as_deref(), key: &key };
        let mut is_whole = occasion.is_card() && channel.show_content && service.fits(&draw(Extent::Whole));
        let (extent, posted) = loop {
            let extent = match () {
                () if !channel.show_content => Extent::Link,
                () if !is_whole => Extent::Title,
                () if self.has_files_at(place, &request).await? => Extent::Whole,
                () => Extent::WithoutFiles,
            };
            match service.post(place, &draw(extent)).await {
                Err(Fault::NoPlace(_) | Fault::Refused(_)) if place.beside.is_some() => place.beside = None,
                Err(Fault::Refused(_)) if is_whole => is_whole = false,
                posted => break (extent, posted),
            }
        };
        let message = self.accept(&told.recipient, posted).await?.filter(|_| service.is_chat()).or(Some(String::new()));
        let told =
            Told { message, extent: extent.to_string(), face: Face::of(&request).name_for(occasion.revision), ..told };
        // Only this worker knows of the message, and without the row it would be posted again.
        loop {
            match gate.store.save_told(channel.name(), &told).await {
                Err(visto_store::Error::Unavailable(_)) if rest(gate, Period::seconds(1).to_duration()).await => {}
                saved => return Ok(saved?),
            }
        }
    }

    /// Whether the reader has every file of the revision at hand.
    async fn has_files_at(&mut self, place: Place<'_>, request: &Request) -> Result<bool, Fault> {
        let (service, files) = (self.channel.service(), &request.sealed().files);
        if files.is_empty() || !service.is_chat() || request.state != State::Pending {
            return Ok(true);
        }
        match service.upload(place, files, &self.gate.store).await {
            Err(fault @ (Fault::Down(_) | Fault::NoPlace(_) | Fault::Refused(_))) => {
                self.complain(fault).await;
                Ok(false)
            }
            uploaded => uploaded,
        }
    }

    /// Shows what went wrong for good, without keeping the job from its end.
    async fn complain(&mut self, fault: Fault) {
        self.has_complained = true;
        Side::Posting.complain(self.gate, self.channel, &fault).await;
    }

    /// Gives the posted message, or nothing if it is given up on. The channel's own address is never given up on.
    pub async fn accept(&mut self, recipient: &str, posted: Result<String, Fault>) -> Result<Option<String>, Fault> {
        match posted {
            Ok(message) => {
                self.has_reached = true;
                Ok(Some(message))
            }
            Err(fault @ Fault::NoPlace(_)) if !self.channel.to.is_empty() => Err(fault),
            Err(fault @ (Fault::NoPlace(_) | Fault::Refused(_))) => {
                self.complain(Fault::Refused(format!("{recipient} was not reached. {fault}"))).await;
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }
}
