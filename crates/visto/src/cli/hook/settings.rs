//! A host's settings file, in which only our own hook is ever changed.

use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use visto_core::{Json, json::object};

use super::host::Host;

/// Cursor's commands and MCP tools have events of their own, and would otherwise be asked about twice.
const CURSORS_FILE_TOOLS: &str = "^(Read|Grep|Write|Edit|StrReplace|Delete)$";

pub struct Settings {
    pub file: PathBuf,
    host: Host,
    all: Json,
}

/// The folder that a variable names, or else the one at this place in the home folder.
pub fn folder(variable: &str, at_home: &str) -> Result<PathBuf> {
    let named = env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(env::home_dir()?.join(at_home))).context("cannot find the home folder")?;
    Ok(std::path::absolute(folder)?)
}

/// Replaces the file in one step, through a link if it is one. A new file is its owner's alone.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let write = || {
        let file = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
        let folder = file.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(old) = fs::metadata(&file) {
            new.as_file().set_permissions(old.permissions())?;
        }
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        anyhow::Ok(new.persist(&file).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

impl Settings {
    /// Without a file, those of the user.
    pub fn read(host: Host, file: Option<PathBuf>) -> Result<Self> {
        let file = match (file, host) {
            (Some(file), _) => file,
            (None, Host::ClaudeCode) => folder("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"),
            (None, Host::Codex) => folder("CODEX_HOME", ".codex")?.join("hooks.json"),
            (None, Host::Gemini) => folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            (None, Host::Cursor) => folder("HOME", "")?.join(".cursor/hooks.json"),
        };
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.with_context(|| format!("cannot read {}", file.display()))?,
        };
        let is_empty = text.trim_start_matches('\u{feff}').trim().is_empty();
        let all = Json::parse(if is_empty { b"{}" } else { text.as_bytes() }).with_context(|| {
            format!("{} is left as it is. Fix its JSON, or remove its comments, which would be lost", file.display())
        })?;
        let hooks = all.get("hooks");
        let is_list = |event: &&str| matches!(hooks.and_then(|all| all.get(event)), None | Some(Json::Array(_)));
        if all.as_object().is_none()
            || hooks.is_some_and(|hooks| hooks.as_object().is_none())
            || !host.events().iter().all(is_list)
        {
            bail!("{} is left as it is, since it does not have the form of {host}'s settings", file.display());
        }
        Ok(Self { file, host, all })
    }

    /// The setting that keeps any hook from running, if there is one.
    pub fn obstacle(&self) -> Option<&'static str> {
        let is = |pointer: &str, value: bool| self.all.pointer(pointer) == Some(&Json::Bool(value));
        let found = [
            ("disableAllHooks", is("/disableAllHooks", true)),
            ("hooksConfig.enabled", is("/hooksConfig/enabled", false)),
        ];
        found.into_iter().find(|(_, is_set)| *is_set).map(|(name, _)| name)
    }

    /// Adds the hook, in the place of an earlier one. `timeout` is in seconds.
    pub fn add(&mut self, command: &str, timeout: u32) {
        let host = self.host;
        if let Some(all) = self.all.as_object_mut().filter(|_| host == Host::Cursor) {
            all.entry("version".into()).or_insert(1.into());
        }
        for event in host.events() {
            let Some(list) = self.list(event) else { continue };
            let at = take_ours(list, host).unwrap_or(list.len()).min(list.len());
            list.insert(at, entry(host, event, command, timeout));
        }
    }

    /// Whether it was there.
    pub fn remove(&mut self) -> bool {
        let (host, mut was_there) = (self.host, false);
        for event in host.events() {
            let Some(list) = self.list(event) else { continue };
            was_there |= take_ours(list, host).is_some();
            if list.is_empty() {
                self.all.get_mut("hooks").and_then(Json::as_object_mut).map(|hooks| hooks.shift_remove(*event));
            }
        }
        was_there
    }

    pub fn write(&self) -> Result<()> {
        replace(&self.file, &(serde_json::to_string_pretty(&self.all)? + "\n"))
    }

    fn list(&mut self, event: &str) -> Option<&mut Vec<Json>> {
        let hooks = self.all.as_object_mut()?.entry("hooks".into()).or_insert(object([])).as_object_mut()?;
        if let Json::Array(list) = hooks.entry(event.into()).or_insert(Json::Array(Vec::new())) {
            Some(list)
        } else {
            None
        }
    }
}

/// Each host that can be told to block when a hook fails is told so.
fn entry(host: Host, event: &str, command: &str, timeout: u32) -> Json {
    let (kind, command) = (("type", Json::from("command")), ("command", Json::from(command)));
    let hook = match host {
        Host::ClaudeCode | Host::Codex => {
            object([kind, command, ("timeout", timeout.into()), ("onFailure", "block".into())])
        }
        Host::Gemini => object([("name", "visto".into()), kind, command, ("timeout", (timeout * 1000).into())]),
        Host::Cursor => {
            let mut hook = object([command, ("timeout", timeout.into()), ("failClosed", Json::Bool(true))]);
            if let Some(hook) = hook.as_object_mut().filter(|_| event == "preToolUse") {
                hook.insert("matcher".into(), CURSORS_FILE_TOOLS.into());
            }
            return hook;
        }
    };
    object([("matcher", "*".into()), ("hooks", Json::Array(vec![hook]))])
}

/// Takes our hooks out of an event's list, with any group that they leave empty, and gives the place of the first.
fn take_ours(list: &mut Vec<Json>, host: Host) -> Option<usize> {
    let is_ours = |hook: &Json| {
        let command = hook.get("command").and_then(Json::as_str).unwrap_or("");
        command.contains(&format!(" hook {host}")) && command.to_lowercase().contains("visto")
    };
    let has_ours =
        |entry: &Json| is_ours(entry) || entry.get("hooks").is_some_and(|all| all.items().iter().any(is_ours));
    let first = list.iter().position(has_ours);
    list.retain_mut(|entry| match (has_ours(entry), entry.get_mut("hooks")) {
        (true, Some(Json::Array(hooks))) => {
            hooks.retain(|hook| !is_ours(hook));
            !hooks.is_empty()
        }
        (is_concerned, _) => !is_concerned,
    });
    first
}
