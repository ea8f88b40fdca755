//! A fresh store, and real changes from the core to commit to it.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde_json::json;
use visto_core::{
    Json,
    action::{Action, Destination, DestinationKind},
    authority::{Agent, Caller, Person},
    change::Change,
    id::{AgentId, RequestId},
    lifecycle::{self, Command, Context, Decide, Proposal, Proposed},
    request::{Request, Verdict, Via},
    secret::Secret,
};
use visto_store::{
    KeySource, Store,
    driver::{Driver, Sqlite, Statement},
};

pub struct Fixture {
    pub store: Store,
    pub driver: Arc<dyn Driver>,
    pub agent: Agent,
    action: Action,
    serial: AtomicU64,
    _home: Box<dyn Any + Send + Sync>,
}

/// The fixture's key, and one to rotate to.
pub struct BothKeys;

impl KeySource for BothKeys {
    fn keys(&self) -> Vec<String> {
        vec!["test".into(), "next".into()]
    }

    fn place(&self) -> String {
        "here".into()
    }
}

pub fn proposal(key: &str) -> Proposal {
    let content = Json::parse(br#"{"price": 10.10, "text": "a\u0000b"}"#).unwrap();
    Proposal { action: "offer".into(), content, key: Some(key.into()), ..Proposal::default() }
}

impl Fixture {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::on(Arc::new(Sqlite::open(&folder.path().join("visto.db")).unwrap()), Box::new(folder)).await
    }

    /// Tests that run together share a server, and each has a database of its own.
    #[cfg(feature = "postgres-tests")]
    pub async fn postgres() -> Self {
        Self::postgres_with("").await
    }

    /// With more for the end of its URL.
    #[cfg(feature = "postgres-tests")]
    pub async fn postgres_with(parameters: &str) -> Self {
        use std::sync::{Mutex, Weak};

        use xtask::postgres::Postgres;

        static SERVER: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        static DATABASES: AtomicU64 = AtomicU64::new(0);
        let server = {
            let mut shared = SERVER.lock().unwrap();
            let server = shared.upgrade().unwrap_or_else(|| Arc::new(Postgres::start().unwrap()));
            *shared = Arc::downgrade(&server);
            server
        };
        let name = format!("test{}", DATABASES.fetch_add(1, Relaxed));
        let (client, connection) = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        let url = format!("{}?dbname={name}{parameters}", server.url());
        Self::on(
            Arc::new(
                visto_store::driver::Postgres::open(&url, ".".as_ref(), 8, visto_store::driver::IfEarlier::Upgrade)
                    .await
                    .unwrap(),
            ),
            Box::new(server),
        )
        .await
    }

    async fn on(driver: Arc<dyn Driver>, home: Box<dyn Any + Send + Sync>) -> Self {
        let crm = Destination {
            name: "crm".into(),
            origin: String::new(),
            base_url: String::new(),
            kind: DestinationKind::Http,
            headers: vec![],
        };
        let spec = serde_json::from_value(json!({ "permission": "approve", "send": { "via": "crm" } })).unwrap();
        Self {
            store: Store::open(driver.clone(), Secret::new(b"test")).await.unwrap(),
            driver,
            agent: Agent {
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
            },
            action: Action::compile("offer", spec, None, &[crm]).unwrap(),
            serial: AtomicU64::new(1),
            _home: home,
        }
    }

    async fn context(&self) -> Context<'_> {
        let entropy = self.serial.fetch_add(1, Relaxed).into();
        Context {
            action: Some(&self.action),
            ..Context::new(self.store.now().await.unwrap(), self.store.secret(), entropy)
        }
    }

    /// The change that would make a new request, as if nothing like it had been seen.
    pub async fn proposing(&self, proposal: Proposal) -> Change {
        let context = self.context().await;
        let Ok(Proposed::New(change)) =
            proposal.propose(RequestId::new(context.entropy), &self.agent, vec![], 0, context)
        else {
            panic!()
        };
        *change
    }

    pub async fn applying(&self, request: &Request, command: Command) -> Change {
        lifecycle::apply(request, &command, self.context().await).change.unwrap()
    }

    pub async fn deciding(&self, request: &Request, verdict: Verdict) -> Change {
        let person = Person::listed("reviewer@example.com".into(), vec!["approve".parse().unwrap()]);
        let decide = Decide {
            verdict,
            digest: request.digest().into(),
            comment: Some("Because.".into()),
            content: None,
            standing: None,
            via: Via::Api,
        };
        self.applying(request, Command::Decide(Caller::Person(person), decide, None)).await
    }

    pub async fn commit(&self, change: Change) -> Request {
        self.store.commit(&change).await.unwrap();
        change.request
    }

    pub async fn pending(&self, proposal: Proposal) -> Request {
        self.commit(self.proposing(proposal).await).await
    }

    pub async fn decided(&self, proposal: Proposal, verdict: Verdict) -> Request {
        self.commit(self.deciding(&self.pending(proposal).await, verdict).await).await
    }

    pub async fn stored(&self, request: &Request) -> Request {
        self.store.request(&request.id).await.unwrap().unwrap().0
    }

    pub async fn rows(&self, table: &str) -> i64 {
        self.count(&format!("visto.{table}")).await
    }

    pub async fn count(&self, source: &str) -> i64 {
        self.store.driver().read(Statement::new(format!("SELECT count(*) FROM {source}"))).await.unwrap()[0]
            .next()
            .unwrap()
    }

    pub async fn execute(&self, sql: &'static str) {
        self.store.driver().write(vec![Statement::new(sql)]).await.unwrap();
    }
}

/// Starts all of the calls at once.
pub async fn race<T: Send + 'static>(
    calls: impl IntoIterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    calls.into_iter().collect::<tokio::task::JoinSet<_>>().join_all().await
}
