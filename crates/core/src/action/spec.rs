//! Turns the configuration's words into an action, or says which of them is wrong.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    Action, Destination, Field, Shape, Vars,
    message::{Send, SendSpec},
    mistake::{Mistake, check_approvals, check_deciding_permission, check_identifier},
    reach::ScopePattern,
    rule::{Rule, RuleSpec},
    schema::Schema,
    shape::Content,
    source::{Source, SourceSpec},
    standing::StandingSpec,
    template::{Escape, Template},
};
use crate::{
    Json, Period,
    authority::Scope,
    notify::{Escalation, Notify},
    proxy::{Entrance, Settings},
};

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
    passkey: bool,
    #[serde(default)]
    allow_delegation: bool,
    standing: Option<StandingSpec>,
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
    #[serde(default)]
    facts: IndexMap<String, SourceSpec>,
    send: Option<SendSpec>,
    #[serde(rename = "match")]
    matches: Option<MatchSpec>,
    /// The destination whose other calls it takes.
    #[serde(skip)]
    rest_of: Option<(String, Settings)>,
    #[serde(default)]
    rules: Vec<RuleSpec>,
    #[serde(skip)]
    vars: Vars,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct MatchSpec {
    via: String,
    route: String,
}

impl ActionSpec {
    /// Lets its rules and templates read these.
    pub fn with_vars(self, vars: &Vars) -> Self {
        Self { vars: vars.clone(), ..self }
    }

