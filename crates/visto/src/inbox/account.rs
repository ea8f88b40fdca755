//! A person's own page: their grants, their tokens, and how they like the inbox.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use visto_client as wire;
use visto_core::{Period, Timestamp, authority::Person};

use super::{
    admin::SecretPage,
    form::{Open, Submitted},
    notice::{Shown, render},
    text::literal,
    visitor::{LANGUAGE_COOKIE, Reviewer, THEME_COOKIE, Theme, Visitor, set_cookie},
};
use crate::{
    admin::tokens, channels::telegram::link, gate::refuse, identity::Provider, language::Language, server::App,
};

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    v: &'a Visitor,
    person: &'a Person,
    tokens: Vec<(Timestamp, wire::Token)>,
    /// Each with whether this person has an account there.
    providers: Vec<(&'a Provider, bool)>,
    /// Whether they have linked Telegram, if there is any use for that.
    telegram: Option<bool>,
}

pub async fn show(State(app): State<App>, reviewer: Reviewer) -> Shown {
    let accounts = app.gate.store.accounts_of(reviewer.person.name()).await.map_err(refuse)?;
    let is_connected = |provider: &Provider| accounts.iter().any(|account| account.issuer == provider.settings.issuer);
    let tokens = tokens::list(&app.gate, &reviewer.caller()).await?;
    let has_telegram = link::account_of(&app.gate.store, &reviewer.person).await?.is_some();
    Ok(render(&AccountPage {
        telegram: (has_telegram || link::is_offered(&app.gate)).then_some(has_telegram),
        v: &reviewer.v,
        person: &reviewer.person,
        tokens: tokens.into_iter().map(|token| (token.created_at.into(), token)).collect(),
        providers: app.sign_in.providers.iter().map(|provider| (provider, is_connected(provider))).collect(),
    }))
}

pub async fn add_token(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let (v, token) = (&reviewer.v, tokens::add(&app.gate, &reviewer.caller(), form.get("label").trim()).await?.token);
    Ok(render(&SecretPage {
        v,
        heading: v.t("token-made"),
        text: v.t("shown-once"),
        secrets: vec![("token", token)],
        back: "/account",
    }))
}

pub async fn revoke_token(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    tokens::revoke(&app.gate, &reviewer.caller(), &id).await?;
    Ok(Redirect::to("/account").into_response())
}

/// The choices belong to the browser, so that they hold before signing in too.
pub async fn prefer(State(app): State<App>, Open(_, form): Open) -> Shown {
    let language = form.parsed::<Language>("language").map(|language| (LANGUAGE_COOKIE, language.as_str()));
    let theme = form.parsed::<Theme>("theme").map(|theme| (THEME_COOKIE, theme.as_str()));
    let cookies =
        language.into_iter().chain(theme).map(|(name, value)| set_cookie(&app, name, value, Period::days(365)));
    Ok((AppendHeaders(cookies), Redirect::to(form.next())).into_response())
}
