//! `visto check`: validates the set-up, and explains what some content would lead to. It proposes nothing.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result};
use clap::{ArgGroup, Args};
use serde_json::json;
use visto_channels::card::Card;
use visto_connect::mcp::Upstream;
use visto_core::{
    Json, Period,
    action::Action,
    authority::{Person, Scope},
    lifecycle::Proposal,
    request::{Request, State},
};
use visto_gate::{Catalog, Gate, Options, view};

use super::output::{Output, add_row, describe};
use crate::{
    catalog::FileCatalog,
    config::{Config, Database},
    installation,
};

const EARLIER_DATABASE: &str = "The database is from an earlier version of Visto, and was left as it is. So people's \
    permissions, tenants' settings and what budgets have spent were not checked. `visto serve` upgrades it.";

#[derive(Args)]
#[command(group(ArgGroup::new("question").args(["content", "replay"])))]
pub struct Arguments {
    /// With --content, show this action's matching rules, approvers and exact message. With --replay, replay only it
    #[arg(long, requires = "question")]
    action: Option<String>,
    /// A JSON file with the content that the agent would propose
    #[arg(long, value_name = "FILE", requires = "action")]
    content: Option<PathBuf>,
    /// For an action that uses the HTTP proxy: the method and path, such as "POST /v1/charges/ch_1/capture"
    #[arg(long, requires = "content")]
    call: Option<String>,
    /// A JSON file with the facts to use, instead of looking them up
    #[arg(long, value_name = "FILE", requires = "action")]
    facts: Option<PathBuf>,
    /// The scope that the agent would give
    #[arg(long, requires = "action")]
    scope: Option<Scope>,
    /// The permission that the agent would require, in addition to the action's
    #[arg(long, requires = "action")]
    permission: Option<String>,
    /// The person on whose behalf the agent would ask
    #[arg(long, value_name = "EMAIL", requires = "action")]
    requested_by: Option<String>,
    /// Run the rules over past requests from this period, such as 30d, and compare with what people decided
    #[arg(long, value_name = "TIME", value_parser = super::replay::parse_period)]
    #[arg(conflicts_with_all = ["channels", "scope", "permission", "requested_by"])]
    replay: Option<Period>,
    /// Check each channel's credential, and that it can reach its chat. Nothing is posted
    #[arg(long, conflicts_with = "action")]
    channels: bool,
}

