//! `visto serve`

use std::{
    future::ready,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::net::TcpListener;

use super::{output::Output, starter, take_up};
use crate::{
    config::{Config, Database},
    installation,
    server::{self, Setup},
    telemetry::metrics,
};

pub async fn run(file: &Path, is_first_start: bool, listen: Option<SocketAddr>) -> Result<()> {
    let (stop, hangups) = (server::stop_signal()?, server::reload_signals()?);
    let starter = is_first_start.then(|| starter::configuration(listen));
    let mut config = match &starter {
        Some(text) => Config::parse(file, text)?,
        None => Config::load(file)?,
    };
    let lock = installation::lock(&config.database)?;
    let address = listen.unwrap_or(config.listen);
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}. Choose another address with --listen, or in {}", file.display())
    })?;
    let (fixed, address) = (Fixed::of(&config, listen), listener.local_addr()?);
    config.listen = address;

    let setup = Setup::new(installation::open_store(&config).await?, config);
    let gate = setup.gate.clone();
    take_up(&gate).await?;
    if lock.is_some() {
        // No other server can be at work on this file, so there is no need to wait for a dead one's leases to lapse.
        let _ = gate.store.end_node_leases().await.inspect_err(crate::gate::warn_of_outage);
    }
    let mut greeting = format!("Visto is at {}\n", gate.public_url);
    match starter {
        Some(text) => greeting += &starter::set_up(&gate, file, &text).await?,
        None => {
            greeting += &format!("For a new sign-in link, run: visto people link {}", starter::someone(&gate).await?)
        }
    }
    Output { json: false }.print(&(), &greeting)?;

    let store = gate.store.clone();
    drop(gate);
    let reload = || {
        let config = Config::load(file)?;
        fixed.check_is(&Fixed::of(&config, listen))?;
        anyhow::Ok(Setup::new(store.clone(), Config { listen: address, ..config }))
    };
    let refuse = |error: &anyhow::Error| {
        metrics::count_reload(false);
        tracing::error!(error = format!("{error:#}"), "the configuration was not reloaded, and the old one stays");
    };
    server::serve(listener, setup, hangups.filter_map(|()| ready(reload().inspect_err(refuse).ok())), stop).await
}

/// The settings that only a restart can change.
struct Fixed {
    listen: SocketAddr,
    database: Database,
    database_connections: usize,
    secret_key_file: PathBuf,
}

impl Fixed {
    fn of(config: &Config, listen: Option<SocketAddr>) -> Self {
        Self {
            listen: listen.unwrap_or(config.listen),
            database: config.database.clone(),
            database_connections: config.database_connections,
            secret_key_file: config.secret_key_file.clone(),
        }
    }

    fn check_is(&self, new: &Self) -> Result<()> {
        let same = [
            ("listen", self.listen == new.listen),
            ("database", self.database == new.database),
            ("database_connections", self.database_connections == new.database_connections),
            ("secret_key_file", self.secret_key_file == new.secret_key_file),
        ];
        match same.iter().find(|(_, is_same)| !is_same) {
            Some((key, _)) => bail!("`server.{key}` changes only with a restart. Put it back, or restart"),
            None => Ok(()),
        }
    }
}
