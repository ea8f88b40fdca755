//! A scratch installation: its database, its server, an agent, and the people who are needed.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{net::TcpListener, runtime::Runtime, time::Instant};
use visto_client::{
    Claim, ClaimResult, Client, Decide, Proposal, Request, State, Verdict, {self as wire},
};
use visto_connect::mcp;
use visto_core::{
    Json, Period,
    action::Action,
    authority::{Grant, Person},
    revision::Revision,
    secret::Secret,
};
use visto_gate::{Gate, admin::Operator, view};
use visto_store::{Store, driver::Sqlite};

use super::{
    Script,
    receiver::{FirstAnswer, Receiver},
    sources::{Shelf, keep_reading},
    witness::Witness,
};
use crate::{config::Config, given_facts::GivenFacts, server};

/// On whose behalf the agent asks.
pub const REQUESTER: &str = "requester@example.com";
/// Long enough for any trial, whatever deadline the action has.
const DEADLINE: Period = Period::hours(2);
const PATIENCE: Duration = Duration::from_secs(20);

/// How a stage departs from the operator's set-up.
#[derive(Default, Clone)]
pub struct Tuning {
    /// Otherwise no rule approves and no passkey is needed, so that a person is asked and can answer.
    pub keeps_rules: bool,
    /// Otherwise the deadline is far off, and `undo_window` takes the place of the action's own.
    pub keeps_times: bool,
    pub undo_window: Period,
    pub first_answer: FirstAnswer,
    /// If set, the real destination stays in place, and this sends to it.
    pub live: Option<Witness>,
}

pub struct Stage<'a> {
    pub receiver: Receiver,
    pub shelf: Shelf,
    pub agent: Client,
    pub proposal: Proposal,
    /// The bytes of each upload, by id.
    pub files: Vec<(String, Vec<u8>)>,
    pub dedupes_for: Option<Period>,
    pub allows_self_approval: bool,
    script: &'a Script,
    server: Server,
    key: String,
    folder: tempfile::TempDir,
}

