//! Stand-ins. A delegation is kept in its giver's record, so the journal and the history vouch for it as for a grant.

use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::{AUDIT, Caller, Delegation, Person, normal_email},
    delegation::Naming,
    event::Actor,
    id::DelegationId,
    lifecycle::Command,
    refusal::Flaws,
    request::{Request, State},
};
use visto_store::{Audience, Conflict, Error, Filter, Listing};

use crate::{
    browse::Source,
    feed::LOADED,
    gate::Gate,
    journal::{EntryKind, ROUNDS, grant_difference, recording},
    newcomers::newcomer,
};

pub struct Named {
    pub delegation: wire::Delegation,
    pub is_new: bool,
    /// Whether it lends anything to anyone. The giver must not learn this.
    pub reaches_stand_in: bool,
}

fn listed(caller: &Caller) -> Result<&Person, Refusal> {
    match caller {
        Caller::Person(person) if person.id.listed().is_some() => Ok(person),
        _ => Err(Refusal::new(Code::Forbidden, "Only people who have been added to Visto can have stand-ins.")),
    }
}

fn no_such_delegation() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such delegation, or you may not see it.")
}

/// A moment, or a day in UTC at this time of day.
fn moment(text: &str, time_of_day: &str) -> Result<Timestamp, String> {
    let moment = text.parse::<Timestamp>().or_else(|_| format!("{text}T{time_of_day}Z").parse());
    moment.map_err(|_| "must be a day such as 2027-01-08, or an RFC 3339 time with an offset".into())
}

fn show(delegation: &Delegation, giver: &Person, stand_in: Option<&Person>) -> wire::Delegation {
    wire::Delegation {
        id: delegation.id.to_string(),
        giver: giver.email.clone().unwrap_or_else(|| giver.name().into()),
        stand_in: delegation.stand_in.listed().unwrap_or("").into(),
        starts_at: delegation.starts_at.to_jiff(),
        ends_at: delegation.ends_at.to_jiff(),
        coverage: delegation.coverage(giver, stand_in).as_str().into(),
    }
}

/// Whether the delegation is the viewer's business whole, and not only as far as it lies in a tenant of theirs.
fn concerns_whole(delegation: &Delegation, giver: &Person, viewer: &Person) -> bool {
    giver.id == viewer.id || viewer.admin || !delegation.lends(giver, viewer).is_empty()
}

impl Gate {
    /// Whether an action that allows delegation calls for a grant of this person's own.
    pub async fn may_delegate(&self, person: &Person) -> Result<bool, Refusal> {
        let grants = person.grants.iter().filter(|grant| grant.permission != AUDIT).cloned().collect();
        let own = Person::listed(String::new(), grants);
        let scopes: Vec<_> = own.grants.iter().filter_map(|grant| grant.scope.as_ref()).collect();
        let catalogs = [self.catalog()].into_iter().chain(self.catalogs_in(&scopes).await?).collect::<Vec<_>>();
        let mut actions = catalogs.iter().flat_map(|catalog| catalog.all_settings());
        Ok(actions.any(|action| action.allow_delegation && action.concerns(&own)))
    }

    /// Those that have not ended, and that the caller gave, is named in, or administers. Soonest start first.
    pub async fn delegations(&self, caller: &Caller) -> Result<Vec<wire::Delegation>, Refusal> {
        Ok(self.visible_delegations(listed(caller)?).await?.into_iter().map(|(_, shown)| shown).collect())
    }

