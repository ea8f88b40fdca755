//! Where each card was posted, and how the channels are doing. No row holds anything that an agent or a person wrote.

use visto_core::{
    Period, Timestamp,
    cards::{Occasion, POST_JOB},
    change::{Lane, Lease},
    id::RequestId,
};

use crate::{
    Error, Result, Store,
    driver::{Row, Statement},
};

/// The message that one recipient got on one occasion.
#[derive(Debug, Clone, PartialEq)]
pub struct PostRecord {
    pub request: RequestId,
    pub occasion: Occasion,
    pub recipient: String,
    /// The service's name for it. Absent while it waits for a grouped notice, and empty if there is none to follow.
    pub message: Option<String>,
    /// How much of the revision it shows.
    pub extent: String,
    /// Names what the card shows now.
    pub card_state: String,
}

/// A channel that is paused or failing, on one of its two sides: posting, or listening.
#[derive(Debug, Clone, PartialEq)]
pub struct Trouble {
    pub channel: String,
    pub side: String,
    pub since: Timestamp,
    pub failures: u32,
    /// Negative once the pause is over.
    pub paused_for: Period,
    /// Absent if the service only asked for a pause.
    pub error: Option<String>,
}

fn post(mut row: Row) -> Result<PostRecord> {
    let (request, occasion) = (row.next()?, Occasion::parse(&row.next::<String>()?));
    let occasion = occasion.ok_or_else(|| Error::Corrupt("a stored card was altered".into()))?;
    Ok(PostRecord {
        request,
        occasion,
        recipient: row.next()?,
        message: row.next()?,
        extent: row.next()?,
        card_state: row.next()?,
    })
}

fn put_post(channel: &str, post: &PostRecord) -> Statement {
    let sql = "INSERT INTO visto.cards (request, channel, occasion, recipient, message, extent, face, at)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, visto.now_ms())
        ON CONFLICT (request, channel, occasion, recipient) DO UPDATE SET message = ?5, extent = ?6, face = ?7";
    let key = Statement::new(sql).bind(&post.request).bind(channel).bind(post.occasion.to_string());
    key.bind(&*post.recipient).bind(post.message.clone()).bind(&*post.extent).bind(&*post.card_state)
}

/// A job of a whole channel belongs to no request.
fn channel_job(sql: &'static str, job: &str, lane: &Lane) -> Statement {
    Statement::new(sql).bind(job).bind(&RequestId::new(0)).bind(lane.to_string())
}

impl Store {
    pub async fn posts(&self, request: &RequestId, channel: &str) -> Result<Vec<PostRecord>> {
        let sql = "SELECT request, occasion, recipient, message, extent, face FROM visto.cards
            WHERE request = ?1 AND channel = ?2 ORDER BY at";
        self.all(Statement::new(sql).bind(request).bind(channel), post).await
    }

    pub async fn save_post(&self, channel: &str, post: &PostRecord) -> Result<()> {
        self.write(vec![put_post(channel, post)]).await
    }

    /// Saves what is to go into a grouped notice, and sees to it that `job` runs afterwards: in `wait` if it is new.
    pub async fn hold_for_group(&self, channel: &str, held: &[PostRecord], job: &str, wait: Period) -> Result<()> {
        // A worker that has the job may have looked already. Without its lease it cannot end the job.
        let sql =
            "INSERT INTO visto.jobs (id, request, lane, due_at, attempts) VALUES (?1, ?2, ?3, visto.now_ms() + ?4, 0)
            ON CONFLICT (id) DO UPDATE SET lease = NULL";
        let job = channel_job(sql, job, &Lane::Cards(channel.into())).bind(wait.0);
        self.write(held.iter().map(|post| put_post(channel, post)).chain([job]).collect()).await
    }

    /// Up to `most` of what waits for the grouped notice of the next recipient `after` this one, oldest request first.
    pub async fn held_for_group(&self, channel: &str, after: &str, most: usize) -> Result<Vec<PostRecord>> {
        let sql = "SELECT request, occasion, recipient, message, extent, face FROM visto.cards
            WHERE channel = ?1 AND message IS NULL
                AND recipient = (SELECT min(recipient) FROM visto.cards
                    WHERE channel = ?1 AND message IS NULL AND recipient > ?3)
            ORDER BY request LIMIT ?2";
        self.all(Statement::new(sql).bind(channel).bind(most).bind(after), post).await
    }

    /// Marks what [`Self::held_for_group`] gave as posted.
    pub async fn release_from_group(&self, channel: &str, held: &[PostRecord]) -> Result<()> {
        let Some(first) = held.first() else { return Ok(()) };
        let sql = "UPDATE visto.cards SET message = '' WHERE channel = ?1 AND recipient = ?2 AND message IS NULL
            AND request || occasion IN ";
        let mut release = Statement::new(sql).bind(channel).bind(&*first.recipient);
        release.push_list(held.iter().map(|post| format!("{}{}", post.request, post.occasion)));
        self.write(vec![release]).await
    }

