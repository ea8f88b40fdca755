//! New revisions, whoever makes them, and withdrawal.

use std::sync::Arc;

use super::{
    Expiry, Transition,
    decide::check_comment,
    propose::{content_hash, fingerprint},
};
use crate::{
    Code, Json, Period, Refusal, Timestamp,
    action::{Action, Circumstances, Ruling},
    authority::{Agent, check_name},
    change::Fingerprint,
    delivery::Answer,
    event::{Actor, ActorType},
    json, quorum,
    request::{Decider, Decision, Request, RevisionMark, State, Verdict, Via},
    revision::{FORMAT, Revision, Sealed},
};

pub const MAX_REVISIONS: usize = 100;
/// So many revisions in a row for changed facts, and rules stop approving. Each would spend, and none might go out.
const MAX_REFRESHES: usize = 3;

#[derive(Debug, Clone)]
pub struct Revise {
    /// Of the revision that this one replaces.
    pub digest: String,
    pub content: Json,
    /// Absent, the title stays.
    pub title: Option<String>,
    /// Absent, the summary stays.
    pub summary: Option<String>,
    /// Absent, the deadline stays.
    pub expires_in: Option<Period>,
}

/// A revision that has passed every check and only needs sealing.
pub(super) struct Prepared {
    pub sealed: Sealed,
    ruling: Ruling,
}

pub(super) fn is_revisable(state: State, with_new_deadline: bool) -> bool {
    state.is_waiting() || (with_new_deadline && matches!(state, State::Expired | State::Failed))
}

pub(crate) fn why_a_person_must_approve(request: &Request) -> Option<&'static str> {
    if request.permission.is_some() {
        Some("the request names a permission of its own, which only a person can hold")
    } else if request.decisions.iter().any(|decision| decision.verdict == Verdict::RequestChanges) {
        Some("a person has asked for changes")
    } else if !request.delivery.resolutions.is_empty() {
        // Otherwise one person's `not_sent` and a revision would send it again, whatever a `retry` needs.
        Some("an earlier attempt was in doubt")
    } else if request.revisions.iter().rev().take_while(|mark| mark.is_refresh).count() >= MAX_REFRESHES {
        Some("its facts keep changing")
    } else {
        None
    }
}

impl<'a> Transition<'a> {
    pub(super) fn revise(&mut self, agent: &Agent, revise: &Revise) -> Result<(), Refusal> {
        let Revise { digest, content, summary, expires_in, .. } = revise;
        let call = match &revise.title {
            Some(title) => self.call_hash(digest, content, &(summary, expires_in, title)),
            None => self.call_hash(digest, content, &(summary, expires_in)),
        };
        revise.title.as_deref().map_or(Ok(()), check_name).map_err(|problem| Refusal::invalid("title", problem))?;
        if self.was_made_by(&call) {
            return self.repeated();
        }
        if self.request.erased.is_some() {
            let detail = "This request was erased, so it cannot be revised. Propose a new one, with a new key.";
            return Err(Refusal::new(Code::WrongState, detail));
        }
        if self.request.tenant_removed {
            return Err(Refusal::new(Code::WrongState, "This request's tenant was deleted, so it cannot be revised."));
        }
        let allowed = is_revisable(self.request.state, revise.expires_in.is_some());
        let verb =
            if is_revisable(self.request.state, true) { "revised without a new `expires_in`" } else { "revised" };
        self.expect(Some(&revise.digest), allowed, verb)?;

        let current = self.request.sealed();
        let summary = revise.summary.clone().or_else(|| current.summary.clone());
        // A title that the action's own would replace changes nothing, and so must void no approval.
        let takes_title = self.context.action.is_none_or(Action::takes_title);
        let title = revise.title.as_deref().filter(|_| takes_title).or(current.agents_title());
        let has_same_words = summary == current.summary && title == current.agents_title();
        if revise.content == current.content && has_same_words && revise.expires_in.is_none() {
            return self.repeated();
        }
        if !agent.may_use(&self.request.action) {
            return Err(Refusal::new(Code::Forbidden, "This agent may no longer propose this action."));
        }
        if !agent.may_reach(self.request.scope.as_ref()) {
            return Err(Refusal::new(Code::Forbidden, "This agent may no longer propose in this scope."));
        }
        let deadline = match revise.expires_in {
            Some(period) => Expiry::In(period).deadline(self.action()?, self.now())?,
            None => current.expires_at,
        };
        let prepared = self.prepare(revise.content.clone(), title, summary, deadline)?;
        self.seal(prepared, "revised", self.agent(), Some(call));
        self.use_standing();
        Ok(())
    }

    pub(super) fn withdraw(&mut self, reason: Option<&str>) -> Result<(), Refusal> {
        if self.request.state == State::Withdrawn {
            return self.repeated();
        }
        check_comment("reason", reason)?;
        self.expect(None, self.request.state.is_waiting(), "withdrawn")?;
        self.enter(State::Withdrawn);
        self.record("withdrawn", self.agent()).words("reason", reason);
        Ok(())
    }

    pub(super) fn call_hash(&self, digest: &str, content: &Json, rest: &impl serde::Serialize) -> String {
        self.context
            .secret
            .short_hash("call", &[digest.as_bytes(), content.canonical().as_bytes(), &json::to_bytes(rest)])
    }

    pub(super) fn was_made_by(&self, call_hash: &str) -> bool {
        self.request.revisions.iter().any(|revision| revision.call_hash.as_deref() == Some(call_hash))
    }

