//! One run: the load, the order of the faults and the events, and the report.
//!
//! It blocks while it injects faults, so the load and the receiver run on the runtime's own threads.

use std::{
    collections::BTreeMap,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{runtime::Handle, task::JoinSet};

use crate::{
    admin::Admin,
    caller::STALL,
    cluster::{Cluster, Fault},
    judge::Figures,
    ledger::{Breach, Ledger},
    load::Load,
    plan::{self, Kind, TENANTS},
    receiver,
};

/// It shares no factor with the number of faults in a round, so that each kind of fault meets a pause.
const FAULTS_TO_A_PAUSE: usize = 7;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(30);

pub struct Size {
    pub requests: usize,
    pub faults: usize,
    pub kinds: Vec<Kind>,
}

struct Run {
    size: Size,
    runtime: Handle,
    ledger: Arc<Mutex<Ledger>>,
    load: Arc<Load>,
    clients: JoinSet<()>,
    admin: Admin,
    cluster: Cluster,
    struck: BTreeMap<Fault, usize>,
    started: Instant,
    reported: Instant,
}

pub fn run(size: Size, on_postgres: bool, faults: &[Fault]) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let ledger = Arc::new(Mutex::new(Ledger::new(&size.kinds)));
    let mut cluster = Cluster::start(on_postgres, &plan::configuration(&size.kinds, &receiver::start(ledger.clone())));
    let (load, mut admin) = (Arc::new(Load::new(&cluster, ledger.clone())), Admin::new(&cluster, ledger.clone()));
    (0..TENANTS).for_each(|tenant| runtime.block_on(admin.put_tenant(tenant)));
    let takeover = on_postgres.then(|| runtime.block_on(load.measure_takeover(&mut cluster)));

    let (clients, now) = (load.start(size.clients()), Instant::now());
    let (runtime, struck) = (runtime.handle().clone(), BTreeMap::new());
    let mut run = Run { size, runtime, ledger, load, clients, admin, cluster, struck, started: now, reported: now };
    run.strike_all(faults);
    run.settle();
    let figures = run.judge();
    run.report(&figures, takeover);
    assert!(takeover.is_none_or(|time| time < Duration::from_secs(15)));
}

impl Size {
    /// A long run is quicker with more, since callers share commits.
    fn clients(&self) -> usize {
        (self.requests / 1000).clamp(24, 96)
    }
}

impl Run {
    fn strike_all(&mut self, faults: &[Fault]) {
        let Size { requests, faults: count, .. } = self.size;
        for (number, fault) in faults.iter().cycle().take(count).enumerate() {
            if number == count / 4 {
                self.back_up_and_restore();
            }
            if number == count / 2 {
                self.say("the key rotation begins");
                self.cluster.begin_rotation();
            }
            let round = number / FAULTS_TO_A_PAUSE;
            match number % FAULTS_TO_A_PAUSE {
                0 => self.runtime.block_on(self.admin.pause((round % 5 != 1).then_some(round % TENANTS))),
                2 => self.runtime.block_on(self.admin.resume_all()),
                4 => self.runtime.block_on(self.admin.put_tenant(round % TENANTS)),
                _ => {}
            }
            // Faults are spread over the requests, and each meets a system that is at work.
            self.work_until(requests * (number + 1) / (count + 1));
            *self.struck.entry(self.cluster.strike(*fault)).or_default() += 1;
        }
        self.cluster.thaw();
        self.runtime.block_on(self.admin.resume_all());
        self.work_until(requests);
        while self.cluster.is_rotating() {
            self.show_progress();
            sleep(Duration::from_millis(50));
        }
        self.cluster.finish_rotation();
        self.work_until(requests);
    }

    /// A pause makes sure that the backup holds approved requests, which then go out before it is restored.
    fn back_up_and_restore(&mut self) {
        self.cluster.thaw();
        self.runtime.block_on(self.admin.resume_all());
        self.runtime.block_on(self.admin.pause(Some(0)));
        self.hurry_until(|ledger| ledger.pause.is_some_and(|pause| pause.held > 0));
        self.say("the backup begins");
        self.ledger.lock().is_forgetful = true;
        self.cluster.back_up();
        self.runtime.block_on(self.admin.resume_all());
        let pause = self.admin.pauses;
        self.wait_until(|ledger| ledger.released == pause);
        let cycles = self.ledger.lock().cycles;
        self.hurry_until(|ledger| ledger.cycles >= cycles + 20);

        self.say("the restore begins");
        self.cluster.kill_all();
        self.runtime.block_on(self.load.abandon(std::mem::take(&mut self.clients)));
        self.cluster.restore();
        self.ledger.lock().is_forgetful = false;
        self.clients = self.load.start(self.size.clients());
        self.runtime.block_on(self.admin.resume_all());
    }

