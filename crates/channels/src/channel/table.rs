//! A `[channels.NAME]` table, as its service reads it.

use std::{
    any::Any,
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;
use visto_connect::{
    http,
    outbound::{Client, Outbound},
};
use visto_gate::secrets_in;

use super::Channel;

/// What is wrong with one key. `problem` continues a sentence that starts with the key.
pub struct Mistake {
    pub key: String,
    pub problem: String,
}

impl Mistake {
    pub fn new(key: &str, problem: impl Display) -> Self {
        Self { key: key.into(), problem: problem.to_string() }
    }

    pub fn missing(key: &str) -> Self {
        Self::new(key, "is missing. Add it")
    }
}

pub struct Table<'a> {
    /// The channel's.
    pub name: &'a str,
    pub(super) values: Map<String, Value>,
    /// Where relative paths start.
    folder: &'a Path,
    earlier: &'a [Channel],
    /// How its service is reached.
    pub outbound: &'a Outbound,
    pub(super) secrets: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(
        name: &'a str,
        values: Map<String, Value>,
        folder: &'a Path,
        earlier: &'a [Channel],
        outbound: &'a Outbound,
    ) -> Self {
        Self { name, values, folder, earlier, outbound, secrets: outbound.secrets() }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Mistake> {
        let value = self.values.get(key).map(T::deserialize).transpose();
        value.map_err(|error| Mistake::new(key, format!("cannot be read: {error}. Correct the value")))
    }

    /// The channels above this one whose service is an `S`, by name.
    pub fn earlier<S: Any>(&self) -> impl Iterator<Item = (&'a str, &'a S)> + use<'a, S> {
        self.earlier.iter().filter_map(|channel| Some((channel.name(), channel.service_as()?)))
    }

    /// Keeps this out of the channel's errors.
    pub fn hide(&mut self, secret: &str) {
        self.secrets.push(secret.into());
    }

    /// A secret that was pasted or read from a file often has a line break at its end.
    pub fn secret(&mut self, key: &str) -> Result<Option<String>, Mistake> {
        let Some(given) = self.get::<String>(key)? else { return Ok(None) };
        let secret = given.trim();
        if secret.is_empty() || !secret.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Mistake::new(key, "is empty, or has a space or an unusual character in it. Copy it again"));
        }
        self.hide(secret);
        Ok(Some(secret.into()))
    }

    /// A URL of any scheme, which may hold secrets.
    pub fn url(&mut self, key: &str) -> Result<Option<String>, Mistake> {
        let url = self.get::<String>(key)?;
        self.secrets.extend(url.iter().filter_map(|url| Url::parse(url).ok()).flat_map(|url| secrets_in(&url)));
        Ok(url)
    }

    /// The `api_url` without a slash at its end, and a client for it.
    pub fn api(&mut self, default: &str) -> Result<(String, Client), Mistake> {
        let url = http::parse_web_url(self.url("api_url")?.as_deref().unwrap_or(default));
        let url = url.map_err(|problem| Mistake::new("api_url", problem))?;
        self.outbound.check(&url).map_err(|problem| Mistake::new("api_url", format!("cannot be used: {problem}")))?;
        Ok((url.as_str().trim_end_matches('/').into(), self.outbound.client(super::TIMEOUT.to_duration())))
    }

    /// The certificates in `ca_file`.
    pub fn roots(&self) -> Result<Option<Vec<u8>>, Mistake> {
        let roots = self.get::<PathBuf>("ca_file")?.map(|file| http::read_roots(&self.folder.join(file))).transpose();
        roots.map_err(|problem| Mistake::new("ca_file", problem))
    }

    /// The `place` that `key` names, or none if the channel is `direct`. It must have one of the two.
    pub fn place_or_direct(&self, key: &str, place: Option<String>) -> Result<Vec<String>, Mistake> {
        match (place, self.get("direct")? == Some(true)) {
            (Some(_), true) => Err(Mistake::new(
                "direct",
                format!("cannot be used together with `{key}`. Keep one, or make two channels"),
            )),
            (None, false) => {
                Err(Mistake::new(key, "is missing. Add it, or `direct = true` to tell each person who may decide"))
            }
            (place, _) => Ok(place.into_iter().collect()),
        }
    }
}
