//! Reads a PostgreSQL URL. Its `ssl` parameters mean what they mean to libpq.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::Tls;
use crate::{Error, Result};

/// What hosts and other tools put in a URL for their own clients. None bears on where or how safely Visto connects.
const FOR_OTHERS: [&str; 12] = [
    "supa",
    "workaround",
    "schema",
    "connection_limit",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    "max_idle_connection_lifetime",
    "max_connection_lifetime",
    "uselibpqcompat",
    "client_encoding",
    "fallback_application_name",
];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(super) struct Target {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
    /// Behind a transaction pooler: no named statements and no LISTEN.
    pub is_pooled: bool,
    key_file: Option<PathBuf>,
}

/// How another program on this machine could get into the database.
#[derive(Default)]
pub struct Access {
    pub ports: Vec<u16>,
    /// With the usual ones of a local server, which often let in whoever has the gate's user name.
    pub sockets: Vec<PathBuf>,
    /// The gate signs in with a password or a certificate.
    pub has_credential: bool,
    pub key_file: Option<PathBuf>,
}

impl Target {
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        // As in the driver, all up to the first `@` is the user and the password, even a `?`.
        let (credentials, rest) = url.split_at(url.find('@').unwrap_or(0));
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut parameters: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let is_astray = |text: &str| text.to_lowercase().contains("sslmode=") || text.contains("sslrootcert=");
        let values = parameters.iter().filter_map(|pair| Some(pair.split_once('=')?.1));
        if [credentials, address].into_iter().chain(values).any(is_astray) {
            return Err(unusable(
                "its sslmode or sslrootcert is not a parameter of its own. Put one `?` before the parameters and `&` \
                 between them, and write an `@` in one as %40",
            ));
        }
        let mut take = |name: &str| {
            let taken = parameters.extract_if(.., |pair| pair.split('=').next().map(decode).as_deref() == Some(name));
            taken.last().map(|pair| decode(pair.split_once('=').unwrap_or_default().1))
        };
        FOR_OTHERS.into_iter().for_each(|name| drop(take(name)));
        let (mode, roots, is_pooled) =
            (take("sslmode"), take("sslrootcert"), take("pgbouncer").is_some_and(|flag| flag == "true"));
        let identity = match (take("sslcert"), take("sslkey")) {
            (Some(certificate), Some(key)) => Some((base.join(certificate), base.join(key))),
            (None, None) => None,
            _ => return Err(unusable("its sslcert and sslkey go together. For a server's issuer, use sslrootcert")),
        };
        let mode =
            mode.unwrap_or_else(|| if roots.as_deref() == Some("system") { "verify-full" } else { "prefer" }.into());
        let (ssl_mode, checks_issuer, checks_name) = match mode.to_lowercase().as_str() {
            "disable" => (SslMode::Disable, false, false),
            "allow" | "prefer" => (SslMode::Prefer, roots.is_some(), false),
            "require" => (SslMode::Require, roots.is_some(), false),
            "verify-ca" => (SslMode::Require, true, false),
            "verify-full" => (SslMode::Require, true, true),
            _ => return Err(unusable("its sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        };

        let mut config = format!("{credentials}{address}?{}", parameters.join("&"))
            .parse::<tokio_postgres::Config>()
            .map_err(|error| {
            unusable(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
        })?;
        config.ssl_mode(ssl_mode).keepalives_idle(Duration::from_secs(15));
        if config.get_application_name().is_none() {
            config.application_name("visto");
        }

        let roots = roots.filter(|roots| roots != "system").map(|roots| base.join(roots));
        let tls = Tls { checks_issuer, checks_name, roots, identity };
        Ok(Self {
            config,
            tls: tls.connector().map_err(unusable)?,
            is_pooled,
            key_file: tls.identity.map(|(_, key)| key),
        })
    }

    pub fn access(self) -> Access {
        let ports = Some(self.config.get_ports()).filter(|ports| !ports.is_empty()).unwrap_or(&[5432]);
        let is_local =
            |name: &str| name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let folders = self.config.get_hosts().iter().flat_map(|host| match host {
            Host::Tcp(name) => SOCKET_FOLDERS.into_iter().filter(|_| is_local(name)).map(Path::new).collect(),
            #[cfg(unix)]
            Host::Unix(folder) => vec![folder.as_path()],
        });
        let sockets = folders.flat_map(|folder| ports.iter().map(move |port| folder.join(format!(".s.PGSQL.{port}"))));
        let has_password = self.config.get_password().is_some_and(|password| !password.is_empty());
        Access {
            ports: ports.to_vec(),
            sockets: sockets.collect(),
            has_credential: has_password || self.key_file.is_some(),
            key_file: self.key_file,
        }
    }
}

fn unusable(problem: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the PostgreSQL URL cannot be used: {problem}"))
}
