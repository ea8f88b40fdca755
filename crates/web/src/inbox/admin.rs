//! The administrators' pages.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    action::Action,
    authority::{AUDIT, check_name},
};
use visto_gate::admin::{Admin, JOURNAL_PAGE};

use super::{
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    text::{encoded, literal},
    visitor::{Reviewer, Visitor},
};
use crate::{app::App, letters};

/// Shows secrets that are stored nowhere, so it answers the form itself.
#[derive(Template)]
#[template(path = "secret.html")]
pub struct SecretPage<'a> {
    pub v: &'a Visitor,
    pub heading: String,
    pub text: String,
    pub secrets: Vec<(&'static str, String)>,
    pub back: &'static str,
}

fn admin(app: &App, reviewer: &Reviewer) -> Result<Admin, ErrorPage> {
    app.gate.admin(&reviewer.caller()).map_err(|_| ErrorPage::about(Code::Forbidden, "admins-only"))
}

fn permissions(app: &App) -> BTreeSet<String> {
    let catalog = app.gate.catalog();
    catalog.all_settings().into_iter().flat_map(Action::permissions).chain([AUDIT]).map(String::from).collect()
}

/// Each chosen permission, within the scope if one was typed.
fn grants(form: &Form) -> Option<Vec<String>> {
    let scope = form.typed("scope").map(|scope| format!("@{}", scope.trim())).unwrap_or_default();
    Some(form.lines("permission").into_iter().map(|permission| permission + &scope).collect())
}

pub async fn people(State(app): State<App>, reviewer: Reviewer) -> Shown {
    #[derive(Template)]
    #[template(path = "people.html")]
    struct Page<'a> {
        v: &'a Visitor,
        people: Vec<wire::Person>,
        permissions: BTreeSet<String>,
    }

    let people = admin(&app, &reviewer)?.people().await?;
    Ok(render(&Page { v: &reviewer.v, people, permissions: permissions(&app) }))
}

pub async fn person(State(app): State<App>, reviewer: Reviewer, Path(email): Path<String>) -> Shown {
    #[derive(Template)]
    #[template(path = "person.html")]
    struct Page<'a> {
        v: &'a Visitor,
        person: wire::Person,
        here: String,
        permissions: BTreeSet<String>,
    }

    let person =
        admin(&app, &reviewer)?.people().await?.into_iter().find(|person| person.email == email.to_lowercase());
    let person = person.ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    Ok(render(&Page {
        v: &reviewer.v,
        here: format!("/admin/people/{}", encoded(&person.email)),
        person,
        permissions: permissions(&app),
    }))
}

async fn invited(app: &App, v: &Visitor, invitation: wire::Invitation) -> Response {
    let wire::Invitation { email, url } = letters::invite(app, v.language, invitation).await;
    let text = v.t(if url.is_some() { "invitation-pass-on" } else { "invitation-mailed" });
    let secrets = url.map(|url| ("link", url)).into_iter().collect();
    render(&SecretPage { v, heading: v.with("invitation-made", email), text, secrets, back: "/admin/people" })
}

pub async fn invite(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let invite = wire::Invite {
        email: form.get("email").trim().into(),
        grants: grants(&form),
        admin: form.parsed("admin").ok(),
    };
    Ok(invited(&app, &reviewer.v, admin(&app, &reviewer)?.invite(invite).await?).await)
}

pub async fn change_person(
    State(app): State<App>,
    Path(email): Path<String>,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    let admin = admin(&app, &reviewer)?;
    match form.get("do") {
        "invite" => Ok(invited(&app, &reviewer.v, admin.invite_again(&email).await?).await),
        "remove" => Ok(admin.remove_person(&email).await.map(|()| Redirect::to("/admin/people"))?.into_response()),
        _ => {
            let revoke = Some(form.all("revoke").map(String::from).collect());
            admin
                .change_person(
                    &email,
                    wire::ChangePerson { grant: grants(&form), revoke, admin: form.parsed("admin").ok() },
                )
                .await?;
            Ok(Redirect::to(&format!("/admin/people/{}", encoded(&email))).into_response())
        }
    }
}

pub async fn agents(State(app): State<App>, reviewer: Reviewer) -> Shown {
    #[derive(Template)]
    #[template(path = "agents.html")]
    struct Page<'a> {
        v: &'a Visitor,
        agents: Vec<wire::Agent>,
        actions: Vec<String>,
    }

    let agents = admin(&app, &reviewer)?.agents().await?;
    Ok(render(&Page {
        v: &reviewer.v,
        agents,
        actions: app.gate.catalog().known_actions().iter().map(|action| action.name.clone()).collect(),
    }))
}

fn keys(v: &Visitor, wire::AgentSecrets { name, key, webhook_secret }: wire::AgentSecrets) -> Response {
    let secrets = vec![("key", key), ("webhook", webhook_secret)];
    render(&SecretPage {
        v,
        heading: v.with("agent-keys", name),
        text: v.t("shown-once"),
        secrets,
        back: "/admin/agents",
    })
}

pub async fn add_agent(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let [actions, scopes, callbacks] = ["actions", "scopes", "callbacks"].map(|list| Some(form.lines(list)));
    let agent = wire::AddAgent { name: form.get("name").trim().into(), actions, scopes, callbacks };
    Ok(keys(&reviewer.v, admin(&app, &reviewer)?.add_agent(agent).await?))
}

pub async fn change_agent(
    State(app): State<App>,
    Path(name): Path<String>,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    let admin = admin(&app, &reviewer)?;
    match form.get("do") {
        "rotate" => {
            let overlap = visto_core::Period::hours(if form.get("overlap").is_empty() { 0 } else { 24 });
            Ok(keys(&reviewer.v, admin.rotate_agent(&name, overlap).await?))
        }
        "remove" => Ok(admin.remove_agent(&name).await.map(|_| Redirect::to("/admin/agents"))?.into_response()),
        _ => Err(Refusal::new(Code::Malformed, "").into()),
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
