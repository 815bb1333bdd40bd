//! Which addresses a host name that a plugin has chosen may not lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The metadata services of clouds that are not at a link-local address: Alibaba's, and those of AWS and Google on IPv6.
const METADATA_SERVICES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Says what the address is if it is closed to plugins, as in "a loopback address".
pub fn refusal(address: IpAddr, api_server: &[IpAddr]) -> Option<&'static str> {
    let address = unwrapped(address);
    let (is_this_machine, is_link_local) = match address {
        // Linux takes 0.0.0.0 for this machine.
        IpAddr::V4(address) => (address.is_loopback() || address.octets()[0] == 0, address.is_link_local()),
        IpAddr::V6(address) => (address.is_loopback() || address.is_unspecified(), address.is_unicast_link_local()),
    };
    if is_this_machine {
        Some("a loopback address")
    } else if is_link_local {
        Some("a link-local address")
    } else if METADATA_SERVICES.contains(&address) {
        Some("a cloud's metadata service")
    } else if api_server.iter().any(|known| unwrapped(*known) == address) {
        Some("the API server")
    } else {
        None
    }
}

/// The IPv4 address that an IPv6 address stands for, if it is a mapped one or leads through NAT64.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(address.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_machine_its_link_and_the_api_server_are_closed_in_every_spelling() {
        let api_server = ["10.96.0.1".parse().unwrap()];
        for (expected, addresses) in [
            (Some("a loopback address"), "127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1"),
            (Some("a link-local address"), "169.254.169.254 fe80::1 ::ffff:169.254.0.1"),
            (Some("a cloud's metadata service"), "100.100.100.200 fd00:ec2::254"),
            (Some("the API server"), "10.96.0.1 ::ffff:10.96.0.1"),
            (None, "10.96.0.2 192.168.1.1 203.0.113.7 fd00::1 2001:db8::1 64:ff9b::cb00:7107"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(refusal(address.parse().unwrap(), &api_server), expected, "{address}");
            }
        }
    }
}
