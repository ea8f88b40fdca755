//! The agent and the reviewer, who take many requests at once through their plans.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use visto_client::{Code, Decide, Error, ListRequests, Request, Revise, State, Verdict};

use crate::{
    caller::{Caller, STALL},
    cluster::Cluster,
    ledger::{Breach, Ledger},
    plan::{HELD, Plan},
};

const PATIENCE: Duration = Duration::from_secs(1);
/// Between two cycles of a client that is ahead of the faults.
const AMBLE: Duration = Duration::from_secs(3);

pub struct Load {
    agent: Caller,
    reviewer: Caller,
    ledger: Arc<Mutex<Ledger>>,
    /// The clients run flat out until this many cycles have ended. Beyond that they slow down, and never stop.
    pace: watch::Sender<usize>,
    is_stopping: AtomicBool,
    /// Approved on stale facts, with their ids. The gate is to ask about them again.
    to_approve_again: Mutex<VecDeque<(Plan, String)>>,
}

impl Load {
    pub fn new(cluster: &Cluster, ledger: Arc<Mutex<Ledger>>) -> Self {
        let key = &cluster.command("agents add load")["key"];
        cluster.command("people add reviewer@example.com --grant approve");
        let token = &cluster.command("people token reviewer@example.com")["token"];
        Self {
            agent: Caller::new(&cluster.urls(), key, PATIENCE),
            reviewer: Caller::new(&cluster.urls(), token, PATIENCE),
            ledger,
            pace: watch::Sender::new(0),
            is_stopping: false.into(),
            to_approve_again: Mutex::default(),
        }
    }

    pub fn start(self: &Arc<Self>, clients: usize) -> JoinSet<()> {
        (0..clients).map(|_| self.clone().keep_calling()).collect()
    }

    pub fn hurry_until(&self, cycles: usize) {
        self.pace.send_replace(cycles);
    }

    async fn keep_calling(self: Arc<Self>) {
        let mut pace = self.pace.subscribe();
        while !self.is_stopping.load(Relaxed) {
            let plan = self.ledger.lock().begin();
            self.expect_success(&plan, self.cycle(&plan).await);
            if plan.number.is_multiple_of(8) {
                self.approve_again().await;
            }
            let cycles = self.ledger.lock().cycles;
            let _ = timeout(AMBLE.mul_f32(rand::random()), pace.wait_for(|until| cycles < *until)).await;
        }
    }

    fn expect_success(&self, plan: &Plan, result: Result<(), Error>) {
        if let Err(error) = result {
            let is_lost = error.code() == Some(Code::NotFound);
            let breach = if is_lost { Breach::Lost } else { Breach::Other };
            self.ledger.lock().breach(breach, format!("a call about {} was refused: {error}", plan.name()));
        }
    }

    async fn cycle(&self, plan: &Plan) -> Result<(), Error> {
        let proposal = plan.proposal();
        let mut request = self.agent.insist(|agent| agent.propose(&proposal)).await?;
        self.ledger.lock().note_answer(plan, &request);
        let id = request.id.clone();
        if plan.is_revised {
            let stale = Decide::new(Verdict::Approve, &request.digest);
            let revise = Revise { digest: request.digest, content: plan.content(true), ..Revise::default() };
            request = self.agent.insist(|agent| agent.revise(&id, &revise)).await?;
            self.ledger.lock().note_answer(plan, &request);
            let refused = self.reviewer.insist(|person| person.decide(&id, &stale)).await;
            if refused.as_ref().err().and_then(Error::code) != Some(Code::StaleDigest) {
                let answer = refused.map(|request| request.state);
                self.ledger.lock().breach(Breach::Other, format!("an old digest of {} got {answer:?}", plan.name()));
            }
        }
        if !plan.has_stale_facts {
            return self.finish(plan, &request).await;
        }
        self.ledger.lock().entries[plan.number].has_record_changed = true;
        self.decide(plan, &request, Verdict::Approve).await?;
        self.to_approve_again.lock().push_back((*plan, id));
        Ok(())
    }

