//! The sign-in page, links that work once, and signing out.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_core::{
    Code, Period, Refusal,
    authority::{Caller, Person, normal_email},
};

use super::{
    form::{Form, Open, Submitted},
    notice::{Notice, Shown, render},
    text::encoded,
    visitor::{SIGN_IN_COOKIE, Visitor, set_cookie},
};
use crate::{
    gate::{refuse, warn_of_outage},
    identity::{self, Kind, Letter, SignIn},
    language::Language,
    server::App,
};

const MAILED_LINK_LASTS: Period = Period::minutes(15);

pub fn page(app: &App, v: &Visitor, next: &str, why: Option<String>) -> Response {
    #[derive(Template)]
    #[template(path = "sign_in.html")]
    struct Page<'a> {
        v: &'a Visitor,
        ways: &'a SignIn,
        next: &'a str,
        why: Option<String>,
    }

    render(&Page { v, ways: &app.sign_in, next, why })
}

pub async fn choose(State(app): State<App>, v: Visitor, query: Form) -> Response {
    page(&app, &v, query.next(), None)
}

/// The answer is the same, and takes as long, whether or not the address is anyone's.
pub async fn mail_link(State(app): State<App>, Open(v, form): Open) -> Shown {
    #[derive(Template)]
    #[template(path = "link_mailed.html")]
    struct Page<'a> {
        v: &'a Visitor,
        email: &'a str,
    }

    let mailer = app.sign_in.mailer.as_ref().ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let email = normal_email(form.get("email").trim()).map_err(|_| Notice::about(Code::Invalid, "bad-address"))?;
    if !mailer.allows(&email) {
        return Err(Refusal { retry_after: Some(Period::minutes(12)), ..Refusal::new(Code::RateLimited, "") }.into());
    }
    let sending = send_link(app.clone(), email.clone(), v.language, form.next().into());
    app.gate.tasks.spawn(async move { sending.await.inspect_err(warn_of_outage) });
    Ok(render(&Page { v: &v, email: &email }))
}

async fn send_link(app: App, email: String, language: Language, next: String) -> visto_store::Result<()> {
    let store = &app.gate.store;
    // Someone whom their provider has shut out must not get back in by mail.
    let is_offered = |issuer: &String| app.sign_in.providers.iter().any(|provider| provider.settings.issuer == *issuer);
    let has_provider = store.accounts_of(&email).await?.iter().any(|account| is_offered(&account.issuer));
    if let Some(mailer) = app.sign_in.mailer.as_ref().filter(|_| !has_provider)
        && store.person(&email).await?.is_some()
    {
        let link = identity::issue_for(store, Kind::Link, &email, MAILED_LINK_LASTS).await?;
        let query = if next == "/" { String::new() } else { format!("?next={}", encoded(&next)) };
        mailer.send(Letter::SignIn, language, &email, &format!("{}/sign-in/{link}{query}", app.gate.public_url)).await;
    }
    Ok(())
}

fn used_link(form: &Form) -> Notice {
    Notice::about(Code::Unauthenticated, "used-link").back_to(form.next().into())
}

async fn link_owner(app: &App, link: &str, form: &Form) -> Result<Person, Notice> {
    match identity::verify(&app.gate.store, link, &[Kind::Link]).await? {
        Some(Caller::Person(person)) => Ok(person),
        _ => Err(used_link(form)),
    }
}

/// Opening a link changes nothing, since mail scanners open them too.
pub async fn offer(State(app): State<App>, v: Visitor, Path(link): Path<String>, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "link.html")]
    struct Page<'a> {
        v: &'a Visitor,
        email: &'a str,
        link: &'a str,
        next: &'a str,
    }

    Ok(render(&Page { v: &v, email: link_owner(&app, &link, &query).await?.name(), link: &link, next: query.next() }))
}

pub async fn accept(State(app): State<App>, Path(link): Path<String>, Open(_, form): Open) -> Shown {
    let (store, person) = (&app.gate.store, link_owner(&app, &link, &form).await?);
    let spent = identity::selector(&link).map(|(_, selector)| selector);
    let cookie = match identity::issue(store, Kind::Cookie, person.name(), spent).await {
        Err(visto_store::Error::Conflict(_)) => return Err(used_link(&form)),
        issued => issued.map_err(refuse)?,
    };
    store.close_invitation(person.name()).await.map_err(refuse)?;
    let cookie = set_cookie(&app, SIGN_IN_COOKIE, &cookie, Kind::Cookie.lifetime().unwrap_or_default());
    Ok(([cookie], Redirect::to(form.next())).into_response())
}

pub async fn sign_out(State(app): State<App>, Submitted(reviewer, _): Submitted) -> Shown {
    app.gate.store.remove_credential(&reviewer.selector).await.map_err(refuse)?;
    Ok(([set_cookie(&app, SIGN_IN_COOKIE, "", Period::ZERO)], Redirect::to("/")).into_response())
}
