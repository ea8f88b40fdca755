//! People's decisions: approve, edit and approve, reject, and request changes.

use super::{Attempt, Transition, decider, touch::act_to_approve};
use crate::{
    Code, Json, Refusal, Timestamp,
    authority::{Caller, Person},
    event::Actor,
    quorum,
    refusal::Flaws,
    request::{Decider, Decision, Request, State, Verdict, Via},
    revision::Sealed,
    standing::{End, Wish},
};

const OUTSIDER: &str = "(outsider)";
/// In characters.
pub const MAX_COMMENT: usize = 20_000;
/// Keeps one caller from filling a request's history.
const MAX_REFUSALS_ON_RECORD: u32 = 100;
/// Anyone in a chat can press a button. Past this many callers, those who may not see the request share one count.
const MAX_REFUSED_CALLERS: usize = 100;

#[derive(Debug, Clone)]
pub struct Decide {
    pub verdict: Verdict,
    pub digest: String,
    pub comment: Option<String>,
    /// The whole content, to edit and approve.
    pub content: Option<Json>,
    /// To have the approval cover later requests too.
    pub standing: Option<Wish>,
    pub via: Via,
}

pub(super) fn is_decidable(state: State) -> bool {
    matches!(state, State::Pending | State::Approved)
}

pub(super) fn check_comment(field: &str, comment: Option<&str>) -> Result<(), Refusal> {
    if comment.is_some_and(|comment| comment.chars().count() > MAX_COMMENT) {
        return Err(Refusal::invalid(field, format!("must be at most {MAX_COMMENT} characters")));
    }
    Ok(())
}

/// `sealed` is the revision that they would approve.
fn check_not_own(request: &Request, sealed: &Sealed, person: &Person) -> Result<(), Refusal> {
    if !sealed.bars(person) && request.seats(person).all(|seat| sealed.bars(seat.holder)) {
        let detail = "This was requested on behalf of the person you stand in for, so someone else must approve it.";
        return Err(Refusal::new(Code::Forbidden, detail));
    }
    if sealed.bars(person) {
        return Err(Refusal::new(
            Code::Forbidden,
            "This was requested on your behalf, so someone else must approve it.",
        ));
    }
    Ok(())
}

fn check_undo_fits(sealed: &Sealed, now: Timestamp) -> Result<(), Refusal> {
    let detail =
        "The undo window would end after the deadline. The agent can revise the request with a new `expires_in`.";
    if sealed.undo_fits(now) { Ok(()) } else { Err(Refusal::new(Code::Expired, detail)) }
}

