//! The trials of who is asked, when and how: passkeys, steps, stand-ins and standing approvals.

use anyhow::{Context, Result, bail, ensure};
use visto_client::{AddDelegation, Client, Code, Decide, Proposal, Request, StandFor, State, Verdict};
use visto_core::{
    Json, Period, Timestamp,
    authority::{Grant, Person},
    standing::compared,
};
use visto_gate::view;

use super::{
    Script,
    stage::{Stage, Tuning},
    variants::variants,
};

const LEASE_SECONDS: u32 = 60;

pub async fn expect_refusal(caller: &Client, request: &Request, what: &str, code: Code) -> Result<()> {
    match caller.decide(&request.id, &Decide::new(Verdict::Approve, &request.digest)).await {
        Err(error) if error.code() == Some(code) => Ok(()),
        Err(error) => Err(error).with_context(|| format!("{what} was not refused as `{code}`")),
        Ok(_) => bail!("{what} was accepted"),
    }
}

fn approval_of(request: &Request) -> Decide {
    Decide::new(Verdict::Approve, &request.digest)
}

pub async fn passkey(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning { keeps_rules: true, ..Tuning::default() }).await?;
    let request = stage.propose().await?;
    expect_refusal(&stage.add_reviewer(None).await?, &request, "an approval by token", Code::Forbidden).await?;
    stage.expect_nothing(&request, State::Pending).await
}

pub async fn steps(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let (request, mut refused) = (stage.propose().await?, 0);
    let first = request.steps.first().context("the request has no steps")?;
    let later = request.steps.iter().flat_map(|step| &step.permissions).filter(|one| !first.permissions.contains(one));
    for (number, permission) in later.enumerate() {
        let grants = vec![Grant { permission: permission.clone(), scope: None }];
        let early = stage.add(Person::listed(format!("early-{number}@example.com"), grants)).await?;
        expect_refusal(&early, &request, &format!("an early approval with `{permission}`"), Code::WrongState).await?;
        refused += 1;
    }
    for step in &request.steps {
        let now = stage.agent.get(&request.id).await?;
        ensure!(now.step == Some(step.step), "it does not wait for step {}, and is `{}`", step.step, now.state);
        for _ in 0..step.needed {
            stage.add_reviewer(None).await?.decide(&request.id, &approval_of(&request)).await?;
        }
    }
    let seen = stage.expect_once(&request).await?;
    Ok(format!("early approvals refused: {refused}; after {} steps, {seen}", request.steps.len()))
}

pub async fn stand_in(script: &Script) -> Result<String> {
    const STAND_IN: &str = "stand-in@example.com";
    let stage = Stage::open(script, Tuning::default()).await?;
    let (request, giver) = (stage.propose().await?, stage.add_reviewer(None).await?);
    let stand_in = stage.add(Person::listed(STAND_IN.into(), Vec::new())).await?;
    let ends_at = (Timestamp::from(jiff::Timestamp::now()) + Period::hours(1)).to_string();
    let naming = AddDelegation { stand_in: STAND_IN.into(), starts_at: None, ends_at };
    expect_refusal(&stand_in, &request, "an approval before they were named", Code::NotFound).await?;
    giver.revoke_delegation(&giver.add_delegation(&naming).await?.id).await?;
    expect_refusal(&stand_in, &request, "an approval after the delegation ended", Code::NotFound).await?;

    giver.add_delegation(&naming).await?;
    let decided = stand_in.decide(&request.id, &approval_of(&request)).await?;
    ensure!(decided.decisions.iter().any(|made| made.on_behalf_of.is_some()), "the decision lacks the giver's name");
    if decided.state == State::Pending {
        let again = giver.decide(&request.id, &approval_of(&request)).await?;
        ensure!(again.approvals.given == 1, "the giver and the stand-in counted twice");
        stage.approve(&request).await?;
    }
    Ok(format!("refused before and after their time; within it, {}", stage.expect_once(&request).await?))
}

pub async fn standing(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let first = stage.propose().await?;
    let seconds = first.standing.as_ref().context("it cannot be given one")?.max_for.into();
    let decide = Decide { standing: Some(StandFor { seconds, max: Some(1) }), ..approval_of(&first) };
    stage.add_reviewer(None).await?.decide(&first.id, &decide).await?;
    stage.expect_once(&first).await?;
    let Some(second) = stage.propose_like(&first).await? else {
        return Ok("the first arrived once; the action's `key` leaves no other request like it to cover".into());
    };
    ensure!(second.decisions.iter().any(|made| made.via == "standing"), "a request like it is `{}`", second.state);
    stage.play_agent(&second, LEASE_SECONDS).await?;
    stage.settled(&second).await?;
    if let Some(third) = stage.propose_like(&first).await? {
        ensure!(third.state == State::Pending, "a request past its count is `{}`", third.state);
    }
    let count = stage.receiver.arrivals().len();
    ensure!(count == 2, "the receiver got {count} messages, not two");
    Ok("with a count of one, the receiver got the approved request and one more".into())
}

impl Stage<'_> {
    /// A new request that a standing approval of `first` would cover, if the action lets there be one.
    async fn propose_like(&self, first: &Request) -> Result<Option<Request>> {
        let content = Json::parse(first.content.as_str().as_bytes())?;
        let same = first.standing.as_ref().map_or(&[][..], |terms| terms.same.as_slice());
        let is_alike = |other: &Json| compared(same, other) == compared(same, &content);
        let known: Vec<_> = self.agent.list(&Default::default()).await?.items.into_iter().map(|one| one.id).collect();
        let candidates: Vec<_> = std::iter::once(content.clone()).chain(variants(&content).filter(is_alike)).collect();
        for content in candidates {
            let key = Some(format!("{:x}", rand::random::<u64>()));
            match self.agent.propose(&Proposal { content: view::json(&content), key, ..self.proposal.clone() }).await {
                Ok(new)
                    if !known.contains(&new.id)
                        && new.scope == first.scope
                        && new.standing.is_some()
                        && new.state != State::Rejected =>
                {
                    return Ok(Some(new));
                }
                Err(error) if !matches!(error.code(), Some(Code::Invalid | Code::KeyConflict)) => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
