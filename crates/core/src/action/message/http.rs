//! The method, path, headers and body of an HTTP message.

use indexmap::IndexMap;

use super::{
    ConfirmSpec, Method, SendSpec,
    headers::{Headers, check_content_type},
};
use crate::{
    Json,
    action::{
        ArrivedWhen, Mistake, Shape, Values,
        template::{Escape, Template},
    },
    json::{Object, Setting},
    refusal::Flaws,
    revision::{Confirm, FORM_TYPE, FieldType, HttpMessage, JSON_TYPE},
};

const MAX_PATH_BYTES: usize = 8000;
const MAX_FORM_BYTES: usize = 8 << 20;

#[derive(Debug, Clone)]
pub(super) struct Http {
    method: Method,
    path: Option<Template>,
    /// Absent, the body is the content.
    body: Option<Node>,
    is_form: bool,
    content_type: String,
    headers: Headers,
    /// Its path and its `arrived_when`.
    confirm: Option<(Template, String)>,
}

impl Http {
    /// `own_headers` are those that the destination sets.
    pub fn compile(spec: SendSpec, own_headers: &[String], shape: &Shape) -> Result<Self, Mistake> {
        Mistake::unless(
            spec.json.is_none() || spec.form.is_none(),
            &["form"],
            "cannot be used together with `json`. Keep one",
        )?;
        let path = spec.path.map(|path| compile_path(&path, shape).map_err(Mistake::at(&["path"])));
        let is_form = spec.form.is_some();
        let content_type = spec.content_type.unwrap_or(if is_form { FORM_TYPE } else { JSON_TYPE }.into());
        check_content_type(&content_type, is_form).map_err(|problem| Mistake::at(&["content_type"])(problem.into()))?;
        let confirm = spec.confirm.map(|ConfirmSpec { path, arrived_when }| {
            let checked = ArrivedWhen::compile(&arrived_when).and_then(|condition| condition.check_fields(shape));
            checked.map_err(Mistake::at(&["confirm", "arrived_when"]))?;
            Ok::<_, Mistake>((compile_path(&path, shape).map_err(Mistake::at(&["confirm", "path"]))?, arrived_when))
        });
        let key = if is_form { "form" } else { "json" };
        let body = spec.json.or(spec.form).map(|table| Node::compile(&Setting::Table(table), key, shape));
        Ok(Self {
            method: spec.method.unwrap_or(Method::Post),
            path: path.transpose()?,
            body: body.transpose()?,
            is_form,
            content_type,
            headers: Headers::compile(spec.headers.unwrap_or_default(), own_headers, shape)?,
            confirm: confirm.transpose()?,
        })
    }

    pub fn render(&self, values: Values<'_>, salt: &str, flaws: &mut Flaws) -> Option<HttpMessage> {
        let path =
            self.path.as_ref().map_or(Some(String::new()), |template| render_path(template, "path", values, flaws));
        let confirm = self.confirm.as_ref().and_then(|(path, arrived_when)| {
            Some(Confirm {
                path: render_path(path, "path of `confirm`", values, flaws)?,
                arrived_when: arrived_when.clone(),
            })
        });
        let headers = self.headers.render(values, flaws);
        let body = match &self.body {
            Some(body) => body.render(values, salt, flaws)?,
            None => values
                .content
                .keys()
                .filter_map(|name| Some((name.clone(), typed(name, values, salt)?)))
                .collect::<Object>()
                .into(),
        };
        let body = if self.is_form {
            let mut form = String::new();
            flaws.note("content", encode_form(&mut form, "", &body))?;
            form
        } else {
            body.to_string()
        };
        Some(HttpMessage {
            method: self.method.to_string(),
            path: path?,
            content_type: self.content_type.clone(),
            body,
            headers,
            confirm,
            ..HttpMessage::default()
        })
    }
}

fn compile_path(source: &str, shape: &Shape) -> Result<Template, String> {
    // Without this, a value could run on into the host or the last segment of the base URL.
    if !source.is_empty() && !source.starts_with(['/', '?']) {
        return Err("must start with / or ?".into());
    }
    let template = Template::compile(source, Escape::Path, shape)?;
    // With a plain word for each value it must already be sendable, or every proposal would be refused.
    if !source.contains("{%") && !source.contains("{#") {
        let mut pieces = source.split("{{");
        let lead = pieces.next().into_iter();
        let fixed: Vec<_> =
            lead.chain(pieces.map(|piece| piece.split_once("}}").map_or(piece, |(_, after)| after))).collect();
        check_path(&fixed.join("x")).map_err(|problem| format!("cannot be used: {problem}"))?;
    }
    Ok(template)
}

fn render_path(template: &Template, part: &str, values: Values<'_>, flaws: &mut Flaws) -> Option<String> {
    // A path with no tag was checked when it was compiled.
    if !template.source().contains('{') {
        return Some(template.source().into());
    }
    let path = template.render(part, values, flaws)?;
    check_path(&path).map_err(|problem| template.blame(part, problem, flaws)).ok().map(|()| path)
}

/// The path must reach the wire as it was sealed, so it may hold nothing that a URL parser would rewrite.
fn check_path(path: &str) -> Result<(), &'static str> {
    if path.len() > MAX_PATH_BYTES {
        return Err("it is longer than 8,000 bytes");
    }
    let written = format!("http://host/base{path}");
    let unchanged = !path.contains('#') && url::Url::parse(&written).is_ok_and(|parsed| parsed.as_str() == written);
    if unchanged { Ok(()) } else { Err("it has a . or .. segment, or a character that must be percent-encoded") }
}

