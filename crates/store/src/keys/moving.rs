//! Moves the stored data to the current key, a page at a time. What is there already is passed, so it can start again.
//!
//! Only what the retiring key vouches for is signed anew, and only if its row is still as it was read.

use visto_core::{
    Timestamp,
    id::RequestId,
    request::Request,
    secret::{Keyring, RECORD_LEAD, Vintage, body_of},
};

use super::plan::{ENDED_BY_A_LEAK, PLAN, Place, Rule};
use crate::{
    Conflict, Error, Result, Store, cipher,
    copy::read_page,
    driver::{Statement, Value},
    schema::{TABLES, Table},
};

/// Few enough that a server's writes hardly wait.
const ROWS_IN_A_WRITE: usize = 100;
/// How often a page is read while others keep changing its rows.
const ROUNDS: usize = 20;

/// How far a move has come.
pub struct Move {
    /// Those that are left, the next one last.
    tables: Vec<(&'static Table, &'static [Rule])>,
    after: Option<Vec<Value>>,
    pub table: &'static str,
    /// Rows that have been looked at, of about `total`.
    pub done: u64,
    pub total: u64,
    pub moved: u64,
    /// Rows that did not match their hashes, and were left as they are.
    pub altered: u64,
}

enum Fate {
    Stays,
    Becomes(Vec<u8>),
    Ends,
    ToCore(RequestId),
    IsAltered,
}

/// The values of a row that its rules need.
struct Cells<'a> {
    columns: &'a [&'static str],
    values: &'a [Value],
}

impl Cells<'_> {
    fn value(&self, column: &str) -> &Value {
        self.columns.iter().zip(self.values).find(|(name, _)| **name == column).map_or(&Value::Null, |(_, value)| value)
    }

    fn bytes(&self, column: &str) -> &[u8] {
        match self.value(column) {
            Value::Text(text) => text.as_bytes(),
            Value::Bytes(bytes) => bytes,
            Value::Null | Value::Integer(_) => &[],
        }
    }

    fn text(&self, column: &str) -> &str {
        str::from_utf8(self.bytes(column)).unwrap_or_default()
    }

    /// Nothing if it is under the current key already, and an error if no key reads it.
    fn encrypt_anew(&self, ring: &Keyring, place: Place, text: &str) -> std::result::Result<Option<String>, ()> {
        let place: Vec<_> =
            place.iter().map(|part| part.strip_prefix('$').map_or(*part, |name| self.text(name))).collect();
        let mut readings =
            ring.believed().filter_map(|(key, age)| Some((cipher::decrypt_under(key, &place, text)?, age)));
        match readings.next().ok_or(())? {
            (_, Vintage::Current) => Ok(None),
            (plain, _) => cipher::encrypt_under(&ring.current, &place, &plain).map(Some).ok_or(()),
        }
    }

    fn fate(&self, table: &Table, rule: Rule, ring: &Keyring, now: Timestamp) -> Fate {
        let (column, stored) = (rule.column(), self.bytes(rule.column()));
        let purpose = match rule {
            Rule::Encrypted(..) if stored.is_empty() => return Fate::Stays,
            Rule::Encrypted(_, place) => {
                let anew = self.encrypt_anew(ring, place, self.text(column));
                return anew
                    .map_or(Fate::IsAltered, |anew| anew.map_or(Fate::Stays, |text| Fate::Becomes(text.into())));
            }
            Rule::Request(_) => "request",
            Rule::Record(_, purpose) | Rule::RecordWithSecret(_, purpose, ..) => purpose,
        };
        let Some(vintage) = ring.vintage(purpose, stored) else {
            let has_lead = stored.get(..RECORD_LEAD).is_some_and(|lead| lead.iter().all(u8::is_ascii_hexdigit));
            let is_record = column == "record" || (has_lead && stored.get(RECORD_LEAD) == Some(&b'{'));
            return if is_record && !stored.is_empty() { Fate::IsAltered } else { Fate::Stays };
        };
        if vintage == Vintage::Leaked && ENDED_BY_A_LEAK.contains(&table.name) {
            return Fate::Ends;
        }
        let body = stored.get(RECORD_LEAD..).unwrap_or_default();
        let signed = |body: &[u8]| Fate::Becomes(ring.current.sign(purpose, body));
        // A node may have signed the record under the new key, and kept the field as it was.
        if let Rule::RecordWithSecret(_, _, field, place) = rule
            && let Some(old) =
                body_of::<serde_json::Value>(stored).and_then(|all| Some(all.get(field)?.as_str()?.to_owned()))
            && let Ok(Some(new)) = self.encrypt_anew(ring, place, &old)
        {
            // The other bytes stay, since a writer knows an unchanged record by them.
            return signed(String::from_utf8_lossy(body).replace(&old, &new).as_bytes());
        }
        match (rule, vintage) {
            (_, Vintage::Current) => Fate::Stays,
            (Rule::Request(_), _) => {
                match Request::from_unchecked_record(stored).filter(|one| one.id.as_str() == self.text("id")) {
                    Some(request) if request.can_lead_to_a_send(now) => Fate::ToCore(request.id),
                    Some(_) => signed(body),
                    None => Fate::IsAltered,
                }
            }
            _ => signed(body),
        }
    }

    /// Replaces the column's value, or else removes the row, if that value is still there.
    fn write(&self, table: &Table, column: &str, new: Option<Vec<u8>>) -> Statement {
        let mut write = Statement::new(String::new()).heavy();
        match new {
            Some(new) => {
                let is_text = matches!(self.value(column), Value::Text(_));
                let new = if is_text { Value::Text(String::from_utf8_lossy(&new).into()) } else { Value::Bytes(new) };
                write.push(&format!("UPDATE visto.{} SET {column} = ", table.name)).push_value(new)
            }
            None => write.push(&format!("DELETE FROM visto.{}", table.name)),
        };
        for (index, name) in table.key.iter().copied().chain([column]).enumerate() {
            write
                .push(if index == 0 { " WHERE " } else { " AND " })
                .push(name)
                .push(" = ")
                .push_value(self.value(name).clone());
        }
        write
    }
}

