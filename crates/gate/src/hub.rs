//! Tells waiters, watchers and other nodes that a request has changed. All of it is hints; the database is the truth.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, futures::Notified, mpsc},
    time::Instant,
};
use visto_core::{
    authority::{AUDIT, Caller},
    id::RequestId,
    request::{Request, State},
};

/// How many hints a watcher may fall behind.
const BACKLOG: usize = 1024;

#[derive(Default)]
pub(crate) struct Hub {
    shared: Arc<Shared>,
    /// The versions lately announced, so that hearing of one again wakes nobody.
    announced: Mutex<HashMap<RequestId, (u32, Instant)>>,
    pub peers: OnceLock<mpsc::Sender<String>>,
}

#[derive(Default)]
struct Shared {
    slots: Mutex<HashMap<RequestId, Weak<Slot>>>,
    /// By topic, so a change touches only the watchers that it may concern.
    watchers: Mutex<HashMap<String, BTreeMap<u64, Arc<Watcher>>>>,
    next_watcher: AtomicU64,
    waiters: AtomicUsize,
}

/// What this node's callers of one request share, for as long as there are any.
pub(crate) struct Slot {
    pub turn: tokio::sync::Mutex<()>,
    changed: Notify,
    id: RequestId,
    shared: Arc<Shared>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut slots = self.shared.slots.lock();
        if slots.get(&self.id).is_some_and(|slot| slot.strong_count() == 0) {
            slots.remove(&self.id);
        }
    }
}

pub(crate) struct Waiter(Arc<Slot>);

impl Waiter {
    pub fn changed(&self) -> Notified<'_> {
        self.0.changed.notified()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.shared.waiters.fetch_sub(1, Relaxed);
    }
}

struct Watcher {
    caller: Caller,
    hints: Mutex<Option<mpsc::Sender<(RequestId, State)>>>,
}

/// Hints flow until this is dropped.
pub struct Watch {
    number: u64,
    topics: Vec<String>,
    shared: Arc<Shared>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watchers = self.shared.watchers.lock();
        for topic in &self.topics {
            if watchers.get_mut(topic).is_some_and(|all| all.remove(&self.number).is_some() && all.is_empty()) {
                watchers.remove(topic);
            }
        }
    }
}

impl Hub {
    pub fn slot(&self, id: &RequestId) -> Arc<Slot> {
        let mut slots = self.shared.slots.lock();
        slots.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slot = Arc::new(Slot {
                turn: Default::default(),
                changed: Notify::new(),
                id: id.clone(),
                shared: self.shared.clone(),
            });
            slots.insert(id.clone(), Arc::downgrade(&slot));
            slot
        })
    }

    pub fn waiter(&self, id: &RequestId) -> Waiter {
        self.shared.waiters.fetch_add(1, Relaxed);
        Waiter(self.slot(id))
    }

    pub fn watch(&self, caller: Caller) -> (Watch, mpsc::Receiver<(RequestId, State)>) {
        let topics: Vec<_> = match &caller {
            Caller::Agent(agent) => vec![agent.id.to_string()],
            Caller::Person(person) => person.reach().iter().map(ToString::to_string).collect(),
        };
        let (sender, hints) = mpsc::channel(BACKLOG);
        let watcher = Arc::new(Watcher { caller, hints: Mutex::new(Some(sender)) });
        let number = self.shared.next_watcher.fetch_add(1, Relaxed);
        // A watcher with no grants hears nothing, but its channel must stay open.
        let topics = if topics.is_empty() { vec![String::new()] } else { topics };
        let mut watchers = self.shared.watchers.lock();
        for topic in &topics {
            watchers.entry(topic.clone()).or_default().insert(number, watcher.clone());
        }
        (Watch { number, topics, shared: self.shared.clone() }, hints)
    }

    pub fn has_watchers(&self) -> bool {
        !self.shared.watchers.lock().is_empty()
    }

    pub fn has_listeners(&self) -> bool {
        self.shared.waiters.load(Relaxed) > 0 || self.has_watchers()
    }

    /// Tells this node's waiters and watchers of a change that it has made.
    pub fn announce(&self, request: &Request) {
        if self.wake_waiters(&request.id, request.version) {
            self.tell_watchers(request);
        }
    }

    /// Gives whether this version is news to anyone who listens.
    pub fn wake_waiters(&self, id: &RequestId, version: u32) -> bool {
        if !self.has_listeners() {
            return false;
        }
        let mut announced = self.announced.lock();
        if announced.get(id).is_some_and(|(known, _)| version <= *known) {
            return false;
        }
        announced.insert(id.clone(), (version, Instant::now()));
        drop(announced);
        let slot = self.shared.slots.lock().get(id).and_then(Weak::upgrade);
        slot.inspect(|slot| slot.changed.notify_waiters());
        true
    }

    pub fn tell_watchers(&self, request: &Request) {
        let watchers = self.shared.watchers.lock();
        if watchers.is_empty() {
            return;
        }
        let concerned: BTreeMap<_, _> =
            topics_of(request).iter().filter_map(|topic| watchers.get(topic)).flatten().collect();
        for watcher in concerned.values().filter(|watcher| request.may_be_seen_by(&watcher.caller)) {
            watcher.hints.lock().take_if(|hints| hints.try_send((request.id.clone(), request.state)).is_err());
        }
    }

    pub fn tell_peers(&self, hint: impl FnOnce() -> String) {
        self.peers.get().inspect(|peers| drop(peers.try_send(hint())));
    }

    pub fn forget_older_than(&self, age: Duration) {
        self.announced.lock().retain(|_, (_, at)| at.elapsed() < age);
    }
}

/// The request's agent, and every grant that could let a person see it.
fn topics_of(request: &Request) -> Vec<String> {
    let scope = request.scope.as_ref().map(|scope| scope.as_str());
    let prefixes: Vec<_> =
        scope.iter().flat_map(|scope| scope.match_indices('/').map(|(at, _)| &scope[..at]).chain([*scope])).collect();
    let permissions =
        request.sealed().needs.iter().filter_map(|need| need.permissions.first()).map(String::as_str).chain([AUDIT]);
    let grants = permissions.flat_map(|permission| {
        prefixes.iter().map(move |scope| format!("{permission}@{scope}")).chain([permission.into()])
    });
    grants.chain([request.agent.to_string()]).collect()
}