/// It has a runtime to itself, so that dropping it stops it dead, as a crash would.
struct Server {
    runtime: Option<Runtime>,
    url: String,
    gate: Arc<Gate>,
    grants: Vec<Grant>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Script {
    /// The configuration, and the action apart from it.
    pub(super) fn load(&self) -> Result<(Config, Action)> {
        let mut config = Config::load(&self.config)?;
        self.add_tenant(&mut config)?;
        let action = config.actions.swap_remove(&self.action).or_else(|| {
            mcp::exposing(&config.upstreams, &self.action).and_then(|(upstream, tool)| upstream.unlisted_action(&tool))
        });
        let mut action =
            action.with_context(|| format!("there is no action `{}` in the configuration", self.action))?;
        action.play(self.call.as_deref(), &self.content).map_err(anyhow::Error::msg)?;
        Ok((config, action))
    }
}

impl Server {
    async fn start(
        script: &Script,
        tuning: &Tuning,
        receiver: &Receiver,
        shelf: &Shelf,
        folder: &Path,
        secret: Secret,
    ) -> Result<Self> {
        let (mut config, mut action) = script.load()?;
        action.retain = None;
        if !tuning.keeps_times {
            (action.expires_in, action.max_expires_in, action.undo_window) = (DEADLINE, DEADLINE, tuning.undo_window);
        }
        if !tuning.keeps_rules {
            action.remove_approving_rules();
            action.waive_passkeys();
        }
        let grants = action.permissions().map(|name| Grant { permission: name.into(), scope: None }).collect();
        let is_source = |name: &str| action.fact_sources().any(|source| source == name);
        let is_target = |name: &str| Some(name) == action.destination();
        config.destinations.retain(|one| is_target(&one.identity.name) || is_source(&one.identity.name));
        for destination in &mut config.destinations {
            let name = destination.identity.name.clone();
            if is_source(&name) && script.facts.is_none() {
                keep_reading(destination, |destination| receiver.stand_in_for(destination))?;
                continue;
            }
            match tuning.live.as_ref().filter(|_| is_target(&name)) {
                Some(witness) => witness.attend(destination),
                None => receiver.stand_in_for(destination)?,
            }
            if is_source(&name) {
                shelf.stand_in_for(destination);
            }
        }
        // A rehearsal must post nothing, and take no press that is meant for the real gate.
        config.channels.clear();
        config.upstreams.retain(|upstream| is_source(upstream.name()) && script.facts.is_none());
        config.actions.retain(|name, other| action.is_proxied() && is_target(name) && other.is_proxied());
        config.actions.insert(action.name.clone(), action);

        let listener = TcpListener::bind("127.0.0.1:0").await?.into_std()?;
        let url = format!("http://{}", listener.local_addr()?);
        let store = Store::open(Arc::new(Sqlite::open(&folder.join("rehearsal.db"))?), secret).await?;
        let server = server::Server::new(store, config);
        let gate = server.gate().clone();
        gate.take_over_leases().await;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.spawn(async move {
            let (reloads, stop) = (futures_util::stream::pending(), std::future::pending());
            server.serve(TcpListener::from_std(listener)?, reloads, stop).await;
            anyhow::Ok(())
        });
        Ok(Self { runtime: Some(runtime), url, gate, grants })
    }
}

impl<'a> Stage<'a> {
    pub async fn open(script: &'a Script, tuning: Tuning) -> Result<Self> {
        let (folder, receiver) = (tempfile::tempdir()?, Receiver::start(tuning.first_answer).await?);
        let secret = Secret::new(&rand::random::<[u8; 32]>());
        let shelf = Shelf::default();
        let server = Server::start(script, &tuning, &receiver, &shelf, folder.path(), secret).await?;
        let agent = wire::AddAgent { name: "rehearsal".into(), ..wire::AddAgent::default() };
        let key = server.gate.operator().add_agent(agent).await?.key;
        let agent = Client::new(&server.url, &key)?;

        let (config, action) = script.load()?;
        shelf.set(script.facts.as_ref().map(|values| GivenFacts::new(&action, values)).transpose()?);
        let (mut content, mut files) =
            (script.content.as_object().context("the content must be a JSON object")?.clone(), Vec::new());
        for (_, value) in content.iter_mut().filter(|(name, _)| action.is_file(name)) {
            let values =
                if let Json::Array(items) = value { items.as_mut_slice() } else { std::slice::from_mut(value) };
            for value in values {
                if let Json::String(path) = value {
                    let (id, bytes) = upload(&agent, &script.folder.join(&*path)).await?;
                    path.clone_from(&id);
                    files.push((id, bytes));
                }
            }
        }
        let proposal = Proposal {
            scope: script.scope.as_ref().map(|scope| scope.as_str().into()),
            requested_by: Some(REQUESTER.into()),
            ..Proposal::new(&action.name, view::json(&content.into()))
        };
        let destination = config.destinations.iter().find(|one| Some(&*one.identity.name) == action.destination());
        let (dedupes_for, allows_self_approval) =
            (destination.and_then(|one| one.dedupes_for), action.allow_self_approval);
        Ok(Self {
            receiver,
            shelf,
            agent,
            proposal,
            files,
            dedupes_for,
            allows_self_approval,
            script,
            server,
            key,
            folder,
        })
    }

    /// Stops the server with no warning, and starts another on its database.
    pub async fn restart(&mut self) -> Result<()> {
        self.restart_with(&Tuning::default()).await
    }

    pub async fn restart_with(&mut self, tuning: &Tuning) -> Result<()> {
        self.server.runtime.take().into_iter().for_each(Runtime::shutdown_background);
        let secret = self.server.gate.secret().clone();
        self.server =
            Server::start(self.script, tuning, &self.receiver, &self.shelf, self.folder.path(), secret).await?;
        self.agent = Client::new(&self.server.url, &self.key)?;
        Ok(())
    }

