//! Asks a second administrator, in one of the gate's own requests, for what widens access.

use futures_util::future::BoxFuture;
use visto_core::{
    Code, Json, Period, Refusal, Timestamp,
    action::Action,
    authority::{ADMINISTER, Agent, Caller, Person, normal_email},
    id::RequestId,
    lifecycle::{Command, Context, Operation, Proposal, Proposed, REPEAT_WINDOW},
    request::{Request, State, Verdict},
    widening::{self, is_same_mailbox},
};
use visto_store::{Audience, Filter};

use super::{Holder, Manager, admins_only, tenant_patch::Patch, widening::Widening};
use crate::{
    browse::Source,
    commit::{Materials, Rounds},
    journal::EntryKind,
};

/// Keeps one asker from burying the administrators' inbox.
const MOST_WAITING: usize = 500;
const MOST_SHOWN: usize = 100;

/// A request of the manager's own.
pub struct Asked {
    pub request: Request,
    /// It is approved, and its key is theirs to collect.
    pub has_key: bool,
    /// It is approved, and its MCP client can now be connected.
    pub has_client: bool,
}

impl Manager {
    /// Stands where a request's agent would. A key that is replaced is another asker. After a leak of the secret key so
    /// is everyone, so that no change or key is ever given for a request that was stored under it.
    pub(super) fn asker(&self) -> Result<Agent, Refusal> {
        let (name, identity) = match (&self.holder, &self.caller) {
            (Holder::Key(selector), _) => (self.actor.1.as_str(), selector.clone()),
            (_, Some(Caller::Person(person))) => (person.name(), person.name_on_record()),
            _ => return Err(admins_only()),
        };
        let ring = self.gate.secret().ring();
        Ok(widening::asker(name, &ring.unleaked_since(0).hash("asker", &[identity.as_bytes()])))
    }

    /// The address of the person behind the call. For a management key, that is whoever was handed it.
    async fn behind(&self) -> Result<Option<String>, Refusal> {
        let selector = match (&self.holder, &self.caller) {
            (_, Some(Caller::Person(person))) => return Ok(person.email.clone()),
            (Holder::Key(selector), _) => selector,
            _ => return Ok(None),
        };
        let keys = self.gate.store.management_keys().await?;
        let key = keys.into_iter().find(|key| key.selector == *selector).ok_or_else(admins_only)?;
        let name = key.owner.split_once(':').map_or("", |(_, name)| name);
        let kinds = [EntryKind::ManagementKeyAdded, EntryKind::ManagementKeyRotated].map(EntryKind::as_str);
        let entries = self.gate.store.entries_with(name, key.created_at).await?;
        let made = entries.into_iter().find(|(_, entry)| kinds.contains(&entry.kind.as_str()));
        Ok(made.and_then(|(_, entry)| normal_email(entry.by.split(' ').next()?).ok()))
    }

    /// Whether nobody could approve what they ask for.
    pub async fn is_alone(&self) -> Result<bool, Refusal> {
        let (behind, people) = (self.behind().await?, self.gate.store.people().await?);
        Ok(!people.iter().any(|person| person.holds(ADMINISTER, None) && person.email != behind))
    }

    /// One person must not become two administrators.
    pub(super) async fn check_is_no_admin_yet(&self, person: &Person) -> Result<(), Refusal> {
        let is_theirs = |other: &&Person| {
            let addresses = other.email.as_deref().zip(person.email.as_deref());
            other.admin && other.id != person.id && addresses.is_some_and(|(one, two)| is_same_mailbox(one, two))
        };
        self.gate.store.people().await?.iter().find(is_theirs).map_or(Ok(()), |other| {
            let detail = format!("This is the same mailbox as that of {}, who is an administrator.", other.name());
            Err(Refusal::new(Code::Forbidden, detail))
        })
    }

    pub(super) async fn proposal(&self, widening: &Widening) -> Result<Proposal, Refusal> {
        let (content, requested_by) = (widening.content()?, self.behind().await?);
        Ok(Proposal { action: widening::NAME.into(), content, requested_by, ..Proposal::default() })
    }

    /// Gives the answer for the caller, which as a rule is `awaiting_approval`. A repeat finds the same request.
    pub(super) async fn ask(&self, widening: &Widening) -> Refusal {
        self.ask_holding(widening, None).await
    }

