//! The browser's way to an OpenID provider and back.

use askama::Template;
use axum::{
    extract::{Path, Request, State},
    http::{HeaderName, Method, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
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
    form: &Form,
) -> Result<Result<((HeaderName, String), Url), Denial>, Refusal> {
    let (gate, provider) = (&app.gate, provider(app, name)?);
    let flow = Flow::new(provider, next.into(), connects, gate.now().await? + FLOW_LASTS);
    let url = provider.authorization_url(&flow, &redirect_uri(app, name), !form.get("another").is_empty()).await;
    let record = URL_SAFE_NO_PAD.encode(gate.secret().to_record("flow", &flow));
    Ok(url.map(|url| (set_cookie(app, &flow_cookie(&flow.state), &record, FLOW_COOKIE_LASTS), url)))
}

/// Not the sign-in page, whose buttons would sign them in as the account's holder.
fn not_connected(reviewer: &Reviewer, provider: &str, denial: Denial) -> Response {
    #[derive(Template)]
    #[template(path = "not_connected.html")]
    struct Page<'a> {
        v: &'a Visitor,
        provider: &'a str,
        why: String,
    }

    let v = &Visitor { here: "/account".into(), ..reviewer.v.clone() };
    (StatusCode::CONFLICT, render(&Page { v, provider, why: v.t(&format!("notice-oidc-{denial}-text")) }))
        .into_response()
}

pub async fn start(State(app): State<App>, Path(name): Path<String>, query: Form) -> Shown {
    let (cookie, url) = begin(&app, &name, query.next(), None, &query)
        .await?
        .map_err(|denial| ErrorPage::from(denial).back_to(query.next().into()))?;
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

/// It answers with a page that moves on, because our policy lets no form be redirected to another site.
pub async fn connect(State(app): State<App>, Path(name): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    #[derive(Template)]
    #[template(path = "leaving.html")]
    struct Page<'a> {
        v: &'a Visitor,
        label: &'a str,
        url: &'a str,
    }

    let (cookie, url) = match begin(&app, &name, "/account", Some(reviewer.person.name_on_record()), &form).await? {
        Ok(begun) => begun,
        Err(denial) => return Ok(not_connected(&reviewer, &name, denial)),
    };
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
    let connecting = if flow.connects.is_some() { Some(Reviewer::of(&app, &parts).await?) } else { None };
    let connects = connecting.as_ref().map(|reviewer| &reviewer.person);
    let vouched = if flow.until <= now || connects.map(Person::name_on_record) != flow.connects {
        Err(Denial::Lapsed)
    } else if query.get("code").is_empty() || query.all("iss").any(|issuer| issuer != provider.settings.issuer) {
        Err(Denial::Refused)
    } else {
        provider.redeem(&flow, query.get("code"), &redirect_uri(&app, &name)).await
    };
    let session = match vouched {
        Ok(vouched) => gate.sign_in_vouched(&vouched, connects).await?,
        Err(denial) => Err(denial),
    };
    let session = match (session, &connecting) {
        (Ok(session), _) => session,
        (Err(denial), Some(reviewer)) => return Ok(not_connected(reviewer, &name, denial)),
        // A second try should still lead to the page that they wanted.
        (Err(denial), None) => return Err(ErrorPage::from(denial).back_to(flow.next)),
    };
    let cookies = [
        set_cookie(&app, SIGN_IN_COOKIE, &session.cookie, session.lasts),
        set_cookie(&app, &flow_cookie(&flow.state), "", Period::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(&flow.next)).into_response())
}
