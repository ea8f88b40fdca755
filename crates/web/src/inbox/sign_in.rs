//! The sign-in page, links that work once, and signing out. Every path keeps `next`, the page that was asked for.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use futures_util::FutureExt;
use visto_core::{
    Code, Period, Refusal,
    authority::{Person, normal_email},
};
use visto_gate::CredentialKind;
use visto_locale::Language;

use super::{
    form::{Form, Open, Submitted},
    once::Once,
    page::{ErrorPage, Shown, render},
    refill::Refill,
    text::encoded,
    visitor::{Nonce, Reviewer, SIGN_IN_COOKIE, Visitor, set_cookie},
};
use crate::{
    app::App,
    letters::{self, Letter},
};

/// Who is signed in already, if anyone is.
type Known = Result<Reviewer, ErrorPage>;

fn address(next: &str) -> String {
    format!("/sign-in?next={}", encoded(next))
}

pub fn page(app: &App, v: &Visitor, next: &str, why: Option<String>) -> Response {
    draw(app, v, next, why, &Refill::default())
}

fn draw(app: &App, v: &Visitor, next: &str, why: Option<String>, f: &Refill) -> Response {
    #[derive(Template)]
    #[template(path = "sign_in.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        ways: &'a App,
        next: &'a str,
        why: Option<String>,
    }

    let here = if v.here == next { next.into() } else { address(next) };
    f.answer(render(&Page { v: &Visitor { here, nonce: Nonce::random().0, ..v.clone() }, f, ways: app, next, why }))
}

fn mailed_address(email: &str, next: &str) -> String {
    format!("{}&mailed={}", address(next), encoded(email))
}

fn mailed(v: &Visitor, email: &str, next: &str) -> Response {
    #[derive(Template)]
    #[template(path = "link_mailed.html")]
    struct Page<'a> {
        v: &'a Visitor,
        email: &'a str,
        again: String,
    }

    render(&Page { v: &Visitor { here: mailed_address(email, next), ..v.clone() }, email, again: address(next) })
}

pub async fn choose(State(app): State<App>, v: Visitor, known: Known, query: Form) -> Response {
    match normal_email(query.get("mailed")) {
        // They have signed in in another tab.
        _ if known.is_ok() && !query.get("next").is_empty() => Redirect::to(query.next()).into_response(),
        Ok(email) if app.mailer.is_some() => mailed(&v, &email, query.next()),
        _ => page(&app, &v, query.next(), None),
    }
}

/// The answer is the same, and takes as long, whether or not the address is anyone's.
pub async fn mail_link(State(app): State<App>, Open(v, form): Open) -> Shown {
    app.mailer.as_ref().ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let next = form.next().to_owned();
    let issuers: Vec<_> = app.providers.iter().map(|provider| provider.settings.issuer.as_str()).collect();
    let asked = match normal_email(form.get("email").trim()) {
        Ok(email) => app.gate.ask_for_link(&email, &issuers).await.map(|person| (email, person)),
        Err(problem) => Err(Refusal::invalid("email", problem)),
    };
    let (email, person) = match asked {
        Ok(asked) => asked,
        Err(refusal) => {
            let f = Refill::refused(&v, form, refusal, &[(Code::RateLimited, "email", "flaw-too-many-links")])?;
            return Ok(draw(&app, &v, &next, None, &f));
        }
    };
    let redirect = Redirect::to(&mailed_address(&email, &next));
    let answer = if form.nonce().is_some() { redirect.clone().into_response() } else { mailed(&v, &email, &next) };
    // Copies are told apart only after the answer, so that it betrays nothing, and strangers' forms store nothing.
    if let Some(person) = person {
        let (own, once) = (app.clone(), Once::new(&app, "", "/sign-in", &form));
        let send = send_link(app.clone(), person, v.language, next).map(|()| redirect);
        app.gate.spawn(async move { once.run(&own, send).await });
    }
    Ok(answer)
}

async fn send_link(app: App, person: Person, language: Language, next: String) {
    if let Ok(link) = app.gate.link_to_mail(&person).await {
        let query = if next == "/" { String::new() } else { format!("?next={}", encoded(&next)) };
        letters::send(&app, Letter::SignIn, language, person.name(), &(link + &query)).await;
    }
}

/// Someone who is signed in needs no link to go on to the page that it named.
fn used_link(is_signed_in: bool, next: &str) -> Shown {
    match next {
        _ if !is_signed_in => Err(ErrorPage::about(Code::Unauthenticated, "used-link").back_to(next.into())),
        "/" => Err(ErrorPage::about(Code::WrongState, "signed-in")),
        _ => Ok(Redirect::to(next).into_response()),
    }
}

/// Opening a link changes nothing, since mail scanners open them too.
pub async fn offer(State(app): State<App>, v: Visitor, known: Known, Path(link): Path<String>, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "link.html")]
    struct Page<'a> {
        v: &'a Visitor,
        email: &'a str,
        link: &'a str,
        next: &'a str,
    }

    let Some(owner) = app.gate.identify_person(&link, CredentialKind::Link).await? else {
        return used_link(known.is_ok(), query.next());
    };
    let v = &Visitor { nonce: Nonce::random().0, ..v };
    Ok(render(&Page { v, email: owner.email.as_deref().unwrap_or(owner.name()), link: &link, next: query.next() }))
}

/// A second tap gets the sign-in that the first one made. That takes the page's nonce, so the link alone stays spent.
pub async fn accept(State(app): State<App>, known: Known, Path(link): Path<String>, Open(_, form): Open) -> Shown {
    let (once, is_signed_in) = (Once::new(&app, &link, "/sign-in", &form), known.is_ok());
    if app.gate.identify_person(&link, CredentialKind::Link).await?.is_none() {
        return match once.earlier(&app).await {
            Ok(Some(answer)) => Ok(answer),
            Err(error) if error.refusal.code == Code::Unavailable => Err(error),
            _ => used_link(is_signed_in, form.next()),
        };
    }
    let own = app.clone();
    once.run(&app, async move {
        let Some(session) = own.gate.sign_in(&link).await? else { return used_link(is_signed_in, form.next()) };
        let cookie = set_cookie(&own, SIGN_IN_COOKIE, &session.cookie, session.lasts);
        Ok(([cookie], Redirect::to(form.next())).into_response())
    })
    .await
}

pub async fn sign_out(State(app): State<App>, Submitted(reviewer, _): Submitted) -> Shown {
    app.gate.sign_out(&reviewer.cookie).await?;
    Ok(([set_cookie(&app, SIGN_IN_COOKIE, "", Period::ZERO)], Redirect::to("/")).into_response())
}
