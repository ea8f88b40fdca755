//! For each action: how many requests came, what became of them, and how long people took.
//!
//! The figures come from the requests' own records, so that deciding pays for no counters.

mod advice;
mod category;
mod waits;

use std::collections::{BTreeMap, VecDeque};

use visto_core::{
    Period, Refusal, Timestamp,
    authority::Person,
    event::{ActorType, Event},
    id::RequestId,
    replay::ENOUGH,
    request::{Request, Via},
};

use self::advice::SAMPLE;
pub use self::{advice::Advice, category::Category, waits::Waits};
use crate::gate::Gate;

pub const DAYS: usize = 30;
const DAY: i64 = Period::days(1).0;
/// How many events are read at a time.
const STEP_EVENTS: u32 = 5000;

#[derive(Default)]
pub struct Figures {
    /// By the day in UTC, oldest first.
    pub days: [usize; DAYS],
    categories: [usize; Category::ALL.len()],
    /// From the revision that a person first decided or edited, to that moment.
    pub waits: Waits,
    /// A rule that would have spared people some of these.
    pub advice: Option<Advice>,
    /// The latest, oldest first.
    sample: VecDeque<RequestId>,
}

impl Figures {
    pub fn total(&self) -> usize {
        self.days.iter().sum()
    }

    pub fn count(&self, category: Category) -> usize {
        self.categories[category as usize]
    }
}

pub struct Overview {
    pub actions: BTreeMap<String, Figures>,
    pub now: Timestamp,
}

impl Gate {
    /// Over today and the 29 days before it. Its memory does not grow with the number of requests.
    pub async fn overview(&self, person: &Person) -> Result<Overview, Refusal> {
        let (mut actions, now) = (BTreeMap::<String, Figures>::new(), self.store.now().await?);
        let first_day = now.0 / DAY + 1 - DAYS as i64;
        // An id starts with its time, in the top 48 bits.
        let start = RequestId::new(u128::from((first_day * DAY).unsigned_abs()) << 80);
        let mut next = Some(start).filter(|_| !person.grants.is_empty());
        while let Some(after) = next {
            let walked = self.store.records_for(person, &after).await?;
            let mut revised = Vec::new();
            for request in &walked.requests {
                let Ok(day) = usize::try_from(request.created_at.0 / DAY - first_day) else { continue };
                let figures = actions.entry(request.action.clone()).or_default();
                figures.days[day.min(DAYS - 1)] += 1;
                figures.sample.push_back(request.id.clone());
                figures.sample.drain(..figures.sample.len().saturating_sub(SAMPLE));
                figures.categories[Category::of(request) as usize] += 1;
                match request.decisions.iter().find(|decision| decision.via.is_review()) {
                    Some(first) if first.revision == 1 => figures.waits.add(first.at - request.created_at),
                    None if request.revisions.iter().all(|revision| revision.edited_by.is_none()) => {}
                    _ => revised.push(request),
                }
            }
            self.add_waits_from_events(&revised, &mut actions).await?;
            next = walked.next;
        }
        for (name, figures) in &mut actions {
            if figures.count(Category::Unchanged) >= ENOUGH {
                figures.advice = self.advise(person, name, figures.sample.make_contiguous(), now).await?;
            }
        }
        Ok(Overview { actions, now })
    }

    /// Only the history knows when a later revision was made.
    async fn add_waits_from_events(
        &self,
        mut requests: &[&Request],
        actions: &mut BTreeMap<String, Figures>,
    ) -> Result<(), Refusal> {
        while !requests.is_empty() {
            let mut events = 0;
            let has_room = |request: &&&Request| {
                events += request.history.length;
                events <= STEP_EVENTS
            };
            let (step, rest) = requests.split_at(requests.iter().take_while(has_room).count().max(1));
            for (request, events) in step.iter().zip(self.store.bare_events(step).await?) {
                if let Some((figures, wait)) = actions.get_mut(&request.action).zip(wait_in(&events)) {
                    figures.waits.add(wait);
                }
            }
            requests = rest;
        }
        Ok(())
    }
}

/// Time as a draft, or as any revision that nobody decided, is not the reviewer's.
fn wait_in(events: &[Event]) -> Option<Period> {
    let mut asked_at = None;
    for event in events {
        match event.kind.as_str() {
            "proposed" | "revised" => asked_at = Some(event.at),
            "edited" | "approved" | "approval_given" | "rejected" | "changes_requested"
                if event.actor_type == ActorType::Person
                    && event.facts.get("via").is_none_or(|via| via != Via::Standing.as_str()) =>
            {
                return asked_at.map(|asked_at| event.at - asked_at);
            }
            _ => {}
        }
    }
    None
}