    async fn finish(&self, plan: &Plan, request: &Request) -> Result<(), Error> {
        if plan.verdict == Some(Verdict::Approve) {
            self.ledger.lock().note_intent_to_approve(plan);
        }
        if let Some(verdict) = plan.verdict {
            self.decide(plan, request, verdict).await?;
        }
        self.ledger.lock().note_end(plan);
        Ok(())
    }

    async fn decide(&self, plan: &Plan, request: &Request, verdict: Verdict) -> Result<(), Error> {
        let decide = Decide::new(verdict, &request.digest);
        let decided = self.reviewer.insist(|person| person.decide(&request.id, &decide)).await?;
        self.ledger.lock().note_answer(plan, &decided);
        Ok(())
    }

    /// Looks at one request that was approved on stale facts. A pause may keep it waiting, so no client waits for it.
    async fn approve_again(&self) {
        let Some((plan, id)) = self.to_approve_again.lock().pop_front() else { return };
        let result = match self.reviewer.insist(|person| person.get(&id)).await {
            Ok(request) if request.state == State::Pending => self.finish(&plan, &request).await,
            Ok(request) if request.state == State::Approved => {
                return self.to_approve_again.lock().push_back((plan, id));
            }
            Ok(request) => Err(Error::Unusable(format!("it is {} in spite of its stale facts", request.state))),
            Err(error) => Err(error),
        };
        self.expect_success(&plan, result);
    }

    /// Kills a node in the midst of an attempt, and times how long the others take to deal with it.
    pub async fn measure_takeover(&self, cluster: &mut Cluster) -> Duration {
        cluster.kill(1);
        cluster.kill(2);
        let plan = self.ledger.lock().plan(HELD);
        let proposal = plan.proposal();
        let request = self.agent.insist(|agent| agent.propose(&proposal)).await.unwrap();
        self.finish(&plan, &request).await.unwrap();
        let started = Instant::now();
        while self.ledger.lock().entries[HELD].arrivals == 0 {
            assert!(started.elapsed() < STALL, "nothing was sent");
            sleep(Duration::from_millis(10)).await;
        }
        cluster.revive(1);
        cluster.revive(2);
        cluster.kill(0);
        let killed = Instant::now();
        let taken_over = self.reviewer.on(1).wait(&request.id, 60).await.unwrap();
        let time = killed.elapsed();
        assert!(matches!(taken_over.state, State::Sent | State::Unknown));
        cluster.revive(0);
        time
    }

    /// For a restore, after which a repeated call would be a new proposal or a new approval.
    pub async fn abandon(&self, mut clients: JoinSet<()>) {
        clients.shutdown().await;
        self.to_approve_again.lock().clear();
    }

    pub async fn stop(&self, clients: JoinSet<()>) {
        self.is_stopping.store(true, Relaxed);
        self.hurry_until(usize::MAX);
        clients.join_all().await;
    }

    /// Gives whether all that was approved has been dealt with.
    pub async fn has_settled(&self) -> bool {
        let waiting = self.to_approve_again.lock().len();
        for _ in 0..waiting {
            self.approve_again().await;
        }
        // Twice over, since a request may go from one of these states to the other between two looks.
        for state in [State::Approved, State::Sending, State::Approved, State::Sending] {
            let query = ListRequests { state: Some(state), limit: Some(1), ..ListRequests::default() };
            let page = self.agent.insist(|agent| agent.list(&query)).await.unwrap();
            if !page.items.is_empty() || page.next_cursor.is_some() {
                return false;
            }
        }
        self.to_approve_again.lock().is_empty()
    }

    pub async fn for_each_request(&self, mut visit: impl FnMut(&Request)) {
        let mut query = ListRequests { limit: Some(200), ..ListRequests::default() };
        loop {
            let page = self.agent.insist(|agent| agent.list(&query)).await.unwrap();
            page.items.iter().for_each(&mut visit);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                return;
            }
        }
    }
}
