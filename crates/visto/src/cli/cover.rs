//! `visto delegations` and `visto standing`, over the API.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use visto_client::{AddDelegation, Coverage, Delegation, StandingApproval};

use super::{
    output::{Output, add_row},
    requests::connect,
};

#[derive(Args)]
#[command(after_help = "VISTO_TOKEN holds your token, from `visto people token EMAIL`.")]
pub struct Arguments<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    /// The gate's address
    #[arg(long, env = "VISTO_URL", global = true, default_value = "http://127.0.0.1:7420")]
    url: String,
}

#[derive(Subcommand)]
pub enum Delegations {
    /// List the delegations that you gave, are named in, or administer
    List,
    /// Name someone to decide in your place
    Add {
        email: String,
        /// The first day in UTC, or an RFC 3339 time [default: now]
        #[arg(long, value_name = "DAY")]
        from: Option<String>,
        /// The last day in UTC, or an RFC 3339 time
        #[arg(long, value_name = "DAY")]
        until: String,
    },
    /// End a delegation now
    Revoke { id: String },
}

#[derive(Subcommand)]
pub enum Standing {
    /// List the active standing approvals, and what each has approved
    List,
    /// Show a standing approval, even if it has ended
    Show { id: String },
    /// End a standing approval now
    Revoke { id: String },
}

pub async fn delegations(arguments: Arguments<Delegations>, output: Output) -> Result<()> {
    let client = connect(&arguments.url)?;
    match arguments.command {
        Delegations::List => {
            let all = client.delegations().await?;
            let text = if all.is_empty() { "There are none.".into() } else { all.iter().map(line).collect::<String>() };
            output.print(&all, &text)
        }
        Delegations::Add { email, from, until } => {
            let added =
                client.add_delegation(&AddDelegation { stand_in: email, starts_at: from, ends_at: until }).await?;
            output.print(&added, &line(&added))
        }
        Delegations::Revoke { id } => {
            client.revoke_delegation(&id).await?;
            output.print(&json!({ "revoked": id }), "It has ended.")
        }
    }
}

fn line(Delegation { id, giver, stand_in, starts_at, ends_at, coverage }: &Delegation) -> String {
    let warning = match coverage {
        Coverage::Partial => "  Warning: only within the scopes where they hold a grant of their own.\n",
        Coverage::Unknown => "  Warning: nobody with this address holds a grant in these scopes. Check with them.\n",
        _ => "",
    };
    format!("{id}  {stand_in} for {giver}, from {starts_at:.0} until {ends_at:.0}\n{warning}")
}

pub async fn standing(arguments: Arguments<Standing>, output: Output) -> Result<()> {
    let client = connect(&arguments.url)?;
    let one = match arguments.command {
        Standing::List => {
            let all = client.standing_approvals().await?;
            let text =
                if all.is_empty() { "None is in force.".into() } else { all.iter().map(describe).collect::<String>() };
            return output.print(&all, &text);
        }
        Standing::Show { id } => client.standing_approval(&id).await?,
        Standing::Revoke { id } => client.revoke_standing_approval(&id).await?,
    };
    output.print(&one, &describe(&one))
}

fn describe(one: &StandingApproval) -> String {
    let mut text = format!("{}  {}\n", one.id, if one.in_force { "in force" } else { "not in force" });
    add_row(&mut text, "Given by", &one.person);
    add_row(&mut text, "Covers", &format!("{} from {}", one.action, one.agent));
    one.scope.iter().for_each(|scope| add_row(&mut text, "Scope", scope));
    one.same.iter().for_each(|same| add_row(&mut text, "Same", same.as_str()));
    add_row(&mut text, "Until", &format!("{:.0}", one.until));
    let count = format!("{} of {}", one.requests.len(), one.max);
    add_row(&mut text, "Let through", &[std::slice::from_ref(&count), one.requests.as_slice()].concat().join("\n"));
    text + "\n"
}
