//! The one road that every change takes: load the request, ask the core, commit if nothing moved, else go round again.

mod actions;
mod browse;
mod detach;
mod erase;
mod files;
mod hub;
mod preview;
mod propose;
mod read;
mod restore;
mod sweep;

use std::{
    num::NonZeroU32,
    sync::{Arc, OnceLock},
    time::Duration,
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use indexmap::IndexMap;
use parking_lot::Mutex;
use rand::{RngExt, rngs::StdRng};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_core::{
    Code, Json, Period, Refusal, Timestamp,
    action::{Action, Tally},
    authority::{Caller, Person, PersonId},
    cards::Reach,
    change::Change,
    id::{AgentId, LeaseToken, RequestId},
    lifecycle::{self, Call, Command, Context},
    request::{Decider, Request},
    revision::FileInfo,
};
use visto_store::{Conflict, Store};

use self::hub::Hub;
pub use self::{browse::Browsed, erase::Target, files::MAX_FILE_BYTES, read::Page};
use crate::{
    channels::{self, Channel},
    delivery::{self, Destination},
    outbox::{self, Outbox},
};

/// How long a call keeps going round against other writers before it says 503.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Gate {
    pub store: Store,
    pub actions: IndexMap<String, Action>,
    pub destinations: Vec<Destination>,
    pub channels: Vec<Channel>,
    pub public_url: String,
    pub(crate) outbox: Outbox,
    /// Once cancelled, no new work starts and long polls answer.
    pub stopping: CancellationToken,
    /// Set if it stops only because the configuration was reloaded.
    successor: OnceLock<Arc<Gate>>,
    /// The calls and attempts that must end before the process does.
    pub(crate) tasks: TaskTracker,
    reaches: Vec<Reach>,
    hub: Hub,
    limiter: Option<DefaultKeyedRateLimiter<AgentId>>,
    /// The only source of chance in the gate, so that a simulation can seed it.
    random: Mutex<StdRng>,
    last_id: Mutex<u64>,
}

pub struct Settings {
    pub actions: IndexMap<String, Action>,
    pub destinations: Vec<Destination>,
    pub channels: Vec<Channel>,
    pub public_url: String,
    pub requests_per_minute: Option<NonZeroU32>,
}

/// A request as of a known moment.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub request: Request,
    /// By the database's clock.
    pub now: Timestamp,
    /// No later than `now`, by this node's steady clock.
    pub(crate) taken: Instant,
    /// The call that gave this had been carried out before.
    pub repeat: bool,
}

/// What the core needs from the store to seal some content.
#[derive(Default)]
struct Materials {
    files: Vec<FileInfo>,
    tallies: Vec<Tally>,
}

impl Gate {
    pub fn new(store: Store, settings: Settings, random: StdRng) -> Arc<Self> {
        let Settings { actions, destinations, channels, public_url, requests_per_minute } = settings;
        Arc::new(Self {
            store,
            actions,
            destinations,
            reaches: channels.iter().map(|channel| channel.reach.clone()).collect(),
            channels,
            public_url,
            outbox: Outbox::default(),
            stopping: CancellationToken::new(),
            successor: OnceLock::new(),
            tasks: TaskTracker::new(),
            hub: Hub::default(),
            limiter: requests_per_minute.map(|limit| RateLimiter::keyed(Quota::per_minute(limit))),
            random: Mutex::new(random),
            last_id: Mutex::new(0),
        })
    }

    /// Starts the sweep, the outbox and the channels. A gate that is not started only changes rows.
    pub fn start(self: &Arc<Self>) {
        sweep::start(self);
        outbox::start(self);
        self.upstreams().for_each(|upstream| upstream.start(&self.store));
        channels::start(self);
    }

