//! TCP ports on this machine: whether one is free, and who listens on it.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

use super::occupants::{self, Occupant};

/// Whether a server could listen there, on IPv4 and on IPv6. Nothing is sent to anyone.
pub fn is_free(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::LOCALHOST.into(),
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    // Any other failure means that the machine has no such address, and so no listener on it.
    let taken = |kind| matches!(kind, ErrorKind::AddrInUse | ErrorKind::PermissionDenied);
    !addresses.into_iter().any(|ip| bind((ip, port).into()).is_err_and(|why| taken(why.kind())))
}

/// It never listens, so two probes at once do not mistake each other for a server.
fn bind(address: SocketAddr) -> std::io::Result<()> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())
}

/// The listening processes that this user may see, each with its port.
pub fn listeners() -> Vec<(u16, Occupant)> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let sockets: BTreeMap<String, u16> =
        tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listening).collect();
    let mut found = Vec::new();
    for occupant in if sockets.is_empty() { Vec::new() } else { occupants::all() } {
        let open = fs::read_dir(format!("/proc/{}/fd", occupant.process.pid));
        let open = open.into_iter().flatten().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        let ports = open.filter_map(|file| sockets.get(file.to_str()?));
        found.extend(ports.map(|port| (*port, occupant.clone())));
    }
    found.sort_by_key(|(port, occupant)| (*port, occupant.process.pid));
    found.dedup_by_key(|(port, _)| *port);
    found
}

/// A row of the kernel's table, as the name that a descriptor gives the socket, and its port.
fn listening(row: &str) -> Option<(String, u16)> {
    const LISTEN: &str = "0A";
    let fields: Vec<&str> = row.split_whitespace().collect();
    let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
    (*fields.get(3)? == LISTEN).then_some((format!("socket:[{}]", fields.get(9)?), port))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_listener_is_seen_and_traced_to_its_process() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        assert!(!is_free(port));
        assert!(listeners().iter().any(|(listening, _)| *listening == port));
    }
}
