//! Makes and checks the gate's own credentials. Each has a selector that finds its row, and 192 more random bits.
//!
//! The row holds a keyed hash of the credential and its owner, so neither reading nor writing the database yields one.

use base64::{Engine, engine::general_purpose::STANDARD};
pub use visto_core::token::{CredentialKind, selector};
use visto_core::{
    Period, Refusal, Timestamp,
    authority::{Agent, Caller, Past, Person, Scope},
    id::AgentId,
    secret::Secret,
    token::SELECTOR_DIGITS,
};
use visto_store::{Credential, Held, Store};

/// `owner` is an agent's id or a person's name on record, so no credential passes to someone who is added again.
pub(crate) fn hash(secret: &Secret, credential: &str, owner: &str) -> String {
    secret.hash("credential", &[credential.as_bytes(), owner.as_bytes()])
}

pub(crate) fn mint(secret: &Secret, kind: CredentialKind, owner: &str) -> (String, Credential) {
    let digits = hex::encode(rand::random::<[u8; 32]>());
    let text = format!("visto_{kind}_{digits}");
    let (selector, hash) = (digits[..SELECTOR_DIGITS].into(), hash(secret, &text, owner));
    (text, Credential { selector, kind: kind.as_str(), owner: owner.into(), hash, lifetime: kind.lifetime() })
}

fn mint_for(secret: &Secret, kind: CredentialKind, person: &Person) -> (String, Credential) {
    let (text, credential) = mint(secret, kind, &person.name_on_record());
    (text, Credential { owner: person.name().into(), ..credential })
}

pub(crate) async fn verify(store: &Store, credential: &str, kinds: &[CredentialKind]) -> Result<Option<Held>, Refusal> {
    let Some((_, selector)) = selector(credential).filter(|(kind, _)| kinds.contains(kind)) else { return Ok(None) };
    let hash_for = |caller: &Caller| match caller {
        Caller::Agent(agent) => hash(store.secret(), credential, agent.id.as_str()),
        Caller::Person(person) => hash(store.secret(), credential, &person.name_on_record()),
    };
    Ok(store.credential(selector, hash_for).await?)
}

pub(crate) async fn issue(store: &Store, kind: CredentialKind, person: &Person) -> visto_store::Result<String> {
    let (text, credential) = mint_for(store.secret(), kind, person);
    store.add_credential(&credential, None).await.map(|()| text)
}

/// Gives a person a sign-in, in exchange for the link whose selector is `spent`.
pub(crate) async fn exchange(
    store: &Store,
    person: &Person,
    spent: Option<&str>,
    lifetime: Period,
) -> visto_store::Result<String> {
    let (text, credential) = mint_for(store.secret(), CredentialKind::Cookie, person);
    store.add_credential(&Credential { lifetime: Some(lifetime), ..credential }, spent).await.map(|()| text)
}

/// Gives a person a new credential that lasts for `lifetime` in place of its kind's.
pub(crate) async fn issue_for(
    store: &Store,
    kind: CredentialKind,
    person: &Person,
    lifetime: Period,
) -> visto_store::Result<String> {
    let (text, credential) = mint_for(store.secret(), kind, person);
    store.add_credential(&Credential { lifetime: Some(lifetime), ..credential }, None).await.map(|()| text)
}

/// Gives a person a new API token, which they know by `label`.
pub(crate) async fn new_token(
    store: &Store,
    person: &Person,
    label: Option<&str>,
    end: Option<Timestamp>,
) -> visto_store::Result<String> {
    let (text, credential) = mint_for(store.secret(), CredentialKind::Token, person);
    store.add_token(&credential, label, end).await.map(|()| text)
}

/// Gives a link that lasts a week: with the person if they are new, or else in place of an invitation that is still open.
pub(crate) async fn invite(store: &Store, person: &Person, is_new: bool) -> visto_store::Result<String> {
    let (text, credential) = mint_for(store.secret(), CredentialKind::Link, person);
    store
        .invite(&Credential { lifetime: Some(Period::days(7)), ..credential }, is_new.then_some(person))
        .await
        .map(|()| text)
}

/// Adds an agent, and gives it with its key.
pub(crate) async fn new_agent(
    store: &Store,
    name: String,
    actions: Vec<String>,
    scopes: Vec<Scope>,
    callbacks: Vec<String>,
    past: Past,
) -> visto_store::Result<(Agent, String)> {
    let agent = Agent {
        id: AgentId::new(rand::random()),
        name,
        actions,
        scopes,
        callbacks,
        is_suspended: false,
        webhook_salt: new_salt(store.secret()),
        retiring_salts: Vec::new(),
        past,
        key: None,
        client: None,
    };
    let (key, credential) = mint(store.secret(), CredentialKind::Agent, agent.id.as_str());
    store.add_agent(&agent, &credential).await.map(|()| (agent, key))
}

/// Gives the agent a new key and webhook secret. Those before them go on working for `overlap`, at most, whose
/// end is given too.
pub(crate) async fn rotate_agent(
    store: &Store,
    old: Agent,
    overlap: Period,
) -> visto_store::Result<(Agent, String, Option<Timestamp>)> {
    let now = store.now().await?;
    let earlier = old.retiring_salts.iter().cloned().chain([(old.webhook_salt.clone(), now + overlap)]);
    let retiring_salts =
        earlier.map(|(salt, until)| (salt, until.min(now + overlap))).filter(|(_, until)| now < *until);
    let agent =
        Agent { webhook_salt: new_salt(store.secret()), retiring_salts: retiring_salts.collect(), ..old.clone() };
    let (key, credential) = mint(store.secret(), CredentialKind::Agent, agent.id.as_str());
    let until = (overlap > Period::ZERO).then_some(now + overlap);
    store.rotate_agent(&old, &agent, &credential, until).await.map(|()| (agent, key, until))
}

/// It says which secret key it goes with, since a rotation must not change the webhook secret that an agent holds.
fn new_salt(secret: &Secret) -> String {
    format!("{}:{}", secret.ring().generation(), hex::encode(rand::random::<[u8; 16]>()))
}

fn webhook_key(salt: &str, secret: &Secret) -> Vec<u8> {
    let generation = salt.split_once(':').and_then(|(generation, _)| generation.parse().ok()).unwrap_or(0);
    hex::decode(secret.ring().unleaked_since(generation).hash("webhook", &[salt.as_bytes()])).unwrap_or_default()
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
