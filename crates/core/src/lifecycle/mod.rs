//! The state machine. Every change to a request is made here, from a command, an actor and the time.

mod attempt;
mod attention;
mod cards;
mod claim;
mod collect;
mod confirm;
mod continuation;
mod decide;
mod erase;
mod hold;
mod leak;
mod propose;
mod recheck;
mod resolve;
mod restore;
mod revise;
mod standing;
mod touch;
mod transition;

use std::sync::Arc;

pub(crate) use self::revise::why_a_person_must_approve;
use self::transition::Transition;
pub use self::{
    attempt::{Attempt, SendPolicy},
    collect::awaits_collection,
    continuation::{GIVE_UP_AFTER, OfferResult},
    decide::{Decide, MAX_COMMENT},
    hold::RejectHeld,
    propose::{Expiry, Lookup, Proposal, Proposed, REPEAT_WINDOW},
    resolve::{RetryCount, retry_count},
    revise::{MAX_REVISIONS, Revise},
    standing::{Candidate, no_such_standing, oversees},
    touch::{act_to_approve, act_to_retry},
};
use crate::{
    Code, Json, Period, Refusal, Timestamp,
    action::{Action, Draw, Tally},
    attention::Roster,
    authority::{Agent, Caller, Person},
    cause::Cause,
    change::{Change, LEASE},
    delivery::{Check, ClaimResult, Report, Resolution},
    event::Actor,
    fact::Reply,
    id::{LeaseToken, TenantId},
    notify::ChannelScopes,
    pause::Pauses,
    request::{Decider, Request, State},
    revision::FileInfo,
    secret::Secret,
    words,
};

/// All that the rules know of the world, beyond the request and the command.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// By the database's clock.
    pub now: Timestamp,
    pub secret: &'a Secret,
    /// Fresh random bits, for salts and jitter.
    pub entropy: u128,
    /// The request's action as it is configured now, if it still is.
    pub action: Option<&'a Action>,
    /// The one that a stored request's scope belongs to now.
    pub tenant: Option<&'a TenantId>,
    /// Those of the earlier approvers who are still in the gate's list, with the grants they hold now.
    pub approvers: &'a [Person],
    pub standing: &'a [Candidate],
    pub files: &'a [FileInfo],
    pub draws: &'a [Draw],
    pub tallies: &'a [Tally],
    /// To the questions of earlier refusals of the same command.
    pub replies: &'a [Reply],
    pub channels: &'a [ChannelScopes],
    /// For a proposal. A stored request brings its own.
    pub pauses: Option<&'a Arc<Pauses>>,
    /// How long this node holds a job without renewing it.
    pub lease_time: Period,
    /// The change is only shown, and never committed, so it takes no passkey.
    pub is_preview: bool,
}

impl<'a> Context<'a> {
    pub fn new(now: Timestamp, secret: &'a Secret, entropy: u128) -> Self {
        Self {
            now,
            secret,
            entropy,
            action: None,
            tenant: None,
            approvers: &[],
            standing: &[],
            files: &[],
            draws: &[],
            tallies: &[],
            replies: &[],
            channels: &[],
            pauses: None,
            lease_time: LEASE,
            is_preview: false,
        }
    }
}

/// What an agent or a person asks for, other than a decision.
#[derive(Debug, Clone)]
pub enum Operation {
    Revise(Revise),
    Withdraw {
        reason: Option<String>,
    },

    Resolve {
        resolution: Resolution,
        attempt: u32,
        comment: Option<String>,
    },
    Claim {
        digest: String,
        claim_id: String,
        lease: Period,
    },
    Result {
        claim_id: String,
        result: ClaimResult,
        response: Option<String>,
    },
    /// Queues an abandoned continuation again.
    Replay,
    /// Ends the standing approval that was given with the approval of this revision.
    RevokeStanding {
        revision: u32,
    },
    /// Takes it off everyone's "Needs attention", for these causes.
    Dismiss {
        causes: Vec<Cause>,
        /// See [`crate::attention::occurrence`].
        occurrence: u32,
    },
}

#[derive(Debug, Clone)]
pub enum Command {
    Operate(Caller, Operation),
    /// A node that is ready to send at once offers an attempt with it, which saves a commit.
    Decide(Caller, Decide, Option<Attempt>),
    /// Lets time take its course: deadlines, undo windows, lapsed claims and reminders.
    Tick,
    /// Holds it against the grants that people have now.
    Survey(Arc<Roster>),
    /// Holds its standing approval against the grants that its giver has now.
    RecheckStanding,
    /// A stand-in's time has begun, and they have not been asked.
    TellStandIns,
    /// The holder of the send job's lease wants to make an attempt.
    Begin(Attempt),
    /// What came of the attempt made under that lease, at that revision.
    Finish {
        lease: LeaseToken,
        digest: String,
        report: Report,
        policy: Option<SendPolicy>,
    },
    /// What the holder of that lease found when it asked the receiver about that revision.
    Checked {
        lease: LeaseToken,
        digest: String,
        check: Check,
    },
    Complete(OfferResult),
    /// A held call is being told that the request has closed in this state.
    Collect(State),
    /// The key under which the agent claimed the request ends at this time.
    EndClaim(Timestamp),
    /// Whoever gives this has been found to be the operator or an administrator.
    Erase(Actor),
    RejectHeld(RejectHeld),
    /// The database was restored from a backup of this time.
    Restore(Timestamp),
    /// The tenant that it belongs to is being deleted.
    Disown,
}

