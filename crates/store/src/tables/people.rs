//! The gate's own list of people, by email in lower case.
//!
//! A person's record holds the grants that were given by hand. Those from providers are in their accounts, and count
//! only while they are confirmed. Every reading of a person goes through [`Listing`], so no caller can miss that.

use visto_core::{
    Timestamp,
    authority::{Lapsed, Person, Scope},
    json,
};

use super::{
    accounts::Account,
    credentials::delete_credentials,
    keyed::{Keyed, containing, if_intact},
    people_index::{Terms, forget_person},
};
use crate::{
    Conflict, KEY_CHECK, Result, Store,
    driver::{Row, Statement},
};

/// Selects what [`Store::listing_from`] reads, of the people `p` that `$rest` picks.
macro_rules! select_listings {
    ($lead:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $lead,
            " visto.now_ms(), (SELECT max(d.ends_at) FROM visto.delegations d WHERE d.stand_in = p.email),
              p.email, p.record, a.email, a.issuer, a.subject, a.record
             FROM visto.people p LEFT JOIN visto.accounts a ON a.email = p.email ",
            $rest
        )
    };
}

impl Keyed for Person {
    const PURPOSE: &str = "person";
    const TABLE: &str = "people";
    const COLUMNS: &[&str] = &["email"];

    fn columns(&self) -> Vec<&str> {
        self.id.listed().into_iter().collect()
    }
}

/// A person with their accounts, as of a known moment.
#[derive(Debug, Clone)]
pub struct Listing {
    /// With only the grants that were given by hand.
    pub stored: Person,
    pub accounts: Vec<Account>,
    pub now: Timestamp,
    /// Whether a delegation that has not ended names their address.
    pub is_named: bool,
}

impl Listing {
    /// The person with the grants that they hold at this moment.
    pub fn current(self) -> Person {
        let mut person = self.stored;
        let (confirmed, lapsed): (Vec<_>, Vec<_>) = self.accounts.iter().partition(|one| one.is_confirmed(self.now));
        for grant in confirmed.iter().flat_map(|account| &account.grants) {
            if !person.grants.contains(grant) {
                person.grants.push(grant.clone());
            }
        }
        for account in lapsed {
            let lost = account.grants.iter().filter(|grant| !person.grants.contains(grant));
            person.lapsed.extend(lost.map(|grant| Lapsed { issuer: account.issuer.clone(), grant: grant.clone() }));
        }
        person
    }

    pub fn account_at(&self, issuer: &str) -> Option<&Account> {
        self.accounts.iter().find(|account| account.issuer == issuer)
    }
}

