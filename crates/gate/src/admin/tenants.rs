//! Adding, changing and deleting tenants.

use std::sync::Arc;

use visto_client as wire;
use visto_core::{
    Code, Json, Refusal,
    action::Action,
    authority::{Person, Scope, check_name},
    id::TenantId,
    json::Object,
    literal::has_hidden,
    refusal::{Flaw, Flaws},
    tenant::Tenant,
};
use visto_store::{Conflict, Error, TenantRecord, TenantRow};

use super::{
    Manager, Operator,
    grants::parse_scope,
    or_else,
    tenant_patch::{Patch, WITH_SECRETS, part, within},
    widening::{Widening, overtaken},
};
use crate::{
    gate::Edition,
    journal::{EntryKind, ROUNDS},
    mask, view,
};

/// A node builds a tenant's catalog whenever it comes into use, which this keeps quick.
const MOST_BYTES: usize = 256 << 10;
/// The parts of the settings, each with how many names it may have.
const PARTS: [(&str, usize); 4] = [("vars", 1000), ("destinations", 50), ("channels", 20), ("actions", 200)];

fn no_such_tenant() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such tenant.")
}

fn altered(row: &TenantRow) -> Error {
    Error::Corrupt(format!("the stored tenant {} was altered", row.tenant.scope.as_str()))
}

fn show(scope: &Scope, label: Option<String>, settings: &Json, flaws: &[Flaw]) -> wire::Tenant {
    let [vars, destinations, channels, actions] = PARTS.map(|(name, _)| {
        let tables = part(settings, name);
        view::json(&if WITH_SECRETS.contains(&name) { mask::hide_secrets(tables) } else { tables }.into())
    });
    let warnings = flaws.iter().map(|flaw| format!("`{}` {}.", flaw.field, flaw.problem)).collect();
    wire::Tenant { scope: scope.as_str().into(), label, vars, destinations, channels, actions, warnings }
}

/// The settings in one object, if they are within the limits.
fn gather(scope: &Scope, given: &wire::TenantSettings, flaws: &mut Flaws) -> Result<Json, Refusal> {
    if given.scope.as_ref().is_some_and(|named| named != scope.as_str()) {
        flaws.add("scope", "is not the one in the path. Remove it");
    }
    if given.label.as_ref().is_some_and(|label| check_name(label).is_err() || has_hidden(label)) {
        flaws.add("label", "must be 1 to 255 characters on one line, with no hidden character");
    }
    let parts = [&given.vars, &given.destinations, &given.channels, &given.actions];
    if parts.into_iter().flatten().map(|part| part.as_str().len()).sum::<usize>() > MOST_BYTES {
        let detail = format!("A tenant's settings must come to at most {} KiB.", MOST_BYTES >> 10);
        return Err(Refusal::new(Code::TooLarge, detail));
    }
    let mut settings = Object::new();
    for ((name, most), given) in PARTS.into_iter().zip(parts) {
        match given.as_ref().map_or(Ok(Json::Null), |given| Json::parse(given.as_str().as_bytes()))? {
            Json::Object(tables) if tables.len() > most => flaws.add(name, format!("must have at most {most} names")),
            Json::Object(tables) if !tables.is_empty() => drop(settings.insert(name.into(), Json::Object(tables))),
            Json::Object(_) | Json::Null => {}
            _ => flaws.add(name, "must be a JSON object"),
        }
    }
    Ok(settings.into())
}

fn restore_secrets(settings: &mut Json, old: &Json, flaws: &mut Flaws) {
    for kind in WITH_SECRETS {
        for (name, table) in settings.get_mut(kind).and_then(Json::as_object_mut).into_iter().flatten() {
            let stored = old.get(kind).and_then(|tables| tables.get(name)).cloned().unwrap_or_default();
            mask::restore_secrets(table, stored, &format!("{kind}.{name}"), flaws);
        }
    }
}

