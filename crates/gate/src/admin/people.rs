//! People, their grants and their roles.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Grant, Person, Scope, check_name},
    refusal::Flaws,
    widening::person_within,
};
use visto_store::{Conflict, Error, Listing, Store};

use super::{
    Manager, admins_only, each,
    entries::scope_of,
    grants::parse_scope,
    or_else,
    widening::{Roles, Widening},
};
use crate::{
    gate::Gate,
    journal::{EntryKind, ROUNDS, difference, holdings},
    sources::{self, Sources},
    view,
};

fn no_such_person() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such person.")
}

pub(super) fn already_listed() -> Refusal {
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
    let found = provided.find(|grant| taken.contains(grant) && !listing.stored.grants.contains(grant));
    found.map_or(Ok(()), |grant| Err(given_elsewhere(grant)))
}

fn given_elsewhere(grant: &Grant) -> Refusal {
    let detail = format!(
        "`{grant}` comes from a group at their sign-in provider, or from your application. Take it away there."
    );
    Refusal::new(Code::WrongState, detail)
}

/// The name under which someone would be listed.
fn listed_name(name: &str) -> Result<String, Refusal> {
    check_name(name).map(|()| name.to_lowercase()).map_err(|_| no_such_person())
}

impl Manager {
    /// What lies within the remit. For a tenant, that is nothing of someone who holds nothing there.
    pub(super) fn part_of(&self, mut listing: Listing) -> Option<Listing> {
        if self.remit.tenants().is_none() {
            return Some(listing);
        }
        listing.stored = self.remit.part_of(listing.stored);
        listing.accounts.retain_mut(|account| {
            account.grants.retain(|grant| self.remit.covers_grant(grant));
            !account.grants.is_empty()
        });
        let Listing { stored, accounts, .. } = &listing;
        (!stored.grants.is_empty() || !stored.admin_of.is_empty() || !accounts.is_empty()).then_some(listing)
    }

    /// Puts people as the API has them.
    async fn view_of(&self, listings: Vec<Listing>) -> Result<Vec<wire::Person>, Refusal> {
        let listings: Vec<_> = listings.into_iter().filter_map(|listing| self.part_of(listing)).collect();
        let grants: Vec<_> = listings.iter().flat_map(|listing| listing.clone().current().grants).collect();
        let (store, permissions) = (&self.gate.store, self.permissions_for(&grants).await?);
        // That someone has signed in, or had a forerunner, may be another tenant's doing.
        let sees_all = self.remit.tenants().is_none();
        let (invited, expired) =
            if sees_all { (store.invited().await?, store.expired_invitations().await?) } else { Default::default() };
        let show = |listing: Listing| {
            let (Sources { by_hand, accounts }, person) = (Sources::of(&listing), listing.current());
            wire::Person {
                email: person.name().into(),
                grants: person.grants.iter().map(Grant::to_string).collect(),
                admin: person.admin,
                admin_of: person.admin_of.iter().map(|scope| scope.as_str().into()).collect(),
                invited: invited.iter().any(|email| email == person.name()),
                invitation_expired: expired.iter().any(|email| email == person.name()),
                warnings: permissions.warnings(&person.grants),
                name_on_record: person.id.succession().filter(|_| sees_all).map(|_| person.name_on_record()),
                given_by_hand: (!accounts.is_empty()).then_some(by_hand),
                accounts,
                passkeys: person.passkeys.iter().map(view::passkey).collect(),
            }
        };
        Ok(listings.into_iter().map(show).collect())
    }

    /// One that they hold already is not judged again.
    pub(super) fn new_grant(&self, held: &[Grant]) -> impl Fn(&str) -> Result<Grant, String> {
        let permissions = self.permissions();
        move |text| match self.own_grant(text)? {
            grant if held.contains(&grant) => Ok(grant),
            _ => permissions.parse_grant(text).map_err(|problem| format!("is not a grant: {problem}")),
        }
    }

    fn own_grant(&self, text: &str) -> Result<Grant, String> {
        let grant = grant(text)?;
        self.remit.check(grant.scope.as_ref()).map(|()| grant)
    }

