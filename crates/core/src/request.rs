//! A request as it now stands, and what follows from that.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Refusal, Timestamp,
    authority::{AUDIT, Caller, Person, Scope},
    cause::Attention,
    continuation::Continuation,
    delivery::Delivery,
    event::Chain,
    id::{AgentId, ContinuationId, RequestId, StandingId, TenantId},
    join::Joinable,
    notify::Cards,
    pause::{Outgoing, Pause, Pauses},
    quorum,
    revision::{Revision, Sealed},
    secret::{Secret, Vintage, body_of, sha256},
    standing::Standing,
    tenant::Tenancy,
};
pub use crate::{
    decision::{Decider, Decision, Verdict, Via},
    state::{Outcome, State},
};

/// What is kept at hand of each revision, to recognise repeats without loading it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RevisionMark {
    pub digest: String,
    pub content_hash: String,
    /// A hash of the call that made it. The first has none, as the key or the fingerprint serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
    /// Fields were missing, so nobody was asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_draft: bool,
    /// The gate made it, because a fact had changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refresh: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Erased {
    pub at: Timestamp,
    /// Stands in for the last revision, and says who may still see the request.
    pub remains: Sealed,
    /// What stands in for the key and for the continuation's address. See [`veiled`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// Leads a veiled text. No key, thread or claim has a control character, so none is taken for one.
pub(crate) const VEIL: char = '\u{1f}';

/// A keyed hash that stands in for an erased name. It recognises the name, and confirms no guess without the secret.
pub fn veiled(name: &str, secret: &Secret) -> String {
    format!("{VEIL}{}", secret.short_hash("erased name", &[name.as_bytes()]))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    /// Rises by one with each change. A commit names the version that it replaces.
    pub version: u32,
    pub agent: AgentId,
    pub agent_name: String,
    pub action: String,
    pub key: Option<String>,
    /// Set if it was proposed by a held call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<Box<Joinable>>,
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenancy>,
    /// Needed as well as the action's permission.
    pub permission: Option<String>,
    pub requested_by: Option<String>,
    pub created_at: Timestamp,
    pub state: State,
    pub outcome: Option<Outcome>,
    /// When the undo window of the current approval ends.
    pub ready_at: Option<Timestamp>,
    pub closed_at: Option<Timestamp>,
    pub revisions: Vec<RevisionMark>,
    pub decisions: Vec<Decision>,
    pub delivery: Delivery,
    pub continuation: Option<Continuation>,
    #[serde(default, skip_serializing_if = "Cards::is_empty")]
    pub cards: Cards,
    #[serde(default, skip_serializing_if = "Attention::is_empty")]
    pub attention: Attention,
    /// The last standing approval that an approval of this request gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Box<Standing>>,
    /// The pause that holds it, as its history and its cards have been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Box<Pause>>,
    pub history: Chain,
    /// How many refusals are on record, by caller.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refusals: BTreeMap<String, u32>,
    /// Those of the passkeys' assertions that it has taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spent_nonces: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased: Option<Box<Erased>>,
    /// Set if it was open in a backup that has been restored: the time of that backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<Timestamp>,
    /// Set while the current revision is a large one. See [`Self::outlined`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outline: Option<Box<Sealed>>,
    /// The current revision, which is stored apart.
    #[serde(skip)]
    pub revision: Arc<Revision>,
    /// Of the key that its record was read under.
    #[serde(skip)]
    pub vintage: Vintage,
    #[serde(skip)]
    pub agent_removed: bool,
    #[serde(skip)]
    pub tenant_removed: bool,
    /// Those that were in force when it was read.
    #[serde(skip)]
    pub pauses: Arc<Pauses>,
}

impl Request {
    pub fn to_record(&self, secret: &Secret) -> Vec<u8> {
        secret.to_record("request", self)
    }

    /// Reads a record without its revision, if it was not altered.
    pub fn from_record(record: &[u8], secret: &Secret) -> Option<Self> {
        secret.read_record("request", record)
    }

    /// What a record says, whether or not that can be believed.
    pub fn from_unchecked_record(record: &[u8]) -> Option<Self> {
        body_of(record)
    }

    /// Reads a record and its revision, if neither was altered.
    pub fn restore(record: &[u8], revision: Vec<u8>, secret: &Secret) -> Option<Self> {
        Self::read(record, secret, |digest| Revision::open(revision, digest).map(Arc::new))
    }

