//! `visto serve`

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::{open_gate, output::Output, starter};
use crate::{
    config::Config,
    installation,
    server::{self, App},
};

pub async fn run(file: &Path, is_first_start: bool, listen: Option<SocketAddr>) -> Result<()> {
    let stop = server::stop_signal()?;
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
    config.listen = listener.local_addr()?;

    let (issuers, cors_origins) = (std::mem::take(&mut config.issuers), std::mem::take(&mut config.cors_origins));
    let sign_in = std::mem::take(&mut config.sign_in).into();
    let gate = open_gate(config).await?;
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
    server::serve(listener, App { gate, issuers: issuers.into(), sign_in }, &cors_origins, stop).await
}
