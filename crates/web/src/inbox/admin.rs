//! The administrators' pages of people, and the journal.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_client as wire;
use visto_core::{Code, Refusal, Timestamp, authority::check_name};
use visto_gate::admin::{Admin, Invited, JOURNAL_PAGE, Manager, Permissions, parse_scope};

use super::{
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    refill::Refill,
    secrets::Secrets,
    sources::Sources,
    text::{encoded, literal},
    visitor::{Reviewer, Visitor},
};
use crate::{app::App, letters};

pub fn admin(app: &App, reviewer: &Reviewer) -> Result<Admin, ErrorPage> {
    manager(app, reviewer)?.admin().map_err(|_| ErrorPage::about(Code::Forbidden, "admins-only"))
}

/// For an administrator of the installation, or of a tenant.
pub fn manager(app: &App, reviewer: &Reviewer) -> Result<Manager, ErrorPage> {
    let manager = app.gate.manager(&reviewer.caller()).map(|manager| manager.speaking(reviewer.v.language.as_str()));
    manager.map_err(|_| ErrorPage::about(Code::Forbidden, "admins-only"))
}

/// The scope that was typed, or else the one tenant that they administer.
fn scope(v: &Visitor, form: &Form) -> Option<String> {
    form.typed("scope")
        .map(|scope| scope.trim().into())
        .or_else(|| v.tenants.first().filter(|_| v.tenants.len() == 1).cloned())
}

/// Each chosen permission, within the scope if there is one.
fn grants(v: &Visitor, form: &Form) -> Option<Vec<String>> {
    let scope = scope(v, form).map(|scope| format!("@{scope}")).unwrap_or_default();
    Some(form.lines("permission").into_iter().map(|permission| permission + &scope).collect())
}

/// A grant is typed in two fields, so its flaw goes to the one that is at fault.
fn refused(manager: &Manager, v: &Visitor, form: Form, mut refusal: Refusal) -> Result<Refill, Refusal> {
    let scope = scope(v, &form).map(|scope| parse_scope(&scope)).transpose();
    let is_of_grant = refusal.flaws.iter().any(|flaw| flaw.field.starts_with("grant"));
    if is_of_grant && scope.as_ref().is_ok_and(|scope| !manager.remit().covers(scope.as_ref())) {
        return Refill::refused(v, form, refusal, &[(Code::Invalid, "scope", "flaw-scope-outside")]);
    }
    if refusal.flaws.iter().any(|flaw| flaw.field == "grants") && form.typed("permission").is_none() {
        return Refill::refused(v, form, refusal, &[(Code::Invalid, "permission", "flaw-no-permission")]);
    }
    let is_bad_scope = scope.is_err();
    for flaw in refusal.flaws.iter_mut().filter(|flaw| flaw.field.starts_with("grant")) {
        flaw.field = match flaw.item() {
            _ if is_bad_scope => "scope".into(),
            Some((_, index)) => format!("permission[{index}]"),
            None => "permission".into(),
        };
    }
    refusal.flaws.dedup_by(|one, other| one.field == other.field);
    Refill::refused(
        v,
        form,
        refusal,
        &[(Code::KeyConflict, "email", "flaw-listed"), (Code::RateLimited, "email", "flaw-too-many-invitations")],
    )
}

pub async fn people(State(app): State<App>, reviewer: Reviewer) -> Shown {
    draw_people(&app, &reviewer, &Refill::default()).await
}

async fn draw_people(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "people.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        people: Vec<wire::Person>,
        permissions: Permissions,
    }

    let manager = manager(app, reviewer)?;
    let (people, permissions) = (manager.people().await?, manager.permissions_for(&[]).await?);
    Ok(f.answer(render(&Page { v: &reviewer.v, f, people, permissions })))
}

fn awaits_confirmation(person: &wire::Person) -> bool {
    person.passkeys.iter().any(|passkey| passkey.confirmed_by.is_none())
}

pub async fn person(State(app): State<App>, reviewer: Reviewer, Path(email): Path<String>) -> Shown {
    draw_person(&app, &reviewer, &email, &Refill::default()).await
}

async fn draw_person(app: &App, reviewer: &Reviewer, email: &str, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "person.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        person: wire::Person,
        sources: Sources,
        here: &'a str,
        is_own: bool,
        permissions: Permissions,
    }

    let manager = manager(app, reviewer)?;
    let person = manager.listed_person(email).await?;
    let v = &Visitor { here: page_of(&person.email), ..reviewer.v.clone() };
    let by_hand = person.given_by_hand.as_ref().unwrap_or(&person.grants).clone();
    let sources = Sources::of(app, v, visto_gate::Sources { by_hand, accounts: person.accounts.clone() });
    let is_own = person.email == reviewer.person.name();
    let grants: Vec<_> = person.grants.iter().filter_map(|grant| grant.parse().ok()).collect();
    let permissions = manager.permissions_for(&grants).await?;
    Ok(f.answer(render(&Page { v, f, here: &v.here, is_own, person, sources, permissions })))
}

