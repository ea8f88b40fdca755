//! Invitations. For a tenant's administrator they come out the same whether or not the address was known.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Person, normal_email},
    refusal::Flaws,
};

use super::{
    Manager, each, or_else,
    people::already_listed,
    widening::{Roles, Widening},
};
use crate::{
    credential,
    journal::{EntryKind, holdings},
    newcomers::newcomer,
};

/// An invitation that is yet to be mailed.
pub struct Invited {
    pub email: String,
    pub way: Way,
    may_be_handed_over: bool,
    warnings: Vec<String>,
}

/// The URL by which the person comes in.
pub enum Way {
    /// It signs them in, once.
    Link(String),
    /// They sign in there as they usually do.
    Inbox(String),
}

impl Invited {
    /// The link is given only if it could not be mailed, and only to those who may hold it.
    pub fn answer(self, was_mailed: bool) -> wire::Invitation {
        let url = match self.way {
            Way::Link(url) if self.may_be_handed_over && !was_mailed => Some(url),
            _ => None,
        };
        wire::Invitation { email: self.email, undelivered: !was_mailed && url.is_none(), url, warnings: self.warnings }
    }
}

impl Manager {
    pub async fn invite(&self, invite: wire::Invite) -> Result<Invited, Refusal> {
        let mut flaws = Flaws::default();
        let email = flaws.note("email", normal_email(&invite.email)).unwrap_or_default();
        let grants = each("grants", invite.grants, &mut flaws, self.new_grant(&[]));
        let admin_of = each("admin_of", invite.admin_of, &mut flaws, |text| self.new_scope(text, &[]));
        flaws.check()?;
        let person = Person { admin: invite.admin == Some(true), admin_of, ..Person::listed(email, grants) };
        if person.admin {
            self.remit.check_may_touch_admins()?;
        }
        if self.remit.tenants().is_some() && person.grants.is_empty() && person.admin_of.is_empty() {
            return Err(Refusal::invalid(
                "grants",
                "must have at least one grant, or they would not belong to your tenant",
            ));
        }
        self.count_invitation()?;
        if person.admin && (self.waits() || self.approval.is_some()) {
            self.check_is_no_admin_yet(&person).await?;
        }
        if self.waits() {
            return Err(self.ask_to_invite(&person).await);
        }
        let warnings = self.permissions_for(&person.grants).await?.warnings(&person.grants);
        let link = match self.add(person.clone()).await {
            Err(refusal) if refusal.code == Code::KeyConflict && self.remit.tenants().is_some() => {
                self.take_in(&person).await.map(|()| None)?
            }
            link => Some(link?),
        };
        Ok(Invited { warnings, ..self.invited(&person, link) })
    }

    async fn ask_to_invite(&self, person: &Person) -> Refusal {
        match self.listing(person.name()).await {
            Ok(_) => return already_listed(),
            Err(refusal) if refusal.code != Code::NotFound => return refusal,
            Err(_) => {}
        }
        let roles = Roles::given(&Person::listed(String::new(), Vec::new()), person);
        self.ask(&Widening::Invite { person: person.name().into(), roles, language: self.language.into() }).await
    }

    /// Gives their link.
    async fn add(&self, person: Person) -> Result<String, Refusal> {
        let person = newcomer(&self.gate.store, person).await.map_err(or_else(already_listed()))?;
        let store = self.recording_for(EntryKind::PersonInvited, &person, holdings(&person));
        credential::invite(&store, &person, true).await.map_err(or_else(already_listed()))
    }

    /// Gives someone who is listed, but not of this tenant, what a newcomer would have got.
    async fn take_in(&self, new: &Person) -> Result<(), Refusal> {
        let listing = self.gate.store.listing(new.name()).await?.ok_or_else(Refusal::too_busy)?;
        if self.part_of(listing.clone()).is_some() {
            return Err(already_listed());
        }
        let join = |old: &Person| {
            let grants = old.grants.iter().filter(|grant| !new.grants.contains(grant)).chain(&new.grants);
            let admin_of = old.admin_of.iter().filter(|scope| !new.admin_of.contains(scope)).chain(&new.admin_of);
            Person { grants: grants.cloned().collect(), admin_of: admin_of.cloned().collect(), ..old.clone() }
        };
        self.change(EntryKind::PersonInvited, &listing.stored, join).await.map(drop)
    }

    /// Only until they first sign in: after that, a link would let an administrator decide in their name.
    ///
    /// A tenant's administrator may not learn whether they have, and so only has them told where the inbox is.
    pub async fn invite_again(&self, email: &str) -> Result<Invited, Refusal> {
        let person = self.listing(email).await?.stored;
        self.count_invitation()?;
        if self.remit.tenants().is_some() {
            return Ok(self.invited(&person, None));
        }
        if person.admin {
            self.remit.check_may_touch_admins()?;
        }
        let closed = Refusal::new(Code::WrongState, "This person has no open invitation.");
        let store = self.recording(EntryKind::PersonInvited, &person.name_on_record(), Vec::new());
        let link = credential::invite(&store, &person, false).await.map_err(or_else(closed))?;
        Ok(self.invited(&person, Some(link)))
    }

    /// All tenants' invitations go out through the operator's one mail server.
    fn count_invitation(&self) -> Result<(), Refusal> {
        let tenant = self.remit.tenants().and_then(|tenants| tenants.first()).filter(|_| self.approval.is_none());
        tenant.map_or(Ok(()), |tenant| self.gate.limits.check_invitation(tenant.as_str()))
    }

    fn invited(&self, person: &Person, link: Option<String>) -> Invited {
        let inbox = || Way::Inbox(format!("{}/", self.gate.catalog().public_url()));
        Invited {
            email: person.email.as_deref().unwrap_or(person.name()).into(),
            way: link.map_or_else(inbox, |link| Way::Link(self.gate.sign_in_url(&link))),
            // With another's link, one person would be two.
            may_be_handed_over: self.remit.may_hold_links() && !self.waits(),
            warnings: Vec::new(),
        }
    }
}
