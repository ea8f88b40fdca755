//! This node's rate limits. They outlive a reload.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::RwLock;
use visto_core::{Code, Period, Refusal, authority::Agent, id::AgentId};

/// For one address: this many at once, then one more every twelve minutes.
const LINKS_EACH_PER_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);
const LINKS_PER_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(299);

pub(crate) struct Limits {
    agents: RwLock<Option<(NonZeroU32, DefaultKeyedRateLimiter<AgentId>)>>,
    links_each: DefaultKeyedRateLimiter<String>,
    links: DefaultDirectRateLimiter,
}

impl Limits {
    pub fn new(requests_per_minute: Option<NonZeroU32>) -> Self {
        let limits = Self {
            agents: RwLock::default(),
            links_each: RateLimiter::keyed(Quota::per_hour(LINKS_EACH_PER_HOUR)),
            links: RateLimiter::direct(Quota::per_minute(LINKS_PER_MINUTE)),
        };
        limits.set_requests_per_minute(requests_per_minute);
        limits
    }

    /// Counting starts afresh only if the limit is a new one.
    pub fn set_requests_per_minute(&self, limit: Option<NonZeroU32>) {
        let mut agents = self.agents.write();
        if agents.as_ref().map(|(old, _)| *old) != limit {
            *agents = limit.map(|limit| (limit, RateLimiter::keyed(Quota::per_minute(limit))));
        }
    }

    /// Counts one proposal, upload or call that passes through.
    pub fn check_agent(&self, agent: &Agent) -> Result<(), Refusal> {
        let Some((_, limiter)) = &*self.agents.read() else { return Ok(()) };
        limiter.check_key(&agent.id).map_err(|refused| {
            let seconds = refused.wait_time_from(limiter.clock().now()).as_secs() as i64 + 1;
            let detail =
                format!("This agent is over its limit of proposals and uploads per minute. Try again in {seconds} s.");
            Refusal { retry_after: Some(Period::seconds(seconds)), ..Refusal::new(Code::RateLimited, detail) }
        })
    }

    /// Counts one wish for a mailed link. It knows nothing of accounts, so its answer tells nothing of them.
    pub fn check_link(&self, email: &str) -> Result<(), Refusal> {
        if self.links.check().is_ok() {
            self.links_each.retain_recent();
            if self.links_each.check_key(&email.into()).is_ok() {
                return Ok(());
            }
        }
        Err(Refusal { retry_after: Some(Period::minutes(12)), ..Refusal::new(Code::RateLimited, "") })
    }
}
