//! Facts are read again just before an attempt or a claim, and what was approved goes out only if they still hold.

use super::Transition;
use crate::{
    Code, Refusal,
    change::JobStep,
    delivery::{Answer, Recheck, back_off},
    event::Actor,
    fact::{Finding, Reply},
    request::{Request, State},
    revision::Fact,
    standing::End,
};

/// After a doubt the record is left unread, since the attempt itself may be what changed it.
fn is_due(request: &Request) -> bool {
    request.sealed().is_rechecked() && !request.delivery.in_doubt && request.attention.requeued_at.is_none()
}

impl Transition<'_> {
    /// Lets the attempt or claim go ahead, or says why not. By then the request has been revised, failed or put off.
    pub(super) fn recheck(&mut self) -> Result<(), Refusal> {
        if !is_due(&self.request) {
            return Ok(());
        }
        // Its sources and its rules are now another's.
        if self.request.tenant.as_ref().map(|tenancy| &tenancy.id) != self.context.tenant {
            return Err(self.fail_recheck("Its scope has passed to another tenant, so its facts cannot be read again."));
        }
        let revision = self.request.revision.clone();
        let facts: Vec<_> = revision.sealed().facts.iter().filter(|fact| fact.is_rechecked()).collect();
        let questions = facts.iter().copied().map(Fact::question).collect();
        let replies = Reply::find_all(questions, self.context.replies, self.now())?;
        let mut silent =
            replies.iter().filter(|reply| matches!(reply.finding, Finding::Down(_) | Finding::Declined(_)));
        if let Some(refusal) = silent.find_map(|reply| reply.record().err()) {
            return Err(self.wait_for_source(&refusal));
        }
        let mut holds = true;
        for (fact, reply) in facts.iter().zip(&replies) {
            holds &= fact.holds_in(reply.record().map_err(|gone| self.fail_recheck(&gone.detail))?);
        }
        if !holds {
            self.end_standing(End::FactsChanged, Actor::gate());
            return Err(self.refresh());
        }
        let at = replies.iter().map(|reply| reply.at).min().unwrap_or(self.now());
        let delivery = &mut self.request.delivery;
        if let Some(Recheck::Waiting { .. }) = delivery.recheck.replace(Recheck::Passed { at }) {
            delivery.answer = Answer::default();
        }
        Ok(())
    }

    /// Seals the same content with today's facts, for rules and people to decide again.
    fn refresh(&mut self) -> Refusal {
        let current = self.request.sealed();
        if current.expires_at <= self.now() {
            return self.fail_recheck("A fact has changed, and the time for deciding again is over.");
        }
        match self.prepare(current.content.clone(), current.agents_title(), current.summary.clone(), current.expires_at)
        {
            Ok(prepared) => {
                self.seal(prepared, "revised", Actor::gate(), None);
                let detail = "A fact has changed since the approval, so do not go ahead. The request has a new \
                    revision, which needs a new decision. Read it again.";
                Refusal::new(Code::StaleDigest, detail)
            }
            Err(refusal) if !refusal.questions.is_empty() => refusal,
            Err(refusal) if refusal.code == Code::Unavailable => self.wait_for_source(&refusal),
            Err(refusal) => self.fail_recheck(&refusal.detail),
        }
    }

    fn wait_for_source(&mut self, cause: &Refusal) -> Refusal {
        let why = cause.detail.trim_end_matches(Refusal::SAFE_TO_REPEAT).trim_end();
        let (since, tries) = match self.request.delivery.recheck {
            Some(Recheck::Waiting { since, tries }) => (since, tries + 1),
            _ => (self.now(), 1),
        };
        // An agent repeats its claim at its own pace, and must not fill the history by that.
        if tries == 1 || self.request.is_sent_by_gate() {
            let retry_at = self.now() + back_off(tries, self.context.entropy, None);
            self.request.delivery.recheck = Some(Recheck::Waiting { since, tries });
            self.request.delivery.answer = Answer::error(why);
            self.set_send_job(JobStep::Postpone(retry_at));
            let retry_at = self.request.is_sent_by_gate().then(|| retry_at.to_string());
            self.record("recheck_failed", Actor::gate()).fact("retry_at", retry_at).words("error", why);
        }
        Refusal::unavailable(why)
    }

    fn fail_recheck(&mut self, why: &str) -> Refusal {
        let error = format!("Not carried out, since the facts that were approved no longer hold. {why}");
        self.request.delivery.recheck = Some(Recheck::Failed);
        self.request.delivery.answer = Answer::error(&error);
        self.close_delivery(State::Failed, Actor::gate());
        Refusal::new(Code::WrongState, error)
    }
}
