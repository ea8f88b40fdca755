//! An action: what the operator lets agents propose, and how content becomes a sealed revision.

mod expression;
mod field;
mod message;
mod rule;
mod schema;
mod template;
mod tool;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::{
    field::{Field, FieldType},
    message::{Destination, DestinationKind},
    rule::{BudgetQuery, RuleEffect, Ruling, Tally},
    tool::Tool,
};
use self::{
    message::{Send, SendSpec},
    rule::{Rule, RuleSpec},
    schema::Schema,
    template::{Escape, Template},
};
use crate::{
    Json, Period, Refusal,
    authority::{AUDIT, Person, Scope, check_name, check_permission},
    cards::{Escalation, Notify},
    id::FileId,
    json::{Object, object},
    quorum::Requirement,
    refusal::Flaws,
    revision::{FileInfo, Sealed},
    secret::Secret,
};

const MAX_APPROVALS: u32 = 20;

/// An action as the configuration spells it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActionSpec {
    permission: String,
    description: Option<String>,
    title: Option<String>,
    reference: Option<String>,
    link: Option<String>,
    key: Option<String>,
    scope: Option<String>,
    #[serde(default, deserialize_with = "Period::setting")]
    expires_in: Option<Period>,
    #[serde(default, deserialize_with = "Period::setting")]
    max_expires_in: Option<Period>,
    #[serde(default, deserialize_with = "Period::setting")]
    undo_window: Option<Period>,
    #[serde(default, deserialize_with = "Period::setting")]
    grace: Option<Period>,
    #[serde(default, deserialize_with = "Period::setting")]
    retain: Option<Period>,
    approvals: Option<u32>,
    allow_self_approval: Option<bool>,
    #[serde(default)]
    batch: bool,
    #[serde(default)]
    notify: Vec<String>,
    #[serde(default, deserialize_with = "Period::setting")]
    remind_after: Option<Period>,
    escalate: Option<Escalation>,
    fields: Option<IndexMap<String, Field>>,
    /// The path of a JSON Schema file, which the caller reads.
    pub schema: Option<String>,
    send: Option<SendSpec>,
    #[serde(default)]
    rules: Vec<RuleSpec>,
}

impl ActionSpec {
    /// Makes these the settings that all tools of an MCP destination share. See [`Action::for_tool`].
    pub fn for_tools_of(mut self, destination: &str) -> Result<Self, Mistake> {
        let own = [
            ("description", self.description.is_some()),
            ("fields", self.fields.is_some()),
            ("schema", self.schema.is_some()),
            ("send", self.send.is_some()),
        ];
        for (key, is_set) in own {
            Mistake::unless(
                !is_set,
                &[key],
                "comes from each tool. To set it for one, declare an action that calls it",
            )?;
        }
        self.send = Some(SendSpec::any_tool_of(destination));
        Ok(self)
    }
}

/// A mistake in the configuration. `path` leads from the action's table to the key.
#[derive(Debug, Clone, PartialEq)]
pub struct Mistake {
    pub path: Vec<String>,
    pub problem: String,
}

impl Mistake {
    fn at(path: &[&str]) -> impl Fn(String) -> Self + use<> {
        let path: Vec<_> = path.iter().map(|key| key.to_string()).collect();
        move |problem| Self { path: path.clone(), problem }
    }

    fn unless(holds: bool, path: &[&str], problem: impl Into<String>) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::at(path)(problem.into())) }
    }

    fn under(mut self, path: &[&str]) -> Self {
        self.path.splice(..0, path.iter().map(|key| key.to_string()));
        self
    }
}

/// What an action's content may hold.
#[derive(Debug, Clone)]
enum Shape {
    Any,
    Fields(IndexMap<String, Field>),
    Schema(Arc<Schema>),
}

impl Shape {
    fn field(&self, name: &str) -> Option<&Field> {
        if let Self::Fields(fields) = self { fields.get(name) } else { None }
    }

    fn declared(&self) -> Option<Vec<&str>> {
        match self {
            Self::Any => None,
            Self::Fields(fields) => Some(fields.keys().map(String::as_str).collect()),
            Self::Schema(schema) => schema.declared(),
        }
    }

    fn check_declared(&self, name: &str) -> Result<(), String> {
        match self.declared() {
            Some(declared) if !declared.contains(&name) => Err(format!(
                "names `{name}`, which is not a declared field. Declare it, or use one of: {}",
                declared.join(", ")
            )),
            _ => Ok(()),
        }
    }

