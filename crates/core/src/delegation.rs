//! Naming a stand-in, and what that lends them. Only a giver's own grants are lent, so nobody can pass one on.

use crate::{
    Code, Period, Refusal, Timestamp,
    authority::{ADMINISTER, AUDIT, Delegation, Grant, Mandate, Person, Scope},
    id::DelegationId,
    refusal::Flaws,
    words,
};

const LONGEST: Period = Period::days(366);
const MOST_DELEGATIONS: usize = 10;

words! {
    /// How much of the giver's part a stand-in takes, as far as the giver may know.
    pub enum Coverage {
        Full = "full",
        /// Only within the scopes in which the stand-in holds a grant of their own.
        Partial = "partial",
        /// The address is nobody's within the giver's scopes. Whether it is anyone's elsewhere is not told.
        Unknown = "unknown",
    }
}

/// What a giver asks for.
#[derive(Debug, Clone)]
pub struct Naming {
    pub id: DelegationId,
    /// Whoever has the address. If nobody has, whoever would be the next to, with no grants.
    pub stand_in: Person,
    pub is_listed: bool,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Timestamp,
}

impl Naming {
    /// The new delegation, or the giver's earlier one that this repeats.
    pub fn by(self, giver: &Person, now: Timestamp) -> Result<Delegation, Refusal> {
        let grants: Vec<_> = giver.grants.iter().filter(|grant| grant.permission != AUDIT).cloned().collect();
        let (starts_at, ends_at) = (self.starts_at.map_or(now, |start| start.max(now)), self.ends_at);
        let mut flaws = Flaws::default();
        if self.stand_in.id == giver.id {
            flaws.add("stand_in", "must be someone other than you");
        } else if !self.is_listed && is_everywhere(&grants) {
            flaws.add("stand_in", "has not been added to Visto. Check the address, or have them invited");
        }
        if ends_at <= starts_at || now + LONGEST < ends_at {
            flaws.add("ends_at", "must be in the future, after `starts_at`, and within a year");
        }
        flaws.check()?;

        let is_unconfined = self.is_listed && scopes_of(&self.stand_in).is_empty();
        let new = Delegation { id: self.id, stand_in: self.stand_in.id, starts_at, ends_at, grants, is_unconfined };
        let open: Vec<_> = giver.delegations.iter().filter(|earlier| now < earlier.ends_at).collect();
        let is_repeated = |earlier: &Delegation| {
            new == Delegation { id: new.id.clone(), starts_at: earlier.starts_at.max(now), ..earlier.clone() }
        };
        match open.iter().find(|earlier| is_repeated(earlier)) {
            Some(earlier) => Ok((*earlier).clone()),
            None if open.len() < MOST_DELEGATIONS => Ok(new),
            None => {
                let detail = format!("You have named {MOST_DELEGATIONS} stand-ins, which is the limit. Revoke one.");
                Err(Refusal::new(Code::WrongState, detail))
            }
        }
    }
}

fn is_everywhere(grants: &[Grant]) -> bool {
    grants.iter().any(|grant| grant.scope.is_none())
}

/// Where a person belongs. `None` is everywhere.
fn scopes_of(person: &Person) -> Vec<Option<&Scope>> {
    let grants = person.grants.iter().chain(person.lapsed.iter().map(|lapsed| &lapsed.grant));
    grants.map(|grant| grant.scope.as_ref()).collect()
}

fn covers(outer: Option<&Scope>, inner: Option<&Scope>) -> bool {
    outer.is_none_or(|outer| outer.covers(inner))
}

impl Delegation {
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        (self.starts_at..self.ends_at).contains(&now)
    }

    /// Those of its grants that the giver still holds.
    pub fn held_by(&self, giver: &Person) -> Vec<Grant> {
        self.grants.iter().filter(|grant| giver.holds(&grant.permission, grant.scope.as_ref())).cloned().collect()
    }

    /// Those of its grants that lie within a tenant that this person administers.
    pub fn administered_by(&self, person: &Person) -> Vec<Grant> {
        let is_theirs = |grant: &&Grant| person.admin_of.iter().any(|tenant| tenant.covers(grant.scope.as_ref()));
        self.grants.iter().filter(is_theirs).cloned().collect()
    }

    /// What this person gets by it. That stays within the scopes where they belong, so it never crosses to another.
    pub fn lends(&self, giver: &Person, stand_in: &Person) -> Vec<Grant> {
        let (held, own) = (self.held_by(giver), scopes_of(stand_in));
        if stand_in.id != self.stand_in {
            return Vec::new();
        }
        if own.is_empty() && self.is_unconfined {
            return held;
        }
        let mut lent = Vec::new();
        for grant in held {
            if own.iter().any(|own| covers(*own, grant.scope.as_ref())) {
                lent.push(grant);
            } else {
                let within = own.iter().filter(|own| covers(grant.scope.as_ref(), **own));
                lent.extend(within.map(|own| Grant { permission: grant.permission.clone(), scope: own.cloned() }));
            }
        }
        lent
    }

    pub fn coverage(&self, giver: &Person, stand_in: Option<&Person>) -> Coverage {
        let may_be_known = |person: &&Person| is_everywhere(&self.grants) || !scopes_of(person).is_empty();
        match stand_in.filter(may_be_known).map(|stand_in| self.lends(giver, stand_in)).unwrap_or_default() {
            lent if lent.is_empty() => Coverage::Unknown,
            lent if lent == self.held_by(giver) => Coverage::Full,
            _ => Coverage::Partial,
        }
    }
}

impl Person {
    /// With a mandate for each delegation in force by which one of `givers` has named them.
    pub fn standing_in_for(mut self, givers: &[Self], now: Timestamp) -> Self {
        // Their provider may have shut them out, and another's grants must not let them back in.
        for giver in givers.iter().filter(|_| self.lapsed.is_empty()) {
            for delegation in giver.delegations.iter().filter(|one| one.stand_in == self.id && one.is_in_force(now)) {
                let lent = Self::listed(String::new(), delegation.lends(giver, &self));
                if !lent.grants.is_empty() {
                    let giver = Self { id: giver.id.clone(), email: giver.email.clone(), ..lent };
                    self.mandates.push(Mandate { giver, starts_at: delegation.starts_at, ends_at: delegation.ends_at });
                }
            }
        }
        self
    }

    /// Their own grants and those that are lent to them, by which to look for what they may see. It authorises nothing.
    pub fn reach(&self) -> Vec<Grant> {
        let lent = self.mandates.iter().flat_map(|mandate| &mandate.giver.grants);
        let role = self.admin.then(|| Grant { permission: ADMINISTER.into(), scope: None });
        self.grants.iter().chain(lent).cloned().chain(role).collect()
    }
}