/// What was added, as `+name`, changed, as `~name`, and removed, as `-name`. The journal has no values.
fn difference(old: &Json, new: &Json) -> Vec<String> {
    let mut details = Vec::new();
    for (kind, _) in PARTS {
        let (old, new) = (part(old, kind), part(new, kind));
        let set = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
        details.extend(set.map(|(name, _)| format!("{}{kind}.{name}", if old.contains_key(name) { '~' } else { '+' })));
        details.extend(old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("-{kind}.{name}")));
    }
    details
}

fn label_of(row: &TenantRow) -> Option<String> {
    row.record.as_ref()?.label.clone()
}

impl Manager {
    /// Up to `limit`, from after the scope `cursor`.
    pub async fn tenants(&self, cursor: Option<&str>, limit: usize) -> Result<wire::TenantPage, Refusal> {
        let rows = self.tenant_rows(cursor.unwrap_or(""), limit + 1).await?;
        let show =
            |row: &TenantRow| wire::TenantSummary { scope: row.tenant.scope.as_str().into(), label: label_of(row) };
        let items: Vec<_> = rows.iter().take(limit).map(show).collect();
        let next_cursor = items.last().filter(|_| rows.len() > limit).map(|last| last.scope.clone());
        Ok(wire::TenantPage { items, next_cursor })
    }

    pub async fn tenant(&self, scope: &str) -> Result<wire::Tenant, Refusal> {
        let row = self.tenant_row(scope).await?;
        let settings = self.gate.settings_of(&row).ok_or_else(|| altered(&row))?;
        let (_, flaws) = self.gate.catalog().for_tenant(&row.tenant, Some(&settings));
        Ok(show(&row.tenant.scope, label_of(&row), &settings, &flaws))
    }

    /// Adds the tenant, or replaces all of its settings, even if they were altered. Gives whether it is new.
    pub async fn put_tenant(&self, scope: &str, given: wire::TenantSettings) -> Result<(wire::Tenant, bool), Refusal> {
        self.save_tenant(scope, |_, _| Ok(given.clone())).await
    }

    /// `change` gets the tenant as it is shown, and again if someone else's change comes in between.
    pub async fn change_tenant(
        &self,
        scope: &str,
        change: impl Fn(wire::Tenant) -> Result<wire::TenantSettings, Refusal>,
    ) -> Result<(), Refusal> {
        let given = |row: Option<&TenantRow>, old: Option<&Json>| {
            let row = row.ok_or_else(no_such_tenant)?;
            change(show(&row.tenant.scope, label_of(row), old.ok_or_else(|| altered(row))?, &[]))
        };
        self.save_tenant(scope, given).await.map(drop)
    }

    /// Puts an approved change in force. `new_with` is set, to its label, if the tenant is to be added.
    pub(super) async fn patch_tenant(&self, patch: &Patch, new_with: Option<Option<String>>) -> Result<(), Refusal> {
        let given = |row: Option<&TenantRow>, old: Option<&Json>| {
            let label = match (row, &new_with) {
                (Some(row), None) => label_of(row),
                (None, Some(label)) => label.clone(),
                _ => return Err(overtaken()),
            };
            let settings = patch.applied_to(old.unwrap_or(&Json::Null))?;
            let [vars, destinations, channels, actions] = PARTS.map(|(name, _)| settings.get(name).map(view::json));
            Ok(wire::TenantSettings { label, vars, destinations, channels, actions, ..Default::default() })
        };
        self.save_tenant(patch.scope.as_str(), given).await.map(drop)
    }

