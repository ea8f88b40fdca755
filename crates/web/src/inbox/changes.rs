//! What a revision changed, for a person who may know an earlier one.

use visto_channels::card::{Card, Difference, Patience};
use visto_core::{
    Refusal,
    authority::Person,
    request::{Decision, Request, Verdict},
};
use visto_gate::{Gate, capacity};

/// Comparing revisions that are larger than this may take more than a moment.
const QUICKLY_COMPARED_BYTES: usize = 6 << 10;

pub async fn brace_to_compare(request: &Request) {
    if request.revision.bytes().len() > QUICKLY_COMPARED_BYTES {
        capacity::strain().await;
    }
}

pub fn name_of(decision: &Decision) -> &str {
    decision.by.name()
}

/// How the current revision differs from the last one that this person saw.
pub struct Changes<'a> {
    pub since: u32,
    pub was_seen: bool,
    pub asked: Vec<&'a Decision>,
    pub differences: Vec<Difference>,
    /// The size of the earlier revision, all of which may be shown.
    pub bytes: usize,
}

pub async fn changes<'a>(
    gate: &Gate,
    person: &Person,
    request: &'a Request,
    since: Option<u32>,
    patience: &mut Patience,
) -> Result<Option<Changes<'a>>, Refusal> {
    let current = request.sealed().revision;
    if current < 2 {
        return Ok(None);
    }
    let decided = request.decisions.iter().filter(|decision| decision.by.is(person)).map(|decision| decision.revision);
    let sighted = gate.viewed_revisions(request, person).await?;
    let is_earlier = |revision: &u32| (1..current).contains(revision);
    let seen = since.filter(is_earlier).or(decided.chain(sighted).filter(is_earlier).max());
    let since = seen.unwrap_or(current - 1);
    let Some(earlier) = gate.revision(request, since).await? else { return Ok(None) };
    brace_to_compare(request).await;
    let asked_for = |decision: &&Decision| {
        decision.verdict == Verdict::RequestChanges && (since..current).contains(&decision.revision)
    };
    Ok(Some(Changes {
        since,
        was_seen: seen.is_some(),
        bytes: earlier.bytes().len(),
        asked: request.decisions.iter().filter(asked_for).collect(),
        differences: Card::new(request.sealed()).changes_since(&Card::new(earlier.sealed()), patience),
    }))
}
