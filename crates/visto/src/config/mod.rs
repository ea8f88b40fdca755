//! The one configuration file. Loading it checks all of it and touches nothing.

mod channel;
mod destination;
mod identity;
mod mcp;
mod sign_in;
mod source;

use std::{
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::Context;
use indexmap::IndexMap;
use serde::Deserialize;
use url::Url;
use visto_core::action::{Action, ActionSpec};

pub use self::source::ConfigError;
use self::{channel::ChannelSpec, destination::DestinationSpec, identity::IdentitySpec, source::Source};
use crate::{
    channels::Channel,
    delivery::Destination,
    gate::Settings,
    identity::{Issuer, SignIn},
};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7420";

pub struct Config {
    pub listen: SocketAddr,
    /// An origin. Absent, it follows the address that the server listens on.
    pub public_url: Option<String>,
    pub database: Database,
    pub database_connections: usize,
    pub secret_key_file: PathBuf,
    pub cors_origins: Vec<String>,
    pub metrics_token: Option<String>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub destinations: Vec<Destination>,
    pub actions: IndexMap<String, Action>,
    pub channels: Vec<Channel>,
    pub issuers: Vec<Issuer>,
    pub sign_in: SignIn,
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
    destinations: IndexMap<String, DestinationSpec>,
    actions: IndexMap<String, ActionSpec>,
    channels: IndexMap<String, ChannelSpec>,
    identity: IdentitySpec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Server {
    listen: Option<String>,
    public_url: Option<String>,
    database: Option<String>,
    database_connections: Option<std::num::NonZeroU16>,
    secret_key_file: Option<PathBuf>,
    metrics_token: Option<String>,
    cors_origins: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    requests_per_minute: Option<u32>,
}

impl Config {
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(file).with_context(|| {
            format!(
                "cannot read {} as UTF-8 text. Name the file with --config, or let `visto serve` write a starter",
                file.display()
            )
        })?;
        Ok(Self::parse(file, &text)?)
    }

    pub fn parse(file: &Path, text: &str) -> Result<Self, ConfigError> {
        // A multi-line template must seal the same message whichever system saved the file.
        let text = text.replace("\r\n", "\n");
        let source = Source::parse(file, &text)?;
        let File { server, limits, destinations, actions, channels, mut identity } = source.deserialize()?;
        let folder = file.parent().unwrap_or(Path::new("")).to_owned();

        let listen =
            server.listen.as_deref().unwrap_or(DEFAULT_LISTEN).to_socket_addrs().ok().and_then(|mut all| all.next());
        let listen = listen.ok_or_else(|| {
            source.error(&["server", "listen"], format!("must be an address and port, such as {DEFAULT_LISTEN}"))
        })?;
        let origin =
            |key: &str, text: &String| parse_origin(text).map_err(|problem| source.error(&["server", key], problem));
        let database = Database::parse(server.database.as_deref().unwrap_or("sqlite:data/visto.db"), &folder);
        let destinations = destinations.into_iter().map(|(name, spec)| spec.compile(&name, &source, &folder));
        let destinations = destinations.collect::<Result<Vec<_>, _>>()?;
        let metrics_token = server.metrics_token.map(|token| token.trim().to_owned());
        if metrics_token.as_ref().is_some_and(|token| token.len() < 16 || !token.bytes().all(|b| b.is_ascii_graphic()))
        {
            let problem =
                "must be at least 16 ASCII characters, with no space. `openssl rand -hex 16` makes a good one";
            return Err(source.error(&["server", "metrics_token"], problem));
        }
        let actions = compile_actions(actions, &destinations, &source, &folder)?;
        mcp::share_names(&destinations, &actions, &source)?;
        Ok(Self {
            listen,
            metrics_token,
            public_url: server.public_url.map(|url| origin("public_url", &url)).transpose()?,
            database: database.map_err(|problem| source.error(&["server", "database"], problem))?,
            database_connections: server.database_connections.map_or(10, |count| count.get().into()),
            secret_key_file: folder.join(server.secret_key_file.unwrap_or("data/secret.key".into())),
            cors_origins: server
                .cors_origins
                .iter()
                .map(|url| origin("cors_origins", url))
                .collect::<Result<_, _>>()?,
            requests_per_minute: NonZeroU32::new(limits.requests_per_minute.unwrap_or(6000)),
            channels: channel::compile(channels, &actions, &destinations, &source, &folder)?,
            actions,
            destinations,
            sign_in: sign_in::compile(std::mem::take(&mut identity.oidc), identity.email.take(), &source, &folder)?,
            issuers: identity.compile(&source)?,
            folder,
        })
    }

    /// Where people reach the gate.
    pub fn public_url(&self) -> String {
        let mut address = self.listen;
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        self.public_url.clone().unwrap_or_else(|| format!("http://{address}"))
    }
}

impl From<Config> for Settings {
    fn from(config: Config) -> Self {
        let public_url = config.public_url();
        let Config { actions, destinations, channels, requests_per_minute, .. } = config;
        Self { actions, destinations, channels, public_url, requests_per_minute }
    }
}

fn compile_actions(
    specs: IndexMap<String, ActionSpec>,
    destinations: &[Destination],
    source: &Source<'_>,
    folder: &Path,
) -> Result<IndexMap<String, Action>, ConfigError> {
    let destinations: Vec<_> = destinations.iter().map(|destination| destination.identity.clone()).collect();
    let compile = |(name, spec): (String, ActionSpec)| {
        let schema = spec.schema.as_ref().map(|file| read_schema(&folder.join(file))).transpose();
        let schema = schema.map_err(|error| {
            source.error(&["actions", &name, "schema"], format!("names a file that cannot be used: {error:#}"))
        })?;
        let action = Action::compile(&name, spec, schema, &destinations).map_err(|mistake| {
            source.error(&[vec!["actions".into(), name.clone()], mistake.path].concat(), mistake.problem)
        })?;
        Ok((name, action))
    };
    specs.into_iter().map(compile).collect()
}

fn read_schema(file: &Path) -> anyhow::Result<serde_json::Value> {
    let read = || anyhow::Ok(serde_json::to_value(visto_core::Json::parse(&std::fs::read(file)?)?)?);
    read().with_context(|| file.display().to_string())
}

fn parse_web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that starts with http:// or https://")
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
