//! A person's own page: their grants, their tokens, and how they like the inbox.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use visto_client as wire;
use visto_connect::oidc::Provider;
use visto_core::{
    Code, Period, Refusal,
    authority::{Caller, Person},
    lifecycle::Expiry,
};
use visto_gate::view;
use visto_locale::Language;

use super::{
    chat::{Chat, chats},
    form::{Open, Submitted},
    page::{Shown, render},
    refill::Refill,
    secrets::Secrets,
    sources::Sources,
    text::{at, literal},
    visitor::{LANGUAGE_COOKIE, Reviewer, THEME_COOKIE, Theme, Visitor, set_cookie},
};
use crate::{app::App, letters};

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    v: &'a Visitor,
    f: &'a Refill,
    may_delegate: bool,
    /// Those that they gave, or that name them.
    delegations: Vec<wire::Delegation>,
    /// Whether the form that `f` refuses is the one that names a stand-in.
    is_of_stand_in: bool,
    sources: Sources,
    tokens: Vec<wire::Token>,
    passkeys: Vec<wire::Passkey>,
    /// They come in through the application alone.
    is_guest: bool,
    /// Those at which this person has no account.
    providers: Vec<&'a Provider>,
    /// The chat services that they have linked or could link.
    chats: Vec<Chat>,
}

impl AccountPage<'_> {
    /// Whether their address can stand in a command that the operator pastes into a shell.
    fn is_name_plain(&self) -> bool {
        !self.is_guest && self.v.name.chars().all(|c| c.is_alphanumeric() || "@.+-_".contains(c))
    }
}

pub async fn show(State(app): State<App>, reviewer: Reviewer) -> Shown {
    draw(&app, &reviewer, &Refill::default()).await
}

async fn draw(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    let issuers = app.gate.issuers_of(reviewer.person.name()).await?;
    let has_account = |at: &str| issuers.iter().any(|issuer| issuer == at);
    let tokens = app.gate.tokens(&reviewer.caller()).await?;
    let person = &reviewer.person;
    let has_any = reviewer.v.has_stand_ins || !person.delegations.is_empty() || !person.mandates.is_empty();
    // Without their role, so that an administrator sees only their own here.
    let plain = Caller::Person(Person { admin: false, ..person.clone() });
    let delegations = if has_any { app.gate.delegations(&plain).await? } else { Vec::new() };
    Ok(render(&AccountPage {
        may_delegate: app.gate.may_delegate(person).await?,
        delegations,
        is_of_stand_in: f.value("form") == "stand-in",
        chats: chats(app, &reviewer.person, &issuers).await?,
        v: &reviewer.v,
        f,
        sources: Sources::of(app, &reviewer.v, app.gate.sources(reviewer.person.name()).await?),
        is_guest: reviewer.person.id.is_guest(),
        tokens,
        passkeys: person.passkeys.iter().map(view::passkey).collect(),
        providers: app.providers.iter().filter(|provider| !has_account(&provider.settings.issuer)).collect(),
    }))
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

pub async fn add_stand_in(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let asked = wire::AddDelegation {
        stand_in: form.get("stand_in").trim().into(),
        starts_at: form.typed("starts_at").map(|day| day.trim().into()),
        ends_at: form.get("ends_at").trim().into(),
    };
    match app.gate.add_delegation(&reviewer.caller(), asked).await {
        Ok(named) => {
            letters::tell_stand_in(&app, reviewer.v.language, &named);
            Ok(Redirect::to("/account#stand-ins").into_response())
        }
        Err(refusal) => {
            let others = [
                (Code::WrongState, "stand_in", "flaw-most-stand-ins"),
                (Code::Forbidden, "stand_in", "flaw-cannot-delegate"),
            ];
            let f = Refill::refused(&reviewer.v, form, refusal, &others)?;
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
