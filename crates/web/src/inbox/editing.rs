//! Edit, preview, approve. Nothing is stored until the last, which is an ordinary decision with content.

use askama::Template;
use axum::{
    extract::{Path, State as With},
    http::StatusCode,
    response::IntoResponse,
};
use visto_channels::card::{Card, Difference, Edit};
use visto_core::{
    Code, Json, Refusal,
    json::to_bytes,
    lifecycle::{Ability, Decide, abilities},
    request::{Request, State, Verdict, Via},
    revision::{FieldType, Sealed},
    secret::sha256,
};
use visto_gate::Snapshot;

use super::{
    form::{Form, Submitted},
    input::Input,
    lookup::load,
    mail::sandboxed,
    page::{ErrorPage, Shown, render},
    text::{address, brief, ends, literal, size},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

#[derive(Template)]
#[template(path = "edit.html")]
struct EditPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    inputs: Vec<Input<'a>>,
    /// What is wrong that belongs to no one control.
    problems: Vec<String>,
}

#[derive(Template)]
#[template(path = "preview.html")]
struct PreviewPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    edited: &'a Request,
    card: Card<'a>,
    differences: Vec<Difference>,
    is_preview: bool,
}

/// The request, if the person may edit it and it is still the revision that they began from.
async fn open(app: &App, reviewer: &mut Reviewer, id: &str, form: &Form) -> Result<Snapshot, ErrorPage> {
    let loaded = load(app, reviewer, id).await?;
    let request = &loaded.request;
    let refusal = match request.state {
        State::Expired => Refusal::new(Code::Expired, ""),
        _ if form.get("digest") != request.digest() => Refusal::new(Code::StaleDigest, ""),
        _ if abilities(request, &reviewer.caller(), loaded.now).contains(&Ability::Edit) => return Ok(loaded),
        State::Pending => Refusal::new(Code::Forbidden, ""),
        state => Refusal { state: Some(state), ..Refusal::new(Code::WrongState, "") },
    };
    Err(ErrorPage::from(refusal).back_to(format!("/requests/{}", request.id)))
}

fn inputs<'a>(app: &App, request: &'a Request, content: &Json) -> Vec<Input<'a>> {
    let schema = app
        .gate
        .catalog()
        .action(&request.action, request.scope.as_ref())
        .map(|action| action.json_schema())
        .unwrap_or_default();
    let editable = request.sealed().fields.iter().filter(|look| look.editable);
    editable
        .map(|look| {
            Input::new(look, schema.get("properties").and_then(|all| all.get(&look.name)), content.get(&look.name))
        })
        .collect()
}

fn edit(digest: &str, content: Json) -> Decide {
    Decide { verdict: Verdict::Approve, digest: digest.into(), comment: None, content: Some(content), via: Via::Inbox }
}

async fn try_out(app: &App, reviewer: &Reviewer, loaded: &Snapshot, content: Json) -> Result<Request, Refusal> {
    app.gate.preview(reviewer.caller(), loaded, edit(loaded.request.digest(), content)).await
}

/// Names what a preview shows. A digest cannot: each sealing has a salt of its own.
fn likeness(sealed: &Sealed) -> String {
    let shown = to_bytes(&(&sealed.title, &sealed.link, &sealed.fields, &sealed.destination, &sealed.message));
    sha256(String::from_utf8_lossy(&shown).replace(&sealed.salt, "").as_bytes())
}

/// An edit is sealed when it is approved, under a configuration that may have changed since its preview.
/// Every other refusal is left to the decision itself, which puts it on record.
pub async fn check_previewed(
    app: &App,
    reviewer: &mut Reviewer,
    id: &str,
    form: &Form,
    content: &Json,
) -> Result<(), ErrorPage> {
    let loaded = load(app, reviewer, id).await?;

    match app.gate.preview(reviewer.caller(), &loaded, edit(form.get("digest"), content.clone())).await {
        Ok(edited) if likeness(edited.sealed()) != form.get("previewed") => {
            Err(ErrorPage::about(Code::StaleDigest, "old-preview").back_to(format!("/requests/{}", edited.id)))
        }
        Err(refusal) if refusal.code == Code::Unavailable => Err(refusal.into()),
        _ => Ok(()),
    }
}

pub async fn start(With(app): With<App>, mut reviewer: Reviewer, Path(id): Path<String>, query: Form) -> Shown {
    let request = &open(&app, &mut reviewer, &id, &query).await?.request;
    Ok(render(&EditPage {
        v: &reviewer.v,
        request,
        inputs: inputs(&app, request, &request.sealed().content),
        problems: Vec::new(),
    }))
}

/// Back from the preview, with the edit so far.
pub async fn resume(With(app): With<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let request = &open(&app, &mut reviewer, &id, &form).await?.request;
    let content = Json::parse(form.get("content").as_bytes())?;
    Ok(render(&EditPage { v: &reviewer.v, request, inputs: inputs(&app, request, &content), problems: Vec::new() }))
}

pub async fn preview(With(app): With<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let loaded = open(&app, &mut reviewer, &id, &form).await?;
    let (v, request, old) = (&reviewer.v, &loaded.request, &loaded.request.sealed().content);
    let (mut inputs, mut content) = (inputs(&app, request, old), old.as_object().cloned().unwrap_or_default());
    for input in &mut inputs {
        let Some(typed) = form.all(&input.name()).next().map(String::from) else { continue };
        match input.read(&typed, old.get(&input.look.name)) {
            Some(value) => content.insert(input.look.name.clone(), value),
            None => content.shift_remove(&input.look.name),
        };
        input.text = typed;
        input.problem = input.is_broken_json().then(|| v.t("must-be-json"));
    }
    let flaws = match try_out(&app, &reviewer, &loaded, content.into()).await {
        Ok(edited) if inputs.iter().all(|input| input.problem.is_none()) => {
            let card = Card::new(edited.sealed());
            let differences = card.changes_since(&Card::new(request.sealed()));
            return Ok(render(&PreviewPage { v, request, edited: &edited, card, differences, is_preview: true }));
        }
        Ok(_) => Vec::new(),
        Err(refusal) if refusal.code == Code::Invalid => refusal.flaws,
        Err(refusal) => return Err(ErrorPage::from(refusal).back_to(format!("/requests/{}", request.id))),
    };
    let mut problems = Vec::new();
    for flaw in flaws {
        let name = flaw.field.strip_prefix("content.").and_then(|name| name.split('[').next());
        match inputs.iter_mut().find(|input| Some(input.look.name.as_str()) == name) {
            Some(input) => input.problem = input.problem.take().or_else(|| Some(input.explain(&flaw.problem, v))),
            None => problems.push(format!("{} {}", flaw.field, flaw.problem)),
        }
    }
    Ok((StatusCode::UNPROCESSABLE_ENTITY, render(&EditPage { v, request, inputs, problems })).into_response())
}

/// The edited mail's HTML, for the preview's frame.
pub async fn html(With(app): With<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let loaded = open(&app, &mut reviewer, &id, &form).await?;
    sandboxed(try_out(&app, &reviewer, &loaded, Json::parse(form.get("content").as_bytes())?).await?.sealed())
}
