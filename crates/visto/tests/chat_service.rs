//! Adds a chat service, with this one file and the one line that registers it, and has a person approve through it.
#![allow(clippy::unwrap_used, reason = "all of this is a test")]

use std::{future::pending, path::Path, sync::Arc};

use async_trait::async_trait;
use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};
use visto::{config::Config, server::Server};
use visto_channels::{Context, Fault, Kind, Mistake, Notice, Place, Press, Pressed, Presser, Service, Table};
use visto_client::{AddAgent, Client, Proposal, State as RequestState};
use visto_core::{
    authority::Person,
    secret::{Secret, equal_in_constant_time},
};
use visto_gate::Gate;
use visto_store::{Store, driver::Sqlite};

/// Posts its cards to a loft, which sends presses back to `/pigeon`. Accounts there are email addresses.
struct Pigeon {
    loft: Vec<String>,
    password: String,
    api: (String, visto_connect::outbound::Client),
}

#[async_trait]
impl Service for Pigeon {
    fn kind() -> Kind {
        Kind { name: "pigeon", label: "Pigeon", keys: &["loft", "password", "api_url"], links_by_code: false }
    }

    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake> {
        Ok(Self {
            loft: vec![table.get("loft")?.ok_or_else(|| Mistake::missing("loft"))?],
            password: table.secret("password")?.ok_or_else(|| Mistake::missing("password"))?,
            api: table.api("https://pigeon.example.com")?,
        })
    }

    async fn check(&self) -> Result<String, Fault> {
        Ok("It needs no check.".into())
    }

    fn places(&self) -> &[String] {
        &self.loft
    }

    async fn address_of(&self, _: &Gate, person: &Person) -> Result<Option<String>, Fault> {
        Ok(person.email.clone())
    }

    fn fits(&self, _: &Notice) -> bool {
        true
    }

    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault> {
        self.redraw(place.address, notice).await.map(|()| place.address.into())
    }

    async fn redraw(&self, message: &str, notice: &Notice) -> Result<(), Fault> {
        let card =
            json!({ "loft": message, "title": notice.title, "buttons": notice.buttons, "ticket": notice.ticket });
        Ok(self.api.1.post(&self.api.0).json(&card).send().await.map(drop)?)
    }

    fn routes() -> Router<Context> {
        Router::new().route("/pigeon", post(receive))
    }

    async fn identify(&self, gate: &Gate, account: &str) -> Result<Presser, Fault> {
        Ok(gate.person(account).await?.map_or(Presser::Stranger("press-forbidden"), Presser::Known))
    }
}

async fn receive(State(context): State<Context>, Json(call): Json<Value>) -> StatusCode {
    let text = |key: &str| call[key].as_str().unwrap_or("");
    let mut channels = context.channels.of::<Pigeon>();
    let Some((channel, _)) = channels.find(|(_, pigeon)| equal_in_constant_time(&pigeon.password, text("password")))
    else {
        return StatusCode::UNAUTHORIZED;
    };
    let Ok(button) = text("button").parse() else { return StatusCode::BAD_REQUEST };
    let press = Press { channel, account: text("account"), button, ticket: text("ticket"), comment: None };
    if matches!(press.carry_out(&context.gate).await, Pressed::Decided) {
        StatusCode::OK
    } else {
        StatusCode::FORBIDDEN
    }
}

fn configure(loft: &str, more: &str) -> Result<Config, String> {
    let text = format!(
        r#"destinations.mail.type = "mailbox"
        actions.offer = {{ permission = "approve", title = "An offer", notify = ["birds"], send.via = "mail" }}
        channels.birds = {{ type = "pigeon", loft = "north", password = "coo-coo", api_url = "{loft}"{more} }}"#
    );
    let services = visto_channels::services().with::<Pigeon>();
    Config::parse_for(services, Path::new("visto.toml"), &text).map_err(|error| error.to_string())
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[test]
fn its_table_is_checked_like_any_other() {
    let error = configure("http://127.0.0.1:1", ", lof = 1").err().unwrap();
    assert!(error.starts_with(r#"visto.toml:3: `channels.birds.lof` does not go with type = "pigeon""#), "{error}");
}

#[tokio::test]
async fn a_card_goes_out_and_its_press_decides() {
    let ((loft, loft_url), (listener, url)) = (listen().await, listen().await);
    let (arrived, mut cards) = mpsc::unbounded_channel();
    let keep = async move |Json(card): Json<Value>| arrived.send(card).unwrap();
    tokio::spawn(axum::serve(loft, Router::new().route("/", post(keep))).into_future());
    let mut next_card =
        async || tokio::time::timeout(std::time::Duration::from_secs(60), cards.recv()).await.unwrap().unwrap();

    let folder = tempfile::tempdir().unwrap();
    let driver = Arc::new(Sqlite::open(&folder.path().join("visto.db")).unwrap());
    let server =
        Server::new(Store::open(driver, Secret::new(b"test")).await.unwrap(), configure(&loft_url, "").unwrap());
    let operator = server.gate().operator();
    operator
        .add_person(&Person::listed("reviewer@example.com".into(), vec!["approve".parse().unwrap()]))
        .await
        .unwrap();
    let key = operator.add_agent(AddAgent { name: "bot".into(), ..AddAgent::default() }).await.unwrap().key;
    tokio::spawn(server.serve(listener, stream::pending(), pending()));

    let agent = Client::new(&url, &key).unwrap();
    let request = agent.propose(&Proposal::new("offer", visto_client::Json::parse("{}").unwrap())).await.unwrap();
    let card = next_card().await;
    assert_eq!([&card["loft"], &card["title"], &card["buttons"][0]], ["north", "An offer", "approve"]);

    let press = async |account: &str, password: &str| {
        let call = json!({ "account": account, "password": password, "button": "approve", "ticket": card["ticket"] });
        visto_connect::outbound::Outbound::default()
            .client(std::time::Duration::from_secs(60))
            .post(format!("{url}/pigeon"))
            .json(&call)
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(press("reviewer@example.com", "caw").await, StatusCode::UNAUTHORIZED);
    assert_eq!(press("stranger@example.com", "coo-coo").await, StatusCode::FORBIDDEN);
    assert_eq!(press("reviewer@example.com", "coo-coo").await, StatusCode::OK);

    let request = agent.wait(&request.id, 60).await.unwrap();
    assert_eq!((request.state, &*request.decisions[0].via), (RequestState::Sent, "pigeon"));
    assert_ne!(next_card().await["buttons"][0], "approve");
}
