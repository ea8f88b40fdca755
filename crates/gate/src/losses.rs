//! Ends for good what rested on a grant that is gone.
//!
//! A delegation or a standing approval counts for nothing from the moment of the loss, since each use reads the grants.
//! This keeps it from counting again if the grant comes back.

use visto_core::{Refusal, lifecycle::Command};

use crate::gate::Gate;

impl Gate {
    /// `name` is the one under which the person is, or was, listed.
    pub(crate) async fn follow_loss(&self, name: &str) -> Result<(), Refusal> {
        self.narrow_delegations(name).await?;
        for origin in self.store.standing_origins(Some(name)).await? {
            self.apply_unless_altered(&origin, &Command::RecheckStanding).await?;
        }
        Ok(())
    }
}