impl Store {
    pub async fn begin_move(&self) -> Result<Move> {
        let moved = self.seal_early_credentials().await?;
        let (mut tables, mut total) = (Vec::new(), 0);
        for (name, _, rules) in PLAN.iter().rev().filter(|(_, _, rules)| !rules.is_empty()) {
            let count = Statement::new(format!("SELECT count(*) FROM visto.{name}")).heavy();
            total += self.one(count).await?.next::<i64>()?.unsigned_abs();
            tables.extend(TABLES.iter().find(|table| table.name == *name).map(|table| (table, *rules)));
        }
        Ok(Move { tables, after: None, table: "", done: 0, total, moved, altered: 0 })
    }

    /// Gives the page's requests that are left for the core to move, or nothing once all pages are done.
    pub async fn move_page(&self, walk: &mut Move) -> Result<Option<Vec<RequestId>>> {
        let Some(&(table, rules)) = walk.tables.last() else { return Ok(None) };
        let mut columns = table.key.to_vec();
        columns.extend(rules.iter().flat_map(|rule| rule.place_columns().chain([rule.column()])));
        let keeps_old_fields = rules.iter().any(|rule| matches!(rule, Rule::RecordWithSecret(..)));
        for _ in 0..ROUNDS {
            let (ring, same_keys, now) = (self.secret.ring(), self.same_keys(), self.now().await?);
            let page = read_page(self.driver(), table, &columns.join(", "), walk.after.as_deref()).await?;
            let (mut writes, mut left, mut altered) = (Vec::new(), Vec::new(), 0);
            for values in &page {
                let cells = Cells { columns: &columns, values };
                let fates: Vec<_> =
                    rules.iter().map(|rule| (rule.column(), cells.fate(table, *rule, &ring, now))).collect();
                // A column may have several rules, of which one fits.
                let fails = |column| fates.iter().all(|(of, fate)| *of != column || matches!(fate, Fate::IsAltered));
                altered += u64::from(fates.iter().any(|(column, _)| fails(*column)));
                for (column, fate) in fates {
                    match fate {
                        Fate::Becomes(new) => writes.push(cells.write(table, column, Some(new))),
                        Fate::Ends => writes.push(cells.write(table, column, None)),
                        Fate::ToCore(id) => left.push(id),
                        Fate::Stays | Fate::IsAltered => {}
                    }
                }
            }
            match self.write_page(&same_keys, &writes).await {
                Err(Error::Conflict(_)) => continue,
                written => written?,
            }
            walk.moved += writes.len() as u64;
            // Elsewhere, a row that has changed since it was read is wholly under the new key.
            if keeps_old_fields && !writes.is_empty() {
                continue;
            }
            (walk.table, walk.done, walk.altered) = (table.name, walk.done + page.len() as u64, walk.altered + altered);
            walk.after = page.last().map(|last| last[..table.key.len()].to_vec());
            walk.tables.truncate(walk.tables.len() - usize::from(page.is_empty()));
            return Ok(Some(left));
        }
        Err(Error::Conflict(Conflict::Row))
    }

    async fn write_page(&self, same_keys: &Statement, writes: &[Statement]) -> Result<()> {
        for writes in writes.chunks(ROWS_IN_A_WRITE) {
            self.driver.write(std::iter::once(same_keys).chain(writes).cloned().collect()).await?;
        }
        Ok(())
    }
}
