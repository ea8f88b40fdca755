//! Tenants that are added, changed, moved and deleted while their requests wait.

use std::{collections::BTreeMap, sync::Arc};

use visto_core::{
    authority::Scope,
    event::Event,
    id::RequestId,
    request::{Request, State},
    tenant::Tenant,
};
use visto_store::driver::Statement;

use crate::world::{World, at_once};

/// The second lies within the first, so that adding and deleting it moves a scope from one tenant to another.
pub const SCOPES: [&str; 3] = ["north", "north/lab", "south"];

#[derive(Default)]
pub struct Ledger {
    /// The tenants after each change to any, with their labels. No two versions have the same label.
    eras: Vec<Vec<(Tenant, String)>>,
    /// The era in which each version of each request was committed.
    commits: BTreeMap<(RequestId, u32), usize>,
}

impl Ledger {
    pub fn era(&self) -> usize {
        self.eras.len().saturating_sub(1)
    }

    /// The versions that the scope has belonged to from that era on.
    fn owners_since(&self, era: usize, scope: Option<&Scope>) -> Vec<&(Tenant, String)> {
        let eras = self.eras.iter().skip(era).map(|all| all.iter().filter(|(tenant, _)| tenant.scope.covers(scope)));
        eras.filter_map(|above| above.max_by_key(|(tenant, _)| tenant.scope.as_str().len())).collect()
    }
}

pub fn is_change(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| statement.sql.contains(" visto.tenants "))
}

pub fn note_change(world: &World) {
    let records = at_once(world.truth().tenants("", SCOPES.len())).unwrap().into_iter().map(|row| row.record.unwrap());
    let era = records.map(|record| (record.tenant, record.label.unwrap())).collect();
    world.books.lock().tenants.eras.push(era);
}

fn require(world: &World, holds: bool, request: &Request, promise: &str) {
    world
        .books
        .lock()
        .violations
        .extend((!holds).then(|| format!("{} version {}: {promise}", request.id, request.version)));
}

pub fn check_commit(world: &World, request: &Request, events: &[Event]) {
    let Some(id) = request.tenant_id() else { return };
    let is_withdrawn_with_tenant =
        request.state == State::Withdrawn && events.iter().any(|event| event.facts.contains_key("removed"));
    if is_withdrawn_with_tenant {
        world.count("withdrawn with its tenant");
    }
    let was_ever_its_scopes = {
        let ledger = &mut world.books.lock().tenants;
        let era = ledger.era();
        ledger.commits.insert((request.id.clone(), request.version), era);
        ledger.owners_since(0, request.scope.as_ref()).iter().any(|(tenant, _)| tenant.id == *id)
    };
    require(world, was_ever_its_scopes, request, "a request belongs to the nearest tenant");
}

/// `era` is the one in which the call began.
pub fn check_proposed(world: &World, request: &Request, era: usize) {
    if request.action == "booking" && request.version == 1 && request.state != State::Draft {
        let is_its = |(tenant, label): &&(Tenant, String)| {
            Some(&tenant.id) == request.tenant_id() && *label == request.sealed().title
        };
        let is_fresh = world.books.lock().tenants.owners_since(era, request.scope.as_ref()).iter().any(is_its);
        require(world, is_fresh, request, "a change is in force on every node once it is committed");
    }
}

/// `used` is the version whose credential the attempt carries.
pub fn check_transmission(world: &World, request: &Request, used: &Tenant) {
    let (is_fresh, has_changed) = {
        let ledger = &world.books.lock().tenants;
        // The worker read the request after the commit before its own.
        let era = ledger.commits[&(request.id.clone(), request.version - 1)];
        let owners = ledger.owners_since(era, request.scope.as_ref());
        let label = owners.iter().find(|(tenant, _)| tenant == used).map(|(_, label)| label);
        (label.is_some(), label != Some(&request.sealed().title))
    };
    require(world, request.tenant_id() == Some(&used.id), request, "only its own tenant's credential is used");
    require(world, is_fresh, request, "a credential that was replaced or destroyed is not used");
    world.count(if has_changed { "sent after its tenant changed" } else { "sent for a tenant" });
}

/// Does what `visto tenants` would, in a process that may fail at any step.
pub async fn change(world: &Arc<World>, gate: Arc<visto_gate::Gate>) {
    let (operator, scope) = (gate.operator(), *world.choose(&SCOPES));
    if world.chance(0.2) {
        return drop(operator.delete_tenant(scope).await);
    }
    // Mostly all have one address and differ in the key alone, which is when a mix-up would go unnoticed.
    let (label, host) = (world.pick(0..u64::MAX).to_string(), *world.choose(&["a", "a", "a", "a", "b"]));
    let booking = serde_json::json!({ "url": format!("http://{host}.invalid"), "headers": { "X-Key": label } });
    let settings =
        serde_json::json!({ "label": label, "vars": { "label": label }, "destinations": { "booking": booking } });
    drop(operator.put_tenant(scope, serde_json::from_str(&settings.to_string()).unwrap()).await);
}