    /// A scope to give to an administrator or an agent. One that they have already is not judged again.
    pub(super) fn new_scope(&self, text: &str, held: &[Scope]) -> Result<Scope, String> {
        let scope = held.iter().find(|scope| scope.as_str() == text).cloned().map_or_else(|| parse_scope(text), Ok)?;
        self.remit.check(Some(&scope)).map(|()| scope)
    }

    pub async fn people(&self) -> Result<Vec<wire::Person>, Refusal> {
        self.view_of(self.gate.store.listings().await?).await
    }

    pub async fn listed_person(&self, email: &str) -> Result<wire::Person, Refusal> {
        self.view_of(vec![self.listing(email).await?]).await?.pop().ok_or_else(no_such_person)
    }

    pub async fn change_person(&self, email: &str, change: wire::ChangePerson) -> Result<wire::Person, Refusal> {
        if change.admin.is_some() {
            self.remit.check_may_touch_admins()?;
        }
        let (mut flaws, listing) = (Flaws::default(), self.listing(email).await?);
        let held = listing.clone().current();
        let given = each("grant", change.grant, &mut flaws, self.new_grant(&held.grants));
        let taken = each("revoke", change.revoke, &mut flaws, |text| self.own_grant(text));
        let tenant = |text: &str| self.new_scope(text, &held.admin_of);
        let tenants = change.admin_of.map(|list| each("admin_of", Some(list), &mut flaws, tenant));
        flaws.check()?;
        check_given_by_hand(&listing, &taken)?;
        let wanted = |old: &Person| {
            let added = given.iter().filter(|grant| !old.grants.contains(grant));
            let grants = old.grants.iter().chain(added).filter(|grant| !taken.contains(grant)).cloned().collect();
            let admin_of = tenants.as_ref().map_or_else(|| old.admin_of.clone(), |own| self.with_tenants(old, own));
            Person { grants, admin_of, admin: change.admin.unwrap_or(old.admin), ..old.clone() }
        };
        let waits = self.waits();
        let at_once = |old: &Person| if waits { person_within(old, wanted(old)) } else { wanted(old) };
        let changed = self.change(EntryKind::PersonChanged, &listing.stored, at_once).await?;
        let roles = Roles::given(&changed.stored, &wanted(&changed.stored));
        if roles != Roles::default() {
            if roles.admin {
                self.check_is_no_admin_yet(&held).await?;
            }
            return Err(self.ask(&Widening::Grant { person: held.name().into(), roles }).await);
        }
        Ok(self
            .view_of(vec![changed])
            .await?
            .pop()
            .unwrap_or_else(|| wire::Person { email: held.name().into(), ..Default::default() }))
    }

    /// Adds what a second administrator has approved to whatever the person holds by now.
    pub(super) async fn give(&self, name: &str, roles: Roles) -> Result<(), Refusal> {
        // The same call may have taken their last grant in the tenant, and with it their place in its list.
        let listing = self.gate.store.listing(name).await?.ok_or_else(no_such_person)?;
        let (mut flaws, held) = (Flaws::default(), listing.clone().current());
        let grants = each("grants", Some(roles.grants), &mut flaws, self.new_grant(&held.grants));
        let tenants = each("admin_of", Some(roles.admin_of), &mut flaws, |text| self.new_scope(text, &[]));
        flaws.check()?;
        if roles.admin {
            self.remit.check_may_touch_admins()?;
            self.check_is_no_admin_yet(&held).await?;
        }
        let add = |old: &Person| {
            let mut new = Person { admin: old.admin || roles.admin, ..old.clone() };
            new.grants.extend(grants.iter().filter(|grant| !old.grants.contains(grant)).cloned());
            new.admin_of.extend(tenants.iter().filter(|scope| !old.admin_of.contains(scope)).cloned());
            new
        };
        self.change(EntryKind::PersonChanged, &listing.stored, add).await.map(drop)
    }

    /// The tenants that the person administers, with `own` in place of those within the remit.
    fn with_tenants(&self, person: &Person, own: &[Scope]) -> Vec<Scope> {
        let kept = person.admin_of.iter().filter(|scope| own.contains(scope) || !self.remit.covers(Some(scope)));
        kept.chain(own.iter().filter(|scope| !person.admin_of.contains(scope))).cloned().collect()
    }

