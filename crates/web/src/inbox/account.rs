//! A person's own page: their grants, their tokens, and how they like the inbox.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use visto_client as wire;
use visto_connect::oidc::Provider;
use visto_core::{Code, Period, Refusal, Timestamp, lifecycle::Expiry};
use visto_locale::Language;

use super::{
    chat::{Chat, chats},
    form::{Open, Submitted},
    page::{Shown, render},
    refill::Refill,
    secrets::Secrets,
    sources::Sources,
    text::literal,
    visitor::{LANGUAGE_COOKIE, Reviewer, THEME_COOKIE, Theme, Visitor, set_cookie},
};
use crate::app::App;

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    v: &'a Visitor,
    f: &'a Refill,
    sources: Sources,
    tokens: Vec<wire::Token>,
    /// Those at which this person has no account.
    providers: Vec<&'a Provider>,
    /// The chat services that they have linked or could link.
    chats: Vec<Chat>,
}

pub async fn show(State(app): State<App>, reviewer: Reviewer) -> Shown {
    draw(&app, &reviewer, &Refill::default()).await
}

async fn draw(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    let issuers = app.gate.issuers_of(reviewer.person.name()).await?;
    let has_account = |at: &str| issuers.iter().any(|issuer| issuer == at);
    let tokens = app.gate.tokens(&reviewer.caller()).await?;
    Ok(render(&AccountPage {
        chats: chats(app, &reviewer.person, &issuers).await?,
        v: &reviewer.v,
        f,
        sources: Sources::of(app, &reviewer.v, reviewer.person.name()).await?,
        tokens,
        providers: app.providers.iter().filter(|provider| !has_account(&provider.settings.issuer)).collect(),
    }))
}

fn at(moment: &jiff::Timestamp) -> Timestamp {
    (*moment).into()
}

pub async fn disconnect(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    form.removed(app.gate.disconnect(&reviewer.person, form.get("issuer")).await)?;
    Ok(Redirect::to("/account").into_response())
}

/// A token works through the whole of its last day, in UTC.
fn end_of_day(day: Option<String>) -> Result<Option<Expiry>, Refusal> {
    let end = day.map(|day| format!("{}T23:59:59Z", day.trim()).parse().map(Expiry::At)).transpose();
    end.map_err(|problem: String| Refusal::invalid("expires_at", problem))
}

pub async fn add_token(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let made = match end_of_day(form.typed("expires_at")) {
        Ok(expiry) => app.gate.add_token(&reviewer.caller(), form.get("label").trim(), expiry).await,
        Err(refusal) => Err(refusal),
    };
    match made {
        Ok(made) => Ok(Secrets::new("token-made", "", "/account").with("token", made.token).answer(&reviewer.v)),
        Err(refusal) => {
            let f = Refill::refused(&reviewer.v, form, refusal, &[(Code::WrongState, "label", "flaw-most-tokens")])?;
            Ok(f.answer(draw(&app, &reviewer, &f).await?))
        }
    }
}

pub async fn revoke_token(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    form.removed(app.gate.revoke_token(&reviewer.caller(), &id).await)?;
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
