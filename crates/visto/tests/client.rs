//! What the Rust client does that no command of `visto` has it do.
#![allow(clippy::unwrap_used, reason = "all of this is a test")]

use std::{future::pending, path::Path, sync::Arc};

use futures_util::stream;
use tokio::net::TcpListener;
use visto::{config::Config, server::Server};
use visto_client::{Client, Code, Error, TenantSettings};
use visto_core::secret::Secret;
use visto_store::{Store, driver::Sqlite};

#[tokio::test]
async fn a_change_that_waits_for_a_second_administrator_is_not_taken_for_done() {
    let (folder, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let driver = Arc::new(Sqlite::open(&folder.path().join("visto.db")).unwrap());
    let config = Config::parse(Path::new("visto.toml"), "server.admin_approvals = 2").unwrap();
    let server = Server::new(Store::open(driver, Secret::new(b"test")).await.unwrap(), config);
    let key = server.gate().operator().add_management_key("product").await.unwrap();
    tokio::spawn(server.serve(listener, stream::pending(), pending()));

    let answer = Client::new(&url, &key).unwrap().put_tenant("north", &TenantSettings::default()).await;
    let is_waiting =
        |problem: &visto_client::Problem| problem.code == Code::AwaitingApproval && problem.request.is_some();
    assert!(matches!(&answer, Err(Error::Problem(problem)) if is_waiting(problem)), "{answer:?}");
}
