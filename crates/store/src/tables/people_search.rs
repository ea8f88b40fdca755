//! Finds people through their index, at a cost that does not depend on how many others there are.

use visto_core::authority::Person;

use super::people_index::{Term, Terms, UNREAD};
use crate::{Result, Store, driver::Statement};

const READ_AT_ONCE: usize = 100;

impl Store {
    /// All who have one of the terms or stand in for such a person, by address. A few others may be among them.
    pub async fn people_with(&self, terms: &[Term]) -> Result<Vec<Person>> {
        let mut people = Vec::new();
        for names in self.names_with(terms).await?.chunks(READ_AT_ONCE) {
            for listing in self.listings_of(names).await? {
                people.push(self.with_mandates(listing).await?);
            }
        }
        Ok(people)
    }

    async fn names_with(&self, terms: &[Term]) -> Result<Vec<String>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT i.email, d.stand_in FROM visto.people_index i
            LEFT JOIN visto.delegations d ON d.giver = i.email WHERE i.term IN ";
        let mut query = Statement::walk(sql.into());
        query.push_list(terms.iter().map(|term| term.0.as_str()));
        let pairs = self.all(query, |mut row| Ok([row.next::<Option<String>>()?, row.next()?])).await?;
        let mut names: Vec<_> = pairs.into_iter().flatten().flatten().collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Indexes those who were listed before there was an index. Reading their records takes the secret key, which a
    /// migration lacks.
    pub(crate) async fn index_earlier_people(&self) -> Result<()> {
        let unread = Statement::new("SELECT email FROM visto.people_index WHERE term = ?1").bind(UNREAD);
        for names in self.all(unread, |mut row| row.next::<String>()).await?.chunks(READ_AT_ONCE) {
            for listing in self.listings_of(names).await? {
                let mut statements = Terms::of_person(&listing.stored).in_place_of(None);
                statements.extend(listing.accounts.iter().flat_map(|account| account.terms().in_place_of(None)));
                let read = Statement::new("DELETE FROM visto.people_index WHERE term = ?1 AND email = ?2");
                statements.push(read.bind(UNREAD).bind(listing.stored.name()));
                self.write(statements).await?;
            }
        }
        Ok(())
    }
}
