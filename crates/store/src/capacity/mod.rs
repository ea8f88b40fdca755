//! A node's memory budget, and its turns for heavy work.
//!
//! Each call and each job runs on an [`Account`], which the server and the outbox open. Whatever is about to hold much
//! memory asks here first, and so finds its account without being handed one. What is small is not counted.

mod account;
mod room;

use std::{
    hash::Hash,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use visto_core::authority::{Caller, Person};

use self::room::Room;
pub use self::{
    account::{Account, Held},
    room::Unread,
};
use crate::{Error, Result};

pub const DEFAULT_MEMORY: usize = 512 << 20;
/// Less than this is bounded well enough by the number of connections and of workers.
pub const SMALL_BYTES: usize = 128 << 10;
/// So is an answer up to this size.
pub const SMALL_ANSWER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Capacity(Arc<Room>);

impl Capacity {
    /// Half of `memory` is counted out. The rest is for the program, its connections and the allocator's slack.
    pub fn new(memory: usize) -> Self {
        Self(Room::new(memory / 2, std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))))
    }

    /// It waits a few seconds for room, and is then refused.
    pub fn for_call(&self) -> Account {
        Account::open(&self.0, false)
    }

    /// It waits for its first room until the node stops.
    pub fn for_job(&self, owner: impl Hash) -> Account {
        let account = Account::open(&self.0, true);
        account.belongs_to(owner);
        account
    }

    /// How many bytes are counted at this moment.
    pub fn used(&self) -> usize {
        self.0.used()
    }

    /// Ends all waiting.
    pub fn close(&self) {
        self.0.is_closed.store(true, Relaxed);
        self.0.freed.notify_waiters();
    }
}

/// Puts the present call on this caller's share.
pub fn identify(caller: &Caller) {
    match caller {
        Caller::Agent(agent) => Account::current().belongs_to(agent.id.as_str()),
        Caller::Person(person) => identify_person(person),
    }
}

pub fn identify_person(person: &Person) {
    Account::current().belongs_to((person.id.listed(), person.id.subject()));
}

/// Waits for room, which is held until the result is dropped.
pub async fn take(bytes: usize) -> Result<Held> {
    if bytes <= SMALL_BYTES { Ok(Held::default()) } else { Account::current().take(bytes).await }
}

/// Waits for room, which is held until the call or job ends.
pub async fn keep(bytes: usize) -> Result<()> {
    if bytes <= SMALL_BYTES { Ok(()) } else { Account::current().keep(bytes).await }
}

/// The same for another system's answer, which has just grown from one length to another and is going to be parsed.
pub async fn keep_arriving(before: usize, after: usize) -> Result<()> {
    keep((after / SMALL_BYTES - before / SMALL_BYTES) * SMALL_BYTES * 5).await
}

/// Room for an answer that is in memory and can be asked for again, until the result is dropped.
pub fn hold_answer(bytes: usize) -> Result<Option<Unread>> {
    let account = Account::current();
    if bytes <= SMALL_ANSWER_BYTES || !account.is_counted() {
        return Ok(None);
    }
    account.hold_answer(bytes, true).map(Some).ok_or(Error::NoRoom)
}

/// Gives back all that was kept until the call ends. It is for a call that has dropped all of that, and is about to wait.
pub fn release() {
    Account::current().release();
}

/// Says that the rest of the call is heavy work, although it holds little.
pub async fn strain() {
    Account::current().strain().await;
}
