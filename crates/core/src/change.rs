//! What the core asks the store to commit: all of it or none, and only if its preconditions still hold.

pub use crate::action::Spending;
use crate::{
    Period, Timestamp,
    event::Link,
    id::{AgentId, LeaseToken, RequestId, StandingId, TenantId},
    request::{Outcome, Request},
    secret::sha256,
    standing::{self, Standing},
    tenant::unqualified,
};

/// How long a node holds a job without renewing it, unless it is configured otherwise.
pub const LEASE: Period = Period::seconds(8);

#[derive(Debug, Clone)]
pub struct Change {
    /// The request afterwards. It replaces the version before its own; version 1 must be new, and its key unused.
    pub request: Request,
    /// Whether the request's revision is a new one.
    pub sealed: bool,
    /// Whether its revisions, its files and the words of its events are to go.
    pub erases: bool,
    pub news: News,
    pub events: Vec<Link>,
    /// At most one for each job.
    pub jobs: Vec<JobChange>,
    /// The commit must come before this moment.
    pub before: Option<Timestamp>,
    /// The pauses must still be of this edition.
    pub pauses: Option<String>,
    /// This lease must still be the job's.
    pub lease: Option<Lease>,
    pub fingerprint: Option<Fingerprint>,
    /// The hash of the key of the held call that makes this request. No other request may have it.
    pub call_key: Option<String>,
    pub spending: Option<Spending>,
}

impl Change {
    /// Set if it gives or ends the request's standing approval.
    pub fn standing(&self) -> Option<&Standing> {
        let is_touched =
            self.news.events.iter().any(|kind| [standing::GIVEN, standing::ENDED].contains(&kind.as_str()));
        self.request.standing.as_deref().filter(|_| is_touched)
    }

    /// The standing approval that it draws on, which must not have ended, and a number among its uses that must be free.
    pub fn standing_use(&self) -> Option<&(StandingId, u32)> {
        let is_new = |revision: u32| self.sealed && revision == self.request.sealed().revision;
        self.request.decisions.last().filter(|last| is_new(last.revision))?.standing.as_ref()
    }
}

/// What a change amounts to, for logs and metrics. It holds no content.
#[derive(Debug, Clone)]
pub struct News {
    /// The types of its events.
    pub events: Vec<String>,
    /// Set if the outcome has taken a new value.
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    pub job: String,
    pub token: LeaseToken,
}

/// Lets a later proposal without a key find this request.
#[derive(Debug, Clone, PartialEq)]
pub struct Fingerprint {
    pub hash: String,
    /// For a new request, its place among those with this hash. The place must be free.
    pub place: Option<u32>,
}

/// Jobs that share a lane share its workers, so a slow lane delays no other.
///
/// A tenant has lanes of its own, whose names are [qualified](crate::tenant::qualified).
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// Deliveries to one destination.
    Send(String),
    /// One agent's continuations for one host, which is named by a short hash of its origin.
    Push(AgentId, String),
    /// One agent's continuations that it fetches itself.
    Pull(AgentId),
    /// The messages of one channel.
    Cards(String),
    /// The polling for presses on one channel's cards, which one node does at a time.
    Poll(String),
    /// The moments at which requests are due a reminder or an escalation.
    Reminders,
    /// The moments at which the requests of tenants' own actions are to be erased.
    Retention,
}

impl Lane {
    /// The lane of a request's continuations.
    pub fn of_continuations(agent: AgentId, callback: Option<&str>) -> Self {
        match callback.and_then(|url| url::Url::parse(url).ok()) {
            Some(url) => Self::Push(agent, sha256(url.origin().ascii_serialization().as_bytes())[..16].into()),
            None => Self::Pull(agent),
        }
    }

    pub fn tenant(&self) -> Option<TenantId> {
        if let Self::Send(name) | Self::Cards(name) | Self::Poll(name) = self { unqualified(name).1 } else { None }
    }

    pub fn parse(name: &str) -> Option<Self> {
        match name.split_once(':')? {
            ("send", destination) => Some(Self::Send(destination.into())),
            ("push", rest) => {
                rest.split_once(':').and_then(|(agent, host)| Some(Self::Push(AgentId::parse(agent)?, host.into())))
            }
            ("pull", agent) => AgentId::parse(agent).map(Self::Pull),
            ("cards", channel) => Some(Self::Cards(channel.into())),
            ("poll", channel) => Some(Self::Poll(channel.into())),
            ("timer", "reminders") => Some(Self::Reminders),
            ("timer", "retention") => Some(Self::Retention),
            _ => None,
        }
    }
}

impl std::fmt::Display for Lane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Send(destination) => write!(f, "send:{destination}"),
            Self::Push(agent, host) => write!(f, "push:{agent}:{host}"),
            Self::Pull(agent) => write!(f, "pull:{agent}"),
            Self::Cards(channel) => write!(f, "cards:{channel}"),
            Self::Poll(channel) => write!(f, "poll:{channel}"),
            Self::Reminders => f.write_str("timer:reminders"),
            Self::Retention => f.write_str("timer:retention"),
        }
    }
}

/// A request has at most one job that sends it, and that job bears its id.
pub fn send_job(request: &RequestId) -> String {
    request.to_string()
}

#[derive(Debug, Clone, PartialEq)]
pub struct JobChange {
    pub job: String,
    pub lane: Lane,
    pub step: JobStep,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobStep {
    /// Adds the job, or starts it afresh.
    Put {
        due_at: Timestamp,
        /// Jobs of one queue go out one at a time, in order.
        queue: Option<String>,
        payload: Option<Vec<u8>>,
        /// Set if the committing node starts the job itself. `due_at` is then the end of that lease.
        lease: Option<LeaseToken>,
    },
    /// Ends its lease and makes it due again.
    Postpone(Timestamp),
    Remove,
    /// A leased job is left to its holder.
    RemoveUnlessLeased,
}
