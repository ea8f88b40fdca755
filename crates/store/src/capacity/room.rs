//! The arithmetic of the memory budget: who holds how much, and who may take more.

use std::{
    collections::HashMap,
    sync::{Arc, Weak, atomic::AtomicBool},
};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

pub(super) struct Room {
    size: usize,
    used: Mutex<usize>,
    shares: Mutex<HashMap<u64, Weak<Share>>>,
    pub freed: Notify,
    pub is_closed: AtomicBool,
    /// For heavy work. One caller gets half of them at most.
    pub turns: Semaphore,
    turns_each: usize,
}

/// One caller's part of the room, for as long as they use any.
pub(super) struct Share {
    pub room: Arc<Room>,
    /// Their large pieces of work begin in order, so that a larger one is not passed over for good.
    pub line: tokio::sync::Mutex<()>,
    pub turns: Semaphore,
    owner: u64,
    state: Mutex<Holdings>,
}

#[derive(Default)]
struct Holdings {
    all: usize,
    /// Of those, the answers that the caller has yet to read.
    unread: usize,
    has_leader: bool,
}

impl Room {
    pub fn new(size: usize, turns: usize) -> Arc<Self> {
        Arc::new(Self {
            size,
            used: Mutex::default(),
            shares: Mutex::default(),
            freed: Notify::new(),
            is_closed: AtomicBool::new(false),
            turns: Semaphore::new(turns),
            turns_each: turns.div_ceil(2),
        })
    }

    pub fn used(&self) -> usize {
        *self.used.lock()
    }

    pub fn share(self: &Arc<Self>, owner: u64) -> Arc<Share> {
        let mut shares = self.shares.lock();
        shares.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (line, turns, state) = (Default::default(), Semaphore::new(self.turns_each), Mutex::default());
            let share = Arc::new(Share { room: self.clone(), line, turns, owner, state });
            shares.insert(owner, Arc::downgrade(&share));
            share
        })
    }

    /// No piece of work counts for more than fits beside a caller who holds all that one may. So each can be done.
    fn counted(&self, bytes: usize) -> usize {
        bytes.min(self.size / 8 * 3)
    }
}

impl Share {
    fn give_back(&self, bytes: usize) {
        self.state.lock().all -= bytes;
        *self.room.used.lock() -= bytes;
        self.room.freed.notify_waiters();
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut shares = self.room.shares.lock();
        if shares.get(&self.owner).is_some_and(|share| share.strong_count() == 0) {
            shares.remove(&self.owner);
        }
    }
}

/// What one call or job holds.
pub(super) struct Tab {
    pub share: Arc<Share>,
    pub bytes: usize,
    /// Calls that each hold some and need more would wait for each other, so one of them may pass its caller's share.
    is_leader: bool,
}

impl Tab {
    pub fn new(share: Arc<Share>) -> Self {
        Self { share, bytes: 0, is_leader: false }
    }

    /// A caller may hold three quarters of what is free, and at most half of all. So some is always left for the next.
    pub fn add(&mut self, bytes: usize, must: bool) -> bool {
        let room = &self.share.room;
        let (mut holdings, mut used) = (self.share.state.lock(), room.used.lock());
        let (own, free) = (room.counted(self.bytes), room.size.saturating_sub(*used));
        let need = room.counted(self.bytes + bytes) - own;
        if !must && need > 0 && holdings.all + need > (room.size / 2).min((free + own) / 4 * 3) {
            if self.bytes == 0 || (holdings.has_leader && !self.is_leader) || need > free / 4 * 3 {
                return false;
            }
            (self.is_leader, holdings.has_leader) = (true, true);
        }
        self.bytes += bytes;
        holdings.all += need;
        *used += need;
        true
    }

    pub fn subtract(&mut self, bytes: usize) {
        let room = &self.share.room;
        let freed = room.counted(self.bytes) - room.counted(self.bytes - bytes);
        self.bytes -= bytes;
        if self.bytes == 0 && std::mem::take(&mut self.is_leader) {
            self.share.state.lock().has_leader = false;
        }
        self.share.give_back(freed);
    }

    /// An answer exists before it is counted, so it cannot wait. One that would be missed may pass the share further.
    pub fn add_answer(&self, bytes: usize, is_repeatable: bool) -> Option<Unread> {
        let room = &self.share.room;
        let (mut holdings, mut used) = (self.share.state.lock(), room.used.lock());
        let (bytes, free) = (room.counted(bytes), room.size.saturating_sub(*used) + room.counted(self.bytes));
        let fits = match is_repeatable {
            true => holdings.unread + bytes <= room.size / 2 && bytes <= free,
            false => holdings.unread + bytes <= room.size / 4 * 3,
        };
        fits.then(|| {
            holdings.all += bytes;
            holdings.unread += bytes;
            *used += bytes;
            Unread { share: self.share.clone(), bytes }
        })
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.subtract(self.bytes);
        }
    }
}

/// The room of an answer, which is given back when this is dropped.
pub struct Unread {
    share: Arc<Share>,
    bytes: usize,
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.share.state.lock().unread -= self.bytes;
        self.share.give_back(self.bytes);
    }
}
