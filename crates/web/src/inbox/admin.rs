//! The administrators' pages of people, and the journal.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_client as wire;
use visto_core::{Code, Refusal, Timestamp, authority::check_name};
use visto_gate::admin::{Admin, JOURNAL_PAGE, Permissions, parse_scope};

use super::{
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    refill::Refill,
    secrets::Secrets,
    sources::Sources,
    text::{encoded, literal},
    visitor::{Reviewer, Visitor},
};
use crate::{app::App, letters};

pub fn admin(app: &App, reviewer: &Reviewer) -> Result<Admin, ErrorPage> {
    app.gate.admin(&reviewer.caller()).map_err(|_| ErrorPage::about(Code::Forbidden, "admins-only"))
}

/// Each chosen permission, within the scope if one was typed.
fn grants(form: &Form) -> Option<Vec<String>> {
    let scope = form.typed("scope").map(|scope| format!("@{}", scope.trim())).unwrap_or_default();
    Some(form.lines("permission").into_iter().map(|permission| permission + &scope).collect())
}

/// A grant is typed in two fields, so its flaw goes to the one that is at fault.
fn refused(v: &Visitor, form: Form, mut refusal: Refusal) -> Result<Refill, Refusal> {
    let is_bad_scope = form.typed("scope").is_some_and(|scope| parse_scope(scope.trim()).is_err());
    for flaw in refusal.flaws.iter_mut().filter(|flaw| flaw.field.starts_with("grant")) {
        flaw.field = match flaw.item() {
            _ if is_bad_scope => "scope".into(),
            Some((_, index)) => format!("permission[{index}]"),
            None => "permission".into(),
        };
    }
    refusal.flaws.dedup_by(|one, other| one.field == other.field);
    Refill::refused(v, form, refusal, &[(Code::KeyConflict, "email", "flaw-listed")])
}

pub async fn people(State(app): State<App>, reviewer: Reviewer) -> Shown {
    draw_people(&app, &reviewer, &Refill::default()).await
}

async fn draw_people(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "people.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        people: Vec<wire::Person>,
        permissions: Permissions,
    }

    let people = admin(app, reviewer)?.people().await?;
    Ok(f.answer(render(&Page { v: &reviewer.v, f, people, permissions: app.gate.permissions() })))
}

pub async fn person(State(app): State<App>, reviewer: Reviewer, Path(email): Path<String>) -> Shown {
    draw_person(&app, &reviewer, &email, &Refill::default()).await
}

async fn draw_person(app: &App, reviewer: &Reviewer, email: &str, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "person.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        person: wire::Person,
        sources: Sources,
        here: &'a str,
        permissions: Permissions,
    }

    let person = admin(app, reviewer)?.people().await?.into_iter().find(|person| person.email == email.to_lowercase());
    let person = person.ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let v = &Visitor { here: format!("/admin/people/{}", encoded(&person.email)), ..reviewer.v.clone() };
    let sources = Sources::of(app, v, &person.email).await?;
    Ok(f.answer(render(&Page { v, f, here: &v.here, person, sources, permissions: app.gate.permissions() })))
}

async fn invited(app: &App, v: &Visitor, invitation: wire::Invitation) -> Response {
    let wire::Invitation { email, url, .. } = letters::invite(app, v.language, invitation).await;
    let page = Secrets::new("invitation-made", &email, "/admin/people");
    match url {
        Some(url) => page.saying("invitation-pass-on").with("link", url).answer(v),
        None => page.saying("invitation-mailed").answer(v),
    }
}

pub async fn invite(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let admin = admin(&app, &reviewer)?;
    let invite = wire::Invite {
        email: form.get("email").trim().into(),
        grants: grants(&form),
        admin: form.parsed("admin").ok(),
    };
    // On a page, a scope with nothing ticked is a slip, and would be dropped unseen.
    if form.nonce().is_some() && form.typed("scope").is_some() && form.typed("permission").is_none() {
        let alone = [(Code::Invalid, "scope", "flaw-scope-alone")];
        let f = Refill::refused(&reviewer.v, form, Refusal::new(Code::Invalid, ""), &alone)?;
        return draw_people(&app, &reviewer, &f).await;
    }
    match admin.invite(invite).await {
        Ok(invitation) => Ok(invited(&app, &reviewer.v, invitation).await),
        Err(refusal) => draw_people(&app, &reviewer, &refused(&reviewer.v, form, refusal)?).await,
    }
}

pub async fn change_person(
    State(app): State<App>,
    Path(email): Path<String>,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    let admin = admin(&app, &reviewer)?;
    match form.get("do") {
        "invite" => match admin.invite_again(&email).await {
            Err(refusal) if refusal.code == Code::WrongState => Err(ErrorPage::about(refusal.code, "no-invitation")),
            invitation => Ok(invited(&app, &reviewer.v, invitation?).await),
        },
        "disconnect" => {
            form.removed(admin.disconnect(&email, form.get("issuer")).await.map(drop))?;
            Ok(Redirect::to(&format!("/admin/people/{}", encoded(&email))).into_response())
        }
        "remove" => {
            form.removed(admin.remove_person(&email).await)?;
            Ok(Redirect::to("/admin/people").into_response())
        }
        _ => {
            let revoke = Some(form.all("revoke").map(String::from).collect());
            let change = wire::ChangePerson { grant: grants(&form), revoke, admin: form.parsed("admin").ok() };
            match admin.change_person(&email, change).await {
                Ok(_) => Ok(Redirect::to(&format!("/admin/people/{}", encoded(&email))).into_response()),
                Err(refusal) => draw_person(&app, &reviewer, &email, &refused(&reviewer.v, form, refusal)?).await,
            }
        }
    }
}

pub async fn journal(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "journal.html")]
    struct Page<'a> {
        v: &'a Visitor,
        entries: Vec<(Timestamp, wire::JournalEntry)>,
        next: Option<String>,
    }

    let entries =
        admin(&app, &reviewer)?.journal(Some(query.get("before")).filter(|id| check_name(id).is_ok())).await?;
    let next = entries.get(JOURNAL_PAGE - 1).map(|last| last.id.clone());
    Ok(render(&Page {
        v: &reviewer.v,
        entries: entries.into_iter().map(|entry| (entry.at.into(), entry)).collect(),
        next,
    }))
}
