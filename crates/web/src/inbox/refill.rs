//! Refuses a form in place: its page is drawn again with what was typed, and says what is wrong beside each field.
//!
//! Templates know a [`Refill`] as `f`, and include `refused.html` once. A flaw's words are the message `flaw-FIELD`.

use std::fmt::Write;

use askama::filters::Safe;
use axum::{
    http::{HeaderValue, header},
    response::Response,
};
use visto_core::{Code, Period, Refusal, refusal::Flaw};

use super::{
    form::Form,
    text::{brief, literal},
    visitor::Visitor,
};
use crate::api::status_of;

/// The default is a form that nobody has typed in.
#[derive(Default)]
pub struct Refill {
    form: Form,
    /// By field, in the reader's language.
    problems: Vec<(String, String)>,
    code: Option<Code>,
    retry_after: Option<Period>,
}

impl From<Form> for Refill {
    fn from(form: Form) -> Self {
        Self { form, ..Self::default() }
    }
}

impl Refill {
    /// `others` gives a field and a message for refusals that name no field. What fits nowhere is handed back.
    pub fn refused(v: &Visitor, form: Form, refusal: Refusal, others: &[(Code, &str, &str)]) -> Result<Self, Refusal> {
        let problems = match others.iter().find(|(code, ..)| *code == refusal.code) {
            Some((_, field, message)) => vec![(String::from(*field), v.t(message))],
            None if refusal.flaws.is_empty() => return Err(refusal),
            None => refusal.flaws.iter().map(|flaw| in_words(v, &form, flaw)).collect(),
        };
        Ok(Self { form, problems, code: Some(refusal.code), retry_after: refusal.retry_after })
    }

    /// With problems that are in words already, all beside one field.
    pub fn saying(form: Form, code: Code, field: &str, problems: impl IntoIterator<Item = String>) -> Self {
        let problems = problems.into_iter().map(|problem| (field.into(), problem)).collect();
        Self { form, problems, code: Some(code), retry_after: None }
    }

    pub fn is_refused(&self) -> bool {
        self.code.is_some()
    }

    pub fn value(&self, field: &str) -> &str {
        self.form.get(field)
    }

    /// The attribute of a checkbox.
    pub fn checked(&self, field: &str, value: &str) -> &'static str {
        if self.form.all(field).any(|ticked| ticked == value) { " checked" } else { "" }
    }

    /// The attributes that tie a control to its problems. The first one with a problem takes the focus.
    pub fn marks(&self, field: &str) -> Safe<String> {
        Safe(match self.problems.iter().position(|(name, _)| name == field) {
            Some(place) => {
                let focus = if place == 0 { " autofocus" } else { "" };
                format!(r#" aria-invalid="true" aria-describedby="problem-{field}"{focus}"#)
            }
            None => String::new(),
        })
    }

    pub fn problems(&self, field: &str) -> Safe<String> {
        let mut html = String::new();
        for (_, problem) in self.problems.iter().filter(|(name, _)| name == field) {
            let _ = write!(html, "<p>{}</p>", literal(problem));
        }
        Safe(if html.is_empty() { html } else { format!(r#"<div class="problem" id="problem-{field}">{html}</div>"#) })
    }

    /// Gives the page the refusal's status.
    pub fn answer(&self, mut page: Response) -> Response {
        if let Some(code) = self.code.filter(|_| page.status().is_success()) {
            *page.status_mut() = status_of(code);
        }
        page.headers_mut().extend(self.retry_after.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0 / 1000))));
        page
    }
}

/// A bad item of a list is quoted, and in a box of several lines it gets the number that its reader would count.
fn in_words(v: &Visitor, form: &Form, flaw: &Flaw) -> (String, String) {
    let (field, index) = flaw.item().map_or((flaw.field.as_str(), None), |(list, index)| (list, Some(index)));
    let is_whole_list = index.is_none() && form.lines(field).len() > 1;
    let key = if is_whole_list { "flaw-too-many".into() } else { format!("flaw-{field}") };
    // What a tenant's administrator may type is narrower, and some fields have words for that.
    let narrower = v.language.find(&format!("{key}-in-tenant"), &[]).filter(|_| !v.tenants.is_empty());
    let advice =
        narrower.or_else(|| v.language.find(&key, &[])).unwrap_or_else(|| v.with("must-be-other", &flaw.problem));
    let mut lines =
        form.all(field).flat_map(|text| (1..).zip(text.lines())).filter(|(_, line)| !line.trim().is_empty());
    let words = match index.and_then(|index| lines.nth(index)) {
        Some((number, line)) if form.get(field).contains('\n') => {
            format!("{} {advice}", v.with2("flaw-line", number, brief(line.trim())))
        }
        Some((_, line)) => format!("{} {advice}", v.with("flaw-item", brief(line.trim()))),
        None => advice,
    };
    (field.into(), words)
}
