//! The one configuration file. Loading it checks all of it and touches nothing.

mod channel;
mod confinement;
mod destination;
mod digits;
mod identity;
mod mcp;
mod proxy;
mod secrets;
mod sign_in;
mod source;
mod tenant;
mod url_parts;

use std::{
    io::ErrorKind,
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use indexmap::IndexMap;
use serde::Deserialize;
use visto_channels::{Channel, Services};
use visto_connect::{
    http::parse_web_url,
    jwt::Issuer,
    mailer::Mailer,
    mcp::Upstream,
    oidc::Provider,
    outbound::{Hosts, Outbound},
};
use visto_core::{
    Period,
    action::{self, Action, ActionSpec, Vars},
    change::LEASE,
    json::Setting,
};
use visto_gate::{Destination, capacity::DEFAULT_MEMORY};
use visto_web::server::{Tls, TlsError};

use self::{
    confinement::Installation, destination::DestinationSpec, identity::IdentitySpec, source::Source,
    tenant::TenantsSpec,
};
pub use self::{
    source::ConfigError,
    tenant::{OfOperator, TenantConfig, Tenants},
};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7420";
/// As a `public_url`, it follows the port that is listened on.
const LOCALHOST: &str = "localhost";
/// With one more each for notifications, two nodes and a command fit a pooler that allows 15.
const DATABASE_CONNECTIONS: usize = 6;

pub struct Config {
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
    /// An origin, and perhaps a path. Absent, it follows the address that the server listens on.
    pub public_url: Option<String>,
    pub database: Database,
    pub database_connections: usize,
    pub secret_key_file: PathBuf,
    pub cors_origins: Vec<String>,
    pub metrics_token: Option<String>,
    pub requests_per_minute: Option<NonZeroU32>,
    /// How long a node holds a job without renewing it.
    pub lease: Period,
    /// The bytes that the process is to stay within.
    pub memory: usize,
    /// Whether what widens access waits for a second administrator.
    pub takes_two_admins: bool,
    /// The channels that are told when it does.
    pub admin_notify: Vec<String>,
    /// How everything outside is reached.
    pub outbound: Outbound,
    pub destinations: Vec<Destination>,
    /// The destinations that are MCP servers, as the sources of tools that they are too.
    pub upstreams: Vec<Arc<Upstream>>,
    /// With their defaults.
    pub vars: Vars,
    pub actions: IndexMap<String, Action>,
    pub services: Services,
    pub channels: Vec<Channel>,
    /// What the file leaves to tenants. Its `per_tenant` tables are not among the destinations and channels above.
    pub tenants: Tenants,
    pub issuers: Vec<Issuer>,
    pub providers: Vec<Provider>,
    /// For sign-in links and invitations.
    pub mailer: Option<Arc<Mailer>>,
    /// Where relative paths start.
    pub folder: PathBuf,
}

#[derive(Clone, PartialEq)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Database {
    pub fn parse(text: &str, folder: &Path) -> Result<Self, &'static str> {
        match text.split_once(':').map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, path)) if scheme == "sqlite" && !matches!(path, "" | "//" | ":memory:") => {
                Ok(Self::Sqlite(folder.join(path.strip_prefix("//").unwrap_or(path))))
            }
            Some((scheme, rest)) if scheme == "postgres" || scheme == "postgresql" => {
                Ok(Self::Postgres(format!("{scheme}:{rest}")))
            }
            _ => Err("must be sqlite:FILE, such as sqlite:data/visto.db, or a postgres:// URL"),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    server: Server,
    limits: Limits,
    vars: IndexMap<String, Setting>,
    destinations: IndexMap<String, DestinationSpec>,
    actions: IndexMap<String, ActionSpec>,
    channels: IndexMap<String, serde_json::Map<String, serde_json::Value>>,
    identity: IdentitySpec,
    tenants: TenantsSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Server {
    listen: Option<String>,
    tls_certificate: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    public_url: Option<String>,
    database: Option<String>,
    database_connections: Option<std::num::NonZeroU16>,
    secret_key_file: Option<PathBuf>,
    #[serde(deserialize_with = "Period::setting")]
    lease: Option<Period>,
    memory: Option<String>,
    metrics_token: Option<String>,
    admin_approvals: Option<i64>,
    admin_notify: Vec<String>,
    cors_origins: Vec<String>,
    outbound_proxy: Option<String>,
    no_proxy: Vec<String>,
}

