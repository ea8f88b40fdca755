//! What today's rules would have made of earlier requests, beside what people made of them.
//!
//! The rules run as they do when a revision is sealed. A request is followed up to the first revision that a rule
//! decides, since the later ones would then never have been made.

mod evidence;
mod ledgers;
mod past;
mod report;
mod suggestion;

pub use self::{
    evidence::{ENOUGH, Evidence},
    past::{Was, last_refused, was_routine},
    report::{ActionReport, Counts, Disagreement, Report, RuleCounts, Skip, Would},
    suggestion::Suggestion,
};
use self::{ledgers::Ledgers, past::Answer};
use crate::{
    Timestamp,
    action::{Action, Circumstances, Draw, Ruling, Unfit},
    authority::Scope,
    lifecycle::why_a_person_must_approve,
    request::{Decider, Request, Via},
    revision::{FiredRule, RuleEffect, Sealed},
    secret::Secret,
};

pub struct Replay {
    report: Report,
    ledgers: Ledgers,
    /// The scope of the tenant whose request is being replayed.
    tenant: Option<String>,
    /// Only names the ledgers.
    secret: Secret,
}

impl Default for Replay {
    fn default() -> Self {
        Self { report: Report::default(), ledgers: Ledgers::default(), tenant: None, secret: Secret::new(&[]) }
    }
}

/// What the rules say of one revision.
struct Judgement {
    ruling: Ruling,
    fired: Vec<FiredRule>,
    may_approve: bool,
}

impl Judgement {
    fn is_over_budget(&self, fired: &FiredRule) -> bool {
        let has_approved = matches!(self.ruling, Ruling::Approve { .. })
            && self.fired.last().is_some_and(|last| std::ptr::eq(last, fired));
        fired.then == RuleEffect::Approve && self.may_approve && !has_approved && !fired.has_failed()
    }
}

impl Replay {
    /// Counts the requests that follow for this tenant too.
    pub fn enter(&mut self, tenant: Option<&Scope>) {
        self.tenant = tenant.map(|scope| scope.as_str().into());
    }