    async fn save_tenant(
        &self,
        scope: &str,
        given: impl Fn(Option<&TenantRow>, Option<&Json>) -> Result<wire::TenantSettings, Refusal>,
    ) -> Result<(wire::Tenant, bool), Refusal> {
        let scope = parse_scope(scope).map_err(|problem| Refusal::invalid("scope", problem))?;
        if !self.remit.covers(Some(&scope)) {
            return Err(no_such_tenant());
        }
        let gate = &self.gate;
        for _ in 0..ROUNDS {
            let row = gate.store.tenant_at(&scope).await?;
            if row.is_none() {
                self.remit.check_may_add_and_delete_tenants()?;
            }
            let old = row.as_ref().and_then(|row| gate.settings_of(row));
            let (given, mut flaws) = (given(row.as_ref(), old.as_ref())?, Flaws::default());
            let mut settings = gather(&scope, &given, &mut flaws)?;
            restore_secrets(&mut settings, old.as_ref().unwrap_or(&Json::Null), &mut flaws);
            let id = row.as_ref().map_or_else(|| TenantId::new(gate.entropy()), |row| row.tenant.id.clone());
            let tenant = Tenant { id, scope: scope.clone(), version: format!("{:032x}", gate.entropy()) };
            for Flaw { field, problem } in gate.catalog().for_tenant(&tenant, Some(&settings)).1 {
                if !flaws.has(&field) {
                    flaws.add(field, problem);
                }
            }
            flaws.check()?;

            let kept = within(old.as_ref().unwrap_or(&Json::Null), &settings);
            let patch = Patch::between(&scope, &kept, &settings);
            if !self.waits() || (old.is_some() && patch.is_empty()) {
                if self.write_tenant(row.as_ref(), tenant, given.label.clone(), &settings).await? {
                    return Ok((show(&scope, given.label, &settings, &[]), row.is_none()));
                }
            } else if old.is_none() || self.write_tenant(row.as_ref(), tenant, given.label.clone(), &kept).await? {
                let (tenant, settings) = (scope.as_str().into(), patch.shown(gate));
                let widening = match row {
                    Some(_) => Widening::ChangeTenant { tenant, settings },
                    None => Widening::AddTenant { tenant, label: given.label, settings },
                };
                return Err(self.ask_holding(&widening, Some(&patch)).await);
            }
        }
        Err(Refusal::unavailable("Other calls are changing this tenant at the same time."))
    }

    /// Gives whether its row was still as `row`.
    async fn write_tenant(
        &self,
        row: Option<&TenantRow>,
        tenant: Tenant,
        label: Option<String>,
        settings: &Json,
    ) -> Result<bool, Refusal> {
        let old = row.and_then(|row| self.gate.settings_of(row));
        let mut details = difference(old.as_ref().unwrap_or(&Json::Null), settings);
        details.extend(row.filter(|row| label_of(row) != label).map(|_| "~label".into()));
        if old.is_some() && details.is_empty() {
            return Ok(true);
        }
        let kind = if row.is_some() { EntryKind::TenantChanged } else { EntryKind::TenantAdded };
        let store = self.recording_in(vec![tenant.scope.clone()], kind, tenant.scope.as_str(), details);
        let settings = self.gate.encrypt_settings(&tenant.id, settings)?;
        match store.put_tenant(row, &TenantRecord { tenant, label, settings }).await {
            Err(Error::Conflict(Conflict::Row)) => Ok(false),
            put => Ok(put.map(|()| true)?),
        }
    }

    /// Whether rules would go on deciding in the tenant's scope once it is gone, by other values than its own.
    async fn shields_from_rules(&self, row: &TenantRow) -> Result<bool, Refusal> {
        let scope = &row.tenant.scope;
        let heir = self.gate.catalog_in(scope.lineage().nth(1).and_then(|above| above.parse().ok()).as_ref()).await?;
        let has_vars = self.gate.settings_of(row).is_none_or(|settings| settings.get("vars").is_some());
        let has_rules = |action: &Action| {
            action.unusable.is_none() && action.may_lie_within(scope) && action.rules().next().is_some()
        };
        let any_rules = heir.known_actions().iter().any(|action| has_rules(action))
            || heir.tool_settings().into_iter().any(has_rules);
        Ok(any_rules && (has_vars || heir.tenant().is_some()))
    }

    /// Takes all from the tenant but its vars, and asks for the rest.
    async fn ask_to_delete(&self, row: &TenantRow) -> Result<Refusal, Refusal> {
        if let Some(old) = self.gate.settings_of(row) {
            let tenant = Tenant { version: format!("{:032x}", self.gate.entropy()), ..row.tenant.clone() };
            if !self.write_tenant(Some(row), tenant, label_of(row), &within(&old, &Json::Null)).await? {
                return Err(Refusal::too_busy());
            }
        }
        self.gate.disown(&row.tenant).await?;
        Ok(self.ask(&Widening::DeleteTenant { tenant: row.tenant.scope.as_str().into() }).await)
    }

