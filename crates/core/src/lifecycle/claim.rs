//! Claims: where the agent's own code acts, exactly one claim is told to go ahead.

use super::{Transition, erase::is_name};
use crate::{
    Code, Period, Refusal, Timestamp,
    authority::{Agent, check_name},
    delivery::{Answer, Claim, ClaimResult, MAX_RESPONSE_BYTES},
    event::Actor,
    refusal::Flaws,
    request::{Request, State},
};

pub(super) fn is_claimable(request: &Request, now: Timestamp) -> bool {
    !request.is_sent_by_gate() && request.state == State::Approved && request.ready_at.is_some_and(|ready| ready <= now)
}

impl Transition<'_> {
    pub(super) fn claim(&mut self, agent: &Agent, digest: &str, claim_id: &str, lease: Period) -> Result<(), Refusal> {
        let mut flaws = Flaws::default();
        flaws.note("claim_id", check_name(claim_id));
        flaws.check()?;
        let request = &self.request;
        let is_live =
            request.state == State::Sending && request.delivery.claims.last().is_some_and(|claim| claim.id == claim_id);
        // A 200 means "go ahead", so even the winner does not get one again after the deadline.
        if is_live && request.last_call() <= self.now() {
            return Err(Refusal::new(
                Code::Expired,
                "The deadline has passed: do not begin. Report the result of this claim.",
            ));
        }
        let verb = match request.state {
            _ if request.is_sent_by_gate() => "claimed: the gate itself sends it",
            State::Approved => "claimed until its undo window is over",
            _ => "claimed",
        };
        self.expect(Some(digest), is_live || is_claimable(request, self.now()), verb)?;
        if let Some(pause) = request.pause() {
            let advice = match is_live {
                true => "Do not begin. Report the result of this claim.",
                false => "Do not begin. Claim it again once its `outcome` is `approved`.",
            };
            return Err(pause.refusal(advice));
        }
        if is_live {
            return self.repeated();
        }
        if request.delivery.claims.iter().any(|claim| claim.id == claim_id) {
            return Err(Refusal::new(Code::LeaseLost, "That claim has ended. A new attempt needs a new `claim_id`."));
        }
        self.recheck()?;

        let (request, key_ends) = (&self.request, agent.key.as_ref().and_then(|key| key.expires_at));
        let until = key_ends.into_iter().fold(self.now() + lease, Timestamp::min);
        let claim = Claim { id: claim_id.into(), revision: request.sealed().revision, until, result: None };
        self.commit_before(self.request.last_call().min(claim.until));
        self.request.delivery.claims.push(claim);
        self.count_attempt("claimed", self.agent());
        Ok(())
    }

    pub(super) fn report(
        &mut self,
        claim_id: &str,
        result: ClaimResult,
        response: Option<&str>,
    ) -> Result<(), Refusal> {
        let lost = |detail| Err(Refusal::new(Code::LeaseLost, detail));
        let claims = &self.request.delivery.claims;
        let Some(index) = claims.iter().position(|claim| is_name(&claim.id, claim_id, self.context.secret)) else {
            self.expect(
                None,
                self.request.state == State::Sending && !self.request.is_sent_by_gate(),
                "given a result",
            )?;
            return lost("This request is held by another `claim_id`.");
        };
        let is_live = self.request.state == State::Sending && index + 1 == claims.len();
        let of_current_revision = claims[index].revision == self.request.sealed().revision;
        let response = response.map(|text| text[..text.floor_char_boundary(MAX_RESPONSE_BYTES)].to_owned());
        let answer = Answer { response, ..Answer::default() };
        match (claims[index].result, result) {
            (Some(earlier), _) if earlier == result => return self.repeated(),
            (None, _) if is_live => {
                self.request.delivery.answer = answer;
                let state = match result {
                    ClaimResult::Sent => State::Sent,
                    ClaimResult::Failed => State::Failed,
                    ClaimResult::Unknown => State::Unknown,
                };
                self.close_delivery(state, self.agent());
            }
            (None | Some(ClaimResult::Unknown), ClaimResult::Sent) => {
                self.late_success(of_current_revision, answer, self.agent())
            }
            (None, ClaimResult::Unknown) if self.request.state == State::Unknown => return self.repeated(),
            (None, _) => {
                return lost(
                    "The claim has lapsed. You can still report a success. Otherwise a person must resolve it.",
                );
            }
            (Some(_), _) => return self.expect(None, false, "given another result"),
        }
        self.request.delivery.claims[index].result = Some(result);
        Ok(())
    }

    pub(super) fn end_claim(&mut self, at: Timestamp) {
        let is_claimed = self.request.state == State::Sending && !self.request.is_sent_by_gate();
        if let Some(claim) = self.request.delivery.claims.last_mut().filter(|claim| is_claimed && at < claim.until) {
            claim.until = at;
            self.record("claim_shortened", Actor::gate()).fact("until", at.to_string());
        }
    }

    pub(super) fn lapse_claim(&mut self) {
        if self.request.state == State::Sending && self.request.wake_at().is_some_and(|until| until <= self.now()) {
            self.request.delivery.answer = Answer::error("The claim lapsed with no result.");
            self.close_delivery(State::Unknown, Actor::gate());
        }
    }
}
