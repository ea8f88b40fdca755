//! Signing in by link, and the checks that keep other sites from using a sign-in.

use askama::Template;
use axum::{
    Form,
    extract::{FromRequest, FromRequestParts, Path, Request, State},
    http::{HeaderMap, header, request::Parts},
    response::{IntoResponse, Redirect},
};
use serde::{Deserialize, de::DeserializeOwned};
use visto_core::{
    Code, Refusal,
    authority::{Caller, Person},
    secret::equal_in_constant_time,
};

use super::page::{Notice, Shown, render};
use crate::{
    gate::refuse,
    identity::{self, Kind},
    server::App,
};

/// Someone who is signed in, with the grants that they hold at this moment.
pub struct Reviewer {
    pub person: Person,
    /// Each of their forms carries this.
    pub csrf: String,
    selector: String,
}

impl Reviewer {
    pub fn caller(&self) -> Caller {
        Caller::Person(self.person.clone())
    }

    async fn of(app: &App, headers: &HeaderMap) -> Result<Self, Refusal> {
        let cookies = headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|line| line.to_str().ok())
            .flat_map(|line| line.split(';'));
        let cookie = cookies
            .filter_map(|pair| pair.trim().split_once('='))
            .find(|(name, _)| *name == cookie_name(app))
            .map_or("", |(_, value)| value);
        let store = &app.gate.store;
        match identity::verify(store, cookie, &[Kind::Cookie]).await?.zip(identity::selector(cookie)) {
            Some((Caller::Person(person), (_, selector))) => Ok(Self {
                person,
                csrf: store.secret().short_hash("csrf", &[cookie.as_bytes()]),
                selector: selector.into(),
            }),
            _ => Err(ask_for_link("You are not signed in.")),
        }
    }
}

impl FromRequestParts<App> for Reviewer {
    type Rejection = Notice;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Notice> {
        Ok(Self::of(app, &parts.headers).await?)
    }
}

/// A form that a signed-in person submitted from one of our own pages.
pub struct Submitted<T>(pub Reviewer, pub T);

impl<T: DeserializeOwned + Send> FromRequest<App> for Submitted<T> {
    type Rejection = Notice;

    async fn from_request(request: Request, app: &App) -> Result<Self, Notice> {
        #[derive(Deserialize)]
        struct Guarded<T> {
            #[serde(default)]
            csrf: String,
            #[serde(flatten)]
            form: T,
        }

        let headers = request.headers().clone();
        check_origin(app, &headers)?;
        // The form first, so that grants are read after it has arrived.
        let form = Form::<Guarded<T>>::from_request(request, app).await.ok();
        let reviewer = Reviewer::of(app, &headers).await?;
        match form {
            Some(Form(Guarded { csrf, form })) if equal_in_constant_time(&csrf, &reviewer.csrf) => {
                Ok(Self(reviewer, form))
            }
            Some(_) => Err(foreign_form().into()),
            None => {
                Err(Refusal::new(Code::Invalid, "The form is incomplete or too long. Go back and try again.").into())
            }
        }
    }
}

fn foreign_form() -> Refusal {
    Refusal::new(Code::Forbidden, "This form did not come from your inbox. Open the page again.")
}

fn check_origin(app: &App, headers: &HeaderMap) -> Result<(), Refusal> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or(""));
    let is_ours = |origin: &str| {
        origin == app.gate.public_url || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
    };
    let is_same_site = text("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
    if is_same_site && text("origin").is_none_or(is_ours) { Ok(()) } else { Err(foreign_form()) }
}

fn ask_for_link(why: &str) -> Refusal {
    Refusal::new(
        Code::Unauthenticated,
        format!("{why} Ask whoever runs Visto for a sign-in link: `visto people link EMAIL` makes one."),
    )
}

fn is_https(app: &App) -> bool {
    app.gate.public_url.starts_with("https:")
}

/// With the prefix, browsers let no neighbouring subdomain set the cookie.
fn cookie_name(app: &App) -> &'static str {
    if is_https(app) { "__Host-visto" } else { "visto" }
}

fn set_cookie(app: &App, value: &str, seconds: i64) -> Shown {
    let secure = if is_https(app) { "; Secure" } else { "" };
    let cookie = format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", cookie_name(app));
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

fn used_link() -> Refusal {
    ask_for_link("This link has been used, or has expired.")
}

async fn link_owner(app: &App, link: &str) -> Result<Person, Refusal> {
    match identity::verify(&app.gate.store, link, &[Kind::Link]).await? {
        Some(Caller::Person(person)) => Ok(person),
        _ => Err(used_link()),
    }
}

/// Opening a link changes nothing, since mail scanners open them too.
pub async fn offer(State(app): State<App>, Path(link): Path<String>) -> Shown {
    #[derive(Template)]
    #[template(path = "sign_in.html")]
    struct Page<'a> {
        reviewer: Option<&'a Reviewer>,
        email: &'a str,
        link: &'a str,
    }

    Ok(render(&Page { reviewer: None, email: link_owner(&app, &link).await?.name(), link: &link }))
}

pub async fn accept(State(app): State<App>, Path(link): Path<String>, headers: HeaderMap) -> Shown {
    check_origin(&app, &headers)?;
    let person = link_owner(&app, &link).await?;
    let spent = identity::selector(&link).map(|(_, selector)| selector);
    match identity::issue(&app.gate.store, Kind::Cookie, person.name(), spent).await {
        Ok(cookie) => set_cookie(&app, &cookie, Kind::Cookie.lifetime().unwrap_or_default().0 / 1000),
        Err(visto_store::Error::Conflict(_)) => Err(used_link().into()),
        Err(error) => Err(refuse(error).into()),
    }
}

#[derive(Deserialize)]
pub struct NoFields {}

pub async fn sign_out(State(app): State<App>, Submitted(reviewer, NoFields {}): Submitted<NoFields>) -> Shown {
    app.gate.store.remove_credential(&reviewer.selector).await.map_err(refuse)?;
    set_cookie(&app, "", 0)
}
