//! `visto servers`

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, http::Uri, routing::get};
use clap::Subcommand;
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;
use visto_connect::oauth::{Consent, SignIn};
use visto_core::literal::marked;

use super::{open_gate, output::Output};
use crate::config::Config;

/// For a client that was registered by hand, whose redirect URI cannot change.
const USUAL_PORT: u16 = 7421;
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Subcommand)]
pub enum Command {
    /// Sign in to an MCP server with OAuth. The gate stores the token and renews it
    SignIn {
        /// The destination's name
        name: String,
        /// An OAuth scope to request, in addition to those that the server names or that were allowed before
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<String>,
        /// The port on 127.0.0.1 for the browser's redirect [default: a free one, or 7421 with a `client_id`]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Delete the gate's token for an MCP server
    SignOut { name: String },
}

fn sign_in_of(config: &Config, name: &str) -> Result<Arc<SignIn>> {
    let server = config.upstreams.iter().find(|server| server.name() == name);
    let server = server.with_context(|| format!("there is no destination `{name}` of type \"mcp\""))?;
    server.sign_in().with_context(|| {
        format!("`{name}` is not set up for signing in. That needs a `url`, and `oauth = {{}}` with no `token_url`")
    })
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    let (Command::SignIn { name, .. } | Command::SignOut { name }) = &command;
    let sign_in = sign_in_of(&config, name)?;
    let store = open_gate(config).await?.token_store();
    let Command::SignIn { scopes, port, .. } = &command else {
        sign_in.sign_out(&store).await?;
        return output.print(&json!({ "name": name, "signed_in": false }), &format!("Signed out of {name}."));
    };
    let port = port.unwrap_or(if sign_in.is_registered() { USUAL_PORT } else { 0 });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}. Choose another with --port"))?;
    let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
    let signed_in = async {
        let Some(consent) = sign_in.begin(&store, scopes, &redirect_uri).await? else { return Ok(()) };
        eprintln!("Open this in a browser:\n\n{}\n", marked(consent.url.as_str()));
        eprintln!("On another machine it ends on a page that does not load. Paste that page's address here.");
        let address = tokio::time::timeout(PATIENCE, answer(listener, &consent)).await.ok().flatten();
        sign_in.finish(&store, consent, &address.context("no answer came in ten minutes")?).await
    };
    signed_in.await.with_context(|| format!("cannot sign in to {name}"))?;
    output.print(&json!({ "name": name, "signed_in": true }), &format!("Signed in to {name}."))
}

/// The address that the browser comes back to, whether it arrives there or the operator pastes it.
async fn answer(listener: TcpListener, consent: &Consent) -> Option<Url> {
    let (typed, mut addresses) = mpsc::channel::<String>(1);
    let opened = typed.clone();
    let page = move |uri: Uri| async move {
        let _ = opened.send(format!("http://127.0.0.1{uri}")).await;
        "Go back to the terminal, which says whether the sign-in has worked.\n"
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/callback", get(page))).into_future());
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| typed.blocking_send(line))
    });
    loop {
        match addresses.recv().await?.trim().parse::<Url>().ok().filter(|address| consent.is_answered_by(address)) {
            Some(address) => return Some(address),
            None => eprintln!("That address does not belong to this sign-in."),
        }
    }
}
