//! `[destinations.NAME]`

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use visto_connect::{
    acceptance::Acceptance,
    http,
    http::parse_web_url,
    http_transport::HttpTransport,
    mailer::is_sender,
    mcp::{Endpoint, Mcp, Selection, TokenSource, Upstream},
    oauth::{OAuth, OAuthSettings, SignIn},
    outbound::Outbound,
    smtp::Smtp,
};
use visto_core::{
    Period,
    action::{
        ActionSpec, DestinationKind, check_identifier, {self},
    },
    json::Setting,
    words,
};
use visto_gate::{Destination, Mask, Records, Transport};

use super::{ConfigError, Source, confinement::Installation, mcp, proxy::ProxySpec, secrets};

words! {
    enum Type {
        Http = "http",
        Smtp = "smtp",
        Mailbox = "mailbox",
        Mcp = "mcp",
        Records = "records",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DestinationSpec {
    #[serde(rename = "type")]
    kind: Type,
    #[serde(default)]
    pub per_tenant: bool,
    /// The id of its tenant. Empty for the operator's.
    #[serde(skip)]
    pub owner: String,
    url: Option<String>,
    headers: Option<IndexMap<String, String>>,
    oauth: Option<OAuthSettings>,
    idempotency_header: Option<String>,
    accepted_when: Option<String>,
    from: Option<String>,
    ca_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "Period::setting")]
    dedupes_for: Option<Period>,
    #[serde(default, deserialize_with = "Period::setting")]
    timeout: Option<Period>,
    concurrency: Option<std::num::NonZeroU16>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<IndexMap<String, String>>,
    cwd: Option<PathBuf>,
    unconfined: Option<bool>,
    tools: Option<ActionSpec>,
    pass_through: Option<Vec<String>>,
    calls: Option<ActionSpec>,
    forward_headers: Option<Vec<String>>,
    #[serde(default, deserialize_with = "Period::setting")]
    hold: Option<Period>,
    hide: Option<Vec<String>>,
    prefix: Option<String>,
    resources: Option<Vec<String>>,
    prompts: Option<Vec<String>>,
    records: Option<IndexMap<String, Setting>>,
}

/// How a destination is reached. An MCP server is more than a transport, since it also lists tools.
enum Way {
    Plain(Box<dyn Transport>),
    Mcp(Endpoint),
}

impl DestinationSpec {
    pub fn with_vars(self, vars: &action::Vars) -> Self {
        Self { tools: self.tools.map(|tools| tools.with_vars(vars)), ..self }
    }

    /// Takes out the keys that open it to the proxy. They come to an action, which all tenants share.
    pub fn take_proxy(&mut self) -> Option<ProxySpec> {
        let is_set = self.calls.is_some()
            || self.pass_through.is_some()
            || self.forward_headers.is_some()
            || self.hold.is_some();
        (is_set && self.kind == Type::Http).then(|| ProxySpec {
            calls: self.calls.take(),
            pass_through: self.pass_through.take().unwrap_or_default(),
            forward_headers: self.forward_headers.take().unwrap_or_default(),
            hold: self.hold.take(),
            key_header: self.idempotency_header.clone(),
        })
    }

