//! `[channels.NAME]`. Each service reads its own table.

use std::{path::Path, sync::Arc};

use indexmap::IndexMap;
use serde_json::{Map, Value};
use visto_channels::{Channel, Mistake, Services, Table};
use visto_connect::{
    mcp::{self, Upstream},
    outbound::Outbound,
};
use visto_core::action::{Action, check_identifier};

use super::{ConfigError, Source};

pub(super) fn compile(
    tables: IndexMap<String, Map<String, Value>>,
    services: &Services,
    actions: &IndexMap<String, Action>,
    upstreams: &[Arc<Upstream>],
    source: &Source<'_>,
    folder: &Path,
    outbound: &Outbound,
) -> Result<Vec<Channel>, ConfigError> {
    let tools = mcp::tool_settings(upstreams).map(|settings| (vec!["destinations", &settings.name, "tools"], settings));
    let declared = actions.iter().map(|(name, action)| match action.proxy_settings() {
        Some(_) => (vec!["destinations", name, "calls"], action),
        None => (vec!["actions", name], action),
    });
    for (path, action) in declared.chain(tools) {
        let lists = [
            (vec!["notify"], &action.notify.channels[..]),
            (vec!["escalate", "notify"], action.notify.later_channels()),
        ];
        let of_rules: Vec<_> =
            action.notify.of_rules.iter().map(|(index, own)| (index.to_string(), &own[..])).collect();
        let of_rules = of_rules.iter().map(|(index, own)| (vec!["rules", index, "notify"], *own));
        for (keys, named) in lists.into_iter().chain(of_rules) {
            if let Some(unknown) = named.iter().find(|channel| !tables.contains_key(*channel)) {
                let problem =
                    format!("names `{unknown}`, which is not a channel. Add [channels.{unknown}], or correct the name");
                return Err(source.error(&[path, keys].concat(), problem));
            }
        }
    }
    let mut channels = Vec::new();
    for (name, mut values) in tables {
        match values.remove("per_tenant") {
            Some(Value::Bool(true)) => continue,
            None | Some(Value::Bool(false)) => {}
            Some(_) => return Err(source.error(&["channels", &name, "per_tenant"], "must be true or false")),
        }
        check_identifier(&name).map_err(|problem| source.error(&["channels", &name], problem))?;
        let channel = services.configure(Table::new(&name, values, folder, &channels, outbound));
        channels.push(channel.map_err(|Mistake { key, problem }| source.error(&["channels", &name, &key], problem))?);
    }
    Ok(channels)
}
