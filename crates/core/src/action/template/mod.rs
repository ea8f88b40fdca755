//! The operator's templates. An agent's value is only ever printed, escaped for where it lands, and never evaluated.

mod arithmetic;
mod decimal;
mod filters;
mod names;
mod printf;
mod restraint;
mod rewrite;

use std::{io, sync::Arc};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value,
    machinery::{Instruction, get_compiled_template},
    syntax::SyntaxConfig,
    value::ValueKind,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::restraint::template_weight;
use super::{Shape, Values, given::Access, shape::Given};
use crate::{Json, refusal::Flaws, revision::FieldType};

const MAX_STEPS: u64 = 200_000;
const MAX_OUTPUT_BYTES: usize = 4 << 20;

const NAME: &str = "template";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Escape {
    None,
    Html,
    /// Each value is percent-encoded, so it stays within one segment or parameter.
    Path,
    /// As `Path`, except that a link may be one field from start to end.
    Link,
    /// Each value must be one segment of a scope as it is.
    Segment,
}

#[derive(Debug, Clone)]
pub(super) struct Template {
    source: String,
    /// The content's fields that it reads.
    variables: Vec<String>,
    given: Vec<Given>,
    environment: Arc<Environment<'static>>,
}

impl Template {
    pub fn compile(source: &str, escape: Escape, shape: &Shape) -> Result<Self, String> {
        let whole_link = match lone_path(source).as_deref() {
            Some([name]) => shape.field(name).is_none_or(|field| field.kind == FieldType::Url),
            Some([first, member, ..]) => matches!(shape.resolve(first, Access::Dot(member)), Ok(Some(_))),
            _ => false,
        };
        let escape = if escape == Escape::Link && whole_link { Escape::None } else { escape };
        let unusable = |error: Error| format!("is not a usable template: {}", describe(&error));
        let mut environment = environment(escape).map_err(unusable)?;
        environment.add_template_owned(NAME, source.to_owned()).map_err(unusable)?;
        let template = environment.get_template(NAME).map_err(unusable)?;
        check_filters(&environment, &template)?;

        let is_function =
            |name: &String| shape.field(name).is_none() && environment.globals().any(|(global, _)| global == name);
        let (mut variables, mut given) = (Vec::new(), Vec::new());
        for name in names::read_by(&template, shape).into_iter().filter(|name| !is_function(name)) {
            match names::resolve(&template, &name, shape)? {
                Some(name) => given.push(name),
                None => variables.push(name),
            }
        }
        if let Some(exact) = rewrite::exactly(source, syntax().map_err(unusable)?).map_err(unusable)? {
            environment.add_template_owned(NAME, exact).map_err(unusable)?;
        }
        Ok(Self { source: source.into(), variables, given, environment: Arc::new(environment) })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// The gate's names that it reads.
    pub fn given(&self) -> &[Given] {
        &self.given
    }

    /// The field, if the template is nothing but `{{ field }}`.
    pub fn lone_field(&self) -> Option<&str> {
        let [name] = lone_path(&self.source)?[..] else { return None };
        Some(name).filter(|_| !self.variables.is_empty())
    }

    /// The value with its own type, if the template is nothing but one of the gate's, such as `{{ vars.limit }}`.
    pub fn lone_given(&self, values: Values<'_>) -> Option<Json> {
        let (whole, path) = (values.given(*self.given.first()?), lone_path(&self.source)?);
        path.iter().skip(1).try_fold(&whole, |value, member| value.get(member)).cloned()
    }

    /// Renders the request's `part`, or notes why the content does not allow it.
    pub fn render(&self, part: &str, values: Values<'_>, flaws: &mut Flaws) -> Option<String> {
        let mut context = Vec::with_capacity(self.variables.len());
        for name in &self.variables {
            match values.operand(name) {
                Some(value) => context.push((name.as_str(), to_value(&value))),
                None if values.shape.declared().is_some() => context.push((name, Value::from(""))),
                None => {}
            }
        }
        context.extend(self.given.iter().map(|given| (given.as_str(), to_value(&values.given(*given)))));

        let mut output = Bounded(Vec::new());
        let template = self.environment.get_template(NAME);
        match template.and_then(|template| template.render_captured_to(Value::from_pairs(context), &mut output)) {
            Ok(_) => String::from_utf8(output.0).ok(),
            Err(error) => {
                self.blame(part, &describe(&error), flaws);
                None
            }
        }
    }

    /// Notes a problem with what was rendered against the fields that went into it.
    pub fn blame(&self, part: &str, problem: &str, flaws: &mut Flaws) {
        let fields: Vec<_> = self.variables.iter().map(|name| format!("content.{name}")).collect();
        let fields = match self.given.first() {
            _ if !fields.is_empty() => fields.join(", "),
            Some(given) => given.to_string(),
            None => "content".into(),
        };
        flaws.add(fields, format!("cannot be used for the {part}: {problem}"));
    }
}

fn lone_path(source: &str) -> Option<Vec<&str>> {
    let path = source.strip_prefix("{{")?.strip_suffix("}}")?.trim();
    path.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)).then(|| path.split('.').collect())
}

