//! Fills the index behind the commits. A search first takes in whatever is still missing.

use std::time::Duration;

use tokio::time::Instant;
use visto_core::{Period, Refusal};
use visto_store::Wanted;

use crate::{
    feed::{LOADED, Pass},
    gate::Gate,
};

/// Longer than a database is given to answer. What is indexed already is cheap to pass again.
const LAG: Period = Period::seconds(10);
/// How long a search waits for the index.
const PATIENCE: Duration = Duration::from_secs(4);

impl Gate {
    pub(crate) async fn keep_index(&self) -> Result<(), Refusal> {
        let mut pass = self.index_pass().await?;
        while self.paced(self.index_step(&mut pass)).await? {}
        Ok(())
    }

    /// Gives whether the index has all that was committed before the call. If not, it has at least the latest.
    pub(crate) async fn catch_up_index(&self) -> bool {
        let until = Instant::now() + PATIENCE;
        // One search does the work, and those behind it find it done.
        let _turn = tokio::time::timeout(PATIENCE / 2, self.indexing.lock()).await;
        let catch_up = async {
            let mut pass = self.index_pass().await?;
            while self.index_step(&mut pass).await? {
                if until <= Instant::now() {
                    let latest = self.store.latest_changes(Wanted::Unindexed, LOADED).await?;
                    self.store.add_to_index(&self.load_first(&latest).await?.1).await?;
                    return Ok(false);
                }
            }
            Ok::<_, Refusal>(true)
        };
        catch_up.await.unwrap_or(false)
    }

    async fn index_pass(&self) -> Result<Pass, Refusal> {
        Pass::begin(self, "index", Wanted::Unindexed, Period::ZERO, LAG).await
    }

    /// Gives whether there may be more.
    async fn index_step(&self, pass: &mut Pass) -> Result<bool, Refusal> {
        let Some(requests) = pass.next(self).await? else { return Ok(false) };
        self.store.add_to_index(&requests).await?;
        Ok(true)
    }
}
