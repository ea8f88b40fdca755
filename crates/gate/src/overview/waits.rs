//! How long people took, for any number of requests, in under a thousand buckets.

use std::collections::BTreeMap;

use visto_core::Period;

struct Bucket {
    count: usize,
    shortest: Period,
    longest: Period,
}

/// The buckets are as fine as a length of time is ever shown: seconds, then minutes, then from two hours on, hours.
#[derive(Default)]
pub struct Waits(BTreeMap<i64, Bucket>);

impl Waits {
    pub(super) fn add(&mut self, wait: Period) {
        let wait = wait.max(Period::ZERO);
        let width = match wait.0 / 1000 {
            ..60 => Period::seconds(1),
            60..7200 => Period::minutes(1),
            _ => Period::hours(1),
        };
        let bucket =
            self.0.entry(wait.0 - wait.0 % width.0).or_insert(Bucket { count: 0, shortest: wait, longest: wait });
        *bucket =
            Bucket { count: bucket.count + 1, shortest: bucket.shortest.min(wait), longest: bucket.longest.max(wait) };
    }

    /// How many lie in each bucket, by its start.
    pub fn counts(&self) -> impl Iterator<Item = (Period, usize)> {
        self.0.iter().map(|(start, bucket)| (Period(*start), bucket.count))
    }

    /// Exact where the two middle waits lie in different buckets, and otherwise within their bucket.
    pub fn median(&self) -> Option<Period> {
        let total: usize = self.0.values().map(|bucket| bucket.count).sum();
        let holding = |place: usize| {
            let mut passed = 0;
            self.0.values().find(|bucket| {
                passed += bucket.count;
                place < passed
            })
        };
        let (lower, upper) = (holding(total.checked_sub(1)? / 2)?, holding(total / 2)?);
        Some(Period(lower.longest.0.midpoint(upper.shortest.0)))
    }
}
