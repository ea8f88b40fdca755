//! A channel's jobs. Each draws from the request as it is at that moment, so a late or repeated one does no harm.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    cards::{CardState, Occasion},
    change::Lane,
    delivery::back_off,
    id::RequestId,
    lifecycle::GIVE_UP_AFTER,
    request::{Request, State},
};
use visto_gate::{Gate, Holding, Job, PostRecord, Snapshot, Worker, pause_after};

use crate::{
    channel::{Channel, Channels, Context, Place},
    draw::Extent,
    fault::Fault,
    group,
    notice::Notice,
    round::Round,
    stray,
    trouble::Side,
};

/// A job of a channel that this node does not know is left this often for another node, as during a deploy.
const TRIES_WITHOUT_CHANNEL: u32 = 8;

const LEASE_CHECK: Duration = Duration::from_millis(250);

#[async_trait]
impl Worker for Channels {
    /// Chat services want one call at a time, and readers want the cards in order.
    fn concurrency(&self, _: &Lane) -> usize {
        1
    }

    /// It ends or postpones its own jobs, and never has a request set aside.
    async fn work(self: Arc<Self>, gate: &Arc<Gate>, lane: &Lane, job: &Job, holding: Holding) -> Result<(), Refusal> {
        let (Lane::Cards(name) | Lane::Poll(name)) = lane else { return Ok(()) };
        let context = Context { gate: gate.clone(), channels: self };
        let again_in = match (lane, context.channels.get(name)) {
            (Lane::Poll(_), Some(channel)) => poll(&context, channel, &holding).await,
            (Lane::Poll(_), None) => None,
            (_, Some(channel)) => attempt(&context, channel, job, &holding).await,
            (_, None) => (job.attempts < TRIES_WITHOUT_CHANNEL).then(|| back_off(job.attempts, gate.entropy(), None)),
        };
        gate.cards().release(&job.lease, again_in).await;
        Ok(())
    }
}

/// Polls for as long as this node runs and the lease is surely its own. Gives when the job is to run again, if at all.
async fn poll(context: &Context, channel: &Channel, holding: &Holding) -> Option<Period> {
    let is_held = holding.liveness();
    tokio::select! {
        () = async { while is_held() && context.rest(LEASE_CHECK).await {} } => Some(Period::ZERO),
        () = channel.service.poll(context, channel) => None,
    }
}

/// Gives when the job is to run again, if at all.
async fn attempt(context: &Context, channel: &Channel, job: &Job, holding: &Holding) -> Option<Period> {
    let gate = &context.gate;
    let Ok(trouble) = Side::Posting.trouble(gate, channel).await else { return pause_after(Code::Unavailable) };
    if let Some(trouble) = trouble.as_ref().filter(|trouble| trouble.paused_for > Period::ZERO) {
        return Some(trouble.paused_for);
    }
    let mut round = Round { context, channel, holding, has_reached: false, has_complained: false };
    let is_group = job.lease.job == group::job(channel);
    let done = if is_group { group::send(&mut round).await } else { round.serve(job).await.map(|()| None) };
    match done {
        Ok(again_in) => {
            if trouble.is_some() && round.has_reached && !round.has_complained {
                Side::Posting.recover(gate, channel).await;
            }
            again_in
        }
        Err(Fault::Gate(refusal)) => pause_after(refusal.code),
        Err(Fault::Interrupted) => Some(Period::ZERO),
        Err(fault) => {
            let pause = Side::Posting.fail(gate, channel, &fault, trouble.map_or(0, |trouble| trouble.failures)).await;
            let is_hopeless = job.first_attempt_at + GIVE_UP_AFTER < Timestamp::from(jiff::Timestamp::now());
            // The others go first after the pause, in case the fault lies with this one message.
            (is_group || !is_hopeless).then_some(Period(pause.0 + 100))
        }
    }
}