    /// The same, with the settings that the request shows without their secrets.
    pub(super) fn ask_holding<'a>(
        &'a self,
        widening: &'a Widening,
        patch: Option<&'a Patch>,
    ) -> BoxFuture<'a, Refusal> {
        Box::pin(async move {
            let id = match self.open_request(widening, patch).await {
                Ok(id) => id,
                Err(refusal) => return refusal,
            };
            let mut detail = format!(
                "This widens access, so it waits for another administrator: {}/requests/{id}. \
             Any part that removes access has already taken effect.",
                self.gate.catalog().public_url()
            );
            if widening.leaves_a_secret() {
                detail += " Once it is approved, repeat this call to get the key.";
            }
            if self.is_alone().await == Ok(true) {
                detail += " There is no other administrator yet. Add one with `visto people add EMAIL --admin`.";
            }
            Refusal { request: Some(id), ..Refusal::new(Code::AwaitingApproval, detail) }
        })
    }

    async fn open_request(&self, widening: &Widening, patch: Option<&Patch>) -> Result<RequestId, Refusal> {
        let (gate, asker, proposal) = (&self.gate, self.asker()?, self.proposal(widening).await?);
        let (catalog, action, mut rounds) = (gate.catalog(), self.action_for(&proposal.content)?, Rounds::new());
        loop {
            let (earlier, places, now) = gate.store.earlier(&proposal.lookup(&asker, gate.secret())).await?;
            if let Some(last) = earlier.into_iter().find(|request| request.agent == asker.id) {
                let last = gate.project(last, now);
                self.check_not_refused(&last, now)?;
                if matches!(last.state, State::Pending | State::Approved | State::Sending) {
                    return Ok(last.id);
                }
            }
            let pending = Filter { states: vec![State::Pending], ..Filter::default() };
            if gate.store.find(Audience::Agent(&asker.id), &pending, MOST_WAITING).await?.len() >= MOST_WAITING {
                let detail = format!("{MOST_WAITING} of your changes are waiting already. Have those decided first.");
                return Err(Refusal { retry_after: Some(Period::hours(1)), ..Refusal::new(Code::RateLimited, detail) });
            }
            let (id, pauses, materials) = (gate.new_request_id(now), gate.pauses().await?, Materials::default());
            let plain = gate.context(now, Some(&action), &materials);
            let context = Context { channels: catalog.channels(None), pauses: Some(&pauses), ..plain };
            let Proposed::New(change) = proposal.propose(id.clone(), &asker, Vec::new(), places, context)? else {
                return Err(Refusal::too_busy());
            };
            if let Some(patch) = patch {
                patch.hold(gate, &id).await?;
            }
            match gate.commit(&change).await {
                Ok(()) => return Ok(id),
                Err(error) => rounds.again(error, gate.entropy()).await?,
            }
        }
    }

    /// A program that repeats its call until it is done learns of a no, and does not ask everyone again.
    fn check_not_refused(&self, request: &Request, now: Timestamp) -> Result<(), Refusal> {
        let Some(no) = request.decisions.last().filter(|last| last.verdict != Verdict::Approve) else { return Ok(()) };
        let is_own = matches!(&self.caller, Some(Caller::Person(person)) if no.by.is(person));
        if is_own || no.at + REPEAT_WINDOW <= now {
            return Ok(());
        }
        let reason = no.comment.as_ref().map(|comment| format!(" The reason given: {comment}")).unwrap_or_default();
        let detail = format!("An administrator has just refused this change, in {}.{reason}", request.id);
        Err(Refusal::new(Code::Forbidden, detail))
    }

    fn action_for(&self, content: &Json) -> Result<Action, Refusal> {
        let (catalog, fields) = (self.gate.catalog(), content.as_object().cloned().unwrap_or_default());
        let desk = catalog.admin_desk();
        let [(_, kind), (field, subject)] = [0, 1].map(|index| {
            fields.get_index(index).map(|(name, value)| (name.as_str(), value.to_text())).unwrap_or_default()
        });
        // A list shows only the title, which must not pass an administrator off as anyone.
        let kind = if fields.contains_key("admin") { "admin".into() } else { kind };
        let title = desk.say(self.language, &format!("widening-{kind}"), &subject);
        let label = |name: &str| desk.say(self.language, &format!("widening-field-{name}"), "");
        widening::action(&fields, (&title, field), label, desk.notify())
            .map_err(|error| Refusal::new(Code::Invalid, format!("This change cannot be put in a request: {error}.")))
    }

    /// What they have asked for lately, newest first.
    pub async fn asked(&self) -> Result<Vec<Asked>, Refusal> {
        let (asker, all, mut asked) = (self.asker()?, Filter::default(), Vec::new());
        let source = Source::Filter(Audience::Agent(&asker.id), &all);
        let page = self.gate.fill(source, None, MOST_SHOWN, |request, _| request.agent == asker.id).await?;
        for request in page.requests {
            let is_due = self.to_collect(&request, page.now).await?.is_some();
            let is_client = matches!(Widening::of(&request), Ok(Widening::Client { .. }));
            asked.push(Asked { request, has_key: is_due && !is_client, has_client: is_due && is_client });
        }
        Ok(asked)
    }

    pub async fn withdraw_change(&self, id: &RequestId) -> Result<(), Refusal> {
        let withdraw = Command::Operate(Caller::Agent(self.asker()?), Operation::Withdraw { reason: None });
        self.gate.apply(id, &withdraw).await.map(drop)
    }
}
