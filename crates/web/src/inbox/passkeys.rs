//! A person adds and removes their passkeys, and signs in with one.

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_core::{Code, Refusal, passkey::Act};

use super::{
    form::{Open, Submitted},
    page::{ErrorPage, Shown},
    touch::{Step, steps},
    visitor::{SIGN_IN_COOKIE, set_cookie},
};
use crate::app::App;

const CREATED: &str = "credential";
const SIGNED: &str = "assertion";
const HOME: &str = "/account#passkeys";

fn refused(refusal: Refusal) -> ErrorPage {
    if refusal == Refusal::passkey_needed() {
        ErrorPage::about(refusal.code, "passkeys-unchanged")
    } else {
        refusal.into()
    }
}

pub async fn challenge_to_add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let challenge = app.gate.challenge_to_add(&reviewer.person, form.get(CREATED)).await?;
    let field = if form.get(CREATED).is_empty() { CREATED } else { SIGNED };
    Ok(steps(challenge.map(|challenge| Step::new(field, challenge))))
}

pub async fn add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let label = Some(form.get("label").trim()).filter(|label| !label.is_empty());
    match app.gate.add_passkey(&reviewer.person, label, form.get(CREATED), form.get(SIGNED)).await {
        Ok(()) => Ok(Redirect::to(HOME).into_response()),
        Err(refusal) if refusal.code == Code::WrongState => Err(ErrorPage::about(refusal.code, "most-passkeys")),
        Err(refusal) => Err(refused(refusal)),
    }
}

pub async fn challenge_to_remove(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(reviewer, _): Submitted,
) -> Shown {
    let passkey = reviewer.person.passkey(&id).ok_or_else(|| Refusal::new(Code::NotFound, ""))?;
    let challenge = app.gate.challenge(&reviewer.person, Act::RemovePasskey { passkey: passkey.id.clone() }).await?;
    Ok(steps(challenge.map(|challenge| Step::new(SIGNED, challenge))))
}

pub async fn remove(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    form.removed(app.gate.remove_passkey(&reviewer.person, &id, form.get(SIGNED)).await).map_err(refused)?;
    Ok(Redirect::to(HOME).into_response())
}

pub async fn challenge_to_sign_in(State(app): State<App>, _: Open) -> Shown {
    Ok(steps([Step::new(SIGNED, app.gate.challenge_to_sign_in().await?)]))
}

pub async fn sign_in(State(app): State<App>, Open(_, form): Open) -> Shown {
    let issuers: Vec<_> = app.providers.iter().map(|provider| provider.settings.issuer.as_str()).collect();
    let session = app.gate.sign_in_by_passkey(form.get(SIGNED), &issuers).await?;
    let session = session
        .ok_or_else(|| ErrorPage::about(Code::Unauthenticated, "passkey-unknown").back_to(form.next().into()))?;
    Ok(([set_cookie(&app, SIGN_IN_COOKIE, &session.cookie, session.lasts)], Redirect::to(form.next())).into_response())
}
