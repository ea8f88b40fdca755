//! Turns rows into requests. A small one comes with its query. A large one is read only once there is room for it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use visto_core::{Timestamp, id::RequestId, request::Request, revision::Revision, weight};

use super::pauses::pause_edition;
use crate::{
    Error, Result, Store,
    capacity::{self, Held},
    driver::{Row, Statement},
    key_was_replaced,
};

/// The stored bytes, what they say, and an answer that is made of that.
const COPIES: usize = 5;
/// A shorter text is not worth weighing.
const WEIGHED_BYTES: usize = 8 << 10;

/// Selects the columns that [`Store::request_from`] reads, after `$lead`, from the requests `r` that `$rest` picks.
macro_rules! select_requests {
    ($lead:literal, $rest:literal) => {
        select_requests!($lead, $rest, "length(r.record) <= 131072", "r.size <= 32768")
    };
    ($lead:literal, $rest:literal, $has_record:literal, $has_revision:literal) => {
        concat!(
            "SELECT ",
            $lead,
            " (SELECT value FROM visto.settings WHERE name = 'tenants'), r.id, r.size, CASE WHEN ",
            $has_record,
            " THEN r.record END, CASE WHEN ",
            $has_revision,
            " THEN (SELECT v.sealed FROM visto.revisions v WHERE v.request = r.id AND v.number = r.revision) END,
              (SELECT a.removed_at FROM visto.agents a WHERE a.id = r.agent), ",
            pause_edition!(),
            " FROM ",
            $rest
        )
    };
}
pub(super) use select_requests;

pub(super) fn altered(id: &RequestId) -> Error {
    Error::Corrupt(format!("the stored request {id} does not match its hashes"))
}

struct Stored {
    id: RequestId,
    size: usize,
    record: Option<Vec<u8>>,
    sealed: Option<Vec<u8>>,
    agent_removed: bool,
    pause_edition: String,
}

impl Stored {
    fn is_whole(&self) -> bool {
        self.record.is_some() && self.sealed.is_some()
    }
}

/// What was taken before some texts were read, and what was taken before they were parsed.
#[derive(Default)]
pub(super) struct Room(Held, Held);

impl Room {
    async fn for_reading(bytes: usize) -> Result<Self> {
        Ok(Self(capacity::take(bytes * COPIES).await?, Held::default()))
    }

    async fn and_for_parsing(self, texts: &[&[u8]]) -> Result<Self> {
        let bytes: usize = texts.iter().map(|text| text.len()).sum();
        if bytes <= WEIGHED_BYTES {
            return Ok(self);
        }
        let structure: usize = texts.iter().map(|text| weight::of_structure(text)).sum();
        let more = capacity::take(structure + if self.0.is_empty() { bytes * COPIES } else { 0 }).await?;
        Ok(Self(self.0, more))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty() && self.1.is_empty()
    }

    pub fn give_to(self, revision: &mut Revision) {
        if !self.is_empty() {
            revision.occupy(self);
        }
    }
}

impl Store {
    /// If the request has to be read again, `now` becomes the time of that.
    pub(super) async fn request_from(&self, row: Row, now: &mut Timestamp) -> Result<Option<Request>> {
        match self.stored(row)? {
            Some(stored) => self.request_of(stored, now).await,
            None => Ok(None),
        }
    }

    async fn request_of(&self, stored: Stored, now: &mut Timestamp) -> Result<Option<Request>> {
        let (id, size) = (stored.id.clone(), stored.size);
        if stored.is_whole() {
            match self.restore(stored, Room::default()).await {
                // Its key may have been retired since the row was read. Only a second reading tells.
                Err(Error::Corrupt(_)) => {}
                restored => return restored.map(Some),
            }
        }
        self.read_alone(&id, size, now).await
    }

