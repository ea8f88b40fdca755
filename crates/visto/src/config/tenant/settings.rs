//! Builds what a tenant's settings describe. A table with a mistake is left out, and the rest stays in force.

use std::sync::Arc;

use indexmap::IndexMap;
use visto_channels::Channel;
use visto_connect::mcp::{self, Upstream};
use visto_core::{
    Json,
    action::{self, Action, ActionSpec, DestinationKind, Mistake, Vars},
    authority::Scope,
    json::Object,
    refusal::Flaw,
    tenant::Tenant,
};
use visto_gate::{Destination, Mask, hidden_values};
use visto_web::OwnTool;

use super::{
    filling,
    table::{self, Read, mistake},
    templates::Tenants,
};

/// What the file declares for all scopes.
pub struct OfOperator<'a> {
    pub destinations: &'a [Destination],
    pub upstreams: &'a [Arc<Upstream>],
    pub channels: &'a [Channel],
    pub has_action: &'a dyn Fn(&str) -> bool,
}

pub struct TenantConfig {
    pub tenant: Tenant,
    /// The `per_tenant` ones that it has filled in, and its own.
    pub destinations: Vec<Destination>,
    pub upstreams: Vec<Arc<Upstream>>,
    pub channels: Vec<Channel>,
    pub actions: IndexMap<String, Arc<Action>>,
    pub flaws: Vec<Flaw>,
    /// Absent if they are not known for sure. The defaults might approve what the tenant's own values would not.
    vars: Option<Vars>,
}

const TAKEN: &str = "has a name that the operator's file uses. Choose another";

impl Tenants {
    pub fn build(&self, tenant: &Tenant, settings: Option<&Json>, operator: &OfOperator<'_>) -> TenantConfig {
        let mut config = TenantConfig {
            tenant: tenant.clone(),
            destinations: Vec::new(),
            upstreams: Vec::new(),
            channels: Vec::new(),
            actions: IndexMap::new(),
            flaws: Vec::new(),
            vars: None,
        };
        let Some(settings) = settings else { return config };
        let part = |kind: &str| settings.get(kind).and_then(Json::as_object).cloned().unwrap_or_default();
        config.set_vars(&self.vars, part("vars"));
        // The operator's credentials go with the operator's rules, so a tenant's action cannot use them.
        let shared = operator.destinations.iter().map(|destination| &destination.identity);
        let mailboxes = shared.filter(|identity| matches!(identity.kind, DestinationKind::Mailbox { .. }));
        let mut usable: Vec<_> = self.placeholders.iter().chain(mailboxes).cloned().collect();
        for (name, given) in part("destinations") {
            usable.extend(self.add_destination(&mut config, &name, given, operator));
        }
        let channels = part("channels");
        channels.iter().for_each(|(name, given)| self.add_channel(&mut config, name, given.clone(), operator));
        let is_channel = |name: &String| {
            channels.contains_key(name)
                || self.channels.contains_key(name)
                || operator.channels.iter().any(|one| one.name() == name)
        };
        for (name, given) in part("actions") {
            let read = self.read_action(&name, given, &usable, &is_channel, operator);
            if let Some(action) = config.accept(read, &Json::Null) {
                let action = config.adapt(&action, true, operator.destinations);
                config.actions.insert(name, Arc::new(action));
            }
        }
        config
    }

    /// The tenant's table, joined to the file's if that has one.
    fn filled(&self, path: [&str; 2], given: Json, is_taken: bool) -> Read<Object> {
        let refuse = |problem: &str| Read { value: None, mistakes: vec![mistake(&path, problem)] };
        let Json::Object(mut given) = given else { return refuse("must be a JSON object") };
        if is_taken {
            return refuse(TAKEN);
        }
        let (templates, mut mistakes) =
            (if path[0] == "channels" { &self.channels } else { &self.destinations }, Vec::new());
        let mut table = templates.get(path[1]).cloned().unwrap_or_default();
        filling::refuse_unsafe(&mut given, &path, &mut mistakes);
        filling::fill(&mut table, *given, &path, &mut mistakes);
        Read { value: Some(table), mistakes }
    }

    /// Gives what actions are to be checked against, even if it has mistakes.
    fn add_destination(
        &self,
        config: &mut TenantConfig,
        name: &str,
        given: Json,
        operator: &OfOperator<'_>,
    ) -> Option<action::Destination> {
        let is_taken = operator.destinations.iter().any(|shared| shared.identity.name == name);
        let read = self
            .filled(["destinations", name], given.clone(), is_taken)
            .then(|table| self.read_destination(name, Some(&config.tenant.id), table));
        let identity = read.value.as_ref().map(|(destination, _)| destination.identity.clone());
        if let Some((mut destination, upstream)) = config.accept(read, &given) {
            // Tenants often share an address and differ in the key, so an approval pins the tenant too.
            destination.identity.base_url.insert_str(0, &format!("{} ", config.tenant.id));
            self.adjust.iter().for_each(|adjust| adjust(&config.tenant, &mut destination));
            config.destinations.push(destination);
            config.upstreams.extend(upstream);
        }
        identity
    }

    fn add_channel(&self, config: &mut TenantConfig, name: &str, given: Json, operator: &OfOperator<'_>) {
        let (tenant, is_taken) = (&config.tenant, operator.channels.iter().any(|shared| shared.name() == name));
        let filled = self.filled(["channels", name], given.clone(), is_taken);
        let mut read = filled.then(|table| self.read_channel(name, Some(&tenant.id), table, &config.channels));
        if let Some(scopes) = read.value.as_mut().map(|channel| &mut channel.scopes.scopes) {
            let is_outside = |scope: &Scope| scope.as_str() != "*" && !tenant.scope.covers(Some(scope));
            if scopes.is_empty() {
                scopes.push(tenant.scope.clone());
            } else if given.get("scopes").is_some() && scopes.iter().any(is_outside) {
                read.mistakes.push(mistake(&["channels", name, "scopes"], "must be within the tenant's own scope"));
            }
        }
        let channel = config.accept(read, &given);
        config.channels.extend(channel);
    }

