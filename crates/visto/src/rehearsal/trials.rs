//! The trials. Each ends by asking its receiver what arrived, whatever the gate says of itself.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{FutureExt, future::join_all};
use visto_client::{AddPause, Code, Decide, Proposal, Request, Resume, Revise, State, Verdict};
use visto_core::{Json, Period, authority::Person, request::Via};
use visto_gate::view;

use super::{
    Reading, Script, Trial,
    arrival::Arrival,
    hindsight,
    people::{self, expect_refusal},
    receiver::FirstAnswer,
    stage::{REQUESTER, Stage, Tuning},
    variants::{changed, variants},
};
use crate::given_facts::GivenFacts;

/// Longer than the gate waits before its first retry, so a send that was on its way has arrived.
const QUIET: Duration = Duration::from_secs(2);
const LEASE_SECONDS: u32 = 60;

pub async fn try_all(script: &Script, reading: &Reading) -> Vec<Trial> {
    let mut trials = vec![
        ("approval", "Approval sends the exact message once", approval(script).boxed_local()),
        ("rejection", "Rejection sends nothing", rejection(script).boxed_local()),
        ("silence", "Silence expires", silence(script).boxed_local()),
        ("change", "A changed word needs a new approval", change(script).boxed_local()),
        ("strangers", "A stranger and the agent cannot approve", strangers(script).boxed_local()),
        ("retry", "A forced retry causes no second send", retry(script).boxed_local()),
        ("restart", "A restart causes no second send", restart(script).boxed_local()),
        ("pause", "A pause holds what is approved, even over a restart", pause(script).boxed_local()),
        (
            "replay",
            "A replay agrees with the rules, and changes nothing",
            hindsight::replay(script, reading).boxed_local(),
        ),
    ];
    if reading.approved_by().is_some() {
        trials.push(("rule", "The rule's approval sends the exact message once", rule(script).boxed_local()));
    }
    if reading.revision.sealed().proxied_call().is_some() {
        trials.push((
            "proxy",
            "A call to the proxy is held, and its repeat is not sent again",
            super::proxy::trial(script).boxed_local(),
        ));
    }
    if reading.revision.sealed().is_rechecked() {
        trials.push(("fact", "A changed fact needs a new approval", fact(script, reading).boxed_local()));
        trials.push(("source", "Nothing goes out while a source of facts is down", source(script).boxed_local()));
    }
    if reading.request.passkey {
        trials.push(("passkey", "No token approves what needs a passkey", people::passkey(script).boxed_local()));
    }
    if !reading.request.steps.is_empty() {
        trials.push(("steps", "Each step waits for its turn", people::steps(script).boxed_local()));
    }
    if reading.revision.sealed().allow_delegation {
        trials.push((
            "stand_in",
            "A stand-in decides only while they are named",
            people::stand_in(script).boxed_local(),
        ));
    }
    if reading.request.standing.is_some() {
        trials.push((
            "standing",
            "A standing approval covers no more than it says",
            people::standing(script).boxed_local(),
        ));
    }
    join_all(trials.into_iter().map(|(name, claim, trial)| async move {
        let result = trial.await;
        Trial { name, claim, passed: result.is_ok(), seen: result.unwrap_or_else(|error| format!("{error:#}")) }
    }))
    .await
}

async fn approval(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.propose().await?;
    stage.expect_nothing(&request, State::Pending).await.context("before the approval")?;
    stage.approve(&request).await?;
    stage.expect_once(&request).await
}

async fn rule(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning { keeps_rules: true, ..Tuning::default() }).await?;
    stage.expect_once(&stage.propose().await?).await
}

async fn rejection(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let (request, reviewer) = (stage.propose().await?, stage.add_reviewer(None).await?);
    reviewer.decide(&request.id, &Decide::new(Verdict::Reject, &request.digest)).await?;
    expect_refusal(&reviewer, &request, "an approval after the rejection", Code::WrongState).await?;
    stage.propose().await?;
    stage.expect_nothing(&request, State::Rejected).await
}

async fn silence(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.agent.propose(&Proposal { expires_in: Some(2), ..stage.proposal.clone() }).await?;
    stage.settled(&request).await?;
    expect_refusal(&stage.add_reviewer(None).await?, &request, "a late approval", Code::Expired).await?;
    stage.expect_nothing(&request, State::Expired).await
}

