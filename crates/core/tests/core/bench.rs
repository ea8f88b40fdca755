//! A request on the bench, with a clock that the test moves.

use serde_json::{Value, json};
use visto_core::{
    Code, Json, Period, Refusal, Timestamp,
    action::{Action, Destination, DestinationKind},
    authority::{Agent, Caller, Person},
    change::Change,
    delivery::{Report, SendResult},
    event::Link,
    fact::{Finding, Reply},
    id::{AgentId, LeaseToken, RequestId},
    lifecycle::{
        Attempt, Command, Context, Decide, Operation, Proposal, Proposed, Revise, SendPolicy, {self},
    },
    notify::ChannelScopes,
    request::{Request, Verdict, Via},
    secret::Secret,
};

pub const START: Timestamp = Timestamp(1_800_000_000_000);

pub fn parse(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

pub fn agent() -> Agent {
    Agent {
        id: AgentId::new(1),
        name: "bot".into(),
        actions: vec![],
        scopes: vec![],
        callbacks: vec![],
        is_suspended: false,
        webhook_salt: String::new(),
        retiring_salts: Vec::new(),
        client: None,
        past: Default::default(),
        key: None,
    }
}

pub fn person(name: &str, grants: &[&str]) -> Person {
    Person::listed(format!("{name}@example.com"), grants.iter().map(|grant| grant.parse().unwrap()).collect())
}

pub fn reviewer() -> Caller {
    Caller::Person(person("reviewer", &["approve"]))
}

pub fn decision(verdict: Verdict, digest: &str) -> Decide {
    Decide {
        verdict,
        digest: digest.into(),
        comment: Some("Because.".into()),
        content: None,
        standing: None,
        via: Via::Api,
    }
}

fn destinations() -> [Destination; 2] {
    let destination = |name: &str, kind| Destination {
        name: name.into(),
        origin: "https://example.com".into(),
        base_url: name.into(),
        kind,
        headers: vec!["x-api-key".into(), "idempotency-key".into()],
    };
    [
        destination("crm", DestinationKind::Http),
        destination("mail", DestinationKind::Smtp { from: "sales@example.com".into() }),
    ]
}

fn channels() -> [ChannelScopes; 3] {
    let channel = |name: &str, scopes| ChannelScopes { name: name.into(), scopes };
    [channel("team", vec![]), channel("managers", vec![]), channel("north", vec!["north".parse().unwrap()])]
}

/// An action that lasts a minute and sends its `text` to an HTTP destination, unless `settings` say otherwise.
pub fn action(settings: Value) -> Action {
    let mut spec = json!({ "permission": "approve", "expires_in": "60s", "fields": { "text": { "type": "text" } }, "send": { "via": "crm" } });
    spec.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Action::compile("offer", serde_json::from_value(spec).unwrap(), None, &destinations()).unwrap()
}

fn replies_to(refusal: Option<&Refusal>, finding: &Finding, at: Timestamp) -> Vec<Reply> {
    let questions = refusal.into_iter().flat_map(|refusal| refusal.questions.clone());
    questions
        .map(|question| Reply { question, origin: "https://example.com".into(), at, finding: finding.clone() })
        .collect()
}

pub struct Bench {
    pub action: Action,
    pub request: Request,
    pub now: Timestamp,
    pub secret: Secret,
    pub dedupes_for: Option<Period>,
    /// The people in the gate's list, as they are now.
    pub people: Vec<Person>,
    /// What every source of facts says now.
    pub finding: Finding,
    /// How many questions sources have been asked.
    pub readings: usize,
    pub links: Vec<Link>,
    pub last_change: Option<Change>,
    entropy: u128,
}

impl Bench {
    pub fn new(settings: Value) -> Self {
        Self::propose(settings, r#"{"text": "first"}"#).unwrap()
    }

    pub fn propose(settings: Value, content: &str) -> Result<Self, Refusal> {
        Self::propose_with(settings, content, Finding::Down("There is no source.".into()))
    }

    pub fn propose_with(settings: Value, content: &str, finding: Finding) -> Result<Self, Refusal> {
        let (action, secret) = (action(settings), Secret::new(b"test"));
        let proposal = Proposal { action: action.name.clone(), content: parse(content), ..Proposal::default() }
            .admit(&agent(), &action)?;
        let channels = channels();
        let context = Context { action: Some(&action), channels: &channels, ..Context::new(START, &secret, 1) };
        let propose = |context| proposal.propose(RequestId::new(1), &agent(), vec![], 0, context);
        let replies = replies_to(propose(context).err().as_ref(), &finding, START);
        let Proposed::New(change) = propose(Context { replies: &replies, ..context })? else {
            panic!("a repeat of nothing")
        };
        let (request, links) = (change.request.clone(), change.events.clone());
        Ok(Self {
            action,
            request,
            now: START,
            secret,
            dedupes_for: None,
            people: vec![],
            finding,
            readings: replies.len(),
            links,
            last_change: Some(*change),
            entropy: 1,
        })
    }

    pub fn pass(&mut self, period: Period) -> &mut Self {
        self.now = self.now + period;
        self
    }

    /// Gives whether it was a repeat. The request goes through its stored form, as it does in the gate.
    pub fn run(&mut self, command: Command) -> Result<bool, Code> {
        self.entropy = self.entropy.wrapping_mul(0x2545_f491_4f6c_dd1d).wrapping_add(1);
        let context = Context {
            action: Some(&self.action),
            approvers: &self.people,
            channels: &channels(),
            ..Context::new(self.now, &self.secret, self.entropy)
        };
        let mut replies = Vec::new();
        let applied = loop {
            let applied = lifecycle::apply(&self.request, &command, Context { replies: &replies, ..context });
            match replies_to(applied.refusal.as_ref(), &self.finding, self.now) {
                more if more.is_empty() => break applied,
                more => replies.extend(more),
            }
        };
        self.readings += replies.len();
        if let Some(Change { request, events, .. }) = &applied.change {
            let restored =
                Request::restore(&request.to_record(&self.secret), request.revision.bytes().into(), &self.secret)
                    .unwrap();
            self.request = Request { agent_removed: request.agent_removed, pauses: request.pauses.clone(), ..restored };
            self.links.extend(events.clone());
        }
        self.last_change = applied.change;
        applied.refusal.map_or(Ok(applied.repeat), |refusal| Err(refusal.code))
    }

    pub fn as_agent(&mut self, call: Operation) -> Result<bool, Code> {
        self.run(Command::Operate(Caller::Agent(agent()), call))
    }

    pub fn decide_on(&mut self, caller: Caller, verdict: Verdict, digest: &str) -> Result<bool, Code> {
        self.run(Command::Decide(caller, decision(verdict, digest), None))
    }

    pub fn decide(&mut self, caller: Caller, verdict: Verdict) -> Result<bool, Code> {
        self.decide_on(caller, verdict, &self.digest())
    }

    pub fn approve(&mut self) -> &mut Self {
        self.decide(reviewer(), Verdict::Approve).unwrap();
        self
    }

    pub fn revise(&mut self, text: &str, expires_in: Option<Period>) -> Result<bool, Code> {
        let content = parse(&json!({ "text": text }).to_string());
        self.as_agent(Operation::Revise(Revise {
            digest: self.digest(),
            content,
            title: None,
            summary: None,
            expires_in,
        }))
    }

    pub fn digest(&self) -> String {
        self.request.digest().into()
    }

    pub fn policy(&self) -> SendPolicy {
        SendPolicy {
            pin: destinations()[0].pin(&self.secret),
            dedupes_for: self.dedupes_for,
            timeout: Period::seconds(1),
        }
    }

    /// Gives whether the holder of this lease is to transmit.
    pub fn begin(&mut self, lease: u128) -> bool {
        self.run(Command::Begin(Attempt { lease: LeaseToken::new(lease), policy: Some(self.policy()) })).unwrap();
        self.request.delivery.in_flight == Some(LeaseToken::new(lease))
    }

    pub fn finish(&mut self, lease: u128, digest: String, result: SendResult) {
        let finish = Command::Finish {
            lease: LeaseToken::new(lease),
            digest,
            report: Report::error(result, "test"),
            policy: Some(self.policy()),
        };
        self.run(finish).unwrap();
    }

    pub fn attempt(&mut self, result: SendResult) -> &mut Self {
        let lease = self.entropy;
        assert!(self.begin(lease), "no attempt was begun");
        self.finish(lease, self.digest(), result);
        self
    }
}
