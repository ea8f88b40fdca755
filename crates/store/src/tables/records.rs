//! Finds the keyed records, other than those of requests, that were altered or stand in another's row.

use visto_core::{
    authority::{Agent, Person},
    id::ContinuationId,
    request::Request,
};

use super::{
    accounts::Account, calls::Call, clients::Client, credentials::Seal, journal::Entry, keyed::Keyed,
    tenants::TenantRecord,
};
use crate::{
    Result, Store,
    driver::{Row, Statement, Value},
};

impl Store {
    /// The kind and the name of each.
    pub async fn altered_records(&self) -> Result<Vec<String>> {
        let is_file = |row: &mut Row| self.file_from(row).is_ok();
        let files = "SELECT id, id, agent, record FROM visto.files";
        let is_list = |row: &mut Row| match (row.next::<String>(), row.next::<String>()) {
            (Ok(name), Ok(record)) => self.is_tool_list_of(&name, &record),
            _ => false,
        };
        let tools = "SELECT substr(name, 7), name, value FROM visto.settings WHERE name LIKE 'tools:%'";
        let unsealed = "SELECT selector FROM visto.credentials WHERE record IS NULL";
        let lists = [
            self.altered::<Agent>().await?,
            self.altered::<Person>().await?,
            self.altered::<TenantRecord>().await?,
            self.altered::<Account>().await?,
            self.altered::<Seal>().await?,
            self.failing("credential", unsealed.into(), |_| self.secret.ring().trusts_first()).await?,
            self.altered::<Entry>().await?,
            self.altered::<Client>().await?,
            self.altered_calls().await?,
            self.failing("file", files.into(), is_file).await?,
            self.failing("tool list", tools.into(), is_list).await?,
            self.altered_payloads().await?,
            Vec::from_iter(self.pauses_were_altered().await?.then(|| "list of pauses".into())),
        ];
        Ok(lists.concat())
    }

    async fn altered<T: Keyed>(&self) -> Result<Vec<String>> {
        let sql = format!("SELECT {}, {}, record FROM visto.{}", T::COLUMNS[0], T::COLUMNS.join(", "), T::TABLE);
        self.failing(T::PURPOSE, sql, |row| self.keyed_if_any::<T>(row).is_ok()).await
    }

    /// The query's first column names the row, and `is_sound` gets the rest.
    async fn failing(&self, kind: &str, sql: String, is_sound: impl Fn(&mut Row) -> bool) -> Result<Vec<String>> {
        let judge = |mut row: Row| {
            let name = row.next::<String>().unwrap_or_default();
            Ok((!is_sound(&mut row)).then(|| format!("{kind} {name}")))
        };
        Ok(self.all(Statement::new(sql).heavy(), judge).await?.into_iter().flatten().collect())
    }

    /// There can be millions, so they are read in pages.
    async fn altered_calls(&self) -> Result<Vec<String>> {
        let sql = "SELECT id, id, record FROM visto.calls WHERE id > ?1 ORDER BY id LIMIT 10000";
        let (mut altered, mut after) = (Vec::new(), String::new());
        loop {
            let rows = self.read(Statement::new(sql).bind(&*after).heavy()).await?;
            if rows.is_empty() {
                return Ok(altered);
            }
            for mut row in rows {
                after = row.next()?;
                altered.extend(self.keyed::<Call>(&mut row).is_err().then(|| format!("call {after}")));
            }
        }
    }

    /// A payload can be large, so they are read a few at a time.
    async fn altered_payloads(&self) -> Result<Vec<String>> {
        let sql = "SELECT id, request, payload FROM visto.jobs
            WHERE id > ?1 AND id LIKE 'con%' AND payload IS NOT NULL ORDER BY id LIMIT 64";
        let (mut altered, mut after) = (Vec::new(), String::new());
        loop {
            let rows = self.read(Statement::new(sql).bind(&*after).heavy()).await?;
            if rows.is_empty() {
                return Ok(altered);
            }
            for mut row in rows {
                after = row.next()?;
                let Some(id) = ContinuationId::parse(&after) else { continue };
                let is_sound = match &row.into_values()[..] {
                    [Value::Text(request), Value::Bytes(payload)] if request == id.request.as_str() => {
                        Request::from_record(payload, &self.secret).is_some_and(|then| then.has_just_queued(&id))
                    }
                    _ => false,
                };
                altered.extend((!is_sound).then(|| format!("continuation {id}")));
            }
        }
    }
}
