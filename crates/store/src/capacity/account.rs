//! A call or a job, as the budget sees it.

use std::{
    future::poll_fn,
    hash::{DefaultHasher, Hash, Hasher},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, ready},
    time::Duration,
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    time::{Instant, timeout, timeout_at},
};

use super::room::{Room, Share, Tab, Unread};
use crate::{Error, Result};

/// How long a call waits for room.
const PATIENCE: Duration = Duration::from_secs(5);
/// Work that holds this much takes milliseconds at a stretch. Work that needs less does not stand in line.
const HEAVY_BYTES: usize = 1 << 20;

tokio::task_local! {
    static CURRENT: Account;
}

/// The default is for work that no budget covers, such as a command's.
#[derive(Clone, Default)]
pub struct Account(Option<Arc<Open>>);

struct Open {
    room: Arc<Room>,
    owner: AtomicU64,
    is_job: bool,
    /// Set for work that cannot be refused: when it stops waiting for room.
    hurried_at: Mutex<Option<Instant>>,
    is_strained: AtomicBool,
    /// The part of the tab that no [`Held`] will give back.
    kept: AtomicUsize,
    /// Most calls never need one.
    tab: Mutex<Option<Tab>>,
}

impl Open {
    fn with_tab<T>(&self, work: impl FnOnce(&mut Tab) -> T) -> T {
        work(self.tab.lock().get_or_insert_with(|| Tab::new(self.room.share(self.owner.load(Relaxed)))))
    }

    fn is_heavy(&self) -> bool {
        self.is_strained.load(Relaxed) || self.tab.lock().as_ref().is_some_and(|tab| tab.bytes >= HEAVY_BYTES)
    }

    /// Ends the present stretch of work if it has just become heavy, so that the next is run aside.
    async fn step_aside(&self, was_heavy: bool) {
        if !was_heavy && self.is_heavy() {
            tokio::task::yield_now().await;
        }
    }

    fn add(&self, bytes: usize) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let (was_heavy, hurried_at) = (self.is_heavy(), *self.hurried_at.lock());
            let (share, is_first) = self.with_tab(|tab| (tab.share.clone(), tab.bytes == 0));
            let wait = async {
                let stands_in_line = is_first && bytes >= HEAVY_BYTES;
                let _place = if stands_in_line { Some(share.line.lock().await) } else { None };
                loop {
                    let freed = self.room.freed.notified();
                    match self.with_tab(|tab| tab.add(bytes, false)) {
                        true => return Ok(()),
                        false if self.room.is_closed.load(Relaxed) => return Err(Error::NoRoom),
                        false => freed.await,
                    }
                }
            };
            match hurried_at {
                Some(at) => {
                    if at <= Instant::now() || timeout_at(at, wait).await != Ok(Ok(())) {
                        self.with_tab(|tab| tab.add(bytes, true));
                    }
                }
                // A job that holds nothing is in nobody's way, so it waits for as long as it takes.
                None if self.is_job && is_first => wait.await?,
                None => timeout(PATIENCE, wait).await.map_err(|_| Error::NoRoom)??,
            }
            self.step_aside(was_heavy).await;
            Ok(())
        })
    }
}

impl Account {
    pub(super) fn open(room: &Arc<Room>, is_job: bool) -> Self {
        let (owner, hurried_at, is_strained, kept, tab) = Default::default();
        Self(Some(Arc::new(Open { room: room.clone(), owner, is_job, hurried_at, is_strained, kept, tab })))
    }

    /// That of the call or job which is running. A task that it spawns must be [run](Self::run) under it again.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Says whose share it draws on. Until then that is the one which strangers share. If it has drawn already, it
    /// moves only if that fits the new share.
    pub fn belongs_to(&self, owner: impl Hash) {
        let Some(open) = &self.0 else { return };
        let mut hasher = DefaultHasher::new();
        owner.hash(&mut hasher);
        let owner = hasher.finish();
        if open.owner.swap(owner, Relaxed) != owner
            && let Some(tab) = &mut *open.tab.lock()
        {
            let mut moved = Tab::new(open.room.share(owner));
            if moved.add(tab.bytes, false) {
                *tab = moved;
            }
        }
    }

