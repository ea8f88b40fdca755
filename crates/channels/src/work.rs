//! A channel's jobs. Each draws from the request as it is at that moment, so a late or repeated one does no harm.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use visto_core::{
    Code, Period, Refusal,
    cards::{CardState, Occasion, Reason},
    change::Lane,
    delivery::back_off,
    id::RequestId,
    request::Request,
};
use visto_gate::{Gate, Holding, Job, PostRecord, Snapshot, Worker, pause_after};

use crate::{
    channel::{Channel, Channels, Context},
    draw::Extent,
    fault::Fault,
    files::Files,
    group, listening,
    notice::Notice,
    retry::Retry,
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
            (Lane::Poll(_), _) if let Some(tenant) = &context.channels.tenant => {
                listening::listen(&context, tenant, &holding).await
            }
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
    let mut round =
        Round { context, channel, holding, retry: Retry::of(job), has_reached: false, has_complained: false };
    let is_group = job.lease.job == group::job(channel);
    let done = if is_group { group::send(&mut round).await } else { round.serve(job).await.map(|()| None) };
    let listens = listening::keep_up(gate, channel).await;
    match done.and_then(|again_in| Ok(listens.map(|()| again_in)?)) {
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
            // The others go first after the pause, in case the fault lies with this one message.
            (is_group || !round.retry.is_hopeless()).then_some(Period(pause.0 + 100))
        }
    }
}

impl Round<'_> {
    async fn serve(&mut self, job: &Job) -> Result<(), Fault> {
        let (gate, channel) = (&*self.context.gate, self.channel);
        if self.retry.is_timer {
            return Ok(self.retry.enqueue(gate, channel, job).await?);
        }
        let (occasion, mut told) = (self.retry.occasion(), gate.cards().posts(&job.request, channel.name()).await?);
        told.extend(stray::of(&job.request, &self.retry.call, &told));
        for told in &mut told {
            let lacks_files = Some(told.occasion) == occasion && told.extent.parse() == Ok(Extent::WithoutFiles);
            if lacks_files && self.look_for_files(&told.recipient).await == Files::Shared {
                (told.extent, told.card_state) = (Extent::Whole.to_string(), String::new());
            }
            let followed = self.follow(told).await;
            self.defer(followed).await?;
        }
        if let Some(occasion) = occasion {
            self.announce(&job.request, occasion, &told).await?;
        }
        Ok(self.retry.schedule(gate, channel, job).await?)
    }

    pub async fn follow(&mut self, told: &PostRecord) -> Result<(), Fault> {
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
                Err(fault) if self.calls_for_fallback(&fault) && extent != Extent::Link => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(gate
            .cards()
            .save_post(channel.name(), &PostRecord { card_state: state_of(&request), ..told.clone() })
            .await?)
    }

    pub fn is_wanted(&self, occasion: Occasion, request: &Request) -> bool {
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
            let people = gate.people_around(&request, occasion.is_for_admins()).await?;
            let people = people.into_iter().filter_map(|person| channel.knows(person));
            let concerned = people.filter(|person| occasion.concerns(&request, person, now));
            recipients.extend(concerned.map(|person| person.name().to_owned()));
        }
        let is_for_stand_ins = occasion.reason == Reason::StandIn;
        if is_for_stand_ins {
            // A shared place has its card already, and so may the stand-in.
            let is_card = |told: &&PostRecord| told.occasion.is_card() && told.occasion.revision == occasion.revision;
            let has_card = |recipient: &String| earlier.iter().filter(is_card).any(|told| told.recipient == *recipient);
            recipients.retain(|recipient| channel.service.places().is_empty() && !has_card(recipient));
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
            let address = self.address_of(&told.recipient).await.transpose();
            let Some(address) = address else { continue };
            has_anyone = true;
            let is_its_card = |card: &&PostRecord| {
                card.occasion.is_card()
                    && card.occasion.revision == occasion.revision
                    && card.recipient == told.recipient
            };
            let card = earlier.iter().find(is_its_card).and_then(|card| card.message.clone());
            let posted = match address {
                Ok(address) => self.tell(told, &address, card.filter(|message| !message.is_empty())).await,
                Err(fault) => Err(fault),
            };
            self.retry.left.has_post |= posted.is_err();
            self.defer(posted).await?;
        }
        if !has_anyone && !is_for_stand_ins && occasion.stands(&request) {
            self.complain(Fault::NoPlace("Nobody who may decide a request could be reached here.".into())).await;
        }
        Ok(())
    }
}