impl Command {
    pub fn caller(&self) -> Option<&Caller> {
        if let Self::Operate(caller, _) | Self::Decide(caller, ..) = self { Some(caller) } else { None }
    }

    /// Set if the time of one of the caller's mandates has run out since they were let in.
    fn without_ended_mandates(&self, now: Timestamp) -> Option<Self> {
        let Caller::Person(person) = self.caller()? else { return None };
        let mut command = person.mandates.iter().any(|mandate| mandate.ends_at <= now).then(|| self.clone())?;
        if let Self::Operate(Caller::Person(person), _) | Self::Decide(Caller::Person(person), ..) = &mut command {
            person.mandates.retain(|mandate| now < mandate.ends_at);
        }
        Some(command)
    }

    /// The people whose earlier word this command may count, and whose grants it therefore needs.
    pub fn counts_on<'r>(&self, request: &'r Request) -> Vec<&'r Decider> {
        match self {
            Self::Decide(..) | Self::Survey(_) => {
                request.approvals().flat_map(|approval| approval.on_behalf_of.iter().chain([&approval.by])).collect()
            }
            Self::RecheckStanding => request.standing.iter().map(|standing| &standing.by).collect(),
            Self::Operate(_, Operation::Resolve { resolution: Resolution::Retry, .. }) => {
                let asked = request.delivery.current_retry_requests();
                asked.flat_map(|asked| asked.on_behalf_of.iter().chain([&asked.by])).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The content of the revision that this command may make.
    pub fn content(&self) -> Option<&Json> {
        match self {
            Self::Operate(_, Operation::Revise(revise)) => Some(&revise.content),
            Self::Decide(_, decide, _) => decide.content.as_ref(),
            _ => None,
        }
    }
}

/// A refusal may come with a change too: its record, or an expiry that it brought to light.
#[derive(Debug)]
pub struct Applied {
    pub change: Option<Change>,
    pub refusal: Option<Refusal>,
    /// The call had been carried out before, and nothing was done this time.
    pub repeat: bool,
}

pub fn apply(request: &Request, command: &Command, context: Context<'_>) -> Applied {
    if let Some(command) = command.without_ended_mandates(context.now) {
        return apply(request, &command, context);
    }
    let mut transition = Transition::new(request.clone(), context);
    if let Command::Restore(backup) = command {
        transition.restore(*backup);
    }
    transition.request.tenant_removed |= matches!(command, Command::Disown);
    transition.settle();
    let result = match command {
        Command::Operate(caller, operation) => transition.operate(caller, operation),
        Command::Decide(caller, decide, attempt) => transition
            .decide(caller, decide, attempt.as_ref())
            .inspect_err(|refusal| transition.record_refusal(caller, decide, refusal)),
        Command::Tick | Command::Restore(_) | Command::Disown => Ok(()),
        Command::Survey(roster) => {
            transition.survey(roster);
            Ok(())
        }
        Command::RecheckStanding => {
            transition.recheck_standing();
            Ok(())
        }
        Command::TellStandIns => {
            transition.tell_stand_ins();
            Ok(())
        }
        Command::Erase(by) => transition.erase(by),
        Command::RejectHeld(reject) => transition.reject_held(reject),
        Command::Begin(attempt) => {
            transition.begin(attempt);
            transition.unread.take().map_or(Ok(()), Err)
        }
        Command::Finish { lease, digest, report, policy } => {
            transition.finish_attempt(lease, digest, report, policy.as_ref());
            Ok(())
        }
        Command::Checked { lease, digest, check } => {
            transition.finish_check(lease, digest, check);
            Ok(())
        }
        Command::EndClaim(at) => {
            transition.end_claim(*at);
            Ok(())
        }
        Command::Collect(told) => {
            transition.collect(*told);
            Ok(())
        }
        Command::Complete(result) => transition.complete(result),
    };
    if result.as_ref().is_err_and(|refusal| !refusal.questions.is_empty()) {
        return Applied { change: None, refusal: result.err(), repeat: false };
    }
    let (repeat, state) = (transition.repeat, transition.request.state);
    // Only a conflict tells the state. A caller who may not see the request learns nothing.
    let is_conflict =
        |code| matches!(code, Code::Expired | Code::StaleDigest | Code::WrongState | Code::LeaseLost | Code::Paused);
    let refusal = result.err().map(|refusal| Refusal { state: is_conflict(refusal.code).then_some(state), ..refusal });
    Applied { change: transition.into_change(), refusal, repeat }
}

impl Transition<'_> {
    fn operate(&mut self, caller: &Caller, operation: &Operation) -> Result<(), Refusal> {
        if let Caller::Person(person) = caller
            && !matches!(operation, Operation::RevokeStanding { .. })
        {
            self.act_in_first_seat(person);
        }
        match operation {
            Operation::RevokeStanding { revision } => self.revoke_standing(caller, *revision),
            Operation::Resolve { resolution, attempt, comment } => {
                self.resolve(decider(&self.request, caller)?, *resolution, *attempt, comment.as_deref())
            }
            Operation::Replay => self.replay(decider(&self.request, caller)?),
            Operation::Dismiss { causes, occurrence } => self.dismiss(caller, causes, *occurrence),
            Operation::Revise(revise) => self.revise(owner(&self.request, caller)?, revise),
            Operation::Withdraw { reason } => {
                owner(&self.request, caller).and_then(|_| self.withdraw(reason.as_deref()))
            }
            Operation::Claim { digest, claim_id, lease } => {
                owner(&self.request, caller).and_then(|agent| self.claim(agent, digest, claim_id, *lease))
            }
            Operation::Result { claim_id, result, response } => {
                owner(&self.request, caller).and_then(|_| self.report(claim_id, *result, response.as_deref()))
            }
        }
    }
}

