//! The core's values as the API shows them.

use visto_client as wire;
use visto_core::{
    Json, Timestamp,
    authority::Caller,
    delivery::{Check, Delivery},
    event::Event,
    lifecycle::{abilities, retry_count},
    passkey::Passkey,
    pause::Pause,
    request::{Decider, Decision, Request, State},
    revision::{Fact, FileInfo, Message, Revision, Sealed},
    steps::Step,
};

const RESTORED: &str = "The database was restored from a backup while this request was open. \
    It may have been decided and sent since that backup: check at the destination first.";

pub fn request(request: &Request, caller: &Caller, now: Timestamp, public_url: &str) -> wire::Request {
    let (sealed, delivery) = (request.sealed(), &request.delivery);
    let rule = |fired: &visto_core::revision::FiredRule| wire::FiredRule {
        rule: fired.rule.clone(),
        then: fired.then.as_str().into(),
        note: fired.note.clone(),
    };
    wire::Request {
        id: request.id.to_string(),
        action: request.action.clone(),
        agent: request.agent_name.clone(),
        key: request.key.clone(),
        scope: request.scope.as_ref().map(|scope| scope.as_str().into()),
        permission: request.permission.clone(),
        requested_by: request.requested_by.clone(),
        state: request.state.as_str().into(),
        outcome: request.outcome.map(|outcome| outcome.as_str().into()),
        can: abilities(request, caller, now).iter().map(|ability| ability.as_str().into()).collect(),
        revision: sealed.revision,
        digest: request.digest().into(),
        title: sealed.title.clone(),
        title_by_agent: sealed.title_by_agent,
        reference: sealed.reference.clone(),
        link: sealed.link.clone(),
        summary: sealed.summary.clone(),
        content: json(&sealed.content),
        facts: json(&sealed.fact_values()),
        fact_sources: sealed.facts.iter().map(fact_source).collect(),
        missing: sealed.missing.clone(),
        edited_by: edited_by(request, sealed),
        files: sealed.files.iter().map(file).collect(),
        message: message(sealed),
        rules: sealed.rules.iter().map(rule).collect(),
        approvals: wire::Approvals { needed: request.approvals_needed(), given: request.approvals_given() },
        passkey: sealed.needs_passkey(),
        step: request.turn().filter(|_| request.has_steps()),
        steps: steps(request),
        standing: sealed.standing.as_ref().map(|terms| wire::StandingTerms {
            max_for: u32::try_from(terms.max_for.0 / 1000).unwrap_or(u32::MAX),
            same: terms.same.clone(),
            max: terms.max,
        }),
        decisions: request.decisions.iter().map(|made| decision(request, made)).collect(),
        undo_until: request
            .ready_at
            .filter(|ready| request.state == State::Approved && now < *ready)
            .map(Timestamp::to_jiff),
        held: request.held.as_deref().map(pause),
        delivery: wire::Delivery {
            attempts: delivery.attempts,
            idempotency_key: request.idempotency_key(),
            in_doubt: delivery.in_doubt,
            retry: retry_count(request, now).map(|count| wire::Approvals { needed: count.needed, given: count.given }),
            rechecked_at: delivery.rechecked_at().map(Timestamp::to_jiff),
            status: delivery.answer.status,
            response: delivery.answer.response.clone(),
            error: delivery.answer.error.clone(),
            confirmation: confirmation(delivery),
        },
        continuation: request.continuation.as_ref().map(|continuation| wire::ContinuationState {
            thread: continuation.route.thread.clone(),
            status: continuation.status().as_str().into(),
            continued_at: continuation.current().and_then(|offer| offer.continued_at).map(Timestamp::to_jiff),
            error: continuation.current().and_then(|offer| offer.error.clone()),
        }),
        url: format!("{public_url}/requests/{}", request.id),
        created_at: request.created_at.to_jiff(),
        expires_at: sealed.expires_at.to_jiff(),
        erased_at: request.erased.as_ref().map(|erased| erased.at.to_jiff()),
        warning: request.may_have_gone_out().then(|| RESTORED.into()),
    }
}

pub fn revision(request: &Request, revision: &Revision) -> wire::Revision {
    let sealed = revision.sealed();
    wire::Revision {
        revision: sealed.revision,
        digest: revision.digest().into(),
        title: sealed.title.clone(),
        title_by_agent: sealed.title_by_agent,
        summary: sealed.summary.clone(),
        content: json(&sealed.content),
        facts: json(&sealed.fact_values()),
        fact_sources: sealed.facts.iter().map(fact_source).collect(),
        edited_by: edited_by(request, sealed),
        files: sealed.files.iter().map(file).collect(),
        message: message(sealed),
        expires_at: sealed.expires_at.to_jiff(),
        sealed: String::from_utf8_lossy(revision.bytes()).into(),
    }
}

