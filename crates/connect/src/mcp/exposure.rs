//! Which of a server's tools agents are offered, and under which names.
//!
//! Only the configuration lets a tool pass without approval. Nothing that the server says about a tool does.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use visto_core::action::{Action, Tool, action_name};

use super::Upstream;

pub struct Exposure {
    /// What all its tools share as actions.
    pub settings: Action,
    pub prefix: String,
    pub pass_through: Vec<String>,
    pub hide: Vec<String>,
    /// Set once the whole configuration is read.
    pub taken: OnceLock<Taken>,
}

/// What the rest of the configuration lays claim to.
#[derive(Default)]
pub struct Taken {
    /// Those of the declared actions, and of Visto's own tools.
    pub names: HashSet<String>,
    /// Declared actions call these. Offered a second time, they would be a way round those actions' rules.
    pub tools: HashSet<String>,
    /// Other servers' longer prefixes.
    pub prefixes: Vec<String>,
}

impl Exposure {
    /// The name under which a tool is offered, or why it is not.
    pub fn name_of(&self, tool: &str) -> Result<String, &'static str> {
        let name = action_name(&self.prefix, tool).ok_or("its name is empty, or the prefix leaves no room for it")?;
        let taken = self.taken.get_or_init(Taken::default);
        if self.hide.iter().any(|hidden| hidden == tool) {
            Err("it is hidden")
        } else if taken.tools.contains(tool) {
            Err("a declared action calls it")
        } else if taken.names.contains(&name) {
            Err("its name is taken")
        } else if taken.prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            Err("its name has another destination's prefix")
        } else {
            Ok(name)
        }
    }

    pub fn passes(&self, tool: &str) -> bool {
        self.pass_through.iter().any(|passing| passing == tool)
    }
}

/// The server to which a name belongs, and its own name for that tool.
pub fn exposing<'a>(upstreams: &'a [Arc<Upstream>], name: &str) -> Option<(&'a Arc<Upstream>, String)> {
    upstreams.iter().find_map(|upstream| Some((upstream, upstream.tool_behind(name)?)))
}

/// The settings of each server's tools, which name permissions even while no tool is known.
pub fn tool_settings(upstreams: &[Arc<Upstream>]) -> impl Iterator<Item = &Action> {
    upstreams.iter().filter_map(|upstream| Some(&upstream.exposure()?.settings))
}

impl Upstream {
    pub fn exposure(&self) -> Option<&Exposure> {
        self.exposure.as_ref()
    }

    /// Its own name for the tool that is offered under `name`. A name that was rewritten is known by the configuration
    /// or by the last list.
    pub fn tool_behind(&self, name: &str) -> Option<String> {
        let (exposure, listed) = (self.exposure()?, self.tools());
        let written = name.strip_prefix(&exposure.prefix)?;
        let mut known =
            exposure.pass_through.iter().chain(&exposure.hide).chain(listed.iter().flat_map(|tools| tools.keys()));
        let is_rewritten =
            |tool: &&String| *tool != written && action_name(&exposure.prefix, tool).is_some_and(|own| own == name);
        let may_be_rewritten =
            written.rsplit_once('_').is_some_and(|(_, end)| end.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let tool = may_be_rewritten.then(|| known.find(is_rewritten)).flatten().map_or(written, String::as_str);
        exposure.name_of(tool).is_ok_and(|own| own == name).then(|| tool.into())
    }

    /// The action for a listed tool that needs approval.
    pub fn action(&self, tool: &str) -> Option<Action> {
        let tool = self.tool(tool).filter(|tool| tool.flaw().is_none())?;
        let mut action = self.unlisted_action(&tool.name)?;
        action.learn(&tool);
        Some(action)
    }

    /// It has no schema, so no real request is sealed under it.
    pub fn unlisted_action(&self, tool: &str) -> Option<Action> {
        let exposure = self.exposure().filter(|exposure| !exposure.passes(tool))?;
        let name = exposure.name_of(tool).ok().filter(|name| self.tool_behind(name).is_some_and(|own| own == tool))?;
        Some(exposure.settings.for_tool(&name, tool))
    }

    pub fn actions(&self) -> Vec<Action> {
        self.tools().iter().flat_map(|tools| tools.keys()).filter_map(|tool| self.action(tool)).collect()
    }

    /// The listed tools that pass straight through, by the names that agents see.
    pub fn passing(&self) -> Vec<(String, Arc<Tool>)> {
        let named = |exposure: &Exposure, tool: &str| exposure.name_of(tool).ok().zip(self.tool(tool));
        let exposure = self.exposure().into_iter();
        exposure
            .flat_map(|exposure| exposure.pass_through.iter().filter_map(move |tool| named(exposure, tool)))
            .collect()
    }
}
