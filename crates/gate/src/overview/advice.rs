//! Proposes a rule for an action's routine requests, and replays it.

use std::sync::Arc;

use visto_core::{
    Period, Refusal, Timestamp,
    action::Action,
    authority::{AUDIT, Caller, Person, Scope},
    id::RequestId,
    replay::{Evidence, Replay, Report, Suggestion, Would, last_refused, was_routine},
    request::Request,
};

use crate::{
    gate::Gate,
    replay::{Replayer, steps},
};

/// How many of an action's latest requests are looked at.
pub(super) const SAMPLE: usize = 2000;
/// With more than this to go through, it is not known that no refusal contradicts a rule, so none is proposed.
const MOST_REFUSED: usize = 20_000;
/// A refusal whose content was erased within this time may have been of the very kind.
const RECENT: Period = Period::days(30);

pub struct Advice {
    pub rule: Suggestion,
    /// Of the action's rules with this one added.
    pub report: Report,
    /// How many more reviews that saves than today's rules do.
    pub saves: u64,
    /// How many earlier rejections, edits and requests for changes it was held against.
    pub refusals: usize,
    /// How many more it could not be, since their content was erased.
    pub erased_refusals: usize,
}

/// The scopes in which this person sees the action's requests. Empty means all, and nothing means none.
fn reach(person: &Person, action: &Action) -> Option<Vec<Scope>> {
    let grants = || person.grants.iter().filter(|grant| [&*action.permission, AUDIT].contains(&&*grant.permission));
    grants().next()?;
    Some(grants().map(|grant| grant.scope.clone()).collect::<Option<_>>().unwrap_or_default())
}

impl Gate {
    /// `sample` is oldest first. A rule for someone who sees only some scopes is kept to those.
    pub(super) async fn advise(
        &self,
        person: &Person,
        name: &str,
        sample: &[RequestId],
        now: Timestamp,
    ) -> Result<Option<Advice>, Refusal> {
        // A tool's rules are those of its whole server, so none can be written for it alone.
        let declared = self.catalog().declared_actions().into_iter().find(|action| action.name == name).cloned();
        // One rule cannot stand for calls to any route.
        let declared = declared.filter(|action| action.proxy_settings().is_none());
        let Some((scopes, action)) = declared.and_then(|action| Some((reach(person, &action)?, action))) else {
            return Ok(None);
        };
        let sample = steps(self.store.sizes(sample).await?);
        let (caller, mut evidence, mut today) =
            (Caller::Person(person.clone()), Evidence::new(&action, scopes), Replayer::new(self));
        for ids in &sample {
            for (request, action) in self.with_actions(ids, &caller).await? {
                if was_routine(&request) && Replay::leaves_to_a_new_rule(&action, &request) {
                    evidence.add_approved(&request);
                }
                today.feed(request, Some(action)).await?;
            }
        }
        if !evidence.has_enough() {
            return Ok(None);
        }
        let Some((refusals, erased_refusals)) = self.add_refusals(name, &mut evidence, now).await? else {
            return Ok(None);
        };
        let Some(rule) = evidence.suggest() else { return Ok(None) };

        let mut with_rule = Replayer::new(self);
        for ids in &sample {
            for (request, action) in self.with_actions(ids, &caller).await? {
                with_rule.feed(request, rule.added_to(&action).ok().map(Arc::new)).await?;
            }
        }
        let (today, report) = (today.finish().await?, with_rule.finish().await?);
        let saves = report.counts.reviews_saved.saturating_sub(today.counts.reviews_saved);
        // Someone may have said no while this was being worked out.
        let is_contradicted =
            report.disagreements.iter().any(|one| one.would == Would::Approved && one.rule == rule.when);
        Ok((saves > 0 && !is_contradicted).then_some(Advice { rule, report, saves, refusals, erased_refusals }))
    }

    /// Those that the caller may see, oldest first, each with its action as its scope has it.
    async fn with_actions(&self, ids: &[RequestId], caller: &Caller) -> Result<Vec<(Request, Arc<Action>)>, Refusal> {
        let mut found = Vec::new();
        let mut requests = self.store.requests(ids).await?;
        requests.retain(|request| request.may_be_seen_by(caller));
        for request in requests.into_iter().rev() {
            let action = self.catalog_of(&request).await?.action(&request.action, request.scope.as_ref());
            found.extend(action.map(|action| (request, action)));
        }
        Ok(found)
    }

    /// Adds every refusal there has ever been. Gives how many were read and how many are erased, unless the rest is
    /// too much in doubt.
    async fn add_refusals(
        &self,
        action: &str,
        evidence: &mut Evidence<'_>,
        now: Timestamp,
    ) -> Result<Option<(usize, usize)>, Refusal> {
        let rows = self.store.maybe_refused(action, MOST_REFUSED + 1).await?;
        if rows.len() > MOST_REFUSED {
            return Ok(None);
        }
        let (mut read, mut erased) = (0, 0);
        for ids in steps(rows) {
            let requests = self.store.requests(&ids).await?;
            if requests.len() < ids.len() {
                return Ok(None);
            }
            for request in &requests {
                let Some(last) = last_refused(request).filter(|_| evidence.reaches(request)) else { continue };
                if request.erased.is_some() {
                    if now < request.created_at + RECENT {
                        return Ok(None);
                    }
                    erased += 1;
                    continue;
                }
                read += 1;
                for number in 1..=last {
                    match number == request.sealed().revision {
                        true => evidence.add_refused(request, request.sealed()),
                        false => match self.revision(request, number).await {
                            Ok(Some(revision)) => evidence.add_refused(request, revision.sealed()),
                            _ => return Ok(None),
                        },
                    }
                }
            }
        }
        Ok(Some((read, erased)))
    }
}
