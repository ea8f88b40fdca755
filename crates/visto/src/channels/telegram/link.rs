//! Links a person to their Telegram account, by a code that the inbox gives them and that they send to the bot.

use std::time::Duration;

use visto_core::{
    Period, Refusal,
    authority::{Caller, Person},
    secret::{Secret, equal_in_constant_time},
};
use visto_store::{Account, Credential, Error::Conflict, Store};

use super::bots;
use crate::{
    admin::{Deed, recording},
    gate::{Gate, refuse},
    language::Language,
};

/// A user's id is the same for every bot.
const ISSUER: &str = "telegram";
const CODE_LASTS: Period = Period::minutes(10);
/// The page with the code does not wait longer than this for a bot's name.
const NAME_WITHIN: Duration = Duration::from_secs(3);

/// 48 hex digits, which fit a deep link. The first 16 find its row, which holds only a keyed hash.
pub struct Code(pub String);

impl Code {
    pub async fn issue(store: &Store, person: &Person) -> Result<Self, Refusal> {
        let code = Self(hex::encode(rand::random::<[u8; 24]>()));
        let credential = Credential {
            selector: code.selector().into(),
            kind: ISSUER,
            owner: person.name().into(),
            hash: code.hash(store.secret(), person),
            lifetime: Some(CODE_LASTS),
        };
        store.add_credential(&credential, None).await.map(|()| code).map_err(refuse)
    }

    pub(super) fn parse(word: &str) -> Option<Self> {
        (word.len() == 48 && word.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(word.to_lowercase()))
    }

    fn selector(&self) -> &str {
        &self.0[..16]
    }

    fn hash(&self, secret: &Secret, person: &Person) -> String {
        secret.hash("telegram code", &[self.0.as_bytes(), person.name().as_bytes()])
    }

    async fn owner(&self, store: &Store) -> Result<Option<Person>, Refusal> {
        Ok(match store.credential(self.selector()).await.map_err(refuse)? {
            Some((hash, Caller::Person(person)))
                if equal_in_constant_time(&hash, self.hash(store.secret(), &person)) =>
            {
                Some(person)
            }
            _ => None,
        })
    }

    /// Gives what to tell the user.
    pub(super) async fn redeem(&self, gate: &Gate, user: i64, language: Language) -> Result<String, Refusal> {
        let Some(person) = self.owner(&gate.store).await? else { return Ok(language.say("telegram-code-bad", &[])) };
        let email = person.name();
        let account =
            Account { issuer: ISSUER.into(), subject: user.to_string(), email: email.into(), grants: Vec::new() };
        let store = recording(gate, email, Deed::AccountConnected, email, vec![format!("{ISSUER}:{user}")]);
        match store.link_account(&account, self.selector()).await {
            Ok(()) => Ok(language.say("telegram-linked", &[("x", email.into())])),
            Err(Conflict(_)) => Ok(language.say("telegram-taken", &[])),
            Err(error) => Err(refuse(error)),
        }
    }

    /// For a code that others have seen.
    pub(super) async fn cancel(&self, store: &Store) -> Result<(), Refusal> {
        match self.owner(store).await? {
            Some(_) => store.remove_credential(self.selector()).await.map_err(refuse),
            None => Ok(()),
        }
    }
}

pub fn is_offered(gate: &Gate) -> bool {
    bots(gate).next().is_some()
}

/// The usernames of those bots that can be asked just now.
pub async fn bot_names(gate: &Gate) -> Vec<String> {
    let asked = bots(gate).map(|(_, bot)| tokio::time::timeout(NAME_WITHIN, bot.username()));
    futures_util::future::join_all(asked).await.into_iter().flatten().flatten().cloned().collect()
}

pub async fn unlink(gate: &Gate, person: &Person) -> Result<(), Refusal> {
    let store = recording(gate, person.name(), Deed::AccountDisconnected, person.name(), vec![ISSUER.into()]);
    match store.unlink_account(ISSUER, person.name()).await {
        Err(Conflict(_)) => Ok(()),
        unlinked => unlinked.map_err(refuse),
    }
}

/// The id of the person's Telegram user.
pub async fn account_of(store: &Store, person: &Person) -> Result<Option<String>, Refusal> {
    let accounts = store.accounts_of(person.name()).await.map_err(refuse)?;
    let is_theirs = |account: &Account| account.issuer == ISSUER && account.email == person.name();
    Ok(accounts.into_iter().find(is_theirs).map(|account| account.subject))
}

pub(super) async fn person_of(store: &Store, user: i64) -> Result<Option<Person>, Refusal> {
    match store.account(ISSUER, &user.to_string()).await.map_err(refuse)? {
        Some(account) => store.person(&account.email).await.map_err(refuse),
        None => Ok(None),
    }
}
