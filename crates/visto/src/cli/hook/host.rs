//! How each coding agent words a hook's call, and the answer that it understands.

use anyhow::{Context, Result, ensure};
use visto_core::{Json, json::object, words};

words! {
    pub enum Host {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        Cursor = "cursor",
    }
}

/// A tool call, in no host's words.
pub struct Call {
    pub conversation: String,
    /// `{tool, input, cwd}`
    pub content: Json,
}

pub enum Answer {
    /// `input` is a reviewer's edit, and `note` is for the model. Only a host that [takes edits](Host::takes_edits)
    /// passes them on.
    Allow {
        input: Option<Json>,
        note: Option<String>,
    },
    Deny(String),
}

impl Host {
    /// The events before a tool runs.
    pub fn events(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode | Self::Codex => &["PreToolUse"],
            Self::Gemini => &["BeforeTool"],
            Self::Cursor => &["beforeShellExecution", "beforeMCPExecution", "preToolUse"],
        }
    }

    /// In seconds, where its settings give none. After that it runs the tool.
    pub fn default_timeout(self) -> u64 {
        match self {
            Self::ClaudeCode | Self::Codex => 600,
            Self::Gemini => 60,
            Self::Cursor => 30,
        }
    }

    /// Whether it runs an edited input in place of the model's, and tells the model so. Gemini CLI does not say what
    /// has changed, and some versions of Codex take such an answer for a failure and run the unedited call.
    pub fn takes_edits(self) -> bool {
        self == Self::ClaudeCode
    }

    pub fn read(self, input: &[u8]) -> Result<Call> {
        let call = Json::parse(input).context("the hook's input cannot be read")?;
        let filled = |name: &str| call.get(name).and_then(Json::as_str).filter(|text| !text.trim().is_empty());
        let text = |name: &str| filled(name).with_context(|| format!("the hook's input has no `{name}`"));
        let event = filled("hook_event_name");
        let is_expected = event.is_none_or(|event| self.events().contains(&event));
        ensure!(is_expected, "the hook is set for another event than {}", self.events().join(" or "));

        let (is_cursor, given) = (self == Self::Cursor, call.get("tool_input").cloned().unwrap_or_default());
        let (tool, input) = if !is_cursor {
            (text("tool_name")?.to_owned(), given)
        } else if event == Some("beforeShellExecution") || (event.is_none() && filled("tool_name").is_none()) {
            ("Shell".into(), object([("command", text("command")?.into())]))
        } else {
            // Without it, a server's tool could pass for one of Cursor's own.
            let is_bare = event != Some("preToolUse") && !text("tool_name")?.starts_with("MCP:");
            let input = given.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
            (format!("{}{}", if is_bare { "MCP:" } else { "" }, text("tool_name")?), input.unwrap_or(given))
        };
        ensure!(input.as_object().is_some(), "the hook's input has no object as `tool_input`");
        let root = call.pointer("/workspace_roots/0").and_then(Json::as_str);
        // Cursor gives no folder for an MCP tool, and has none in an empty window.
        let cwd = if is_cursor { filled("cwd").or(root).unwrap_or(".") } else { text("cwd")? };
        Ok(Call {
            conversation: text(if is_cursor { "conversation_id" } else { "session_id" })?.into(),
            content: object([("tool", Json::String(tool)), ("input", input), ("cwd", cwd.into())]),
        })
    }

    /// All that the hook prints.
    pub fn write(self, answer: Answer) -> String {
        let specific = |decision: &str, more: Vec<(&str, Option<Json>)>| {
            let mut all = object([("hookEventName", "PreToolUse".into()), ("permissionDecision", decision.into())]);
            if let Some(all) = all.as_object_mut() {
                all.extend(more.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
            }
            object([("hookSpecificOutput", all)])
        };
        let answer = match (self, answer) {
            (Self::ClaudeCode, Answer::Allow { input, note }) => {
                specific("allow", vec![("updatedInput", input), ("additionalContext", note.map(Json::String))])
            }
            // It counts a plain "allow" as a failure.
            (Self::Codex, Answer::Allow { .. }) => return String::new(),
            (Self::Gemini, Answer::Allow { .. }) => object([("decision", "allow".into())]),
            (Self::Cursor, Answer::Allow { .. }) => object([("permission", "allow".into())]),
            (Self::ClaudeCode | Self::Codex, Answer::Deny(reason)) => {
                specific("deny", vec![("permissionDecisionReason", Some(Json::String(reason)))])
            }
            (Self::Gemini, Answer::Deny(reason)) => {
                object([("decision", "deny".into()), ("reason", Json::String(reason))])
            }
            (Self::Cursor, Answer::Deny(reason)) => {
                let reason = Json::String(reason);
                object([("permission", "deny".into()), ("user_message", reason.clone()), ("agent_message", reason)])
            }
        };
        format!("{answer}\n")
    }
}
