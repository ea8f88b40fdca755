//! Posts one message to one recipient, as whole as the service will take it.

use visto_core::{Code, Period, cards::CardState};
use visto_gate::PostRecord;

use crate::{
    channel::{Place, thread_text},
    draw::Extent,
    fault::Fault,
    files::Files,
    notice::Notice,
    round::Round,
};

impl Round<'_> {
    /// Posts one message, beside the recipient's `card` or in the request's thread if it can.
    pub async fn tell(&mut self, told: PostRecord, address: &str, card: Option<String>) -> Result<(), Fault> {
        let (context, channel, gate) = (self.context, self.channel, &*self.context.gate);
        let (occasion, service) = (told.occasion, &*channel.service);
        // Waiting for files costs no turn.
        if self.look_for_files(&told.recipient).await == Files::Awaited {
            self.retry.left.has_post = true;
            return Ok(());
        }
        self.take_turn(&told.recipient).await?;
        let request = gate.current(&told.request).await?.request;
        if !self.is_wanted(occasion, &request) {
            return Ok(());
        }
        let draw = |extent| match occasion.is_card() {
            true => Notice::card(context, channel, &request, occasion, Some(request.sealed()), extent),
            false => Notice::nudge(context, channel, &request, occasion),
        };
        let thread = request.cards.thread.as_ref().and_then(|thread| service.thread_start(&thread_text(thread)?));
        let beside = self.retry.uploads.get(&told.recipient).map_or(card.or(thread), |upload| upload.beside.clone());
        let key = format!("{} {} {occasion} {}", request.id, channel.name(), told.recipient);
        let mut place = Place { address, beside: beside.as_deref(), key: &key };
        let mut is_whole = occasion.is_card() && channel.shows(&request) && service.fits(&draw(Extent::Whole));
        let (extent, posted) = loop {
            let extent = match () {
                () if !channel.shows(&request) => Extent::Link,
                () if !is_whole => Extent::Title,
                () => match self.share_files(&told.recipient, place, &request).await? {
                    Files::Shared => Extent::Whole,
                    Files::Missing => Extent::WithoutFiles,
                    Files::Awaited => {
                        self.retry.left.has_post = true;
                        return Ok(());
                    }
                },
            };
            match service.post(place, &draw(extent)).await {
                Err(Fault::NoPlace(_)) if place.beside.is_some() => place.beside = None,
                Err(fault) if self.calls_for_fallback(&fault) && place.beside.is_some() => place.beside = None,
                Err(fault) if self.calls_for_fallback(&fault) && is_whole => is_whole = false,
                posted => break (extent, posted),
            }
        };
        let message = self.accept(&told.recipient, posted).await?.filter(|_| service.is_chat()).or(Some(String::new()));
        let is_cut = matches!(extent, Extent::Whole | Extent::WithoutFiles)
            && message.as_deref().is_some_and(|message| service.was_cut(message));
        let is_outdated = is_cut || (service.drops_repeats() && request.version != occasion.version);
        let told = PostRecord {
            message,
            extent: if is_cut { Extent::Title } else { extent }.to_string(),
            card_state: if is_outdated { String::new() } else { CardState::of(&request).name_for(occasion.revision) },
            ..told
        };
        // Only this worker knows of the message, and without the row it would be posted again.
        loop {
            match gate.cards().save_post(channel.name(), &told).await {
                Err(refusal)
                    if refusal.code == Code::Unavailable && context.rest(Period::seconds(1).to_duration()).await => {}
                saved => break saved?,
            }
        }
        if is_outdated { self.follow(&told).await } else { Ok(()) }
    }
}
