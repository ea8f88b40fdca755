//! People, their grants and their invitations.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Grant, Person, normal_email},
    lifecycle::Expiry,
    refusal::Flaws,
};
use visto_store::{Conflict, Error, Listing};

use super::{Admin, Operator, each, or_else};
use crate::{
    credential::{self, CredentialKind},
    gate::Gate,
    journal::{EntryKind, ROUNDS, difference, holdings},
    newcomers::newcomer,
    sources::{self, Sources},
};

fn no_such_person() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such person.")
}

fn already_listed() -> Refusal {
    Refusal::new(Code::KeyConflict, "This person is already listed. Change their grants, or invite them again.")
}

/// So that the last administrator cannot lock everyone out.
fn not_yourself() -> Refusal {
    Refusal::new(Code::Forbidden, "You cannot remove yourself or your own admin role. Ask another administrator.")
}

fn grant(text: &str) -> Result<Grant, String> {
    text.parse().map_err(|problem| format!("is not a grant: {problem}"))
}

/// Taking a provider's grant away here would last only until the provider next confirmed it.
fn check_given_by_hand(listing: &Listing, taken: &[Grant]) -> Result<(), Refusal> {
    let mut provided = listing.accounts.iter().flat_map(|account| &account.grants);
    provided.find(|grant| taken.contains(grant) && !listing.stored.grants.contains(grant)).map_or(Ok(()), |grant| {
        let detail = format!("`{grant}` comes from a group at their sign-in provider. Take them out of that group.");
        Err(Refusal::new(Code::WrongState, detail))
    })
}

impl Admin {
    /// Puts people as the API has them.
    async fn view_of_people(&self) -> Result<impl Fn(Listing) -> wire::Person + use<>, Refusal> {
        let (store, permissions) = (&self.gate.store, self.gate.permissions());
        let (invited, expired) = (store.invited().await?, store.expired_invitations().await?);
        Ok(move |listing: Listing| {
            let (Sources { by_hand, accounts }, person) = (Sources::of(&listing), listing.current());
            wire::Person {
                email: person.name().into(),
                grants: person.grants.iter().map(Grant::to_string).collect(),
                admin: person.admin,
                invited: invited.iter().any(|email| email == person.name()),
                invitation_expired: expired.iter().any(|email| email == person.name()),
                warnings: permissions.warnings(&person.grants),
                name_on_record: person.id.succession().map(|_| person.name_on_record()),
                given_by_hand: (!accounts.is_empty()).then_some(by_hand),
                accounts,
            }
        })
    }

    /// One that they hold already is not judged again.
    fn new_grant(&self, held: &[Grant]) -> impl Fn(&str) -> Result<Grant, String> {
        let permissions = self.gate.permissions();
        move |text| match grant(text)? {
            grant if held.contains(&grant) => Ok(grant),
            _ => permissions.parse_grant(text).map_err(|problem| format!("is not a grant: {problem}")),
        }
    }

    pub async fn people(&self) -> Result<Vec<wire::Person>, Refusal> {
        let show = self.view_of_people().await?;
        Ok(self.gate.store.listings().await?.into_iter().map(show).collect())
    }

    pub async fn invite(&self, invite: wire::Invite) -> Result<wire::Invitation, Refusal> {
        let mut flaws = Flaws::default();
        let email = flaws.note("email", normal_email(&invite.email)).unwrap_or_default();
        let grants = each("grants", invite.grants, &mut flaws, self.new_grant(&[]));
        flaws.check()?;
        let person = Person { admin: invite.admin == Some(true), ..Person::listed(email.clone(), grants) };
        let person = newcomer(&self.gate.store, person).await.map_err(or_else(already_listed()))?;
        let store = self.recording(EntryKind::PersonInvited, &person.name_on_record(), holdings(&person));
        let link = credential::invite(&store, &person, true).await.map_err(or_else(already_listed()))?;
        Ok(wire::Invitation {
            warnings: self.gate.permissions().warnings(&person.grants),
            ..self.invitation(email, &link)
        })
    }

    /// Only until they first sign in: after that, a link would let an administrator decide in their name.
    pub async fn invite_again(&self, email: &str) -> Result<wire::Invitation, Refusal> {
        let person = self.person(email).await?;
        let closed = Refusal::new(Code::WrongState, "This person has no open invitation.");
        let store = self.recording(EntryKind::PersonInvited, &person.name_on_record(), Vec::new());
        let link = credential::invite(&store, &person, false).await.map_err(or_else(closed))?;
        Ok(self.invitation(person.name().into(), &link))
    }

    fn invitation(&self, email: String, link: &str) -> wire::Invitation {
        wire::Invitation { email, url: Some(self.gate.sign_in_url(link)), warnings: Vec::new() }
    }

    pub async fn change_person(&self, email: &str, change: wire::ChangePerson) -> Result<wire::Person, Refusal> {
        let (mut flaws, held) = (Flaws::default(), self.person(email).await?.grants);
        let given = each("grant", change.grant, &mut flaws, self.new_grant(&held));
        let taken = each("revoke", change.revoke, &mut flaws, grant);
        flaws.check()?;
        check_given_by_hand(&self.listing(email).await?, &taken)?;
        let show = self.view_of_people().await?;
        let changed = self.change(email, |old| {
            let added = given.iter().filter(|grant| !old.grants.contains(grant));
            let grants = old.grants.iter().chain(added).filter(|grant| !taken.contains(grant)).cloned().collect();
            Person { grants, admin: change.admin.unwrap_or(old.admin), ..old.clone() }
        });
        Ok(show(changed.await?))
    }