    /// Gives how many of its requests were withdrawn. It runs to its end even if the caller hangs up.
    pub async fn delete_tenant(&self, scope: &str) -> Result<usize, Refusal> {
        let row = self.tenant_row(scope).await?;
        let (gate, tenant) = (self.gate.clone(), row.tenant.clone());
        self.remit.check_may_add_and_delete_tenants()?;
        // An approval is good for one write, which is the last.
        Self { approval: None, ..self.clone() }.dismiss_administrators(&tenant).await?;
        gate.store.drop_settings_held_for(&tenant.scope).await?;
        if self.waits() && self.shields_from_rules(&row).await? {
            return Err(self.ask_to_delete(&row).await?);
        }
        let store = self.recording_in(vec![tenant.scope.clone()], EntryKind::TenantRemoved, scope, Vec::new());
        let delete = async move {
            // This comes first, so that a call which is cut short can be repeated. The second finds what raced with it.
            let withdrawn = gate.disown(&tenant).await?;
            store.remove_tenant(&tenant.id).await.map_err(or_else(no_such_tenant()))?;
            gate.tenants.forget(&tenant.id);
            gate.owe_scrub().await?;
            Ok(withdrawn + gate.disown(&tenant).await?)
        };
        self.gate.detach(delete).await
    }

    /// The tenant's catalog, to try its destinations and channels with.
    pub async fn tenant_catalog(&self, scope: &str) -> Result<Arc<Edition>, Refusal> {
        self.gate.catalog_of_tenant(&self.tenant_row(scope).await?.tenant.id).await?.ok_or_else(no_such_tenant)
    }

    async fn tenant_row(&self, scope: &str) -> Result<TenantRow, Refusal> {
        let scope = scope.parse().ok().filter(|scope| self.remit.covers(Some(scope))).ok_or_else(no_such_tenant)?;
        self.gate.store.tenant_at(&scope).await?.ok_or_else(no_such_tenant)
    }

    /// At least the first `limit` of those within the remit, if there are so many.
    async fn tenant_rows(&self, after: &str, limit: usize) -> Result<Vec<TenantRow>, Refusal> {
        let store = &self.gate.store;
        let Some(own) = self.remit.tenants() else { return Ok(store.tenants(after, limit).await?) };
        let mut rows = Vec::new();
        for scope in own {
            rows.extend(store.tenant_at(scope).await?);
            rows.extend(store.tenants(after.max(&format!("{}/", scope.as_str())), limit).await?);
        }
        rows.retain(|row| row.tenant.scope.as_str() > after && self.remit.covers(Some(&row.tenant.scope)));
        rows.sort_by(|one, other| one.tenant.scope.as_str().cmp(other.tenant.scope.as_str()));
        rows.dedup_by(|one, other| one.tenant.scope == other.tenant.scope);
        Ok(rows)
    }

    /// Its scope passes to the tenant above, or to a later one, and they are to have no say there.
    async fn dismiss_administrators(&self, tenant: &Tenant) -> Result<(), Refusal> {
        for person in self.gate.store.people().await? {
            for scope in &person.admin_of {
                if tenant.scope.covers(Some(scope))
                    && self.gate.store.tenant_of(scope).await?.is_some_and(|row| row.tenant.id == tenant.id)
                {
                    let without = |old: &Person| Person {
                        admin_of: old.admin_of.iter().filter(|own| *own != scope).cloned().collect(),
                        ..old.clone()
                    };
                    self.change(EntryKind::PersonChanged, &person, without).await?;
                }
            }
        }
        Ok(())
    }
}

impl Operator {
    /// The tenant that the scope belongs to, and its settings with their secrets, for a rehearsal.
    pub async fn settings_in(&self, scope: &Scope) -> Result<Option<(Tenant, Json)>, Refusal> {
        let Some(row) = self.gate.store.tenant_of(scope).await? else { return Ok(None) };
        let settings = self.gate.settings_of(&row).ok_or_else(|| altered(&row))?;
        Ok(Some((row.tenant, settings)))
    }
}
