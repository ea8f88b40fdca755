//! An action: what the operator lets agents propose, and how content becomes a sealed revision.

mod arrival;
mod budget;
mod condition;
mod expression;
mod facts;
mod field;
mod given;
mod hindsight;
mod key;
mod message;
mod mistake;
mod proxied;
mod reach;
mod rule;
mod schema;
mod shape;
mod source;
mod spec;
mod standing;
mod template;
mod tenancy;
mod tool;
mod tool_name;
mod vars;

use std::sync::Arc;

pub use self::{
    arrival::ArrivedWhen,
    budget::{Adoption, Budget, BudgetQuery, BudgetRecord, Draw, FormerBudget, Spending, Tally},
    condition::Condition,
    field::Field,
    hindsight::{Features, Unfit},
    message::{Destination, DestinationKind, is_reserved_header},
    mistake::{Mistake, check_identifier},
    proxied::ReadCall,
    rule::Ruling,
    schema::modernised,
    spec::ActionSpec,
    template::template_weight,
    tool::Tool,
    tool_name::{action_name, tool_names},
    vars::Vars,
};
use self::{
    key::Key,
    message::Send,
    reach::ScopePattern,
    rule::Rule,
    shape::{Asker, Content, Given, Shape, Values},
    source::Source,
    template::Template,
};
use crate::{
    Json, Period, Refusal, Timestamp,
    authority::{Scope, check_name},
    id::FileId,
    json::{Object, object},
    notify::Notify,
    quorum::Requirement,
    refusal::Flaws,
    revision::{FieldType, FileInfo, HttpMessage, Message, RuleEffect, Sealed},
    secret::Secret,
    standing::Terms,
    tenant::Tenancy,
    weight,
};

/// The weight of content up to which a rule reads its shell text and paths in no time.
const QUICKLY_PARSED: usize = 2 << 10;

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
    pub allow_delegation: bool,
    pub passkey: bool,
    pub standing: Option<Terms>,
    /// Whether the inbox offers several of its requests on one page.
    pub batch: bool,
    pub notify: Notify,
    /// Set in the copy that is in force for a tenant.
    pub tenancy: Option<Tenancy>,
    tenant_scope: Option<Scope>,
    /// Why no revision can be sealed under this copy. It continues a sentence that starts with the scope.
    pub unusable: Option<String>,
    shape: Shape,
    title: Option<Template>,
    /// For want of a `title`.
    plain_title: String,
    reference: Option<Template>,
    link: Option<Template>,
    key: Option<Template>,
    scope: Option<Template>,
    scope_pattern: ScopePattern,
    sources: Arc<[Source]>,
    send: Option<Send>,
    /// See [`Self::play`].
    played: Option<Arc<HttpMessage>>,
    rules: Vec<Rule>,
}

impl Action {
    /// A JSON Schema of the content, fit for a model's tool.
    pub fn json_schema(&self) -> Json {
        match &self.shape.content {
            Content::Any => object([("type", Json::String("object".into()))]),
            Content::Fields(fields) => field::json_schema(fields),
            Content::Schema(schema) => schema.document(),
        }
    }

    /// Whether checking this content may take milliseconds, even if it is small.
    pub fn is_slow_for(&self, content: &Json) -> bool {
        matches!(&self.shape.content, Content::Schema(schema) if schema.is_slow_for(content))
            || (self.rules.iter().any(|rule| rule.when.parses_text()) && weight::of(content) > QUICKLY_PARSED)
    }

