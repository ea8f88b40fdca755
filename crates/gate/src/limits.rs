//! This node's rate limits. They outlive a reload.

use std::num::NonZeroU32;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::{Mutex, RwLock};
use visto_core::{
    Code, Period, Refusal,
    authority::Agent,
    id::{AgentId, TenantId},
};

/// For one address: this many at once, then one more every twelve minutes.
const LINKS_EACH_PER_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);
const INVITATIONS_PER_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(199);
/// How many addresses of those that anyone has typed are remembered.
const MOST_ADDRESSES: usize = 10_000;

fn link_limiter() -> DefaultKeyedRateLimiter<String> {
    RateLimiter::keyed(Quota::per_hour(LINKS_EACH_PER_HOUR))
}

/// One agent may serve many tenants, and the flood of one must leave the others their share.
type Counted = (AgentId, Option<TenantId>);

pub(crate) struct Limits {
    agents: RwLock<Option<(NonZeroU32, DefaultKeyedRateLimiter<Counted>)>>,
    /// By whatever address was typed. There is no limit on all together, which strangers could use up.
    links_asked: Mutex<DefaultKeyedRateLimiter<String>>,
    /// By listed people's addresses alone, so no flood of others makes it forget one.
    links_mailed: DefaultKeyedRateLimiter<String>,
    /// By the tenant whose administrators send them.
    invitations: DefaultKeyedRateLimiter<String>,
}

impl Limits {
    pub fn new(requests_per_minute: Option<NonZeroU32>) -> Self {
        let limits = Self {
            agents: RwLock::default(),
            links_asked: Mutex::new(link_limiter()),
            links_mailed: link_limiter(),
            invitations: RateLimiter::keyed(Quota::per_hour(INVITATIONS_PER_HOUR)),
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
    pub fn check_agent(&self, agent: &Agent, tenant: Option<&TenantId>) -> Result<(), Refusal> {
        let Some((_, limiter)) = &*self.agents.read() else { return Ok(()) };
        limiter.check_key(&(agent.id.clone(), tenant.cloned())).map_err(|refused| {
            let seconds = refused.wait_time_from(limiter.clock().now()).as_secs() as i64 + 1;
            let detail =
                format!("This agent is over its limit of proposals and uploads per minute. Try again in {seconds} s.");
            Refusal { retry_after: Some(Period::seconds(seconds)), ..Refusal::new(Code::RateLimited, detail) }
        })
    }

    /// Drops the counts that have run out.
    pub fn forget_idle(&self) {
        self.agents.read().iter().for_each(|(_, limiter)| limiter.retain_recent());
    }

    /// Counts one wish for a mailed link. It knows nothing of accounts, so its answer tells nothing of them.
    pub fn check_link(&self, email: &str) -> Result<(), Refusal> {
        let mut asked = self.links_asked.lock();
        if asked.len() >= MOST_ADDRESSES {
            *asked = link_limiter();
        }
        let refusal = |_| Refusal { retry_after: Some(Period::minutes(12)), ..Refusal::new(Code::RateLimited, "") };
        asked.check_key(&email.into()).map_err(refusal)
    }

    pub fn check_invitation(&self, tenant: &str) -> Result<(), Refusal> {
        let refusal =
            Refusal::new(Code::RateLimited, "Your tenant has sent too many invitations. Try again in a minute.");
        self.invitations
            .check_key(&tenant.into())
            .map_err(|_| Refusal { retry_after: Some(Period::minutes(1)), ..refusal })
    }

    /// Counts one link for a listed person. The answer must not reach whoever asked.
    pub fn may_mail_link(&self, email: &str) -> bool {
        self.links_mailed.check_key(&email.into()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_addresses_takes_bounded_memory_and_frees_no_more_mail() {
        let limits = Limits::new(None);
        assert_eq!((0..9).filter(|_| limits.may_mail_link("listed@example.com")).count(), 5);
        for number in 0..MOST_ADDRESSES + 5 {
            limits.check_link(&format!("{number}@example.com")).unwrap();
        }
        assert!(limits.links_asked.lock().len() <= MOST_ADDRESSES);
        assert!(!limits.may_mail_link("listed@example.com"));
    }
}
