//! Which cards, reminders, escalations and alerts a change calls for. A job names its occasion, and holds no content.

use super::{Transition, leak::KEY_LEAKED};
use crate::{
    Timestamp, attention,
    cards::{CardState, Occasion, POST_JOB, Reason, queue},
    cause::Cause,
    change::{JobStep, Lane},
    event::Actor,
    notify::Notify,
    quorum::Requirement,
    request::State,
    tenant::{qualified, unqualified},
};

static NOBODY: Notify = Notify { channels: Vec::new(), remind_after: None, escalate: None, of_rules: Vec::new() };

impl Transition<'_> {
    pub(super) fn tell_channels(&mut self) {
        let notify = self.context.action.map_or(&NOBODY, |action| &action.notify);
        if *notify == NOBODY && self.request.cards.is_empty() {
            return;
        }
        let (card, was_due) = (CardState::of(&self.request), self.request.cards.due_at());
        // Drafts ask nobody, and neither does a rule's decision, unless it takes the place of a card.
        let has_cards = !self.request.cards.channels.is_empty();
        if self.sealed && (card.state == State::Pending || (has_cards && card.state != State::Draft)) {
            // An agent that keeps revising must not put the escalation off.
            self.ask(notify, Reason::Ask, self.card.state != State::Pending);
        } else if card.state == State::Pending && !has_cards && self.has_recorded(KEY_LEAKED) {
            self.ask(notify, Reason::Ask, true);
        } else if self.card.turn.is_some() && card.turn > self.card.turn {
            self.ask(notify, Reason::Turn, true);
        } else if card != self.card {
            self.request.cards.channels.clone().iter().for_each(|channel| self.queue_card(channel, None));
        }
        if card.state == State::Pending {
            self.remind_and_escalate(notify);
        } else {
            (self.request.cards.remind_at, self.request.cards.escalate_at) = (None, None);
        }
        if card.state == State::Pending && self.has_recorded("approval_voided") && !self.sealed {
            self.channels_in_turn().iter().for_each(|channel| self.queue_card(channel, Some(Reason::Voided)));
        }
        self.alert(notify);
        let due = self.request.cards.due_at();
        if due != was_due {
            let put = |due_at| JobStep::Put { due_at, queue: None, payload: None, lease: None };
            self.set_job(format!("remind:{}", self.request.id), Lane::Reminders, due.map_or(JobStep::Remove, put));
        }
    }

    fn ask(&mut self, notify: &Notify, reason: Reason, restarts_escalation: bool) {
        let (now, new) = (self.now(), self.not_yet_told(&notify.channels));
        self.request.cards.channels.extend(new);
        let of_rules =
            self.not_yet_told(&self.needs_in_turn().flat_map(|need| need.notify.clone()).collect::<Vec<_>>());
        let cards = &mut self.request.cards;
        cards.channels.extend(of_rules.clone());
        cards.of_rules.extend(of_rules);
        cards.of_rules.retain(|channel| !notify.channels.contains(channel));
        cards.remind_at = notify.remind_after.filter(|_| !cards.channels.is_empty()).map(|after| now + after);
        if restarts_escalation {
            cards.escalate_at = notify.escalate.as_ref().map(|escalation| now + escalation.after);
        }
        let asked = self.channels_in_turn();
        for channel in self.request.cards.channels.clone() {
            self.queue_card(&channel, asked.contains(&channel).then_some(reason));
        }
    }

    pub(super) fn tell_stand_ins(&mut self) {
        if self.request.state == State::Pending {
            self.channels_in_turn().iter().for_each(|channel| self.queue_card(channel, Some(Reason::StandIn)));
        }
    }

    fn needs_in_turn(&self) -> impl Iterator<Item = &Requirement> {
        let turn = self.request.turn();
        self.request.sealed().needs.iter().filter(move |need| Some(need.step) == turn)
    }

    /// Those that have a card, and to which the present step speaks.
    fn channels_in_turn(&self) -> Vec<String> {
        let cards = &self.request.cards;
        let can_be_told = |need: &Requirement| need.notify.iter().any(|channel| cards.channels.contains(channel));
        // A rule whose channels do not cover this scope falls back on the action's, so that somebody hears.
        let tells_action = self.request.turn().is_none() || !self.needs_in_turn().all(can_be_told);
        let is_asked = |channel: &&String| {
            (tells_action && !cards.of_rules.contains(channel))
                || self.needs_in_turn().any(|need| need.notify.contains(channel))
        };
        cards.channels.iter().filter(is_asked).cloned().collect()
    }

    fn remind_and_escalate(&mut self, notify: &Notify) {
        let now = self.now();
        let is_due = |at: &mut Timestamp| *at <= now;
        let told = self.request.cards.channels.clone();
        if self.request.cards.remind_at.take_if(is_due).is_some() {
            self.record("reminded", Actor::gate());
            self.channels_in_turn().iter().for_each(|channel| self.queue_card(channel, Some(Reason::Reminder)));
        }
        if self.request.cards.escalate_at.take_if(is_due).is_some() {
            let new = self.not_yet_told(notify.later_channels());
            let again: Vec<_> = told.into_iter().filter(|channel| notify.later_channels().contains(channel)).collect();
            new.iter().for_each(|channel| self.queue_card(channel, Some(Reason::Escalation)));
            again.iter().for_each(|channel| self.queue_card(channel, Some(Reason::Reminder)));
            if !new.is_empty() || !again.is_empty() {
                self.record("escalated", Actor::gate()).fact("channels", [again, new.clone()].concat());
            }
            self.request.cards.channels.extend(new);
        }
    }

    /// Tells of each cause once.
    fn alert(&mut self, notify: &Notify) {
        let channels = [self.request.cards.channels.clone(), self.not_yet_told(&notify.channels)].concat();
        let later = attention::alert_due(&self.request).filter(|due| self.now() < *due);
        self.request.cards.alert_at = later.filter(|_| !channels.is_empty());
        for cause in attention::open_causes(&self.request, self.now()) {
            let is_due = match cause {
                Cause::Unknown | Cause::Failed | Cause::Expired => self.request.state != self.card.state,
                // Someone chose this, and its cards say so.
                Cause::Paused => false,
                _ => !cause.is_retry() || later.is_none(),
            };
            if is_due && !channels.is_empty() && !self.request.attention.alerted.contains(&cause) {
                self.request.attention.alerted.push(cause);
                let occasion = Occasion { cause: Some(cause), ..self.occasion(Reason::Alert) };
                channels.iter().for_each(|channel| self.queue_job(channel, Some(occasion)));
            }
        }
    }

    /// Those of `names` that cover the request's scope and have no card of it.
    fn not_yet_told(&self, names: &[String]) -> Vec<String> {
        let covering = self.context.channels.iter().filter(|channel| channel.covers(self.request.scope.as_ref()));
        let is_new = |channel: &String| names.contains(channel) && !self.request.cards.channels.contains(channel);
        let may_hear = covering.map(|channel| unqualified(&channel.name)).filter_map(|(name, tenant)| {
            (tenant.is_none() || tenant.as_ref() == self.request.tenant_id()).then(|| name.to_owned())
        });
        may_hear.filter(is_new).collect()
    }

    fn occasion(&self, reason: Reason) -> Occasion {
        Occasion { reason, revision: self.request.sealed().revision, version: self.request.version + 1, cause: None }
    }

    fn queue_card(&mut self, channel: &str, reason: Option<Reason>) {
        self.queue_job(channel, reason.map(|reason| self.occasion(reason)));
    }

    /// The job brings the channel's cards up to date, and then posts a new message if there is an occasion.
    fn queue_job(&mut self, channel: &str, occasion: Option<Occasion>) {
        let is_operators = self.context.channels.iter().any(|known| known.name == channel);
        let channel = &qualified(channel, self.request.tenant_id().filter(|_| !is_operators));
        let (id, version) = (&self.request.id, self.request.version + 1);
        let job = match occasion {
            Some(occasion) => format!("{POST_JOB}{id}:{channel}:{occasion}"),
            None => format!("follow:{id}:{channel}:{version}"),
        };
        let put = JobStep::Put {
            due_at: self.now(),
            queue: Some(queue(id, channel)),
            payload: occasion.map(|occasion| occasion.to_string().into()),
            lease: None,
        };
        self.set_job(job, Lane::Cards(channel.into()), put);
    }
}
