//! The calls for stand-ins and standing approvals.

use reqwest::Method;

use super::{Client, Error, read, send};
use crate::types::*;

impl Client {
    /// Those that you gave or that name you, and all of them for an administrator.
    pub async fn delegations(&self) -> Result<Vec<Delegation>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["delegations"])).await?.items)
    }

    pub async fn add_delegation(&self, delegation: &AddDelegation) -> Result<Delegation, Error> {
        self.post(&["delegations"], delegation).await
    }

    pub async fn revoke_delegation(&self, id: &str) -> Result<(), Error> {
        send(self.call(Method::POST, &["delegations", id, "revoke"])).await.map(drop)
    }

    /// Those in force.
    pub async fn standing_approvals(&self) -> Result<Vec<StandingApproval>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["standing"])).await?.items)
    }

    pub async fn standing_approval(&self, id: &str) -> Result<StandingApproval, Error> {
        read(self.call(Method::GET, &["standing", id])).await
    }

    pub async fn revoke_standing_approval(&self, id: &str) -> Result<StandingApproval, Error> {
        read(self.call(Method::POST, &["standing", id, "revoke"])).await
    }
}
