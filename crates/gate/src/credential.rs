//! The gate's own credentials: `visto_KIND_`, a selector that finds the row, and 192 random bits.
//!
//! The row holds a keyed hash of the credential and its owner, so neither reading nor writing the database yields one.

use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::{
    Period, Refusal, Timestamp,
    authority::{Agent, Caller, Person, Scope},
    id::AgentId,
    secret::{Secret, equal_in_constant_time},
    words,
};
use visto_store::{Credential, Store};

words! {
    pub enum CredentialKind {
        Agent = "agent",
        Token = "token",
        /// Good for one sign-in.
        Link = "link",
        /// A sign-in, held in a cookie.
        Cookie = "cookie",
    }
}

impl CredentialKind {
    pub fn lifetime(self) -> Option<Period> {
        match self {
            Self::Agent | Self::Token => None,
            Self::Link => Some(Period::hours(24)),
            Self::Cookie => Some(Period::days(14)),
        }
    }
}

const SELECTOR_DIGITS: usize = 16;

fn hash(secret: &Secret, credential: &str, owner: &str) -> String {
    secret.hash("credential", &[credential.as_bytes(), owner.as_bytes()])
}

fn mint(secret: &Secret, kind: CredentialKind, owner: &str) -> (String, Credential) {
    let digits = hex::encode(rand::random::<[u8; 32]>());
    let text = format!("visto_{kind}_{digits}");
    let (selector, hash) = (digits[..SELECTOR_DIGITS].into(), hash(secret, &text, owner));
    (text, Credential { selector, kind: kind.as_str(), owner: owner.into(), hash, lifetime: kind.lifetime() })
}

/// The kind and the selector, if the text has the form of a credential.
pub(crate) fn selector(credential: &str) -> Option<(CredentialKind, &str)> {
    let (kind, digits) = credential.strip_prefix("visto_")?.split_once('_')?;
    let well_formed = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some((kind.parse().ok()?, digits.get(..SELECTOR_DIGITS).filter(|_| well_formed)?))
}

/// The owner of a valid credential of one of these kinds, with the grants that they hold at this moment.
pub(crate) async fn verify(
    store: &Store,
    credential: &str,
    kinds: &[CredentialKind],
) -> Result<Option<Caller>, Refusal> {
    let Some((_, selector)) = selector(credential).filter(|(kind, _)| kinds.contains(kind)) else { return Ok(None) };
    let Some((stored, caller)) = store.credential(selector).await? else { return Ok(None) };
    let owner = match &caller {
        Caller::Agent(agent) => agent.id.as_str(),
        Caller::Person(person) => person.name(),
    };
    Ok(equal_in_constant_time(stored, hash(store.secret(), credential, owner)).then_some(caller))
}

/// Gives a person a new credential, in exchange for the one whose selector is `spent` if given.
pub(crate) async fn issue(
    store: &Store,
    kind: CredentialKind,
    email: &str,
    spent: Option<&str>,
) -> visto_store::Result<String> {
    let (text, credential) = mint(store.secret(), kind, email);
    store.add_credential(&credential, spent).await.map(|()| text)
}

/// Gives a person a new credential that lasts for `lifetime` in place of its kind's.
pub(crate) async fn issue_for(
    store: &Store,
    kind: CredentialKind,
    email: &str,
    lifetime: Period,
) -> visto_store::Result<String> {
    let (text, credential) = mint(store.secret(), kind, email);
    store.add_credential(&Credential { lifetime: Some(lifetime), ..credential }, None).await.map(|()| text)
}

/// Gives a person a new API token, which they know by `label`.
pub(crate) async fn new_token(store: &Store, email: &str, label: &str) -> visto_store::Result<String> {
    let (text, credential) = mint(store.secret(), CredentialKind::Token, email);
    store.add_token(&credential, label).await.map(|()| text)
}

/// Gives a link that lasts a week: with a `new` person, or else in place of an invitation that is still open.
pub(crate) async fn invite(store: &Store, email: &str, new: Option<&Person>) -> visto_store::Result<String> {
    let (text, credential) = mint(store.secret(), CredentialKind::Link, email);
    store.invite(&Credential { lifetime: Some(Period::days(7)), ..credential }, new).await.map(|()| text)
}

/// Adds an agent, and gives it with its key.
pub(crate) async fn new_agent(
    store: &Store,
    name: String,
    actions: Vec<String>,
    scopes: Vec<Scope>,
    callbacks: Vec<String>,
) -> visto_store::Result<(Agent, String)> {
    let agent = Agent {
        id: AgentId::new(rand::random()),
        name,
        actions,
        scopes,
        callbacks,
        webhook_salt: new_salt(),
        retiring_salts: Vec::new(),
    };
    let (key, credential) = mint(store.secret(), CredentialKind::Agent, agent.id.as_str());
    store.add_agent(&agent, &credential).await.map(|()| (agent, key))
}

/// Gives the agent a new key and webhook secret. Those before them go on working for `overlap`, at most.
pub(crate) async fn rotate_agent(store: &Store, old: Agent, overlap: Period) -> visto_store::Result<(Agent, String)> {
    let now = store.now().await?;
    let earlier = old.retiring_salts.iter().cloned().chain([(old.webhook_salt.clone(), now + overlap)]);
    let retiring_salts =
        earlier.map(|(salt, until)| (salt, until.min(now + overlap))).filter(|(_, until)| now < *until);
    let agent = Agent { webhook_salt: new_salt(), retiring_salts: retiring_salts.collect(), ..old.clone() };
    let (key, credential) = mint(store.secret(), CredentialKind::Agent, agent.id.as_str());
    let until = (overlap > Period::ZERO).then_some(now + overlap);
    store.rotate_agent(&old, &agent, &credential, until).await.map(|()| (agent, key))
}

fn new_salt() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

fn webhook_key(salt: &str, secret: &Secret) -> Vec<u8> {
    hex::decode(secret.hash("webhook", &[salt.as_bytes()])).unwrap_or_default()
}

/// The keys that a push is signed with: the agent's own, and those that it is still changing over from.
pub(crate) fn webhook_keys(agent: &Agent, secret: &Secret, now: Timestamp) -> Vec<Vec<u8>> {
    let retiring = agent.retiring_salts.iter().filter(|(_, until)| now < *until).map(|(salt, _)| salt);
    std::iter::once(&agent.webhook_salt).chain(retiring).map(|salt| webhook_key(salt, secret)).collect()
}

/// The key as Standard Webhooks libraries take it.
pub(crate) fn webhook_secret(agent: &Agent, secret: &Secret) -> String {
    format!("whsec_{}", STANDARD.encode(webhook_key(&agent.webhook_salt, secret)))
}