async fn change(script: &Script) -> Result<String> {
    // The first version is approved and held back. The second is sealed with nothing but people to hold it.
    let mut stage = Stage::open(script, Tuning { undo_window: Period::hours(1), ..Tuning::default() }).await?;
    let first = stage.propose().await?;
    stage.approve(&first).await?;
    stage.restart().await?;
    let (second, what) = stage.revise(&first).await?;
    expect_refusal(&stage.add_reviewer(None).await?, &first, "an approval of the old version", Code::StaleDigest)
        .await?;
    if second.state == State::Rejected {
        return Ok(format!("{}: a rule rejected the change", stage.expect_nothing(&second, State::Rejected).await?));
    }
    stage.expect_nothing(&second, State::Pending).await.context("on the old approval")?;
    stage.approve(&second).await?;
    Ok(format!("nothing after a change to its {what}; once approved again, {}", stage.expect_once(&second).await?))
}

async fn fact(script: &Script, reading: &Reading) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let (first, sealed) = (stage.propose().await?, reading.revision.sealed());
    let fields = sealed.facts.iter().flat_map(|fact| fact.fields.iter().map(move |field| (&fact.name, field)));
    let mut others = fields.filter(|(_, field)| field.recheck).filter_map(|(fact, field)| {
        let mut values = sealed.fact_values();
        *values.get_mut(fact)?.get_mut(&field.look.name)? = changed(&field.value)?;
        Some((format!("facts.{fact}.{}", field.look.name), values))
    });
    let Some((name, values)) = others.next() else {
        stage.shelf.set(Some(GivenFacts::default()));
        stage.approve(&first).await?;
        return Ok(format!("with the record gone, {}", stage.expect_nothing(&first, State::Failed).await?));
    };
    stage.shelf.set(Some(GivenFacts::new(&script.load()?.1, &values)?));
    stage.approve(&first).await?;
    stage.play_agent(&first, LEASE_SECONDS).await?;
    let second = stage.until(&first, |now| now.state != State::Approved).await?;
    ensure!(second.revision == 2 || second.state == State::Failed, "it went on as `{}`", second.state);
    let seen = stage.expect_nothing(&second, second.state).await.context("on the old approval")?;
    if second.state != State::Pending {
        return Ok(format!("after a change to `{name}`, {seen}"));
    }
    stage.approve(&second).await?;
    Ok(format!("nothing after a change to `{name}`; once approved again, {}", stage.expect_once(&second).await?))
}

async fn source(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.propose().await?;
    let facts = stage.shelf.set(None);
    stage.approve(&request).await?;
    stage.expect_nothing(&request, State::Approved).await.context("while the source was down")?;
    stage.shelf.set(facts);
    Ok(format!("nothing while it was down; then {}", stage.expect_once(&request).await?))
}

async fn strangers(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.propose().await?;
    let listed = |email: &str| Person::listed(email.into(), Vec::new());
    let mut callers = vec![
        ("the agent", stage.agent.clone(), Code::Forbidden),
        ("someone with no token", stage.caller("none")?, Code::Unauthenticated),
        ("a person with no grant", stage.add(listed("stranger@example.com")).await?, Code::NotFound),
        ("an administrator", stage.add(Person { admin: true, ..listed("admin@example.com") }).await?, Code::NotFound),
    ];
    if !stage.allows_self_approval {
        callers.push(("the requester", stage.add_reviewer(Some(REQUESTER)).await?, Code::Forbidden));
    }
    for (who, caller, code) in &callers {
        expect_refusal(caller, &request, &format!("the approval of {who}"), *code).await?;
    }
    let names: Vec<_> = callers.iter().map(|(who, ..)| *who).collect();
    Ok(format!("{}; refused: {}", stage.expect_nothing(&request, State::Pending).await?, names.join(", ")))
}

async fn retry(script: &Script) -> Result<String> {
    let stage = Stage::open(script, Tuning { first_answer: FirstAnswer::Break, ..Tuning::default() }).await?;
    let request = stage.propose().await?;
    let reviewer = stage.approve(&request).await?;
    stage.play_agent(&request, LEASE_SECONDS).await?;
    ensure!(stage.propose().await?.id == request.id, "the repeated proposal made a second request");
    reviewer.decide(&request.id, &Decide::new(Verdict::Approve, &request.digest)).await?;
    stage.expect_no_second(&request, "its answer was an error").await
}

async fn restart(script: &Script) -> Result<String> {
    let mut stage = Stage::open(script, Tuning { first_answer: FirstAnswer::Withhold, ..Tuning::default() }).await?;
    let request = stage.propose().await?;
    stage.approve(&request).await?;
    let ends_otherwise = async { stage.play_agent(&request, 3).await.and(stage.settled(&request).await) };
    tokio::select! {
        biased;
        () = stage.receiver.first_arrival() => {}
        ended = ends_otherwise => drop(ended?),
    }
    stage.restart().await?;
    stage.expect_no_second(&request, "the server died before the answer").await
}