/// A field with its own type and digits, and a file as the placeholder of its base64.
fn typed(name: &str, values: Values<'_>, salt: &str) -> Option<Json> {
    let value = values.content.get(name)?;
    match values.shape.field(name) {
        // A receiver that reads an integer may refuse `12.0`.
        Some(field) if field.kind == FieldType::Integer => return field.operand(value, values.files),
        Some(field) if field.kind == FieldType::File => {}
        _ => return Some(value.clone()),
    }
    let placeholder = |id: &Json| {
        let file = values.files.iter().find(|file| Some(file.id.as_str()) == id.as_str())?;
        Some(Json::String(file.placeholder(salt)))
    };
    match value {
        Json::Array(ids) => ids.iter().map(placeholder).collect::<Option<_>>().map(Json::Array),
        id => placeholder(id),
    }
}

/// Nested values become `a[b]=…` and `a[0]=…`.
fn encode_form(form: &mut String, name: &str, value: &Json) -> Result<(), String> {
    match value {
        Json::Null => Ok(()),
        Json::Object(object) => object.iter().try_for_each(|(key, value)| match name {
            "" => encode_form(form, key, value),
            _ if key.is_empty() || key.contains(['[', ']']) => {
                Err("has an empty key or one with [ or ], which a form cannot carry".into())
            }
            _ => encode_form(form, &format!("{name}[{key}]"), value),
        }),
        Json::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| encode_form(form, &format!("{name}[{index}]"), item))
        }
        _ if form.len() > MAX_FORM_BYTES => Err(format!("comes to a form of more than {} MiB", MAX_FORM_BYTES >> 20)),
        scalar => {
            form_urlencoded::Serializer::for_suffix(form, 0).append_pair(name, &scalar.to_text());
            Ok(())
        }
    }
}

/// A `${name}` in lower case may be the receiver's own placeholder.
fn names_a_variable(source: &str) -> bool {
    let is_capitals = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    let mut names = source.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.any(|name| name.starts_with("file:") || is_capitals(name))
}

/// A `json` or `form` table.
#[derive(Debug, Clone)]
enum Node {
    Constant(Json),
    Field(String),
    /// Reads from the gate's names, and keeps the type of one that stands alone.
    Given(Template),
    Text(Template),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    fn compile(setting: &Setting, key: &str, shape: &Shape) -> Result<Self, Mistake> {
        let under = |mistake: Mistake| mistake.under(&[key]);
        Ok(match setting {
            Setting::String(source) => {
                let problem = "is shown to reviewers, so it cannot use `${…}`. Put a secret in the destination, \
                    and a setting in `[vars]`";
                Mistake::unless(!names_a_variable(source), &[key], problem)?;
                // Mail APIs take the page under this key, where an agent's text must not become markup.
                let escape = if key.eq_ignore_ascii_case("html") { Escape::Html } else { Escape::None };
                let template = Template::compile(source, escape, shape).map_err(Mistake::at(&[key]))?;
                match template.lone_field() {
                    Some(name) if escape == Escape::None => Self::Field(name.into()),
                    None if escape == Escape::None && !template.given().is_empty() => Self::Given(template),
                    _ => Self::Text(template),
                }
            }
            Setting::Array(items) => {
                let item = |(index, item): (usize, _)| Self::compile(item, &index.to_string(), shape).map_err(under);
                Self::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Setting::Table(table) => {
                let entry =
                    |(key, value): (&String, _)| Ok((key.clone(), Self::compile(value, key, shape).map_err(under)?));
                Self::Table(table.iter().map(entry).collect::<Result<_, _>>()?)
            }
            constant => Self::Constant(constant.into()),
        })
    }

    /// Gives nothing for an absent field, whose key is then dropped.
    fn render(&self, values: Values<'_>, salt: &str, flaws: &mut Flaws) -> Option<Json> {
        match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Field(name) => {
                typed(name, values, salt).filter(|value| values.shape.field(name).is_none() || !value.is_blank())
            }
            Self::Given(template) => match template.lone_given(values) {
                Some(value) => Some(value).filter(|value| !value.is_blank()),
                None => template.render("body", values, flaws).map(Json::String),
            },
            Self::Text(template) => template.render("body", values, flaws).map(Json::String),
            Self::List(items) => {
                let wanted = items.iter().filter(|item| !item.describes_absent_file(values));
                Some(Json::Array(wanted.filter_map(|item| item.render(values, salt, flaws)).collect()))
            }
            Self::Table(table) => {
                let entry = |(key, node): (&String, &Self)| Some((key.clone(), node.render(values, salt, flaws)?));
                Some(table.iter().filter_map(entry).collect::<Object>().into())
            }
        }
    }

    /// An entry in a list of attachments goes away with its optional file.
    fn describes_absent_file(&self, values: Values<'_>) -> bool {
        let is_absent_file = |node: &Self| {
            matches!(node, Self::Field(name)
                if values.shape.field(name).is_some_and(|field| field.kind == FieldType::File) && values.operand(name).is_none())
        };
        matches!(self, Self::Table(table) if table.values().any(is_absent_file))
    }
}
