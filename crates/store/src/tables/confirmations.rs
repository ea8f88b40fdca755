//! Which accounts are due to be confirmed by their providers.

use visto_core::{Period, Timestamp, authority::Person};

use super::{accounts::Account, keyed::if_intact};
use crate::{Error, Result, Store, driver::Statement};

/// How long a sign-in through a provider lasted in 0.1.0. No other sign-in had this length.
const OLD_SIGN_IN: Period = Period::hours(12);

impl Store {
    /// Takes up to `most` of the issuer's accounts that are due. No other node gets them for `period`.
    pub async fn take_due_accounts(&self, issuer: &str, most: usize, period: Period) -> Result<Vec<Account>> {
        let any =
            "SELECT 1 FROM visto.accounts WHERE due_at BETWEEN 1 AND (SELECT visto.now_ms()) AND issuer = ?1 LIMIT 1";
        if self.first(Statement::new(any).bind(issuer)).await?.is_none() {
            return Ok(Vec::new());
        }
        let sql = "WITH due AS MATERIALIZED (
                SELECT subject FROM visto.accounts WHERE due_at BETWEEN 1 AND (SELECT visto.now_ms()) AND issuer = ?1
                ORDER BY due_at LIMIT ?2 /*FOR UPDATE SKIP LOCKED*/)
            UPDATE visto.accounts SET due_at = visto.now_ms() + ?3
            WHERE issuer = ?1 AND subject IN (SELECT subject FROM due) RETURNING email, issuer, subject, record";
        let mut rows = self.driver.write(vec![Statement::new(sql).bind(issuer).bind(most).bind(period.0)]).await?;
        Ok(rows.iter_mut().filter_map(|row| if_intact(self.keyed(row))).collect())
    }

    /// 0.1.0 kept a provider's grants among its person's own. Moving them takes the secret key, which SQL lacks.
    pub(crate) async fn move_grants_to_accounts(&self) -> Result<()> {
        let marked = Statement::new("SELECT email, issuer FROM visto.accounts WHERE due_at = 0");
        for (email, issuer) in self.all(marked, |mut row| Ok((row.next::<String>()?, row.next::<String>()?))).await? {
            loop {
                match self.move_grants(&email, &issuer).await {
                    // Another node is starting too.
                    Err(Error::Conflict(_)) => {}
                    // `audit verify` reports it, and nothing is done in this person's name.
                    Ok(()) | Err(Error::Corrupt(_)) => break,
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    async fn move_grants(&self, email: &str, issuer: &str) -> Result<()> {
        let Some(listing) = self.listing(email).await? else { return Ok(()) };
        let Some(old) = listing.account_at(issuer).filter(|old| old.confirmed_until.is_none()) else { return Ok(()) };
        // They were last confirmed at the newest sign-in through a provider. If none is left, they have lapsed.
        let sql = "SELECT max(expires_at) FROM visto.credentials
            WHERE owner = ?1 AND kind = 'cookie' AND expires_at - created_at BETWEEN ?2 AND ?3";
        let query = Statement::new(sql).bind(email).bind(OLD_SIGN_IN.0 - 1000).bind(OLD_SIGN_IN.0 + 1000);
        let until = self.one(query).await?.next::<Option<Timestamp>>()?.unwrap_or_default();
        let (grants, by_hand): (Vec<_>, _) =
            listing.stored.grants.iter().cloned().partition(|grant| old.grants.contains(grant));
        let confirmed_until = (!grants.is_empty()).then_some(until.min(listing.now + OLD_SIGN_IN));
        let person = self.update_person(&listing.stored, &Person { grants: by_hand, ..listing.stored.clone() });
        let account = self.put_account(Some(old), &Account { grants, confirmed_until, ..old.clone() }, None);
        self.write([person, account].concat()).await
    }
}
