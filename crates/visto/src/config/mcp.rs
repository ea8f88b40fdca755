//! What is particular to `[destinations.NAME]` of type `mcp`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use visto_connect::mcp::{Exposure, Program, Taken, Upstream};
use visto_core::action::{
    Action, ActionSpec, Mistake, check_identifier, {self},
};
use visto_web::OwnTool;

use super::{ConfigError, Source};

pub(super) const NEEDS_TOOLS: &str = r#"needs `tools` beside it, such as tools = { permission = "tools.approve" }"#;

pub(super) fn program(
    command: String,
    args: Vec<String>,
    env: IndexMap<String, String>,
    cwd: Option<PathBuf>,
    folder: &Path,
) -> Result<Program, (&'static str, String)> {
    if command.trim().is_empty() || (command.contains(' ') && !command.contains(std::path::is_separator)) {
        return Err(("command", "must be the program alone. Put its arguments in `args`".into()));
    }
    if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(("env", format!("has {name:?}, which is not the name of a variable")));
    }
    let folder =
        std::path::absolute(folder.join(".")).map_err(|error| ("command", format!("cannot be run: {error}")))?;
    let working_folder = cwd.map_or(folder.clone(), |cwd| folder.join(cwd));
    Ok(Program { command, args, env, folder, working_folder, confinement: None })
}

pub(super) fn exposure(
    tools: ActionSpec,
    prefix: Option<String>,
    pass_through: Option<Vec<String>>,
    hide: Option<Vec<String>>,
    destination: &action::Destination,
    source: &Source<'_>,
) -> Result<Exposure, ConfigError> {
    let name = destination.name.as_str();
    let (prefix, pass_through, hide) =
        (prefix.unwrap_or_default(), pass_through.unwrap_or_default(), hide.unwrap_or_default());
    if check_identifier(&format!("{prefix}x")).is_err() {
        return Err(source.error(&["destinations", name, "prefix"], "must be letters, digits, `_`, `-` or `.`"));
    }
    if let Some(tool) = hide.iter().find(|tool| pass_through.contains(tool)) {
        let problem = format!("has `{tool}`, which is in `pass_through` too. Keep one");
        return Err(source.error(&["destinations", name, "hide"], problem));
    }
    if let Some(tool) = pass_through.iter().find(|tool| tool.contains('*')) {
        let problem = format!("has `{tool}`, which cannot be offered: each tool is named in full");
        return Err(source.error(&["destinations", name, "pass_through"], problem));
    }
    let compile = |spec| Action::compile(name, spec, None, std::slice::from_ref(destination));
    let settings = tools.for_tools_of(name).and_then(compile).map_err(|Mistake { path, problem }| {
        source.error(&[["destinations", name, "tools"].map(String::from).to_vec(), path].concat(), problem)
    })?;
    Ok(Exposure { settings, prefix, pass_through, hide, taken: Default::default() })
}

/// Settles which names each server may use. That follows from the file alone, so a name means the same on every node,
/// whichever servers are up and whatever they list.
pub(super) fn share_names(
    upstreams: &[Arc<Upstream>],
    actions: &IndexMap<String, Action>,
    source: &Source<'_>,
) -> Result<(), ConfigError> {
    if let Some(name) = actions.keys().find(|name| OwnTool::named(name).is_some()) {
        return Err(source.error(&["actions", name], "has the name of one of Visto's own MCP tools. Choose another"));
    }

    let exposed: Vec<_> =
        upstreams.iter().filter_map(|upstream| Some((upstream.name(), upstream.exposure()?))).collect();
    for (index, (name, exposure)) in exposed.iter().enumerate() {
        if let Some((other, _)) = exposed[..index].iter().find(|(_, other)| other.prefix == exposure.prefix) {
            let problem = format!(r#"must tell its tools from those of `{other}`. Set prefix = "{name}_""#);
            return Err(source.error(&["destinations", name, "prefix"], problem));
        }
        let called = actions.values().filter_map(Action::tool).filter(|(destination, _)| destination == name);
        let prefixes = exposed.iter().map(|(_, other)| &other.prefix);
        let _ = exposure.taken.set(Taken {
            names: actions.keys().cloned().chain(OwnTool::ALL.iter().map(OwnTool::to_string)).collect(),
            tools: called.map(|(_, tool)| tool.to_owned()).collect(),
            prefixes: prefixes.filter(|prefix| prefix.len() > exposure.prefix.len()).cloned().collect(),
        });
        if let Some((tool, why)) =
            exposure.pass_through.iter().find_map(|tool| Some((tool, exposure.name_of(tool).err()?)))
        {
            let problem = format!("has `{tool}`, which cannot be offered: {why}. Remove it");
            return Err(source.error(&["destinations", name, "pass_through"], problem));
        }
    }
    Ok(())
}
