//! `visto people`

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use visto_client::{ChangePerson, Passkey, ProviderAccount, Token};
use visto_core::{
    Code, Period, Timestamp,
    authority::{Caller, Grant, Person, Scope, normal_email},
    lifecycle::Expiry,
    literal::marked,
};
use visto_gate::admin::{Permissions, parse_scope};

use super::{explained, open_gate, output::Output};
use crate::config::Config;

const SLACK: &str = "slack";

#[derive(Args)]
pub struct Who {
    #[arg(value_parser = parse_name)]
    email: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a person
    Add {
        #[arg(value_parser = normal_email)]
        email: String,
        /// A permission to give them: PERMISSION for all scopes, or PERMISSION@SCOPE. Can be repeated
        #[arg(long = "grant", value_name = "GRANT")]
        grants: Vec<Grant>,
        /// Make them an administrator, who manages people and agents. Approving requests still needs a grant
        #[arg(long)]
        admin: bool,
        /// Make them an administrator of this tenant. Can be repeated
        #[arg(long, value_name = "SCOPE", value_parser = parse_scope)]
        admin_of: Vec<Scope>,
        /// Their Slack account
        #[arg(long, value_name = "TEAM:USER", value_parser = parse_slack)]
        slack: Option<String>,
    },
    /// List the people and their grants
    List,
    /// Give a person a permission: PERMISSION for all scopes, or PERMISSION@SCOPE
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
    /// Set which tenants a person administers. Give no scope to remove them from all
    AdminOf {
        #[command(flatten)]
        who: Who,
        #[arg(value_name = "SCOPE", value_parser = parse_scope)]
        scopes: Vec<Scope>,
    },
    /// Link a person to their Slack account. Give no account to unlink them
    Slack {
        #[command(flatten)]
        who: Who,
        #[arg(value_name = "TEAM:USER", value_parser = parse_slack)]
        account: Option<String>,
    },
    /// Remove a person, revoke their tokens, and sign them out
    Remove(Who),
    /// Create an API token for a person, and print it
    Token {
        #[command(flatten)]
        who: Who,
        /// A note on what the token is for
        #[arg(long)]
        label: Option<String>,
        /// How long the token is valid, such as 90d
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Period>,
        /// When the token expires, such as 2030-01-08T17:00:00Z
        #[arg(long, value_name = "TIME", conflicts_with = "expires_in")]
        expires_at: Option<Timestamp>,
    },
    /// List a person's tokens, with when each expires and was last used
    Tokens(Who),
    /// Revoke one of a person's tokens
    RevokeToken {
        #[command(flatten)]
        who: Who,
        id: String,
    },
    /// List a person's passkeys
    Passkeys(Who),
    /// Allow a passkey to sign approvals. Ask its owner for the id, which their account page shows
    ConfirmPasskey {
        #[command(flatten)]
        who: Who,
        id: String,
    },
    /// Remove one of a person's passkeys, and sign them out
    RemovePasskey {
        #[command(flatten)]
        who: Who,
        id: String,
    },
    /// Disconnect a person's account at a sign-in provider, and sign them out
    Disconnect {
        #[command(flatten)]
        who: Who,
        /// The provider's NAME, as in [identity.oidc.NAME]
        provider: String,
    },
    /// Print a sign-in link that works once, within 24 hours
    Link(Who),
}

