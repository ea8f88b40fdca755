//! A tenant's settings as the panels of its page, and what a panel's form makes of them.

use visto_client as wire;
use visto_core::{
    Code, Json, Refusal,
    json::{Object, object},
    secret::sha256,
    words,
};
use visto_gate::view;

use crate::{inbox::form::Form, input::content};

words! {
    pub enum Group {
        Vars = "vars",
        Destinations = "destinations",
        Channels = "channels",
        Actions = "actions",
    }
}

/// The boxes that a table of each type has even while it lacks their keys. Any other key is added as JSON.
const USUAL: [(&str, &[&str]); 7] = [
    ("http", &["url", "headers.Authorization"]),
    ("mcp", &["url", "headers.Authorization"]),
    ("smtp", &["url", "from"]),
    ("email", &["url", "from"]),
    ("slack", &["bot_token", "signing_secret", "channel"]),
    ("telegram", &["bot_token", "chat"]),
    ("webhook", &["url", "secret"]),
];

/// The settings as they are shown, beside what the file leaves to tenants.
pub struct Settings {
    label: Option<String>,
    own: Json,
    file: Json,
}

/// The label with the vars, or one destination, channel or action.
pub struct Part {
    pub group: Group,
    pub name: String,
    pub kind: String,
    /// False for a `per_tenant` table that is yet to be filled in.
    pub is_set: bool,
    pub boxes: Vec<Entry>,
    pub json: String,
    /// Stands for what the page showed, so that saving it does not undo a colleague's change unseen.
    pub seen: String,
}

pub struct Entry {
    /// A key, or two with a dot between them.
    pub key: String,
    pub text: String,
    pub default: String,
    /// Otherwise it is typed as JSON.
    is_text: bool,
}

impl Entry {
    fn new(key: String, value: Option<&Json>, default: Option<&Json>) -> Self {
        let is_text = default.or(value).is_none_or(|value| value.as_str().is_some());
        let [text, default] = [value, default].map(|value| value.map(Json::to_text).unwrap_or_default());
        Self { key, text, default, is_text }
    }

    pub fn field(&self) -> String {
        format!("key.{}", self.key)
    }

    /// Puts what was typed in its box into the table. An empty box takes the key out.
    fn apply(&self, form: &Form, table: &mut Object) {
        // A box that is as it was shown keeps its value exactly, even an empty one or one of several lines.
        let Some(typed) = form.all(&self.field()).next().filter(|typed| *typed != self.text.replace(['\r', '\n'], ""))
        else {
            return;
        };
        let value = Some(typed.trim())
            .filter(|typed| !typed.is_empty())
            .map(|typed| Json::parse(typed.as_bytes()).ok().filter(|_| !self.is_text).unwrap_or_else(|| typed.into()));
        let (table, key) = match self.key.split_once('.') {
            Some((outer, key)) => (table.entry(outer.into()).or_insert(object([])).as_object_mut(), key),
            None => (Some(table), self.key.as_str()),
        };
        match (table, value) {
            (Some(table), Some(value)) => drop(table.insert(key.into(), value)),
            (Some(table), None) => drop(table.shift_remove(key)),
            (None, _) => {}
        }
    }
}

impl Part {
    pub fn id(&self) -> String {
        format!("{}-{}", self.group, self.name)
    }

    pub fn can_be_tried(&self) -> bool {
        self.is_set && matches!(self.group, Group::Destinations | Group::Channels)
    }
}

fn members(table: Option<&Json>) -> impl Iterator<Item = (&String, &Json)> {
    table.and_then(Json::as_object).into_iter().flatten()
}

/// The values that fit a box, down to those of an inner table such as `headers`.
fn leaves(table: Option<&Json>) -> Vec<(String, &Json)> {
    let inner = members(table)
        .flat_map(|(outer, inner)| members(Some(inner)).map(move |(key, value)| (format!("{outer}.{key}"), value)));
    let all = members(table).filter(|(key, _)| *key != "type").map(|(key, value)| (key.clone(), value)).chain(inner);
    all.filter(|(_, value)| matches!(value, Json::String(_) | Json::Number(_) | Json::Bool(_))).collect()
}