    /// The same for a revision that is open already.
    pub fn restore_with(record: &[u8], revision: Arc<Revision>, secret: &Secret) -> Option<Self> {
        Self::read(record, secret, |digest| (revision.digest() == digest).then_some(revision))
    }

    fn read(record: &[u8], secret: &Secret, with_digest: impl FnOnce(&str) -> Option<Arc<Revision>>) -> Option<Self> {
        let (mut request, vintage): (Self, _) = secret.read_with_vintage("request", record)?;
        let digest = &request.revisions.last()?.digest;
        request.revision = match &request.erased {
            Some(erased) => Arc::new(Revision::erased(erased.remains.clone(), digest)),
            None => with_digest(digest)?,
        };
        request.vintage = vintage;
        Some(request)
    }

    /// The key, or what stands in for it.
    pub fn indexed_key(&self) -> Option<&str> {
        self.key.as_deref().or_else(|| self.erased.as_ref()?.key.as_deref())
    }

    /// The continuation's thread, or what stands in for it.
    pub fn indexed_thread(&self) -> Option<&str> {
        self.continuation.as_ref()?.route.thread.as_deref().or_else(|| self.erased.as_ref()?.thread.as_deref())
    }

    pub fn tenant_id(&self) -> Option<&TenantId> {
        self.tenant.as_ref().map(|tenancy| &tenancy.id)
    }

    pub fn sealed(&self) -> &Sealed {
        self.revision.sealed()
    }

    pub fn digest(&self) -> &str {
        self.revision.digest()
    }

    /// Whether the gate sends it. Otherwise the agent claims it and acts.
    pub fn is_sent_by_gate(&self) -> bool {
        self.sealed().destination.is_some()
    }

