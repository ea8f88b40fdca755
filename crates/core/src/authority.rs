//! Who is calling and what they hold. Values of these types come from verified credentials, never from a body.

use std::{collections::BTreeMap, fmt, str::FromStr};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Timestamp,
    id::{AgentId, DelegationId},
    passkey::{Passkey, Touch},
};

/// The longest key, scope, thread or permission, in characters.
pub const MAX_NAME: usize = 255;

/// The grant that reads every request in its scope and decides none.
pub const AUDIT: &str = "audit";

/// The permission to approve what another administrator asks for. It comes with the role, and no grant can name it.
pub const ADMINISTER: &str = "@admin";

/// Checks a key, thread or other short name that a caller chooses.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME || name.contains(char::is_control) {
        return Err(format!("must be 1 to {MAX_NAME} characters, with no control character"));
    }
    Ok(())
}

pub fn check_permission(permission: &str) -> Result<(), String> {
    check_name(permission)?;
    if permission.contains(|c: char| c == '@' || c.is_whitespace()) {
        return Err("must be a name with no space or @, such as offers.approve".into());
    }
    Ok(())
}

/// One bare address: no display name, no list, nothing that could end a header or an SMTP command.
pub fn check_email(address: &str) -> Result<(), String> {
    let options = email_address::Options::default().without_display_text().without_domain_literal();
    let plain = !address.contains(|c: char| c.is_whitespace() || c.is_control() || "\"<>,;".contains(c));
    if plain && address.len() <= 254 && email_address::EmailAddress::parse_with_options(address, options).is_ok() {
        return Ok(());
    }
    Err("must be one email address, such as name@example.com".into())
}

/// The form in which a person's address is stored and compared.
pub fn normal_email(address: &str) -> Result<String, String> {
    check_email(address).map(|()| address.to_lowercase())
}

/// A path such as `clinic/north`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope(String);

impl Scope {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// This scope and each one above it, nearest first.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |scope| Some(scope.rsplit_once('/')?.0))
    }

    /// Whether `other` is this scope or lies below it, by whole segments.
    pub fn covers(&self, other: Option<&Self>) -> bool {
        other
            .and_then(|other| other.0.strip_prefix(&self.0))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(path: &str) -> Result<Self, String> {
        check_name(path)?;
        if path.split('/').any(|segment| matches!(segment.trim(), "" | "." | "..")) {
            return Err("must be a path such as clinic/north, with no empty, . or .. segment".into());
        }
        Ok(Self(path.into()))
    }
}

/// `permission`, which holds everywhere, or `permission@scope`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub permission: String,
    pub scope: Option<Scope>,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (permission, scope) = text.split_once('@').map_or((text, None), |(name, scope)| (name, Some(scope)));
        check_permission(permission).map_err(|problem| format!("the permission {problem}"))?;
        let scope = scope.map(str::parse).transpose().map_err(|problem| format!("the scope {problem}"))?;
        Ok(Self { permission: permission.into(), scope })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.permission)?;
        self.scope.iter().try_for_each(|scope| write!(f, "@{}", scope.0))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PersonId {
    /// Someone in the gate's own list.
    Email(String),
    /// Someone who was listed under an address after an earlier holder had been removed. Numbers start at 2.
    Successor { email: String, number: u32 },
    /// Someone signed in to the operator's application.
    Subject { issuer: String, subject: String },
    /// Someone of the operator's application who has come into the inbox. The gate lists them under a `name` that
    /// is no address, so they are never taken for a listed person who has the same one.
    Guest { name: String, issuer: String, subject: String },
}

impl PersonId {
    /// The name under which the gate lists them, if it does. That is their address, unless they are a guest.
    pub fn listed(&self) -> Option<&str> {
        match self {
            Self::Email(name) | Self::Successor { email: name, .. } | Self::Guest { name, .. } => Some(name),
            Self::Subject { .. } => None,
        }
    }

    /// The issuer and subject by which the operator's application knows them.
    pub fn subject(&self) -> Option<(&str, &str)> {
        match self {
            Self::Subject { issuer, subject } | Self::Guest { issuer, subject, .. } => Some((issuer, subject)),
            Self::Email(_) | Self::Successor { .. } => None,
        }
    }

