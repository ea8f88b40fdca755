//! What channels keep: where they posted, how they are doing, and their jobs. None of it changes a request.

use visto_core::{
    Code, Period, Refusal,
    cards::queue,
    change::{Lane, Lease},
    id::{RequestId, TenantId},
    request::Request,
    revision::FileInfo,
    tenant::qualified,
};
use visto_store::{Error, PostRecord, Store, Trouble};

use crate::gate::Gate;

/// For stored data that cannot be believed. The request's own jobs are not set aside, since its send may be sound.
const ASIDE: Period = Period::hours(1);

/// When a card's or a reminder's job that met this refusal is to run again, if at all.
pub fn pause_after(code: Code) -> Option<Period> {
    match code {
        Code::Unavailable => Some(Period::seconds(1)),
        Code::Corrupt => Some(ASIDE),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct CardStore<'a>(&'a Store);

impl Gate {
    pub fn cards(&self) -> CardStore<'_> {
        CardStore(&self.store)
    }
}

impl CardStore<'_> {
    /// Newest first, as they are stored, and [outlined](Request::outlined).
    pub async fn requests(self, ids: &[RequestId]) -> Result<Vec<Request>, Refusal> {
        Ok(self.0.outlines(ids).await?)
    }

    pub async fn file_content(self, file: &FileInfo) -> Result<Vec<u8>, Refusal> {
        crate::files::read(self.0, file).await
    }

    pub async fn posts(self, request: &RequestId, channel: &str) -> Result<Vec<PostRecord>, Refusal> {
        Ok(self.0.posts(request, channel).await?)
    }

    pub async fn save_post(self, channel: &str, post: &PostRecord) -> Result<(), Refusal> {
        Ok(self.0.save_post(channel, post).await?)
    }

    /// How many messages the channel has posted `lately` or has yet to post, counting no further than `most`.
    pub async fn load(self, channel: &str, lately: Period, most: u32) -> Result<u32, Refusal> {
        Ok(self.0.channel_load(channel, lately, most).await?)
    }

    /// Keeps these for a grouped notice, which `job` sends after `wait`.
    pub async fn hold_for_group(
        self,
        channel: &str,
        held: &[PostRecord],
        job: &str,
        wait: Period,
    ) -> Result<(), Refusal> {
        // One write must stay within the databases' limits, however many people there are.
        for some in held.chunks(100) {
            self.0.hold_for_group(channel, some, job, wait).await?;
        }
        Ok(())
    }

    pub async fn held_for_group(self, channel: &str, after: &str, most: usize) -> Result<Vec<PostRecord>, Refusal> {
        Ok(self.0.held_for_group(channel, after, most).await?)
    }

    pub async fn release_from_group(self, channel: &str, held: &[PostRecord]) -> Result<(), Refusal> {
        Ok(self.0.release_from_group(channel, held).await?)
    }

    pub async fn troubles(self, channels: &[&str]) -> Result<Vec<Trouble>, Refusal> {
        Ok(self.0.troubles(channels).await?)
    }

    pub async fn note_trouble(self, channel: &str, side: &str, error: Option<&str>, pause: Period) {
        let _ = self.0.note_trouble(channel, side, error, pause).await.inspect_err(Error::log);
    }

    pub async fn end_trouble(self, channel: &str, side: &str) {
        let _ = self.0.end_trouble(channel, side).await.inspect_err(Error::log);
    }

    /// Adds a job behind the others that this channel has for the request.
    pub async fn queue_job(
        self,
        job: &str,
        request: &RequestId,
        channel: &str,
        payload: Vec<u8>,
    ) -> Result<(), Refusal> {
        Ok(self.0.queue_job(job, request, &Lane::Cards(channel.into()), &queue(request, channel), payload).await?)
    }

    /// Adds a job that falls due after `wait`, and that no other waits for.
    pub async fn schedule_job(
        self,
        job: &str,
        request: &RequestId,
        channel: &str,
        wait: Period,
        payload: Vec<u8>,
    ) -> Result<(), Refusal> {
        Ok(self.0.schedule_job(job, request, &Lane::Cards(channel.into()), wait, payload).await?)
    }

    /// Adds the channel's job of polling, unless it is there.
    pub async fn keep_poll_job(self, channel: &str) -> Result<(), Refusal> {
        let lane = Lane::Poll(channel.into());
        Ok(self.0.keep_job(&lane.to_string(), &lane).await?)
    }

    /// Has the tenant's channels listen for `period` at the least, and for as long as any card has buttons.
    pub async fn keep_listening(self, tenant: &TenantId, period: Period) -> Result<(), Refusal> {
        Ok(self.0.keep_listening(&Lane::Poll(qualified("", Some(tenant))), period).await?)
    }

    /// Ends the job of listening, unless a press may still come on one of these channels. Gives whether one may.
    pub async fn goes_on_listening(self, lease: &Lease, channels: &[&str]) -> Result<bool, Refusal> {
        let goes_on = self.0.expects_presses(&lease.job, channels).await?;
        if !goes_on {
            self.0.stop_listening(lease).await?;
        }
        Ok(goes_on)
    }

    /// Ends a job, or makes it due again, if this lease still holds it.
    pub async fn release(self, lease: &Lease, again_in: Option<Period>) {
        let _ = self.0.release_if_leased(lease, again_in).await.inspect_err(Error::log);
    }
}
