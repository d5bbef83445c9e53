//! How far away a host is: this machine, a network of the user's, or the internet. Pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Loopback,
    /// Where clouds serve a machine's credentials.
    LinkLocal,
    /// Any other address that is not routed on the internet.
    Private,
    Public,
}

impl Scope {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            // To connect to no address is to connect to this machine.
            it if it.is_loopback() || it.is_unspecified() => Self::Loopback,
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [169, 254, ..] => Self::LinkLocal,
            [0 | 10 | 127 | 224..=255, ..]
            | [100, 64..=127, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [192, 0, 0, _]
            | [198, 18 | 19, ..]
            // Azure's host agent has a public-looking address that only its own machines reach.
            | [168, 63, 129, 16] => Self::Private,
            _ if address.is_documentation() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address, which is where the packet ends up.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            [0xfe80..=0xfebf, ..] => Self::LinkLocal,
            // Teredo, which hides such an address, and documentation.
            [0x2001, 0 | 0xdb8, ..] => Self::Private,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }
}

/// Whether the host is this machine by its spelling alone.
pub fn is_loopback(host: &Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => {
            name.as_ref().trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Host::Ipv4(address) => Scope::of((*address).into()) == Scope::Loopback,
        Host::Ipv6(address) => Scope::of((*address).into()) == Scope::Loopback,
    }
}