fn describe(error: &Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => format!("it takes more than {MAX_STEPS} steps"),
        ErrorKind::WriteFailure => format!("it comes to more than {} MiB", MAX_OUTPUT_BYTES >> 20),
        ErrorKind::UndefinedError => "a value that it needs is absent".into(),
        kind => error.detail().map_or_else(|| kind.to_string(), String::from),
    }
}

/// The engine finds a misspelt filter only when it gets there, which could be weeks after the start.
fn check_filters(environment: &Environment<'_>, template: &minijinja::Template<'_, '_>) -> Result<(), String> {
    let instructions = &get_compiled_template(template).instructions;
    for instruction in (0..).map_while(|index| instructions.get(index)) {
        let (what, name, question) = match instruction {
            Instruction::ApplyFilter(name, ..) => ("filter", name, format!("{name:?} is filter")),
            Instruction::PerformTest(name, ..) => ("test", name, format!("{name:?} is test")),
            _ => continue,
        };
        if !environment
            .compile_expression_owned(question)
            .and_then(|asked| asked.eval(()))
            .is_ok_and(|known| known.is_true())
        {
            return Err(format!("uses the {what} `{name}`, which does not exist. Check its spelling"));
        }
    }
    Ok(())
}

fn syntax() -> Result<SyntaxConfig, Error> {
    SyntaxConfig::builder().keep_trailing_newline(true).build()
}

fn environment(escape: Escape) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(syntax()?);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(MAX_STEPS));
    environment
        .set_auto_escape_callback(move |_| if escape == Escape::Html { AutoEscape::Html } else { AutoEscape::None });
    environment.set_formatter(move |output, state, value| print(escape, output, state, value));
    // An absent optional field is the empty string, so that it prints as nothing. These three follow suit.
    let is_absent = |value: &Value| value.is_undefined() || value.is_none() || value.as_str() == Some("");
    environment
        .add_filter("default", move |value: &Value, other: Value| if is_absent(value) { other } else { value.clone() });
    environment.add_test("defined", move |value: &Value| !is_absent(value));
    environment.add_test("undefined", is_absent);
    environment.add_filter("string", text_of);
    environment.add_filter("join", |items: &Value, joiner: Option<&str>| join(items, joiner.unwrap_or("")));
    arithmetic::add_operators(&mut environment);
    filters::make_exact(&mut environment);
    Ok(environment)
}

fn print(escape: Escape, output: &mut Output<'_>, state: &mut State<'_, '_>, value: &Value) -> Result<(), Error> {
    let text = text_of(value)?;
    let refuse = |problem| Err(Error::new(ErrorKind::InvalidOperation, problem));
    let is_no_segment = matches!(text.as_str(), "" | "." | "..");
    match escape {
        Escape::Path | Escape::Segment if is_no_segment => refuse("a value in it must not be empty, . or .."),
        Escape::Segment if text.contains('/') => refuse("a value in it must not contain /"),
        Escape::Path | Escape::Link => Ok(write!(output, "{}", utf8_percent_encode(&text, RESERVED))?),
        Escape::Html if !value.is_safe() => minijinja::escape_formatter(output, state, &Value::from(text)),
        _ => Ok(output.write_str(&text)?),
    }
}

fn text_of(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq => join(value, ", ")?,
        _ => value.to_string(),
    })
}

fn join(items: &Value, joiner: &str) -> Result<String, Error> {
    let mut joined = String::new();
    for (index, item) in items.try_iter()?.enumerate() {
        joined.extend([if index == 0 { "" } else { joiner }, &text_of(&item)?]);
        if joined.len() > MAX_OUTPUT_BYTES {
            return Err(ErrorKind::WriteFailure.into());
        }
    }
    Ok(joined)
}

fn to_value(value: &Json) -> Value {
    match value {
        Json::Null => Value::from(()),
        Json::Bool(value) => Value::from(*value),
        Json::String(text) => Value::from(text.as_str()),
        Json::Number(number) => decimal::of_digits(number.digits()),
        Json::Array(items) => items.iter().map(to_value).collect(),
        Json::Object(object) => Value::from_pairs(object.iter().map(|(key, value)| (key.as_str(), to_value(value)))),
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
