//! Linking and unlinking a person's own account at a chat service.

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use futures_util::future::join_all;
use visto_channels::Kind;
use visto_core::{Code, Refusal};

use super::{form::Submitted, page::Shown, secrets::Secrets};
use crate::app::App;

fn linkable(mut kinds: impl Iterator<Item = Kind>, service: &str) -> Result<Kind, Refusal> {
    kinds.find(|kind| kind.name == service && kind.links_by_code).ok_or_else(|| Refusal::new(Code::NotFound, ""))
}

pub async fn link(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let kind = linkable(app.channels.all().iter().map(|channel| channel.kind), &service)?;
    let code = app.gate.new_link_code(kind.name, &reviewer.person).await?;
    let channels = app.channels.all().iter().filter(|channel| channel.kind.name == kind.name);
    let hints = join_all(channels.map(|channel| channel.service.link_hint(&code, reviewer.v.language))).await;
    let message = hints.iter().flatten().next().map_or(code.as_str(), |hint| &hint.message).into();
    let shortcuts = hints.into_iter().filter_map(|hint| hint?.shortcut).collect();
    let page = Secrets::new("chat-link", kind.label, "/account").saying("chat-code-text");
    Ok(page.with("code", message).with_shortcuts(shortcuts).answer(&reviewer.v))
}

/// It works even when no channel uses the service any more.
pub async fn unlink(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    app.gate.unlink(linkable(app.channels.services.kinds(), &service)?.name, &reviewer.person).await?;
    Ok(Redirect::to("/account").into_response())
}