    pub(super) fn action(&self) -> Result<&'a Action, Refusal> {
        self.context.action.ok_or_else(super::no_such_action)
    }

    pub(super) fn prepare(
        &self,
        content: Json,
        title: Option<&str>,
        summary: Option<String>,
        expires_at: Timestamp,
    ) -> Result<Prepared, Refusal> {
        let (request, action) = (&self.request, self.action()?);
        action.check_usable()?;
        if request.revisions.len() >= MAX_REVISIONS {
            return Err(Refusal::invalid(
                "content",
                format!("would exceed the limit of {MAX_REVISIONS} revisions. Propose a new request"),
            ));
        }
        if let Some(content) =
            content.as_object().filter(|_| !request.revisions.is_empty() && action.derives_key_or_scope())
        {
            let (key, scope) = action.key_and_scope(content)?;
            if (key.is_some() && key != request.key) || (scope.is_some() && scope != request.scope) {
                return Err(Refusal::invalid(
                    "content",
                    "would change the request's key or scope, which are fixed. Propose a new request",
                ));
            }
        }
        let mut sealed = Sealed {
            format: FORMAT,
            salt: format!("{:032x}", self.context.entropy),
            request: request.id.to_string(),
            revision: request.sealed().revision + 1,
            title: title.unwrap_or_default().into(),
            title_by_agent: title.is_some(),
            content,
            summary,
            scope: request.scope.clone(),
            expires_at,
            not_by: request.requested_by.clone().filter(|_| !action.allow_self_approval),
            ..Sealed::default()
        };
        action.put_call(&mut sealed, self.call.as_deref(), request.sealed())?;
        let circumstances = Circumstances {
            now: self.now(),
            secret: self.context.secret,
            agent: &request.agent_name,
            requested_by: request.requested_by.as_deref(),
            files: self.context.files,
            draws: self.context.draws,
            tallies: self.context.tallies,
            needs_a_person: why_a_person_must_approve(request),
        };
        sealed.facts = action.read_facts(&sealed, &circumstances, self.context.replies)?;
        sealed.facts.iter_mut().for_each(|fact| fact.note_changes_since(&request.sealed().facts));
        let mut ruling = action.prepare(&mut sealed, request.permission.as_deref(), &circumstances)?;
        let takes_one_approval = request.permission.is_none() && quorum::needed(&sealed.needs) == 1;
        let may_stand =
            takes_one_approval && sealed.missing.is_empty() && !sealed.needs_passkey() && action.is_plain_call(&sealed);
        sealed.standing = action.standing.clone().filter(|_| may_stand);
        sealed.allow_delegation = action.allow_delegation;
        // A rule is held to the same deadline as a person, and cannot read the warning on a restored request.
        let may_rule = sealed.undo_fits(self.now()) && request.restored_from.is_none();
        if matches!(ruling, Ruling::Approve { .. }) && !may_rule {
            sealed.rules.pop();
            ruling = Ruling::Ask;
        }
        Ok(Prepared { sealed, ruling })
    }

    /// Makes the revision current, which voids every earlier approval, and carries out what the rules said.
    pub(super) fn seal(
        &mut self,
        Prepared { sealed, ruling }: Prepared,
        event: &str,
        actor: Actor,
        call_hash: Option<String>,
    ) {
        self.enter(if sealed.missing.is_empty() { State::Pending } else { State::Draft });
        self.commit_before(sealed.expires_at);
        self.sealed = true;

        let content_hash = content_hash(&sealed.content, self.context.secret);
        let request = &mut self.request;
        if request.key.is_none() {
            self.fingerprint =
                Some(Fingerprint { hash: fingerprint(request, &content_hash, self.context.secret), place: None });
        }
        request.tenant = self.context.action.and_then(|action| action.tenancy.clone());
        request.revision = Arc::new(Revision::seal(sealed));
        let digest = request.digest().to_owned();
        let edited_by = (actor.0 == ActorType::Person).then(|| actor.1.clone());
        let (is_draft, is_refresh) = (request.state == State::Draft, actor.0 == ActorType::Gate);
        request.revisions.push(RevisionMark {
            digest: digest.clone(),
            content_hash,
            call_hash,
            edited_by,
            is_draft,
            is_refresh,
        });
        request.ready_at = None;
        request.delivery.retry_requests.clear();
        request.delivery.confirmation = None;
        (request.delivery.first_attempt_at, request.delivery.answer) = (None, Answer::default());
        request.delivery.recheck = None;
        let changed = Some(request.sealed().changed_facts()).filter(|changed| !changed.is_empty());
        self.record(event, actor).fact("digest", digest).fact("changed_facts", changed);

        match ruling {
            Ruling::Ask => {}
            Ruling::Reject { rule, reason } => {
                self.decide_by_rule(rule, Verdict::Reject, "rejected", Some(reason));
                self.enter(State::Rejected);
            }
            Ruling::Approve { rule, reason, spend } => {
                self.spending = spend.map(|spending| *spending);
                self.decide_by_rule(rule, Verdict::Approve, "approved", reason);
                self.become_approved(None);
            }
        }
    }

    fn decide_by_rule(&mut self, rule: String, verdict: Verdict, event: &str, comment: Option<String>) {
        let (digest, revision) = (self.request.digest().to_owned(), self.request.sealed().revision);
        let record = self.record(event, Actor(ActorType::Rule, rule.clone()));
        record.fact("digest", digest).fact("via", Via::Rule.as_str()).words("comment", comment.clone());
        let decision = Decision {
            by: Decider::Rule(rule),
            verdict,
            revision,
            comment,
            via: Via::Rule,
            at: self.now(),
            fills: Vec::new(),
            on_behalf_of: None,
            standing: None,
            passkey: None,
        };
        self.request.decisions.push(decision);
    }
}
