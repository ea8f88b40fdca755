//! Links a person to their account at a chat service, by a code that the inbox gives them and that they send there.

use visto_core::{
    Period, Refusal,
    authority::{Caller, Person},
    id::TenantId,
    secret::Secret,
};
use visto_store::{Account, Credential, Error::Conflict};

use crate::{
    gate::Gate,
    journal::{EntryKind, recording},
};

const CODE_LASTS: Period = Period::minutes(10);

/// 48 hex digits, which fit a deep link. The first 16 find its row, which holds only a keyed hash.
pub struct LinkCode(String);

impl LinkCode {
    pub fn parse(word: &str) -> Option<Self> {
        (word.len() == 48 && word.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(word.to_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn selector(&self) -> &str {
        &self.0[..16]
    }

    fn hash(&self, secret: &Secret, service: &str, person: &Person) -> String {
        secret.first().hash(&format!("{service} code"), &[self.0.as_bytes(), person.name_on_record().as_bytes()])
    }
}

/// What came of sending a code.
pub enum Linked {
    /// To the person with this address.
    To(String),
    BadCode,
    /// The account is linked to someone else.
    Taken,
}

impl Gate {
    /// A tenant's bot is the tenant's to run, so a code for it links an account for that tenant's channels alone. Its
    /// `service` then has the tenant's id in it. `kind` is the type of the channel.
    pub async fn new_link_code(
        &self,
        kind: &'static str,
        service: &str,
        tenant: Option<&TenantId>,
        person: &Person,
    ) -> Result<LinkCode, Refusal> {
        if let Some(tenant) = tenant {
            self.cards().keep_listening(tenant, CODE_LASTS).await?;
        }
        let code = LinkCode(hex::encode(rand::random::<[u8; 24]>()));
        let credential = Credential {
            selector: code.selector().into(),
            kind,
            owner: person.name().into(),
            hash: code.hash(self.secret(), service, person),
            lifetime: Some(CODE_LASTS),
        };
        Ok(self.store.add_credential(&credential, None).await.map(|()| code)?)
    }

    /// The service must vouch that `account` sent the code.
    pub async fn redeem_link_code(&self, service: &str, code: &LinkCode, account: &str) -> Result<Linked, Refusal> {
        let Some(person) = self.code_owner(service, code).await? else { return Ok(Linked::BadCode) };
        let name = person.name_on_record();
        let store = recording(self, &name, EntryKind::AccountConnected, &name, vec![format!("{service}:{account}")]);
        let account = Account::of(&person, service, account);
        match store.link_account(&account, code.selector()).await {
            Err(Conflict(_)) => Ok(Linked::Taken),
            linked => Ok(linked.map(|()| Linked::To(account.email))?),
        }
    }

    /// For a code that others have seen.
    pub async fn cancel_link_code(&self, service: &str, code: &LinkCode) -> Result<(), Refusal> {
        if self.code_owner(service, code).await?.is_some() {
            self.store.remove_credential(code.selector()).await?;
        }
        Ok(())
    }

    pub async fn unlink(&self, service: &str, person: &Person) -> Result<(), Refusal> {
        let name = person.name_on_record();
        let store = recording(self, &name, EntryKind::AccountDisconnected, &name, vec![service.into()]);
        match store.unlink_account(service, person.name()).await {
            Err(Conflict(_)) => Ok(()),
            unlinked => Ok(unlinked?),
        }
    }

    pub async fn linked_account(&self, service: &str, person: &Person) -> Result<Option<String>, Refusal> {
        let listing = self.store.listing(person.name()).await?;
        Ok(listing.and_then(|listing| Some(listing.account_at(service)?.subject.clone())))
    }

    pub async fn linked_person(&self, service: &str, account: &str) -> Result<Option<Person>, Refusal> {
        let Some(account) = self.store.account(service, account).await? else { return Ok(None) };
        let Some(listing) = self.holder_of(&account).await? else { return Ok(None) };
        Ok(Some(self.store.with_mandates(listing).await?))
    }

    async fn code_owner(&self, service: &str, code: &LinkCode) -> Result<Option<Person>, Refusal> {
        let hash_for = |caller: &Caller| match caller {
            Caller::Person(person) => code.hash(self.secret(), service, person),
            Caller::Agent(_) => String::new(),
        };
        Ok(match self.store.credential(code.selector(), hash_for).await?.map(|held| held.caller) {
            Some(Caller::Person(person)) => Some(person),
            _ => None,
        })
    }
}
