//! `visto people`

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use visto_core::authority::{Grant, Person, normal_email};
use visto_store::Error::Conflict;

use super::{open_gate, output::Output};
use crate::{
    admin::{COMMAND_LINE, Deed, difference, holdings, recording},
    config::Config,
    gate::Gate,
    identity::{self, Kind},
};

#[derive(Args)]
pub struct Who {
    #[arg(value_parser = normal_email)]
    email: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a person
    Add {
        #[command(flatten)]
        who: Who,
        /// PERMISSION, which holds everywhere, or PERMISSION@SCOPE
        #[arg(long = "grant", value_name = "GRANT")]
        grants: Vec<Grant>,
        /// Mark them as an administrator, who manages people and agents and decides nothing
        #[arg(long)]
        admin: bool,
        /// Their Slack account
        #[arg(long, value_name = "TEAM:USER", value_parser = parse_slack)]
        slack: Option<String>,
    },
    /// List the people and their grants
    List,
    /// Give a person a grant
    Grant {
        #[command(flatten)]
        who: Who,
        grant: Grant,
    },
    /// Take a grant away
    Revoke {
        #[command(flatten)]
        who: Who,
        grant: Grant,
    },
    /// Link a person to their Slack account, or, with none given, unlink them
    Slack {
        #[command(flatten)]
        who: Who,
        #[arg(value_name = "TEAM:USER", value_parser = parse_slack)]
        account: Option<String>,
    },
    /// Remove a person, with their tokens and sign-ins
    Remove(Who),
    /// Print a new token for the API
    Token(Who),
    /// Print a sign-in link that works once, within 24 hours
    Link(Who),
}

fn parse_slack(text: &str) -> Result<String, String> {
    let is_id = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric());
    let valid = text.split_once(':').is_some_and(|(team, user)| is_id(team) && is_id(user));
    if valid { Ok(text.to_uppercase()) } else { Err("must be two ids, such as T0123456:U0123456".into()) }
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    let gate = open_gate(config).await?;
    let person = match command {
        Command::Add { who: Who { email }, grants, admin, slack } => {
            let person = Person { admin, slack, ..Person::listed(email.clone(), grants) };
            match recording(&gate, COMMAND_LINE, Deed::PersonAdded, &email, holdings(&person)).add_person(&person).await
            {
                Err(Conflict(_)) => {
                    bail!("{email} is already listed. To add a grant, run: visto people grant {email} GRANT")
                }
                added => added.map(|()| person)?,
            }
        }
        Command::Grant { who, grant } => {
            change(&gate, &who.email, |old| {
                let grants = old.grants.iter().filter(|held| **held != grant).chain([&grant]).cloned().collect();
                Ok(Person { grants, ..old.clone() })
            })
            .await?
        }
        Command::Revoke { who, grant } => {
            let without = |old: &Person| {
                ensure!(
                    old.grants.contains(&grant),
                    "{} does not hold exactly `{grant}`. `visto people list` shows their grants",
                    who.email
                );
                Ok(Person {
                    grants: old.grants.iter().filter(|held| **held != grant).cloned().collect(),
                    ..old.clone()
                })
            };
            change(&gate, &who.email, without).await?
        }
        Command::Slack { who, account } => {
            change(&gate, &who.email, |old| Ok(Person { slack: account.clone(), ..old.clone() })).await?
        }
        Command::List => {
            let people = gate.store.people().await?;
            return output.print(
                &json!({ "items": people.iter().map(data).collect::<Vec<_>>() }),
                &people.iter().map(line).collect::<String>(),
            );
        }
        Command::Remove(Who { email }) => {
            recording(&gate, COMMAND_LINE, Deed::PersonRemoved, &email, Vec::new())
                .remove_person(find(&gate, &email).await?.name())
                .await?;
            return output.print(&json!({ "email": email }), &format!("Removed {email}."));
        }
        Command::Token(Who { email }) => {
            let store = recording(&gate, COMMAND_LINE, Deed::TokenAdded, &email, Vec::new());
            let token = identity::issue(&store, Kind::Token, find(&gate, &email).await?.name(), None).await?;
            return output.print(&json!({ "token": token }), &token);
        }
        Command::Link(Who { email }) => {
            let url = sign_in_link(&gate, &email).await?;
            return output.print(&json!({ "url": url }), &url);
        }
    };
    output.print(&data(&person), &line(&person))
}

pub async fn sign_in_link(gate: &Gate, email: &str) -> Result<String> {
    let store = recording(gate, COMMAND_LINE, Deed::LinkMade, email, Vec::new());
    let link = identity::issue(&store, Kind::Link, find(gate, email).await?.name(), None).await?;
    Ok(format!("{}/sign-in/{link}", gate.public_url))
}

async fn find(gate: &Gate, email: &str) -> Result<Person> {
    gate.store
        .person(email)
        .await?
        .with_context(|| format!("{email} is not listed. To add them, run: visto people add {email}"))
}

async fn change(gate: &Gate, email: &str, change: impl Fn(&Person) -> Result<Person>) -> Result<Person> {
    for _ in 0..100 {
        let old = find(gate, email).await?;
        let new = change(&old)?;
        match recording(gate, COMMAND_LINE, Deed::PersonChanged, email, difference(&old, &new))
            .replace_person(&old, &new)
            .await
        {
            Err(Conflict(_)) => {}
            replaced => return Ok(replaced.map(|()| new)?),
        }
    }
    bail!("others keep changing {email}. Try again")
}

fn grants(person: &Person) -> Vec<String> {
    person.grants.iter().map(Grant::to_string).collect()
}

fn data(person: &Person) -> Value {
    json!({ "email": person.name(), "grants": grants(person), "admin": person.admin, "slack": person.slack })
}

fn line(person: &Person) -> String {
    let grants = if person.grants.is_empty() { "none".into() } else { grants(person).join(", ") };
    format!("{}{}  grants: {grants}\n", person.name(), if person.admin { " (admin)" } else { "" })
}