    /// Takes one revision, made `at` a time no earlier than any before it. Gives whether the request's next is wanted.
    pub fn take(&mut self, action: &Action, request: &Request, sealed: &Sealed, at: Timestamp) -> bool {
        let (number, is_last) = (sealed.revision, sealed.revision as usize >= request.revisions.len());
        if !sealed.missing.is_empty() {
            match request.revisions.iter().all(|mark| mark.is_draft) {
                _ if !is_last => return true,
                true => self.skip(Some(request), Skip::Draft),
                false => self.conclude(request, number, Would::Pending),
            }
            return false;
        }
        let judgement = match self.judge(action, request, sealed, at) {
            Ok(judgement) => judgement,
            Err(unfit) => {
                self.skip(Some(request), if unfit == Unfit::Facts { Skip::FactsMissing } else { Skip::ContentUnfit });
                return false;
            }
        };
        self.count_rules(action, &judgement);
        let answers = past::answers(request);
        let first = |is_yes: bool| {
            answers.iter().find(|answer| answer.revision >= number && (answer.was == Was::Approved) == is_yes)
        };
        let is_edit = request.revisions.get(number as usize - 1).is_some_and(|mark| mark.edited_by.is_some());
        let tenant = self.tenant.clone();
        let against = |would, rule: &str, answer: &Answer<'_>| Disagreement {
            id: request.id.clone(),
            was: answer.was,
            would,
            action: request.action.clone(),
            tenant: tenant.clone(),
            revision: number,
            title: sealed.title.clone(),
            rule: rule.into(),
            by: answer.by.into(),
            comment: answer.comment.map(String::from),
        };
        let (would, rule, opposite) = match &judgement.ruling {
            Ruling::Ask => {
                let spent = judgement.fired.iter().find(|fired| judgement.is_over_budget(fired));
                let no = first(false).filter(|no| no.revision == number);
                self.report
                    .near_misses
                    .extend(spent.zip(no).map(|(fired, no)| against(Would::Pending, &fired.rule, no)));
                if is_last {
                    self.conclude(request, number, Would::Pending);
                }
                return !is_last;
            }
            Ruling::Approve { rule, spend, .. } => {
                spend.iter().for_each(|spending| self.ledgers.spend((**spending).clone()));
                (Would::Approved, rule, first(false))
            }
            // An approval that was taken back, or that came only after changes, is no word against the rule.
            Ruling::Reject { rule, .. } => (Would::Rejected, rule, first(true).filter(|_| first(false).is_none())),
        };
        self.report.disagreements.extend(opposite.map(|answer| against(would, rule, answer)));
        // A rule that decides on a person's edit has spared nobody the review.
        self.conclude(request, number, if is_edit { Would::Pending } else { would });
        false
    }

    /// Whether no rule applies to the request's current revision, and one could approve it.
    pub fn leaves_to_a_new_rule(action: &Action, request: &Request) -> bool {
        let judgement = Self::default().judge(action, request, request.sealed(), request.created_at);
        let has_no_effect = |fired: &FiredRule| fired.then == RuleEffect::Approve && fired.has_failed();
        judgement.is_ok_and(|judgement| judgement.may_approve && judgement.fired.iter().all(has_no_effect))
    }

    /// For a request that cannot be replayed. One that was altered cannot even be read.
    pub fn skip(&mut self, request: Option<&Request>, why: Skip) {
        *self.report.skipped.entry(why.as_str()).or_default() += 1;
        match request {
            Some(request) => self.counts_of(request).for_each(|counts| counts.requests += 1),
            None => self.report.counts.requests += 1,
        }
    }

    /// Those of all requests, of its action, and of its tenant.
    fn counts_of(&mut self, request: &Request) -> impl Iterator<Item = &mut Counts> {
        let Report { counts, actions, tenants, .. } = &mut self.report;
        let of_tenant = self.tenant.clone().map(|scope| tenants.entry(scope).or_default());
        [counts, &mut actions.entry(request.action.clone()).or_default().counts].into_iter().chain(of_tenant)
    }

    /// Those that a rule would have let out against a person's word come first.
    pub fn finish(mut self) -> Report {
        self.report.disagreements.sort_by_key(|disagreement| disagreement.would != Would::Approved);
        self.report
    }

    fn judge(
        &mut self,
        action: &Action,
        request: &Request,
        sealed: &Sealed,
        at: Timestamp,
    ) -> Result<Judgement, Unfit> {
        let content = sealed.content.as_object().ok_or(Unfit::Content)?;
        let draws = action.draws(content, &[], &[], &self.secret, at);
        let tallies: Vec<_> = draws.iter().flat_map(Draw::queries).map(|query| self.ledgers.tally(query, at)).collect();
        let is_too_late = sealed.expires_at + action.grace <= at + action.undo_window;
        let needs_a_person = why_a_person_must_approve(&past::before(request, sealed.revision))
            .or(is_too_late.then_some("its undo window would outlast the deadline"))
            .or(past::was_restored(request, sealed.revision, at).then_some("it was restored from a backup"))
            .or(action.passkey.then_some("the action needs a passkey"));
        let circumstances = Circumstances {
            now: at,
            secret: &self.secret,
            agent: &request.agent_name,
            requested_by: request.requested_by.as_deref(),
            files: &sealed.files,
            draws: &draws,
            tallies: &tallies,
            needs_a_person,
        };
        let (ruling, fired) = action.rule_again(sealed, &circumstances)?;
        Ok(Judgement { ruling, fired, may_approve: needs_a_person.is_none() })
    }

    fn count_rules(&mut self, action: &Action, judgement: &Judgement) {
        let counted = &mut self.report.actions.entry(action.name.clone()).or_default().rules;
        for (rule, then) in action.rules() {
            if !counted.iter().any(|counts| counts.rule == rule && counts.then == then) {
                counted.push(RuleCounts { rule: rule.into(), then, applied: 0, over_budget: 0, failed: 0 });
            }
        }
        for fired in &judgement.fired {
            let is_it = |counts: &&mut RuleCounts| counts.rule == fired.rule && counts.then == fired.then;
            let Some(counts) = counted.iter_mut().find(is_it) else { continue };
            match () {
                () if fired.has_failed() => counts.failed += 1,
                () if judgement.is_over_budget(fired) => counts.over_budget += 1,
                () => counts.applied += u64::from(fired.then != RuleEffect::Approve || judgement.may_approve),
            }
        }
    }

    fn conclude(&mut self, request: &Request, revision: u32, would: Would) {
        let answers = past::answers(request);
        let was_reviewed = answers.iter().any(|answer| answer.revision >= revision);
        let was_ruled = answers.is_empty() && request.decisions.iter().any(|one| matches!(one.by, Decider::Rule(_)));
        let was_covered = answers.is_empty() && request.decisions.iter().any(|one| one.via == Via::Standing);
        for counts in self.counts_of(request) {
            counts.requests += 1;
            *match would {
                Would::Approved => &mut counts.approved_by_rule,
                Would::Rejected => &mut counts.rejected_by_rule,
                Would::Pending => &mut counts.asked,
            } += 1;
            counts.by_standing_approval += u64::from(would == Would::Pending && was_covered);
            counts.reviews_saved += u64::from(would != Would::Pending && was_reviewed);
            counts.reviews_added += u64::from(would == Would::Pending && was_ruled);
        }
    }
}