impl Server {
    fn tls(&self, source: &Source<'_>, folder: &Path) -> Result<Option<Tls>, ConfigError> {
        let error = |key: &str, problem: &str| source.error(&["server", key], problem);
        match (&self.tls_certificate, &self.tls_key) {
            (None, None) => Ok(None),
            (Some(_), None) => Err(error("tls_certificate", "also needs `tls_key`. Add it")),
            (None, Some(_)) => Err(error("tls_key", "also needs `tls_certificate`. Add it")),
            _ if self.public_url.as_ref().is_some_and(|url| url.to_ascii_lowercase().starts_with("http://")) => {
                Err(error("public_url", "must start with https://, because `tls_certificate` is set"))
            }
            (Some(certificate), Some(key)) => match Tls::load(&folder.join(certificate), &folder.join(key)) {
                Ok(tls) => Ok(Some(tls)),
                Err(TlsError::Certificate(problem)) => Err(error("tls_certificate", &problem)),
                Err(TlsError::Key(problem)) => Err(error("tls_key", &problem)),
            },
        }
    }

    fn memory(&self, source: &Source<'_>) -> Result<usize, ConfigError> {
        let Some(text) = &self.memory else { return Ok(DEFAULT_MEMORY) };
        let in_unit =
            |(unit, bytes): (&str, usize)| text.strip_suffix(unit)?.trim().parse::<usize>().ok()?.checked_mul(bytes);
        let bytes = [("MiB", 1 << 20), ("GiB", 1 << 30)].into_iter().find_map(in_unit);
        bytes.filter(|bytes| *bytes >= 128 << 20).ok_or_else(|| {
            source.error(&["server", "memory"], r#"must be a size such as "512MiB" or "2GiB", and at least 128MiB"#)
        })
    }

    /// `is_shared` tells the channels that are not left to tenants.
    fn takes_two_admins(&self, is_shared: impl Fn(&str) -> bool, source: &Source<'_>) -> Result<bool, ConfigError> {
        if let Some(name) = self.admin_notify.iter().find(|name| !is_shared(name)) {
            let problem =
                format!("names `{name}`, which is not a channel of yours. Add [channels.{name}], or correct it");
            return Err(source.error(&["server", "admin_notify"], problem));
        }
        match self.admin_approvals {
            None | Some(1) => Ok(false),
            Some(2) => Ok(true),
            Some(_) => Err(source.error(
                &["server", "admin_approvals"],
                "must be 1 or 2. The administrator who asks counts as the first",
            )),
        }
    }

    fn outbound(&self, source: &Source<'_>) -> Result<Outbound, ConfigError> {
        let error = |key: &str, problem: &str| source.error(&["server", key], problem);
        let except = Hosts::parse(&self.no_proxy).map_err(|problem| error("no_proxy", &problem))?;
        match &self.outbound_proxy {
            Some(url) => Outbound::through(url, except).map_err(|problem| error("outbound_proxy", problem)),
            None if self.no_proxy.is_empty() => Ok(Outbound::default()),
            None => Err(error("no_proxy", "can be used only with `outbound_proxy`. Remove it")),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    requests_per_minute: Option<u32>,
}

impl Config {
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(file).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::InvalidData => "Save it as UTF-8",
                ErrorKind::PermissionDenied => "Run this as the user that runs the server",
                _ => "Name the file with --config, or let `visto serve` write a starter",
            };
            anyhow::anyhow!("cannot read {}: {error}. {remedy}", file.display())
        })?;
        Ok(Self::parse(file, &text)?)
    }

    pub fn parse(file: &Path, text: &str) -> Result<Self, ConfigError> {
        Self::parse_for(visto_channels::services(), file, text)
    }

    /// `services` are those that a channel's `type` can name.
    pub fn parse_for(services: Services, file: &Path, text: &str) -> Result<Self, ConfigError> {
        // A multi-line template must seal the same message whichever system saved the file.
        let text = text.replace("\r\n", "\n");
        let source = Source::parse(file, &text)?;
        let File { server, limits, vars, mut destinations, actions, channels, mut identity, tenants } =
            source.deserialize()?;
        let folder = file.parent().unwrap_or(Path::new("")).to_owned();
        let (outbound, memory) = (server.outbound(&source)?, server.memory(&source)?);
        let tls = server.tls(&source, &folder)?;
        let tls_key = server.tls_key.iter().map(|key| folder.join(key));
        let secret_files: Vec<_> = source.secret_files.iter().cloned().chain(tls_key).collect();
        let is_shared =
            |name: &str| channels.get(name).is_some_and(|table| table.get("per_tenant") != Some(&true.into()));
        let takes_two_admins = server.takes_two_admins(is_shared, &source)?;

        let listen =
            server.listen.as_deref().unwrap_or(DEFAULT_LISTEN).to_socket_addrs().ok().and_then(|mut all| all.next());
        let listen = listen.ok_or_else(|| {
            source.error(&["server", "listen"], format!("must be an address and port, such as {DEFAULT_LISTEN}"))
        })?;
        let origin =
            |key: &str, text: &String| parse_origin(text).map_err(|problem| source.error(&["server", key], problem));
        let public_url = server.public_url.as_deref().map(parse_public_url).transpose();
        let database = Database::parse(server.database.as_deref().unwrap_or("sqlite:data/visto.db"), &folder);
        let database = database.map_err(|problem| source.error(&["server", "database"], problem))?;
        let secret_key_file = folder.join(server.secret_key_file.unwrap_or("data/secret.key".into()));
        let other_files = source.files().iter().map(|named| folder.join(named)).collect();
        let installation = Installation {
            config_file: file,
            secret_key_file: &secret_key_file,
            database: &database,
            other_files,
            secret_files: &secret_files,
        };
        let vars = Vars::declare(&vars)
            .map_err(|mistake| source.error(&[vec!["vars".into()], mistake.path].concat(), mistake.problem))?;
        let actions = actions.into_iter().map(|(name, spec)| (name, spec.with_vars(&vars))).collect();
        let tenants = Tenants::compile(tenants, &source, &folder, &services, &vars, &outbound)?;
        let proxies: Vec<_> =
            destinations.iter_mut().filter_map(|(name, spec)| Some((name.clone(), spec.take_proxy()?))).collect();
        let destinations = destinations
            .into_iter()
            .filter(|(_, spec)| !spec.per_tenant)
            .map(|(name, spec)| spec.with_vars(&vars).compile(&name, &source, &folder, Some(&installation), &outbound));
        let (destinations, upstreams): (Vec<_>, Vec<_>) = destinations.collect::<Result<_, _>>()?;
        let upstreams: Vec<_> = upstreams.into_iter().flatten().collect();
        let lease = server.lease.unwrap_or(LEASE);
        if !(Period::seconds(1)..=Period::seconds(60)).contains(&lease) {
            return Err(source.error(&["server", "lease"], "must be from 1s to 60s"));
        }
        let metrics_token = server.metrics_token.map(|token| token.trim().to_owned());
        if metrics_token.as_ref().is_some_and(|token| token.len() < 16 || !token.bytes().all(|b| b.is_ascii_graphic()))
        {
            let problem =
                "must be at least 16 ASCII characters, with no space. `openssl rand -hex 16` makes a good one";
            return Err(source.error(&["server", "metrics_token"], problem));
        }
        let shared = destinations.iter().map(|destination| destination.identity.clone());
        let identities: Vec<_> = shared.chain(tenants.placeholders.iter().cloned()).collect();
        let mut actions = compile_actions(actions, &identities, &source, &folder)?;
        proxy::add_actions(&mut actions, proxies, &identities, &vars, &source)?;
        mcp::share_names(&upstreams, &actions, &source)?;
        Ok(Self {
            listen,
            tls,
            metrics_token,
            public_url: public_url.map_err(|problem| source.error(&["server", "public_url"], problem))?,
            database,
            database_connections: server.database_connections.map_or(DATABASE_CONNECTIONS, |count| count.get().into()),
            secret_key_file,
            cors_origins: server
                .cors_origins
                .iter()
                .map(|url| origin("cors_origins", url))
                .collect::<Result<_, _>>()?,
            requests_per_minute: NonZeroU32::new(limits.requests_per_minute.unwrap_or(6000)),
            channels: channel::compile(channels, &services, &actions, &upstreams, &source, &folder, &outbound)?,
            services,
            tenants,
            lease,
            memory,
            takes_two_admins,
            admin_notify: server.admin_notify,
            upstreams,
            vars,
            actions,
            destinations,
            providers: sign_in::providers(std::mem::take(&mut identity.oidc), &source, &outbound)?,
            mailer: identity
                .email
                .take()
                .map(|spec| spec.compile(&source, &folder, &outbound).map(Arc::new))
                .transpose()?,
            issuers: identity.compile(&source, &outbound)?,
            outbound,
            folder,
        })
    }

    /// Refuses if this machine cannot confine a tool server that is to be.
    pub fn check_confinement(&self) -> anyhow::Result<()> {
        for upstream in &self.upstreams {
            if let Some(Err(problem)) =
                upstream.program().and_then(|program| Some(program.confinement.as_ref()?.check()))
            {
                let name = upstream.name();
                anyhow::bail!(
                    "the tool server `{name}` cannot be confined: {problem}. Otherwise run it elsewhere, behind a `url`, \
                     or trust it with the secret key and set `unconfined = true` in [destinations.{name}]"
                );
            }
        }
        Ok(())
    }

    /// Where people reach the gate.
    pub fn public_url(&self) -> String {
        let mut address = self.listen;
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        let (scheme, usual_port) = if self.tls.is_some() { ("https", 443) } else { ("http", 80) };
        match self.public_url.as_deref() {
            Some(LOCALHOST) if address.port() == usual_port => format!("{scheme}://{LOCALHOST}"),
            Some(LOCALHOST) => format!("{scheme}://{LOCALHOST}:{}", address.port()),
            Some(url) => url.into(),
            None => format!("{scheme}://{address}"),
        }
    }
}

