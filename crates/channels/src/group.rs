//! Turns a burst into a few grouped notices. They have no buttons: the inbox has every request, whole.

use visto_core::{Period, authority::Person, request::State};
use visto_gate::{Gate, PostRecord};

use crate::{
    channel::{Channel, Context, Place},
    fault::Fault,
    notice::{Label, Notice, brief},
    round::Round,
};

/// How long the first notice waits for the rest of its burst.
const GATHER: Period = Period::seconds(5);
const BETWEEN: Period = Period::seconds(20);
/// For one notice.
const MOST_REQUESTS: usize = 2000;
const MOST_TITLES: usize = 10;
const LOADED_AT_ONCE: usize = 32;

pub fn job(channel: &Channel) -> String {
    format!("group:{}", channel.name())
}

/// The backlog counts too, so that a flood, or the end of an outage, does not start with a minute's worth of cards.
pub async fn is_burst(gate: &Gate, channel: &Channel) -> Result<bool, Fault> {
    let most = channel.pace.cards_per_minute.get();
    Ok(gate.cards().load(channel.name(), Period::minutes(1), most.saturating_add(1)).await? > most)
}

pub async fn hold(gate: &Gate, channel: &Channel, untold: &[PostRecord]) -> Result<(), Fault> {
    Ok(gate.cards().hold_for_group(channel.name(), untold, &job(channel), GATHER).await?)
}

/// Sends each recipient one notice. The job stays for as long as there is anything, which spaces the notices out.
pub async fn send(round: &mut Round<'_>) -> Result<Option<Period>, Fault> {
    let (gate, name, mut served) = (&round.context.gate, round.channel.name(), String::new());
    loop {
        let held = gate.cards().held_for_group(name, &served, MOST_REQUESTS).await?;
        let Some(first) = held.first() else { return Ok((!served.is_empty()).then_some(BETWEEN)) };
        let sent = send_one(round, first, &held).await;
        round.defer(sent).await?;
        served = first.recipient.clone();
    }
}

/// `held` is all that waits for the recipient of `first`.
async fn send_one(round: &mut Round<'_>, first: &PostRecord, held: &[PostRecord]) -> Result<(), Fault> {
    let (gate, channel) = (&round.context.gate, round.channel);
    // A person may have lost a grant since these were held for them.
    let reader = if channel.service.places().is_empty() { gate.person(&first.recipient).await? } else { None };
    if let Some(address) = round.address_of(&first.recipient).await?
        && let Some(notice) = draw(round.context, channel, held, reader.as_ref()).await?
    {
        round.take_turn(&first.recipient).await?;
        let key = format!("{} {} {} {} {}", first.request, channel.name(), first.occasion, first.recipient, held.len());
        let posted = channel.service.post(Place { address: &address, beside: None, key: &key }, &notice).await;
        round.accept(&first.recipient, posted).await?;
    }
    Ok(gate.cards().release_from_group(channel.name(), held).await?)
}

/// Nothing, if all of it has been dealt with meanwhile.
async fn draw(
    context: &Context,
    channel: &Channel,
    held: &[PostRecord],
    reader: Option<&Person>,
) -> Result<Option<Notice>, Fault> {
    let (language, mut waiting, mut wrong) = (channel.language, 0_usize, 0_usize);
    let mut notice = Notice::new(language, String::new(), format!("{}/", context.channels.public_url));
    let by_request: Vec<_> = held.chunk_by(|a, b| a.request == b.request).collect();
    for some in by_request.chunks(LOADED_AT_ONCE) {
        let ids: Vec<_> = some.iter().filter_map(|told| Some(told.first()?.request.clone())).collect();
        for request in context.gate.cards().requests(&ids).await?.iter().rev() {
            let occasions = some.iter().copied().flatten().filter(|told| told.request == request.id);
            let standing: Vec<_> = occasions.map(|told| told.occasion).filter(|one| one.stands(request)).collect();
            let may_quote = !standing.iter().all(|occasion| occasion.is_for_admins());
            let may_hear =
                reader.is_none_or(|person| request.may_be_decided_by(person) || (person.admin && !may_quote));
            if !standing.is_empty() && may_hear {
                *(if request.state == State::Pending && may_quote { &mut waiting } else { &mut wrong }) += 1;
                if may_quote && channel.shows(request) && notice.entries.len() < MOST_TITLES {
                    let state = notice.say(&format!("state-{}", request.state));
                    notice.add(Label::Ours(state), brief(&request.sealed().heading(), 100));
                }
            }
        }
    }
    let count = |key: &str, n: usize| (n > 0).then(|| language.say(key, &[("n", n.into())]));
    let leads: Vec<_> = count("group-waiting", waiting).into_iter().chain(count("group-wrong", wrong)).collect();
    let more = count("group-more", waiting + wrong - notice.entries.len()).filter(|_| !notice.entries.is_empty());
    notice.status.extend(more.into_iter().chain([notice.say("group-why")]).map(Into::into).collect::<Vec<_>>());
    Ok((!leads.is_empty()).then(|| Notice { lead: leads.join(" · "), ..notice }))
}
