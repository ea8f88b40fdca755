//! What the Rust client does that no command of `visto` has it do.
#![allow(clippy::unwrap_used, reason = "all of this is a test")]

use std::{future::pending, path::Path, sync::Arc};

use futures_util::stream;
use tokio::net::TcpListener;
use visto::{config::Config, server::Server};
use visto_client::{AddAgent, Claim, ClaimResult, Client, Code, Error, Join, Json, Proposal, Report, TenantSettings};
use visto_core::secret::Secret;
use visto_store::{Store, driver::Sqlite};

/// Gives a client with a management key, and the server's URL.
async fn serve(folder: &Path, config: &str) -> (Client, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let driver = Arc::new(Sqlite::open(&folder.join("visto.db")).unwrap());
    let config = Config::parse(Path::new("visto.toml"), config).unwrap();
    let server = Server::new(Store::open(driver, Secret::new(b"test")).await.unwrap(), config);
    let key = server.gate().operator().add_management_key("product").await.unwrap();
    tokio::spawn(server.serve(listener, stream::pending(), pending()));
    (Client::new(&url, &key).unwrap(), url)
}

#[tokio::test]
async fn an_agent_joins_watches_and_reads_an_answer() {
    let folder = tempfile::tempdir().unwrap();
    let config = r#"actions.act = { permission = "approve", rules = [{ when = "true", then = "approve" }] }"#;
    let (manager, url) = serve(folder.path(), config).await;
    let secrets = manager.add_agent(&AddAgent { name: "bot".into(), ..AddAgent::default() }).await.unwrap();
    let agent = Client::new(&url, &secrets.key).unwrap();
    assert_eq!(agent.actions_in("sales").await.unwrap()[0].name, "act");
    assert_eq!(agent.actions_in("/").await.unwrap_err().code(), Some(Code::Invalid));

    let mut watch = agent.watch().await.unwrap();
    let proposal = Proposal { join: Some(Join::default()), ..Proposal::new("act", Json::parse("{}").unwrap()) };
    let first = agent.propose(&proposal).await.unwrap();
    assert_eq!(watch.next().await.unwrap().unwrap().id, first.id);
    assert_eq!(agent.propose(&proposal).await.unwrap().id, first.id);
    agent.claim(&first.id, &Claim { digest: first.digest, claim_id: "mine".into(), lease: None }).await.unwrap();
    let report = Report { claim_id: "mine".into(), result: ClaimResult::Sent, response: Json::parse("[1]").ok() };
    agent.report(&first.id, &report).await.unwrap();
    assert_eq!(agent.response(&first.id).await.unwrap(), "[1]");
    assert_ne!(agent.propose(&proposal).await.unwrap().id, first.id);
}

#[tokio::test]
async fn tenants_are_read_listed_and_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let (manager, _) = serve(folder.path(), "").await;
    let (north, south) = ("clinic/north #1", "clinic/south");
    for (scope, label) in [(north, "North"), (south, "South")] {
        manager.put_tenant(scope, &TenantSettings { label: Some(label.into()), ..Default::default() }).await.unwrap();
    }
    let listed = async |cursor| -> Vec<String> {
        manager.tenants(cursor).await.unwrap().items.into_iter().map(|tenant| tenant.scope).collect()
    };
    assert_eq!(listed(None).await, [north, south]);
    assert_eq!(listed(Some(north)).await, [south]);
    let tenant = manager.tenant(north).await.unwrap();
    assert_eq!((tenant.scope.as_str(), tenant.label.as_deref()), (north, Some("North")));

    manager.delete_tenant(north).await.unwrap();
    assert_eq!(manager.tenant(north).await.unwrap_err().code(), Some(Code::NotFound));
    assert_eq!(manager.delete_tenant(north).await.unwrap_err().code(), Some(Code::NotFound));
    assert_eq!(listed(None).await, [south]);
}

#[tokio::test]
async fn a_change_that_waits_for_a_second_administrator_is_not_taken_for_done() {
    let folder = tempfile::tempdir().unwrap();
    let (manager, _) = serve(folder.path(), "server.admin_approvals = 2").await;
    let answer = manager.put_tenant("north", &TenantSettings::default()).await;
    let is_waiting =
        |problem: &visto_client::Problem| problem.code == Code::AwaitingApproval && problem.request.is_some();
    assert!(matches!(&answer, Err(Error::Problem(problem)) if is_waiting(problem)), "{answer:?}");
}