/// An address, or a guest's name, which ends in a code.
fn parse_name(text: &str) -> Result<String, String> {
    let is_code = |code: &str| code.len() >= 8 && code.bytes().all(|byte| byte.is_ascii_hexdigit());
    if text.rsplit_once(':').is_some_and(|(_, code)| is_code(code)) {
        Ok(text.to_lowercase())
    } else {
        normal_email(text)
    }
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
    let permissions = operator.permissions_for(&[]).await?;
    let check = |grant: &Grant| {
        let text = grant.to_string();
        permissions
            .parse_grant(&text)
            .map(drop)
            .map_err(|problem| anyhow!("`{}` is not a grant: {problem}", marked(&text)))
    };
    let warn = |person: &Person, permissions: &Permissions| {
        for warning in permissions.warnings(&person.grants) {
            eprintln!("warning: {}: {}", person.name(), marked(&warning));
        }
    };
    let person = match command {
        Command::Add { email, grants, admin, admin_of, slack } => {
            grants.iter().try_for_each(check)?;
            let chat_accounts = slack.map(|account| (SLACK.into(), Some(account))).into_iter().collect();
            let person = Person { admin, admin_of, chat_accounts, ..Person::listed(email.clone(), grants) };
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
        Command::AdminOf { who, scopes } => {
            let admin_of = Some(scopes.iter().map(|scope| scope.as_str().into()).collect());
            change(find(&who.email).await?.name(), ChangePerson { admin_of, ..ChangePerson::default() }).await?
        }
        Command::Slack { who, account } => {
            operator.set_chat_account(find(&who.email).await?.name(), SLACK, account).await?
        }
        Command::List => {
            let people = gate.people().await?;
            let held: Vec<_> = people.iter().flat_map(|person| person.grants.clone()).collect();
            let permissions = operator.permissions_for(&held).await?;
            people.iter().for_each(|person| warn(person, &permissions));
            let (listed, mut items, mut text) = (operator.people().await?, Vec::new(), String::new());
            let with_accounts: Vec<_> = listed.iter().filter(|listed| !listed.accounts.is_empty()).collect();
            for person in &people {
                let mut item = data(person);
                text += &line(person);
                if let Some(listed) = with_accounts.iter().find(|listed| listed.email == person.name()) {
                    (item["accounts"], item["given_by_hand"]) = (json!(listed.accounts), json!(listed.given_by_hand));
                    text.extend(listed.accounts.iter().map(account_line));
                }
                items.push(item);
            }
            return output.print(&json!({ "items": items }), &text);
        }
        Command::Remove(Who { email }) => {
            explained(operator.remove_person(&email).await, Code::NotFound, not_listed(&email))?;
            return output.print(&json!({ "email": email }), &format!("Removed {email}."));
        }
        Command::Token { who, label, expires_in, expires_at } => {
            let expiry = expires_in.map(Expiry::In).or(expires_at.map(Expiry::At));
            let made = operator.add_token(find(&who.email).await?.name(), label.as_deref(), expiry).await?;
            return output.print(&json!(made), &made.token);
        }
        Command::Tokens(Who { email }) => {
            let tokens = gate.tokens(&Caller::Person(find(&email).await?)).await?;
            return output.print(&json!({ "items": tokens }), &tokens.iter().map(token_line).collect::<String>());
        }
        Command::RevokeToken { who: Who { email }, id } => {
            let advice = format!("{email} has no such token. To list theirs, run: visto people tokens {email}");
            explained(operator.revoke_token(find(&email).await?.name(), &id).await, Code::NotFound, advice)?;
            return output.print(&json!({ "id": id }), "Revoked.");
        }
        Command::Passkeys(Who { email }) => {
            return print_passkeys(&operator.listed_person(find(&email).await?.name()).await?.passkeys, output);
        }
        Command::ConfirmPasskey { who: Who { email }, id } => {
            let confirmed = operator.confirm_passkey(find(&email).await?.name(), &id.to_lowercase()).await;
            return print_passkeys(&explained(confirmed, Code::NotFound, no_such_passkey(&email))?.passkeys, output);
        }
        Command::RemovePasskey { who: Who { email }, id } => {
            let removed = operator.remove_passkey(find(&email).await?.name(), &id.to_lowercase()).await;
            return print_passkeys(&explained(removed, Code::NotFound, no_such_passkey(&email))?.passkeys, output);
        }
        Command::Disconnect { who, provider } => {
            operator.disconnect(find(&who.email).await?.name(), &provider).await?;
            find(&who.email).await?
        }
        Command::Link(Who { email }) => {
            let url = operator.link_for(find(&email).await?.name()).await?;
            return output.print(&json!({ "url": url }), &url);
        }
    };
    warn(&person, &operator.permissions_for(&person.grants).await?);
    output.print(&data(&person), &line(&person))
}

fn grants(person: &Person) -> Vec<String> {
    person.grants.iter().map(Grant::to_string).collect()
}

fn data(person: &Person) -> Value {
    let mut data = json!({ "email": person.name(), "grants": grants(person), "admin": person.admin, "slack": person.chat_account(SLACK) });
    if !person.admin_of.is_empty() {
        data["admin_of"] = json!(person.admin_of);
    }
    data
}

fn line(person: &Person) -> String {
    let grants = if person.grants.is_empty() { "none".into() } else { grants(person).join(", ") };
    let tenants: String = person.admin_of.iter().map(|scope| format!(" (admin of {})", scope.as_str())).collect();
    format!("{}{}{tenants}  grants: {grants}\n", person.name(), if person.admin { " (admin)" } else { "" })
}

fn account_line(account: &ProviderAccount) -> String {
    let name = marked(account.email.as_ref().unwrap_or(&account.subject));
    let grants = if account.grants.is_empty() { "none".into() } else { account.grants.join(", ") };
    format!("  {name} at {} gives: {grants}{}\n", account.provider, if account.lapsed { " (lapsed)" } else { "" })
}

fn no_such_passkey(email: &str) -> String {
    format!("{email} has no such passkey. To list theirs, run: visto people passkeys {email}")
}

fn print_passkeys(passkeys: &[Passkey], output: Output) -> Result<()> {
    let line = |passkey: &Passkey| {
        let state = passkey.confirmed_by.as_ref().map_or("not confirmed".into(), |by| format!("confirmed by {by}"));
        format!("{}  added: {:.0}  {state}  {}\n", passkey.id, passkey.added_at, passkey.label.as_deref().unwrap_or(""))
    };
    let text = if passkeys.is_empty() {
        "They have no passkey.".into()
    } else {
        passkeys.iter().map(line).collect::<String>()
    };
    output.print(&json!({ "items": passkeys }), &text)
}

fn token_line(token: &Token) -> String {
    let [ends, used] =
        [token.expires_at, token.last_used_at].map(|at| at.map_or("never".into(), |at| format!("{at:.0}")));
    format!("{}  ends: {ends}  last used: {used}  {}\n", token.id, marked(token.label.as_deref().unwrap_or("")))
}
