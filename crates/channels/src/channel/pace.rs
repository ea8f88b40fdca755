//! How often this node calls a channel's service.

use std::{
    collections::VecDeque,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::Mutex;

/// A card is posted, and then redrawn about twice.
const CALLS_PER_CARD: NonZeroU32 = NonZeroU32::MIN.saturating_add(2);
const CALLS_AT_ONCE: NonZeroU32 = NonZeroU32::MIN.saturating_add(9);
/// With a little more, since the service counts a call when it arrives.
const MINUTE: Duration = Duration::from_secs(61);

pub(crate) struct Pace {
    pub cards_per_minute: NonZeroU32,
    /// By recipient.
    rate: DefaultKeyedRateLimiter<String>,
    window: Option<Mutex<Window>>,
}

/// Unlike a rate with a burst, it lets no minute at all hold more than `most` calls.
struct Window {
    most: usize,
    calls: VecDeque<Instant>,
}

impl Window {
    fn count(&mut self, now: Instant) -> usize {
        while self.calls.pop_front_if(|call| *call + MINUTE <= now).is_some() {}
        self.calls.len()
    }

    fn wait(&mut self, now: Instant) -> Option<Duration> {
        let last_to_lapse = self.count(now).checked_sub(self.most)?;
        self.calls.get(last_to_lapse).map(|call| *call + MINUTE - now)
    }
}

impl Pace {
    /// `limit` is the service's own, in calls a minute. An operator who sets more cards than that knows of a higher one.
    pub fn new(cards_per_minute: NonZeroU32, limit: Option<u32>) -> Self {
        let quota = Quota::per_minute(cards_per_minute.saturating_mul(CALLS_PER_CARD)).allow_burst(CALLS_AT_ONCE);
        let window = |limit: u32| Window { most: limit.max(cards_per_minute.get()) as usize, calls: VecDeque::new() };
        Self { cards_per_minute, rate: RateLimiter::keyed(quota), window: limit.map(window).map(Mutex::new) }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.cards_per_minute == other.cards_per_minute && self.window.is_some() == other.window.is_some()
    }

    /// Counts a call, or gives how long to wait before asking again.
    pub fn try_turn(&self, recipient: &String) -> Result<(), Duration> {
        if let Some(wait) = self.window.as_ref().and_then(|window| window.lock().wait(Instant::now())) {
            return Err(wait);
        }
        self.rate.check_key(recipient).map_err(|refused| refused.wait_time_from(self.rate.clock().now()))?;
        self.count_call();
        Ok(())
    }

    /// For one that cannot wait, such as a reply to a person.
    pub fn count_call(&self) {
        if let Some(mut window) = self.window.as_ref().map(Mutex::lock) {
            let now = Instant::now();
            window.count(now);
            window.calls.push_back(now);
        }
    }

    /// Whether at least half of the minute's calls are left.
    pub fn is_quiet(&self) -> bool {
        self.window.as_ref().map(Mutex::lock).is_none_or(|mut window| window.count(Instant::now()) < window.most / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minute_holds_more_calls_than_the_limit_and_none_is_wasted() {
        let (mut window, mut now, mut calls) =
            (Window { most: 20, calls: VecDeque::new() }, Instant::now(), Vec::new());
        for _ in 0..100 {
            now += Duration::from_millis(700);
            now += window.wait(now).unwrap_or_default();
            window.calls.push_back(now);
            calls.push(now);
        }
        assert!(calls.windows(21).all(|calls| calls[20] - calls[0] == MINUTE));
    }
}
