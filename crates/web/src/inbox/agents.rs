//! The administrators' pages of agents.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_client as wire;
use visto_core::{Code, Period, Refusal, Timestamp, json, secret::sha256};
use visto_gate::admin::Manager;

use super::{
    admin::manager,
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    refill::Refill,
    secrets::Secrets,
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LIST: &str = "/admin/agents";

async fn find(app: &App, reviewer: &Reviewer, name: &str) -> Result<wire::Agent, ErrorPage> {
    let agent = manager(app, reviewer)?.agents().await?.into_iter().find(|agent| agent.name == name);
    Ok(agent.ok_or_else(|| Refusal::new(Code::NotFound, ""))?)
}

/// Stands for the limits that a page showed, so that saving it does not undo a colleague's change unseen.
fn fingerprint(agent: &wire::Agent) -> String {
    sha256(&json::to_bytes(agent))
}

fn at(time: &jiff::Timestamp) -> Timestamp {
    (*time).into()
}

pub fn keys(v: &Visitor, wire::AgentSecrets { name, key, webhook_secret }: wire::AgentSecrets, back: &str) -> Response {
    Secrets::new("agent-keys", &name, back).with("key", key).with("webhook", webhook_secret).answer(v)
}

pub async fn list(State(app): State<App>, reviewer: Reviewer) -> Shown {
    let own = reviewer.v.tenants.first().map(|tenant| ("scopes", tenant.clone()));
    draw_list(&app, &reviewer, &Form::of(own).into()).await
}

async fn draw_list(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "agents.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        agents: Vec<wire::Agent>,
        open: BTreeMap<String, i64>,
        clients: Vec<wire::ConnectedClient>,
        actions: BTreeSet<String>,
    }

    let manager = manager(app, reviewer)?;
    let (agents, open) = (manager.agents().await?, manager.open_requests().await?);
    let clients = if let Ok(admin) = manager.admin() { admin.clients().await? } else { Vec::new() };
    let actions = manager.actions(&reviewer.v.tenants).await?;
    Ok(f.answer(render(&Page { v: &reviewer.v, f, agents, open, clients, actions })))
}

pub async fn add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let [actions, scopes, callbacks] = ["actions", "scopes", "callbacks"].map(|list| Some(form.lines(list)));
    let agent = wire::AddAgent { name: form.get("name").trim().into(), actions, scopes, callbacks };
    match manager(&app, &reviewer)?.add_agent(agent).await {
        Ok(secrets) => Ok(keys(&reviewer.v, secrets, LIST)),
        Err(refusal) => {
            let f = Refill::refused(&reviewer.v, form, refusal, &[(Code::KeyConflict, "name", "flaw-name-taken")])?;
            draw_list(&app, &reviewer, &f).await
        }
    }
}

pub async fn show(State(app): State<App>, reviewer: Reviewer, Path(name): Path<String>) -> Shown {
    let agent = find(&app, &reviewer, &name).await?;
    let lists = [("scopes", agent.scopes.join("\n")), ("callbacks", agent.callbacks.join("\n"))];
    let form = Form::of(agent.actions.iter().map(|action| ("actions", action.clone())).chain(lists));
    draw_agent(&manager(&app, &reviewer)?, &reviewer.v, &agent, &form.into()).await
}

async fn draw_agent(manager: &Manager, v: &Visitor, agent: &wire::Agent, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "agent.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        agent: &'a wire::Agent,
        seen: String,
        actions: BTreeSet<String>,
    }

    // An action that has left the configuration keeps its box, since a list with none ticked allows all.
    let actions = manager.actions(&agent.scopes).await?.into_iter().chain(agent.actions.iter().cloned()).collect();
    let v = &Visitor { here: format!("{LIST}/{}", agent.name), ..v.clone() };
    Ok(f.answer(render(&Page { v, f, agent, seen: fingerprint(agent), actions })))
}

pub async fn change(State(app): State<App>, Path(name): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let manager = manager(&app, &reviewer)?;
    match form.get("do") {
        "change" => change_limits(&app, &reviewer, &name, form).await,
        "rotate" => {
            let overlap = Period::hours(if form.get("overlap").is_empty() { 0 } else { 24 });
            let pause =
                if form.get("pause").is_empty() { None } else { Some(manager.admin()?.pause_agent(&name).await?) };
            let back = pause.map_or(LIST.into(), |pause| format!("/admin/pauses/{}", pause.id));
            Ok(keys(&reviewer.v, manager.rotate_agent(&name, overlap).await?, &back))
        }
        "remove" => {
            form.removed(manager.remove_agent(&name).await)?;
            Ok(Redirect::to(LIST).into_response())
        }
        _ if !form.get("client").is_empty() => {
            form.removed(manager.admin()?.disconnect_client(form.get("client")).await)?;
            Ok(Redirect::to(LIST).into_response())
        }
        _ => Err(Refusal::new(Code::Malformed, "").into()),
    }
}

async fn change_limits(app: &App, reviewer: &Reviewer, name: &str, form: Form) -> Shown {
    let agent = find(app, reviewer, name).await?;
    // Lines are trimmed, which must not turn a stored scope into another.
    let as_stored = |line: String| match agent.scopes.iter().find(|scope| scope.trim() == line) {
        Some(stored) if !agent.scopes.contains(&line) => stored.clone(),
        _ => line,
    };
    let change = wire::ChangeAgent {
        actions: Some(form.lines("actions")),
        scopes: Some(form.lines("scopes").into_iter().map(as_stored).collect()),
        callbacks: Some(form.lines("callbacks")),
    };
    let changed = if form.get("seen") == fingerprint(&agent) {
        manager(app, reviewer)?.change_agent(name, change).await
    } else {
        Err(Refusal::new(Code::WrongState, ""))
    };
    match changed {
        Ok(_) => Ok(Redirect::to(LIST).into_response()),
        Err(refusal) => {
            let f =
                Refill::refused(&reviewer.v, form, refusal, &[(Code::WrongState, "seen", "flaw-changed-meanwhile")])?;
            draw_agent(&manager(app, reviewer)?, &reviewer.v, &agent, &f).await
        }
    }
}