    fn read_action(
        &self,
        name: &str,
        given: Json,
        destinations: &[action::Destination],
        is_channel: &dyn Fn(&String) -> bool,
        operator: &OfOperator<'_>,
    ) -> Read<Action> {
        let refuse = |problem: &str| Read { value: None, mistakes: vec![mistake(&["actions", name], problem)] };
        let Json::Object(mut table) = given else { return refuse("must be a JSON object") };
        if (operator.has_action)(name) || OwnTool::named(name).is_some() {
            return refuse(TAKEN);
        }
        if let Some((server, _)) = mcp::exposing(operator.upstreams, name) {
            let server = server.name();
            return refuse(&format!(
                "could be a tool of `{server}`. Choose a name without that server's `prefix`, or have the operator give it one"
            ));
        }
        table.retain(|_, value| *value != Json::Null);
        let mistakes = filling::check_templates(&table, &["actions", name]);
        if !mistakes.is_empty() {
            return Read { value: None, mistakes };
        }
        // A tenant has no files, so it gives the schema itself.
        let schema = table.get("schema").filter(|schema| schema.as_object().is_some()).cloned();
        schema.iter().for_each(|_| drop(table.shift_remove("schema")));
        table::read(["actions", name], *table, |spec: ActionSpec, source| {
            let error = |path: &[String], problem: &str| {
                source.error(&[&["actions".to_owned(), name.to_owned()][..], path].concat(), problem)
            };
            if spec.schema.is_some() {
                return Err(error(&["schema".into()], "must be the JSON Schema itself, and not a file's name"));
            }
            let action = Action::compile(name, spec.with_vars(&self.vars), schema.clone(), destinations);
            let action =
                action.map_err(|Mistake { path, problem }| match problem.starts_with("names no destination") {
                    true => error(&path, "must name one of the tenant's own destinations, or a `per_tenant` one"),
                    false => error(&path, &problem),
                })?;
            if action.is_proxied() {
                return Err(error(
                    &["match".into()],
                    "can be used only in the operator's configuration file. Remove it",
                ));
            }
            let unknown = action.notify.every_channel().find(|channel| !is_channel(channel)).cloned();
            let Some(unknown) = unknown else { return Ok(action) };
            let key = match () {
                () if action.notify.channels.contains(&unknown) => "notify",
                () if action.notify.later_channels().contains(&unknown) => "escalate",
                () => "rules",
            };
            Err(error(
                &[key.into()],
                &format!("names `{unknown}`, which is not a channel. Add it, or correct the name"),
            ))
        })
    }
}

impl Read<Object> {
    fn then<T>(self, read: impl FnOnce(Object) -> Read<T>) -> Read<T> {
        let mut next = self.value.map_or(Read { value: None, mistakes: Vec::new() }, read);
        // A key that was taken out is not also missing.
        next.mistakes.retain(|later| self.mistakes.iter().all(|earlier| earlier.path != later.path));
        next.mistakes.splice(..0, self.mistakes);
        next
    }
}

impl TenantConfig {
    /// The action as it is for this tenant. `shared` are the operator's destinations.
    pub fn adapt(&self, action: &Action, is_own: bool, shared: &[Destination]) -> Action {
        let mut action = self.vars.as_ref().map_or_else(|| action.clone(), |vars| action.with_vars(vars));
        action.assign_to(&self.tenant, is_own);
        let find = |name: &str| self.destinations.iter().chain(shared).find(|one| one.identity.name == name);
        if let Some(destination) = action.destination().and_then(find) {
            action.send_via(&destination.identity);
        }
        let lacking = action.destinations().find(|name| find(name).is_none());
        action.unusable = match self.vars {
            Some(_) => lacking.map(|name| {
                format!("belongs to a tenant that has no working destination `{name}`, which this action needs")
            }),
            None => Some("belongs to a tenant whose settings cannot be used. They must be saved again".into()),
        };
        action
    }

    fn set_vars(&mut self, declared: &Vars, mut values: Object) {
        self.vars =
            declared.with(&values).map_err(|mistakes| self.note(&["vars"], mistakes, &Json::Null)).ok().or_else(|| {
                // No rule can read one that is no longer declared.
                values.retain(|name, _| declared.values().contains_key(name));
                declared.with(&values).ok()
            });
    }

    /// `given` is the table whose secrets a mistake might quote.
    fn accept<T>(&mut self, Read { value, mistakes }: Read<T>, given: &Json) -> Option<T> {
        if mistakes.is_empty() {
            return value;
        }
        self.note(&[], mistakes, given);
        None
    }

    fn note(&mut self, under: &[&str], mistakes: Vec<Mistake>, given: &Json) {
        let mask = Mask::new(hidden_values(given).iter().map(|(_, value)| value));
        for Mistake { path, problem } in mistakes {
            let keys = under.iter().copied().chain(path.iter().map(String::as_str)).enumerate();
            let field: String = keys
                .map(|(depth, key)| match depth {
                    0 => key.into(),
                    3.. if key.parse::<usize>().is_ok() => format!("[{key}]"),
                    _ => format!(".{key}"),
                })
                .collect();
            self.flaws.push(Flaw::new(field, mask.text(problem)));
        }
    }
}
