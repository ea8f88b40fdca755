//! Linking and unlinking a person's own account at a chat service.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use futures_util::future::join_all;
use visto_channels::{Channel, Channels, Kind};
use visto_core::{
    Code, Refusal,
    authority::{Person, check_name},
    tenant::{qualified, unqualified},
};

use super::{form::Submitted, page::Shown, secrets::Secrets};
use crate::app::App;

/// A place at which a person can link an account: through the operator's channels, or through one tenant's.
pub struct Chat {
    kind: Kind,
    /// What the account is stored under, and its part of a path.
    pub name: String,
    /// What people call it.
    pub service: String,
    /// The same, with the tenant's scope.
    pub label: String,
    pub is_linked: bool,
    channels: Arc<Channels>,
}

/// What an account that is linked through this channel is stored under, and what people call the chat.
fn links_of<'a>(channel: &'a Channel, channels: &Channels) -> (String, &'a str) {
    let shared = || (qualified(channel.kind.name, channels.tenant_id()), channel.kind.label);
    channel.service.own_links().unwrap_or_else(shared)
}

/// The same for an account whose channel may be gone, by its name. A channel's own has that after a colon.
fn kind_of<'a>(app: &App, issuer: &'a str) -> Option<(Kind, &'a str)> {
    let name = unqualified(issuer).0;
    let (kind, channel) = name.split_once(':').map_or((name, None), |(kind, channel)| (kind, Some(channel)));
    let kind = app.channels.services.kinds().find(|known| known.name == kind && known.links_by_code)?;
    Some((kind, channel.unwrap_or(kind.label)))
}

/// `issuers` are those at which the person has an account, which can be unlinked even if no channel uses it.
pub async fn chats(app: &App, person: &Person, issuers: &[String]) -> Result<Vec<Chat>, Refusal> {
    let mut chats: Vec<Chat> = Vec::new();
    for channels in [app.channels.clone()].into_iter().chain(Channels::of_tenants_of(&app.gate, person).await?) {
        let linking = channels.all().iter().filter(|channel| channel.kind.links_by_code);
        let offered = linking.map(|channel| (channel.kind, links_of(channel, &channels)));
        let held = issuers.iter().filter(|issuer| unqualified(issuer).1.as_ref() == channels.tenant_id());
        let held = held.filter_map(|issuer| kind_of(app, issuer).map(|(kind, label)| (kind, (issuer.clone(), label))));
        for (kind, (name, service)) in offered.chain(held) {
            if chats.iter().all(|chat| chat.name != name) {
                let scope = channels.tenant.as_ref().map(|tenant| format!(" ({})", tenant.scope.as_str()));
                let (label, is_linked) = (format!("{service}{}", scope.unwrap_or_default()), issuers.contains(&name));
                chats.push(Chat { kind, name, service: service.into(), label, is_linked, channels: channels.clone() });
            }
        }
    }
    Ok(chats)
}

pub async fn link(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let chats = chats(&app, &reviewer.person, &[]).await?;
    let chat = chats.iter().find(|chat| [chat.name.as_str(), chat.kind.name].contains(&&*service));
    let Chat { kind, name, service, channels, .. } = chat.ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let code = app.gate.new_link_code(kind.name, name, channels.tenant_id(), &reviewer.person).await?;
    let own: Vec<_> = channels.all().iter().filter(|channel| links_of(channel, channels).0 == *name).collect();
    let hints = join_all(own.iter().map(|channel| channel.service.link_hint(&code, reviewer.v.language))).await;
    let message = hints.iter().flatten().next().map_or(code.as_str(), |hint| &hint.message).into();
    let shortcuts = hints.into_iter().filter_map(|hint| hint?.shortcut).collect();
    let page = Secrets::new("chat-link", service, "/account").saying("chat-code-text");
    Ok(page.with("code", message).with_shortcuts(shortcuts).answer(&reviewer.v))
}

/// It works even when no channel uses the service any more.
pub async fn unlink(State(app): State<App>, Path(service): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    kind_of(&app, &service).filter(|_| check_name(&service).is_ok()).ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    app.gate.unlink(&service, &reviewer.person).await?;
    Ok(Redirect::to("/account").into_response())
}
