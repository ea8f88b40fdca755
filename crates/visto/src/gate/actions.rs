//! Finds actions: those that the configuration declares, and those that stand for the tools of MCP servers.

use std::{borrow::Cow, sync::Arc};

use futures_util::future::join_all;
use visto_core::{Refusal, action::Action, lifecycle::Command, request::Request};

use super::Gate;
use crate::mcp::{self, Upstream};

impl Gate {
    pub(crate) fn upstreams(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.destinations.iter().filter_map(|destination| destination.upstream.as_ref())
    }

    /// An action by what is known now. For a tool that is not listed, it has the settings but no schema.
    pub fn action(&self, name: &str) -> Option<Cow<'_, Action>> {
        if let Some(declared) = self.actions.get(name) {
            return Some(self.informed(declared));
        }
        let (upstream, tool) = mcp::exposing(&self.destinations, name)?;
        upstream.action(tool).or_else(|| upstream.unlisted_action(tool)).map(Cow::Owned)
    }

    /// An action under which to seal a revision. A tool's server is first asked for today's schema.
    pub(super) async fn action_to_seal(&self, name: &str) -> Result<Option<Cow<'_, Action>>, Refusal> {
        if let Some(declared) = self.actions.get(name) {
            if let Some((upstream, _)) = self.called_by(declared) {
                upstream.refresh(&self.store).await;
            }
            return Ok(Some(self.informed(declared)));
        }
        let Some((upstream, tool)) = mcp::exposing(&self.destinations, name) else { return Ok(None) };
        upstream.refresh(&self.store).await;
        upstream.check_listed()?;
        Ok(upstream.action(tool).map(Cow::Owned))
    }

    pub(super) async fn action_for(&self, request: &Request, command: &Command) -> Option<Cow<'_, Action>> {
        match command {
            Command::Call(caller, _) if command.content().is_some() && request.may_be_seen_by(caller) => {
                // If this fails, a repeat must still succeed, and the core refuses anything else.
                self.action_to_seal(&request.action).await.ok().flatten()
            }
            _ => self.action(&request.action),
        }
    }

    /// Asks every MCP server for its tools, and waits only briefly for any.
    pub async fn refresh_tools(&self) {
        join_all(self.upstreams().map(|upstream| upstream.refresh(&self.store))).await;
    }

    pub fn known_actions(&self) -> Vec<Cow<'_, Action>> {
        let tools = self.upstreams().flat_map(|upstream| upstream.actions()).map(Cow::Owned);
        self.actions.values().map(|declared| self.informed(declared)).chain(tools).collect()
    }

    fn called_by<'a>(&self, action: &'a Action) -> Option<(&Arc<Upstream>, &'a str)> {
        let (destination, tool) = action.tool()?;
        Some((self.upstreams().find(|upstream| upstream.name() == destination)?, tool))
    }

    fn informed<'a>(&self, declared: &'a Action) -> Cow<'a, Action> {
        let mut action = Cow::Borrowed(declared);
        if let Some(tool) = self.called_by(declared).and_then(|(upstream, tool)| upstream.tool(tool)) {
            action.to_mut().learn(&tool);
        }
        action
    }
}