    /// Each with the name under which its giver is listed.
    async fn visible_delegations(&self, viewer: &Person) -> Result<Vec<(String, wire::Delegation)>, Refusal> {
        let (now, mut found) = (self.store.now().await?, Vec::new());
        let people: Vec<_> = self.store.listings().await?.into_iter().map(Listing::current).collect();
        for giver in people.iter().filter(|giver| !giver.delegations.is_empty()).map(Person::if_confirmed) {
            for delegation in giver.delegations.iter().filter(|delegation| now < delegation.ends_at) {
                let own = Delegation { grants: delegation.administered_by(viewer), ..delegation.clone() };
                let is_whole = concerns_whole(delegation, &giver, viewer);
                if is_whole || !own.grants.is_empty() {
                    let delegation = if is_whole { delegation } else { &own };
                    let stand_in = people.iter().find(|person| person.id == delegation.stand_in);
                    found.push((giver.name().to_owned(), show(delegation, &giver, stand_in)));
                }
            }
        }
        found.sort_by_key(|(_, shown)| shown.starts_at);
        Ok(found)
    }

    pub async fn add_delegation(&self, caller: &Caller, asked: wire::AddDelegation) -> Result<Named, Refusal> {
        let person = listed(caller)?;
        if !self.may_delegate(person).await? {
            let detail = "You hold no grant for an action that allows delegation. A stand-in cannot name another.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        let mut flaws = Flaws::default();
        let email = flaws.note("stand_in", normal_email(&asked.stand_in)).unwrap_or_default();
        let starts_at = asked.starts_at.and_then(|start| flaws.note("starts_at", moment(&start, "00:00:00")));
        let ends_at = flaws.note("ends_at", moment(&asked.ends_at, "23:59:59")).unwrap_or_default();
        flaws.check()?;
        let found = self.store.listing(&email).await?.map(Listing::current);
        let stand_in = match &found {
            Some(found) => found.clone(),
            None => newcomer(&self.store, Person::listed(email, Vec::new())).await?,
        };
        let naming =
            Naming { id: DelegationId::new(self.entropy()), stand_in, is_listed: found.is_some(), starts_at, ends_at };
        for _ in 0..ROUNDS {
            let listing = self.store.listing(person.name()).await?.filter(|listing| listing.stored.id == person.id);
            let listing = listing.ok_or_else(no_such_delegation)?;
            let giver = listing.clone().current();
            let delegation = naming.clone().by(&giver, listing.now)?;
            let is_new = delegation.id == naming.id;
            let by = person.name_on_record();
            if !is_new
                || self.save_delegation(&listing, &by, EntryKind::DelegationAdded, &delegation, Vec::new()).await?
            {
                let reaches_stand_in = found.as_ref().is_some_and(|found| !delegation.lends(&giver, found).is_empty());
                return Ok(Named { delegation: show(&delegation, &giver, found.as_ref()), is_new, reaches_stand_in });
            }
        }
        Err(Refusal::too_busy())
    }

    /// Whoever may see it may end it: its giver, its stand-in, or an administrator. A tenant's ends its part there.
    pub async fn revoke_delegation(&self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let person = listed(caller)?;
        let found = self.visible_delegations(person).await?.into_iter().find(|(_, shown)| shown.id == id);
        let (giver, _) = found.ok_or_else(no_such_delegation)?;
        for _ in 0..ROUNDS {
            let Some(listing) = self.store.listing(&giver).await? else { return Ok(()) };
            let Some(ended) = listing.stored.delegations.iter().find(|one| one.id.as_str() == id) else {
                return Ok(());
            };
            let is_whole = concerns_whole(ended, &listing.clone().current().if_confirmed(), person);
            let (own, mut rest) = (ended.administered_by(person), ended.clone());
            rest.grants.retain(|grant| !own.contains(grant));
            let (kind, saved, lost) = match is_whole || rest.grants.is_empty() {
                true => (EntryKind::DelegationEnded, ended, Vec::new()),
                false => (EntryKind::DelegationChanged, &rest, grant_difference(&own, &[])),
            };
            if self.save_delegation(&listing, &person.name_on_record(), kind, saved, lost).await? {
                return Ok(());
            }
        }
        Err(Refusal::too_busy())
    }

    /// Ends one whole, for the person who is listed as `giver`.
    pub(crate) async fn end_delegation(&self, giver: &str, id: &DelegationId, by: &str) -> Result<(), Refusal> {
        for _ in 0..ROUNDS {
            let Some(listing) = self.store.listing(giver).await? else { return Ok(()) };
            let Some(ended) = listing.stored.delegations.iter().find(|one| one.id == *id) else { return Ok(()) };
            if self.save_delegation(&listing, by, EntryKind::DelegationEnded, ended, Vec::new()).await? {
                return Ok(());
            }
        }
        Err(Refusal::too_busy())
    }

    /// Takes out of this person's delegations the grants that they have lost.
    pub(crate) async fn narrow_delegations(&self, name: &str) -> Result<(), Refusal> {
        for _ in 0..2 * ROUNDS {
            let Some(listing) = self.store.listing(name).await? else { return Ok(()) };
            let giver = listing.clone().current().if_confirmed();
            let has_lost = |one: &&Delegation| listing.now < one.ends_at && one.held_by(&giver) != one.grants;
            let Some(old) = giver.delegations.iter().find(has_lost) else { return Ok(()) };
            let grants = old.held_by(&giver);
            let lost = grant_difference(&old.grants, &grants);
            let (kind, new) = match grants.is_empty() {
                true => (EntryKind::DelegationEnded, old.clone()),
                false => (EntryKind::DelegationChanged, Delegation { grants, ..old.clone() }),
            };
            self.save_delegation(&listing, &Actor::gate().1, kind, &new, lost).await?;
        }
        Err(Refusal::too_busy())
    }

    /// Gives whether the giver was still as in `listing`. Delegations whose time is over go with the same write.
    async fn save_delegation(
        &self,
        listing: &Listing,
        by: &str,
        kind: EntryKind,
        delegation: &Delegation,
        more: Vec<String>,
    ) -> Result<bool, Refusal> {
        let (old, mut new) = (&listing.stored, listing.stored.clone());
        new.delegations.retain(|other| other.id != delegation.id && listing.now < other.ends_at);
        new.delegations.extend((kind != EntryKind::DelegationEnded).then(|| delegation.clone()));
        let Delegation { stand_in, starts_at, ends_at, .. } = delegation;
        let details =
            vec![stand_in.listed().unwrap_or("").into(), format!("from {starts_at}"), format!("until {ends_at}")];
        let store = recording(self, by, kind, &old.name_on_record(), [details, more].concat());
        match store.replace_delegations(old, &new).await {
            Err(Error::Conflict(Conflict::Row)) => Ok(false),
            saved => Ok(saved.map(|()| true)?),
        }
    }

    /// Has each stand-in whose time has begun asked about what was already waiting. Doing it twice asks nobody twice.
    pub(crate) async fn tell_stand_ins(&self) -> Result<(), Refusal> {
        for (id, name) in self.store.untold_stand_ins().await? {
            match self.store.person(&name).await {
                Ok(Some(person)) if !person.mandates.is_empty() => self.tell_of_waiting(&person).await?,
                Ok(_) | Err(Error::Corrupt(_)) => {}
                Err(error) => return Err(error.into()),
            }
            self.store.note_stand_in_told(&id).await?;
        }
        Ok(())
    }

    async fn tell_of_waiting(&self, person: &Person) -> Result<(), Refusal> {
        let (grants, pending) = (person.reach(), Filter { states: vec![State::Pending], ..Filter::default() });
        let is_news = |request: &Request, _| {
            let is_theirs = request.seat_to_approve(person).is_some_and(|seat| seat.mandate.is_some());
            is_theirs && !request.cards.channels.is_empty()
        };
        let mut after = None;
        loop {
            let page = self.fill(Source::Filter(Audience::Holder(&grants), &pending), after, LOADED, is_news).await?;
            for request in &page.requests {
                self.apply_unless_altered(&request.id, &Command::TellStandIns).await?;
            }
            let Some(next) = page.next else { return Ok(()) };
            after = Some(next);
        }
    }
}
