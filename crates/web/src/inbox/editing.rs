//! Edit, preview, approve. Nothing is stored until the last, which is an ordinary decision with content.

use askama::Template;
use axum::{
    extract::{Path, State as With},
    http::StatusCode,
};
use visto_channels::card::{Card, Change, Difference, Edit, Patience, Subject};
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
    filter::Filter,
    form::{Form, Submitted},
    input::Input,
    lookup::load,
    mail::sandboxed,
    page::{ErrorPage, Shown, render, revisitable},
    text::{address, brief, ends, literal, size},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

/// A preview's form repeats the typed fields up to this size, for a refusal to give back.
const MOST_REPEATED_BYTES: usize = 32 << 10;

#[derive(Template)]
#[template(path = "edit.html")]
struct EditPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    inputs: Vec<Input<'a>>,
    /// What is wrong that belongs to no one control.
    problems: Vec<String>,
    /// Set once the form has been to the server: the preview's comment, on its way back there.
    resumed: Option<&'a str>,
    filter: &'a Filter,
}

#[derive(Template)]
#[template(path = "preview.html")]
struct PreviewPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    edited: &'a Request,
    card: Card<'a>,
    differences: Vec<Difference>,
    typed: Vec<&'a Input<'a>>,
    comment: &'a str,
    filter: &'a Filter,
    is_preview: bool,
}

/// The request, if the person may edit it and it is still the revision that they began from.
async fn open(
    app: &App,
    reviewer: &mut Reviewer,
    id: &str,
    form: &Form,
    filter: &Filter,
) -> Result<Snapshot, ErrorPage> {
    let loaded = load(app, reviewer, id).await?;
    let request = &loaded.request;
    let refusal = match request.state {
        State::Expired => Refusal::new(Code::Expired, ""),
        _ if form.get("digest") != request.digest() => Refusal::new(Code::StaleDigest, ""),
        _ if abilities(request, &reviewer.caller(), loaded.now).contains(&Ability::Edit) => return Ok(loaded),
        _ if request.is_out_of_turn(&reviewer.person) => Refusal::out_of_turn(),
        State::Pending => Refusal::new(Code::Forbidden, ""),
        state => Refusal { state: Some(state), ..Refusal::new(Code::WrongState, "") },
    };
    Err(ErrorPage::from(refusal).back_to(filter.page_of(&request.id)))
}

async fn inputs<'a>(app: &App, request: &'a Request, content: &Json) -> Result<Vec<Input<'a>>, Refusal> {
    let schema = app
        .gate
        .catalog_of(request)
        .await?
        .action(&request.action, request.scope.as_ref())
        .map(|action| action.json_schema())
        .unwrap_or_default();
    let required = schema.get("required").map_or(&[][..], Json::items);
    let is_required = |name: &str| required.iter().any(|other| other.as_str() == Some(name));
    let editable = request.sealed().fields.iter().filter(|look| look.editable);
    Ok(editable
        .map(|look| {
            let own = schema.get("properties").and_then(|all| all.get(&look.name));
            Input::new(look, own, !is_required(&look.name), content.get(&look.name))
        })
        .collect())
}

fn edit(digest: &str, content: Json) -> Decide {
    Decide {
        verdict: Verdict::Approve,
        digest: digest.into(),
        comment: None,
        content: Some(content),
        standing: None,
        via: Via::Inbox,
    }
}

async fn try_out(app: &App, reviewer: &Reviewer, loaded: &Snapshot, content: Json) -> Result<Request, Refusal> {
    app.gate.preview(reviewer.caller(), loaded, edit(loaded.request.digest(), content)).await
}

/// Names what a preview shows. A digest cannot: each sealing has a salt of its own.
fn likeness(sealed: &Sealed) -> String {
    let kept = sealed.facts.iter().flat_map(|fact| &fact.fields);
    let facts: Vec<_> = kept.filter(|field| field.recheck).map(|field| &field.value).collect();
    let shown = to_bytes(&(&sealed.title, &sealed.link, &sealed.fields, facts, &sealed.destination, &sealed.message));
    sha256(String::from_utf8_lossy(&shown).replace(&sealed.salt, "").as_bytes())
}