    /// `change` gets the person with only the grants that were given by hand.
    async fn change(&self, email: &str, change: impl Fn(&Person) -> Person) -> Result<Listing, Refusal> {
        for _ in 0..ROUNDS {
            let listing = self.listing(email).await?;
            let (old, new) = (&listing.stored, change(&listing.stored));
            if self.email == new.email && !new.admin {
                return Err(not_yourself());
            }
            let store = self.recording(EntryKind::PersonChanged, &new.name_on_record(), difference(old, &new));
            match if new == *old { Ok(()) } else { store.replace_person(old, &new).await } {
                Err(Error::Conflict(Conflict::Row)) => {}
                replaced => {
                    replaced?;
                    if old.grants.iter().any(|grant| !new.grants.contains(grant)) {
                        self.gate.follow_loss(new.name()).await?;
                    }
                    return Ok(Listing { stored: new, ..listing });
                }
            }
        }
        Err(Refusal::unavailable("Others keep changing this person."))
    }

    /// Disconnects their account at a provider, with the grants that it gave, and ends their sign-ins.
    pub async fn disconnect(&self, email: &str, provider: &str) -> Result<wire::Person, Refusal> {
        let listing = self.listing(email).await?;
        let name = listing.stored.name_on_record();
        let store = |details| self.recording(EntryKind::AccountDisconnected, &name, details);
        sources::disconnect(&listing, provider, "", store).await?;
        Ok(self.view_of_people().await?(self.listing(email).await?))
    }

    /// It works on a record that was altered too, which is how such a row is got rid of.
    pub async fn remove_person(&self, email: &str) -> Result<(), Refusal> {
        let email = normal_email(email).map_err(|_| no_such_person())?;
        if self.email.as_ref() == Some(&email) {
            return Err(not_yourself());
        }
        let name = match self.person(&email).await {
            Err(refusal) if refusal.code == Code::Corrupt => email.clone(),
            person => person?.name_on_record(),
        };
        let store = self.recording(EntryKind::PersonRemoved, &name, Vec::new());
        store.remove_person(&email).await.map_err(or_else(no_such_person()))
    }

    pub async fn person(&self, email: &str) -> Result<Person, Refusal> {
        self.listing(email).await.map(Listing::current)
    }

    async fn listing(&self, email: &str) -> Result<Listing, Refusal> {
        let email = normal_email(email).map_err(|_| no_such_person())?;
        self.gate.store.listing(&email).await?.ok_or_else(no_such_person)
    }
}

impl Operator {
    /// With no invitation.
    pub async fn add_person(&self, person: &Person) -> Result<(), Refusal> {
        let (mut flaws, grants) = (Flaws::default(), person.grants.iter().map(Grant::to_string).collect());
        each("grants", Some(grants), &mut flaws, self.new_grant(&[]));
        flaws.check()?;
        let person = newcomer(&self.gate.store, person.clone()).await.map_err(or_else(already_listed()))?;
        let store = self.recording(EntryKind::PersonAdded, &person.name_on_record(), holdings(&person));
        store.add_person(&person).await.map_err(or_else(already_listed()))
    }

    /// Says which account at a chat service is theirs, or that none is.
    pub async fn set_chat_account(
        &self,
        email: &str,
        service: &str,
        account: Option<String>,
    ) -> Result<Person, Refusal> {
        self.change(email, |old| {
            let mut new = old.clone();
            if old.chat_account(service) != account.as_deref() {
                new.chat_accounts.insert(service.into(), account.clone());
            }
            new
        })
        .await
        .map(Listing::current)
    }

    pub async fn token_for(&self, email: &str) -> Result<String, Refusal> {
        Ok(self.add_token(email, None, None).await?.token)
    }

    pub async fn add_token(
        &self,
        email: &str,
        label: Option<&str>,
        expiry: Option<Expiry>,
    ) -> Result<wire::TokenSecret, Refusal> {
        self.gate.make_token(&self.actor.1, &self.person(email).await?, label, expiry, None).await
    }

    pub async fn revoke_token(&self, email: &str, id: &str) -> Result<(), Refusal> {
        self.gate.end_token(&self.actor.1, &self.person(email).await?, id).await
    }

    /// The URL of a sign-in link that works once.
    pub async fn link_for(&self, email: &str) -> Result<String, Refusal> {
        let person = self.person(email).await?;
        let store = self.recording(EntryKind::LinkMade, &person.name_on_record(), Vec::new());
        Ok(self.gate.sign_in_url(&credential::issue(&store, CredentialKind::Link, &person, None).await?))
    }
}

impl Gate {
    /// Everyone in the gate's own list, to find who may be asked.
    pub async fn people(&self) -> Result<Vec<Person>, Refusal> {
        Ok(self.store.people().await?)
    }

    pub async fn person(&self, email: &str) -> Result<Option<Person>, Refusal> {
        Ok(self.store.person(email).await?)
    }
}
