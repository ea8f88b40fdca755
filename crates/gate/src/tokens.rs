//! People's own API tokens.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Caller, Person, check_name},
};

use crate::{
    credential,
    gate::Gate,
    journal::{EntryKind, recording},
};

const MOST_TOKENS: usize = 50;

/// The address in another application's token proves nothing about the listed person who has the same one.
fn owner(caller: &Caller) -> Result<&Person, Refusal> {
    match caller {
        Caller::Person(person) if person.id.listed().is_some() => Ok(person),
        _ => Err(Refusal::new(Code::Forbidden, "Only people in the gate's own list have tokens.")),
    }
}

impl Gate {
    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<wire::Token>, Refusal> {
        let tokens = self.store.tokens(owner(caller)?.name()).await?.into_iter();
        Ok(tokens
            .map(|token| wire::Token { id: token.selector, label: token.label, created_at: token.created_at.to_jiff() })
            .collect())
    }

    pub async fn add_token(&self, caller: &Caller, label: &str) -> Result<wire::TokenSecret, Refusal> {
        let person = owner(caller)?;
        check_name(label).map_err(|problem| Refusal::invalid("label", problem))?;
        if self.tokens(caller).await?.len() >= MOST_TOKENS {
            return Err(Refusal::new(
                Code::WrongState,
                format!("You have {MOST_TOKENS} tokens, which is the limit. Revoke one."),
            ));
        }
        let name = person.name_on_record();
        let store = recording(self, &name, EntryKind::TokenAdded, &name, vec![label.into()]);
        let token = credential::new_token(&store, person, label).await?;
        Ok(wire::TokenSecret { id: credential::selector(&token).map_or("", |(_, selector)| selector).into(), token })
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let (name, token) =
            (owner(caller)?.name_on_record(), self.tokens(caller).await?.into_iter().find(|token| token.id == id));
        let token = token.ok_or_else(|| Refusal::new(Code::NotFound, "You have no such token."))?;
        recording(self, &name, EntryKind::TokenRevoked, &name, token.label.into_iter().collect())
            .remove_credential(id)
            .await
            .map_err(Refusal::from)
    }
}
