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
const FOR_OTHERS: [&str; 19] = [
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
    "currentSchema",
    "prepareThreshold",
    "pool_max_conns",
    "pool_min_conns",
    "pool_max_conn_lifetime",
    "pool_max_conn_idle_time",
    "default_query_exec_mode",
    "sslcompression",
];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(super) struct Target {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
    /// Behind a transaction pooler: no named statements, no LISTEN, and nothing pipelined.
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
        let mut flag = |name: &str| match take(name).map(|value| value.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "1") => Ok(Some(true)),
            Some("false" | "0") => Ok(Some(false)),
            Some(_) => Err(unusable(format!("its {name} must be true or false"))),
        };
        let (is_pooled, wants_tls) = (flag("pgbouncer")?, flag("ssl")? == Some(true));
        let is_marked_as_pooler = take("supa").is_some_and(|mark| mark.contains("pooler"));
        if take("gssencmode").is_some_and(|mode| !matches!(&*mode, "disable" | "prefer")) {
            return Err(unusable("its gssencmode must be disable or prefer. Visto encrypts only by TLS"));
        }
        let (mode, roots) = (take("sslmode"), take("sslrootcert"));
        let identity = match (take("sslcert"), take("sslkey")) {
            (Some(certificate), Some(key)) => Some((base.join(certificate), base.join(key))),
            (None, None) => None,
            _ => return Err(unusable("its sslcert and sslkey go together. For a server's issuer, use sslrootcert")),
        };
        let mode = match mode.as_deref() {
            Some(mode) => mode,
            None if roots.as_deref() == Some("system") => "verify-full",
            None if wants_tls => "require",
            None => "prefer",
        };
        let (ssl_mode, checks_issuer, checks_name) = match mode.to_lowercase().as_str() {
            "disable" => (SslMode::Disable, false, false),
            "allow" | "prefer" => (SslMode::Prefer, roots.is_some(), false),
            "require" => (SslMode::Require, roots.is_some(), false),
            "verify-ca" => (SslMode::Require, true, false),
            "verify-full" => (SslMode::Require, true, true),
            _ => return Err(unusable("its sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        };

        if wants_tls && ssl_mode != SslMode::Require {
            return Err(unusable("its ssl=true contradicts its sslmode. Keep one"));
        }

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
            is_pooled: is_pooled.unwrap_or_else(|| is_marked_as_pooler || is_known_pooler(&config)),
            config,
            tls: tls.connector().map_err(unusable)?,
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

/// Supabase's transaction pooler has a port of its own, and Neon's a name.
fn is_known_pooler(config: &tokio_postgres::Config) -> bool {
    config.get_hosts().iter().any(|host| match host {
        Host::Tcp(name) if name.ends_with(".supabase.com") || name.ends_with(".supabase.co") => {
            config.get_ports().contains(&6543)
        }
        Host::Tcp(name) => name.ends_with(".neon.tech") && name.contains("-pooler."),
        #[cfg(unix)]
        Host::Unix(_) => false,
    })
}

fn unusable(problem: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the PostgreSQL URL cannot be used: {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rest: &str) -> Result<Target> {
        Target::parse(&format!("postgres://visto:secret@{rest}"), Path::new(""))
    }

    #[test]
    fn a_hosts_transaction_pooler_is_known_by_its_url() {
        for (rest, is_pooled) in [
            ("db.example.com/app?sslmode=require&supa=base-pooler.x", true),
            ("db.example.com/app?supa=base-pooler.x&pgbouncer=false", false),
            ("db.example.com:6543/app?schema=public", false),
            ("db.example.com/app?pgbouncer=1", true),
            ("aws-0-eu-west-1.pooler.supabase.com:6543/postgres", true),
            ("aws-0-eu-west-1.pooler.supabase.com:5432/postgres", false),
            ("ep-a-1-pooler.eu-central-1.aws.neon.tech/app?sslmode=require&channel_binding=require", true),
            ("ep-a-1.eu-central-1.aws.neon.tech/app?options=endpoint%3Dep-a-1", false),
        ] {
            assert_eq!(parse(rest).unwrap().is_pooled, is_pooled, "{rest}");
        }
    }

    #[test]
    fn no_wish_for_encryption_is_ignored() {
        let mode =
            |query: &str| parse(&format!("db.example.com/app?{query}")).map(|target| target.config.get_ssl_mode());
        assert_eq!(mode("ssl=true&gssencmode=disable").ok(), Some(SslMode::Require));
        for query in ["ssl=ture", "ssl=true&sslmode=prefer", "gssencmode=require", "sslaccept=strict", "pgbouncer=y"] {
            assert!(mode(query).is_err(), "{query}");
        }
    }
}
