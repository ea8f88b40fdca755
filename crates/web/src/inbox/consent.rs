//! The page on which an administrator lets an MCP client act as one agent.

use askama::Template;
use axum::{
    extract::{RawQuery, State},
    http::header,
    response::{IntoResponse, Redirect, Response},
};
use visto_client as wire;
use visto_core::{Code, Refusal};
use visto_gate::admin::Admin;

use super::{
    admin::admin,
    form::Submitted,
    page::{ErrorPage, Shown, render},
    refill::Refill,
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::{
    app::App,
    oauth::{Asking, Unusable},
};

/// The inbox's, but for `form-action`. Browsers hold each redirect after a form to that, the client's own included.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

fn turn_away(unusable: Unusable) -> Shown {
    match unusable {
        Unusable::Mistaken(back) => Ok(Redirect::to(back.as_str()).into_response()),
        Unusable::Stranger(why) => {
            let refusal = Box::new(Refusal::new(Code::Invalid, why));
            Err(ErrorPage { refusal, ..ErrorPage::about(Code::Invalid, "unknown-client") })
        }
    }
}

async fn draw(admin: &Admin, v: &Visitor, asking: &Asking, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "consent.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        asking: &'a Asking,
        agents: Vec<wire::Agent>,
    }

    let page: Response = f.answer(render(&Page { v, f, asking, agents: admin.agents().await? }));
    Ok(([(header::CONTENT_SECURITY_POLICY, POLICY)], page).into_response())
}

pub async fn ask(State(app): State<App>, reviewer: Reviewer, RawQuery(query): RawQuery) -> Shown {
    let admin = admin(&app, &reviewer)?;
    match Asking::read(&app, &query.unwrap_or_default()).await {
        Ok(asking) => draw(&admin, &reviewer.v, &asking, &Refill::default()).await,
        Err(unusable) => turn_away(unusable),
    }
}

pub async fn answer(State(app): State<App>, RawQuery(query): RawQuery, Submitted(reviewer, form): Submitted) -> Shown {
    let admin = admin(&app, &reviewer)?;
    let asking = match Asking::read(&app, &query.unwrap_or_default()).await {
        Ok(asking) => asking,
        Err(unusable) => return turn_away(unusable),
    };
    if form.get("do") != "allow" {
        return Ok(Redirect::to(asking.denied().as_str()).into_response());
    }
    match admin.allow_client(form.get("agent"), &asking.request).await {
        Ok(code) => Ok(Redirect::to(asking.allowed(&code).as_str()).into_response()),
        Err(refusal) => {
            let f = Refill::refused(&reviewer.v, form, refusal, &[(Code::NotFound, "agent", "flaw-no-agent")])?;
            draw(&admin, &reviewer.v, &asking, &f).await
        }
    }
}
