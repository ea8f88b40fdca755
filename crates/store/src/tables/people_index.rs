//! The index by which a few people are found among many. It may name too many, so each one found is checked.

use std::collections::BTreeSet;

use visto_core::{
    authority::{Grant, Person, Scope},
    secret::sha256,
};

use crate::driver::Statement;

/// Keeps a statement within the databases' limits on parameters.
const TERMS_AT_ONCE: usize = 1000;
/// The term of someone who was listed before there was an index.
pub(super) const UNREAD: &str = "";

/// Something by which a person is looked up. It is a hash, since a grant can be longer than an index allows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub(super) String);

impl Term {
    fn new(text: &str) -> Self {
        Self(sha256(text.as_bytes())[..32].into())
    }

    fn grant(permission: &str, scope: Option<&str>) -> Self {
        Self::new(&format!("grant {permission} {}", scope.unwrap_or("")))
    }

    /// Each grant that gives this permission in this scope.
    pub fn holding(permission: &str, scope: Option<&Scope>) -> Vec<Self> {
        let scopes = scope.into_iter().flat_map(Scope::lineage).map(Some).chain([None]);
        scopes.map(|scope| Self::grant(permission, scope)).collect()
    }

    pub fn admin() -> Self {
        Self::new("admin")
    }

    pub fn address(email: &str) -> Self {
        Self::new(&format!("address {email}"))
    }

    /// An account that the operator has given them. A workspace before the user's id is left out, since one user can
    /// have several.
    pub fn chat_account(service: &str, account: &str) -> Self {
        Self::new(&format!("chat {service} {}", account.split_once(':').map_or(account, |(_, user)| user)))
    }
}

/// What one record puts into the index.
pub(super) struct Terms<'a> {
    email: &'a str,
    source: &'a str,
    terms: BTreeSet<Term>,
}

impl<'a> Terms<'a> {
    pub fn of_grants(email: &'a str, source: &'a str, grants: &[Grant]) -> Self {
        let term = |grant: &Grant| Term::grant(&grant.permission, grant.scope.as_ref().map(Scope::as_str));
        Self { email, source, terms: grants.iter().map(term).collect() }
    }

    pub fn of_person(person: &'a Person) -> Self {
        let mut own = Self::of_grants(person.name(), "", &person.grants);
        let accounts = person.chat_accounts.iter();
        own.terms.extend(accounts.filter_map(|(service, id)| Some(Term::chat_account(service, id.as_ref()?))));
        own.terms.extend(person.email.as_deref().map(Term::address));
        own.terms.extend(person.admin.then(Term::admin));
        own
    }

    /// Brings the index from `old` to these. The write must be guarded by the record that `old` is of.
    pub fn in_place_of(&self, old: Option<&Terms<'_>>) -> Vec<Statement> {
        let mut statements = Vec::new();
        if let Some(old) = old {
            for some in old.beyond(Some(self)).chunks(TERMS_AT_ONCE) {
                let mut delete =
                    old.bound("DELETE FROM visto.people_index WHERE email = ?1 AND source = ?2 AND term IN ");
                delete.push_list(some.iter().copied());
                statements.push(delete);
            }
        }
        for some in self.beyond(old).chunks(TERMS_AT_ONCE) {
            let mut insert = Statement::new("INSERT INTO visto.people_index (term, email, source) VALUES ");
            for (index, term) in some.iter().enumerate() {
                insert.push(if index == 0 { "" } else { ", " }).push_list([*term, self.email, self.source]);
            }
            insert.push(" ON CONFLICT DO NOTHING");
            statements.push(insert);
        }
        statements
    }

    /// Those whose rows `other` does not have.
    fn beyond(&self, other: Option<&Terms<'_>>) -> Vec<&str> {
        let other = other.filter(|other| (other.email, other.source) == (self.email, self.source));
        let terms = self.terms.iter().filter(|term| other.is_none_or(|other| !other.terms.contains(*term)));
        terms.map(|term| term.0.as_str()).collect()
    }

    fn bound(&self, sql: &'static str) -> Statement {
        Statement::new(sql).bind(self.email).bind(self.source)
    }
}

pub(super) fn forget_person(email: &str) -> Statement {
    Statement::new("DELETE FROM visto.people_index WHERE email = ?1").bind(email)
}

pub(super) fn forget_account(email: &str, issuer: &str) -> Statement {
    Statement::new("DELETE FROM visto.people_index WHERE email = ?1 AND source = ?2").bind(email).bind(issuer)
}