fn compile_actions(
    specs: IndexMap<String, ActionSpec>,
    destinations: &[action::Destination],
    source: &Source<'_>,
    folder: &Path,
) -> Result<IndexMap<String, Action>, ConfigError> {
    let compile = |(name, spec): (String, ActionSpec)| {
        let schema = spec.schema.as_ref().map(|file| read_schema(&folder.join(file))).transpose();
        let schema = schema.map_err(|error| {
            source.error(&["actions", &name, "schema"], format!("names a file that cannot be used: {error:#}"))
        })?;
        let action = Action::compile(&name, spec, schema, destinations).map_err(|mistake| {
            source.error(&[vec!["actions".into(), name.clone()], mistake.path].concat(), mistake.problem)
        })?;
        Ok((name, action))
    };
    specs.into_iter().map(compile).collect()
}

fn read_schema(file: &Path) -> anyhow::Result<visto_core::Json> {
    let read = || anyhow::Ok(visto_core::Json::parse(&std::fs::read(file)?)?);
    read().with_context(|| file.display().to_string())
}

/// Its path goes into pages, cookies and headers as it is, so it has only characters that need no escaping.
fn parse_public_url(text: &str) -> Result<String, &'static str> {
    if text == LOCALHOST {
        return Ok(text.into());
    }
    let url = parse_web_url(text)?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~".contains(c)) && !path.contains("//");
    if is_plain && url.as_str().trim_end_matches('/') == format!("{origin}{path}") && !origin.contains('*') {
        Ok(origin + path)
    } else {
        Err(
            "must be a scheme, a host and perhaps a path of letters, digits and -._~, such as https://example.com/visto",
        )
    }
}

fn parse_origin(text: &str) -> Result<String, &'static str> {
    let url = parse_web_url(text)?;
    let origin = url.origin().ascii_serialization();
    if url.as_str() == format!("{origin}/") && !origin.contains('*') {
        Ok(origin)
    } else {
        Err("must be only a scheme and a host, with no wildcard, such as https://app.example.com")
    }
}
