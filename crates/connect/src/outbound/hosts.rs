//! A list of hosts, as `no_proxy` and `allow_hosts` have it.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Host;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hosts(Vec<Pattern>);

#[derive(Debug, Clone, PartialEq)]
enum Pattern {
    Name(String),
    /// With its leading dot.
    Suffix(String),
    Network(IpNet),
}

impl Hosts {
    /// The error continues a sentence that starts with the list's key.
    pub fn parse(entries: &[impl AsRef<str>]) -> Result<Self, String> {
        let parse = |entry: &str| {
            Pattern::parse(entry.trim()).ok_or_else(|| {
                format!(
                    "has `{entry}`, which is not a host. Write it with no scheme or port, \
                     as crm.example.com, *.example.com, 10.0.0.5 or 10.0.0.0/8"
                )
            })
        };
        entries.iter().map(|entry| parse(entry.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    /// By how the host is written. No name is looked up.
    pub fn has(&self, host: &Host<impl AsRef<str>>) -> bool {
        match host {
            Host::Domain(name) => self.has_name(name.as_ref()),
            Host::Ipv4(address) => self.has_address((*address).into()),
            Host::Ipv6(address) => self.has_address((*address).into()),
        }
    }

    /// `name` is in lower case, as a URL has it.
    pub(super) fn has_name(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        self.0.iter().any(|pattern| match pattern {
            Pattern::Name(listed) => name == listed,
            Pattern::Suffix(suffix) => name.ends_with(suffix),
            Pattern::Network(_) => false,
        })
    }

    pub(super) fn has_address(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self.0.iter().any(|pattern| matches!(pattern, Pattern::Network(network) if network.contains(&address)))
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let only = |address: IpAddr| Self::Network(address.to_canonical().into());
        if let Some(network) = text.parse().map(Self::Network).ok().or_else(|| text.parse().map(only).ok()) {
            return Some(network);
        }
        let parent = text.strip_prefix("*.").or_else(|| text.strip_prefix('.'));
        match (Host::parse(parent.unwrap_or(text)).ok()?, parent) {
            (Host::Domain(name), _) => {
                let name = name.trim_end_matches('.');
                let is_label = |label: &str| {
                    !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
                };
                let pattern = if parent.is_some() { Self::Suffix(format!(".{name}")) } else { Self::Name(name.into()) };
                name.split('.').all(is_label).then_some(pattern)
            }
            (Host::Ipv6(address), None) => Some(only(address.into())),
            // Whoever writes `10.1` may well mean a network, and not 10.0.0.1.
            _ => None,
        }
    }
}
