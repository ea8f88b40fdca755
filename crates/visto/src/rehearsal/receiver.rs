//! A receiver on this machine's loopback, over HTTP and SMTP, and the transport that leads to it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use axum::{
    Router,
    extract::{Request, State},
    http::{Method, StatusCode, header::CONTENT_TYPE},
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use visto_connect::{http::Http, http_transport::HttpTransport, outbound::Outbound, smtp::Smtp};
use visto_core::{delivery::Report, revision::Message};
use visto_gate::{Destination, Parcel, Query, Reading, TokenStore, Transport};

use super::arrival::{Arrival, KEY_HEADER, as_post};

/// What the receiver does once the first message has wholly arrived. It accepts all later ones.
#[derive(Default, Clone, Copy)]
pub enum FirstAnswer {
    #[default]
    Accept,
    /// 500, or for mail a cut.
    Break,
    Withhold,
}

struct Ledger {
    first_answer: FirstAnswer,
    arrivals: Mutex<Vec<Arrival>>,
    /// The paths that it was asked for.
    questions: Mutex<Vec<String>>,
}

impl Ledger {
    /// Gives whether to accept it.
    async fn note(&self, arrival: Arrival) -> bool {
        let count = {
            let mut arrivals = self.arrivals.lock();
            arrivals.push(arrival);
            arrivals.len()
        };
        match self.first_answer {
            FirstAnswer::Break if count == 1 => false,
            FirstAnswer::Withhold if count == 1 => std::future::pending().await,
            _ => true,
        }
    }
}

pub struct Receiver {
    ledger: Arc<Ledger>,
    http: SocketAddr,
    smtp: SocketAddr,
    _servers: JoinSet<()>,
}

impl Receiver {
    pub async fn start(first_answer: FirstAnswer) -> Result<Self> {
        let ledger = Arc::new(Ledger { first_answer, arrivals: Mutex::default(), questions: Mutex::default() });
        let (calls, mails) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
        let (http, smtp, mut servers) = (calls.local_addr()?, mails.local_addr()?, JoinSet::new());
        let (router, for_mail) = (Router::new().fallback(take_call).with_state(ledger.clone()), ledger.clone());
        servers.spawn(async move { drop(axum::serve(calls, router).await) });
        servers.spawn(async move {
            while let Ok((connection, _)) = mails.accept().await {
                tokio::spawn(take_mail(connection, for_mail.clone()));
            }
        });
        Ok(Self { ledger, http, smtp, _servers: servers })
    }

    /// The destination keeps its name and its settings, so messages are sealed as they really would be. It loses its
    /// address and its credentials.
    pub fn stand_in_for(&self, destination: &mut Destination) -> Result<()> {
        let (timeout, direct) = (destination.timeout, Outbound::default());

        let http = Http::new(format!("http://{}", self.http).parse()?, Default::default(), timeout, None, &direct)?;
        destination.transport = Box::new(StandIn {
            http: HttpTransport { idempotency_header: KEY_HEADER.parse()?, ..HttpTransport::new(http) },
            smtp: Smtp::new(&format!("smtp://{}", self.smtp), timeout, None, &direct)?,
        });
        Ok(())
    }

    /// Calls the receiver as an agent's own code would. Gives whether it accepted.
    pub async fn post(&self, key: &str, body: &str) -> bool {
        let client = Outbound::default().client(Duration::from_secs(60));
        let call = client.post(format!("http://{}", self.http)).header(CONTENT_TYPE, "application/json");
        let answer = call.header(KEY_HEADER, key).body(body.to_owned()).send().await;
        answer.is_ok_and(|answer| answer.status().is_success())
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        self.ledger.arrivals.lock().clone()
    }

    pub fn questions(&self) -> Vec<String> {
        self.ledger.questions.lock().clone()
    }

    pub async fn first_arrival(&self) {
        while self.ledger.arrivals.lock().is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

struct StandIn {
    http: HttpTransport,
    smtp: Smtp,
}

#[async_trait]
impl Transport for StandIn {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        match &parcel.request.sealed().message {
            Some(Message::Mcp(call)) => self.http.transmit(&as_post(call), parcel).await,
            Some(Message::Mail(_)) => self.smtp.send(parcel).await,
            _ => self.http.send(parcel).await,
        }
    }

    async fn read(&self, query: Query<'_>, tokens: &TokenStore) -> Result<Reading, String> {
        self.http.read(query, tokens).await
    }
}

async fn take_call(State(ledger): State<Arc<Ledger>>, call: Request) -> StatusCode {
    let (head, body) = call.into_parts();
    // It cannot know what the real one would say, so it plays the worst case: it has the message, and denies it.
    if head.method == Method::GET {
        ledger.questions.lock().push(head.uri.to_string());
        return StatusCode::NOT_FOUND;
    }
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST };
    if ledger.note(Arrival::of_call(&head, &body)).await { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR }
}

/// As much of SMTP as the gate speaks to a server that asks for nothing.
async fn take_mail(connection: TcpStream, ledger: Arc<Ledger>) -> std::io::Result<()> {
    let (mut connection, mut recipients) = (BufReader::new(connection), Vec::new());
    let mut reply = "220 rehearsal\r\n";
    loop {
        connection.write_all(reply.as_bytes()).await?;
        let line = read_line(&mut connection).await?;
        reply = match line.get(..4) {
            Some("EHLO") => "250-rehearsal\r\n250 SMTPUTF8\r\n",
            Some("RCPT") => {
                recipients.extend(line.split(['<', '>']).nth(1).map(String::from));
                "250 OK\r\n"
            }
            Some("DATA") => {
                connection.write_all(b"354 Go on\r\n").await?;
                let mut data = String::new();
                while let Some(line) = Some(read_line(&mut connection).await?).filter(|line| line != ".\r\n") {
                    data.push_str(line.strip_prefix('.').unwrap_or(&line));
                }
                if !ledger.note(Arrival::of_mail(&recipients, data.as_bytes())).await {
                    return Ok(());
                }
                "250 OK\r\n"
            }
            Some("QUIT") => return connection.write_all(b"221 Bye\r\n").await,
            _ => "250 OK\r\n",
        };
    }
}

async fn read_line(connection: &mut BufReader<TcpStream>) -> std::io::Result<String> {
    let mut line = String::new();
    if connection.read_line(&mut line).await? == 0 { Err(std::io::ErrorKind::UnexpectedEof.into()) } else { Ok(line) }
}
