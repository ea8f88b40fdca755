//! `visto channels`, and `visto check --channels`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use futures_util::future::join_all;
use serde_json::json;
use visto_channels::{Channel, webhook};
use visto_core::{authority::Scope, tenant::qualified};
use visto_gate::Gate;

use super::{open_gate, output::Output};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Print a new secret for a webhook channel
    Secret,
    /// List the chat accounts that people have linked through a webhook channel
    Accounts(Named),
    /// Unlink accounts that were linked through a webhook channel, even if the channel has been removed
    Unlink {
        #[command(flatten)]
        channel: Named,
        /// The person to unlink
        #[arg(required_unless_present = "all")]
        email: Option<String>,
        /// Unlink everyone, for example after the channel's secret has leaked
        #[arg(long, conflicts_with = "email")]
        all: bool,
    },
}

#[derive(Args)]
pub struct Named {
    /// The channel's NAME, as in [channels.NAME]
    channel: String,
    /// The tenant that the channel belongs to
    #[arg(long, value_name = "SCOPE")]
    tenant: Option<Scope>,
}

impl Named {
    /// A tenant's channel has links of its own, so "nobody" alone would be a false comfort after a leak.
    fn hint(&self) -> &'static str {
        if self.tenant.is_none() { " For a tenant's channel, add --tenant SCOPE." } else { "" }
    }

    async fn issuer(&self, gate: &Gate) -> Result<String> {
        let Some(scope) = &self.tenant else { return Ok(webhook::issuer(&self.channel)) };
        let catalogs = gate.catalogs_in(&[scope]).await?;
        let tenant = catalogs.iter().find_map(|catalog| catalog.tenant_id());
        let tenant = tenant.with_context(|| format!("there is no tenant `{}`", scope.as_str()))?;
        Ok(webhook::issuer(&qualified(&self.channel, Some(tenant))))
    }
}

pub async fn run(command: Command, file: &Path, output: Output) -> Result<()> {
    match command {
        Command::Secret => {
            let secret = webhook::new_secret();
            output.print(&json!({ "secret": secret }), &secret)
        }
        Command::Accounts(channel) => {
            let gate = open_gate(Config::load(file)?).await?;
            let linked = gate.operator().linked_accounts(&channel.issuer(&gate).await?).await?;
            let items: Vec<_> = linked.iter().map(|(email, id)| json!({ "email": email, "account": id })).collect();
            let lines: String = linked.iter().map(|(email, account)| format!("{email}  {account}\n")).collect();
            let none =
                format!("Nobody has linked an account through a channel `{}`.{}", channel.channel, channel.hint());
            output.print(&json!({ "items": items }), if linked.is_empty() { &none } else { &lines })
        }
        Command::Unlink { channel, email, .. } => {
            let gate = open_gate(Config::load(file)?).await?;
            let (operator, issuer) = (gate.operator(), channel.issuer(&gate).await?);
            let emails = match email {
                Some(email) => vec![email],
                None => operator.linked_accounts(&issuer).await?.into_iter().map(|(email, _)| email).collect(),
            };
            ensure!(
                !emails.is_empty(),
                "nobody has linked an account through a channel `{}`.{}",
                channel.channel,
                channel.hint()
            );
            for email in &emails {
                operator.unlink(&issuer, email).await?;
            }
            output.print(&json!({ "unlinked": emails }), &format!("Unlinked {}.", emails.join(", ")))
        }
    }
}

pub async fn check(channels: &[Channel], output: Output) -> Result<()> {
    ensure!(
        !channels.is_empty(),
        "the configuration is valid, but has no shared [channels.NAME] to try. For a tenant's, run: visto doctor --scope SCOPE"
    );
    let results = join_all(channels.iter().map(Channel::check)).await;
    let (mut items, mut text) = (Vec::new(), String::new());
    for (channel, result) in channels.iter().zip(&results) {
        let (Ok(detail) | Err(detail)) = result;
        text += &format!("{} {}: {detail}\n", channel.name(), if result.is_ok() { "works" } else { "FAILS" });
        items.push(json!({ "name": channel.name(), "works": result.is_ok(), "detail": detail }));
    }
    output.print(&json!({ "valid": true, "channels": items }), &text)?;
    ensure!(results.iter().all(Result::is_ok), "not every channel works");
    Ok(())
}