    pub fn compile(
        self,
        name: &str,
        source: &Source<'_>,
        folder: &Path,
        installation: Option<&Installation<'_>>,
        outbound: &Outbound,
    ) -> Result<(Destination, Option<Arc<Upstream>>), ConfigError> {
        let error = |key: &str, problem: &dyn std::fmt::Display| source.error(&["destinations", name, key], problem);
        check_identifier(name).map_err(|problem| source.error(&["destinations", name], problem))?;
        let is_mcp = self.kind == Type::Mcp;
        let is_built_in = matches!(self.kind, Type::Mailbox | Type::Records);
        let misplaced = [
            ("url", self.url.is_some() && is_built_in),
            ("ca_file", self.ca_file.is_some() && is_built_in),
            ("headers", self.headers.is_some() && self.kind != Type::Http && !is_mcp),
            ("oauth", self.oauth.is_some() && self.kind == Type::Mailbox),
            ("idempotency_header", self.idempotency_header.is_some() && self.kind != Type::Http),
            ("accepted_when", self.accepted_when.is_some() && self.kind != Type::Http),
            ("from", self.from.is_some() && !matches!(self.kind, Type::Smtp | Type::Mailbox)),
            ("dedupes_for", self.dedupes_for.is_some() && is_mcp),
            ("command", self.command.is_some() && !is_mcp),
            ("tools", self.tools.is_some() && !is_mcp),
            ("calls", self.calls.is_some()),
            ("forward_headers", self.forward_headers.is_some()),
            ("hold", self.hold.is_some()),
            ("resources", self.resources.is_some() && !is_mcp),
            ("prompts", self.prompts.is_some() && !is_mcp),
            ("records", self.records.is_some() && self.kind != Type::Records),
        ];
        if let Some((key, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            return Err(error(key, &format!("does not go with type = \"{}\". Remove it", self.kind)));
        }
        let has_command = self.command.is_some();
        let unpaired = [
            ("url", self.url.is_some() && has_command, "cannot be used together with `command`. Keep one"),
            ("url", is_mcp && self.url.is_none() && !has_command, "is missing. Add it, or a `command`"),
            ("headers", self.headers.is_some() && has_command, "can be used only with `url`. A command takes `env`"),
            ("ca_file", self.ca_file.is_some() && has_command, "can be used only with `url`. Remove it"),
            ("oauth", self.oauth.is_some() && has_command, "can be used only with `url`. Remove it"),
            ("args", self.args.is_some() && !has_command, "can be used only with `command`. Remove it"),
            ("env", self.env.is_some() && !has_command, "can be used only with `command`. Remove it"),
            ("cwd", self.cwd.is_some() && !has_command, "can be used only with `command`. Remove it"),
            ("unconfined", self.unconfined.is_some() && !has_command, "can be used only with `command`. Remove it"),
            ("pass_through", self.pass_through.is_some() && self.tools.is_none(), mcp::NEEDS_TOOLS),
            ("hide", self.hide.is_some() && self.tools.is_none(), mcp::NEEDS_TOOLS),
            ("prefix", self.prefix.is_some() && self.tools.is_none(), mcp::NEEDS_TOOLS),
        ];
        if let Some((key, _, problem)) = unpaired.iter().find(|(_, is_unpaired, _)| *is_unpaired) {
            return Err(error(key, problem));
        }
        let headers = self.headers.iter().flatten().map(|(header, value)| (vec!["headers", header], value));
        let mut fixed = self.url.iter().map(|url| (vec!["url"], url)).chain(headers);
        if let Some((keys, _)) = fixed.find(|(_, text)| source.has_template(text)) {
            let problem = "has a template, but a destination is the same for every request. \
                Put it in the action's `send`, or write a variable as ${NAME}";
            return Err(source.error(&[vec!["destinations", name], keys].concat(), problem));
        }
        let timeout = self.timeout.unwrap_or(Period::seconds(30));
        if timeout == Period::ZERO {
            return Err(error("timeout", &"must be more than zero"));
        }
        let url = || self.url.as_deref().ok_or_else(|| error("url", &"is missing. Add it"));
        let from = |default: Option<&str>| {
            let from = self.from.as_deref().or(default).filter(|from| is_sender(from));
            from.map(String::from)
                .ok_or_else(|| error("from", &r#"must be a sender, such as "Sales <sales@example.com>""#))
        };
        let roots = self.ca_file.as_ref().map(|file| http::read_roots(&folder.join(file))).transpose();
        let roots = roots.map_err(|problem| error("ca_file", &problem))?;

        let mut secrets = self.url.as_ref().map(|url| secrets::of_url(url, source)).unwrap_or_default();
        let owner = self.owner.as_str();
        let (mut own_headers, mut concurrency) = (Vec::new(), self.concurrency.map(|count| usize::from(count.get())));
        let (kind, origin, base_url, way) = match self.kind {
            Type::Mcp if has_command => {
                let installation = installation.ok_or_else(|| error("command", &"can be set only by the operator"))?;
                let (command, args) = (self.command.unwrap_or_default(), self.args.unwrap_or_default());
                let mut program = mcp::program(command, args, self.env.unwrap_or_default(), self.cwd, folder)
                    .map_err(|(key, problem)| error(key, &problem))?;
                program.confinement = (self.unconfined != Some(true)).then(|| installation.confinement(&program));
                secrets.extend(secrets::of_program(&program, source));
                (DestinationKind::Mcp, program.origin(), program.identity(), Way::Mcp(Endpoint::command(program)))
            }
            Type::Http | Type::Mcp => {
                let url = parse_web_url(url()?).map_err(|problem| error("url", &problem))?;
                let headers = self.headers.clone().unwrap_or_default();
                let header_map = parse_headers(&headers).map_err(|problem| error("headers", &problem))?;
                secrets.extend(secrets::of_headers(&headers, source));
                let in_oauth =
                    |(key, problem): (&str, String)| source.error(&["destinations", name, "oauth", key], problem);
                let (sign_in, oauth) = match self.oauth {
                    Some(settings) if is_mcp && settings.needs_sign_in() => (Some(settings), None),
                    settings => (None, settings),
                };
                let oauth = oauth.map(|settings| OAuth::new(settings, owner, roots.clone(), outbound)).transpose();
                let oauth = oauth.map_err(in_oauth)?;
                secrets.extend(oauth.iter().flat_map(OAuth::secrets).cloned());
                let has_user = !url.username().is_empty() || url.password().is_some();
                if (oauth.is_some() || sign_in.is_some()) && (has_user || header_map.contains_key(AUTHORIZATION)) {
                    return Err(error(
                        "oauth",
                        &"cannot be used together with an `Authorization` header or a user in the URL. Keep one",
                    ));
                }
                let key_header = self.idempotency_header.as_deref().map(|name| parse_key_header(name, &header_map));
                let key_header = key_header.transpose().map_err(|problem| error("idempotency_header", &problem))?;
                secrets.extend(outbound.secrets());
                let http = http::Http::new(url, header_map, timeout, roots, outbound)
                    .map_err(|problem| error("url", &format!("cannot be used: {problem:#}")))?;
                if is_mcp {
                    let sign_in = sign_in.map(|settings| SignIn::new(name, http.clone(), settings, owner)).transpose();
                    let sign_in = sign_in.map_err(in_oauth)?;
                    secrets.extend(sign_in.iter().flat_map(SignIn::secrets));
                    let tokens = sign_in.map(Arc::new).map(TokenSource::SignIn).or(oauth.map(TokenSource::Configured));
                    (DestinationKind::Mcp, http.origin(), http.base_url(), Way::Mcp(Endpoint::url(http, tokens)))
                } else {
                    let acceptance = self.accepted_when.as_deref().map(Acceptance::when).transpose();
                    let acceptance = acceptance.map_err(|problem| error("accepted_when", &problem))?;
                    let (origin, base_url, mut http) = (http.origin(), http.base_url(), HttpTransport::new(http));
                    (http.acceptance, http.oauth) = (acceptance.unwrap_or_default(), oauth);
                    http.idempotency_header = key_header.unwrap_or(http.idempotency_header);
                    own_headers.extend(http.own_headers().map(String::from));
                    (DestinationKind::Http, origin, base_url, Way::Plain(Box::new(http)))
                }
            }
            Type::Smtp => {
                let mut smtp = Smtp::new(url()?, timeout, roots, outbound)
                    .map_err(|problem| error("url", &format!("{problem:#}")))?;
                let from = from(None)?;
                if let Some(settings) = self.oauth {
                    let error = |(keys, problem)| source.error(&[vec!["destinations", name], keys].concat(), problem);
                    smtp = smtp.with_oauth(settings, &from, owner).map_err(error)?;
                }
                secrets.extend(smtp.oauth().into_iter().flat_map(OAuth::secrets).cloned());
                let count = *concurrency.get_or_insert(smtp.known_limit().unwrap_or(8));
                smtp.limit_connections(count);
                (DestinationKind::Smtp { from }, smtp.origin(), smtp.origin(), Way::Plain(Box::new(smtp)))
            }
            Type::Records => {
                let records = self.records.as_ref().ok_or_else(|| error("records", &"is missing. Add it"))?;
                if let Some(path) = records.keys().find(|path| !path.starts_with(['/', '?'])) {
                    return Err(error("records", &format!("has `{path}`, which is not a path. Start it with /")));
                }
                let records = Records(records.iter().map(|(path, record)| (path.clone(), record.into())).collect());
                (DestinationKind::Records, "configuration".into(), "records".into(), Way::Plain(Box::new(records)))
            }
            Type::Mailbox => {
                let kind = DestinationKind::Mailbox { from: from(Some("visto@localhost"))? };
                (kind, "mailbox".into(), "mailbox".into(), Way::Plain(Box::new(visto_gate::Mailbox)))
            }
        };
        let mut mask = Mask::new(&secrets);
        let identity = action::Destination { name: name.into(), origin, base_url, kind, headers: own_headers };
        let (transport, upstream): (Box<dyn Transport>, _) = match way {
            Way::Plain(transport) => (transport, None),
            Way::Mcp(endpoint) => {
                let expose = |tools| mcp::exposure(tools, self.prefix, self.pass_through, self.hide, &identity, source);
                let exposure = self.tools.map(expose).transpose()?;
                // It masks value by value. A second pass over the text could break a result's JSON.
                let mask = std::mem::take(&mut mask);
                let select = |key, listed: Option<_>| {
                    Selection::new(listed.unwrap_or_default()).map_err(|problem| error(key, &problem))
                };
                let (resources, prompts) = (select("resources", self.resources)?, select("prompts", self.prompts)?);
                let upstream = Upstream::new(identity.clone(), endpoint, exposure, timeout, mask);
                let upstream = Arc::new(upstream.sharing(resources, prompts));
                (Box::new(Mcp(upstream.clone())), Some(upstream))
            }
        };
        let destination = Destination {
            identity,
            // The built-in mailbox keeps one copy of each revision for good.
            dedupes_for: self.dedupes_for.or((self.kind == Type::Mailbox).then_some(Period::days(3650))),
            timeout,
            concurrency: concurrency.unwrap_or(64),
            transport,
            mask,
        };
        Ok((destination, upstream))
    }
}

fn parse_key_header(name: &str, fixed: &HeaderMap) -> Result<HeaderName, &'static str> {
    let name = HeaderName::try_from(name).map_err(|_| "must be a header's name, such as PayPal-Request-Id")?;
    let is_taken = fixed.contains_key(&name) || action::is_reserved_header(name.as_str());
    if is_taken {
        Err("names a header that has another use. Choose the one that the receiver documents")
    } else {
        Ok(name)
    }
}

pub(super) fn parse_headers(headers: &IndexMap<String, String>) -> Result<HeaderMap, String> {
    let parse = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).map_err(|_| format!("has `{name}`, which is not a header name"))?;
        if ["content-length", "content-type", "idempotency-key", "transfer-encoding"].contains(&parsed.as_str()) {
            return Err(format!("has `{name}`, which Visto sets itself. Remove it"));
        }
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("has a line break or control character in `{name}`"))?;
        value.set_sensitive(true);
        Ok((parsed, value))
    };
    headers.iter().map(parse).collect()
}
