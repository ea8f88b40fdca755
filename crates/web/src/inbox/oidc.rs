//! The browser's way to an OpenID provider and back.

use askama::Template;
use axum::{
    extract::{Path, Request, State},
    http::{HeaderName, Method, header},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use url::Url;
use visto_connect::oidc::{Flow, Provider};
use visto_core::{Code, Period, Refusal, authority::Person, secret::equal_in_constant_time};
use visto_gate::Denial;

use super::{
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    visitor::{Reviewer, SIGN_IN_COOKIE, Visitor, cookie, set_cookie},
};
use crate::app::App;

const FLOW_LASTS: Period = Period::minutes(10);
/// The cookie outlasts its flow, so that someone who took too long still comes to the page that they wanted.
const FLOW_COOKIE_LASTS: Period = Period::hours(1);

/// Each flow has its own, so that two tabs can sign in side by side.
fn flow_cookie(state: &str) -> String {
    format!("visto-flow-{}", &state[..state.floor_char_boundary(8)])
}

impl From<Denial> for ErrorPage {
    fn from(denial: Denial) -> Self {
        Self::about(Code::Unauthenticated, format!("oidc-{denial}"))
    }
}

fn provider<'a>(app: &'a App, name: &str) -> Result<&'a Provider, Refusal> {
    app.providers.iter().find(|provider| provider.settings.name == name).ok_or_else(|| Refusal::new(Code::NotFound, ""))
}

fn redirect_uri(app: &App, name: &str) -> String {
    format!("{}/oidc/{name}/callback", app.public_url)
}

async fn begin(
    app: &App,
    name: &str,
    next: &str,
    connects: Option<String>,
) -> Result<((HeaderName, String), Url), ErrorPage> {
    let (gate, provider) = (&app.gate, provider(app, name)?);
    let flow = Flow::new(provider, next.into(), connects, gate.now().await? + FLOW_LASTS);
    let url = provider.authorization_url(&flow, &redirect_uri(app, name)).await;
    let url = url.map_err(|denial| ErrorPage::from(denial).back_to(next.into()))?;
    let record = URL_SAFE_NO_PAD.encode(gate.secret().to_record("flow", &flow));
    Ok((set_cookie(app, &flow_cookie(&flow.state), &record, FLOW_COOKIE_LASTS), url))
}

pub async fn start(State(app): State<App>, Path(name): Path<String>, query: Form) -> Shown {
    let (cookie, url) = begin(&app, &name, query.next(), None).await?;
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

/// It answers with a page that moves on, because our policy lets no form be redirected to another site.
pub async fn connect(State(app): State<App>, Path(name): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    #[derive(Template)]
    #[template(path = "leaving.html")]
    struct Page<'a> {
        v: &'a Visitor,
        label: &'a str,
        url: &'a str,
    }

    let (cookie, url) = begin(&app, &name, "/account", Some(reviewer.person.name_on_record())).await?;
    let page = Page { v: &reviewer.v, label: &provider(&app, &name)?.settings.label, url: url.as_str() };
    Ok(([cookie, (header::REFRESH, format!("0; url={url}"))], render(&page)).into_response())
}

pub async fn finish(State(app): State<App>, Path(name): Path<String>, query: Form, request: Request) -> Shown {
    let (parts, gate, provider) = (request.into_parts().0, &app.gate, provider(&app, &name)?);
    let (record, now) =
        (URL_SAFE_NO_PAD.decode(cookie(&app, &parts.headers, &flow_cookie(query.get("state")))), gate.now().await?);
    let flow = record.ok().and_then(|record| gate.secret().read_record::<Flow>("flow", &record));
    let is_ours = |flow: &Flow| flow.provider == name && equal_in_constant_time(&flow.state, query.get("state"));
    let flow = flow.filter(|flow| parts.method == Method::GET && is_ours(flow)).ok_or(Denial::Lapsed)?;
    // A second try should still lead to the page that they wanted.
    let denied = |denial: Denial| ErrorPage::from(denial).back_to(flow.next.clone());
    if flow.until <= now {
        return Err(denied(Denial::Lapsed));
    }
    if query.get("code").is_empty() || query.all("iss").any(|issuer| issuer != provider.settings.issuer) {
        return Err(denied(Denial::Refused));
    }
    let connects = if flow.connects.is_some() { Some(Reviewer::of(&app, &parts).await?.person) } else { None };
    if connects.as_ref().map(Person::name_on_record) != flow.connects {
        return Err(Denial::Lapsed.into());
    }
    let vouched = provider.redeem(&flow, query.get("code"), &redirect_uri(&app, &name)).await.map_err(denied)?;
    let session = gate.sign_in_vouched(&vouched, connects.as_ref()).await?.map_err(denied)?;
    let cookies = [
        set_cookie(&app, SIGN_IN_COOKIE, &session.cookie, session.lasts),
        set_cookie(&app, &flow_cookie(&flow.state), "", Period::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(&flow.next)).into_response())
}