pub fn event(event: Event) -> wire::Event {
    wire::Event {
        kind: event.kind,
        at: event.at.to_jiff(),
        actor: event.actor,
        actor_type: event.actor_type.to_string(),
        revision: event.revision,
        details: event.facts.into_iter().chain(event.words).collect(),
    }
}

pub fn pause(pause: &Pause) -> wire::Pause {
    let Pause { id, cover, reason, by, at, .. } = pause.clone();
    wire::Pause {
        id: id.to_string(),
        all: cover.is_everything(),
        agent: cover.agent,
        action: cover.action,
        destination: cover.destination,
        scope: cover.scope.map(|scope| scope.as_str().into()),
        reason,
        by,
        at: at.to_jiff(),
        under_way: None,
        warning: None,
    }
}

pub fn passkey(passkey: &Passkey) -> wire::Passkey {
    let Passkey { id, label, added_at, confirmed_by, .. } = passkey.clone();
    wire::Passkey { id, label, added_at: added_at.to_jiff(), confirmed_by }
}

pub fn file(info: &FileInfo) -> wire::File {
    let FileInfo { id, name, media_type, size, sha256 } = info.clone();
    wire::File { id: id.to_string(), name, media_type, size, sha256 }
}

pub fn json(value: &Json) -> wire::Json {
    wire::Json::from_value(value).unwrap_or_default()
}

pub fn confirmation(delivery: &Delivery) -> Option<wire::Confirmation> {
    let (checks, Check { finding, answer }) = (delivery.confirmation.as_ref()?.checks, delivery.last_check()?.clone());
    let (status, response, error) = (answer.status, answer.response, answer.error);
    Some(wire::Confirmation { finding: finding.as_str().into(), checks, status, response, error })
}

fn fact_source(fact: &Fact) -> wire::FactSource {
    wire::FactSource {
        name: fact.name.clone(),
        destination: fact.source.clone(),
        origin: fact.origin.clone(),
        read_at: fact.read_at.to_jiff(),
        changed: fact.fields.iter().filter(|field| field.changed).map(|field| field.look.name.clone()).collect(),
    }
}

fn edited_by(request: &Request, sealed: &Sealed) -> Option<String> {
    request.revisions.get(sealed.revision.checked_sub(1)? as usize)?.edited_by.clone()
}

fn message(sealed: &Sealed) -> Option<wire::Message> {
    let (destination, origin) = sealed.destination.clone().map(|pin| (pin.name, pin.origin))?;
    Some(match sealed.message.clone()? {
        Message::Http(http) => wire::Message::Http {
            destination,
            origin,
            method: http.method,
            path: http.path,
            content_type: http.content_type,
            headers: http.headers.into_iter().collect(),
            body: http.body,
        },
        Message::Mail(mail) => wire::Message::Mail {
            destination,
            origin,
            from: mail.from,
            to: mail.to,
            cc: mail.cc,
            bcc: mail.bcc,
            reply_to: mail.reply_to,
            subject: mail.subject,
            text: mail.text,
            html: mail.html,
            attachments: mail.attachments.iter().map(ToString::to_string).collect(),
        },
        Message::Mcp(call) => wire::Message::Mcp { destination, origin, tool: call.tool, arguments: call.arguments },
    })
}

fn steps(request: &Request) -> Vec<wire::Step> {
    let show = |Step { number, needed, given }| {
        let needs = request.sealed().needs.iter().filter(|need| need.step == number);
        wire::Step {
            step: number,
            permissions: needs.flat_map(|need| need.permissions.clone()).collect(),
            needed,
            given,
        }
    };
    if request.has_steps() { request.steps().into_iter().map(show).collect() } else { Vec::new() }
}

fn decision(request: &Request, decision: &Decision) -> wire::Decision {
    let (person, rule) = match decision.by.clone() {
        Decider::Person { name, .. } => (Some(name), None),
        Decider::Rule(rule) => (None, Some(rule)),
    };
    wire::Decision {
        person,
        on_behalf_of: decision.on_behalf_of.as_ref().map(|giver| giver.name().into()),
        standing: request.standing_behind(decision).map(|id| id.to_string()),
        passkey: decision.passkey.clone(),
        rule,
        verdict: decision.verdict.as_str().into(),
        revision: decision.revision,
        comment: decision.comment.clone(),
        via: decision.via.to_string(),
        at: decision.at.to_jiff(),
    }
}
