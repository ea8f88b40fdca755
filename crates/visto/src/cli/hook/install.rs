//! `visto hook install` and `uninstall`

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use visto_client::AddAgent;
use visto_core::{authority::Caller, secret::sha256};
use visto_gate::CredentialKind;

use super::{
    credentials::Credentials,
    guard::MARGIN,
    host::Host,
    options::Asking,
    settings::{self, Settings},
};
use crate::{
    cli::{open_gate, output::Output},
    config::Config,
};

/// A missing, killed or crashed program would let the tool run. Exit code 2 blocks it in every host.
const OR_BLOCK: &str = "|| /bin/sh -c 'echo \"The call was not run, because the Visto hook is missing or has failed. \
    Tell the user, and do not work around it.\" >&2; exit 2'";

#[derive(Args)]
pub struct Place {
    /// The coding agent: claude-code, codex, gemini or cursor
    host: Host,
    /// The coding agent's settings file, such as a project's [default: your user settings]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl Place {
    /// Other settings may be for another gate, so each file has a key of its own.
    fn key_file(&self) -> Result<PathBuf> {
        let file = self.settings.as_deref().map(std::path::absolute).transpose()?;
        let of_file = file.map(|file| format!("-{}", &sha256(file.as_os_str().as_encoded_bytes())[..8]));
        let name = format!("visto/{}{}.key", self.host, of_file.unwrap_or_default());
        Ok(settings::folder("XDG_CONFIG_HOME", ".config")?.join(name))
    }
}

#[derive(Args)]
#[command(
    after_help = "If VISTO_URL and VISTO_TOKEN are set, the hook uses that gate and agent's key. Otherwise this \
    command adds an agent to the gate that the configuration file describes."
)]
pub struct Arguments {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    asking: Asking,
}

pub async fn install(Arguments { place, asking }: Arguments, config: Option<&Path>, output: Output) -> Result<()> {
    ensure!(cfg!(unix), "the hook's command needs a POSIX shell. On Windows, run the agent and this command in WSL");
    let (host, mut settings) = (place.host, Settings::read(place.host, place.settings.clone())?);
    if let Some(setting) = settings.obstacle() {
        bail!("`{setting}` in {} keeps every hook from running. Take it out first", settings.file.display());
    }
    let (key_file, mut lines) = (place.key_file()?, Vec::new());
    let credentials = match (Credentials::from_environment()?, config) {
        (None, Some(config)) => Some(from_gate(config, host, &asking, &key_file, &mut lines).await?),
        (given, _) => given,
    };
    if let Some(credentials) = &credentials {
        settings::replace(&key_file, &serde_json::to_string(credentials)?)?;
    }
    let key_file = key_file.exists().then_some(key_file);
    let timeout = asking.wait + MARGIN;
    let command = command(host, &asking, timeout, key_file.as_deref())?;
    settings.add(&command, timeout.try_into()?);
    settings.write()?;

    lines.push(format!("Added the hook to {}. It takes effect the next time {host} starts.", settings.file.display()));
    lines.push(match &key_file {
        Some(file) => format!("Its key and the gate's address are in {}.", file.display()),
        None => "It has no key, so it denies every call unless the agent starts with VISTO_URL and VISTO_TOKEN set. \
            To store one, run this again with them, or beside the gate's visto.toml."
            .into(),
    });
    lines.extend(last_step(host).map(String::from));
    output.print(&json!({ "settings": settings.file, "key_file": key_file, "command": command }), &lines.join("\n"))
}

pub fn uninstall(place: &Place, output: Output) -> Result<()> {
    let mut settings = Settings::read(place.host, place.settings.clone())?;
    ensure!(settings.remove(), "{} has no Visto hook", settings.file.display());
    settings.write()?;
    let key_file = place.key_file().ok().filter(|file| file.exists());
    let kept = key_file.as_ref().map(|file| format!(" Its key stays in {}, for the next install.", file.display()));
    let text = format!(
        "Took the hook out of {}.{} To revoke its key, run: visto agents remove NAME",
        settings.file.display(),
        kept.unwrap_or_default()
    );
    output.print(&json!({ "settings": settings.file, "key_file": key_file }), &text)
}

/// The stored key if this gate knows it, and otherwise that of a new agent.
async fn from_gate(
    config: &Path,
    host: Host,
    Asking { action, scope, .. }: &Asking,
    key_file: &Path,
    lines: &mut Vec<String>,
) -> Result<Credentials> {
    let (file, config) = (config.display(), Config::load(config)?);
    // With a scope, it may be a tenant's own action.
    let is_known = scope.is_some() || config.actions.contains_key(action);
    ensure!(
        is_known,
        "there is no action `{action}` in {file}. For the starting policy, run: visto hook policy >> {file}"
    );
    let (url, gate) = (config.public_url(), open_gate(config).await?);
    if let Ok(Credentials { key, .. }) = Credentials::from_file(key_file)
        && let Some(Caller::Agent(agent)) = gate.identify(&key, &[CredentialKind::Agent]).await?
        && agent.may_use(action)
    {
        return Ok(Credentials { url, key });
    }
    let operator = gate.operator();
    let taken = operator.agents().await?;
    let mut names =
        std::iter::once(host.to_string()).chain((2..=taken.len() + 1).map(|number| format!("{host}-{number}")));
    let name = names.find(|name| taken.iter().all(|agent| agent.name != *name)).context("no name is free")?;
    lines.push(format!("Added the agent `{name}`, which may propose only `{action}`."));
    let (actions, scopes) = (Some(vec![action.clone()]), scope.clone().map(|scope| vec![scope]));
    let key = operator.add_agent(AddAgent { name, actions, scopes, ..AddAgent::default() }).await?.key;
    Ok(Credentials { url, key })
}

fn command(host: Host, asking: &Asking, timeout: u64, key_file: Option<&Path>) -> Result<String> {
    let text = |path: &Path| path.to_str().map(String::from).with_context(|| format!("{path:?} is not UTF-8"));
    let flags = [
        ("action", Some(asking.action.clone())),
        ("wait", Some(asking.wait.to_string())),
        ("timeout", Some(timeout.to_string())),
        ("scope", asking.scope.clone()),
        ("requested-by", asking.requested_by.clone()),
        ("key-file", key_file.map(text).transpose()?),
    ];
    let flags: Vec<_> =
        flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag} {}", quoted(&value?)))).collect();
    Ok(format!("{} hook {host} {} {OR_BLOCK}", quoted(&text(&env::current_exe()?)?), flags.join(" ")))
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What the host itself asks before it runs a hook.
fn last_step(host: Host) -> Option<&'static str> {
    match host {
        Host::ClaudeCode => None,
        Host::Codex => Some("Codex skips a hook until you trust it. Start codex, and trust this one in /hooks."),
        Host::Gemini => Some("Gemini CLI runs hooks only in folders that you have trusted."),
        Host::Cursor => {
            Some("The hook has not been tried in Cursor. Check that a command such as `touch x` is asked about.")
        }
    }
}
