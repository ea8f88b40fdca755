//! `visto serve`

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::net::TcpListener;
use visto_core::Period;

use super::{output::Output, starter, take_up};
use crate::{
    allocator,
    config::{Config, Database},
    installation,
    server::Server,
    signals,
};

pub async fn run(file: &Path, is_first_start: bool, listen: Option<SocketAddr>) -> Result<()> {
    let (stop, hangups) = (signals::stop_signal()?, signals::reload_signals()?);
    let starter = is_first_start.then(|| starter::configuration(listen));
    let mut config = match &starter {
        Some(text) => Config::parse(file, text)?,
        None => Config::load(file)?,
    };
    config.check_confinement()?;
    let lock = installation::lock(&config.database)?;
    let address = listen.unwrap_or(config.listen);
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}. Choose another address with --listen, or in {}", file.display())
    })?;
    let (fixed, address) = (Fixed::of(&config, listen), listener.local_addr()?);
    config.listen = address;

    let server = Server::new(installation::open_and_upgrade(&config).await?, config);
    let gate = server.gate().clone();
    tokio::spawn(allocator::follow(gate.capacity.clone()));
    take_up(&gate).await?;
    gate.adopt_ledgers().await.context("cannot read the ledgers of the budgets")?;
    if lock.is_some() {
        // No other server can be at work on this file, so there is no need to wait for a dead one's leases to lapse.
        gate.take_over_leases().await;
    }
    let mut greeting = format!("Visto is at {}\n", gate.catalog().public_url());
    match starter {
        Some(text) => greeting += &starter::set_up(&gate, file, &text).await?,
        None => {
            greeting += &format!("For a new sign-in link, run: visto people link {}", starter::someone(&gate).await?)
        }
    }
    Output { json: false }.print(&(), &greeting)?;

    let reload = || {
        let config = Config::load(file)?;
        config.check_confinement()?;
        fixed.check_is(&Fixed::of(&config, listen))?;
        Ok(Config { listen: address, ..config })
    };
    server.serve(listener, hangups.map(|()| reload()), stop).await;
    Ok(())
}

/// The settings that only a restart can change.
struct Fixed {
    listen: SocketAddr,
    has_tls: bool,
    database: Database,
    database_connections: usize,
    secret_key_file: PathBuf,
    lease: Period,
    memory: usize,
}

impl Fixed {
    fn of(config: &Config, listen: Option<SocketAddr>) -> Self {
        Self {
            listen: listen.unwrap_or(config.listen),
            has_tls: config.tls.is_some(),
            database: config.database.clone(),
            database_connections: config.database_connections,
            secret_key_file: config.secret_key_file.clone(),
            lease: config.lease,
            memory: config.memory,
        }
    }

    fn check_is(&self, new: &Self) -> Result<()> {
        if self.has_tls != new.has_tls {
            bail!("TLS is turned on or off only with a restart. Put `server.tls_certificate` back, or restart");
        }
        let same = [
            ("listen", self.listen == new.listen),
            ("database", self.database == new.database),
            ("database_connections", self.database_connections == new.database_connections),
            ("secret_key_file", self.secret_key_file == new.secret_key_file),
            ("lease", self.lease == new.lease),
            ("memory", self.memory == new.memory),
        ];
        match same.iter().find(|(_, is_same)| !is_same) {
            Some((key, _)) => bail!("`server.{key}` changes only with a restart. Put it back, or restart"),
            None => Ok(()),
        }
    }
}
