//! Which addresses a URL that is not the operator's may lead to. These decisions are pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::{Host, Url};

use super::hosts::Hosts;

/// Why no connection was tried. It never tells what a name resolved to, since the URL's author may read it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Blocked {
    #[error("{0} is not a public address, and `allow_hosts` does not list it")]
    NotPublic(String),
    #[error("{0} is reached through a proxy, so it needs https, unless `allow_hosts` lists it")]
    NeedsTls(String),
    #[error("{0} was not found: {1}")]
    NotFound(String, String),
    #[error("the system's certificates cannot be loaded: {0}")]
    NoTrust(String),
    #[error("it only stands in for what each tenant gives")]
    Placeholder,
    #[error("the URL has no valid host")]
    Malformed,
}

const fn v4([a, b, c, d]: [u8; 4], length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), length)
}

const fn v6([a, b]: [u16; 2], length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), length)
}

const SPECIAL_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),        // This network
    v4([10, 0, 0, 0], 8),       // Private
    v4([100, 64, 0, 0], 10),    // Carriers' NAT
    v4([127, 0, 0, 0], 8),      // Loopback
    v4([168, 63, 129, 16], 32), // Azure's host agent
    v4([169, 254, 0, 0], 16),   // Link-local
    v4([172, 16, 0, 0], 12),    // Private
    v4([192, 0, 0, 0], 24),     // Protocol assignments
    v4([192, 0, 2, 0], 24),     // Documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // Private
    v4([198, 18, 0, 0], 15),    // Benchmarks
    v4([198, 51, 100, 0], 24),  // Documentation
    v4([203, 0, 113, 0], 24),   // Documentation
    v4([224, 0, 0, 0], 3),      // Multicast, reserved and broadcast
];
const GLOBAL_V6: Ipv6Net = v6([0x2000, 0], 3);
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6([0x2001, 0], 23),     // Protocol assignments, with Teredo
    v6([0x2001, 0xdb8], 32), // Documentation
    v6([0x2002, 0], 16),     // 6to4
    v6([0x3fff, 0], 20),     // Documentation
];
const NAT64: Ipv6Net = v6([0x64, 0xff9b], 96);

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|network| network.contains(&address)),
        IpAddr::V6(address) => {
            let [.., a, b, c, d] = address.octets();
            let ends_in_public = || is_public([a, b, c, d].into());
            // A network with only IPv6 reaches every IPv4 host this way.
            if NAT64.contains(&address) {
                return ends_in_public();
            }
            let is_isatap = matches!(address.segments(), [.., 0 | 0x200, 0x5efe, _, _]);
            GLOBAL_V6.contains(&address)
                && !SPECIAL_V6.iter().any(|network| network.contains(&address))
                && (!is_isatap || ends_in_public())
        }
    }
}

pub(super) struct Guard {
    pub allowed: Hosts,
}

impl Guard {
    fn permits(&self, address: IpAddr) -> bool {
        is_public(address) || self.allowed.has_address(address)
    }

    /// Settles an address. A name that passes is judged again by what it resolves to.
    pub fn check_host(&self, host: &Host<impl AsRef<str>>) -> Result<(), Blocked> {
        let passes = match host {
            Host::Ipv4(address) => self.permits((*address).into()),
            Host::Ipv6(address) => self.permits((*address).into()),
            Host::Domain(name) => {
                let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
                name.as_ref().trim_end_matches('.').rsplit('.').next() != Some("localhost")
                    || self.allowed.has(host)
                    || loopback.into_iter().any(|address| self.permits(address))
            }
        };
        if passes { Ok(()) } else { Err(Blocked::NotPublic(host.to_string())) }
    }

    /// A proxy looks a name up for itself, and the name's owner could give it another answer than we got. Under TLS
    /// that gains nothing, since no private server has a certificate for that name.
    pub fn check_url(&self, url: &Url, is_proxied: bool) -> Result<(), Blocked> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https")).ok_or(Blocked::Malformed)?;
        self.check_host(&host)?;
        match host {
            Host::Domain(name) if is_proxied && url.scheme() != "https" && !self.allowed.has_name(name) => {
                Err(Blocked::NeedsTls(name.into()))
            }
            _ => Ok(()),
        }
    }

    /// Those of a name's addresses that may be connected to.
    pub fn sift(&self, name: &str, mut found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Blocked> {
        if !self.allowed.has_name(name) {
            found.retain(|address| self.permits(address.ip()));
        }
        if found.is_empty() { Err(Blocked::NotPublic(name.into())) } else { Ok(found) }
    }

    /// A proxy may choose any of a name's addresses, so all must pass.
    pub fn check_all(&self, name: &str, found: Vec<SocketAddr>) -> Result<(), Blocked> {
        let count = found.len();
        if self.sift(name, found)?.len() == count { Ok(()) } else { Err(Blocked::NotPublic(name.into())) }
    }
}