    /// From here on it never waits for room. It is for work that must end once it has begun.
    pub fn hurry(&self) {
        self.hurry_after(Duration::ZERO);
    }

    /// The same for work that can spare this long. It is never refused either.
    pub fn hurry_after(&self, patience: Duration) {
        self.0.iter().for_each(|open| *open.hurried_at.lock() = Some(Instant::now() + patience));
    }

    pub(super) async fn strain(&self) {
        if let Some(open) = &self.0 {
            let was_heavy = open.is_heavy();
            open.is_strained.store(true, Relaxed);
            open.step_aside(was_heavy).await;
        }
    }

    /// Waits for room, however little, and holds it until the work ends.
    pub async fn keep(&self, bytes: usize) -> Result<()> {
        if let Some(open) = &self.0 {
            open.add(bytes).await?;
            open.kept.fetch_add(bytes, Relaxed);
        }
        Ok(())
    }

    /// The same for what is in memory already, and so must not wait. Gives whether there was room.
    pub fn keep_now(&self, bytes: usize) -> bool {
        let Some(open) = &self.0 else { return true };
        let fits = open.with_tab(|tab| tab.add(bytes, false));
        open.kept.fetch_add(if fits { bytes } else { 0 }, Relaxed);
        fits
    }

    pub(super) fn release(&self) {
        let Some(open) = &self.0 else { return };
        open.is_strained.store(false, Relaxed);
        let kept = open.kept.swap(0, Relaxed);
        if kept > 0 {
            open.with_tab(|tab| tab.subtract(kept));
        }
    }

    /// Waits for room, however little, and holds it until the result is dropped.
    pub async fn take(self, bytes: usize) -> Result<Held> {
        if let Some(open) = &self.0 {
            open.add(bytes).await?;
        }
        Ok(Held { account: self, bytes })
    }

    pub(super) fn is_counted(&self) -> bool {
        self.0.is_some()
    }

    /// Room for an answer until its caller has read it, if there is any.
    pub fn hold_answer(&self, bytes: usize, is_repeatable: bool) -> Option<Unread> {
        self.0.as_ref()?.with_tab(|tab| tab.add_answer(bytes, is_repeatable))
    }

    /// Runs work on this account. While it is heavy, it takes turns with other such work and leaves the threads that
    /// serve calls free. Within another account's work, that one counts instead.
    pub async fn run<F: Future + Unpin>(self, mut work: F) -> F::Output {
        let mut waiting = None;
        poll_fn(|context| {
            let Some(open) = self.0.as_ref().filter(|_| CURRENT.try_with(|_| ()).is_err()) else {
                return Pin::new(&mut work).poll(context);
            };
            let mut step =
                |context: &mut Context<'_>| CURRENT.sync_scope(self.clone(), || Pin::new(&mut work).poll(context));
            if waiting.is_none() && !(open.is_heavy() && has_threads()) {
                return step(context);
            }
            let turn = waiting.get_or_insert_with(|| Turn::of(open.with_tab(|tab| tab.share.clone())));
            let _turn = ready!(turn.as_mut().poll(context));
            waiting = None;
            tokio::task::block_in_place(|| step(context))
        })
        .await
    }
}

fn has_threads() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
}

/// The right to one stretch of heavy work.
struct Turn(Arc<Share>);

impl Turn {
    fn of(share: Arc<Share>) -> BoxFuture<'static, Self> {
        Box::pin(async move {
            let permits = [share.turns.acquire().await, share.room.turns.acquire().await];
            permits.into_iter().flatten().for_each(|permit| permit.forget());
            Self(share.clone())
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.room.turns.add_permits(1);
        self.0.turns.add_permits(1);
    }
}

/// Room that is given back when this is dropped.
#[derive(Default)]
#[must_use]
pub struct Held {
    account: Account,
    bytes: usize,
}

impl Held {
    pub fn is_empty(&self) -> bool {
        self.account.0.is_none()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.account.0.iter().for_each(|open| open.with_tab(|tab| tab.subtract(self.bytes)));
    }
}
