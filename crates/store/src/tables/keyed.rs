//! Reads keyed records. A record's hash shows that the gate wrote it, but not where. So each one is also held to the
//! columns of the row that it is read from, and one that was copied from another row is not believed.

use serde::de::DeserializeOwned;
use visto_core::secret::Vintage;

use crate::{
    Error, Result, Store,
    driver::{Row, Statement},
};

pub(crate) trait Keyed: DeserializeOwned {
    /// Of its hash.
    const PURPOSE: &str;
    const TABLE: &str;
    /// Those that the record must agree with. The first names the row in a report.
    const COLUMNS: &[&str];
    /// Whether it lets someone in. Under a leaked key it is then not believed, even before the rotation has ended.
    const IS_CREDENTIAL: bool = false;

    /// What it says that [`Self::COLUMNS`] hold.
    fn columns(&self) -> Vec<&str>;
}

impl Store {
    /// Takes [`Keyed::COLUMNS`] and then the record from the row. Gives nothing where an outer join found none.
    pub(crate) fn keyed_if_any<T: Keyed>(&self, row: &mut Row) -> Result<Option<T>> {
        // All are taken before any is judged, so that the rest of the row can still be read.
        let columns: Vec<_> = T::COLUMNS.iter().map(|_| row.next::<Option<String>>().ok().flatten()).collect();
        let Some(record) = row.next::<Option<Vec<u8>>>().unwrap_or(Some(Vec::new())) else { return Ok(None) };
        let belongs = |value: &T| value.columns().into_iter().map(Some).eq(columns.iter().map(Option::as_deref));
        let read = self.secret.read_with_vintage(T::PURPOSE, &record);
        let read = read.filter(|(_, vintage)| !(T::IS_CREDENTIAL && *vintage == Vintage::Leaked));
        read.map(|(value, _)| value).filter(belongs).map(Some).ok_or_else(|| {
            let name = columns.first().cloned().flatten().unwrap_or_default();
            Error::Corrupt(format!("the stored {} {name} was altered, or copied from another row", T::PURPOSE))
        })
    }

    pub(crate) fn keyed<T: Keyed>(&self, row: &mut Row) -> Result<T> {
        self.keyed_if_any(row)?.ok_or_else(|| Error::Corrupt(format!("a stored {} has no record", T::PURPOSE)))
    }

    /// The first row of a query for the columns and the record.
    pub(crate) async fn first_keyed<T: Keyed>(&self, statement: Statement) -> Result<Option<T>> {
        self.first(statement).await?.map(|mut row| self.keyed(&mut row)).transpose()
    }
}

/// A pattern for `LIKE` that every record with this text in it matches. A few others do too.
pub(crate) fn containing(text: &str) -> Vec<u8> {
    // The databases differ on escapes, and on how wide a character is.
    let plain = text.split(|c: char| !c.is_ascii_graphic() || "\\%".contains(c)).filter(|part| !part.is_empty());
    format!("%{}%", plain.take(8).map(|part| &part[..part.len().min(1000)]).collect::<Vec<_>>().join("%")).into()
}

/// For lists, which one altered row must not take down.
pub(crate) fn if_intact<T>(read: Result<T>) -> Option<T> {
    read.inspect_err(|error| tracing::error!(%error)).ok()
}