    pub async fn propose(&self) -> Result<Request> {
        Ok(self.agent.propose(&self.proposal).await?)
    }

    pub async fn revision(&self, request: &Request) -> Result<Revision> {
        let sealed = self.agent.revision(&request.id, request.revision).await?.sealed;
        Revision::open(sealed.into(), &request.digest).context("the revision does not match its digest")
    }

    /// The server's URL, and the agent's key.
    pub fn access(&self) -> (&str, &str) {
        (&self.server.url, &self.key)
    }

    pub fn token_store(&self) -> visto_gate::TokenStore {
        self.server.gate.token_store()
    }

    pub fn caller(&self, credential: &str) -> Result<Client> {
        Ok(Client::new(&self.server.url, credential)?)
    }

    pub fn gate(&self) -> &Gate {
        &self.server.gate
    }

    pub fn operator(&self) -> Operator {
        self.server.gate.operator()
    }

    pub async fn add(&self, person: Person) -> Result<Client> {
        let operator = self.operator();
        operator.add_person(&person).await?;
        self.caller(&operator.token_for(person.name()).await?)
    }

    /// Someone who holds every permission that the action can call for.
    pub async fn add_reviewer(&self, email: Option<&str>) -> Result<Client> {
        let email = email.map_or_else(|| format!("reviewer-{:x}@example.com", rand::random::<u64>()), String::from);
        self.add(Person::listed(email, self.server.grants.clone())).await
    }

    /// Has as many people approve as are needed, and gives the last of them.
    pub async fn approve(&self, request: &Request) -> Result<Client> {
        for _ in 0..request.approvals.needed {
            let reviewer = self.add_reviewer(None).await?;
            if reviewer.decide(&request.id, &Decide::new(Verdict::Approve, &request.digest)).await?.state
                != State::Pending
            {
                return Ok(reviewer);
            }
        }
        anyhow::bail!("it is still pending with all the approvals that it needs")
    }

    /// Where the agent's own code acts, plays an agent that tries to: it sends the content if its claim succeeds.
    pub async fn play_agent(&self, request: &Request, lease: u32) -> Result<()> {
        let (digest, claim_id) = (request.digest.clone(), format!("{:x}", rand::random::<u64>()));
        let claim = Claim { digest, claim_id: claim_id.clone(), lease: Some(lease) };
        let claimed = match self.agent.claim(&request.id, &claim).await {
            Err(wire::Error::Problem(_)) => return Ok(()),
            claimed => claimed?,
        };
        let is_accepted = self.receiver.post(&claimed.delivery.idempotency_key, claimed.content.as_str()).await;
        let result = if is_accepted { ClaimResult::Sent } else { ClaimResult::Unknown };
        self.agent.report(&request.id, &wire::Report { claim_id, result, response: None }).await?;
        Ok(())
    }

    /// The request, once the gate has no more to do with it.
    pub async fn settled(&self, request: &Request) -> Result<Request> {
        self.until(request, |now| !matches!(now.state, State::Pending | State::Approved | State::Sending)).await
    }

    pub async fn until(&self, request: &Request, is_there: impl Fn(&Request) -> bool) -> Result<Request> {
        let started = Instant::now();
        loop {
            let now = self.agent.get(&request.id).await?;
            if is_there(&now) {
                return Ok(now);
            }
            ensure!(
                started.elapsed() < PATIENCE,
                "it stayed `{}`. {}",
                now.state,
                now.delivery.error.unwrap_or_default()
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn upload(agent: &Client, file: &Path) -> Result<(String, Vec<u8>)> {
    let bytes = std::fs::read(file)
        .with_context(|| format!("cannot read {}. In a rehearsal, a `file` field holds a path", file.display()))?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    Ok((agent.upload(&name, "application/octet-stream", bytes.clone()).await?.id, bytes))
}
