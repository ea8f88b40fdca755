//! People, their grants and their invitations.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Grant, Person, normal_email},
    refusal::Flaws,
};

use super::{Admin, Deed, ROUNDS, difference, each, holdings, or_else};
use crate::{
    gate::{refuse, unavailable},
    identity::{self, Letter},
    language::Language,
};

fn no_such_person() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such person.")
}

/// So that the last administrator cannot lock everyone out.
fn not_yourself() -> Refusal {
    Refusal::new(Code::Forbidden, "You cannot remove yourself or your own admin role. Ask another administrator.")
}

fn grant(text: &str) -> Result<Grant, String> {
    text.parse().map_err(|problem| format!("is not a grant: {problem}"))
}

fn show(person: &Person, invited: &[String]) -> wire::Person {
    wire::Person {
        email: person.name().into(),
        grants: person.grants.iter().map(Grant::to_string).collect(),
        admin: person.admin,
        invited: invited.iter().any(|email| email == person.name()),
    }
}

impl Admin {
    pub async fn people(&self) -> Result<Vec<wire::Person>, Refusal> {
        let store = &self.app.gate.store;
        let invited = store.invited().await.map_err(refuse)?;
        Ok(store.people().await.map_err(refuse)?.iter().map(|person| show(person, &invited)).collect())
    }

    pub async fn invite(&self, invite: wire::Invite, language: Language) -> Result<wire::Invitation, Refusal> {
        let mut flaws = Flaws::default();
        let email = flaws.note("email", normal_email(&invite.email)).unwrap_or_default();
        let grants = each("grants", invite.grants, &mut flaws, grant);
        flaws.check()?;
        let person = Person { admin: invite.admin == Some(true), ..Person::listed(email.clone(), grants) };
        let store = self.recording(Deed::PersonInvited, &email, holdings(&person));
        let taken = Refusal::new(
            Code::KeyConflict,
            "This person is already listed. Change their grants, or invite them again.",
        );
        let link = identity::invite(&store, &email, Some(&person)).await.map_err(or_else(taken))?;
        Ok(self.hand_over(email, &link, language).await)
    }

    /// Only until they first sign in: after that, a link would let an administrator decide in their name.
    pub async fn invite_again(&self, email: &str, language: Language) -> Result<wire::Invitation, Refusal> {
        let email = self.find(email).await?.name().to_owned();
        let closed = Refusal::new(Code::WrongState, "This person has no open invitation.");
        let link = identity::invite(&self.recording(Deed::PersonInvited, &email, Vec::new()), &email, None).await;
        Ok(self.hand_over(email, &link.map_err(or_else(closed))?, language).await)
    }

    async fn hand_over(&self, email: String, link: &str, language: Language) -> wire::Invitation {
        let url = format!("{}/sign-in/{link}", self.app.gate.public_url);
        let is_mailed = match &self.app.sign_in.mailer {
            Some(mailer) => mailer.send(Letter::Invitation, language, &email, &url).await,
            None => false,
        };
        wire::Invitation { email, url: (!is_mailed).then_some(url) }
    }

    pub async fn change_person(&self, email: &str, change: wire::ChangePerson) -> Result<wire::Person, Refusal> {
        let mut flaws = Flaws::default();
        let (given, taken) =
            (each("grant", change.grant, &mut flaws, grant), each("revoke", change.revoke, &mut flaws, grant));
        flaws.check()?;
        let invited = self.app.gate.store.invited().await.map_err(refuse)?;
        for _ in 0..ROUNDS {
            let old = self.find(email).await?;
            let added = given.iter().filter(|grant| !old.grants.contains(grant));
            let grants = old.grants.iter().chain(added).filter(|grant| !taken.contains(grant)).cloned().collect();
            let new = Person { grants, admin: change.admin.unwrap_or(old.admin), ..old.clone() };
            if new.name() == self.name && !new.admin {
                return Err(not_yourself());
            }
            if new == old {
                return Ok(show(&new, &invited));
            }
            match self
                .recording(Deed::PersonChanged, new.name(), difference(&old, &new))
                .replace_person(&old, &new)
                .await
            {
                Err(visto_store::Error::Conflict(_)) => {}
                replaced => return replaced.map(|()| show(&new, &invited)).map_err(refuse),
            }
        }
        Err(unavailable("Others keep changing this person."))
    }

    pub async fn remove_person(&self, email: &str) -> Result<(), Refusal> {
        let person = self.find(email).await?;
        if person.name() == self.name {
            return Err(not_yourself());
        }
        let store = self.recording(Deed::PersonRemoved, person.name(), Vec::new());
        store.remove_person(person.name()).await.map_err(or_else(no_such_person()))
    }

    async fn find(&self, email: &str) -> Result<Person, Refusal> {
        let email = normal_email(email).map_err(|_| no_such_person())?;
        self.app.gate.store.person(&email).await.map_err(refuse)?.ok_or_else(no_such_person)
    }
}
