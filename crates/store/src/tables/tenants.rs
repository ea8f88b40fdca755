//! Tenants, and how a node learns that any has changed without asking.
//!
//! Each change to a tenant replaces one random stamp, and each read of a request brings that stamp along.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use visto_core::{authority::Scope, id::TenantId, tenant::Tenant};

use super::keyed::{Keyed, if_intact};
use crate::{
    Conflict, Error, Result, Store,
    driver::{Row, Statement, Value},
    put_setting,
};

/// The name of the stamp's row in `settings`.
const STAMP: &str = "tenants";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TenantRecord {
    pub tenant: Tenant,
    pub label: Option<String>,
    /// Encrypted.
    pub settings: String,
}

impl Keyed for TenantRecord {
    const PURPOSE: &str = "tenant";
    const TABLE: &str = "tenants";
    const COLUMNS: &[&str] = &["scope", "id"];

    fn columns(&self) -> Vec<&str> {
        vec![self.tenant.scope.as_str(), self.tenant.id.as_str()]
    }
}

/// A tenant whose record was altered still holds its scope, so that nothing falls back to another's settings.
pub struct TenantRow {
    pub tenant: Tenant,
    /// Absent if it was altered.
    pub record: Option<TenantRecord>,
    stored: Value,
}

/// The last stamp that this process has read, and how often it was another than the one before.
#[derive(Default)]
pub(crate) struct Stamps(Mutex<(Option<String>, u64)>);

impl Stamps {
    /// A late reader may bring an old stamp back. That only makes what is remembered be read once more.
    pub fn note(&self, stamp: Option<String>) {
        let (last, changes) = &mut *self.0.lock();
        if *last != stamp {
            (*last, *changes) = (stamp, *changes + 1);
        }
    }
}

impl Store {
    /// What was read of tenants since this last rose is as new as the latest read of any request. It is 0 for as long
    /// as no read has shown that there ever was a tenant.
    pub fn tenant_epoch(&self) -> u64 {
        self.tenant_stamps.0.lock().1
    }

    /// Brings [`Self::tenant_epoch`] up to date, for work that has read no request.
    pub async fn look_for_tenant_changes(&self) -> Result<()> {
        let query = Statement::shared("SELECT value FROM visto.settings WHERE name = ?1").bind(STAMP);
        self.tenant_stamps.note(self.first(query).await?.map(|mut row| row.next()).transpose()?);
        Ok(())
    }

    /// The nearest tenant at or above the scope.
    pub async fn tenant_of(&self, scope: &Scope) -> Result<Option<TenantRow>> {
        let sql = "SELECT scope, id, record FROM visto.tenants WHERE scope IN (?1, ?2, ?3, ?4)
                   ORDER BY length(scope) DESC LIMIT 1";
        for scopes in scope.lineage().collect::<Vec<_>>().chunks(4) {
            let query = scopes.iter().copied().cycle().take(4).fold(Statement::new(sql), Statement::bind);
            if let Some(row) = self.first(query).await? {
                return self.tenant_from(row).map(Some);
            }
        }
        Ok(None)
    }

    pub async fn tenant_at(&self, scope: &Scope) -> Result<Option<TenantRow>> {
        let query = Statement::new("SELECT scope, id, record FROM visto.tenants WHERE scope = ?1").bind(scope.as_str());
        self.first(query).await?.map(|row| self.tenant_from(row)).transpose()
    }

    pub async fn tenant(&self, id: &TenantId) -> Result<Option<TenantRow>> {
        let query = Statement::new("SELECT scope, id, record FROM visto.tenants WHERE id = ?1").bind(id.as_str());
        self.first(query).await?.map(|row| self.tenant_from(row)).transpose()
    }

    /// In the order of their scopes.
    pub async fn tenants(&self, after: &str, limit: usize) -> Result<Vec<TenantRow>> {
        let sql = "SELECT scope, id, record FROM visto.tenants WHERE scope > ?1 ORDER BY scope LIMIT ?2";
        let query = Statement::new(sql).bind(after).bind(limit).heavy();
        Ok(self.all(query, |row| Ok(if_intact(self.tenant_from(row)))).await?.into_iter().flatten().collect())
    }

    /// Conflicts if the scope's row is no longer as `old`.
    pub async fn put_tenant(&self, old: Option<&TenantRow>, new: &TenantRecord) -> Result<()> {
        let sql = match old {
            Some(_) => "UPDATE visto.tenants SET id = ?2, record = ?3 WHERE scope = ?1 AND record = ?4",
            None => "INSERT INTO visto.tenants (scope, id, record) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
        };
        let put = new.columns().into_iter().fold(Statement::new(sql), Statement::bind);
        let put = put.bind(self.secret.to_record(TenantRecord::PURPOSE, new));
        let put = old.map(|old| old.stored.clone()).into_iter().fold(put, Statement::bind);
        self.change_tenants(vec![put.or(Conflict::Row)], new.tenant.version.clone()).await
    }

    /// With its tokens, its channels' troubles, and the accounts linked through them. Conflicts if it is gone.
    pub async fn remove_tenant(&self, id: &TenantId) -> Result<()> {
        let of_tenant = |sql| Statement::new(sql).bind(format!("%@{id}")).heavy();
        let statements = vec![
            Statement::new("DELETE FROM visto.tenants WHERE id = ?1").bind(id.as_str()).or(Conflict::Row),
            of_tenant("DELETE FROM visto.accounts WHERE issuer LIKE ?1"),
            of_tenant("DELETE FROM visto.oauth_tokens WHERE id LIKE ?1"),
            of_tenant("DELETE FROM visto.troubles WHERE channel LIKE ?1"),
        ];
        self.change_tenants(statements, id.to_string()).await
    }

    /// `stamp` must be one that there has never been.
    async fn change_tenants(&self, mut statements: Vec<Statement>, stamp: String) -> Result<()> {
        statements.push(put_setting(STAMP, stamp.clone()));
        self.write(statements).await.map(|()| self.tenant_stamps.note(Some(stamp)))
    }

    fn tenant_from(&self, row: Row) -> Result<TenantRow> {
        let values = row.into_values();
        let record = if_intact(self.keyed::<TenantRecord>(&mut Row::new(values.clone())));
        let unnamed = || Error::Corrupt("the row of a tenant was altered".into());
        let Ok([Value::Text(scope), Value::Text(id), stored]) = <[Value; 3]>::try_from(values) else {
            return Err(unnamed());
        };
        let (scope, id) = scope.parse().ok().zip(TenantId::parse(&id)).ok_or_else(unnamed)?;
        let version = record.as_ref().map(|record| record.tenant.version.clone()).unwrap_or_default();
        Ok(TenantRow { tenant: Tenant { id, scope, version }, record, stored })
    }
}