pub async fn run(arguments: Arguments, mut config: Config, output: Output) -> Result<()> {
    if arguments.channels {
        return super::channels::check(&config.channels, output).await;
    }
    if let Some(period) = arguments.replay {
        return super::replay::run(period, arguments.action.as_deref(), config, output).await;
    }
    if arguments.action.is_none() {
        config.check_confinement()?;
    }
    let (tool_servers, of_tool_servers): (Vec<_>, String) =
        config.upstreams.iter().filter_map(|upstream| confinement_of(upstream)).unzip();
    let exists =
        config.secret_key_file.exists() && !matches!(&config.database, Database::Sqlite(file) if !file.exists());
    let (store, skipped) = match if exists { Some(installation::open_store(&config).await) } else { None } {
        Some(Err(error)) if installation::is_earlier(&error) => (None, Some(EARLIER_DATABASE.to_owned())),
        opened => (opened.transpose()?, None),
    };
    let unless_signed_in =
        if config.issuers.is_empty() { "" } else { ", though people signed in to your application may" };
    let catalog = FileCatalog::new(&mut config, None);
    let gate = store.map(|store| Gate::new(store, catalog.clone(), Options::default()));
    let people = match &gate {
        Some(gate) => Some(gate.people().await?.iter().map(Person::if_confirmed).collect()),
        None => skipped.is_none().then(Vec::new),
    };
    let Some((name, file)) = arguments.action.as_ref().zip(arguments.content.as_ref()) else {
        let warn = |permission| {
            format!(
                "Nobody holds `{permission}`{unless_signed_in}. To change that: visto people add EMAIL --grant {permission}"
            )
        };
        let unheld = people.iter().flat_map(|people| unheld_permissions(&*catalog, people));
        let mut warnings: Vec<_> = skipped.into_iter().chain(unheld.map(warn)).collect();
        let signed = catalog.all_settings().into_iter().find(|action| action.may_need_passkey());
        if let Some(action) = signed.filter(|_| visto_gate::relying_party(catalog.public_url()).is_none()) {
            warnings.push(format!(
                "`{}` requires passkeys, which do not work at {}. \
                 Set `public_url` to https and a host's name, or to \"localhost\".",
                action.name,
                catalog.public_url()
            ));
        }
        if let Some(gate) = &gate {
            warnings.extend(super::tenants::warnings(&gate.operator()).await?);
        }
        let actions: Vec<_> = catalog.declared_actions().iter().map(|action| action.name.clone()).collect();
        let servers = catalog.tool_settings().into_iter().map(|tools| format!("the tools of {}", tools.name));
        let offered: Vec<_> = actions.iter().cloned().chain(servers).collect();
        let (proxies, of_proxies): (Vec<_>, String) =
            catalog.declared_actions().iter().filter_map(|action| proxy_of(action, &catalog)).unzip();
        let text = format!(
            "The configuration is valid. Actions: {}.\n{}{of_tool_servers}{of_proxies}",
            if offered.is_empty() { "none".into() } else { offered.join(", ") },
            listed(&warnings)
        );
        return output.print(
            &json!({ "valid": true, "actions": actions, "tool_servers": tool_servers, "proxies": proxies, "warnings": warnings }),
            &text,
        );
    };

    let find = async |scope: Option<&Scope>| {
        let action = match &gate {
            Some(gate) => gate.catalog_in(scope).await?.action(name, scope),
            None => catalog.action(name, scope),
        };
        action.with_context(|| format!("there is no action `{name}` in the configuration"))
    };
    let mut action = find(arguments.scope.as_ref()).await?;
    let read = || anyhow::Ok(Json::parse(&std::fs::read(file)?)?);
    let content = read().with_context(|| format!("cannot use {}", file.display()))?;
    let play = |action: &mut Arc<Action>| {
        Arc::make_mut(action).play(arguments.call.as_deref(), &content).map_err(anyhow::Error::msg)
    };
    if let Some(scope) = action.clone().scope_set_by(&play(&mut action)?) {
        action = find(Some(&scope)).await?;
    }
    let content = play(&mut action)?;
    // With no tenant, the rules and the message can still be shown, under the defaults.
    let unusable = if action.tenancy.is_none() { Arc::make_mut(&mut action).unusable.take() } else { None };
    let warnings = unusable.map(|why| format!("The gate would refuse this: `scope` {why}. Give a tenant's --scope."));
    let proposal = Proposal {
        action: name.clone(),
        content,
        scope: arguments.scope,
        permission: arguments.permission,
        requested_by: arguments
            .requested_by
            .or_else(|| (!action.allow_self_approval).then(|| "requester@example.invalid".into())),
        ..Proposal::default()
    };
    let request = super::check_facts::try_out(proposal, &action, arguments.facts.as_deref(), &catalog, gate.as_deref())
        .await
        .with_context(|| format!("{} would be refused", file.display()))?;
    explain(&request, people.as_deref(), unless_signed_in, skipped.into_iter().chain(warnings).collect(), output)
}

/// Those that the actions need, and that none of these people holds in any scope.
pub fn unheld_permissions<'a>(catalog: &'a dyn Catalog, people: &[Person]) -> Vec<&'a str> {
    let needed: indexmap::IndexSet<_> = catalog.all_settings().into_iter().flat_map(Action::permissions).collect();
    let is_held =
        |permission: &str| people.iter().flat_map(|person| &person.grants).any(|grant| grant.permission == permission);
    needed.into_iter().filter(|permission| !is_held(permission)).collect()
}

/// Where a destination's proxy is and what goes which way, as JSON and as lines.
fn proxy_of(calls: &Action, catalog: &FileCatalog) -> Option<(serde_json::Value, String)> {
    let (name, url) = (&calls.name, format!("{}/proxy/{}", catalog.public_url(), calls.name));
    let passing: Vec<_> = calls.proxy_settings()?.pass_through.iter().map(ToString::to_string).collect();
    let own = catalog.declared_actions().into_iter().filter(|action| action.destination() == Some(name.as_str()));
    let routes: indexmap::IndexMap<_, _> =
        own.filter_map(|action| Some((action.route()?.to_string(), &action.name))).collect();
    let mut text = format!("The proxy for `{name}` is at {url}\n");
    text.extend(routes.iter().map(|(route, action)| format!("  {route} is the action `{action}`.\n")));
    text.extend(passing.iter().map(|route| format!("  {route} passes through with no approval.\n")));
    text += &format!("  Any other call is the action `{name}`.\n");
    Some((json!({ "name": name, "url": url, "routes": routes, "pass_through": passing }), text))
}

