//! TCP ports on this machine: whether one is free, and who listens on it.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

use super::occupants::Occupant;
use super::os::machine;

/// Whether a server could listen on `port`, over both IPv4 and IPv6. Nothing is sent to anyone.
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

/// Binds without listening, so that two probes at once do not mistake each other for a server.
fn bind(address: SocketAddr) -> std::io::Result<()> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this option would let the probe share a port that is in use.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())
}

/// Lists each listening port with its process, as far as this user may see. Only Linux reports any.
pub fn listeners() -> Vec<(u16, Occupant)> {
    let mut found = machine::listeners();
    found.sort_unstable();
    found.dedup_by_key(|(port, _)| *port);
    let identify = |(port, pid)| Some((port, Occupant::of(&machine::entry(pid).ok()?)?));
    found.into_iter().filter_map(identify).collect()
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
        let is_traced = listeners().iter().any(|(listening, _)| *listening == port);
        assert_eq!(is_traced, cfg!(target_os = "linux"));
    }
}
