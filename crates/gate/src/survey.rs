//! Holds the waiting requests against people's grants: each new one, and those that a change of grants may touch.
//!
//! It finds the approvals that no longer count, and the requests that nobody can approve.

use std::{collections::HashMap, sync::Arc, time::Duration};

use visto_core::{
    Code, Period, Refusal, Timestamp,
    attention::Roster,
    authority::{AUDIT, Grant, Person},
    json,
    lifecycle::Command,
    request::{Request, State},
};
use visto_store::{Audience, Browse, Cursor, Filter, Shelf, Wanted};

use crate::{
    browse::Source,
    feed::{LOADED, Pass},
    gate::Gate,
    sweep::COMMIT_LAG,
};

const INTERVAL: Duration = Duration::from_secs(1);
/// The journal tells when to read the people again. This bounds the wait for a change that it does not show.
const ROSTER_LASTS: Period = Period::minutes(1);
const WALK: &str = "survey";

/// The roster that the waiting requests have been held against, and when it was read.
struct Known {
    roster: Arc<Roster>,
    read_at: Timestamp,
}

pub(crate) async fn keep(gate: Arc<Gate>) {
    let mut known = None;
    loop {
        // A failure has been logged where it arose, and the next round tries again.
        let _ = gate.survey_round(&mut known).await;
        tokio::time::sleep(INTERVAL).await;
    }
}

impl Gate {
    async fn survey_round(&self, known: &mut Option<Known>) -> Result<(), Refusal> {
        let roster = self.follow_grants(known).await?;
        if roster.people.iter().any(|person| !person.delegations.is_empty()) {
            self.tell_stand_ins().await?;
        }
        let mut pass = Pass::begin(self, WALK, Wanted::Pending, COMMIT_LAG, COMMIT_LAG).await?;
        while let Some(requests) = self.paced(pass.next(self)).await? {
            self.survey(requests, &roster).await?;
        }
        Ok(())
    }

    /// Gives the roster as it is now, once what its changes touch has been surveyed.
    async fn follow_grants(&self, known: &mut Option<Known>) -> Result<Arc<Roster>, Refusal> {
        let (now, journal_end) = self.store.journal_end().await?;
        let unlisted = self.catalog().unlisted_grants().map(<[Grant]>::to_vec);
        if let Some(Known { roster, read_at }) = known
            && journal_end + COMMIT_LAG < *read_at
            && (*read_at..*read_at + ROSTER_LASTS).contains(&now)
            && roster.unlisted == unlisted
        {
            return Ok(roster.clone());
        }
        // Someone whose grants have lapsed need only sign in again.
        let people = self.people().await?;
        let people = people
            .iter()
            .map(|person| Person { lapsed: Vec::new(), mandates: Vec::new(), ..person.if_confirmed() })
            .collect();
        let roster = Arc::new(Roster { people, unlisted });
        let old = known.as_ref().map(|known| &*known.roster);
        if old != Some(&*roster) {
            let digest = self.secret().short_hash("roster", &[&json::to_bytes(&(&roster.people, &roster.unlisted))]);
            match old.filter(|old| old.unlisted == roster.unlisted && !old.people.is_empty()) {
                Some(old) => self.survey_touched(old, &roster).await?,
                None if self.store.surveyed_roster().await?.as_ref() == Some(&digest) => {}
                // There is no telling what has changed, so the walk starts over.
                None => self.store.save_cursor(WALK, &Cursor::default()).await?,
            }
            self.store.save_surveyed_roster(digest).await?;
        }
        *known = Some(Known { roster: roster.clone(), read_at: now });
        Ok(roster)
    }

    /// A loss touches what its holder could decide, and a gain only what nobody could.
    async fn survey_touched(&self, old: &Roster, roster: &Arc<Roster>) -> Result<(), Refusal> {
        let held: HashMap<_, _> = roster.people.iter().map(|person| (person.name(), person.reach())).collect();
        let pending = Filter { states: vec![State::Pending], ..Filter::default() };
        for person in &old.people {
            let mut grants = person.reach();
            grants.retain(|grant| grant.permission != AUDIT);
            // What a stand-in approved goes with them, and is found by their givers' grants.
            if !held.contains_key(person.name()) {
                let named =
                    old.people.iter().flat_map(|giver| &giver.delegations).filter(|one| one.stand_in == person.id);
                grants.extend(named.flat_map(|delegation| delegation.grants.clone()));
            }
            if !grants.iter().all(|grant| held.get(person.name()).is_some_and(|held| held.contains(grant))) {
                match self.follow_loss(person.name()).await {
                    Err(refusal) if refusal.code != Code::Corrupt => return Err(refusal),
                    _ => {}
                }
                self.survey_all(Source::Filter(Audience::Holder(&grants), &pending), roster).await?;
            }
        }
        let everywhere = [Grant { permission: AUDIT.into(), scope: None }];
        let stuck = Browse { state: Some(State::Pending), ..Browse::shelf(Shelf::Attention) };
        self.survey_all(Source::Shelf(&everywhere, &stuck), roster).await
    }

    async fn survey_all(&self, source: Source<'_>, roster: &Arc<Roster>) -> Result<(), Refusal> {
        let mut after = None;
        loop {
            let page = self.paced(self.fill(source, after, LOADED, |_, _| true)).await?;
            self.survey(page.requests, roster).await?;
            let Some(next) = page.next else { return Ok(()) };
            after = Some(next);
        }
    }

    async fn survey(&self, requests: Vec<Request>, roster: &Arc<Roster>) -> Result<(), Refusal> {
        let command = Command::Survey(roster.clone());
        for request in requests {
            if request.approvals().next().is_some() || roster.unheld(&request) != request.attention.unheld {
                self.apply_unless_altered(&request.id, &command).await?;
            }
        }
        Ok(())
    }
}
