//! Wires a gate to its catalog, its channels and its routes, and runs them.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt};
use parking_lot::RwLock;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_channels::Context;
use visto_connect::{http::is_loopback, oidc::keep_confirming, outbound::Hosts};
use visto_gate::{Gate, Options};
use visto_store::Store;
use visto_web::{
    App, Metrics, Site,
    server::{Front, Tls},
};

use crate::{catalog::FileCatalog, config::Config, log::ChangeLog};

/// How long open connections get to finish once the gate has.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// A gate, with all that one reading of the configuration makes.
pub struct Server {
    catalog: Arc<FileCatalog>,
    app: App,
    tls: Option<Tls>,
}

impl Server {
    pub fn new(store: Store, mut config: Config) -> Self {
        let (catalog, metrics) = (FileCatalog::new(&mut config, None), Arc::new(Metrics::default()));
        let options = Options {
            lease_time: config.lease,
            memory: config.memory,
            observers: vec![metrics.clone(), Arc::new(ChangeLog)],
            ..Options::default()
        };
        Self::wire(Gate::new(store, catalog.clone(), options), metrics, catalog, config)
    }

    fn wire(gate: Arc<Gate>, metrics: Arc<Metrics>, catalog: Arc<FileCatalog>, config: Config) -> Self {
        let site = Site {
            gate,
            metrics,
            channels: catalog.channels.clone(),
            public_url: config.public_url(),
            for_strangers: config.outbound.guarded(own_machine(&config.public_url())),
            cors_origins: config.cors_origins,
            metrics_token: config.metrics_token,
            issuers: config.issuers,
            providers: config.providers,
            mailer: config.mailer,
            retired: CancellationToken::new(),
        };
        Self { catalog, app: App(Arc::new(site)), tls: config.tls }
    }

    pub fn gate(&self) -> &Arc<Gate> {
        &self.app.gate
    }

    /// Serves until `stop` ends, then finishes the attempts in flight. Each good one of `reloads` replaces the catalog
    /// and the routes, while the gate and its connections live on.
    pub async fn serve(
        mut self,
        listener: TcpListener,
        reloads: impl Stream<Item = anyhow::Result<Config>>,
        stop: impl Future<Output = ()>,
    ) {
        let (gate, metrics) = (self.gate().clone(), self.app.metrics.clone());
        let front = Arc::new(RwLock::new(self.front()));
        let (stopping, retiring) = (CancellationToken::new(), TaskTracker::new());
        self.start();
        gate.start();
        let http = visto_web::server::spawn(listener, front.clone(), gate.capacity.clone(), stopping.clone());
        let mut reloads = pin!(reloads.take_until(stop));
        while let Some(config) = reloads.next().await {
            metrics.count_reload(config.is_ok());
            let Ok(mut config) = config.inspect_err(log_refused_reload) else { continue };
            let catalog = FileCatalog::new(&mut config, Some(&self.catalog));
            let old = std::mem::replace(&mut self, Self::wire(gate.clone(), metrics.clone(), catalog, config));
            self.start();
            let released = gate.reload(self.catalog.clone());
            *front.write() = self.front();
            old.retire();
            retiring.spawn(async move {
                released.await;
                old.catalog.stop_tool_servers().await;
            });
            // A file that had no budget at the start has adopted nothing yet.
            if let Err(refusal) = gate.adopt_ledgers().await {
                tracing::error!(%refusal, "the ledgers of the budgets could not be read");
            }
            tracing::info!("the configuration was reloaded");
        }
        tracing::info!("stopping once the attempts in flight have finished");
        stopping.cancel();
        self.retire();
        retiring.close();
        gate.stop().await;
        tokio::join!(self.catalog.stop_tool_servers(), retiring.wait());
        let _ = tokio::time::timeout(LAST_ANSWERS, http).await;
        // A call that was still arriving may have left work behind.
        gate.stop().await;
        gate.close().await;
    }

    fn front(&self) -> Front {
        Front::new(visto_web::router(self.app.clone()), &self.app, self.tls.clone())
    }

    fn start(&self) {
        self.catalog.start_tool_servers(self.gate());
        Context { gate: self.gate().clone(), channels: self.app.channels.clone() }.start();
        let app = self.app.clone();
        self.gate().spawn(async move { keep_confirming(&app.gate, &app.providers, &app.retired).await });
    }

    fn retire(&self) {
        self.app.retired.cancel();
        self.app.channels.stop();
    }
}

/// A gate that only its own machine reaches may reach that machine for a client too, as when one is being developed.
fn own_machine(public_url: &str) -> Hosts {
    let is_local = url::Url::parse(public_url).is_ok_and(|url| is_loopback(&url));
    Hosts::parse(&["127.0.0.1", "::1"]).ok().filter(|_| is_local).unwrap_or_default()
}

fn log_refused_reload(error: &anyhow::Error) {
    tracing::error!(error = format!("{error:#}"), "the configuration was not reloaded, and the old one stays");
}