    /// Makes these the settings that all tools of an MCP destination share. See [`Action::for_tool`].
    pub fn for_tools_of(mut self, destination: &str) -> Result<Self, Mistake> {
        let own = [
            ("description", self.description.is_some()),
            ("fields", self.fields.is_some()),
            ("schema", self.schema.is_some()),
            ("send", self.send.is_some()),
            ("match", self.matches.is_some()),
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

    /// Makes this the action of all calls to a proxied destination that match no other.
    pub fn for_calls_of(self, destination: &str, settings: Settings) -> Result<Self, Mistake> {
        let of_one_route = [
            ("fields", self.fields.is_some()),
            ("schema", self.schema.is_some()),
            ("key", self.key.is_some()),
            // One approval would cover every route.
            ("standing", self.standing.is_some()),
            ("send", self.send.is_some()),
            ("match", self.matches.is_some()),
        ];
        for (key, is_set) in of_one_route {
            Mistake::unless(
                !is_set,
                &[key],
                "cannot apply to all of a destination's calls. Declare an action with a `match` for it",
            )?;
        }
        Ok(Self { rest_of: Some((destination.into(), settings)), ..self })
    }

    /// The destination that its calls go to, and which they are.
    fn take_entrance(&mut self) -> Result<Option<(String, Entrance)>, Mistake> {
        let Some(MatchSpec { via, route }) = self.matches.take() else {
            return Ok(self.rest_of.take().map(|(via, settings)| (via, Entrance::Rest(settings))));
        };
        Mistake::unless(
            self.send.is_none(),
            &["send"],
            "cannot be used together with `match`, which sends the call itself. Keep one",
        )?;
        Ok(Some((via, Entrance::Route(route.parse().map_err(Mistake::at(&["match", "route"]))?))))
    }
}

impl Action {
    pub fn compile(
        name: &str,
        mut spec: ActionSpec,
        schema: Option<Json>,
        destinations: &[Destination],
    ) -> Result<Self, Mistake> {
        check_identifier(name).map_err(Mistake::at(&[]))?;
        check_deciding_permission(&spec.permission).map_err(Mistake::at(&["permission"]))?;
        let (via, entrance) = spec.take_entrance()?.unzip();
        let content = match (spec.fields, schema) {
            (Some(_), Some(_)) => {
                return Err(Mistake::at(&["schema"])("cannot be used together with `fields`. Keep one".into()));
            }
            (Some(fields), None) => {
                fields
                    .iter()
                    .try_for_each(|(name, field)| field.check_options().map_err(Mistake::at(&["fields", name])))?;
                Content::Fields(fields)
            }
            (None, Some(schema)) => {
                Content::Schema(Arc::new(Schema::compile(schema).map_err(Mistake::at(&["schema"]))?))
            }
            (None, None) => Content::Any,
        };
        let mut shape = Shape { content, vars: spec.vars, entrance: entrance.map(Arc::new), ..Shape::default() };
        let sources = Source::compile_all(spec.facts, &mut shape, destinations)?;
        let template = |key: &str, source: Option<String>, escape: Escape| {
            source.map(|source| Template::compile(&source, escape, &shape).map_err(Mistake::at(&[key]))).transpose()
        };
        let send = spec.send.map(|send| Send::compile(send, &shape, destinations));
        let verbatim = via.map(|via| Send::verbatim(&via, destinations)).transpose()?;
        let max_expires_in = spec.max_expires_in.unwrap_or(Period::days(30).max(spec.expires_in.unwrap_or_default()));
        let of_rules = spec.rules.iter().enumerate().filter_map(|(index, rule)| Some((index, rule.notify.clone()?)));
        let of_rules = of_rules.collect();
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
            allow_delegation: spec.allow_delegation,
            passkey: spec.passkey,
            standing: spec.standing.map(|standing| standing.compile(&shape)).transpose()?,
            batch: spec.batch,
            tenancy: None,
            tenant_scope: None,
            unusable: None,
            notify: Notify {
                channels: spec.notify,
                remind_after: spec.remind_after,
                escalate: spec.escalate,
                of_rules,
            },
            title: template("title", spec.title, Escape::None)?,
            reference: template("reference", spec.reference, Escape::None)?,
            link: template("link", spec.link, Escape::Link)?,
            key: template("key", spec.key, Escape::None)?,
            scope_pattern: ScopePattern::new(spec.scope.as_deref(), &shape),
            scope: template("scope", spec.scope, Escape::Segment)?,
            send: send.transpose().map_err(|mistake| mistake.under(&["send"]))?.or(verbatim),
            played: None,
            rules: Rule::compile_all(name, spec.rules, &shape)?,
            sources,
            shape,
        };
        action.check_settings()?;
        action.check_notify()?;
        action.check_proxied()?;
        Ok(action)
    }

    fn check_settings(&self) -> Result<(), Mistake> {
        let fits = Period::ZERO < self.expires_in && self.expires_in <= self.max_expires_in;
        Mistake::unless(fits, &["expires_in"], "must be more than zero and at most `max_expires_in`")?;
        let undo_fits = self.undo_window.0 < self.max_expires_in.0 + self.grace.0;
        Mistake::unless(
            undo_fits,
            &["undo_window"],
            "is not shorter than `max_expires_in`, so nothing could be approved. Shorten it",
        )?;
        let is_web =
            |link: &Template| ["http://", "https://", "{{"].iter().any(|start| link.source().starts_with(start));
        Mistake::unless(self.link.as_ref().is_none_or(is_web), &["link"], "must start with http:// or https://")?;
        // They name the request, and its scope picks the values of `vars`, so they come before all else.
        for (key, template) in [("key", &self.key), ("scope", &self.scope)] {
            if let Some(given) = template.as_ref().and_then(|template| template.given().first()) {
                return Err(Mistake::at(&[key])(format!("can read only the content, and not `{given}`")));
            }
        }
        if let Some(fixed) = self.scope.as_ref().filter(|scope| scope.variables().is_empty()) {
            fixed.source().parse::<Scope>().map_err(Mistake::at(&["scope"]))?;
        }
        Ok(())
    }

    fn check_proxied(&self) -> Result<(), Mistake> {
        if !self.is_proxied() {
            return Ok(());
        }
        let (key, looks) = match &self.shape.content {
            Content::Any => ("fields", Vec::new()),
            Content::Fields(fields) => ("fields", fields.iter().map(|(name, field)| field.look(name)).collect()),
            Content::Schema(schema) => ("schema", schema.looks()),
        };
        if let Some(look) = looks.iter().find(|look| look.editable) {
            let problem =
                format!("lets `{}` be edited, but a proxied call goes out as it came. Remove that", look.name);
            return Err(Mistake::at(&[key])(problem));
        }
        let mut names = self.route().into_iter().flat_map(|route| route.names());
        names.try_for_each(|name| self.shape.check_declared(name)).map_err(Mistake::at(&["match", "route"]))?;
        let has_passing = self.proxy_settings().is_some_and(|settings| !settings.pass_through.is_empty());
        let problem = "cannot read a field, since the calls that pass through are not read. Give a fixed scope";
        Mistake::unless(!has_passing || !self.derives_key_or_scope(), &["scope"], problem)
    }

    fn check_notify(&self) -> Result<(), Mistake> {
        let in_time = |after: Period, path: &[&str]| {
            let fits = Period::ZERO < after && after < self.max_expires_in;
            Mistake::unless(fits, path, "must be more than zero and less than `max_expires_in`")
        };
        if let Some(after) = self.notify.remind_after {
            in_time(after, &["remind_after"])?;
            let tells_anyone = !self.notify.channels.is_empty() || !self.notify.of_rules.is_empty();
            Mistake::unless(tells_anyone, &["remind_after"], "has nobody to remind. Add `notify`")?;
        }
        if let Some(Escalation { after, notify }) = &self.notify.escalate {
            in_time(*after, &["escalate", "after"])?;
            Mistake::unless(!notify.is_empty(), &["escalate", "notify"], "must name at least one channel")?;
        }
        Ok(())
    }
}