fn page_of(email: &str) -> String {
    format!("/admin/people/{}", encoded(email))
}

async fn invited(app: &App, v: &Visitor, invited: Invited) -> Response {
    let wire::Invitation { email, url, undelivered, .. } = letters::invite(app, v.language, invited).await;
    let page = Secrets::new("invitation-made", &email, "/admin/people");
    match url {
        Some(url) => page.saying("invitation-pass-on").with("link", url).answer(v),
        None if undelivered => page.saying("invitation-undelivered").answer(v),
        None if v.is_admin => page.saying("invitation-mailed").answer(v),
        None => page.saying("invitation-told").answer(v),
    }
}

pub async fn invite(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let manager = manager(&app, &reviewer)?;
    let invite = wire::Invite {
        email: form.get("email").trim().into(),
        grants: grants(&reviewer.v, &form),
        admin: form.parsed("admin").ok(),
        admin_of: Some(form.lines("admin_of")),
    };
    // On a page, a scope with nothing ticked is a slip, and would be dropped unseen.
    if form.nonce().is_some() && form.typed("scope").is_some() && form.typed("permission").is_none() {
        let alone = [(Code::Invalid, "scope", "flaw-scope-alone")];
        let f = Refill::refused(&reviewer.v, form, Refusal::new(Code::Invalid, ""), &alone)?;
        return draw_people(&app, &reviewer, &f).await;
    }
    match manager.invite(invite).await {
        Ok(invitation) => Ok(invited(&app, &reviewer.v, invitation).await),
        Err(refusal) => draw_people(&app, &reviewer, &refused(&manager, &reviewer.v, form, refusal)?).await,
    }
}

pub async fn change_person(
    State(app): State<App>,
    Path(email): Path<String>,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    let manager = manager(&app, &reviewer)?;
    match form.get("do") {
        "invite" => match manager.invite_again(&email).await {
            Err(refusal) if refusal.code == Code::WrongState => Err(ErrorPage::about(refusal.code, "no-invitation")),
            invitation => Ok(invited(&app, &reviewer.v, invitation?).await),
        },
        "disconnect" => {
            form.removed(manager.disconnect(&email, form.get("issuer")).await.map(drop))?;
            Ok(Redirect::to(&page_of(&email)).into_response())
        }
        "confirm-passkey" => match manager.confirm_passkey(&email, form.get("passkey")).await {
            Err(refusal) if refusal.code == Code::Forbidden => {
                Err(ErrorPage::about(refusal.code, "not-yours-to-confirm"))
            }
            confirmed => Ok(confirmed.map(|_| Redirect::to(&page_of(&email)).into_response())?),
        },
        "remove-passkey" => {
            form.removed(manager.remove_passkey(&email, form.get("passkey")).await)?;
            Ok(Redirect::to(&page_of(&email)).into_response())
        }
        "remove" => {
            form.removed(manager.remove_person(&email).await)?;
            Ok(Redirect::to("/admin/people").into_response())
        }
        _ => {
            let revoke = Some(form.all("revoke").map(String::from).collect());
            let (grant, admin) = (grants(&reviewer.v, &form), form.parsed("admin").ok());
            let admin_of = tenants_after(&manager, &email, &form).await?;
            match manager.change_person(&email, wire::ChangePerson { grant, revoke, admin, admin_of }).await {
                // With their last grant in a tenant, they leave its list.
                Ok(_) if manager.listed_person(&email).await.is_err() => {
                    Ok(Redirect::to("/admin/people").into_response())
                }
                Ok(_) => Ok(Redirect::to(&page_of(&email)).into_response()),
                Err(refusal) => {
                    draw_person(&app, &reviewer, &email, &refused(&manager, &reviewer.v, form, refusal)?).await
                }
            }
        }
    }
}

/// The tenants that the person is to administer, if the form gives or takes one.
async fn tenants_after(manager: &Manager, email: &str, form: &Form) -> Result<Option<Vec<String>>, Refusal> {
    let (given, taken) = (form.lines("admin_of"), form.get("not_admin_of"));
    if given.is_empty() && taken.is_empty() {
        return Ok(None);
    }
    let held = manager.listed_person(email).await?.admin_of;
    Ok(Some(given.into_iter().chain(held).filter(|scope| scope != taken).collect()))
}

pub async fn journal(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "journal.html")]
    struct Page<'a> {
        v: &'a Visitor,
        entries: Vec<(Timestamp, wire::JournalEntry)>,
        next: Option<String>,
    }

    let entries =
        manager(&app, &reviewer)?.journal(Some(query.get("before")).filter(|id| check_name(id).is_ok())).await?;
    let next = entries.get(JOURNAL_PAGE - 1).map(|last| last.id.clone());
    Ok(render(&Page {
        v: &reviewer.v,
        entries: entries.into_iter().map(|entry| (entry.at.into(), entry)).collect(),
        next,
    }))
}
