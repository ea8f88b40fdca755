//! A card offers Approve only once its reader has the files. A service may share them a while after their upload.

use visto_core::{
    Period,
    request::{Request, State},
};

use crate::{
    channel::Place,
    fault::Fault,
    retry::{Upload, now},
    round::Round,
};

/// How long a card waits for its files. Then it is posted without Approve, and gains that when they come.
const CARD_WAITS: Period = Period::seconds(10);
const GIVE_UP_AFTER: Period = Period::minutes(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    Shared,
    /// They should be there in a moment.
    Awaited,
    Missing,
}

impl Round<'_> {
    /// Uploads the revision's files to this place, unless that has been done.
    pub async fn share_files(&mut self, recipient: &str, place: Place<'_>, request: &Request) -> Result<Files, Fault> {
        let (service, files) = (&self.channel.service, &request.sealed().files);
        if files.is_empty() || !service.is_chat() || request.state != State::Pending {
            return Ok(Files::Shared);
        }
        let uploads = &mut self.retry.uploads;
        if uploads.get(recipient).is_none_or(|upload| upload.beside.as_deref() != place.beside) {
            uploads.remove(recipient);
            match service.upload(&self.context.gate, place, files).await {
                Ok(name) => {
                    let beside = place.beside.map(String::from);
                    let upload = name.map(|name| Upload { name, beside, at: now(), is_shared: false });
                    uploads.extend(upload.map(|upload| (recipient.to_owned(), upload)));
                }
                Err(fault @ (Fault::Down(_) | Fault::NoPlace(_) | Fault::Deferred(_) | Fault::Refused(_))) => {
                    self.complain(fault).await;
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(self.look_for_files(recipient).await)
    }

    /// What has become of this job's upload for the recipient. While there is hope, the job looks again later.
    pub async fn look_for_files(&mut self, recipient: &str) -> Files {
        let Some(upload) = self.retry.uploads.get_mut(recipient) else { return Files::Missing };
        let found = if upload.is_shared { Ok(true) } else { self.channel.service.has_shared(&upload.name).await };
        let age = Period(now().0 - upload.at.0);
        let files = match found {
            Ok(true) => {
                upload.is_shared = true;
                return Files::Shared;
            }
            Ok(false) | Err(Fault::Busy(_)) if age < CARD_WAITS => Files::Awaited,
            Ok(false) | Err(Fault::Busy(_)) => Files::Missing,
            Err(fault) => {
                self.complain(fault).await;
                Files::Missing
            }
        };
        if age < GIVE_UP_AFTER {
            self.retry.left.look_in = Some(Period(age.0 / 3).max(Period::seconds(1)));
        }
        files
    }
}