    pub fn is_guest(&self) -> bool {
        matches!(self, Self::Guest { .. })
    }

    pub fn succession(&self) -> Option<u32> {
        if let Self::Successor { number, .. } = self { Some(*number) } else { None }
    }
}

/// A grant that a provider gave, and has not confirmed in time.
#[derive(Debug, Clone, PartialEq)]
pub struct Lapsed {
    pub issuer: String,
    pub grant: Grant,
}

/// The credential with which a call was made.
#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    pub selector: String,
    pub is_token: bool,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub id: PersonId,
    /// In lower case.
    pub email: Option<String>,
    pub grants: Vec<Grant>,
    /// These count for nothing. They are known so that the person can be told to sign in again.
    #[serde(skip)]
    pub lapsed: Vec<Lapsed>,
    /// Set when the person is the caller, with one of the gate's own credentials.
    #[serde(skip)]
    pub key: Option<Key>,
    /// Set when the caller has signed this call with one of their passkeys.
    #[serde(skip)]
    pub touch: Option<Box<Touch>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passkeys: Vec<Passkey>,
    /// Of the whole installation.
    pub admin: bool,
    /// The stand-ins that they have named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegations: Vec<Delegation>,
    /// Whom they stand in for at this moment.
    #[serde(skip)]
    pub mandates: Vec<Mandate>,
    /// The tenants that they administer. See [`crate::remit::Remit`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admin_of: Vec<Scope>,
    /// The accounts that the operator has given them, by chat service.
    #[serde(flatten)]
    pub chat_accounts: BTreeMap<String, Option<String>>,
}

/// A person's word that another may decide in their place for a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub id: DelegationId,
    pub stand_in: PersonId,
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
    /// Those that the giver held then, and has not lost since.
    pub grants: Vec<Grant>,
    /// The stand-in held no grant when they were named, so none limits where they decide.
    pub is_unconfined: bool,
}

/// A delegation in force, as its stand-in holds it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mandate {
    /// With only the grants that are lent.
    pub giver: Person,
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
}

impl Person {
    pub fn listed(email: String, grants: Vec<Grant>) -> Self {
        Self {
            id: PersonId::Email(email.clone()),
            email: Some(email),
            grants,
            lapsed: Vec::new(),
            key: None,
            touch: None,
            passkeys: Vec::new(),
            admin: false,
            delegations: Vec::new(),
            mandates: Vec::new(),
            admin_of: Vec::new(),
            chat_accounts: BTreeMap::new(),
        }
    }

    pub fn passkey(&self, id: &str) -> Option<&Passkey> {
        self.passkeys.iter().find(|passkey| passkey.id == id)
    }

    /// Whether the passkey with this id is theirs, and counts for approvals.
    pub fn has_confirmed(&self, id: &str) -> bool {
        self.passkey(id).is_some_and(Passkey::is_confirmed)
    }

    pub fn chat_account(&self, service: &str) -> Option<&str> {
        self.chat_accounts.get(service)?.as_deref()
    }

    /// For someone whom the gate lists, it is the name by which they are found.
    pub fn name(&self) -> &str {
        match &self.id {
            PersonId::Email(name) | PersonId::Successor { email: name, .. } | PersonId::Guest { name, .. } => name,
            PersonId::Subject { subject, .. } => self.email.as_ref().unwrap_or(subject),
        }
    }

    /// How a request's history names them. A guest is named as they are when they come with the application's token.
    pub fn name_in_history(&self) -> String {
        match self.id.subject() {
            Some((_, subject)) => self.email.as_deref().unwrap_or(subject).into(),
            None => self.name_on_record(),
        }
    }

    /// The name that goes on record. No two people of the gate's list ever have the same one.
    pub fn name_on_record(&self) -> String {
        self.id.succession().map_or_else(|| self.name().into(), |number| format!("{} ({number})", self.name()))
    }

