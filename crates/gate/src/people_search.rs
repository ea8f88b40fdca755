//! Finds the few people whom a card or a press concerns, without reading the others.

use visto_core::{Refusal, authority::Person, request::Request};
use visto_store::Term;

use crate::gate::Gate;

impl Gate {
    /// All who may decide the request, and the administrators if they are wanted. Others may be among them.
    pub async fn people_around(&self, request: &Request, with_admins: bool) -> Result<Vec<Person>, Refusal> {
        // Whoever fills a need holds each of its permissions, so any one of them finds that person.
        let permissions = request.sealed().needs.iter().filter_map(|need| need.permissions.first());
        let holders = permissions.flat_map(|permission| Term::holding(permission, request.scope.as_ref()));
        let terms: Vec<_> = holders.chain(with_admins.then(Term::admin)).collect();
        Ok(self.store.people_with(&terms).await?)
    }

    /// All to whom the operator has given this user's account, in any workspace. Others may be among them.
    pub async fn people_with_chat_account(&self, service: &str, account: &str) -> Result<Vec<Person>, Refusal> {
        Ok(self.store.people_with(&[Term::chat_account(service, account)]).await?)
    }

    /// Guests included, of whom several can have one address.
    pub async fn people_with_address(&self, email: &str) -> Result<Vec<Person>, Refusal> {
        let people = self.store.people_with(&[Term::address(email)]).await?;
        Ok(people.into_iter().filter(|person| person.email.as_deref() == Some(email)).collect())
    }
}
