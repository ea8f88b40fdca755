//! Leases a lane's jobs: oldest first, and by turns among agents and tenants while the lane is behind.
//!
//! Jobs of one queue keep their order either way, since the store leases only the first of each.

use visto_core::{Period, change::Lane};
use visto_store::{Job, Result};

use crate::{gate::Gate, lanes::LaneState};

/// How many parties one round looks at. The next round goes on from there.
const ROUND: usize = 64;

impl Gate {
    /// `key` is the selector of an agent's key, if the agent is the one who leases.
    pub(crate) async fn lease(&self, key: Option<&str>, lane: &Lane, period: Period, most: usize) -> Result<Vec<Job>> {
        let (state, token, mut jobs) = (self.lanes.state(lane), self.new_lease_token(), Vec::new());
        self.begin_round(lane, &state).await?;
        while jobs.len() < most {
            let party = state.round.lock().waiting.pop_front();
            let leased =
                match self.store.lease_under(key, party.as_deref(), lane, &token, period, most - jobs.len()).await {
                    Err(_) if !jobs.is_empty() => break,
                    leased => leased?,
                };
            let served = leased.first().map(|job| job.party.clone());
            jobs.extend(leased);
            // The oldest jobs end each round, so that one which has no party is not left behind.
            if party.is_none() {
                state.round.lock().after_oldest = served.filter(|_| jobs.len() == most && self.has_parties(lane));
                break;
            }
        }
        Ok(jobs)
    }

    fn has_parties(&self, lane: &Lane) -> bool {
        match lane {
            Lane::Send(_) | Lane::Cards(_) => true,
            Lane::Push(..) | Lane::Pull(_) => self.store.tenant_epoch() != 0,
            _ => false,
        }
    }

    async fn begin_round(&self, lane: &Lane, state: &LaneState) -> Result<()> {
        let (served, after) = {
            let mut round = state.round.lock();
            let Some(served) = round.after_oldest.take() else { return Ok(()) };
            (served, std::mem::take(&mut round.looked_to))
        };
        let parties = self.store.parties(lane, &after, ROUND).await?;
        let mut round = state.round.lock();
        round.looked_to = parties.get(ROUND - 1).map(|(party, _)| party.clone()).unwrap_or_default();
        let waiting = parties.into_iter().filter(|(party, is_due)| *is_due && Some(party) != served.as_ref());
        round.waiting = waiting.map(|(party, _)| party).collect();
        Ok(())
    }
}
