//! What a card shows of its request, and the occasions for a message. Nothing here grants or decides anything.

use std::fmt;

use crate::{
    Timestamp,
    authority::Person,
    cause::Cause,
    id::RequestId,
    request::{Request, State},
    seat::Seat,
    words,
};

/// All that a card shows beyond its sealed revision. A card is redrawn exactly when this changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CardState {
    pub revision: u32,
    pub state: State,
    pub turn: Option<u32>,
    /// The last attempt surely did not arrive, and there will be another.
    pub is_retrying: bool,
    /// A voided approval counts twice, so that losing one redraws the card.
    decisions: usize,
    is_erased: bool,
    may_have_gone_out: bool,
    /// When the pause that holds it was made, which tells one pause from the next.
    held_since: Option<Timestamp>,
}

impl CardState {
    pub fn of(request: &Request) -> Self {
        let delivery = &request.delivery;
        // Each retry passes through `sending` and back, which is nothing to redraw a card for.
        let is_retrying = matches!(request.state, State::Approved | State::Sending)
            && delivery.answer.error.is_some()
            && !delivery.in_doubt;
        Self {
            revision: request.sealed().revision,
            state: if is_retrying { State::Approved } else { request.state },
            turn: request.turn(),
            is_retrying,
            decisions: request.decisions.len() + request.approvals_voided(),
            is_erased: request.erased.is_some(),
            may_have_gone_out: request.may_have_gone_out(),
            held_since: request.held.as_ref().map(|pause| pause.at),
        }
    }

    /// Names what the card of `revision` shows.
    pub fn name_for(self, revision: u32) -> String {
        let standing = match self.state {
            _ if revision != self.revision => "replaced".into(),
            _ if self.is_retrying => format!("retrying {}", self.decisions),
            state => format!("{state} {}", self.decisions),
        };
        let held = self.held_since.filter(|_| revision == self.revision).map(|since| format!(" held {}", since.0));
        let standing = standing + &held.unwrap_or_default();
        standing + if self.is_erased { " erased" } else { "" } + if self.may_have_gone_out { " restored" } else { "" }
    }
}

words! {
    pub enum Reason {
        Ask = "ask",
        /// The steps before this one are complete.
        Turn = "turn",
        /// A stand-in's time has begun while it waits.
        StandIn = "stand_in",
        /// The first that this channel hears of the request.
        Escalation = "escalation",
        Reminder = "reminder",
        /// An approval no longer counts, since its giver has lost the grant.
        Voided = "voided",
        /// It needs attention.
        Alert = "alert",
    }
}

/// One call for a new message. Each recipient gets one message for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Occasion {
    pub reason: Reason,
    pub revision: u32,
    /// Of the request, as the call was made.
    pub version: u32,
    /// Of an alert. One without is of a delivery that failed or is in doubt.
    pub cause: Option<Cause>,
}

impl Occasion {
    /// Whether its message is a card, which follows the request. The others are said once.
    pub fn is_card(self) -> bool {
        matches!(self.reason, Reason::Ask | Reason::Turn | Reason::StandIn | Reason::Escalation)
    }

    /// Whether a person still has something to do about it.
    pub fn stands(self, request: &Request) -> bool {
        self.revision == request.sealed().revision
            && request.erased.is_none()
            && match (self.reason, self.cause) {
                (_, Some(cause)) => request.attention.alerted.contains(&cause),
                (Reason::Alert, None) => matches!(request.state, State::Unknown | State::Failed),
                _ => request.state == State::Pending,
            }
    }

    /// Whether it is for administrators, who may have no right to anything that the request says.
    pub fn is_for_admins(self) -> bool {
        self.cause == Some(Cause::Unheld)
    }

    /// A card that comes late still tells what was asked and how it ended, unless a newer one is on its way.
    pub fn is_worth_a_card(self, request: &Request) -> bool {
        self.reason == Reason::Ask && self.revision == request.sealed().revision && request.erased.is_none()
    }

    /// Whether this person is told, on a channel that tells people one by one.
    pub fn concerns(self, request: &Request, person: &Person, now: Timestamp) -> bool {
        if self.is_for_admins() {
            return person.admin || request.may_be_decided_by(person);
        }
        let is_meant = |seat: Seat<'_>| self.reason != Reason::StandIn || seat.mandate.is_some();
        let is_awaited =
            || request.may_be_approved_by(person, now) && request.seat_to_approve(person).is_some_and(is_meant);
        request.may_be_decided_by(person) && (request.state != State::Pending || is_awaited())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let (reason, revision) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let version = parts.next()?.parse().ok()?;
        Some(Self { reason, revision, version, cause: parts.next().map(str::parse).transpose().ok()? })
    }
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.reason, self.revision, self.version)?;
        self.cause.iter().try_for_each(|cause| write!(f, ".{cause}"))
    }
}

/// Starts the id of each job that calls for a new message, so that a channel's backlog can be counted.
pub const POST_JOB: &str = "post:";

/// One request's jobs for one channel form a queue, so no two workers draw the same card at once.
pub fn queue(request: &RequestId, channel: &str) -> String {
    format!("cards:{request}:{channel}")
}
