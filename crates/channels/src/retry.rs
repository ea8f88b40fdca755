//! What a job leaves for later: a message that did not get through, or files that are still being shared.
//!
//! A job that waited would hold up its request's queue. So it ends, and leaves a timer outside the queue. When that
//! falls due, it puts the rest of the work at the queue's end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use visto_core::{
    Period, Refusal, Timestamp,
    cards::{Occasion, POST_JOB},
    delivery::back_off,
    json,
    lifecycle::GIVE_UP_AFTER,
    secret::sha256,
};
use visto_gate::{Gate, Job};

use crate::{channel::Channel, trouble::MOST_FAILURES};

/// After so many, a plainer message is tried as well, in case the fault lies with this one's content or thread.
const FAILURES_BEFORE_FALLBACK: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Retry {
    /// The payload of the job that began the work.
    pub call: String,
    since: Timestamp,
    rounds: u32,
    failures: u32,
    pub is_timer: bool,
    /// By recipient.
    pub uploads: BTreeMap<String, Upload>,
    /// What this round has left undone.
    #[serde(skip)]
    pub left: Left,
}

#[derive(Default)]
pub struct Left {
    pub has_failed: bool,
    /// A new message is still owed.
    pub has_post: bool,
    /// When to look again for the files, or for a reader who could not be reached yet.
    pub look_in: Option<Period>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Upload {
    /// The service's name for it.
    pub name: String,
    /// The message in whose thread it went.
    pub beside: Option<String>,
    pub at: Timestamp,
    pub is_shared: bool,
}

pub fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}

impl Retry {
    pub fn of(job: &Job) -> Self {
        let payload = job.payload.as_deref().unwrap_or_default();
        serde_json::from_slice(payload).unwrap_or_else(|_| Self {
            call: String::from_utf8_lossy(payload).into(),
            since: job.first_attempt_at,
            rounds: 0,
            failures: 0,
            is_timer: false,
            uploads: BTreeMap::new(),
            left: Left::default(),
        })
    }

    pub fn occasion(&self) -> Option<Occasion> {
        Occasion::parse(&self.call)
    }

    pub fn keeps_failing(&self) -> bool {
        self.failures >= FAILURES_BEFORE_FALLBACK
    }

    pub fn is_hopeless(&self) -> bool {
        self.since + GIVE_UP_AFTER < now()
    }

    /// Sets the timer, if anything is left.
    pub async fn schedule(&mut self, gate: &Gate, channel: &Channel, job: &Job) -> Result<(), Refusal> {
        let Left { has_failed, has_post, look_in } = self.left;
        self.failures += u32::from(has_failed);
        let failures = if has_post { self.failures.min(MOST_FAILURES) } else { self.failures };
        let wait = has_failed.then(|| back_off(failures, gate.entropy(), None)).into_iter().chain(look_in).min();
        let Some(wait) = wait.filter(|_| !self.is_hopeless()) else { return Ok(()) };
        (self.rounds, self.is_timer) = (self.rounds + 1, true);
        let (kind, call) = (if has_post { POST_JOB } else { "" }, &sha256(self.call.as_bytes())[..16]);
        let id = format!("{kind}retry:{}:{}:{call}:{}", job.request, channel.name(), self.rounds);
        gate.cards().schedule_job(&id, &job.request, channel.name(), wait, json::to_bytes(self)).await
    }

    /// What a timer does.
    pub async fn enqueue(&mut self, gate: &Gate, channel: &Channel, timer: &Job) -> Result<(), Refusal> {
        self.is_timer = false;
        let id = format!("{}:due", timer.lease.job);
        gate.cards().queue_job(&id, &timer.request, channel.name(), json::to_bytes(self)).await
    }
}
