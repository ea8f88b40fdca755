//! People's API tokens.

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    authority::{Caller, Person, check_name},
    lifecycle::Expiry,
};

use crate::{
    credential,
    gate::Gate,
    journal::{EntryKind, recording},
};

const MOST_TOKENS: usize = 50;
const LONGEST: Period = Period::days(3660);

/// The address in another application's token proves nothing about the listed person who has the same one.
fn owner(caller: &Caller) -> Result<&Person, Refusal> {
    match caller {
        Caller::Person(person) if person.id.listed().is_some() => Ok(person),
        _ => Err(Refusal::new(Code::Forbidden, "Only people who have been added to Visto can have tokens.")),
    }
}

fn end_of(expiry: Option<Expiry>, limit: Option<Timestamp>, now: Timestamp) -> Result<Option<Timestamp>, Refusal> {
    let (field, end) = match expiry {
        None => return Ok(limit),
        Some(Expiry::In(period)) => ("expires_in", now + period),
        Some(Expiry::At(at)) => ("expires_at", at),
    };
    match limit {
        _ if end <= now || end > now + LONGEST => Err(Refusal::invalid(field, "must be within the next ten years")),
        Some(limit) if limit < end => Err(Refusal::invalid(
            field,
            format!("must not be later than the expiry of the token that you are using, which is {limit}"),
        )),
        _ => Ok(Some(end)),
    }
}

impl Gate {
    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<wire::Token>, Refusal> {
        let show = |token: visto_store::Token| wire::Token {
            last_used_at: token.used_at.max(self.token_uses.latest(&token.selector)).map(Timestamp::to_jiff),
            expires_at: token.expires_at.map(Timestamp::to_jiff),
            created_at: token.created_at.to_jiff(),
            label: token.label,
            id: token.selector,
        };
        Ok(self.store.tokens(owner(caller)?.name()).await?.into_iter().map(show).collect())
    }

    /// A token cannot make one that outlasts it, or its end would mean nothing.
    pub async fn add_token(
        &self,
        caller: &Caller,
        label: &str,
        expiry: Option<Expiry>,
    ) -> Result<wire::TokenSecret, Refusal> {
        let (person, tokens) = (owner(caller)?, self.tokens(caller).await?);
        if person.id.is_guest() {
            return Err(Refusal::new(
                Code::Forbidden,
                "A guest cannot create a Visto token. Use your application's token.",
            ));
        }
        if tokens.len() >= MOST_TOKENS {
            let detail = format!("You have {MOST_TOKENS} tokens, which is the limit. Revoke one.");
            return Err(Refusal::new(Code::WrongState, detail));
        }
        let token_in_use = person.key.as_ref().filter(|key| key.is_token);
        self.make_token(
            &person.name_on_record(),
            person,
            Some(label),
            expiry,
            token_in_use.and_then(|key| key.expires_at),
        )
        .await
    }

    pub(crate) async fn make_token(
        &self,
        by: &str,
        person: &Person,
        label: Option<&str>,
        expiry: Option<Expiry>,
        limit: Option<Timestamp>,
    ) -> Result<wire::TokenSecret, Refusal> {
        label.map(check_name).transpose().map_err(|problem| Refusal::invalid("label", problem))?;
        let end = end_of(expiry, limit, self.store.now().await?)?;
        let details = label.map(String::from).into_iter().chain(end.map(|end| format!("until {end}"))).collect();
        let store = recording(self, by, EntryKind::TokenAdded, &person.name_on_record(), details);
        let token = credential::new_token(&store, person, label, end).await?;
        let id = credential::selector(&token).map_or("", |(_, selector)| selector).into();
        Ok(wire::TokenSecret { id, token, expires_at: end.map(Timestamp::to_jiff) })
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let person = owner(caller)?;
        self.end_token(&person.name_on_record(), person, id).await
    }

    pub(crate) async fn end_token(&self, by: &str, person: &Person, id: &str) -> Result<(), Refusal> {
        let token = self.store.tokens(person.name()).await?.into_iter().find(|token| token.selector == id);
        let token = token.ok_or_else(|| Refusal::new(Code::NotFound, "You have no such token."))?;
        let store =
            recording(self, by, EntryKind::TokenRevoked, &person.name_on_record(), token.label.into_iter().collect());
        Ok(store.remove_credential(id).await?)
    }
}
