//! What became of a batch. Its address says what was tried, and the rest is read afresh, so the page stays true.

use std::fmt;

use askama::Template;
use axum::extract::{Path, State as With};
use visto_core::{Code, Refusal, Timestamp, id::RequestId, request::Request};

use super::{
    filter::Filter,
    form::Form,
    outcome::Outcome,
    page::{Shown, render},
    text::{brief, encoded, literal},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

/// The most requests in one batch.
pub const MOST: usize = 20;

/// One request of a batch, as the address has it.
pub struct Line {
    id: RequestId,
    /// The one that was on the page, or zero if its digest named none.
    revision: u32,
    refused: Option<Code>,
}

impl Line {
    pub fn new(id: &RequestId, digest: &str, request: Option<&Request>, refused: Option<Code>) -> Self {
        let mut marks = (1..).zip(request.into_iter().flat_map(|request| &request.revisions));
        let revision = marks.find(|(_, mark)| mark.digest == digest).map_or(0, |(number, _)| number);
        Self { id: id.clone(), revision, refused }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let (id, revision) = (RequestId::parse(parts.next()?)?, parts.next()?.parse().ok()?);
        Some(Self { id, revision, refused: parts.next().map(str::parse).transpose().ok()? })
    }

    pub fn put_in(self, lines: &mut Vec<Self>) {
        match lines.iter().position(|line| line.id == self.id) {
            Some(place) => lines[place] = self,
            None => lines.push(self),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.id, self.revision)?;
        self.refused.map_or(Ok(()), |code| write!(f, ".{code}"))
    }
}

pub fn lines_of(form: &Form) -> Result<Vec<Line>, Refusal> {
    let lines: Option<Vec<_>> = form.get("lines").split_terminator('-').map(Line::parse).collect();
    // Those that were ticked, and as many that were only shown.
    lines.filter(|lines| lines.len() <= 2 * MOST).ok_or_else(|| Refusal::new(Code::Malformed, ""))
}

pub fn result_page(action: &str, lines: &[Line], filter: &Filter) -> String {
    let lines: Vec<_> = lines.iter().map(Line::to_string).collect();
    format!("/batch/{}/result{}", encoded(action), filter.and("lines", lines.join("-")))
}

#[derive(Template)]
#[template(path = "batch_result.html")]
struct ResultPage<'a> {
    v: &'a Visitor,
    action: &'a str,
    lines: &'a str,
    outcomes: Vec<Outcome>,
    /// How many of the requests this person can no longer see.
    gone: usize,
    filter: &'a Filter,
}

impl ResultPage<'_> {
    fn undoable(&self) -> Vec<&Request> {
        self.outcomes.iter().filter(|outcome| outcome.undo.is_some()).map(|outcome| &outcome.request).collect()
    }

    /// The end of the last undo window, if there are several.
    fn undo_all(&self) -> Option<Timestamp> {
        self.outcomes.iter().filter_map(|outcome| outcome.undo).max().filter(|_| self.undoable().len() > 1)
    }
}

pub async fn show(
    With(app): With<App>,
    mut reviewer: Reviewer,
    Path(action): Path<String>,
    filter: Filter,
    query: Form,
) -> Shown {
    let (mut outcomes, mut gone) = (Vec::new(), 0);
    for Line { id, revision, refused } in lines_of(&query)? {
        match app.gate.get(&reviewer.caller(), &id).await {
            Ok(snapshot) => {
                reviewer.v.now = snapshot.now;
                outcomes.push(Outcome::new(snapshot, &reviewer, revision, refused));
            }
            Err(refusal) if refusal.code == Code::Unavailable => return Err(refusal.into()),
            Err(_) => gone += 1,
        }
    }
    let (v, lines, filter) = (&reviewer.v, query.get("lines"), &filter);
    Ok(render(&ResultPage { v, action: &encoded(&action), lines, outcomes, gone, filter }))
}
