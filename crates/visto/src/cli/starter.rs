//! The first start: a configuration, a person, an agent, and one request that is already waiting.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use visto_client::AddAgent;
use visto_core::{
    Json, Period, Timestamp,
    authority::{Caller, Person},
    lifecycle::Proposal,
};
use visto_gate::{CredentialKind, Gate};

use super::hook::POLICY;
use crate::config::DEFAULT_LISTEN;

const PERSON: &str = "you@example.com";
const AGENT: &str = "sample";
const ACTION: &str = "send_offer";

pub fn configuration(listen: Option<SocketAddr>) -> String {
    let text = [include_str!("../../assets/starter.toml"), POLICY].concat();
    let Some(address) = listen else { return text.clone() };
    let text = text.replace(DEFAULT_LISTEN, &address.to_string());
    // Passkeys need a name, and `localhost` reaches only these addresses.
    let local: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    if address.ip().is_unspecified() || local.contains(&address.ip()) {
        text
    } else {
        text.replace("\npublic_url", "\n# public_url")
    }
}

/// Gives what to tell the user.
pub async fn set_up(gate: &Arc<Gate>, file: &Path, configuration: &str) -> Result<String> {
    std::fs::write(file, configuration).with_context(|| format!("cannot write {}", file.display()))?;
    let wrote = format!("Wrote {}, a starter set-up to read and change.\n", file.display());
    let operator = gate.operator();
    // A database that outlived its configuration gets no sample person with a grant.
    if !gate.people().await?.is_empty() || !operator.agents().await?.is_empty() {
        return Ok(format!("{wrote}For a new sign-in link, run: visto people link {}", someone(gate).await?));
    }
    let grants = ["offers.approve", "tools.approve"].into_iter().map(str::parse).collect::<Result<_, _>>();
    let grants = grants.map_err(anyhow::Error::msg)?;
    operator.add_person(&Person { admin: true, ..Person::listed(PERSON.into(), grants) }).await?;
    let key = operator.add_agent(AddAgent { name: AGENT.into(), ..AddAgent::default() }).await?.key;
    let Some(Caller::Agent(agent)) = gate.identify(&key, &[CredentialKind::Agent]).await? else {
        anyhow::bail!("the sample agent was removed")
    };
    let in_a_week = gate.now().await? + Period::days(7);
    let sample = Proposal {
        action: ACTION.into(),
        content: Json::parse(offer("1842", 10, "89.10", in_a_week).as_bytes())?,
        summary: Some("The customer left this order at the payment step two days ago.".into()),
        ..Proposal::default()
    };
    gate.propose(agent, sample).await?;

    let (link, url, next) = (
        operator.link_for(PERSON).await?,
        gate.catalog().public_url().to_owned(),
        offer("1843", 15, "42.50", in_a_week),
    );
    Ok(format!(
        "{wrote}\nAn offer is waiting for your approval. Sign in as {PERSON} with this link, which works once:\n\n  {link}\n\n\
         Then propose another, as an agent would. Its key is shown only now:\n\n  \
         curl -sS {url}/v1/requests -H 'Authorization: Bearer {key}' -H 'Content-Type: application/json' \
         -d '{{\"action\": \"{ACTION}\", \"content\": {next}}}'\n\n\
         To approve a coding agent's commands and edits, run this here, or the same for codex, gemini or cursor:\n\n  \
         visto hook install claude-code\n"
    ))
}

/// An address for the hint on how to sign in: the sample person's if they are still there.
pub async fn someone(gate: &Gate) -> Result<&'static str> {
    Ok(if gate.person(PERSON).await?.is_some() { PERSON } else { "EMAIL" })
}

fn offer(order: &str, percent: u32, price: &str, until: Timestamp) -> String {
    let until = until.to_jiff().strftime("%Y-%m-%d");
    let text = format!(
        "Hello! For one week, until {until}, you get a {percent} % discount on order {order}. That brings it to {price} EUR."
    );
    format!(
        r#"{{"recipient": "customer@example.com", "text": "{text}", "price": {price}, "valid_until": "{until}", "order": "{order}"}}"#
    )
}