impl Settings {
    pub fn new(tenant: &wire::Tenant, file: Json) -> Result<Self, Refusal> {
        let own = object([
            ("vars", content(&tenant.vars)?),
            ("destinations", content(&tenant.destinations)?),
            ("channels", content(&tenant.channels)?),
            ("actions", content(&tenant.actions)?),
        ]);
        Ok(Self { label: tenant.label.clone(), own, file })
    }

    pub fn parts(&self) -> Vec<Part> {
        let mut parts = vec![self.part(Group::Vars, "")];
        for group in [Group::Destinations, Group::Channels, Group::Actions] {
            let (file, own) = (self.file.get(group.as_str()), self.own.get(group.as_str()));
            let own = members(own).filter(|(name, _)| file.is_none_or(|file| file.get(name).is_none()));
            parts.extend(members(file).chain(own).map(|(name, _)| self.part(group, name)));
        }
        parts
    }

    pub fn part(&self, group: Group, name: &str) -> Part {
        let [own, file] = [&self.own, &self.file].map(|all| {
            all.get(group.as_str()).and_then(|all| if group == Group::Vars { Some(all) } else { all.get(name) })
        });
        let kind = file.or(own).and_then(|table| table.get("type")?.as_str()).unwrap_or("").to_lowercase();
        let boxes = match group {
            Group::Vars => {
                let declared = members(file)
                    .map(|(key, default)| Entry::new(key.clone(), own.and_then(|own| own.get(key)), Some(default)));
                let stray = members(own).filter(|(key, _)| file.is_none_or(|file| file.get(key).is_none()));
                declared.chain(stray.map(|(key, value)| Entry::new(key.clone(), Some(value), None))).collect()
            }
            Group::Actions => Vec::new(),
            Group::Destinations | Group::Channels => {
                let (set, fixed) = (leaves(own), leaves(file));
                let usual = USUAL.iter().filter(|(usual, _)| *usual == kind).flat_map(|(_, keys)| keys.iter());
                let lacking =
                    usual.filter(|key| set.iter().chain(&fixed).all(|(set, _)| !set.eq_ignore_ascii_case(key)));
                let lacking = lacking.map(|key| Entry::new(key.to_string(), None, None));
                set.iter().map(|(key, value)| Entry::new(key.clone(), Some(value), None)).chain(lacking).collect()
            }
        };
        let json = own.and_then(|own| serde_json::to_string_pretty(own).ok()).unwrap_or_else(|| "{}".into());
        let label = self.label.as_deref().filter(|_| group == Group::Vars).unwrap_or("");
        let seen = sha256(format!("{label}\n{json}").as_bytes());
        Part { group, name: name.into(), kind, is_set: own.is_some(), boxes, json, seen }
    }

    /// The settings with the one part as the form has it.
    pub fn after(mut self, form: &Form) -> Result<wire::TenantSettings, Refusal> {
        let (part, verb) = (self.part(form.parsed("group")?, form.get("name").trim()), form.get("do"));
        match verb {
            "add" if part.is_set => return Err(Refusal::new(Code::KeyConflict, "")),
            "save" | "save-json" if form.get("seen") != part.seen => return Err(Refusal::new(Code::WrongState, "")),
            _ => {}
        }
        let malformed = || Refusal::new(Code::Malformed, "");
        let tables = self.own.get_mut(part.group.as_str()).and_then(Json::as_object_mut).ok_or_else(malformed)?;
        match verb {
            "save" if part.group == Group::Vars => {
                part.boxes.iter().for_each(|entry| entry.apply(form, tables));
                self.label = form.typed("label").map(|label| label.trim().into());
            }
            "save" => {
                let table = tables.entry(part.name).or_insert(object([])).as_object_mut().ok_or_else(malformed)?;
                part.boxes.iter().for_each(|entry| entry.apply(form, table));
            }
            "add" | "save-json" => {
                let table = Json::parse(form.get("json").as_bytes());
                tables.insert(part.name, table.map_err(|refusal| Refusal { code: Code::Invalid, ..refusal })?);
            }
            "remove" => drop(tables.shift_remove(&part.name)),
            _ => return Err(malformed()),
        }
        let [vars, destinations, channels, actions] =
            ["vars", "destinations", "channels", "actions"].map(|group| self.own.get(group).map(view::json));
        Ok(wire::TenantSettings { label: self.label, vars, destinations, channels, actions, ..Default::default() })
    }
}
