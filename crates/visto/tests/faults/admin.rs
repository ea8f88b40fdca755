//! The administrator, who keeps the tenants' credentials fresh, and pauses and resumes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::json;
use visto_client::{AddPause, Code, Json, Resume, TenantSettings};

use crate::{
    caller::Caller,
    cluster::Cluster,
    ledger::{Ledger, Pause},
    plan::{destination, scope},
    receiver::CREDENTIAL,
};

/// Longer than a pause waits for the attempts that are under way.
const PATIENCE: Duration = Duration::from_secs(4);

pub struct Admin {
    caller: Caller,
    ledger: Arc<Mutex<Ledger>>,
    pub pauses: u32,
    pub credentials: usize,
}

impl Admin {
    pub fn new(cluster: &Cluster, ledger: Arc<Mutex<Ledger>>) -> Self {
        cluster.command("people add admin@example.com --admin");
        let token = &cluster.command("people token admin@example.com")["token"];
        Self { caller: Caller::new(&cluster.urls(), token, PATIENCE), ledger, pauses: 0, credentials: 0 }
    }

    /// Adds the tenant, or replaces its credential.
    pub async fn put_tenant(&mut self, tenant: usize) {
        self.credentials += 1;
        let own = json!({ "headers": { CREDENTIAL: format!("{tenant} key {}", self.credentials) } });
        let destinations: serde_json::Map<_, _> =
            self.ledger.lock().kinds.iter().map(|kind| (destination(*kind, true), own.clone())).collect();
        let settings = TenantSettings { destinations: Json::from_value(&destinations).ok(), ..Default::default() };
        let scope = scope(tenant);
        self.caller.insist(|admin| admin.put_tenant(&scope, &settings)).await.unwrap();
    }

    /// Pauses one tenant, or everything.
    pub async fn pause(&mut self, tenant: Option<usize>) {
        let pause = AddPause { scope: tenant.map(scope), all: tenant.is_none().then_some(true), ..AddPause::default() };
        self.caller.insist(|admin| admin.pause(&pause)).await.unwrap();
        self.pauses += 1;
        self.ledger.lock().pause = Some(Pause { number: self.pauses, tenant, held: 0 });
    }

    /// Also ends those that a restore has brought back, or that a node made of a call long given up on.
    pub async fn resume_all(&self) {
        self.ledger.lock().pause = None;
        let resume = Resume::default();
        for pause in self.caller.insist(|admin| admin.pauses()).await.unwrap() {
            match self.caller.insist(|admin| admin.resume(&pause.id, &resume)).await {
                Err(error) if error.code() != Some(Code::NotFound) => panic!("a pause did not end: {error}"),
                _ => {}
            }
        }
    }
}