/// An edit is sealed when it is approved, under a configuration and with facts that may have changed since its preview.
/// Every other refusal is left to the decision itself, which puts it on record.
pub async fn check_previewed(
    app: &App,
    reviewer: &mut Reviewer,
    id: &str,
    form: &Form,
    content: &Json,
    filter: &Filter,
) -> Result<(), ErrorPage> {
    let loaded = load(app, reviewer, id).await?;

    match app.gate.preview(reviewer.caller(), &loaded, edit(form.get("digest"), content.clone())).await {
        Ok(edited) if likeness(edited.sealed()) != form.get("previewed") => {
            Err(ErrorPage::about(Code::StaleDigest, "old-preview").back_to(filter.page_of(&edited.id)))
        }
        Err(refusal) if refusal.code == Code::Unavailable => Err(refusal.into()),
        _ => Ok(()),
    }
}

pub async fn start(
    With(app): With<App>,
    mut reviewer: Reviewer,
    Path(id): Path<String>,
    filter: Filter,
    query: Form,
) -> Shown {
    let request = &open(&app, &mut reviewer, &id, &query, &filter).await?.request;
    Ok(render(&EditPage {
        v: &reviewer.v,
        request,
        inputs: inputs(&app, request, &request.sealed().content).await?,
        problems: Vec::new(),
        resumed: None,
        filter: &filter,
    }))
}

/// Back from the preview, with the edit so far.
pub async fn resume(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let request = &open(&app, &mut reviewer, &id, &form, &filter).await?.request;
    let content = Json::parse(form.get("content").as_bytes())?;
    let (inputs, resumed) = (inputs(&app, request, &content).await?, Some(form.get("comment")));
    Ok(revisitable(render(&EditPage {
        v: &reviewer.v,
        request,
        inputs,
        problems: Vec::new(),
        resumed,
        filter: &filter,
    })))
}

pub async fn preview(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let loaded = open(&app, &mut reviewer, &id, &form, &filter).await?;
    let (v, request, old) = (&reviewer.v, &loaded.request, &loaded.request.sealed().content);
    let (mut inputs, mut content) = (inputs(&app, request, old).await?, old.as_object().cloned().unwrap_or_default());
    for input in &mut inputs {
        let Some(typed) = form.all(&input.name()).next().map(String::from) else { continue };
        match input.read(&typed, old.get(&input.look.name)) {
            Some(value) => content.insert(input.look.name.clone(), value),
            None => content.shift_remove(&input.look.name),
        };
        input.text = typed;
        input.problem = input.is_broken_json().then(|| v.t("must-be-json"));
    }
    let (comment, filter) = (form.get("comment"), &filter);
    let flaws = match try_out(&app, &reviewer, &loaded, content.into()).await {
        Ok(edited) if inputs.iter().all(|input| input.problem.is_none()) => {
            super::changes::brace_to_compare(&edited).await;
            let card = Card::new(edited.sealed());
            let differences = card.changes_since(&Card::new(request.sealed()), &mut Patience::default());
            let mut room = MOST_REPEATED_BYTES;
            let changed =
                inputs.iter().filter(|input| old.get(&input.look.name) != card.sealed.content.get(&input.look.name));
            let typed =
                changed.filter(|input| room.checked_sub(input.text.len()).map(|left| room = left).is_some()).collect();
            let page = PreviewPage {
                v,
                request,
                edited: &edited,
                card,
                differences,
                typed,
                comment,
                filter,
                is_preview: true,
            };
            return Ok(revisitable(render(&page)));
        }
        Ok(_) => Vec::new(),
        Err(refusal) if refusal.code == Code::Invalid => refusal.flaws,
        Err(refusal) => return Err(ErrorPage::from(refusal).back_to(filter.page_of(&request.id))),
    };
    let mut problems = Vec::new();
    for flaw in flaws {
        let name = flaw.field.strip_prefix("content.").and_then(|name| name.split('[').next());
        match inputs.iter_mut().find(|input| Some(input.look.name.as_str()) == name) {
            Some(input) => input.problem = input.problem.take().or_else(|| Some(input.explain(&flaw.problem, v))),
            None => problems.push(format!("{} {}", flaw.field, flaw.problem)),
        }
    }
    let page = EditPage { v, request, inputs, problems, resumed: Some(comment), filter };
    Ok(revisitable((StatusCode::UNPROCESSABLE_ENTITY, render(&page))))
}

/// The edited mail's HTML, for the preview's frame.
pub async fn html(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let loaded = open(&app, &mut reviewer, &id, &form, &filter).await?;
    sandboxed(try_out(&app, &reviewer, &loaded, Json::parse(form.get("content").as_bytes())?).await?.sealed())
        .map(revisitable)
}
