//! The names that the gate gives to rules and templates, beside the content's fields.
//!
//! Whether a name is the gate's or the content's is settled when the action is compiled, so no content can change it.
//! Where it could be taken for either, the action is refused.

use indexmap::IndexMap;

use super::{
    Field,
    key::Key,
    shape::{Asker, Given, Shape, Values},
};
use crate::{
    Json,
    json::Object,
    proxy::{guess_types, query_of, split_target},
    revision::{FieldType, HttpMessage},
};

const OF_REQUEST: [&str; 3] = ["scope", "agent", "requested_by"];
/// What `request` has besides, for an action of the proxy.
const OF_CALL: [&str; 4] = ["method", "path", "query", "headers"];

/// What follows a name where it is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Access<'a> {
    Whole,
    Dot(&'a str),
    Brackets(&'a str),
    /// A member that is not known until it runs.
    Computed,
}

impl Shape {
    fn members(&self, given: Given) -> Vec<&str> {
        match given {
            Given::Vars => self.vars.names(),
            Given::Request => {
                OF_REQUEST.into_iter().chain(OF_CALL.into_iter().filter(|_| self.entrance.is_some())).collect()
            }
            Given::Visto => Vec::from_iter(self.has_key.then_some("key")),
            Given::Facts => self.facts.keys().map(String::as_str).collect(),
        }
    }

    /// The gate's name that this use reads, or nothing if it reads the content.
    pub(super) fn resolve(&self, name: &str, access: Access<'_>) -> Result<Option<Given>, String> {
        let Some(given) = Given::named(name) else { return self.check_declared(name).map(|()| None) };
        let members = self.members(given);
        let member = if let Access::Dot(member) | Access::Brackets(member) = access { Some(member) } else { None };
        let is_member = member.is_some_and(|member| members.contains(&member));
        // Declaring vars or facts says that the name is meant to be the gate's. Nothing says so of the others.
        let is_taken = !matches!(given, Given::Request | Given::Visto) && !members.is_empty();
        let is_field = self.declared().map(|declared| declared.contains(&name));
        match (is_field, access) {
            (Some(true), _) if is_member || (is_taken && access != Access::Whole) => Err(format!(
                "reads from `{name}`, which is both a field of this action and a reserved name. Rename the field"
            )),
            (Some(true), _) => Ok(None),
            _ if is_member => Ok(Some(given)),
            (None, Access::Whole | Access::Brackets(_)) if !is_taken => Ok(None),
            (_, Access::Whole | Access::Computed) if is_taken || (is_field.is_some() && !members.is_empty()) => {
                Ok(Some(given))
            }
            _ => {
                let read = member.map_or(name.into(), |member| format!("{name}.{member}"));
                let remedy = match given {
                    _ if !members.is_empty() => format!("`{name}` has: {}", members.join(", ")),
                    Given::Facts => "Declare it under this action's `facts`. One fact cannot read another".into(),
                    Given::Visto => "`visto.key` is known only under `send`".into(),
                    _ => "Declare it under [vars]".into(),
                };
                let of_content = match member.filter(|_| is_field.is_none() && !is_taken) {
                    Some(member) => format!(". For the content's own `{name}`, write {name}['{member}']"),
                    None => String::new(),
                };
                Err(format!("names `{read}`, which the gate does not have. {remedy}{of_content}"))
            }
        }
    }

    /// Refuses a field that a fact does not have. `path` is what follows the gate's name.
    pub(super) fn check_given(&self, given: Given, path: &[&str]) -> Result<(), String> {
        let (Given::Facts, [fact, name, ..]) = (given, path) else { return Ok(()) };
        let Some(fields) = self.facts.get(*fact).filter(|fields| !fields.contains_key(*name)) else { return Ok(()) };
        let known: Vec<_> = fields.keys().map(String::as_str).collect();
        Err(format!("names `facts.{fact}.{name}`, which is not declared. `facts.{fact}` has: {}", known.join(", ")))
    }

    /// The kind of what lies at `path`, and whether it is an address, where the configuration alone tells it.
    pub(super) fn kind_of_given(&self, given: Given, path: &[&str]) -> Option<(&'static str, bool)> {
        match (given, path) {
            (Given::Vars, [name]) => Some((self.vars.values().get(*name)?.kind(), false)),
            (Given::Request, ["query" | "headers"]) => Some(("an object", false)),
            (Given::Request, [member]) => Some((FieldType::String.kind()?, *member == "requested_by")),
            (Given::Facts, [fact, name, item @ ..]) => {
                let field = self.facts.get(*fact)?.get(*name).filter(|_| item.is_empty())?;
                Some((if field.list { "a list" } else { field.kind.kind()? }, field.kind == FieldType::Email))
            }
            _ => None,
        }
    }
}

fn members_of(call: &HttpMessage) -> [Json; 4] {
    let mut query = Json::from(query_of(call).unwrap_or_default());
    guess_types(&mut query);
    let headers: Object =
        call.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.as_str().into())).collect();
    [call.method.as_str().into(), split_target(&call.path).0.into(), query, headers.into()]
}

impl Values<'_> {
    /// A member that has no value is blank, as an absent field is.
    pub(super) fn given(&self, given: Given) -> Json {
        match given {
            Given::Vars => self.shape.vars.values().clone().into(),
            Given::Visto => Object::from([("key".into(), self.key.map_or("", Key::get).into())]).into(),
            Given::Request => {
                let Asker { scope, agent, requested_by, call } = self.asker;
                let values = [scope, agent, requested_by].map(|value| Json::from(value.unwrap_or("")));
                let of_call = call.into_iter().flat_map(|call| OF_CALL.into_iter().zip(members_of(call)));
                OF_REQUEST
                    .into_iter()
                    .zip(values)
                    .chain(of_call)
                    .map(|(name, value)| (name.into(), value))
                    .collect::<Object>()
                    .into()
            }
            Given::Facts => {
                let of_fact = |(fact, fields): (&String, &IndexMap<String, Field>)| {
                    let values = fields.iter().map(|(name, field)| {
                        let value = self.fact(fact, name).and_then(|value| field.operand(value, &[]));
                        (name.clone(), value.unwrap_or_else(|| "".into()))
                    });
                    (fact.clone(), values.collect::<Object>().into())
                };
                self.shape.facts.iter().map(of_fact).collect::<Object>().into()
            }
        }
    }

    fn fact(&self, fact: &str, name: &str) -> Option<&Json> {
        let fields = &self.facts.iter().find(|one| one.name == fact)?.fields;
        Some(&fields.iter().find(|field| field.look.name == name)?.value).filter(|value| !value.is_null())
    }

    /// Whether the content has a `request` of its own that looks like the gate's. Its sender may expect it to be read.
    pub(super) fn mimics_request(&self) -> bool {
        let own = self.content.get(Given::Request.as_str());
        own.is_some_and(|own| OF_REQUEST.iter().any(|member| own.get(member).is_some()))
    }
}
