//! The approvals that a revision needs, and how many of them it has.

use serde::{Deserialize, Serialize};

use crate::authority::{Person, Scope};

/// So many approvals from people who hold all of these permissions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub permissions: Vec<String>,
    pub approvals: u32,
    /// It is asked for once the requirements of all lower steps are met.
    #[serde(default = "first_step", skip_serializing_if = "is_first_step")]
    pub step: u32,
    /// The channels that are told when its turn comes. With none, those are the action's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<String>,
    /// Set in all of a revision's requirements or in none, so that no seat is easier to take than another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passkey: bool,
}

impl Requirement {
    pub fn new(permissions: Vec<String>, approvals: u32) -> Self {
        Self { permissions, approvals, step: FIRST_STEP, notify: Vec::new(), passkey: false }
    }
}

/// The step of the action's own approvals.
pub const FIRST_STEP: u32 = 1;

fn first_step() -> u32 {
    FIRST_STEP
}

fn is_first_step(step: &u32) -> bool {
    *step == FIRST_STEP
}

/// The positions of the requirements towards which this person's approval may count.
pub fn fills(needs: &[Requirement], person: &Person, scope: Option<&Scope>) -> Vec<usize> {
    let holds = |need: &Requirement| need.permissions.iter().all(|permission| person.holds(permission, scope));
    needs.iter().enumerate().filter(|(_, need)| holds(need)).map(|(position, _)| position).collect()
}

pub fn needed(needs: &[Requirement]) -> u32 {
    needs.iter().map(|need| need.approvals).sum()
}

/// How many needed approvals are met when each approver counts once.
///
/// This is a maximum matching, so the answer does not depend on who approved first: someone who holds two
/// permissions gives way to a colleague who holds only one.
pub fn given(needs: &[Requirement], approvers: &[&[usize]]) -> u32 {
    let seats = needs.iter().enumerate().flat_map(|(position, need)| (0..need.approvals).map(move |_| position));
    let mut seats: Vec<_> = seats.map(|requirement| Seat { requirement, taken_by: None, tried: false }).collect();
    let mut given = 0;
    for approver in 0..approvers.len() {
        seats.iter_mut().for_each(|seat| seat.tried = false);
        given += u32::from(seat(approver, approvers, &mut seats));
    }
    given
}

struct Seat {
    requirement: usize,
    taken_by: Option<usize>,
    tried: bool,
}

fn seat(approver: usize, approvers: &[&[usize]], seats: &mut [Seat]) -> bool {
    for index in 0..seats.len() {
        if !seats[index].tried && approvers[approver].contains(&seats[index].requirement) {
            seats[index].tried = true;
            if seats[index].taken_by.is_none_or(|other| seat(other, approvers, seats)) {
                seats[index].taken_by = Some(approver);
                return true;
            }
        }
    }
    false
}