/// What a program that the gate starts can reach, as JSON and as a line.
fn confinement_of(upstream: &Upstream) -> Option<(serde_json::Value, String)> {
    let (name, program) = (upstream.name(), upstream.program()?);
    let line = match &program.confinement {
        None => format!(
            "Warning: the tool server `{name}` is unconfined, so it can read the secret key and forge approvals.\n"
        ),
        Some(confinement) if confinement.is_closed_to_new_files(&program.working_folder) => format!(
            "The tool server `{name}` is confined. It cannot add files directly to its working folder; if it has to, give it a `cwd`.\n"
        ),
        Some(_) => format!("The tool server `{name}` is confined.\n"),
    };
    Some((json!({ "name": name, "confined": program.confinement.is_some() }), line))
}

/// There are no `people` if they could not be read.
fn explain(
    request: &Request,
    people: Option<&[Person]>,
    unless_signed_in: &str,
    notes: Vec<String>,
    output: Output,
) -> Result<()> {
    let sealed = request.sealed();
    let may_approve = |person: &&Person| !sealed.bars(person) && sealed.undo_fits(request.created_at);
    let can_sign = |person: &&Person| !sealed.needs_passkey() || person.passkeys.iter().any(|one| one.is_confirmed());
    let who = if sealed.needs_passkey() { " and has a confirmed passkey" } else { "" };
    let eligible: Vec<_> = people
        .unwrap_or_default()
        .iter()
        .filter(may_approve)
        .filter(can_sign)
        .map(|person| (person.name(), request.fills(person)))
        .collect();
    let (mut text, mut needs, mut warnings) = (describe(&Card::new(sealed)) + "\n", Vec::new(), Vec::new());
    add_row(&mut text, "Would be", request.state.as_str());
    for (position, need) in sealed.needs.iter().enumerate().filter(|_| request.state == State::Pending) {
        let holders: Vec<_> =
            eligible.iter().filter(|(_, fills)| fills.contains(&position)).map(|(name, _)| *name).collect();
        let permissions = need.permissions.join(" and ");
        let step = if request.has_steps() { format!(", in step {}", need.step) } else { String::new() };
        if people.is_none() {
            add_row(&mut text, "Needs", &format!("{permissions}{step}"));
        } else if holders.is_empty() {
            warnings
                .push(format!("Nobody who may approve{who} holds `{permissions}` on this scope{unless_signed_in}."));
        } else {
            add_row(&mut text, "Could approve", &format!("{} ({permissions}{step})", holders.join(", ")));
        }
        let mut shown = json!({ "permissions": need.permissions, "approvals": need.approvals, "people": holders });
        if request.has_steps() {
            shown["step"] = need.step.into();
        }
        if need.passkey {
            shown["passkey"] = true.into();
        }
        needs.push(shown);
    }
    let possible = visto_core::quorum::given(
        &sealed.needs,
        &eligible.iter().map(|(_, fills)| fills.as_slice()).collect::<Vec<_>>(),
    );
    if request.state == State::Pending
        && people.is_some()
        && warnings.is_empty()
        && possible < request.approvals_needed()
    {
        warnings.push(format!(
            "It needs {} approvals from different people, and only {possible} can be given.",
            request.approvals_needed()
        ));
    }
    warnings.extend(notes);
    let shown = view::request(
        request,
        &visto_core::authority::Caller::Person(Person::listed(String::new(), Vec::new())),
        request.created_at,
        "",
    );
    let data = json!({
        "state": shown.state, "missing": shown.missing, "title": shown.title, "key": shown.key, "scope": shown.scope,
        "rules": shown.rules, "needs": needs, "message": shown.message, "warnings": warnings,
    });
    // Beside `json!`, which would round the facts' numbers.
    #[derive(serde::Serialize)]
    struct Explained {
        #[serde(flatten)]
        data: serde_json::Value,
        facts: Json,
    }
    output.print(&Explained { data, facts: sealed.fact_values() }, &(text + &listed(&warnings)))
}

fn listed(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect()
}
