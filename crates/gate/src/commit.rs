//! The one road that every change takes: load the request, ask the core, commit if nothing moved, else go round again.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use visto_core::{
    Code, Json, Refusal, Timestamp,
    action::Action,
    authority::{Caller, Person, Scope},
    change::Change,
    fact::Reply,
    id::{AgentId, RequestId},
    lifecycle::{self, Command, Context, Operation},
    question::Question,
    request::{Decider, Request},
    revision::FileInfo,
};
use visto_store::{Conflict, capacity};

use crate::{
    budgets::Spent,
    detach::Detached,
    facts::{Inquiry, read_facts},
    gate::{Edition, Gate},
    lanes::lane_to_wake,
};

/// How long a call keeps going round against other writers before it says 503.
const PATIENCE: Duration = Duration::from_secs(15);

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
pub(crate) struct Materials {
    files: Vec<FileInfo>,
    spent: Spent,
}

impl Gate {
    /// Carries out a caller's operation. It runs to its end even if the caller hangs up.
    pub fn operate(
        self: &Arc<Self>,
        caller: Caller,
        id: RequestId,
        operation: Operation,
    ) -> Detached<Result<Snapshot, Refusal>> {
        let gate = self.clone();
        self.detach(async move { gate.apply(&id, &Command::Operate(caller, operation)).await })
    }

    pub(crate) async fn load(&self, id: &RequestId) -> Result<Snapshot, Refusal> {
        let taken = Instant::now();
        let (mut request, now) = self.store.request(id).await?.ok_or_else(Refusal::no_such_request)?;
        if let Some(tenant) = request.tenant_id() {
            request.tenant_removed = self.known_tenant(tenant).await?.is_none();
        }
        Ok(Snapshot { request, now, taken, repeat: false })
    }

