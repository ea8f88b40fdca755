//! What the file leaves to tenants: its `per_tenant` tables, and the addresses that they may name.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use visto_channels::{Channel, Services, Table};
use visto_connect::{
    mcp::Upstream,
    outbound::{Hosts, Outbound},
};
use visto_core::{
    Json,
    action::{self, Mistake, Vars, check_identifier},
    id::TenantId,
    json::{Object, Setting, object},
    tenant::{Tenant, qualified},
};
use visto_gate::{Destination, hidden_values, is_secret};

use super::{
    filling::{OPERATORS_KEYS, PROXY_KEYS},
    table::{self, MISSING, Read},
};
use crate::config::{
    destination::DestinationSpec,
    source::{ConfigError, Source},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantsSpec {
    allow_hosts: Vec<String>,
}

/// The file's tables as they are written.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    destinations: IndexMap<String, Setting>,
    channels: IndexMap<String, Setting>,
}

type Adjust = dyn Fn(&Tenant, &mut Destination) + Send + Sync;

#[derive(Default)]
pub struct Tenants {
    /// The `per_tenant` destinations as far as the file has them, for actions to be checked against.
    pub placeholders: Vec<action::Destination>,
    /// Sees each destination of a tenant as it is built, so that a simulation can put its own transport in.
    pub adjust: Option<Box<Adjust>>,
    pub(super) destinations: IndexMap<String, Object>,
    pub(super) channels: IndexMap<String, Object>,
    pub(super) vars: Vars,
    /// Guarded.
    outbound: Outbound,
    services: Services,
    folder: PathBuf,
}

impl Tenants {
    pub(in crate::config) fn compile(
        spec: TenantsSpec,
        source: &Source<'_>,
        folder: &Path,
        services: &Services,
        vars: &Vars,
        outbound: &Outbound,
    ) -> Result<Self, ConfigError> {
        let allowed = Hosts::parse(&spec.allow_hosts);
        let allowed = allowed.map_err(|problem| source.error(&["tenants", "allow_hosts"], problem))?;
        let written: Written = source.deserialize()?;
        let mut tenants = Self {
            placeholders: Vec::new(),
            adjust: None,
            destinations: per_tenant("destinations", &written.destinations, source)?,
            channels: per_tenant("channels", &written.channels, source)?,
            vars: vars.clone(),
            outbound: outbound.guarded(allowed),
            services: services.clone(),
            folder: folder.into(),
        };
        // What is missing is for each tenant to give.
        let check = |mistakes: Vec<Mistake>| {
            let is_fault =
                |mistake: &Mistake| !mistake.problem.starts_with(MISSING) || mistake.path.ends_with(&["type".into()]);
            mistakes.into_iter().find(is_fault).map_or(Ok(()), |fault| Err(source.error(&fault.path, fault.problem)))
        };
        for (name, table) in &tenants.channels {
            check(tenants.read_channel(name, None, with_sender(table), &[]).mistakes)?;
        }
        let mut placeholders = Vec::new();
        for (name, table) in &tenants.destinations {
            let Read { value, mistakes } = tenants.read_destination(name, None, with_sender(table));
            check(mistakes)?;
            placeholders.extend(value.map(|(destination, _)| destination.identity));
        }
        tenants.placeholders = placeholders;
        Ok(tenants)
    }

    pub fn templates(&self) -> Json {
        let by_name = |tables: &IndexMap<String, Object>| {
            Json::from(tables.iter().map(|(name, table)| (name.clone(), table.clone().into())).collect::<Object>())
        };
        let vars = self.vars.values().clone().into();
        object([("vars", vars), ("destinations", by_name(&self.destinations)), ("channels", by_name(&self.channels))])
    }

    /// A `per_tenant` destination with stand-ins for what a tenant would give. It must send nothing.
    pub fn stand_in(&self, name: &str) -> Option<Destination> {
        Some(self.read_destination(name, None, self.destinations.get(name)?.clone()).value?.0)
    }

    /// The file's own table is only ever checked.
    fn outbound_of(&self, tenant: Option<&TenantId>) -> Outbound {
        if tenant.is_some() { self.outbound.clone() } else { self.outbound.closed() }
    }

    pub(super) fn read_destination(
        &self,
        name: &str,
        tenant: Option<&TenantId>,
        table: Object,
    ) -> Read<(Destination, Option<Arc<Upstream>>)> {
        table::read(["destinations", name], table, |mut spec: DestinationSpec, source| {
            spec.owner = tenant.map(TenantId::to_string).unwrap_or_default();
            spec.compile(name, source, &self.folder, None, &self.outbound_of(tenant))
        })
    }

    pub(super) fn read_channel(
        &self,
        name: &str,
        tenant: Option<&TenantId>,
        table: Object,
        earlier: &[Channel],
    ) -> Read<Channel> {
        table::read(["channels", name], table, |values: Map<String, Value>, source| {
            check_identifier(name).map_err(|problem| source.error(&["channels", name], problem))?;
            let (stored_name, outbound) = (qualified(name, tenant), self.outbound_of(tenant));
            let channel = self.services.configure(Table::new(&stored_name, values, &self.folder, earlier, &outbound));
            channel.map_err(|mistake| source.error(&["channels", name, &mistake.key], mistake.problem))
        })
    }
}

/// The checks call a sender that is absent a bad one.
fn with_sender(table: &Object) -> Object {
    let mut table = table.clone();
    if table.get("type").and_then(Json::as_str).is_some_and(|kind| ["smtp", "email"].contains(&&*kind.to_lowercase())) {
        table.entry("from".into()).or_insert("tenant@tenant.invalid".into());
    }
    table
}

/// Those of the tables that are `per_tenant`, without that key.
fn per_tenant(
    kind: &str,
    tables: &IndexMap<String, Setting>,
    source: &Source<'_>,
) -> Result<IndexMap<String, Object>, ConfigError> {
    let mut found = IndexMap::new();
    for (name, table) in tables {
        let whole = Json::from(table);
        let Some(mut table) = whole.as_object().cloned() else { continue };
        if table.shift_remove("per_tenant") != Some(Json::Bool(true)) {
            continue;
        }
        if kind == "destinations"
            && table.get("type").and_then(Json::as_str).is_some_and(|kind| kind.eq_ignore_ascii_case("http"))
        {
            table.retain(|key, _| !PROXY_KEYS.contains(&key.as_str()));
        }
        if let Some(key) = OPERATORS_KEYS.into_iter().find(|key| table.contains_key(*key)) {
            return Err(source.error(&[kind, name, key], "does not go with `per_tenant`. Remove one of the two"));
        }
        // A tenant could have it sent to an address of its own, or use it with an action of its own.
        let is_credential = |(path, value): &(String, String)| path != "ca_file" && is_secret(&[path], value);
        if let Some((path, _)) = hidden_values(&table.clone().into()).into_iter().find(is_credential) {
            let path: Vec<_> = [kind, name].into_iter().chain(path.split('.')).collect();
            return Err(
                source.error(&path, "may be a secret, and with `per_tenant` each tenant gives its own. Remove it")
            );
        }
        found.insert(name.clone(), table);
    }
    Ok(found)
}
