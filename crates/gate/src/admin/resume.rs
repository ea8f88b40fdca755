//! Shows what a pause holds, rejects what is not to go out, and ends the pause.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::PersonId,
    id::{PauseId, RequestId},
    json,
    lifecycle::{Command, MAX_COMMENT, RejectHeld},
    pause::Pause,
    refusal::Flaws,
    request::{Decider, Decision, Request, State, Verdict, Via},
    secret::sha256,
};
use visto_store::{Conflict, Error};

use super::{Manager, each};
use crate::{
    journal::{EntryKind, ROUNDS},
    sweep::AT_ONCE,
    view,
};

const MOST_SHOWN: usize = 200;

/// The approved requests that a pause holds.
#[derive(Default)]
struct Held {
    /// The id and the digest of each that no other pause holds, oldest first.
    going: Vec<(RequestId, String)>,
    shown: Vec<wire::HeldRequest>,
    staying: u32,
}

impl Held {
    fn fingerprint(&self) -> String {
        sha256(&json::to_bytes(&self.going))
    }
}

fn no_such_pause() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such pause. It may have been ended already.")
}

impl Manager {
    /// What would go out if the pause ended now.
    pub async fn preview_resume(&self, id: &str) -> Result<wire::PausePreview, Refusal> {
        let pause = self.find_pause(id).await?;
        let held = self.held_by(&pause).await?;
        Ok(wire::PausePreview {
            pause: view::pause(&pause),
            count: held.going.len() as u32,
            seen: held.fingerprint(),
            still_held: held.staying,
            requests: held.shown,
        })
    }

    /// The rejections come first, so a call that is cut short lets nothing out.
    pub async fn resume(&self, id: &str, asked: wire::Resume, via: Via) -> Result<wire::Resumed, Refusal> {
        let (wire::Resume { reject, reject_all, comment, seen }, mut flaws) = (asked, Flaws::default());
        let read_id = |text: &str| RequestId::parse(text).ok_or("must be a request's id".into());
        let named = each("reject", reject, &mut flaws, read_id);
        if comment.as_ref().is_some_and(|comment| comment.chars().count() > MAX_COMMENT) {
            flaws.add("comment", format!("must be at most {MAX_COMMENT} characters"));
        }
        flaws.check()?;
        let pause = self.find_pause(id).await?;
        if !self.remit.may_end(&pause) {
            return Err(Refusal::new(
                Code::Forbidden,
                "Only an administrator of the whole installation can end this pause.",
            ));
        }
        let mut held = self.held_by(&pause).await?;
        if seen.is_some_and(|seen| seen != held.fingerprint()) {
            let detail = "What would go out has changed since that preview, so nothing was done. Look again.";
            return Err(Refusal::new(Code::StaleDigest, detail));
        }
        self.check_named(&named, &held, &pause).await?;

        let named: HashSet<_> = named.into_iter().collect();
        let is_unwanted = |(id, _): &mut (RequestId, String)| reject_all == Some(true) || named.contains(id);
        let mut rejected = 0;
        // More may be approved, or revised, while these are being rejected.
        for _ in 0..ROUNDS {
            let unwanted: Vec<_> = held.going.extract_if(.., is_unwanted).collect();
            if unwanted.is_empty() {
                let (released, still_held) = (held.going.len() as u32, held.staying);
                self.end_pause(&pause, vec![format!("released {released}"), format!("rejected {rejected}")]).await?;
                return Ok(wire::Resumed { pause: view::pause(&pause), released, rejected, still_held });
            }
            rejected += self.reject_held(unwanted, &comment, &via).await?;
            held = self.held_by(&pause).await?;
        }
        Err(Refusal::unavailable("Requests are being approved as fast as they are rejected, so the pause stays."))
    }

    pub async fn find_pause(&self, id: &str) -> Result<Pause, Refusal> {
        let id = PauseId::parse(id).ok_or_else(no_such_pause)?;
        self.pauses().await?.into_iter().find(|pause| pause.id == id).ok_or_else(no_such_pause)
    }

