//! The time that a coding agent's hook adds to a call that a rule approves, on the starter set-up.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::postgres::free_port;

use crate::{site::server_program, trials::percentile};

const CALLS: usize = 200;

fn visto(folder: &Path) -> Command {
    let mut command = server_program();
    command.current_dir(folder).env_clear().env("HOME", folder);
    command
}

pub fn added_time() -> Result<()> {
    let (folder, address) = (tempfile::tempdir()?, format!("127.0.0.1:{}", free_port()?));
    let mut server = visto(folder.path());
    let mut server =
        server.args(["serve", "--listen", &address]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // It greets once it is set up.
    let greeted = server.stdout.as_mut().map(|printed| BufReader::new(printed).read_line(&mut String::new()));
    let result = greeted.context("the server did not start").and_then(|_| measure(folder.path()));
    server.kill().and_then(|()| server.wait())?;
    result
}

/// From the start of the shell that a host runs the installed command in, to its end.
fn measure(folder: &Path) -> Result<()> {
    ensure!(visto(folder).args(["hook", "install", "claude-code"]).output()?.status.success(), "it was not installed");
    let settings: Value = serde_json::from_slice(&fs::read(folder.join(".claude/settings.json"))?)?;
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().context("there is no hook")?;
    let mut times = Vec::new();
    for number in 0..CALLS {
        let input = json!({ "command": format!("git status --short && git log --oneline -n {number}") });
        let call = json!({ "session_id": "bench", "cwd": "/srv/project", "tool_name": "Bash", "tool_input": input });
        let (started, mut shell) = (Instant::now(), Command::new("/bin/sh"));
        let mut hook = shell.args(["-c", command]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        hook.stdin.take().context("there is no pipe")?.write_all(call.to_string().as_bytes())?;
        let answer = String::from_utf8(hook.wait_with_output()?.stdout)?;
        times.push(started.elapsed());
        ensure!(answer.contains(r#""permissionDecision":"allow""#), "the hook answered {answer}");
    }
    let [median, slow] = [50, 95].map(|percent| percentile(times.clone(), percent));
    println!("A hook's call that a rule approves: p50 {median:.1?}, p95 {slow:.1?}");
    Ok(())
}
