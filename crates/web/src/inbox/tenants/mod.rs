//! The list of tenants, and each one's page of settings.

mod parts;
mod trial;
mod veil;

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_client as wire;
use visto_core::{Code, Refusal, authority::check_name};
use visto_gate::admin::Manager;

use self::{
    parts::{Group, Part, Settings},
    trial::Trial,
};
use super::{
    admin::{admin, manager},
    form::{Form, Submitted},
    page::{Shown, render},
    refill::Refill,
    text::{encoded, literal},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LIST: &str = "/admin/tenants";
const PAGE: usize = 100;

fn page_of(scope: &str) -> String {
    format!("{LIST}/{}", scope.split('/').map(encoded).collect::<Vec<_>>().join("/"))
}

pub async fn list(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    let cursor = Some(query.get("after")).filter(|scope| check_name(scope).is_ok());
    draw_list(&app, &reviewer, cursor, &Refill::default()).await
}

async fn draw_list(app: &App, reviewer: &Reviewer, cursor: Option<&str>, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "tenants.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        page: wire::TenantPage,
    }

    let page = manager(app, reviewer)?.tenants(cursor, PAGE).await?;
    Ok(match page.items.as_slice() {
        [only] if !reviewer.v.is_admin => Redirect::to(&page_of(&only.scope)).into_response(),
        _ => f.answer(render(&Page { v: &reviewer.v, f, page })),
    })
}

/// Opens the tenant's page, and first adds the tenant if that is asked for and there is none.
pub async fn add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let (admin, scope) = (admin(&app, &reviewer)?, form.get("scope").trim().to_owned());
    let found = match admin.tenant(&scope).await {
        Err(refusal) if refusal.code == Code::NotFound && form.get("do") == "add" => {
            admin.put_tenant(&scope, Default::default()).await.map(drop)
        }
        found => found.map(drop),
    };
    let Err(refusal) = found else { return Ok(Redirect::to(&page_of(&scope)).into_response()) };
    let others = [(Code::NotFound, "scope", "flaw-no-tenant"), (Code::Invalid, "scope", "flaw-admin_of")];
    let f = Refill::refused(&reviewer.v, form, refusal, &others)?;
    draw_list(&app, &reviewer, None, &f).await
}

#[derive(Template)]
#[template(path = "tenant.html")]
struct TenantPage<'a> {
    v: &'a Visitor,
    f: &'a Refill,
    tenant: wire::Tenant,
    parts: Vec<Part>,
    trial: Option<Trial>,
    /// The id of the part that has just been saved.
    saved: &'a str,
}

impl TenantPage<'_> {
    /// Whether the form that was refused is this part's, with this button.
    fn was_refused(&self, part: &Part, verb: &str) -> bool {
        let f = self.f;
        f.is_refused() && [f.value("group"), f.value("name"), f.value("do")] == [part.group.as_str(), &part.name, verb]
    }

    /// What was typed, if that form was refused, or else what is stored.
    fn value(&self, part: &Part, verb: &str, field: &str, stored: &str) -> String {
        String::from(if self.was_refused(part, verb) { self.f.value(field) } else { stored })
    }

    fn is_adding(&self) -> bool {
        self.f.value("do") == "add"
    }

    fn trial_of(&self, part: &Part) -> Option<&Trial> {
        self.trial.as_ref().filter(|trial| trial.part == part.id())
    }
}

async fn draw(app: &App, manager: &Manager, v: &Visitor, scope: &str, shown: Extras<'_>) -> Shown {
    let tenant = manager.tenant(scope).await?;
    let parts = Settings::new(&tenant, app.gate.catalog().left_to_tenants())?.parts();
    let (v, Extras { f, trial, saved }) = (&Visitor { here: page_of(scope), ..v.clone() }, shown);
    Ok(f.answer(render(&TenantPage { v, f: &f, tenant, parts, trial, saved })))
}

/// What a page shows besides the settings.
#[derive(Default)]
struct Extras<'a> {
    f: Refill,
    trial: Option<Trial>,
    saved: &'a str,
}

pub async fn show(State(app): State<App>, reviewer: Reviewer, Path(scope): Path<String>, query: Form) -> Shown {
    let extras = Extras { saved: query.get("saved"), ..Extras::default() };
    draw(&app, &manager(&app, &reviewer)?, &reviewer.v, &scope, extras).await
}

pub async fn change(State(app): State<App>, Path(scope): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let (manager, v) = (manager(&app, &reviewer)?, &reviewer.v);
    let settings = |tenant: &wire::Tenant| Settings::new(tenant, app.gate.catalog().left_to_tenants());
    let extras = match form.get("do") {
        "delete" => {
            form.removed(manager.delete_tenant(&scope).await)?;
            return Ok(Redirect::to(LIST).into_response());
        }
        "try" => {
            let part = settings(&manager.tenant(&scope).await?)?.part(form.parsed("group")?, form.get("name"));
            if !part.can_be_tried() {
                return Err(Refusal::new(Code::NotFound, "").into());
            }
            let (catalog, tokens) = (manager.tenant_catalog(&scope).await?, app.gate.token_store());
            let trial = trial::run(&catalog, &tokens, &part, v).await;
            Extras { trial: Some(trial), ..Extras::default() }
        }
        _ => {
            let saved = manager.change_tenant(&scope, |tenant| settings(&tenant)?.after(&form)).await;
            let Err(refusal) = saved else {
                let part = encoded(&format!("{}-{}", form.get("group"), form.get("name").trim()));
                return Ok(Redirect::to(&format!("{}?saved={part}#{part}", page_of(&scope))).into_response());
            };
            Extras { f: refused(v, form, refusal)?, ..Extras::default() }
        }
    };
    draw(&app, &manager, v, &scope, extras).await
}

/// The checks are the configuration file's, and so are their words.
fn refused(v: &Visitor, form: Form, refusal: Refusal) -> Result<Refill, Refusal> {
    let problems = match refusal.code {
        Code::KeyConflict => vec![v.t("flaw-part-taken")],
        Code::WrongState => vec![v.t("flaw-part-changed")],
        Code::Invalid | Code::TooLarge if refusal.flaws.is_empty() => vec![refusal.detail],
        Code::Invalid => refusal.flaws.iter().map(|flaw| format!("{} {}.", flaw.field, flaw.problem)).collect(),
        _ => return Err(refusal),
    };
    Ok(Refill::saying(veil::without_secrets(form, v), refusal.code, "settings", problems))
}