    async fn held_by(&self, pause: &Pause) -> Result<Held, Refusal> {
        let mut held = Held::default();
        let add = |request: Request| match request.pauses.covering(request.outgoing()).any(|one| one.id != pause.id) {
            _ if !request.can_be_held() => {}
            true => held.staying += 1,
            false => {
                held.shown.extend((held.going.len() < MOST_SHOWN).then(|| self.show_held(&request)));
                held.going.push((request.id.clone(), request.digest().into()));
            }
        };
        self.gate.visit_covered(&[State::Approved, State::Sending], &pause.cover, add).await?;
        Ok(held)
    }

    fn show_held(&self, request: &Request) -> wire::HeldRequest {
        let (sealed, outgoing) = (request.sealed(), request.outgoing());
        let may_read = self.caller.as_ref().is_none_or(|caller| request.may_be_seen_by(caller));
        let approvals =
            request.decisions.iter().filter(|one| one.revision == sealed.revision && one.verdict == Verdict::Approve);
        let name = |approval: &Decision| match &approval.by {
            Decider::Person { name, .. } if approval.via == Via::Standing => format!("{name} (standing)"),
            Decider::Person { name, .. } => name.clone(),
            Decider::Rule(rule) => rule.clone(),
        };
        wire::HeldRequest {
            id: request.id.to_string(),
            agent: outgoing.agent.into(),
            action: outgoing.action.into(),
            destination: outgoing.destination.map(String::from),
            title: may_read.then(|| sealed.heading()),
            scope: outgoing.scope.filter(|_| may_read).map(|scope| scope.as_str().into()),
            approved_by: approvals.map(name).collect(),
            in_doubt: request.delivery.in_doubt,
            expires_at: request.last_call().to_jiff(),
        }
    }

    /// A wrong id must not let out the request that was meant. One that has closed meanwhile needs no rejecting.
    async fn check_named(&self, named: &[RequestId], held: &Held, pause: &Pause) -> Result<(), Refusal> {
        let going: HashSet<_> = held.going.iter().map(|(id, _)| id).collect();
        let mut flaws = Flaws::default();
        for id in named.iter().filter(|id| !going.contains(id)) {
            let is_over = match self.gate.current(id).await {
                Err(refusal) if refusal.code == Code::NotFound => false,
                found => found.map(|found| found.request).map(|request| {
                    pause.cover.covers(request.outgoing())
                        && (request.state.is_closed() || request.state == State::Unknown)
                })?,
            };
            if !is_over {
                flaws.add("reject", format!("has {id}, which is not among the requests that would go out"));
            }
        }
        flaws.check()
    }

    /// Gives how many it rejected. One that has moved on is left as it is.
    async fn reject_held(
        &self,
        requests: Vec<(RequestId, String)>,
        comment: &Option<String>,
        via: &Via,
    ) -> Result<u32, Refusal> {
        let by = match &self.caller {
            Some(visto_core::authority::Caller::Person(person)) => Decider::person(person),
            _ => {
                let name = self.actor.1.clone();
                Decider::Person { id: PersonId::Subject { issuer: String::new(), subject: name.clone() }, name }
            }
        };
        let reject = |(id, digest): (RequestId, String)| {
            let (by, actor, via, comment) = (by.clone(), self.actor.clone(), via.clone(), comment.clone());
            let command = Command::RejectHeld(RejectHeld { by, actor, via, digest, comment });
            async move { self.gate.apply(&id, &command).await.map(drop) }
        };
        let mut rejected = 0;
        for result in stream::iter(requests).map(reject).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Err(refusal) if refusal.state.is_some() => {}
                result => rejected += result.map(|()| 1)?,
            }
        }
        Ok(rejected)
    }

    async fn end_pause(&self, pause: &Pause, counts: Vec<String>) -> Result<(), Refusal> {
        let details = [vec![pause.id.to_string()], counts].concat();
        for _ in 0..ROUNDS {
            let old = self.gate.pauses().await?;
            old.get(&pause.id).ok_or_else(no_such_pause)?;
            let now = self.gate.now().await?;
            let store = self.recording_at(now, EntryKind::Resumed, &pause.cover, details.clone());
            match store.replace_pauses(&old, &old.without(&pause.id)).await {
                Err(Error::Conflict(Conflict::Row)) => {}
                replaced => return Ok(replaced?),
            }
        }
        Err(Refusal::too_busy())
    }
}