    /// Notes what is wrong, and gives the required fields that are absent, null or blank.
    fn check(&self, content: &Object, flaws: &mut Flaws) -> Vec<String> {
        match self {
            Self::Any => Vec::new(),
            Self::Fields(fields) => field::check_content(fields, content, flaws),
            Self::Schema(schema) => schema.check(content, flaws),
        }
    }
}

/// Content, with what templates and rules need to read it.
#[derive(Clone, Copy)]
struct Values<'a> {
    shape: &'a Shape,
    content: &'a Object,
    files: &'a [FileInfo],
}

impl Values<'_> {
    /// A field as templates and rules see it: a decimal string is a number, and a file is its description.
    fn operand(&self, name: &str) -> Option<Json> {
        let value = self.content.get(name).filter(|value| **value != Json::Null)?;
        match self.shape.field(name) {
            Some(_) if value.is_blank() => None,
            Some(field) => field.operand(value, self.files),
            None => Some(value.clone()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Action {
    pub name: String,
    pub description: String,
    pub permission: String,
    pub expires_in: Period,
    pub max_expires_in: Period,
    pub undo_window: Period,
    pub grace: Period,
    /// How long a closed request is kept whole. Absent, for good.
    pub retain: Option<Period>,
    pub approvals: u32,
    pub allow_self_approval: bool,
    /// Whether the inbox offers several of its requests on one page.
    pub batch: bool,
    pub notify: Notify,
    shape: Shape,
    title: Option<Template>,
    /// For want of a `title`.
    plain_title: String,
    reference: Option<Template>,
    link: Option<Template>,
    key: Option<Template>,
    scope: Option<Template>,
    send: Option<Send>,
    rules: Vec<Rule>,
}

impl Action {
    pub fn compile(
        name: &str,
        spec: ActionSpec,
        schema: Option<serde_json::Value>,
        destinations: &[Destination],
    ) -> Result<Self, Mistake> {
        check_identifier(name).map_err(Mistake::at(&[]))?;
        check_deciding_permission(&spec.permission).map_err(Mistake::at(&["permission"]))?;
        let shape = match (spec.fields, schema) {
            (Some(_), Some(_)) => {
                return Err(Mistake::at(&["schema"])("cannot stand beside `fields`. Keep one".into()));
            }
            (Some(fields), None) => {
                fields
                    .iter()
                    .try_for_each(|(name, field)| field.check_options().map_err(Mistake::at(&["fields", name])))?;
                Shape::Fields(fields)
            }
            (None, Some(schema)) => Shape::Schema(Arc::new(Schema::compile(schema).map_err(Mistake::at(&["schema"]))?)),
            (None, None) => Shape::Any,
        };
        let template = |key: &str, source: Option<String>, escape: Escape| {
            source.map(|source| Template::compile(&source, escape, &shape).map_err(Mistake::at(&[key]))).transpose()
        };
        let send = spec.send.map(|send| Send::compile(send, &shape, destinations));
        let max_expires_in = spec.max_expires_in.unwrap_or(Period::days(30).max(spec.expires_in.unwrap_or_default()));
        let action = Self {
            name: name.into(),
            plain_title: spec.description.clone().filter(|text| !text.is_empty()).unwrap_or_else(|| name.into()),
            description: spec.description.unwrap_or_default(),
            permission: spec.permission,
            expires_in: spec.expires_in.unwrap_or(Period::hours(24).min(max_expires_in)),
            max_expires_in,
            undo_window: spec.undo_window.unwrap_or_default(),
            grace: spec.grace.unwrap_or_default(),
            retain: spec.retain,
            approvals: check_approvals(spec.approvals)?,
            allow_self_approval: spec.allow_self_approval.unwrap_or(true),
            batch: spec.batch,
            notify: Notify { channels: spec.notify, remind_after: spec.remind_after, escalate: spec.escalate },
            title: template("title", spec.title, Escape::None)?,
            reference: template("reference", spec.reference, Escape::None)?,
            link: template("link", spec.link, Escape::Link)?,
            key: template("key", spec.key, Escape::None)?,
            scope: template("scope", spec.scope, Escape::Segment)?,
            send: send.transpose().map_err(|mistake| mistake.under(&["send"]))?,
            rules: Rule::compile_all(name, spec.rules, &shape)?,
            shape,
        };
        action.check_settings()?;
        action.check_notify()?;
        Ok(action)
    }

    fn check_settings(&self) -> Result<(), Mistake> {
        let fits = Period::ZERO < self.expires_in && self.expires_in <= self.max_expires_in;
        Mistake::unless(fits, &["expires_in"], "must be more than zero and at most `max_expires_in`")?;
        let undo_fits = self.undo_window.0 < self.max_expires_in.0 + self.grace.0;
        Mistake::unless(
            undo_fits,
            &["undo_window"],
            "outlasts `max_expires_in`, so nothing could be approved. Shorten it",
        )?;
        let is_web =
            |link: &Template| ["http://", "https://", "{{"].iter().any(|start| link.source().starts_with(start));
        Mistake::unless(self.link.as_ref().is_none_or(is_web), &["link"], "must start with http:// or https://")?;
        if let Some(fixed) = self.scope.as_ref().filter(|scope| scope.variables().is_empty()) {
            fixed.source().parse::<Scope>().map_err(Mistake::at(&["scope"]))?;
        }
        Ok(())
    }

    fn check_notify(&self) -> Result<(), Mistake> {
        let in_time = |after: Period, path: &[&str]| {
            let fits = Period::ZERO < after && after < self.max_expires_in;
            Mistake::unless(fits, path, "must be more than zero and less than `max_expires_in`")
        };
        if let Some(after) = self.notify.remind_after {
            in_time(after, &["remind_after"])?;
            Mistake::unless(!self.notify.channels.is_empty(), &["remind_after"], "has nobody to remind. Add `notify`")?;
        }
        if let Some(Escalation { after, notify }) = &self.notify.escalate {
            in_time(*after, &["escalate", "after"])?;
            Mistake::unless(!notify.is_empty(), &["escalate", "notify"], "must name at least one channel")?;
        }
        Ok(())
    }

    /// A JSON Schema of the content, fit for a model's tool.
    pub fn json_schema(&self) -> Json {
        match &self.shape {
            Shape::Any => object([("type", Json::String("object".into()))]),
            Shape::Fields(fields) => field::json_schema(fields),
            Shape::Schema(schema) => schema.document(),
        }
    }

    /// Every permission that this action can call for.
    pub fn permissions(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.permission.as_str()).chain(self.rules.iter().filter_map(Rule::permission))
    }

    /// Whether this person could see any of its requests.
    pub fn concerns(&self, person: &Person) -> bool {
        self.permissions()
            .chain([AUDIT])
            .any(|permission| person.grants.iter().any(|grant| grant.permission == permission))
    }

    /// Takes out the rules that approve, so that a person is always asked, and gives their names.
    pub fn remove_approving_rules(&mut self) -> Vec<String> {
        self.rules.extract_if(.., |rule| rule.then == RuleEffect::Approve).map(|rule| rule.name).collect()
    }

    /// The name of its destination. None where the agent's own code acts.
    pub fn destination(&self) -> Option<&str> {
        self.send.as_ref().map(|send| send.destination.name.as_str())
    }

    pub fn is_file(&self, name: &str) -> bool {
        self.shape.field(name).is_some_and(|field| field.kind == FieldType::File)
    }

    /// The uploads that this content names, for the gate to look up.
    pub fn files_in(&self, content: &Object) -> Vec<FileId> {
        let values = content.iter().filter(|(name, _)| self.is_file(name)).flat_map(|(_, value)| value.items());
        let ids: indexmap::IndexSet<_> = values.filter_map(|value| FileId::parse(value.as_str()?)).collect();
        ids.into_iter().take(field::MAX_FILES + 1).collect()
    }

    /// The budgets that this content could draw on, for the gate to add up.
    pub fn budgets_for(&self, content: &Object) -> Vec<BudgetQuery> {
        let values = Values { shape: &self.shape, content, files: &[] };
        self.rules.iter().filter_map(|rule| rule.budget_for(values)).collect()
    }

    /// The key and the scope, where the action sets them and not the agent.
    pub fn key_and_scope(&self, content: &Object) -> Result<(Option<String>, Option<Scope>), Refusal> {
        let mut flaws = Flaws::default();
        let missing = self.shape.check(content, &mut flaws);
        let values = Values { shape: &self.shape, content, files: &[] };
        let mut render = |part: &str, template: &Option<Template>| {
            let template = template.as_ref()?;
            if let Some(name) = template.variables().iter().find(|name| missing.contains(name)) {
                flaws.add(format!("content.{name}"), format!("is needed even in a draft, for the request's {part}"));
                return None;
            }
            let text = template.render(part, values, &mut flaws)?;
            let checked = if part == "scope" { text.parse::<Scope>().map(drop) } else { check_name(&text) };
            checked.map_err(|problem| template.blame(part, &problem, &mut flaws)).ok().map(|()| text)
        };
        let (key, scope) = (render("key", &self.key), render("scope", &self.scope));
        flaws.check()?;
        Ok((key, scope.and_then(|scope| scope.parse().ok())))
    }

    /// Whether the action, not the agent, sets the key or the scope from the content.
    pub(crate) fn derives_key_or_scope(&self) -> bool {
        self.key.iter().chain(&self.scope).any(|template| !template.variables().is_empty())
    }

    /// Completes `sealed`, which holds the content and what the request itself contributes, and applies the rules.
    pub fn prepare(
        &self,
        sealed: &mut Sealed,
        narrowed_to: Option<&str>,
        facts: &Facts<'_>,
    ) -> Result<Ruling, Refusal> {
        let mut flaws = Flaws::default();
        let content = sealed.content.as_object().ok_or_else(|| Refusal::invalid("content", "must be a JSON object"))?;
        sealed.missing = self.shape.check(content, &mut flaws);
        if let Shape::Fields(fields) = &self.shape {
            sealed.files = field::resolve_files(fields, content, facts.files, &mut flaws);
        }
        flaws.check()?;

        let values = Values { shape: &self.shape, content, files: &sealed.files };
        let is_draft = !sealed.missing.is_empty();
        let mut render = |part: &str, template: &Option<Template>| {
            let template = template.as_ref()?;
            if !is_draft {
                return template.render(part, values, &mut flaws);
            }
            // A draft shows what it can: its title with gaps, and a reference or link only once that is whole.
            let has_gaps = template.variables().iter().any(|name| sealed.missing.contains(name));
            template.render(part, values, &mut Flaws::default()).filter(|_| part == "title" || !has_gaps)
        };
        sealed.title = render("title", &self.title).unwrap_or_else(|| self.plain_title.clone());
        sealed.reference = render("reference", &self.reference);
        sealed.link = render("link", &self.link).filter(|link| field::is_web_url(link));
        sealed.message =
            self.send.as_ref().filter(|_| !is_draft).and_then(|send| send.render(values, &sealed.salt, &mut flaws));
        flaws.check()?;

        sealed.action.clone_from(&self.name);
        sealed.fields = match &self.shape {
            Shape::Any => Vec::new(),
            Shape::Fields(fields) => fields.iter().map(|(name, field)| field.look(name)).collect(),
            Shape::Schema(schema) => schema.looks(),
        };
        sealed.destination = self.send.as_ref().map(|send| send.destination.pin(facts.secret));
        (sealed.grace, sealed.undo_window) = (self.grace, self.undo_window);
        let permissions = std::iter::once(self.permission.as_str()).chain(narrowed_to).map(String::from).collect();
        sealed.needs = vec![Requirement { permissions, approvals: self.approvals }];
        let rules = if is_draft { &[] } else { self.rules.as_slice() };
        Ok(rule::apply(rules, values, facts, &mut sealed.needs, &mut sealed.rules))
    }
}

/// What sealing needs to know beyond the content.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    pub secret: &'a Secret,
    /// The agent's own uploads among [`Action::files_in`].
    pub files: &'a [FileInfo],
    /// One for each of [`Action::budgets_for`].
    pub tallies: &'a [Tally],
    /// Once a person has asked for changes, no rule approves.
    pub changes_were_requested: bool,
}

/// Checks the name of an action, destination or agent.
pub fn check_identifier(name: &str) -> Result<(), String> {
    let valid = (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if valid { Ok(()) } else { Err("needs a name of 1 to 64 letters, digits, `_`, `-` or `.`".into()) }
}

fn check_deciding_permission(permission: &str) -> Result<(), String> {
    if permission == AUDIT {
        return Err(format!("cannot be `{AUDIT}`, which reads and decides nothing. Choose another name"));
    }
    check_permission(permission)
}

fn check_approvals(approvals: Option<u32>) -> Result<u32, Mistake> {
    let approvals = approvals.unwrap_or(1);
    let problem = format!("must be from 1 to {MAX_APPROVALS}. To send without asking, write a rule that approves");
    Mistake::unless((1..=MAX_APPROVALS).contains(&approvals), &["approvals"], problem).map(|()| approvals)
}
