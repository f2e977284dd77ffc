//! Which URLs and addresses a source may have. Pure functions.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ip_network::{Ipv4Network, Ipv6Network};
use url::Url;

use super::{HTTPS, NO_SECRET, PUBLIC_ADDRESS, Stop};

pub const URL_BYTES: usize = 2048;
/// Azure answers a machine's questions about itself here, outside every reserved range.
const AZURE_HOST: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

/// Reads a URL, which may be relative to the one that redirected to it. A host that is written as a
/// decimal, octal or hex number comes out as the address that it means.
pub fn checked_url(text: &str, base: Option<&Url>) -> Result<Url, Stop> {
    let url = Url::options().base_url(base).parse(text);
    let mut url = url.map_err(|cause| HTTPS.refuse(format_args!("it is no URL: {cause}")))?;
    url.set_fragment(None);
    if url.scheme() != "https" {
        Err(HTTPS.refuse("the URL does not start with https://"))
    } else if url.as_str().len() > URL_BYTES {
        Err(HTTPS.refuse("the URL is too long"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(NO_SECRET.refuse("the URL holds a login"))
    } else {
        Ok(url)
    }
}

/// One private address spoils the rest, since a connection falls back from one to the next. The refusal
/// does not say which, or it would be a way to map a private network's names.
pub fn ensure_public(addresses: &[IpAddr]) -> Result<(), Stop> {
    let is_public = |address: &IpAddr| match *address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    };
    if addresses.iter().all(is_public) {
        return Ok(());
    }
    Err(PUBLIC_ADDRESS.refuse("it leads to an address that is not public"))
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    Ipv4Network::from(address).is_global() && !address.is_multicast() && address != AZURE_HOST
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64, which is how a network with only IPv6 reaches an IPv4 site.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32)),
        // Teredo with the other protocol assignments, 6to4, and the newer range for documentation.
        [0x2001, ..0x200, ..] | [0x2002, ..] | [0x3fff, ..0x1000, ..] => false,
        // No other block is given out, which also rules out IPv4-mapped addresses.
        [0x2000..0x4000, ..] => Ipv6Network::from(address).is_unicast_global(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use url::Host;

    use super::*;

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.0 223.255.255.1 2606:4700::1 2001:200::1 \
            64:ff9b::1.1.1.1";
        let others = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 \
            169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.1 192.0.2.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            239.1.1.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 \
            ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1.1.1.1 100::1 \
            2001:0:101:101::80ff:fffe 2001:db8::1 2002:7f00:1:: 3fff::1 fc00::1 fd00:ec2::254 fe80::1 \
            fec0::1 ff02::1 ff0e::1";
        for (addresses, expected) in [(public, true), (others, false)] {
            for address in addresses.split(' ') {
                assert_eq!(ensure_public(&[address.parse().unwrap()]).is_ok(), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_host_in_disguise_is_read_as_its_address() {
        for host in
            ["2130706433", "0x7f000001", "0177.0.0.1", "127.1", "127.0.0.1.", "%31%32%37.1", "１２７。１"]
        {
            let url = checked_url(&format!("https://{host}/"), None).unwrap();
            assert_eq!(url.host(), Some(Host::Ipv4(Ipv4Addr::LOCALHOST)), "{host}");
        }
    }
}
