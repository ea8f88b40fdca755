//! What has become of a person's decision, as the request stands now.

use visto_core::{
    Code, Timestamp,
    id::RequestId,
    request::{Decider, Request, State, Verdict},
};
use visto_gate::Snapshot;

use super::{changes::name_of, form::Form, lookup::undo_until, text::brief, visitor::Reviewer};
use crate::app::App;

pub struct Outcome {
    pub request: Request,
    /// Their approval counts, and others are still to come.
    pub is_counted: bool,
    pub undo: Option<Timestamp>,
    /// What the state alone does not tell.
    pub note: Option<String>,
}

fn has_edited(request: &Request, revision: u32, reviewer: &Reviewer) -> bool {
    let mark = revision.checked_sub(1).and_then(|index| request.revisions.get(index as usize));
    mark.is_some_and(|mark| mark.edited_by == Some(reviewer.person.name_in_history()))
}

impl Outcome {
    /// Of a decision on `revision`, which may have been refused, or never have been made.
    pub fn new(
        Snapshot { request, now, .. }: Snapshot,
        reviewer: &Reviewer,
        revision: u32,
        refused: Option<Code>,
    ) -> Self {
        let (v, person) = (&reviewer.v, &reviewer.person);
        let decisions = || request.decisions.iter().filter(|decision| decision.revision == revision);
        let mine = decisions().rfind(|decision| decision.by.is(person)).map(|decision| decision.verdict);
        let (is_current, is_edit) = (revision == request.sealed().revision, has_edited(&request, revision, reviewer));
        // An approval that still waited for others settled nothing.
        let settling =
            decisions().next_back().filter(|last| last.verdict != Verdict::Approve || request.ready_at.is_some());
        let skipped = |code: Code| {
            let why = v.language.find(&format!("notice-{code}"), &[]).unwrap_or_else(|| v.t("notice-other"));
            Some(v.with("batch-skipped", why))
        };
        let note = match (mine, refused, settling) {
            (Some(Verdict::Approve), ..) if !is_current => Some(v.t("done-voided")),
            _ if !is_current && (mine.is_some() || is_edit) => Some(v.t("done-revised")),
            _ if !is_current => skipped(Code::StaleDigest),
            (Some(Verdict::Approve), Some(Code::WrongState), _) => Some(v.t("done-too-late")),
            (Some(_), None | Some(Code::Unavailable), _) => None,
            (None, Some(Code::WrongState), None) if request.is_out_of_turn(person) => {
                Some(v.with("batch-skipped", v.t("notice-out-of-turn")))
            }
            (None, Some(Code::Forbidden), None) if request.sealed().needs_passkey() && !request.bars(person) => {
                Some(v.with("batch-skipped", v.t("notice-passkey-needed")))
            }
            (None, _, Some(last)) => Some(match &last.by {
                Decider::Rule(rule) => v.with(&format!("done-{}", last.verdict), v.with("the-rule", brief(rule))),
                Decider::Person { .. } => v.with(&format!("done-{}", last.verdict), brief(name_of(last))),
            }),
            (_, Some(code), _) => skipped(code),
            _ if is_edit || request.state == State::Pending => None,
            _ => skipped(if request.state == State::Expired { Code::Expired } else { Code::WrongState }),
        };
        let is_theirs = is_current && (mine == Some(Verdict::Approve) || is_edit);
        Self {
            is_counted: request.state == State::Pending && request.approvals().any(|given| given.by.is(person)),
            undo: undo_until(&request, person, now).filter(|_| is_theirs),
            note,
            request,
        }
    }

    /// Of the request that was just decided, which the query names for the page after it.
    pub async fn just_done(app: &App, reviewer: &Reviewer, query: &Form) -> Option<Self> {
        let loaded = app.gate.get(&reviewer.caller(), &RequestId::parse(query.get("done"))?).await.ok()?;
        let request = &loaded.request;
        // After an edit, a rule may have decided in their place.
        let has_decided = |revision: &u32| {
            has_edited(request, *revision, reviewer)
                || request.decisions.iter().any(|made| made.revision == *revision && made.by.is(&reviewer.person))
        };
        let revision = (1..=request.sealed().revision).rfind(has_decided)?;
        Some(Self::new(loaded, reviewer, revision, None))
    }
}
