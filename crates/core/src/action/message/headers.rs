//! The headers that an action adds to an HTTP message.

use indexmap::IndexMap;

use crate::{
    action::{
        Mistake, Shape, Values,
        template::{Escape, Template},
    },
    refusal::Flaws,
    revision::FORM_TYPE,
};

const MAX_VALUE_BYTES: usize = 4000;

/// These carry a credential, choose the host, the path or the method, or frame the message.
const RESERVED: &[&str] = &[
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

pub fn is_reserved_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "-");
    RESERVED.contains(&name.as_str()) || name.starts_with("proxy-") || name.starts_with("x-forwarded-")
}

#[derive(Debug, Clone)]
pub(super) struct Headers(IndexMap<String, Template>);

impl Headers {
    /// `taken` are the destination's own.
    pub fn compile(sources: IndexMap<String, String>, taken: &[String], shape: &Shape) -> Result<Self, Mistake> {
        let mut headers = IndexMap::<String, Template>::new();
        for (name, source) in sources {
            let (at, is_it) = (["headers", &name], |other: &String| other.eq_ignore_ascii_case(&name));
            Mistake::unless(is_token(&name), &at, "is not a header's name")?;
            Mistake::unless(!is_it(&"content-type".into()), &at, "is set with `content_type`")?;
            let is_free = !is_reserved_header(&name) && !taken.iter().any(is_it);
            Mistake::unless(
                is_free,
                &at,
                "is set by Visto or by the destination, and an action cannot replace it. Remove it",
            )?;
            Mistake::unless(!headers.keys().any(is_it), &at, "is given twice. Keep one")?;
            let has_variable = source.replace("${{", "").contains("${");
            Mistake::unless(
                !has_variable,
                &at,
                "is shown to reviewers, so it cannot use a variable. Put it in the destination's `headers`",
            )?;
            let template = Template::compile(&source, Escape::None, shape).map_err(Mistake::at(&at))?;
            if !source.contains('{') {
                check_value(&source).map_err(|problem| Mistake::at(&at)(format!("cannot be used: {problem}")))?;
            }
            headers.insert(name, template);
        }
        Ok(Self(headers))
    }

    /// One that comes to nothing is left out, where the action says which fields may be absent.
    pub fn render(&self, values: Values<'_>, flaws: &mut Flaws) -> IndexMap<String, String> {
        let header = |(name, template): (&String, &Template)| {
            let part = format!("header {name}");
            let text = template.render(&part, values, flaws)?;
            let value = text.trim_matches(' ');
            let is_lacking = value.is_empty() && values.shape.declared().is_none() && template.lone_field().is_some();
            let checked = if is_lacking { Err("it is empty") } else { check_value(value) };
            checked.map_err(|problem| template.blame(&part, problem, flaws)).ok()?;
            (!value.is_empty()).then(|| (name.clone(), value.to_owned()))
        };
        self.0.iter().filter_map(header).collect()
    }
}

/// It names the body's encoding, and does not change it.
pub(super) fn check_content_type(text: &str, is_form: bool) -> Result<(), &'static str> {
    let essence = text.split(';').next().unwrap_or("").to_ascii_lowercase();
    let is_type = essence.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype));
    match () {
        () if !is_type || check_value(text).is_err() || text.contains('{') || text.ends_with(' ') => {
            Err("must be a media type, such as application/merge-patch+json, and cannot be a template")
        }
        () if is_form && essence != FORM_TYPE => Err("must be application/x-www-form-urlencoded for a `form`"),
        () if !is_form && (essence.starts_with(FORM_TYPE) || essence.starts_with("multipart/")) => {
            Err("does not describe a JSON body. For a form, give a `form` table")
        }
        () => Ok(()),
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Receivers disagree about other bytes, so those could arrive as something that nobody saw.
fn check_value(text: &str) -> Result<(), &'static str> {
    let is_plain = text.len() <= MAX_VALUE_BYTES && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain { Ok(()) } else { Err("it must be one line of at most 4,000 printable ASCII characters") }
}