impl Transition<'_> {
    pub(super) fn decide(
        &mut self,
        caller: &Caller,
        decide: &Decide,
        attempt: Option<&Attempt>,
    ) -> Result<(), Refusal> {
        let person = decider(&self.request, caller)?;
        let approves = decide.verdict == Verdict::Approve;
        if approves {
            check_not_own(&self.request, self.request.sealed(), person)?;
        }
        self.act_in_first_seat(person);
        check_comment("comment", decide.comment.as_deref())?;
        if decide.verdict == Verdict::RequestChanges
            && decide.comment.as_ref().is_none_or(|text| text.trim().is_empty())
        {
            return Err(Refusal::invalid("comment", "is required when asking for changes: say what should change"));
        }
        for (field, is_given) in [("content", decide.content.is_some()), ("standing", decide.standing.is_some())] {
            if is_given && !approves {
                return Err(Refusal::invalid(field, "can be used only with the verdict `approve`"));
            }
        }

        let edit =
            decide.content.as_ref().map(|content| (content, self.call_hash(&decide.digest, content, &person.id)));
        let edit = edit.filter(|(content, call)| self.was_made_by(call) || !self.had_content(&decide.digest, content));
        if edit.as_ref().map_or_else(|| self.has_decided(person, decide), |(_, call)| self.was_made_by(call)) {
            if edit.is_none() {
                self.check_says_nothing_new(person, decide)?;
            }
            decide.standing.map_or(Ok(()), |wish| self.check_wish_repeats(person, &decide.digest, wish))?;
            return self.repeated();
        }
        let (state, digest) = (self.request.state, Some(decide.digest.as_str()));
        match decide.verdict {
            Verdict::Approve => {
                if state == State::Pending {
                    check_undo_fits(self.request.sealed(), self.now())?;
                }
                self.expect(digest, state == State::Pending, "approved")?;
                self.check_turn(person)?;
                let is_edit = edit.is_some();
                if let Some((content, call)) = edit {
                    self.edit(person, content, decide, call)?;
                    // They approved on the facts of the revision before, so the edit stands and the approval does not.
                    if !self.request.sealed().changed_facts().is_empty() {
                        return Ok(());
                    }
                } else if let Some(wish) = decide.standing {
                    self.check_wish(self.request.sealed(), person, wish)?;
                } else if self.request.seat_to_approve(person).is_none() {
                    // Their stand-in has approved, or the person they stand in for, and the two count once.
                    self.check_says_nothing_new(person, decide)?;
                    return self.repeated();
                }
                if !is_edit {
                    self.take_touch(person, act_to_approve(&self.request, None))?;
                }
                self.approve(person, decide, attempt);
            }
            Verdict::Reject => {
                self.expect(digest, is_decidable(state), "rejected")?;
                self.note(person, decide, "rejected", Vec::new());
                self.end_standing(End::TakenBack, Actor::person(person));
                self.enter(State::Rejected);
            }
            Verdict::RequestChanges => {
                self.expect(digest, is_decidable(state), "sent back for changes")?;
                self.note(person, decide, "changes_requested", Vec::new());
                self.end_standing(End::TakenBack, Actor::person(person));
                self.enter(State::ChangesRequested);
            }
        }
        Ok(())
    }

    pub(super) fn record_refusal(&mut self, caller: &Caller, decide: &Decide, refusal: &Refusal) {
        let actor = Actor::caller(caller);
        let refusals = &self.request.refusals;
        let has_own_count = refusals.len() < MAX_REFUSED_CALLERS
            || refusals.contains_key(&actor.1)
            || self.request.may_be_seen_by(caller);
        let count =
            self.request.refusals.entry(if has_own_count { actor.1.clone() } else { String::new() }).or_default();
        if *count < MAX_REFUSALS_ON_RECORD {
            *count += 1;
            // A tenant's people read this history, and must not learn another tenant's names from it.
            let scope = self.request.scope.as_ref();
            let is_outsider = self.request.tenant.is_some()
                && !self.request.may_be_seen_by(caller)
                && match caller {
                    Caller::Agent(agent) => !agent.may_reach(scope),
                    Caller::Person(person) => !person.grants.iter().any(|grant| person.holds(&grant.permission, scope)),
                };
            let actor = if is_outsider { Actor(actor.0, OUTSIDER.into()) } else { actor };
            let event = self.record("decision_refused", actor);
            event
                .fact("verdict", decide.verdict.as_str())
                .fact("code", refusal.code.as_str())
                .fact("via", decide.via.as_str());
        }
    }

    fn had_content(&self, digest: &str, content: &Json) -> bool {
        let hash = super::propose::content_hash(content, self.context.secret);
        self.request.revisions.iter().any(|revision| revision.digest == digest && revision.content_hash == hash)
    }

    fn has_decided(&self, person: &Person, decide: &Decide) -> bool {
        let digest_of = |revision: u32| self.request.revisions.get(revision as usize - 1).map(|mark| &mark.digest);
        self.request.decisions.iter().any(|earlier| {
            let stands = earlier.verdict != Verdict::Approve || !earlier.fills.is_empty();
            stands
                && earlier.by.is(person)
                && earlier.verdict == decide.verdict
                && digest_of(earlier.revision) == Some(&decide.digest)
        })
    }

    /// The agent may have acted on the first decision, so a later comment cannot join it, and must not seem to.
    fn check_says_nothing_new(&self, person: &Person, decide: &Decide) -> Result<(), Refusal> {
        let is_it = |earlier: &Decision| {
            earlier.by.is(person) && earlier.verdict == decide.verdict && earlier.comment == decide.comment
        };
        let is_blank = decide.comment.as_ref().is_none_or(|text| text.trim().is_empty());
        if is_blank || self.request.erased.is_some() || self.request.decisions.iter().any(is_it) {
            return Ok(());
        }
        self.expect(Some(&decide.digest), true, "")?;
        let detail =
            "You have made this decision before, without this comment. It stands, and the comment was not saved.";
        Err(Refusal::new(Code::WrongState, detail))
    }

    fn check_turn(&mut self, person: &Person) -> Result<(), Refusal> {
        if self.request.has_steps() || self.request.sealed().allow_delegation {
            // An earlier step, or a giver's seat, is open again if an approval no longer counts.
            self.recheck_approvers();
        }
        if self.request.is_out_of_turn(person) { Err(Refusal::out_of_turn()) } else { Ok(()) }
    }

    /// Seals the person's content as a new revision, in which only editable fields differ.
    fn edit(&mut self, person: &Person, content: &Json, decide: &Decide, call_hash: String) -> Result<(), Refusal> {
        let current = self.request.sealed();
        let mut flaws = Flaws::default();
        let names: indexmap::IndexSet<_> =
            [&current.content, content].into_iter().filter_map(Json::as_object).flat_map(|o| o.keys()).collect();
        for name in names.into_iter().filter(|name| current.content.get(name) != content.get(name)) {
            if !current.fields.iter().any(|field| field.name == *name && field.editable) {
                flaws.add(format!("content.{name}"), "is not editable. Leave it as it is, or request changes");
            }
        }
        flaws.check()?;
        let prepared =
            self.prepare(content.clone(), current.agents_title(), current.summary.clone(), current.expires_at)?;
        prepared.sealed.missing.iter().for_each(|name| flaws.add(format!("content.{name}"), "must not be left empty"));
        flaws.check()?;
        // The configuration may have changed since the last revision, and this one is sealed under today's.
        check_not_own(&self.request, &prepared.sealed, person)?;
        decide.standing.map_or(Ok(()), |wish| self.check_wish(&prepared.sealed, person, wish))?;
        check_undo_fits(&prepared.sealed, self.now())?;
        self.take_touch(person, act_to_approve(&self.request, Some(&prepared.sealed)))?;
        self.seal(prepared, "edited", Actor::person(person), Some(call_hash));
        let comment = decide.comment.as_deref();
        // Their approval would carry the comment, but after this edit there may be none for them to give.
        let is_unseen = !self.request.sealed().changed_facts().is_empty();
        if comment.is_some()
            && (is_unseen || self.request.state != State::Pending || self.request.seat_to_approve(person).is_none())
        {
            self.record("commented", Actor::person(person)).words("comment", comment);
        }
        Ok(())
    }

    fn approve(&mut self, person: &Person, decide: &Decide, attempt: Option<&Attempt>) {
        // After an edit, a rule may have decided already, or the editor's permission may not be needed, or not yet.
        let Some(seat) = self.request.seat_to_approve(person).filter(|_| self.request.state == State::Pending) else {
            return;
        };
        let fills = self.request.fills_in_turn(seat.holder);
        self.act_in(person, Some(seat));
        self.commit_before(self.request.sealed().expires_at);
        self.recheck_approvers();
        let complete = self.request.given_with(&[&fills]) == quorum::needed(&self.request.sealed().needs);
        self.note(person, decide, if complete { "approved" } else { "approval_given" }, fills);
        if complete {
            decide.standing.into_iter().for_each(|wish| self.give_standing(person, wish));
            self.become_approved(attempt);
        }
    }

    /// Counts earlier approvals by the grants that their givers hold now.
    pub(super) fn recheck_approvers(&mut self) {
        for index in 0..self.request.decisions.len() {
            let earlier = &self.request.decisions[index];
            if earlier.revision != self.request.sealed().revision || earlier.fills.is_empty() {
                continue;
            }
            let (giver, passkey) = (earlier.on_behalf_of.as_ref(), earlier.passkey.as_deref());
            let Some((name, fills)) = self.fills_now(&earlier.by, giver, passkey) else { continue };
            let fills = self.request.within_step(fills, self.request.step_of(&earlier.fills));
            if fills.is_empty() {
                self.record("approval_voided", Actor::gate()).fact("person", name);
            }
            self.request.decisions[index].fills = fills;
        }
    }

    /// The name of someone who decided earlier, and the requirements that their grants, or their giver's, meet now.
    /// They meet none once the passkey with which they signed has been removed.
    pub(super) fn fills_now(
        &self,
        by: &Decider,
        giver: Option<&Decider>,
        passkey: Option<&str>,
    ) -> Option<(String, Vec<usize>)> {
        // Only stored grants can be read again. Those in a token were checked when it was presented.
        let Decider::Person { id, name } = by else { return None };
        id.listed()?;
        let find = |who: &Decider| {
            self.context.approvers.iter().find(|person| matches!(who, Decider::Person { id, .. } if person.id == *id))
        };
        let signer = find(by).filter(|signer| passkey.is_none_or(|id| signer.has_confirmed(id)));
        let person = signer.and(find(giver.unwrap_or(by)));
        Some((name.clone(), person.map(|person| self.request.fills(person)).unwrap_or_default()))
    }

    fn note(&mut self, person: &Person, decide: &Decide, event: &str, fills: Vec<usize>) {
        let (digest, revision) = (self.request.digest().to_owned(), self.request.sealed().revision);
        let (verdict, via, comment) = (decide.verdict, decide.via.clone(), decide.comment.clone());
        let step = self.request.step_of(&fills).filter(|_| self.request.has_steps());
        let record = self.record(event, Actor::person(person));
        record.fact("digest", digest).fact("via", via.as_str()).fact("step", step).words("comment", comment.clone());
        if let Some((issuer, subject)) = person.id.subject() {
            record.fact("issuer", issuer).fact("subject", subject);
        }
        let (by, at, on_behalf_of) = (Decider::person(person), self.now(), self.on_behalf_of());
        let decision = Decision {
            by,
            verdict,
            revision,
            comment,
            via,
            at,
            fills,
            on_behalf_of,
            standing: None,
            passkey: self.passkey(),
        };
        self.request.decisions.push(decision);
    }

    pub(super) fn become_approved(&mut self, attempt: Option<&Attempt>) {
        let ready_at = self.now() + self.request.sealed().undo_window;
        self.enter(State::Approved);
        self.commit_before(self.request.last_call() - self.request.sealed().undo_window);
        self.request.ready_at = Some(ready_at);
        // Where facts are to be read again, a worker does that first.
        let attempt = attempt.filter(|_| !self.request.sealed().is_rechecked());
        let may_begin = ready_at <= self.now() && self.request.pause().is_none();
        match attempt.filter(|attempt| may_begin && attempt.fits(&self.request)) {
            Some(attempt) => {
                self.queue_send(self.now() + self.context.lease_time, Some(attempt.lease.clone()));
                self.start_attempt(attempt);
            }
            None => self.queue_send(ready_at, None),
        }
    }
}