    /// How many occasions the channel has had lately or has waiting. Each of the two is counted up to `most`.
    pub async fn channel_load(&self, channel: &str, lately: Period, most: u32) -> Result<u32> {
        let sql = "SELECT (SELECT count(*) FROM (SELECT DISTINCT request, occasion FROM visto.cards
                    WHERE channel = ?1 AND at > (SELECT visto.now_ms()) - ?2 LIMIT ?3) past)
                + (SELECT count(*) FROM (SELECT 1 FROM visto.jobs WHERE lane = ?4 AND id LIKE ?5 LIMIT ?3) waiting)";
        let count = Statement::new(sql).bind(channel).bind(lately.0).bind(most);
        self.one(count.bind(Lane::Cards(channel.into()).to_string()).bind(format!("{POST_JOB}%"))).await?.next()
    }

    /// Those of the named channels.
    pub async fn troubles(&self, channels: &[&str]) -> Result<Vec<Trouble>> {
        if channels.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT channel, side, since, failures, paused_until - visto.now_ms(), error FROM visto.troubles
            WHERE channel IN ";
        let mut query = Statement::new(sql);
        query.push_list(channels.iter().copied()).push(" ORDER BY channel, side");
        let trouble = |mut row: Row| {
            let (channel, side, since, failures) = (row.next()?, row.next()?, row.next()?, row.next()?);
            Ok(Trouble { channel, side, since, failures, paused_for: Period(row.next()?), error: row.next()? })
        };
        self.all(query, trouble).await
    }

    /// Counts a failure if there is an `error`, and holds the channel's jobs back for `pause`, on every node.
    pub async fn note_trouble(&self, channel: &str, side: &str, error: Option<&str>, pause: Period) -> Result<()> {
        let sql = "INSERT INTO visto.troubles AS t (channel, side, since, failures, paused_until, error)
            VALUES (?1, ?2, visto.now_ms(), ?3, visto.now_ms() + ?4, ?5)
            ON CONFLICT (channel, side) DO UPDATE SET failures = t.failures + ?3, error = coalesce(?5, t.error),
                paused_until = CASE WHEN t.paused_until > excluded.paused_until THEN t.paused_until ELSE excluded.paused_until END";
        let note = Statement::new(sql).bind(channel).bind(side).bind(u32::from(error.is_some()));
        let sql = "UPDATE visto.jobs SET due_at = visto.now_ms() + ?2
            WHERE lane = ?1 AND lease IS NULL AND due_at < (SELECT visto.now_ms()) + ?2";
        let hold_back = Statement::new(sql).bind(Lane::Cards(channel.into()).to_string()).bind(pause.0);
        let hold_back = (pause > Period::ZERO).then_some(hold_back);
        self.write([note.bind(pause.0).bind(error)].into_iter().chain(hold_back).collect()).await
    }

    /// A pause that another node has just begun is left to run.
    pub async fn end_trouble(&self, channel: &str, side: &str) -> Result<()> {
        let sql =
            "DELETE FROM visto.troubles WHERE channel = ?1 AND side = ?2 AND paused_until <= (SELECT visto.now_ms())";
        self.write(vec![Statement::new(sql).bind(channel).bind(side)]).await
    }

    /// Adds a job of a whole channel, unless it is there.
    pub async fn keep_job(&self, job: &str, lane: &Lane) -> Result<()> {
        let sql = "INSERT INTO visto.jobs (id, request, lane, due_at, attempts) VALUES (?1, ?2, ?3, visto.now_ms(), 0)
            ON CONFLICT DO NOTHING";
        self.write(vec![channel_job(sql, job, lane)]).await
    }

    /// Adds a job to the end of a queue, unless it is there.
    pub async fn queue_job(
        &self,
        job: &str,
        request: &RequestId,
        lane: &Lane,
        queue: &str,
        payload: Vec<u8>,
    ) -> Result<()> {
        let sql = "INSERT INTO visto.jobs (id, request, lane, queue, payload, due_at, attempts)
            VALUES (?1, ?2, ?3, ?4, ?5, visto.now_ms(), 0) ON CONFLICT DO NOTHING";
        self.write(vec![Statement::new(sql).bind(job).bind(request).bind(lane.to_string()).bind(queue).bind(payload)])
            .await
    }

    /// Adds a job that is in no queue and falls due after `wait`, unless it is there.
    pub async fn schedule_job(
        &self,
        job: &str,
        request: &RequestId,
        lane: &Lane,
        wait: Period,
        payload: Vec<u8>,
    ) -> Result<()> {
        let sql = "INSERT INTO visto.jobs (id, request, lane, payload, due_at, attempts)
            VALUES (?1, ?2, ?3, ?4, visto.now_ms() + ?5, 0) ON CONFLICT DO NOTHING";
        let job = Statement::new(sql).bind(job).bind(request).bind(lane.to_string());
        self.write(vec![job.bind(payload).bind(wait.0)]).await
    }

    /// Gives up the lease. The job is due again after `again_in`, or else it is over.
    pub async fn release_if_leased(&self, lease: &Lease, again_in: Option<Period>) -> Result<()> {
        let on_job = |sql| Statement::new(sql).bind(&*lease.job).bind(lease.token.as_str());
        let release = match again_in {
            Some(wait) => {
                on_job("UPDATE visto.jobs SET due_at = visto.now_ms() + ?3, lease = NULL WHERE id = ?1 AND lease = ?2")
                    .bind(wait.0)
            }
            None => on_job("DELETE FROM visto.jobs WHERE id = ?1 AND lease = ?2"),
        };
        self.write(vec![release]).await
    }
}
