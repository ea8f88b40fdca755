//! The approvals that a request has and those that it still needs, step by step.

use visto_core::{
    Refusal,
    authority::Person,
    request::{Decision, Request, State},
};
use visto_gate::Gate;

use super::visitor::{Reviewer, Visitor};

const MOST_NAMES: usize = 4;

pub struct Link<'a> {
    pub step: u32,
    pub is_current: bool,
    pub given: Vec<&'a Decision>,
    pub needs: Vec<Need>,
}

impl Link<'_> {
    /// Names the message that leads up to who is needed.
    pub fn lead(&self, need: &Need) -> String {
        let kind = match need.names.len() {
            0 => "-holder",
            1 if need.approvals == 1 => "",
            _ => "-of",
        };
        format!("{}{kind}", if self.is_current { "need" } else { "need-later" })
    }
}

/// A requirement that is not met yet, with the listed people who could still help to meet it.
pub struct Need {
    pub approvals: u32,
    pub permissions: String,
    pub names: Vec<String>,
}

/// The decider's, and that of the person they stood in for.
pub fn both_names(decision: &Decision, v: &Visitor) -> String {
    let name = decision.by.name();
    decision.on_behalf_of.as_ref().map_or_else(|| name.into(), |giver| v.with2("in-place-of", name, giver.name()))
}

/// Empty unless the request waits for more than one approval.
pub async fn chain<'a>(gate: &Gate, reviewer: &Reviewer, request: &'a Request) -> Result<Vec<Link<'a>>, Refusal> {
    if request.state != State::Pending || request.approvals_needed() < 2 {
        return Ok(Vec::new());
    }
    let sealed = request.sealed();
    let mut people = gate.people().await?;
    people.retain(|person| !sealed.bars(person) && sealed.undo_fits(reviewer.v.now) && !request.has_counted(person));
    people.sort_by_key(|person| person.id != reviewer.person.id);
    let name = |person: &Person| {
        if person.id == reviewer.person.id {
            reviewer.v.t("you")
        } else {
            person.email.as_deref().unwrap_or(person.name()).into()
        }
    };
    let link = |step: u32| {
        let needs = sealed.needs.iter().enumerate().filter(|(_, need)| need.step == step).map(|(position, need)| {
            let mut able = people.iter().filter(|person| request.fills(person).contains(&position));
            let mut names: Vec<_> = able.by_ref().take(MOST_NAMES).map(name).collect();
            names.extend(able.next().map(|_| "…".into()));
            let approvals =
                request.given_with(&vec![&[position][..]; need.approvals as usize]) - request.approvals_given();
            Need { approvals, permissions: need.permissions.join(" + "), names }
        });
        Link {
            step,
            is_current: request.turn() == Some(step),
            given: request.approvals().filter(|given| request.step_of(&given.fills) == Some(step)).collect(),
            needs: needs.filter(|need| need.approvals > 0).collect(),
        }
    };
    Ok(request.steps().iter().map(|step| link(step.number)).collect())
}
