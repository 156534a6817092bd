//! Which addresses a request may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Url;

use crate::config::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// For a host that an agent or a caller chose.
    Public,
    /// For a host that the operator wrote out in full.
    Private,
}

impl Reach {
    /// The widest reach that `origins` grant for `url`, or `None` if none of them matches.
    pub fn granted(origins: &[Origin], url: &Url) -> Option<Self> {
        let matching = origins.iter().filter(|origin| origin.matches(url));
        matching.map(|origin| if origin.is_wildcard() { Self::Public } else { Self::Private }).max()
    }

    pub fn includes(self, address: IpAddr) -> bool {
        match (self, embedded_ipv4(address)) {
            (Self::Public, IpAddr::V4(address)) => is_public_v4(address),
            (Self::Public, IpAddr::V6(address)) => is_public_v6(address),
            (Self::Private, IpAddr::V4(address)) => !address.is_link_local(),
            (Self::Private, IpAddr::V6(address)) => !address.is_unicast_link_local(),
        }
    }
}

/// The IPv4 address inside a mapped, NAT64 or 6to4 one, since that is where the packets end up.
fn embedded_ipv4(address: IpAddr) -> IpAddr {
    let IpAddr::V6(outer) = address.to_canonical() else { return address.to_canonical() };
    match outer.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

/// By IANA's registry of special-purpose addresses.
fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224..=255, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached_by(addresses: &str) -> Vec<(&str, [bool; 2])> {
        let reach = |text: &str| [Reach::Public, Reach::Private].map(|it| it.includes(text.parse().unwrap()));
        addresses.split_whitespace().map(|text| (text, reach(text))).collect()
    }

    #[test]
    fn addresses_are_public_private_or_out_of_reach_in_any_spelling() {
        let public = "8.8.8.8 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808";
        let private = "0.0.0.0 127.0.0.2 10.1.1.1 172.16.0.1 192.168.1.1 100.100.100.200 198.18.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1 fd00::1 ff02::1 2002:a00:1:: 2001::1 \
                       2001:db8::1 64:ff9b::a00:1";
        let link_local = "169.254.0.1 ::ffff:169.254.0.1 64:ff9b::a9fe:1 fe80::1";
        for (addresses, expected) in
            [(public, [true, true]), (private, [false, true]), (link_local, [false; 2])]
        {
            for (address, reached) in reached_by(addresses) {
                assert_eq!(reached, expected, "{address}");
            }
        }
    }
}
