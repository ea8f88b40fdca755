//! The sign-in page, links that work once, and signing out.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_core::{
    Code, Period, Refusal,
    authority::{Person, normal_email},
};
use visto_gate::CredentialKind;
use visto_locale::Language;

use super::{
    form::{Form, Open, Submitted},
    page::{ErrorPage, Shown, render},
    text::encoded,
    visitor::{SIGN_IN_COOKIE, Visitor, set_cookie},
};
use crate::{
    app::App,
    letters::{self, Letter},
};

pub fn page(app: &App, v: &Visitor, next: &str, why: Option<String>) -> Response {
    #[derive(Template)]
    #[template(path = "sign_in.html")]
    struct Page<'a> {
        v: &'a Visitor,
        ways: &'a App,
        next: &'a str,
        why: Option<String>,
    }

    render(&Page { v, ways: app, next, why })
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

    app.mailer.as_ref().ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let email = normal_email(form.get("email").trim()).map_err(|_| ErrorPage::about(Code::Invalid, "bad-address"))?;
    let issuers: Vec<_> = app.providers.iter().map(|provider| provider.settings.issuer.as_str()).collect();
    if let Some(person) = app.gate.ask_for_link(&email, &issuers).await? {
        app.gate.spawn(send_link(app.clone(), person, v.language, form.next().into()));
    }
    Ok(render(&Page { v: &v, email: &email }))
}

async fn send_link(app: App, person: Person, language: Language, next: String) {
    if let Ok(link) = app.gate.link_to_mail(&person).await {
        let query = if next == "/" { String::new() } else { format!("?next={}", encoded(&next)) };
        letters::send(&app, Letter::SignIn, language, person.name(), &(link + &query)).await;
    }
}

fn used_link(form: &Form) -> ErrorPage {
    ErrorPage::about(Code::Unauthenticated, "used-link").back_to(form.next().into())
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

    let owner = app.gate.identify_person(&link, CredentialKind::Link).await?.ok_or_else(|| used_link(&query))?;
    Ok(render(&Page { v: &v, email: owner.name(), link: &link, next: query.next() }))
}

pub async fn accept(State(app): State<App>, Path(link): Path<String>, Open(_, form): Open) -> Shown {
    let session = app.gate.sign_in(&link).await?.ok_or_else(|| used_link(&form))?;
    let cookie = set_cookie(&app, SIGN_IN_COOKIE, &session.cookie, session.lasts);
    Ok(([cookie], Redirect::to(form.next())).into_response())
}

pub async fn sign_out(State(app): State<App>, Submitted(reviewer, _): Submitted) -> Shown {
    app.gate.sign_out(&reviewer.cookie).await?;
    Ok(([set_cookie(&app, SIGN_IN_COOKIE, "", Period::ZERO)], Redirect::to("/")).into_response())
}