impl Store {
    /// This store, for writes that commit only if the person is still an administrator.
    ///
    /// Such writes take turns, so of two administrators who remove or demote each other only the first succeeds.
    pub fn while_admin(self, email: &str) -> Self {
        // The record was checked when they were let in. JSON escapes quotes, so only the field itself can match.
        self.while_record_has(email, r#""admin":true"#)
    }

    /// The same for someone who administers these tenants.
    pub fn while_admin_of(self, email: &str, tenants: &[Scope]) -> Self {
        self.while_record_has(email, &format!(r#""admin_of":{}"#, String::from_utf8_lossy(&json::to_bytes(&tenants))))
    }

    fn while_record_has(self, email: &str, field: &str) -> Self {
        let turn = Statement::new("SELECT 1 FROM visto.settings WHERE name = ?1 /*FOR UPDATE*/").bind(KEY_CHECK);
        let role = Statement::new("SELECT 1 FROM visto.people WHERE email = ?1 AND record LIKE ?2 /*FOR SHARE*/");
        Self { guards: vec![turn, role.bind(email).bind(containing(field)).or(Conflict::Role)], ..self }
    }

    /// Conflicts if the address is taken.
    pub async fn add_person(&self, person: &Person) -> Result<()> {
        self.write(self.insert_person(person)).await
    }

    pub(super) fn insert_person(&self, person: &Person) -> Vec<Statement> {
        let insert = Statement::new("INSERT INTO visto.people (email, record) VALUES (?1, ?2) ON CONFLICT DO NOTHING");
        let insert = insert.bind(person.name()).bind(self.secret.to_record("person", person)).or(Conflict::Row);
        [vec![insert], Terms::of_person(person).in_place_of(None)].concat()
    }

    /// Takes both as in [`Listing::stored`]. Conflicts if the person is no longer as `old`, so a grant never undoes a
    /// revocation that raced it.
    pub async fn replace_person(&self, old: &Person, new: &Person) -> Result<()> {
        self.write(self.update_person(old, new)).await
    }

    /// A record is compared without its hash, which a key rotation changes.
    pub(super) fn update_person(&self, old: &Person, new: &Person) -> Vec<Statement> {
        let update = Statement::new("UPDATE visto.people SET record = ?3 WHERE email = ?1 AND substr(record, 33) = ?2")
            .bind(old.name());
        let update = update.bind(json::to_bytes(old)).bind(self.secret.to_record("person", new));
        [vec![update.or(Conflict::Row)], Terms::of_person(new).in_place_of(Some(&Terms::of_person(old)))].concat()
    }

    /// Ends their tokens, links and sign-ins too. Conflicts if there is no such person.
    pub async fn remove_person(&self, email: &str) -> Result<()> {
        let remove = Statement::new("DELETE FROM visto.people WHERE email = ?1").bind(email).or(Conflict::Row);
        let accounts = Statement::new("DELETE FROM visto.accounts WHERE email = ?1").bind(email);
        let passkeys = Statement::new("DELETE FROM visto.passkeys WHERE email = ?1").bind(email);
        self.write(vec![remove, delete_credentials(email), accounts, passkeys, forget_person(email)]).await
    }

    pub async fn listing(&self, email: &str) -> Result<Option<Listing>> {
        let query = Statement::new(select_listings!("", "WHERE p.email = ?1")).bind(email);
        self.listing_from(self.read(query).await?)
    }

    /// Those whose records are intact, by address.
    pub async fn listings(&self) -> Result<Vec<Listing>> {
        self.listings_by(Statement::new(select_listings!("p.email,", "ORDER BY p.email"))).await
    }

    /// The same, of at least one address.
    pub(super) async fn listings_of(&self, emails: &[String]) -> Result<Vec<Listing>> {
        let mut query = Statement::walk(select_listings!("p.email,", "WHERE p.email IN ").into());
        query.push_list(emails.iter().map(String::as_str)).push(" ORDER BY p.email");
        self.listings_by(query).await
    }

    async fn listings_by(&self, query: Statement) -> Result<Vec<Listing>> {
        let mut people: Vec<(String, Vec<Row>)> = Vec::new();
        for mut row in self.read(query).await? {
            let email = row.next()?;
            match people.last_mut() {
                Some((last, rows)) if *last == email => rows.push(row),
                _ => people.push((email, vec![row])),
            }
        }
        Ok(people.into_iter().filter_map(|(_, rows)| if_intact(self.listing_from(rows))?).collect())
    }

    /// The person with the grants and the mandates that they hold at this moment, as for the next two.
    pub async fn with_mandates(&self, listing: Listing) -> Result<Person> {
        if !listing.is_named {
            return Ok(listing.current());
        }
        let sql = select_listings!(
            "p.email,",
            "WHERE p.email IN (SELECT giver FROM visto.delegations WHERE stand_in = ?1) ORDER BY p.email"
        );
        let (now, givers) = (listing.now, self.listings_by(Statement::new(sql).bind(listing.stored.name())).await?);
        Ok(listing.current().standing_in_for(&givers.into_iter().map(Listing::current).collect::<Vec<_>>(), now))
    }

    pub async fn person(&self, email: &str) -> Result<Option<Person>> {
        let Some(listing) = self.listing(email).await? else { return Ok(None) };
        self.with_mandates(listing).await.map(Some)
    }

    pub async fn people(&self) -> Result<Vec<Person>> {
        let listings = self.listings().await?;
        let givers = listings.iter().filter(|listing| !listing.stored.delegations.is_empty());
        let givers: Vec<_> = givers.cloned().map(Listing::current).collect();
        let person = |listing: Listing| {
            let (now, givers) = (listing.now, if listing.is_named { givers.as_slice() } else { &[] });
            listing.current().standing_in_for(givers, now)
        };
        Ok(listings.into_iter().map(person).collect())
    }

    /// Reads one person's rows. An account that was altered, or is an earlier holder's, gives them nothing.
    pub(super) fn listing_from(&self, mut rows: Vec<Row>) -> Result<Option<Listing>> {
        let Some((first, others)) = rows.split_first_mut() else { return Ok(None) };
        let (now, named_until): (Timestamp, Option<Timestamp>) = (first.next()?, first.next()?);
        let Some(stored) = self.keyed_if_any::<Person>(first)? else { return Ok(None) };
        others.iter_mut().for_each(|row| row.catch_up_with(first));
        let accounts = rows.iter_mut().filter_map(|row| if_intact(self.keyed_if_any::<Account>(row))?);
        let mut accounts: Vec<_> = accounts.filter(|account| account.succession == stored.id.succession()).collect();
        accounts.sort_by(|one, other| one.issuer.cmp(&other.issuer));
        Ok(Some(Listing { stored, accounts, now, is_named: named_until > Some(now) }))
    }
}