/// The answer to an agent on any route that decides, whether or not the request exists.
pub fn agents_never_decide() -> Refusal {
    Refusal::new(
        Code::Forbidden,
        "An agent's key cannot decide or resolve. Only a person can, with their own credential.",
    )
}

pub fn no_such_action() -> Refusal {
    Refusal::invalid("action", "is not in the configuration; GET /v1/actions lists those that are")
}

pub fn lease_lost() -> Refusal {
    Refusal::new(Code::LeaseLost, "This lease has ended, or another worker has taken over. Stop working on it.")
}

/// The one check that every surface's decision passes.
fn decider<'a>(request: &Request, caller: &'a Caller) -> Result<&'a Person, Refusal> {
    match caller {
        Caller::Agent(_) => Err(agents_never_decide()),
        Caller::Person(person) if request.may_be_decided_by(person) => Ok(person),
        Caller::Person(person) if request.may_be_decided_by(&person.if_confirmed()) => Err(Refusal::unconfirmed()),
        _ if request.may_be_seen_by(caller) => {
            Err(Refusal::new(Code::Forbidden, "You may read this request but not decide it. Ask for its permission."))
        }
        _ => Err(Refusal::no_such_request()),
    }
}

fn owner<'a>(request: &Request, caller: &'a Caller) -> Result<&'a Agent, Refusal> {
    match caller {
        _ if !request.may_be_seen_by(caller) => Err(Refusal::no_such_request()),
        Caller::Agent(agent) => Ok(agent),
        Caller::Person(_) => {
            Err(Refusal::new(Code::Forbidden, "Only the agent that proposed this request can do that."))
        }
    }
}

words! {
    pub enum Ability {
        Approve = "approve",
        ApproveStanding = "approve_standing",
        Edit = "edit",
        Reject = "reject",
        RequestChanges = "request_changes",
        Resolve = "resolve",
        Retry = "retry",
        Replay = "replay",
        Revise = "revise",
        Withdraw = "withdraw",
        Claim = "claim",
        Result = "result",
    }
}

/// What this caller may do now, by the same checks that the commands make.
pub fn abilities(request: &Request, caller: &Caller, now: Timestamp) -> Vec<Ability> {
    let (person, is_owner) = (decider(request, caller).ok(), owner(request, caller).is_ok());
    let approver = person.filter(|person| touch::can_touch(request, person));
    let may_approve = || approver.is_some_and(|person| request.may_be_approved_by(person, now));
    let may = |ability: &Ability| match ability {
        Ability::Approve => may_approve() && person.is_some_and(|person| request.seat_to_approve(person).is_some()),
        Ability::ApproveStanding => {
            person.is_some_and(|person| standing::obstacle(request, request.sealed(), person).is_none())
                && may_approve()
        }
        Ability::Edit => may_approve() && request.sealed().fields.iter().any(|field| field.editable),
        Ability::Reject | Ability::RequestChanges => person.is_some() && decide::is_decidable(request.state),
        Ability::Resolve => person.is_some() && resolve::is_resolvable(request),
        Ability::Retry => approver.is_some_and(|person| resolve::may_ask_for_retry(request, person, now)),
        Ability::Replay => person.is_some() && continuation::is_replayable(request),
        Ability::Revise => {
            let has_room =
                request.erased.is_none() && !request.tenant_removed && request.revisions.len() < MAX_REVISIONS;
            is_owner && revise::is_revisable(request.state, true) && has_room
        }
        Ability::Withdraw => is_owner && request.state.is_waiting(),
        Ability::Claim => is_owner && claim::is_claimable(request, now) && request.held.is_none(),
        Ability::Result => is_owner && request.state == State::Sending && !request.is_sent_by_gate(),
    };
    Ability::ALL.iter().copied().filter(may).collect()
}
