//! What a row under "Needs attention" says, and the form that dismisses it.

use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use visto_core::{
    Code, Refusal,
    attention::{may_dismiss, missing_grants, occurrence},
    authority::Person,
    cause::Cause,
    delivery::DESTINATION_CHANGED,
    id::RequestId,
    lifecycle::Operation,
    request::Request,
};

use super::{form::Submitted, page::Shown, text::brief, visitor::Visitor};
use crate::app::App;

/// More than a page shows.
const MOST_ENTRIES: usize = 200;

#[derive(Default)]
pub struct Entry {
    /// Each cause, in words.
    pub causes: Vec<String>,
    /// What the last attempt brought back. It is in English.
    pub error: Option<String>,
    /// Names exactly what is shown. Absent if this person may not dismiss it.
    pub ticket: Option<String>,
}

impl Entry {
    pub fn new(request: &Request, causes: &[Cause], person: &Person, v: &Visitor) -> Self {
        let error = request.delivery.answer.error.as_deref();
        let say = |cause: &Cause| match cause {
            Cause::Failed if error == Some(DESTINATION_CHANGED) => v.t("destination-changed"),
            Cause::Paused if let Some(pause) = &request.held => {
                let reason = pause.reason.as_deref().map(|reason| format!(" “{}”", brief(reason))).unwrap_or_default();
                v.with("cause-paused", v.by(&pause.by)) + &reason
            }
            _ => v.with(&format!("cause-{cause}"), brief(&missing_grants(request, request.scope.as_ref()))),
        };
        let is_of_delivery = causes.iter().any(|cause| cause.is_of_delivery());
        let ticket = causes
            .iter()
            .fold(format!("{}.{}", request.id, occurrence(request)), |ticket, cause| format!("{ticket}.{cause}"));
        Self {
            causes: causes.iter().map(say).collect(),
            error: error.filter(|error| is_of_delivery && *error != DESTINATION_CHANGED).map(brief),
            ticket: causes.iter().all(|cause| may_dismiss(request, person, *cause)).then_some(ticket),
        }
    }
}

fn read(ticket: &str) -> Option<(RequestId, Operation)> {
    let mut parts = ticket.split('.');
    let (id, occurrence) = (RequestId::parse(parts.next()?)?, parts.next()?.parse().ok()?);
    let causes = parts.map(|cause| cause.parse().ok()).collect::<Option<_>>()?;
    Some((id, Operation::Dismiss { causes, occurrence }))
}

pub async fn dismiss(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let entries: Option<Vec<_>> = form.get("entries").split(' ').take(MOST_ENTRIES + 1).map(read).collect();
    let entries = entries.filter(|entries| entries.len() <= MOST_ENTRIES);
    let mut refusal = None;
    for (id, dismiss) in entries.ok_or_else(|| Refusal::new(Code::Malformed, ""))? {
        refusal = refusal.or(app.gate.operate(reviewer.caller(), id, dismiss).await.err());
    }
    refusal.map_or_else(|| Ok(Redirect::to(form.next()).into_response()), |refusal| Err(refusal.into()))
}
