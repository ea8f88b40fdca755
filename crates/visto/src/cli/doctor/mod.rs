//! `visto doctor`: checks a running installation. It sends no action, and posts nothing.

mod finding;
mod node;
mod outside;
mod work;

use std::mem::take;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use visto_core::authority::Scope;
use visto_gate::{Gate, Options};
use visto_store::driver::IfEarlier;

use self::finding::{Finding, Status};
use super::output::Output;
use crate::{catalog::FileCatalog, config::Config, installation};

#[derive(Args)]
pub struct Arguments {
    /// Also check the destinations and channels of the tenant with this scope
    #[arg(long)]
    scope: Option<Scope>,
}

pub async fn run(arguments: Arguments, config: Config, output: Output) -> Result<()> {
    let findings = examine(arguments.scope.as_ref(), config).await?;
    let count = |status| findings.iter().filter(|finding| finding.status == status).count();
    let (problems, warnings) = (count(Status::Problem), count(Status::Warning));
    let text: String = findings.iter().map(Finding::to_string).collect();
    let text = format!("{text}\nProblems: {problems}. Warnings: {warnings}.");
    output.print(&json!({ "healthy": problems == 0, "findings": findings }), &text)?;
    ensure!(problems == 0, "the installation has problems");
    Ok(())
}

async fn examine(scope: Option<&Scope>, mut config: Config) -> Result<Vec<Finding>> {
    let driver = match installation::open_used(&config, IfEarlier::Refuse).await {
        Ok(driver) => driver,
        Err(error) => {
            let advice = match installation::is_earlier(&error) {
                true => "Nothing else can be checked until then. `visto check` can check the configuration.",
                false => "Start the database, or correct `database`. Nothing else can be checked without it.",
            };
            return Ok(vec![Finding::problem("database", format!("{error:#}."), advice)]);
        }
    };
    let mut findings = vec![Finding::ok("database", "It answers, and its schema is current.")];
    let store = match installation::with_key(driver, &config).await {
        Ok(store) => store,
        Err(error) => {
            let advice = "Restore the key, or correct `secret_key_file`. Nothing else can be checked without it.";
            findings.push(Finding::problem("key", format!("{error:#}."), advice));
            return Ok(findings);
        }
    };
    let (public_url, mailer) = (config.public_url(), config.mailer.take());
    let (providers, issuers) = (take(&mut config.providers), take(&mut config.issuers));
    let catalog = FileCatalog::new(&mut config, None);
    let gate = Gate::new(store, catalog.clone(), Options::default());
    let tenant = match scope {
        Some(scope) => {
            let catalog = Some(gate.catalog_in(Some(scope)).await?).filter(|catalog| catalog.tenant().is_some());
            Some(catalog.with_context(|| format!("no tenant has the scope {}", scope.as_str()))?)
        }
        None => None,
    };
    findings.push(node::key(&config.secret_key_file));
    findings.push(node::clock(&gate).await?);
    findings.extend(config.tls.iter().map(node::certificate));
    if let Err(error) = config.check_confinement() {
        findings.push(Finding::problem("confinement", format!("{error:#}."), "The server does not start until then."));
    }

    catalog.start_tool_servers(&gate);
    let (site, destinations, channels, sign_in) = tokio::join!(
        node::public_url(&gate, &public_url, &config.outbound, config.tls.as_ref()),
        outside::destinations(&gate, tenant.as_deref()),
        outside::channels(&gate, &catalog.channels, tenant.as_deref()),
        outside::sign_in(&providers, &issuers, mailer.as_deref()),
    );
    catalog.stop_tool_servers().await;
    findings.extend([site, destinations, channels?, sign_in].into_iter().flatten());

    let (people, has_outsiders) = (gate.people().await?, !issuers.is_empty() || !providers.is_empty());
    findings.extend(work::permissions(&gate, &people, has_outsiders));
    findings.extend(work::passkeys(&gate, &people, has_outsiders));
    findings.extend(work::administrators(&gate, &people));
    findings.extend(work::keyless_agents(&gate.operator().keyless_agents().await?));
    let warning = |warning| Finding::warning("tenants", warning, "Correct it under Administration, Tenants.");
    findings.extend(super::tenants::warnings(&gate.operator()).await?.into_iter().map(warning));
    findings.extend(work::pauses(&gate).await?);
    findings.push(work::queues(&gate).await?);
    findings.extend(work::stuck(&gate).await?);
    Ok(findings)
}
