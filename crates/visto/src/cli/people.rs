//! `visto people`

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use visto_client::ChangePerson;
use visto_core::{
    Code,
    authority::{Grant, Person, normal_email},
    literal::marked,
};

use super::{explained, open_gate, output::Output};
use crate::config::Config;

const SLACK: &str = "slack";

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
    let operator = gate.operator();
    let not_listed = |email: &str| format!("{email} is not listed. To add them, run: visto people add {email}");
    let find = async |email: &str| explained(operator.person(email).await, Code::NotFound, not_listed(email));
    let change = async |email: &str, change| {
        operator.change_person(email, change).await?;
        find(email).await
    };
    let permissions = gate.permissions();
    let check = |grant: &Grant| {
        let text = grant.to_string();
        permissions
            .parse_grant(&text)
            .map(drop)
            .map_err(|problem| anyhow!("`{}` is not a grant: {problem}", marked(&text)))
    };
    let warn = |person: &Person| {
        for warning in permissions.warnings(&person.grants) {
            eprintln!("warning: {}: {}", person.name(), marked(&warning));
        }
    };
    let person = match command {
        Command::Add { who: Who { email }, grants, admin, slack } => {
            grants.iter().try_for_each(check)?;
            let chat_accounts = slack.map(|account| (SLACK.into(), Some(account))).into_iter().collect();
            let person = Person { admin, chat_accounts, ..Person::listed(email.clone(), grants) };
            let advice = format!("{email} is already listed. To add a grant, run: visto people grant {email} GRANT");
            explained(operator.add_person(&person).await.map(|()| person), Code::KeyConflict, advice)?
        }
        Command::Grant { who, grant } => {
            if !find(&who.email).await?.grants.contains(&grant) {
                check(&grant)?;
            }
            let give = ChangePerson { grant: Some(vec![grant.to_string()]), ..ChangePerson::default() };
            change(find(&who.email).await?.name(), give).await?
        }
        Command::Revoke { who: Who { email }, grant } => {
            ensure!(
                find(&email).await?.if_confirmed().grants.contains(&grant),
                "{email} does not hold exactly `{grant}`. `visto people list` shows their grants"
            );
            change(&email, ChangePerson { revoke: Some(vec![grant.to_string()]), ..ChangePerson::default() }).await?
        }
        Command::Slack { who, account } => {
            operator.set_chat_account(find(&who.email).await?.name(), SLACK, account).await?
        }
        Command::List => {
            let people = gate.people().await?;
            people.iter().for_each(warn);
            return output.print(
                &json!({ "items": people.iter().map(data).collect::<Vec<_>>() }),
                &people.iter().map(line).collect::<String>(),
            );
        }
        Command::Remove(Who { email }) => {
            explained(operator.remove_person(&email).await, Code::NotFound, not_listed(&email))?;
            return output.print(&json!({ "email": email }), &format!("Removed {email}."));
        }
        Command::Token(Who { email }) => {
            let token = operator.token_for(find(&email).await?.name()).await?;
            return output.print(&json!({ "token": token }), &token);
        }
        Command::Link(Who { email }) => {
            let url = operator.link_for(find(&email).await?.name()).await?;
            return output.print(&json!({ "url": url }), &url);
        }
    };
    warn(&person);
    output.print(&data(&person), &line(&person))
}

fn grants(person: &Person) -> Vec<String> {
    person.grants.iter().map(Grant::to_string).collect()
}

fn data(person: &Person) -> Value {
    json!({ "email": person.name(), "grants": grants(person), "admin": person.admin, "slack": person.chat_account(SLACK) })
}

fn line(person: &Person) -> String {
    let grants = if person.grants.is_empty() { "none".into() } else { grants(person).join(", ") };
    format!("{}{}  grants: {grants}\n", person.name(), if person.admin { " (admin)" } else { "" })
}