    /// Every permission that this action can call for.
    pub fn permissions(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.permission.as_str()).chain(self.rules.iter().filter_map(Rule::permission))
    }

    /// This action under values that [`Vars::with`] gave. Nothing is compiled again.
    pub fn with_vars(&self, vars: &Vars) -> Self {
        let mut action = self.clone();
        action.shape.vars = vars.clone();
        action
    }

    /// Takes out the rules that approve, so that a person is always asked, and gives their names.
    pub fn remove_approving_rules(&mut self) -> Vec<String> {
        self.rules.extract_if(.., |rule| rule.then == RuleEffect::Approve).map(|rule| rule.name).collect()
    }

    /// Whether it, or one of its rules, can call for passkeys.
    pub fn may_need_passkey(&self) -> bool {
        self.passkey || self.rules.iter().any(|rule| rule.passkey)
    }

    /// For a rehearsal, whose people approve with tokens.
    pub fn waive_passkeys(&mut self) {
        self.passkey = false;
        self.rules.iter_mut().for_each(|rule| rule.passkey = false);
    }

    /// The name of its destination. None where the agent's own code acts.
    pub fn destination(&self) -> Option<&str> {
        self.send.as_ref().map(|send| send.destination.name.as_str())
    }

    /// Whether a proposal's own title counts.
    pub fn takes_title(&self) -> bool {
        self.title.is_none()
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

    pub fn budgets(&self) -> impl Iterator<Item = &Budget> {
        self.rules.iter().filter_map(|rule| rule.budget.as_ref())
    }

    /// The key and the scope, where the action sets them and not the agent.
    pub fn key_and_scope(&self, content: &Object) -> Result<(Option<String>, Option<Scope>), Refusal> {
        let mut flaws = Flaws::default();
        let missing = self.shape.check(content, &mut flaws);
        let values = Values::of(&self.shape, content);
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

    /// Completes `sealed`, which holds the content, the facts and what the request itself contributes, and applies
    /// the rules.
    pub fn prepare(
        &self,
        sealed: &mut Sealed,
        narrowed_to: Option<&str>,
        circumstances: &Circumstances<'_>,
    ) -> Result<Ruling, Refusal> {
        let mut flaws = Flaws::default();
        let content = sealed.content.as_object().ok_or_else(|| Refusal::invalid("content", "must be a JSON object"))?;
        sealed.missing = self.shape.check(content, &mut flaws);
        // A proxied call is there already, with its files.
        let came = sealed.message.take();
        let call = if let Some(Message::Http(call)) = &came { Some(call) } else { None };
        if let (Content::Fields(fields), None) = (&self.shape.content, call) {
            sealed.files = field::resolve_files(fields, content, circumstances.files, &mut flaws);
        }
        flaws.check()?;

        let asker = circumstances.asker(sealed.scope.as_ref(), call);
        let key = Key::new(&sealed.request, sealed.revision, &sealed.content, circumstances.secret);
        let values =
            Values { shape: &self.shape, content, files: &sealed.files, key: None, asker, facts: &sealed.facts };
        let is_draft = !sealed.missing.is_empty();
        let mut render = |part: &str, template: &Option<Template>| {
            let template = template.as_ref()?;
            // A program cannot reword its call to suit a template, so the call goes without that part.
            if !is_draft && call.is_some() {
                return template.render(part, values, &mut Flaws::default());
            }
            if !is_draft {
                return template.render(part, values, &mut flaws);
            }
            // A draft shows what it can: its title with gaps, and a reference or link only once that is whole.
            let has_gaps = template.given().contains(&Given::Facts)
                || template.variables().iter().any(|name| sealed.missing.contains(name));
            template.render(part, values, &mut Flaws::default()).filter(|_| part == "title" || !has_gaps)
        };
        sealed.title_by_agent &= self.takes_title();
        if !sealed.title_by_agent {
            sealed.title = render("title", &self.title).unwrap_or_else(|| self.title_of(call));
        }
        sealed.reference = render("reference", &self.reference);
        sealed.link = render("link", &self.link).filter(|link| field::is_web_url(link));
        sealed.message = self
            .send
            .as_ref()
            .filter(|_| !is_draft)
            .and_then(|send| send.render(Values { key: Some(&key), ..values }, &sealed.salt, &mut flaws));
        sealed.idempotency_key = key.if_read();
        flaws.check()?;

        sealed.action.clone_from(&self.name);
        sealed.fields = match &self.shape.content {
            Content::Any => Vec::new(),
            Content::Fields(fields) => fields.iter().map(|(name, field)| field.look(name)).collect(),
            Content::Schema(schema) => schema.looks(),
        };
        sealed.destination = self.send.as_ref().map(|send| send.destination.pin(circumstances.secret));
        (sealed.grace, sealed.undo_window) = (self.grace, self.undo_window);
        let permissions = std::iter::once(self.permission.as_str()).chain(narrowed_to).map(String::from).collect();
        sealed.needs = vec![Requirement { passkey: self.passkey, ..Requirement::new(permissions, self.approvals) }];
        let rules = if is_draft { &[] } else { self.rules.as_slice() };
        let ruling = rule::apply(rules, values, circumstances, &mut sealed.needs, &mut sealed.rules);
        if came.is_some() {
            sealed.message = came;
        }
        Ok(ruling)
    }

    /// For want of a `title`.
    fn title_of(&self, call: Option<&HttpMessage>) -> String {
        let Some(HttpMessage { method, path, .. }) = call else { return self.plain_title.clone() };
        let line = format!("{method} {}", path.split('?').next().unwrap_or(""));
        let start = &line[..line.floor_char_boundary(200)];
        format!("{}: {}{}", self.plain_title, start.trim_end(), if start.len() < line.len() { "…" } else { "" })
    }
}

/// What sealing needs to know beyond the content.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances<'a> {
    pub now: Timestamp,
    pub secret: &'a Secret,
    /// The name of the agent that proposed the request.
    pub agent: &'a str,
    pub requested_by: Option<&'a str>,
    /// The agent's own uploads among [`Action::files_in`].
    pub files: &'a [FileInfo],
    pub draws: &'a [Draw],
    /// One for each query of the draws.
    pub tallies: &'a [Tally],
    /// Why no rule may approve this request, if none may.
    pub needs_a_person: Option<&'a str>,
}

impl<'a> Circumstances<'a> {
    fn asker(&self, scope: Option<&'a Scope>, call: Option<&'a HttpMessage>) -> Asker<'a> {
        Asker { scope: scope.map(Scope::as_str), agent: Some(self.agent), requested_by: self.requested_by, call }
    }
}