    /// `change` gets the person whole, with only the grants that were given by hand.
    pub(super) async fn change(
        &self,
        kind: EntryKind,
        person: &Person,
        change: impl Fn(&Person) -> Person,
    ) -> Result<Listing, Refusal> {
        for _ in 0..ROUNDS {
            let listing = self.gate.store.listing(person.name()).await?.ok_or_else(no_such_person)?;
            let (old, new) = (&listing.stored, change(&listing.stored));
            let keeps_role = new.admin || (!old.admin && old.admin_of.iter().all(|own| new.admin_of.contains(own)));
            if self.is(new.name()) && !keeps_role {
                return Err(not_yourself());
            }
            let store = self.recording_for(kind, &new, difference(old, &new));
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
        Err(Refusal::unavailable("Other calls are changing this person at the same time."))
    }

    pub(super) fn recording_for(&self, kind: EntryKind, person: &Person, details: Vec<String>) -> Store {
        let scopes = details.iter().filter_map(|detail| scope_of(detail)).collect();
        self.recording_in(scopes, kind, &person.name_on_record(), details)
    }

    /// Disconnects their account at a provider, with the grants that it gave, and ends their sign-ins.
    pub async fn disconnect(&self, email: &str, provider: &str) -> Result<wire::Person, Refusal> {
        // An account and its sign-ins serve every tenant that the person is of.
        if self.remit.tenants().is_some() {
            return Err(admins_only());
        }
        let listing = self.listing(email).await?;
        if listing.stored.admin {
            self.remit.check_may_touch_admins()?;
        }
        let name = listing.stored.name_on_record();
        let store = |details| self.recording(EntryKind::AccountDisconnected, &name, details);
        sources::disconnect(&listing, provider, "", store).await?;
        self.listed_person(email).await
    }

    /// It works on a record that was altered too, which is how such a row is got rid of.
    pub async fn remove_person(&self, email: &str) -> Result<(), Refusal> {
        let email = listed_name(email)?;
        if self.is(&email) {
            return Err(not_yourself());
        }
        let (name, held) = match self.listing(&email).await {
            Err(refusal) if refusal.code == Code::Corrupt => {
                self.remit.check_may_touch_admins().map(|()| (email.clone(), Vec::new()))?
            }
            Err(refusal) => return Err(refusal),
            Ok(listing) if self.remit.tenants().is_some() => return self.remove_from_tenant(&listing).await,
            Ok(Listing { stored, .. }) => {
                if stored.admin {
                    self.remit.check_may_touch_admins()?;
                }
                (stored.name_on_record(), holdings(&stored))
            }
        };
        let scopes = held.iter().filter_map(|detail| scope_of(detail)).collect();
        let store = self.recording_in(scopes, EntryKind::PersonRemoved, &name, Vec::new());
        store.remove_person(&email).await.map_err(or_else(no_such_person()))
    }

    /// They stay listed, with all that they hold elsewhere.
    async fn remove_from_tenant(&self, listing: &Listing) -> Result<(), Refusal> {
        let mut provided = listing.accounts.iter().flat_map(|account| &account.grants);
        if let Some(grant) = provided.find(|grant| self.remit.covers_grant(grant)) {
            return Err(given_elsewhere(grant));
        }
        let leave = |old: &Person| {
            let grants = old.grants.iter().filter(|grant| !self.remit.covers_grant(grant)).cloned().collect();
            Person { grants, admin_of: self.with_tenants(old, &[]), ..old.clone() }
        };
        self.change(EntryKind::PersonChanged, &listing.stored, leave).await.map(drop)
    }

    /// Whole, if any part of them lies within the remit.
    pub(super) async fn listing(&self, email: &str) -> Result<Listing, Refusal> {
        let listing = self.gate.store.listing(&listed_name(email)?).await?;
        listing.filter(|listing| self.part_of(listing.clone()).is_some()).ok_or_else(no_such_person)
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