    pub fn outgoing(&self) -> Outgoing<'_> {
        let destination = self.sealed().destination.as_ref().map(|pin| pin.name.as_str());
        Outgoing { agent: &self.agent_name, action: &self.action, destination, scope: self.scope.as_ref() }
    }

    /// The oldest pause that covers it, whatever its state.
    pub fn pause(&self) -> Option<&Pause> {
        self.pauses.covering(self.outgoing()).next()
    }

    /// Whether it waits for a decision, a claim or an attempt. One that is under way is past holding.
    pub fn can_be_held(&self) -> bool {
        let confirmation = self.delivery.confirmation.as_ref();
        let is_only_checked = confirmation.is_some_and(|checks| checks.checks_left > 0 && checks.repeat_at.is_none());
        let is_between_attempts = self.is_sent_by_gate() && self.delivery.in_flight.is_none() && !is_only_checked;
        matches!(self.state, State::Pending | State::Approved) || (self.state == State::Sending && is_between_attempts)
    }

    /// Whether it is approved, and a pause keeps it from going out.
    pub fn is_held_back(&self) -> bool {
        self.held.is_some() && self.state != State::Pending
    }

    /// Whether [`Self::held`] is as the pauses in force have it.
    pub fn follows_pauses(&self) -> bool {
        self.held.as_deref() == self.pause().filter(|_| self.can_be_held())
    }

    /// The same for every attempt at this revision, and for no other.
    pub fn idempotency_key(&self) -> String {
        if let Some(key) = &self.sealed().idempotency_key {
            return key.clone();
        }
        let hash = sha256([self.id.as_str(), " ", self.digest()].concat().as_bytes());
        ["visto-", &hash[..40]].concat()
    }

    /// From this moment on, no attempt or claim begins.
    pub fn last_call(&self) -> Timestamp {
        self.sealed().expires_at + self.sealed().grace
    }

    /// When it expires if it stays as it is.
    pub fn deadline(&self) -> Option<Timestamp> {
        let deadline = if self.state == State::Approved { self.last_call() } else { self.sealed().expires_at };
        self.state.is_waiting().then_some(deadline)
    }

    /// The next moment at which time alone changes it.
    pub fn wake_at(&self) -> Option<Timestamp> {
        match self.state {
            State::Approved if self.held.is_some() => self.deadline(),
            State::Approved if !self.is_sent_by_gate() && self.outcome.is_none() => self.ready_at,
            State::Sending => self.delivery.claims.last().filter(|_| !self.is_sent_by_gate()).map(|claim| claim.until),
            _ => self.deadline(),
        }
    }

    /// Whether time, a pause, a leaked key or the removal of its agent or its tenant has left it with a change to make.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.wake_at().is_some_and(|at| at <= now)
            || ((self.agent_removed || self.tenant_removed) && self.state.is_waiting())
            || !self.follows_pauses()
            || (self.vintage == Vintage::Leaked && self.can_lead_to_a_send(now))
    }

    /// Whether it is open, or has a standing approval that may let others through.
    pub fn can_lead_to_a_send(&self, now: Timestamp) -> bool {
        !self.state.is_closed() || self.standing.as_ref().is_some_and(|one| one.ended_at.is_none() && now < one.until)
    }

    /// Whether this is the request as it stood when that continuation was queued, and not at another of its outcomes.
    pub fn has_just_queued(&self, id: &ContinuationId) -> bool {
        let is_newest = |all: &Continuation| all.offers.len() == id.number as usize && all.current().is_some();
        self.id == id.request && self.continuation.as_ref().is_some_and(is_newest)
    }

    /// Whether the restore of this backup has been applied to it, or, if it was closed, to its standing approval.
    pub fn has_taken_in_restore(&self, backup: Timestamp) -> bool {
        self.restored_from == Some(backup)
            || self.standing.as_ref().is_some_and(|one| one.restored_from == Some(backup))
    }

    /// Whether people must be told that a restored backup may have forgotten its sending.
    pub fn may_have_gone_out(&self) -> bool {
        self.restored_from.is_some() && (!self.state.is_closed() || self.state == State::Expired)
    }

    /// The approvals of the current revision by people, as far as they still count.
    pub fn approvals(&self) -> impl Iterator<Item = &Decision> {
        self.decisions
            .iter()
            .filter(|decision| decision.revision == self.sealed().revision && !decision.fills.is_empty())
    }

    /// How many approvals by people a revision or a lost grant has voided.
    pub fn approvals_voided(&self) -> usize {
        let is_given = |decision: &&Decision| decision.verdict == Verdict::Approve && decision.via != Via::Rule;
        self.decisions.iter().filter(is_given).count().saturating_sub(self.approvals().count())
    }

    pub fn approvals_given(&self) -> u32 {
        let approvers: Vec<_> = self.approvals().map(|approval| approval.fills.as_slice()).collect();
        quorum::given(&self.sealed().needs, &approvers)
    }

    /// None are needed where a rule approved.
    pub fn approvals_needed(&self) -> u32 {
        let by_rule =
            |d: &Decision| d.via == Via::Rule && d.verdict == Verdict::Approve && d.revision == self.sealed().revision;
        if self.decisions.iter().any(by_rule) { 0 } else { quorum::needed(&self.sealed().needs) }
    }

    /// The standing approval that made this decision, or that it gave.
    pub fn standing_behind(&self, decision: &Decision) -> Option<StandingId> {
        let gave =
            |standing: &&Standing| standing.revision == decision.revision && decision.verdict == Verdict::Approve;
        let given = self.standing.as_deref().filter(gave);
        let given = given.map(|standing| StandingId { request: self.id.clone(), revision: standing.revision });
        decision.standing.as_ref().map(|(id, _)| id.clone()).or(given)
    }

    pub fn fills(&self, person: &Person) -> Vec<usize> {
        quorum::fills(&self.sealed().needs, person, self.scope.as_ref())
    }

    pub fn may_be_decided_by(&self, person: &Person) -> bool {
        self.seats(person).next().is_some()
    }

    /// Whether anything but their grants stands in the way of this person's approval.
    pub fn may_be_approved_by(&self, person: &Person, now: Timestamp) -> bool {
        let sealed = self.sealed();
        self.state == State::Pending && !self.bars(person) && sealed.undo_fits(now) && !self.is_out_of_turn(person)
    }

    /// Refuses a caller who may not see it.
    pub fn check_seen_by(&self, caller: &Caller) -> Result<(), Refusal> {
        match caller {
            _ if self.may_be_seen_by(caller) => Ok(()),
            Caller::Person(person) if self.may_be_seen_by(&Caller::Person(person.if_confirmed())) => {
                Err(Refusal::unconfirmed())
            }
            _ => Err(Refusal::no_such_request()),
        }
    }

    pub fn may_be_seen_by(&self, caller: &Caller) -> bool {
        match caller {
            Caller::Agent(agent) => agent.id == self.agent,
            Caller::Person(person) => self.may_be_decided_by(person) || person.holds(AUDIT, self.scope.as_ref()),
        }
    }
}
