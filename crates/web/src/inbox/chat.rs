//! Linking and unlinking a person's own account at a chat service.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use futures_util::future::join_all;
use visto_channels::{Channels, Kind};
use visto_core::{
    Code, Refusal,
    authority::Person,
    tenant::{qualified, unqualified},
};

use super::{form::Submitted, page::Shown, secrets::Secrets};
use crate::app::App;

/// A service at which a person can link an account: through the operator's channels, or through one tenant's.
pub struct Chat {
    pub kind: Kind,
    /// What the account is stored under, and its part of a path.
    pub name: String,
    /// The service's name, and the tenant's scope.
    pub label: String,
    pub is_linked: bool,
    channels: Arc<Channels>,
}

/// `issuers` are those at which the person has an account, which can be unlinked even if no channel uses it.
pub async fn chats(app: &App, person: &Person, issuers: &[String]) -> Result<Vec<Chat>, Refusal> {
    let mut chats = Vec::new();
    for channels in [app.channels.clone()].into_iter().chain(Channels::of_tenants_of(&app.gate, person).await?) {
        for kind in channels.services.kinds().filter(|kind| kind.links_by_code) {
            let name = qualified(kind.name, channels.tenant_id());
            let is_linked = issuers.contains(&name);
            if is_linked || channels.all().iter().any(|channel| channel.kind.name == kind.name) {
                let scope = channels.tenant.as_ref().map(|tenant| format!(" ({})", tenant.scope.as_str()));
                let label = format!("{}{}", kind.label, scope.unwrap_or_default());
                chats.push(Chat { kind, name, label, is_linked, channels: channels.clone() });
            }
        }
    }
    Ok(chats)
}

pub async fn link(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let chats = chats(&app, &reviewer.person, &[]).await?;
    let chat = chats.iter().find(|chat| [chat.name.as_str(), chat.kind.name].contains(&&*service));
    let Chat { kind, channels, .. } = chat.ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let code = app.gate.new_link_code(kind.name, channels.tenant_id(), &reviewer.person).await?;
    let channels = channels.all().iter().filter(|channel| channel.kind.name == kind.name);
    let hints = join_all(channels.map(|channel| channel.service.link_hint(&code, reviewer.v.language))).await;
    let message = hints.iter().flatten().next().map_or(code.as_str(), |hint| &hint.message).into();
    let shortcuts = hints.into_iter().filter_map(|hint| hint?.shortcut).collect();
    let page = Secrets::new("chat-link", kind.label, "/account").saying("chat-code-text");
    Ok(page.with("code", message).with_shortcuts(shortcuts).answer(&reviewer.v))
}

/// It works even when no channel uses the service any more.
pub async fn unlink(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let (name, tenant) = unqualified(&service);
    let kind = app.channels.services.kinds().find(|kind| kind.name == name && kind.links_by_code);
    let kind = kind.ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    app.gate.unlink(&qualified(kind.name, tenant.as_ref()), &reviewer.person).await?;
    Ok(Redirect::to("/account").into_response())
}