    /// Starts nothing new, and waits for what is in flight.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        futures_util::future::join_all(self.upstreams().map(|upstream| upstream.stop())).await;
    }

    /// Starts nothing new, and passes its long polls on to `next`. Its attempts in flight go on.
    pub(crate) fn hand_over(&self, next: Arc<Self>) {
        let _ = self.successor.set(next);
        self.stopping.cancel();
    }

    pub(crate) fn successor(&self) -> Option<&Self> {
        self.successor.get().map(|next| &**next)
    }

    pub(crate) fn is_node_stopping(&self) -> bool {
        self.stopping.is_cancelled() && self.successor().is_none_or(Self::is_node_stopping)
    }

    /// Carries out a caller's command. It runs to its end even if the caller hangs up.
    pub async fn call(self: &Arc<Self>, caller: Caller, id: RequestId, call: Call) -> Result<Snapshot, Refusal> {
        let gate = self.clone();
        self.detach(async move {
            let loaded = gate.load(&id).await?;
            match call {
                Call::Decide(decide) => delivery::decide(&gate, loaded, caller, decide).await,
                call => gate.apply_to(loaded, &Command::Call(caller, call)).await,
            }
        })
        .await
    }

    pub(crate) async fn load(&self, id: &RequestId) -> Result<Snapshot, Refusal> {
        let taken = Instant::now();
        let (request, now) = self.store.request(id).await.map_err(refuse)?.ok_or_else(Refusal::no_such_request)?;
        Ok(Snapshot { request, now, taken, repeat: false })
    }

    pub(crate) async fn apply(&self, id: &RequestId, command: &Command) -> Result<Snapshot, Refusal> {
        self.apply_to(self.load(id).await?, command).await
    }

    pub(crate) async fn apply_to(&self, mut loaded: Snapshot, command: &Command) -> Result<Snapshot, Refusal> {
        let action = self.action_for(&loaded.request, command).await;
        let action = action.as_deref();
        let slot = self.hub.slot(&loaded.request.id);
        let mut rounds = Rounds::new();
        // Callers on this node take turns, so a crowd costs one round each and not one for each of the others.
        let _turn = match slot.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                let turn = tokio::time::timeout(PATIENCE, slot.turn.lock()).await.map_err(|_| too_busy())?;
                loaded = self.load(&loaded.request.id).await?;
                turn
            }
        };
        loop {
            let request = &loaded.request;
            let materials = self.materials(action, &request.agent, command.content(), loaded.now).await?;
            let approvers = self.approvers(request, command).await?;
            let context = Context { approvers: &approvers, ..self.context(loaded.now, action, &materials) };
            let applied = lifecycle::apply(request, command, context);
            let committed = match &applied.change {
                Some(change) => self.commit(change).await,
                None => Ok(()),
            };
            match committed {
                Ok(()) => {
                    let request = applied.change.map_or(loaded.request, |change| change.request);
                    return applied.refusal.map_or(Ok(Snapshot { request, repeat: applied.repeat, ..loaded }), Err);
                }
                Err(visto_store::Error::Conflict(Conflict::Lease)) => return Err(lifecycle::lease_lost()),
                Err(error) => rounds.again(error, self.entropy()).await?,
            }
            loaded = self.load(&loaded.request.id).await?;
        }
    }

    async fn commit(&self, change: &Change) -> visto_store::Result<()> {
        self.store.commit(change).await?;
        crate::telemetry::observe(change);
        self.hub.announce(&change.request);
        self.hub.tell_peers(|| format!("{}.{}", change.request.id, change.request.version));
        for lane in change.jobs.iter().filter_map(outbox::lane_to_wake) {
            self.outbox.wake(lane);
            self.hub.tell_peers(|| lane.to_string());
        }
        Ok(())
    }

    fn context<'a>(&'a self, now: Timestamp, action: Option<&'a Action>, materials: &'a Materials) -> Context<'a> {
        let plain = Context::new(now, self.store.secret(), self.entropy());
        Context { action, files: &materials.files, tallies: &materials.tallies, channels: &self.reaches, ..plain }
    }

    async fn materials(
        &self,
        action: Option<&Action>,
        agent: &AgentId,
        content: Option<&Json>,
        now: Timestamp,
    ) -> Result<Materials, Refusal> {
        let Some((action, content)) = action.zip(content.and_then(Json::as_object)) else {
            return Ok(Materials::default());
        };
        let files = self.store.files(agent, &action.files_in(content)).await.map_err(refuse)?;
        let mut tallies = Vec::new();
        for query in action.budgets_for(content) {
            tallies.push(self.store.tally(query, now).await.map_err(refuse)?);
        }
        Ok(Materials { files, tallies })
    }

    async fn approvers(&self, request: &Request, command: &Command) -> Result<Vec<Person>, Refusal> {
        let mut approvers = Vec::new();
        if matches!(command, Command::Call(_, Call::Decide(_))) {
            for approval in request.approvals().collect::<Vec<_>>() {
                if let Decider::Person { id: PersonId::Email(email), .. } = &approval.by {
                    approvers.extend(self.store.person(email).await.map_err(refuse)?);
                }
            }
        }
        Ok(approvers)
    }

    pub(crate) fn entropy(&self) -> u128 {
        self.random.lock().random()
    }

    pub(crate) fn new_lease_token(&self) -> LeaseToken {
        LeaseToken::new(self.entropy())
    }
}

/// Bounds how long a writer goes round, and spreads racing writers out.
struct Rounds {
    started: Instant,
    count: u32,
}

impl Rounds {
    fn new() -> Self {
        Self { started: Instant::now(), count: 0 }
    }

    async fn again(&mut self, error: visto_store::Error, entropy: u128) -> Result<(), Refusal> {
        if !matches!(error, visto_store::Error::Conflict(_)) || self.started.elapsed() > PATIENCE {
            return Err(refuse(error));
        }
        self.count += 1;
        if self.count > 2 {
            tokio::time::sleep(Duration::from_millis(1 + u64::from(entropy as u32 % (self.count * 4).min(100)))).await;
        }
        Ok(())
    }
}

pub(crate) fn unavailable(detail: &str) -> Refusal {
    Refusal {
        retry_after: Some(Period::seconds(1)),
        ..Refusal::new(Code::Unavailable, format!("{detail} It is safe to repeat the call."))
    }
}

fn too_busy() -> Refusal {
    unavailable("Too many calls are changing the same thing.")
}

/// The cause goes to the log, and the caller learns only what to do.
pub(crate) fn refuse(error: visto_store::Error) -> Refusal {
    match error {
        visto_store::Error::Conflict(_) => too_busy(),
        visto_store::Error::Corrupt(_) => {
            tracing::error!(%error);
            Refusal::new(
                Code::Corrupt,
                "Stored data does not match its hashes, so nothing is done with it. Tell the operator.",
            )
        }
        error => {
            warn_of_outage(&error);
            unavailable("The database is unavailable.")
        }
    }
}

/// An outage fails every call and every sweep, so it is logged once in five seconds.
pub(crate) fn warn_of_outage(error: &visto_store::Error) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.is_none_or(|last| last.elapsed() > Duration::from_secs(5)) {
        *last = Some(Instant::now());
        tracing::warn!(%error);
    }
}