impl Round<'_> {
    async fn serve(&mut self, job: &Job) -> Result<(), Fault> {
        let mut told = self.context.gate.cards().posts(&job.request, self.channel.name()).await?;
        told.extend(stray::of(job, &told));
        for told in &told {
            self.follow(told).await?;
        }
        match job.payload.as_ref().and_then(|payload| Occasion::parse(str::from_utf8(payload).ok()?)) {
            Some(occasion) => self.announce(&job.request, occasion, &told).await,
            None => Ok(()),
        }
    }

    async fn follow(&mut self, told: &PostRecord) -> Result<(), Fault> {
        let (context, channel, gate) = (self.context, self.channel, &*self.context.gate);
        let Some(message) = told.message.as_deref().filter(|message| told.occasion.is_card() && !message.is_empty())
        else {
            return Ok(());
        };
        let state_of = |request: &Request| CardState::of(request).name_for(told.occasion.revision);
        if told.card_state == state_of(&gate.current(&told.request).await?.request) {
            return Ok(());
        }
        self.take_turn(&told.recipient).await?;
        let request = gate.current(&told.request).await?.request;
        // A card must lose its buttons even if its revision can no longer be read.
        let revision = match gate.revision(&request, told.occasion.revision).await {
            Err(refusal) if refusal.code == Code::Corrupt => None,
            revision => revision?,
        };
        let sealed = revision.as_ref().map(|revision| revision.sealed());
        for extent in [told.extent.parse().unwrap_or(Extent::Link), Extent::Link] {
            let notice = Notice::card(context, channel, &request, told.occasion, sealed, extent);
            match channel.service.redraw(message, &notice).await {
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
        Ok(gate
            .cards()
            .save_post(channel.name(), &PostRecord { card_state: state_of(&request), ..told.clone() })
            .await?)
    }

    fn is_wanted(&self, occasion: Occasion, request: &Request) -> bool {
        occasion.stands(request) || (self.channel.service.is_chat() && occasion.is_worth_a_card(request))
    }

    async fn announce(&mut self, id: &RequestId, occasion: Occasion, earlier: &[PostRecord]) -> Result<(), Fault> {
        let (channel, gate) = (self.channel, &*self.context.gate);
        let Snapshot { request, now, .. } = gate.current(id).await?;
        if !self.is_wanted(occasion, &request) {
            return Ok(());
        }
        let mut recipients = channel.service.places().to_vec();
        if recipients.is_empty() {
            let people = gate.people().await?;
            let concerned = people.iter().filter(|person| occasion.concerns(&request, person, now));
            recipients.extend(concerned.map(|person| person.name().to_owned()));
        }
        let begun: Vec<_> =
            earlier.iter().filter(|told| told.occasion == occasion).map(|told| &told.recipient).collect();
        let blank = |recipient: String| PostRecord {
            request: id.clone(),
            occasion,
            recipient,
            message: None,
            extent: String::new(),
            card_state: String::new(),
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
            let is_its_card = |card: &&PostRecord| {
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

    /// Posts one message, beside the recipient's `card` or in the request's thread if it can.
    async fn tell(&mut self, told: PostRecord, address: &str, card: Option<String>) -> Result<(), Fault> {
        let (context, channel, gate) = (self.context, self.channel, &*self.context.gate);
        let (occasion, service) = (told.occasion, &*channel.service);
        self.take_turn(&told.recipient).await?;
        let request = gate.current(&told.request).await?.request;
        if !self.is_wanted(occasion, &request) {
            return Ok(());
        }
        let draw = |extent| match occasion.is_card() {
            true => Notice::card(context, channel, &request, occasion, Some(request.sealed()), extent),
            false => Notice::nudge(context, channel, &request, occasion),
        };
        let thread = request.cards.thread.as_ref().and_then(|thread| service.thread_start(thread));
        let (beside, key) =
            (card.or(thread), format!("{} {} {occasion} {}", request.id, channel.name(), told.recipient));
        let mut place = Place { address, beside: beside.as_deref(), key: &key };
        let mut is_whole = occasion.is_card() && channel.shows(&request) && service.fits(&draw(Extent::Whole));
        let (extent, posted) = loop {
            let extent = match () {
                () if !channel.shows(&request) => Extent::Link,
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
        let told = PostRecord {
            message,
            extent: extent.to_string(),
            card_state: CardState::of(&request).name_for(occasion.revision),
            ..told
        };
        // Only this worker knows of the message, and without the row it would be posted again.
        loop {
            match gate.cards().save_post(channel.name(), &told).await {
                Err(refusal)
                    if refusal.code == Code::Unavailable && context.rest(Period::seconds(1).to_duration()).await => {}
                saved => return Ok(saved?),
            }
        }
    }

    /// Whether the reader has every file of the revision at hand.
    async fn has_files_at(&mut self, place: Place<'_>, request: &Request) -> Result<bool, Fault> {
        let (service, files) = (&self.channel.service, &request.sealed().files);
        if files.is_empty() || !service.is_chat() || request.state != State::Pending {
            return Ok(true);
        }
        match service.upload(&self.context.gate, place, files).await {
            Err(fault @ (Fault::Down(_) | Fault::NoPlace(_) | Fault::Refused(_))) => {
                self.complain(fault).await;
                Ok(false)
            }
            uploaded => uploaded,
        }
    }
}
