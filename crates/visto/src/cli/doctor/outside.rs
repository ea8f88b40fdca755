//! The other systems that the gate depends on. Each is greeted, and sent nothing.

use anyhow::Result;
use futures_util::future::join_all;
use visto_channels::{Channel, Channels};
use visto_connect::{jwt::Issuer, mailer::Mailer, oidc::Provider};
use visto_core::tenant::unqualified;
use visto_gate::{Destination, Edition, Gate, Probe};

use super::finding::Finding;

pub async fn destinations(gate: &Gate, tenant: Option<&Edition>) -> Vec<Finding> {
    let catalog = gate.catalog();
    let mut all: Vec<_> = catalog.destinations().iter().collect();
    if let Some(tenant) = tenant {
        let actions = tenant.declared_actions();
        for name in actions.iter().flat_map(|action| action.destinations()) {
            let is_new = all.iter().all(|known| known.identity.name != name);
            all.extend(tenant.destination(name, None).filter(|_| is_new));
        }
    }
    join_all(all.into_iter().map(|destination| try_destination(gate, destination))).await
}

async fn try_destination(gate: &Gate, destination: &Destination) -> Finding {
    let name = &destination.identity.name;
    let check = &format!("destination {name}");
    match destination.transport.probe(&gate.token_store()).await {
        None => Finding::ok(check, "It is built into Visto."),
        Some(Probe::Works) => Finding::ok(check, "It answers, and lets Visto in."),
        Some(Probe::Answers(status)) => {
            let detail = format!("It answers HEAD with {status}. Only a real message can show whether it takes one.");
            Finding::ok(check, detail)
        }
        // Many services answer 403 at their root, whoever asks.
        Some(Probe::Refuses(status @ 403)) => {
            let advice = "If its sends fail too, check the credential and what it is allowed to do.";
            Finding::warning(check, format!("It answers HEAD with {status}."), advice)
        }
        Some(Probe::Refuses(status)) => {
            let advice = format!("Correct the credential of `{name}`, and reload the server.");
            Finding::problem(check, format!("It refuses Visto's credentials, with {status}."), &advice)
        }
        Some(Probe::Unwell(status @ ..400)) => {
            let advice = "Visto follows no redirect. If its sends fail too, give `url` the final address.";
            Finding::warning(check, format!("It answers HEAD with the redirect {status}."), advice)
        }
        Some(Probe::Unwell(status)) => {
            Finding::problem(check, format!("It answers HEAD with {status}."), "Check that the service is up.")
        }
        Some(Probe::Fails(why)) => {
            let advice = format!("Check that it is up, and the address and the credential of `{name}`.");
            Finding::problem(check, destination.mask.text(why), &advice)
        }
    }
}

pub async fn channels(gate: &Gate, operators: &Channels, tenant: Option<&Edition>) -> Result<Vec<Finding>> {
    let tenants = tenant.and_then(Channels::of_tenant);
    let all: Vec<_> = operators.all().iter().chain(tenants.iter().flat_map(|channels| channels.all())).collect();
    let check = |name: &str| format!("channel {}", unqualified(name).0);
    let try_channel = async |channel: &&Channel| match channel.check().await {
        Ok(found) => Finding::ok(&check(channel.name()), found),
        Err(why) => Finding::problem(&check(channel.name()), why, "Check its credential and where it posts."),
    };
    let mut findings = join_all(all.iter().map(try_channel)).await;
    let names: Vec<_> = all.iter().map(|channel| channel.name()).collect();
    for trouble in gate.cards().troubles(&names).await? {
        let Some(error) = trouble.error else { continue };
        let detail = format!("The server's {} has failed since {}. {error}", trouble.side, trouble.since);
        let advice = "Fix that, and reload the server. It tries again by itself.";
        findings.push(Finding::problem(&check(&trouble.channel), detail, advice));
    }
    Ok(findings)
}

pub async fn sign_in(providers: &[Provider], issuers: &[Issuer], mailer: Option<&Mailer>) -> Vec<Finding> {
    let try_provider = async |provider: &Provider| {
        let check = &format!("sign-in {}", provider.settings.name);
        match provider.check().await {
            Ok(()) => Finding::ok(check, "Its discovery document is in order. Only a sign-in tries the client secret."),
            Err(why) => Finding::problem(check, format!("It cannot be used: {why}."), "Check its `issuer`."),
        }
    };
    let try_issuer = async |issuer: &Issuer| {
        let check = &format!("sign-in {}", issuer.name);
        Some(match issuer.publishes_keys().await? {
            true => Finding::ok(check, "Its keys can be fetched."),
            false => Finding::problem(check, "Its keys cannot be fetched.", "Check its `jwks_url`."),
        })
    };
    let try_mail = async {
        Some(match mailer?.check().await {
            Ok(()) => Finding::ok("sign-in by mail", "The mail server answers, and lets Visto in."),
            Err(error) => Finding::problem("sign-in by mail", error.to_string(), "Check [identity.email]."),
        })
    };
    let (providers, issuers, mail) =
        tokio::join!(join_all(providers.iter().map(try_provider)), join_all(issuers.iter().map(try_issuer)), try_mail);
    providers.into_iter().chain(issuers.into_iter().flatten()).chain(mail).collect()
}