    /// Lets the load reach `done`, and run on at full speed for as many requests as lie between two faults.
    fn work_until(&mut self, done: usize) {
        let done = done.max(self.ledger.lock().done + 10);
        self.hurry_until(|ledger| ledger.done >= done);
        let cycles = self.ledger.lock().cycles;
        self.load.hurry_until(cycles + self.size.requests / (self.size.faults + 1) / 2);
    }

    fn hurry_until(&mut self, is_reached: impl Fn(&Ledger) -> bool) {
        self.load.hurry_until(usize::MAX);
        self.wait_until(is_reached);
        self.load.hurry_until(0);
    }

    fn wait_until(&mut self, is_reached: impl Fn(&Ledger) -> bool) {
        let started = Instant::now();
        while !is_reached(&self.ledger.lock()) {
            assert!(started.elapsed() < STALL * 2, "the load has stalled");
            assert!(self.clients.try_join_next().is_none(), "a client has given up");
            self.show_progress();
            sleep(Duration::from_millis(5));
        }
    }

    fn settle(&mut self) {
        self.runtime.block_on(self.load.stop(std::mem::take(&mut self.clients)));
        self.say("the load has stopped");
        let started = Instant::now();
        // What has not settled by then is for the judge to count.
        while !self.runtime.block_on(self.load.has_settled()) && started.elapsed() < STALL {
            self.runtime.block_on(self.admin.resume_all());
            self.show_progress();
            sleep(Duration::from_millis(250));
        }
    }

    fn judge(&mut self) -> Figures {
        let (mut figures, load) = (Figures::default(), self.load.clone());
        self.runtime.clone().block_on(load.for_each_request(|request| {
            figures.judge(&mut self.ledger.lock(), request);
            if figures.get("requests").is_multiple_of(100_000) {
                self.say(&format!("{} requests are judged", figures.get("requests")));
            }
        }));
        figures.judge_the_rest(&mut self.ledger.lock());
        self.cluster.kill_all();
        self.say("the history is being verified");
        if let Err(findings) = self.cluster.try_command("audit verify") {
            let start = &findings[..findings.floor_char_boundary(4000)];
            self.ledger.lock().breach(Breach::Other, format!("the history does not verify: {start}"));
        }
        figures
    }

    fn report(&self, figures: &Figures, takeover: Option<Duration>) {
        self.say("the run has ended");
        println!("Receivers: {:?}. Faults: {:?}. Takeover: {takeover:?}.", self.size.kinds, self.struck);
        let (pauses, credentials) = (self.admin.pauses, self.admin.credentials - TENANTS);
        println!("Events: {pauses} pauses, {credentials} replaced credentials, 1 restore, 1 key rotation.");
        figures.print();
        let ledger = self.ledger.lock();
        let [lost, doubled, unapproved] = [Breach::Lost, Breach::Doubled, Breach::Unapproved]
            .map(|breach| ledger.breaches.get(&breach).copied().unwrap_or(0));
        println!("lost {lost}, doubled {doubled}, unapproved {unapproved}, unknown {}", figures.get("unknown"));
        assert!(ledger.breaches.is_empty(), "{:?}, such as:\n{}", ledger.breaches, ledger.shown.join("\n"));

        // A run that never got to these would keep every promise.
        let mut reached = vec![
            "sent for a tenant",
            "sent after a recheck of facts",
            "sent after a changed fact and a second approval",
            "unknown through the restore, and had arrived",
            "proposed after the backup began, and gone with the restore",
        ];
        reached.extend(self.size.kinds.contains(&Kind::Confirming).then_some("sent, as `confirm` found"));
        reached.retain(|what| figures.get(what) == 0);
        assert!(reached.is_empty(), "no request was {reached:?}");
    }

    fn show_progress(&mut self) {
        if self.reported.elapsed() >= PROGRESS_INTERVAL {
            self.reported = Instant::now();
            self.say(if self.cluster.is_rotating() { "rotating the key" } else { "running" });
        }
    }

    fn say(&self, what: &str) {
        let (seconds, faults) = (self.started.elapsed().as_secs(), self.struck.values().sum::<usize>());
        let Ledger { done, arrivals, .. } = *self.ledger.lock();
        println!("{seconds:>5} s, {done} requests, {arrivals} arrivals, {faults} faults: {what}");
    }
}