    /// What they would be if their providers confirmed the grants that have lapsed. It must authorise nothing.
    pub fn if_confirmed(&self) -> Self {
        let lapsed = self.lapsed.iter().map(|lapsed| &lapsed.grant);
        Self { grants: self.grants.iter().chain(lapsed).cloned().collect(), ..self.clone() }
    }

    pub fn holds(&self, permission: &str, scope: Option<&Scope>) -> bool {
        if permission == ADMINISTER {
            // Whoever signs the application's tokens could be any guest.
            return self.admin && !self.id.is_guest();
        }
        let covers = |grant: &Grant| grant.scope.as_ref().is_none_or(|granted| granted.covers(scope));
        self.grants.iter().any(|grant| grant.permission == permission && covers(grant))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub id: AgentId,
    pub name: String,
    /// Empty means all.
    pub actions: Vec<String>,
    /// Empty means all.
    pub scopes: Vec<Scope>,
    /// The prefixes under which its continuations may be pushed.
    pub callbacks: Vec<String>,
    /// It may use nothing: all that it had was taken away, and what is to replace that has not been approved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspended: bool,
    /// With the installation's secret, this gives the agent's webhook secret, which is therefore not stored.
    pub webhook_salt: String,
    /// The salts of earlier secrets, each with the time until which pushes are signed with it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring_salts: Vec<(String, Timestamp)>,
    #[serde(default, skip_serializing_if = "Past::is_plain")]
    pub past: Past,
    /// Set when the agent is the caller. No lease that it takes outlasts this.
    #[serde(skip)]
    pub key: Option<Key>,
    /// Set when the caller is an MCP client that acts as the agent: the id of its connection.
    #[serde(skip)]
    pub client: Option<String>,
}

/// What decides who may be handed a new key for an agent, with which all that it ever proposed can be read.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    /// The scopes that have been taken from it.
    pub scopes: Vec<Scope>,
    pub had_all_scopes: bool,
    pub added_by_management_key: bool,
}

impl Past {
    fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

impl Agent {
    pub fn may_use(&self, action: &str) -> bool {
        !self.is_suspended && (self.actions.is_empty() || self.actions.iter().any(|allowed| allowed == action))
    }

    /// Replaces its scopes, and remembers those that it loses.
    pub fn move_to(&mut self, scopes: Vec<Scope>) {
        self.past.had_all_scopes |= self.scopes.is_empty() && !scopes.is_empty();
        self.past.scopes.append(&mut self.scopes);
        self.past.scopes.retain(|former| !scopes.contains(former));
        self.scopes = scopes;
    }

    /// Every scope in which it may have requests. Empty means all.
    pub fn scopes_ever(&self) -> Vec<Scope> {
        let is_limited = !self.scopes.is_empty() && !self.past.had_all_scopes;
        if is_limited { [&*self.scopes, &self.past.scopes].concat() } else { Vec::new() }
    }

    pub fn may_reach(&self, scope: Option<&Scope>) -> bool {
        self.scopes.is_empty() || self.scopes.iter().any(|allowed| allowed.covers(scope))
    }

    /// Checks that `url` lies under one of the agent's prefixes, and gives it as it will be called.
    pub fn check_callback(&self, url: &str) -> Result<String, String> {
        let url = parse_callback(url)?;
        let under = |prefix: Url| {
            let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
            prefix.origin() == url.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if self.callbacks.iter().filter_map(|prefix| Url::parse(prefix).ok()).any(under) {
            return Ok(url.into());
        }
        Err("must start with one of this agent's --callback prefixes".into())
    }
}

pub fn parse_callback(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && text.len() <= 2000);
    let url = url.ok_or("must be an http or https URL of up to 2,000 characters")?;
    // Some servers decode these before they resolve dot segments, which would lead out of the prefix.
    let path = url.path().to_lowercase();
    let decoded = percent_decode_str(&path).decode_utf8_lossy();
    if path.contains("%2f") || path.contains("%5c") || decoded.contains("..;") {
        return Err("must not have an encoded slash or `..;` in its path".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must not have a user name or password".into());
    }
    Ok(url)
}

#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    Agent(Agent),
    Person(Person),
}
