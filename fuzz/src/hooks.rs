//! A coding agent's hook proposes the very call that the host will run, and no reason can turn a denial into a yes.

#[expect(dead_code, reason = "only reading a call and writing a denial are fuzzed")]
#[path = "../../crates/visto/src/cli/hook/host.rs"]
mod host;

use serde_json::Value;

use self::host::{Answer, Host};

pub fn check(input: &[u8]) -> Option<()> {
    let reason = String::from_utf8_lossy(input);
    let check_host = |host: &Host| {
        check_denial(*host, &reason);
        check_call(*host, input)
    };
    Host::ALL.iter().filter_map(check_host).reduce(|(), ()| ())
}

fn check_call(host: Host, input: &[u8]) -> Option<()> {
    let call = host.read(input).ok()?;
    // The JSON target covers what only our reader accepts.
    let given: Value = serde_json::from_slice(input).ok()?;
    let proposed: Value = serde_json::from_str(&call.content.to_string()).ok()?;
    let (event, tool) = (given["hook_event_name"].as_str().unwrap_or(""), proposed["tool"].as_str().unwrap());
    assert!(event.trim().is_empty() || host.events().contains(&event));
    assert!(!tool.trim().is_empty() && !call.conversation.trim().is_empty() && proposed["input"].is_object());
    match (host, event) {
        (Host::Cursor, "beforeShellExecution") => {
            assert_eq!((tool, &proposed["input"]["command"]), ("Shell", &given["command"]));
        }
        (Host::Cursor, "beforeMCPExecution") => assert!(tool.starts_with("MCP:"), "it passes for Cursor's own {tool}"),
        (Host::Cursor, _) => {}
        _ => {
            for (ours, theirs) in [("tool", "tool_name"), ("input", "tool_input"), ("cwd", "cwd")] {
                assert_eq!(proposed[ours], given[theirs]);
            }
        }
    }
    Some(())
}

fn check_denial(host: Host, reason: &str) {
    let printed = host.write(Answer::Deny(reason.into()));
    assert_eq!(printed.lines().count(), 1);
    let (decision, said) = match host {
        Host::ClaudeCode | Host::Codex => {
            ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason")
        }
        Host::Gemini => ("/decision", "/reason"),
        Host::Cursor => ("/permission", "/agent_message"),
    };
    let answer: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!([decision, said].map(|place| answer.pointer(place)?.as_str()), [Some("deny"), Some(reason)]);
}
