//! Which addresses a project may make a scheduler connect to.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

/// The networks that the site allows, beside the public internet.
#[derive(Clone, Debug)]
pub struct Guard(pub Vec<IpNet>);

impl Guard {
    pub fn allows(&self, address: IpAddr) -> bool {
        let address = unwrapped(address);
        is_public(address) || self.0.iter().any(|network| network.contains(&address))
    }
}

/// The IPv4 address that an IPv6 one leads to, if it is mapped, NAT64 or 6to4.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            let is_special = matches!(
                v4.octets(),
                [0, ..] // This machine.
                | [100, 64..=127, ..] // Shared by a carrier or a cloud.
                | [192, 0, 0, _] // Protocol assignments.
                | [198, 18..=19, ..] // Benchmarks.
                | [168, 63, 129, 16] // Azure's host services.
                | [224..=255, ..] // Multicast, reserved and broadcast.
            );
            !(is_special || v4.is_loopback() || v4.is_private() || v4.is_link_local())
        }
        // Global unicast, less the protocol assignments, among which is Teredo.
        IpAddr::V6(v6) => matches!(v6.segments(), [0x2000 | 0x2002..=0x3fff, ..] | [0x2001, 0x200..=0xffff, ..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(networks: &[&str], address: &str) -> bool {
        Guard(networks.iter().map(|network| network.parse().unwrap()).collect()).allows(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_are_allowed_however_they_are_written() {
        let inner = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 \
                     :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1";
        inner.split(' ').for_each(|address| assert!(!allows(&[], address), "{address}"));
        let public = "203.0.114.1 172.32.0.1 100.128.0.1 2a00::1 2001:4000::1 ::ffff:203.0.114.1 64:ff9b::cb00:7201";
        public.split(' ').for_each(|address| assert!(allows(&[], address), "{address}"));
    }

    #[test]
    fn an_allowed_network_opens_only_itself() {
        assert!(allows(&["10.1.0.0/16"], "10.1.2.3") && allows(&["10.1.0.0/16"], "::ffff:10.1.2.3"));
        assert!(!allows(&["10.1.0.0/16"], "10.2.0.1") && !allows(&["::/0"], "::ffff:127.0.0.1"));
    }
}