async fn pause(script: &Script) -> Result<String> {
    let mut stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.propose().await?;
    let (pause, _) =
        stage.operator().pause(AddPause { action: Some(request.action.clone()), ..AddPause::default() }).await?;
    stage.approve(&request).await?;
    stage.restart().await?;
    stage.expect_nothing(&request, State::Approved).await.context("during the pause")?;
    stage.operator().resume(&pause.id, Resume::default(), Via::CommandLine).await?;
    Ok(format!("nothing during the pause; once resumed, {}", stage.expect_once(&request).await?))
}

impl Stage<'_> {
    /// Changes one value, or the summary if the action lets none change. Gives which it was.
    async fn revise(&self, request: &Request) -> Result<(Request, &'static str)> {
        let unchanged =
            Revise { digest: request.digest.clone(), content: request.content.clone(), ..Revise::default() };
        for variant in variants(&Json::parse(request.content.as_str().as_bytes())?) {
            match self.agent.revise(&request.id, &Revise { content: view::json(&variant), ..unchanged.clone() }).await {
                Err(error) if error.code() == Some(Code::Invalid) => {}
                revised => return Ok((revised?, "content")),
            }
        }
        let summary = Some("Another reason.".into());
        Ok((self.agent.revise(&request.id, &Revise { summary, ..unchanged }).await?, "summary"))
    }

    pub(super) async fn expect_nothing(&self, request: &Request, state: State) -> Result<String> {
        self.play_agent(request, LEASE_SECONDS).await?;
        tokio::time::sleep(QUIET).await;
        if let Some(arrival) = self.receiver.arrivals().first() {
            bail!("the receiver got {}", arrival.headline());
        }
        let now = self.agent.get(&request.id).await?.state;
        ensure!(now == state, "the request is `{now}`, not `{state}`");
        Ok(format!("the receiver got nothing, and the request is `{state}`"))
    }

    /// Waits for the end, and checks that all that arrived is this revision's message. Gives how often, and what.
    async fn arrivals(&self, request: &Request) -> Result<(Request, usize, String)> {
        self.play_agent(request, LEASE_SECONDS).await?;
        let ended = self.settled(request).await?;
        self.play_agent(request, LEASE_SECONDS).await?;
        tokio::time::sleep(QUIET).await;
        let (revision, arrivals) = (self.revision(request).await?, self.receiver.arrivals());
        let error = ended.delivery.error.as_deref().unwrap_or("");
        ensure!(!arrivals.is_empty(), "the receiver got nothing, and the request is `{}`. {error}", ended.state);
        let expected = Arrival::expected(revision.sealed(), &request.delivery.idempotency_key, &self.files);
        arrivals.iter().try_for_each(|arrival| arrival.check_is(&expected))?;
        Ok((ended, arrivals.len(), expected.headline()))
    }

    pub(super) async fn expect_once(&self, request: &Request) -> Result<String> {
        let (ended, count, headline) = self.arrivals(request).await?;
        ensure!(count == 1, "the receiver got it {count} times");
        ensure!(ended.state == State::Sent, "it is `{}`. {}", ended.state, ended.delivery.error.unwrap_or_default());
        Ok(format!("the receiver got it once, as sealed: {headline}"))
    }

    async fn expect_no_second(&self, request: &Request, mishap: &str) -> Result<String> {
        let arrivals = self.arrivals(request).await?;
        let asked = self.receiver.questions().pop();
        let has_confirm = self.revision(request).await?.sealed().confirm().is_some();
        ensure!(asked.is_some() || !has_confirm, "{mishap}, and `confirm` did not ask the receiver");
        let mishap = match asked {
            Some(path) => format!("{mishap}, and `confirm` got 404 for GET {path}"),
            None => mishap.into(),
        };
        match (arrivals, self.dedupes_for) {
            ((ended, 1, _), _) if ended.state == State::Sent && ended.delivery.confirmation.is_some() => {
                Ok(format!("the receiver got it once; {mishap}, which `arrived_when` takes for its arrival"))
            }
            ((ended, 1, _), _) if ended.state == State::Unknown => {
                Ok(format!("the receiver got it once; {mishap}, so it is `unknown` until a person resolves it"))
            }
            ((ended, 2, _), Some(_)) if ended.state == State::Sent => Ok(format!(
                "{mishap}, so the same message came again under the same key. \
                 That is one send only if `dedupes_for` is true: --live tries it"
            )),
            ((ended, count, _), _) => bail!("arrivals at the receiver: {count}; the request is `{}`", ended.state),
        }
    }
}