    pub(super) async fn outline_from(&self, row: Row) -> Result<Option<Request>> {
        let Some(stored) = self.stored(row)? else { return Ok(None) };
        if stored.is_whole() {
            return Ok(self.request_of(stored, &mut Timestamp::default()).await?.map(Request::outlined));
        }
        let pauses = self.pauses_since(&stored.pause_edition).await?;
        let request = stored.record.as_ref().and_then(|record| Request::from_record(record, &self.secret));
        if let Some(request) = request.filter(|request| request.id == stored.id && request.outline.is_some()) {
            return Ok(Some(Request { agent_removed: stored.agent_removed, pauses, ..request.outlined() }));
        }
        Ok(self.read_alone(&stored.id, stored.size, &mut Timestamp::default()).await?.map(Request::outlined))
    }

    /// All of it is read again, since room may have been long in coming.
    fn read_alone<'a>(
        &'a self,
        id: &'a RequestId,
        size: usize,
        now: &'a mut Timestamp,
    ) -> BoxFuture<'a, Result<Option<Request>>> {
        Box::pin(async move {
            let room = Room::for_reading(size).await?;
            let retired = self.secret.ring().retired();
            let sql = select_requests!("visto.now_ms(),", "visto.requests r WHERE r.id = ?1", "1 = 1", "1 = 1");
            let Some(mut row) = self.first(Statement::new(sql).bind(id).bulky()).await? else { return Ok(None) };
            *now = row.next()?;
            let Some(stored) = self.stored(row)? else { return Ok(None) };
            self.restore(stored, room).await.map(Some).map_err(|error| match error {
                Error::Corrupt(_) if self.secret.ring().retired() != retired => key_was_replaced(),
                error => error,
            })
        })
    }

    fn stored(&self, mut row: Row) -> Result<Option<Stored>> {
        self.tenant_stamps.note(row.next()?);
        let Some(id) = row.next::<Option<RequestId>>()? else { return Ok(None) };
        // No hash covers the size, and nothing but the budget goes by it.
        let size = row.next::<u32>().unwrap_or(0) as usize;
        let (record, sealed) = (row.next().map_err(|_| altered(&id))?, row.next().map_err(|_| altered(&id))?);
        let agent_removed = row.next::<Option<Timestamp>>()?.is_some();
        Ok(Some(Stored { id, size, record, sealed, agent_removed, pause_edition: row.next()? }))
    }

    async fn restore(&self, stored: Stored, room: Room) -> Result<Request> {
        let (record, sealed) = stored.record.zip(stored.sealed).ok_or_else(|| altered(&stored.id))?;
        let room = room.and_for_parsing(&[&record, &sealed]).await?;
        // This comes before the record is checked, since a new edition may bring new keys.
        let pauses = self.pauses_since(&stored.pause_edition).await?;
        // Room is held by the revision, which therefore cannot be a shared one.
        let request = match self.recent.with_bytes(&stored.id, &sealed).filter(|_| room.is_empty()) {
            Some(revision) => Request::restore_with(&record, revision, &self.secret),
            None => Request::restore(&record, sealed, &self.secret),
        };
        let mut request = request.filter(|request| request.id == stored.id).ok_or_else(|| altered(&stored.id))?;
        if let Some(revision) = Arc::get_mut(&mut request.revision) {
            room.give_to(revision);
        }
        (request.agent_removed, request.pauses) = (stored.agent_removed, pauses);
        Ok(request)
    }

    /// The bytes of one revision, with room for opening them.
    pub(super) async fn sealed_bytes(&self, id: &RequestId, number: u32) -> Result<(Vec<u8>, Room)> {
        let sql = "SELECT length(sealed), CASE WHEN length(sealed) <= 32768 THEN sealed END
            FROM visto.revisions WHERE request = ?1 AND number = ?2";
        let mut row = self.one(Statement::new(sql).bind(id).bind(number)).await?;
        let (bytes, room): (Vec<u8>, _) = match (row.next::<u32>()?, row.next()?) {
            (_, Some(bytes)) => (bytes, Room::default()),
            (length, None) => {
                let room = Room::for_reading(length as usize).await?;
                let sql = "SELECT sealed FROM visto.revisions WHERE request = ?1 AND number = ?2";
                (self.one(Statement::new(sql).bind(id).bind(number).bulky()).await?.next()?, room)
            }
        };
        let room = room.and_for_parsing(&[&bytes]).await?;
        Ok((bytes, room))
    }
}
