//! The tools that an agent is offered. None of them decides.

use std::collections::HashMap;

use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};
use visto_connect::mcp::wire;
use visto_core::{
    Json, Period, Refusal,
    action::{Action, modernised, tool_names},
    authority::Agent,
    words,
};
use visto_gate::Edition;

use crate::input::{Input, Seconds, Shape};

const LONGEST_WAIT: Period = Period::seconds(60);
const NEEDS_APPROVAL: &str = "This needs approval. A call makes a request and answers at once with its id and state.";

words! {
    pub enum OwnTool {
        Status = "visto_status",
        Revise = "visto_revise",
        Withdraw = "visto_withdraw",
        Repeat = "visto_repeat",
    }
}

/// Each tool takes some of these.
#[derive(Deserialize)]
pub struct OwnArguments {
    pub id: String,
    pub wait: Option<Seconds>,
    pub reason: Option<String>,
    #[serde(default)]
    pub content: Json,
    pub digest: Option<String>,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub expires_in: Option<Seconds>,
}

impl OwnTool {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.as_str() == name)
    }

    /// Checks them against the schema that the agent was offered.
    pub(super) fn read(self, arguments: &Json) -> Result<OwnArguments, Refusal> {
        let shape = Shape::new(&self.definition()["inputSchema"], &Default::default());
        Input::of_object(arguments.as_object().cloned().unwrap_or_default(), &shape, Default::default())?.finish()
    }

    fn definition(self) -> Value {
        let (description, mut properties) = match self {
            Self::Status => (
                "Tells where a request for approval stands, and gives its result once it has been carried out.",
                json!({ "wait": {
                    "type": "number", "minimum": 0, "maximum": LONGEST_WAIT.0 / 1000,
                    "description": "Seconds to wait for an outcome. Leave it out to get an answer at once.",
                } }),
            ),
            Self::Revise => (
                "Replaces the arguments of a request: to complete a draft, or to make the changes that a reviewer \
                 asked for. It then needs approval afresh.",
                json!({
                    "content": { "type": "object", "description": "All the arguments of the original tool, not only those that change." },
                    "title": { "type": "string", "description": "One line that names the request, unless the operator names it." },
                    "summary": { "type": "string", "description": "Your reasons, for the reviewer." },
                    "expires_in": { "type": "number", "minimum": 1, "maximum": 316_224_000, "description": "Seconds until a new deadline. Needed to reopen a request that expired or failed." },
                    "digest": { "type": "string", "description": "The digest of the revision to replace. By default, the current one." },
                }),
            ),
            Self::Withdraw => (
                "Takes back a request that has not been carried out, so that it never is.",
                json!({ "reason": { "type": "string", "description": "Why, for the reviewer." } }),
            ),
            Self::Repeat => (
                "Asks for the same thing a second time, as a new request that needs its own approval. Use it only \
                 if it really should happen twice: calling a tool again with the same arguments gives the earlier \
                 request. For a third time, give the id of the second.",
                json!({}),
            ),
        };
        properties["id"] = json!({ "type": "string", "description": "The request's id, which starts with req_." });
        let required = if self == Self::Revise { json!(["id", "content"]) } else { json!(["id"]) };
        json!({
            "name": self,
            "description": description,
            "inputSchema": { "type": "object", "properties": properties, "required": required, "additionalProperties": false },
            "annotations": { "readOnlyHint": self == Self::Status, "idempotentHint": true },
        })
    }
}

/// The tools whose names differ from their actions', by action. They are the same for every agent.
fn renamed(catalog: &Edition) -> HashMap<String, String> {
    let (actions, passing) = (catalog.known_actions(), catalog.passing_tools());
    let names = actions.iter().map(|action| action.name.as_str()).chain(passing.iter().map(|(name, _)| name.as_str()));
    tool_names(&names.chain(OwnTool::ALL.iter().map(|tool| tool.as_str())).collect::<Vec<_>>())
}

/// The action that a call of this name is for. An action's own name will do too.
pub async fn action_called(catalog: &Edition, name: &str) -> String {
    let is_declared = || catalog.declared_actions().iter().any(|action| action.name == name);
    if !name.contains('_') || is_declared() || catalog.passes(name) {
        return name.into();
    }
    let find = || {
        let own = || catalog.known_actions().iter().any(|action| action.name == name).then(|| name.into());
        renamed(catalog).into_iter().find(|(_, tool)| tool == name).map(|(action, _)| action).or_else(own)
    };
    if let Some(action) = find() {
        return action;
    }
    // The client may have its list from a node that knows more than this one.
    catalog.refresh_tools().await;
    find().unwrap_or_else(|| name.into())
}

/// By what is known now.
pub fn list(catalog: &Edition, agent: &Agent) -> Vec<Tool> {
    let renamed = renamed(catalog);
    let name_of = |action: &String| renamed.get(action).unwrap_or(action).clone();
    let actions = catalog.known_actions().into_iter().filter(|action| action.is_open_to(agent) && !action.is_proxied());
    let passing = catalog.passing_tools().into_iter().filter(|(name, _)| catalog.offers(agent, name));
    let definitions = actions
        .map(|action| of_action(&name_of(&action.name), &action))
        .chain(passing.map(|(name, tool)| of_passing(&name_of(&name), &tool.definition)))
        .chain(OwnTool::ALL.iter().map(|tool| tool.definition()));
    let read = |definition| {
        serde_json::from_value(definition).inspect_err(|error| tracing::warn!(%error, "a tool cannot be offered"))
    };
    definitions.filter_map(|definition| read(definition).ok()).collect()
}

/// It has no output schema and none of a server's hints, since it answers with a request and not with a result.
fn of_action(name: &str, action: &Action) -> Value {
    let description = format!("{}\n\n{NEEDS_APPROVAL}", action.description);
    json!({ "name": name, "description": description.trim_start(), "inputSchema": offered(action.json_schema()) })
}

fn of_passing(name: &str, definition: &Json) -> Value {
    let schema = |key| definition.get(key).cloned().map(modernised);
    let input = offered(schema("inputSchema").unwrap_or_default());
    let output = serde_json::to_value(schema("outputSchema")).unwrap_or_default();
    let mut tool = json!({ "name": name, "inputSchema": input, "outputSchema": output });
    for key in ["title", "description", "annotations"] {
        tool[key] = serde_json::to_value(definition.get(key)).unwrap_or_default();
    }
    tool
}

fn offered(mut schema: Json) -> Value {
    wire::unmark(&mut schema);
    // The protocol insists on it, and a client would refuse the whole list.
    schema.as_object_mut().into_iter().for_each(|schema| drop(schema.insert("type".into(), "object".into())));
    serde_json::to_value(schema).unwrap_or_default()
}
