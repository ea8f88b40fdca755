//! The order in which a revision's approvals are asked for. An approval counts only in the step in which it was given.

use std::collections::BTreeSet;

use crate::{
    authority::Person,
    quorum::{self, FIRST_STEP},
    request::{Request, State},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step {
    pub number: u32,
    pub needed: u32,
    pub given: u32,
}

impl Request {
    pub fn has_steps(&self) -> bool {
        self.sealed().needs.iter().any(|need| need.step != FIRST_STEP)
    }

    /// In order. Only those are here that this revision calls for.
    pub fn steps(&self) -> Vec<Step> {
        let needs = &self.sealed().needs;
        let step = |number: u32| {
            let approvals = self.approvals().map(|given| given.fills.as_slice());
            let approvers: Vec<_> = approvals.filter(|fills| self.step_of(fills) == Some(number)).collect();
            let needed = needs.iter().filter(|need| need.step == number).map(|need| need.approvals).sum();
            Step { number, needed, given: quorum::given(needs, &approvers) }
        };
        needs.iter().map(|need| need.step).collect::<BTreeSet<_>>().into_iter().map(step).collect()
    }

    /// The step whose approvals it waits for, while it is pending.
    pub fn turn(&self) -> Option<u32> {
        match self.state {
            State::Pending if !self.has_steps() => Some(FIRST_STEP),
            State::Pending => self.steps().iter().find(|step| step.given < step.needed).map(|step| step.number),
            _ => None,
        }
    }

    /// The step of an approval that counts towards these requirements.
    pub fn step_of(&self, fills: &[usize]) -> Option<u32> {
        Some(self.sealed().needs.get(*fills.first()?)?.step)
    }

    /// Those of the requirements that belong to `step`.
    pub(crate) fn within_step(&self, mut fills: Vec<usize>, step: Option<u32>) -> Vec<usize> {
        fills.retain(|position| self.step_of(&[*position]) == step);
        fills
    }

    /// How many approvals would count if more came, each towards these requirements.
    pub fn given_with(&self, more: &[&[usize]]) -> u32 {
        let given = self.approvals().map(|given| given.fills.as_slice());
        quorum::given(&self.sealed().needs, &given.chain(more.iter().copied()).collect::<Vec<_>>())
    }

    /// The requirements towards which an approval would count now, if it rested on this person's grants.
    pub fn fills_in_turn(&self, person: &Person) -> Vec<usize> {
        let fills = self.fills(person);
        if !self.has_steps() {
            return fills;
        }
        let turn = self.turn();
        let is_needed_later = fills.iter().any(|position| self.step_of(&[*position]) > turn);
        let fills = self.within_step(fills, turn);
        // Each person counts once, so one whom a later step needs is not spent on an approval that adds nothing.
        if is_needed_later && self.given_with(&[&fills]) == self.approvals_given() { Vec::new() } else { fills }
    }
}