    /// Boxed, or each crate that calls the gate would compile all of this again.
    pub(crate) fn apply<'a>(
        &'a self,
        id: &'a RequestId,
        command: &'a Command,
    ) -> BoxFuture<'a, Result<Snapshot, Refusal>> {
        Box::pin(async move { self.apply_to(self.load(id).await?, command).await })
    }

    /// Facts are read between turns, so a slow source holds up nobody who wants to reject or withdraw the request.
    pub(crate) fn apply_to<'a>(
        &'a self,
        mut loaded: Snapshot,
        command: &'a Command,
    ) -> BoxFuture<'a, Result<Snapshot, Refusal>> {
        Box::pin(async move {
            let (catalog, mut inquiry) = (self.catalog_of(&loaded.request).await?, Inquiry::default());
            let (id, scope) = (loaded.request.id.clone(), loaded.request.scope.clone());
            loop {
                let asked_at = loaded.now;
                let questions = match self.take_turn(&catalog, loaded, command, &inquiry.replies).await {
                    Err(refusal) => inquiry.questions_of(refusal)?,
                    done => return done,
                };
                // A revision that is refused stores nothing, so only this keeps an agent from flooding a source.
                if let Some(Caller::Agent(agent)) = command.caller() {
                    self.limits.check_agent(agent, catalog.tenant_id())?;
                }
                inquiry.replies.extend(self.read_facts(&catalog, scope.as_ref(), questions, asked_at).await);
                loaded = self.load_again(&id).await?;
            }
        })
    }

    /// Boxed, so that the usual change, which goes round once, carries none of its state.
    fn load_again<'a>(&'a self, id: &'a RequestId) -> BoxFuture<'a, Result<Snapshot, Refusal>> {
        Box::pin(self.load(id))
    }

    /// Boxed, so that the calls which read no facts carry none of its state.
    pub(crate) fn read_facts<'a>(
        &self,
        catalog: &'a Edition,
        scope: Option<&'a Scope>,
        questions: Vec<Question>,
        at: Timestamp,
    ) -> BoxFuture<'a, Vec<Reply>> {
        Box::pin(read_facts(&**catalog, self.token_store(), scope, questions, at))
    }

    async fn take_turn(
        &self,
        catalog: &Edition,
        mut loaded: Snapshot,
        command: &Command,
        replies: &[Reply],
    ) -> Result<Snapshot, Refusal> {
        let action = action_for(catalog, &loaded.request, command).await;
        let action = action.as_deref();
        brace_for(action, command.content()).await;
        let slot = self.hub.slot(&loaded.request.id);
        let mut rounds = Rounds::new();
        // Callers on this node take turns, so a crowd costs one round each and not one for each of the others.
        let _turn = match slot.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                let turn = tokio::time::timeout(PATIENCE, slot.turn.lock()).await.map_err(|_| Refusal::too_busy())?;
                loaded = self.load_again(&loaded.request.id).await?;
                turn
            }
        };
        loop {
            let request = &loaded.request;
            // A recheck may lead to a new revision of the same content.
            let content = command.content().or((!replies.is_empty()).then_some(&request.sealed().content));
            let materials = self.materials(catalog, action, &request.agent, content, loaded.now).await?;
            let approvers = self.approvers(request, command).await?;
            let channels = catalog.channels(request.scope.as_ref());
            let context =
                Context { approvers: &approvers, replies, channels, ..self.context(loaded.now, action, &materials) };
            let standing = match command {
                Command::Operate(_, Operation::Revise(revise)) => {
                    self.standing_candidates(action, &request.agent, request.scope.as_ref(), &revise.content).await?
                }
                _ => Vec::new(),
            };
            let applied = lifecycle::apply(
                request,
                command,
                Context { standing: &standing, tenant: catalog.tenant_id(), ..context },
            );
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
            loaded = self.load_again(&loaded.request.id).await?;
        }
    }

    /// For a walk, which one altered record must not stop.
    pub(crate) async fn apply_unless_altered(&self, id: &RequestId, command: &Command) -> Result<(), Refusal> {
        match self.apply(id, command).await {
            Err(refusal) if refusal.code != Code::Corrupt => Err(refusal),
            _ => Ok(()),
        }
    }

    pub(crate) async fn commit(&self, change: &Change) -> visto_store::Result<()> {
        self.store.commit(change).await?;
        self.commits.fetch_add(1, Relaxed);
        self.observers.iter().for_each(|observer| observer.committed(change));
        self.hub.announce(&change.request);
        self.hub.tell_peers(|| format!("{}.{}", change.request.id, change.request.version));
        for lane in change.jobs.iter().filter_map(lane_to_wake) {
            self.lanes.wake(lane);
            self.hub.tell_peers(|| lane.to_string());
        }
        Ok(())
    }

    pub(crate) fn context<'a>(
        &'a self,
        now: Timestamp,
        action: Option<&'a Action>,
        materials: &'a Materials,
    ) -> Context<'a> {
        let plain = Context::new(now, self.store.secret(), self.entropy());
        let Materials { files, spent: Spent { draws, tallies } } = materials;
        Context { action, files, draws, tallies, lease_time: self.leases.time, ..plain }
    }

    pub(crate) async fn materials(
        &self,
        catalog: &Edition,
        action: Option<&Action>,
        agent: &AgentId,
        content: Option<&Json>,
        now: Timestamp,
    ) -> Result<Materials, Refusal> {
        let Some((action, content)) = action.zip(content.and_then(Json::as_object)) else {
            return Ok(Materials::default());
        };
        let files = self.store.files(agent, &action.files_in(content)).await?;
        Ok(Materials { files, spent: self.spent(catalog, action, content, Vec::new(), now).await? })
    }

    pub(crate) async fn approvers(&self, request: &Request, command: &Command) -> Result<Vec<Person>, Refusal> {
        let mut approvers = Vec::new();
        for by in command.counts_on(request) {
            if let Decider::Person { id, .. } = by
                && let Some(email) = id.listed()
            {
                // A lapse ends with the next sign-in, so it voids nothing while no decision depends on it.
                let is_survey = matches!(command, Command::Survey(_) | Command::RecheckStanding);
                let person = self.store.person(email).await?;
                approvers.extend(person.map(|person| if is_survey { person.if_confirmed() } else { person }));
            }
        }
        Ok(approvers)
    }
}

/// Leaves the threads that serve calls before a check that may take long.
pub async fn brace_for(action: Option<&Action>, content: Option<&Json>) {
    if action.zip(content).is_some_and(|(action, content)| action.is_slow_for(content)) {
        capacity::strain().await;
    }
}

async fn action_for(catalog: &Edition, request: &Request, command: &Command) -> Option<Arc<Action>> {
    let (name, scope) = (&request.action, request.scope.as_ref());
    if command.content().is_some() && command.caller().is_some_and(|caller| request.may_be_seen_by(caller)) {
        // If this fails, a repeat must still succeed, and the core refuses anything else.
        return catalog.action_to_seal(name, scope).await.ok().flatten();
    }
    catalog.action(name, scope)
}

/// Bounds how long a writer goes round, and spreads racing writers out.
pub(crate) struct Rounds {
    started: Instant,
    count: u32,
}

impl Rounds {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now(), count: 0 }
    }

    pub(crate) async fn again(&mut self, error: visto_store::Error, entropy: u128) -> Result<(), Refusal> {
        if !matches!(error, visto_store::Error::Conflict(_)) || self.started.elapsed() > PATIENCE {
            return Err(Refusal::from(error));
        }
        self.count += 1;
        if self.count > 2 {
            tokio::time::sleep(Duration::from_millis(1 + u64::from(entropy as u32 % (self.count * 4).min(100)))).await;
        }
        Ok(())
    }
}
