//! Bridges between the run's private loopback and the user's: `--allow-port` one way, and the
//! host's probes the other.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use super::platform::Confinement;
use super::sandbox::Sandbox;

const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// A port of the user's loopback that leads to a server on the private one, until it is dropped.
pub struct Bridge {
    pub address: SocketAddr,
    _relay: JoinSet<()>,
}

impl Sandbox {
    /// How the host reaches what a tool would reach at this URL: directly, or over a bridge. Where
    /// a tool could not, the error is [`ErrorKind::PermissionDenied`].
    pub async fn reach(&self, url: &Url) -> io::Result<Option<Bridge>> {
        let port = url.port_or_known_default().unwrap_or_default();
        let local = crate::http::is_loopback(url);
        if self.has_network() || (local && self.opens(port)) {
            return Ok(None);
        }
        let Some(confinement) = self.own_loopback().filter(|_| local) else {
            let why = "checks have no network without --network";
            return Err(io::Error::new(ErrorKind::PermissionDenied, why));
        };
        let named = url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .parse();
        let addresses = named.map_or(LOOPBACK.into(), |address| vec![address]);
        let mut inner = connect(&addresses, port, |to| socket(confinement, to)).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, mut relay) = (listener.local_addr()?, JoinSet::new());
        relay.spawn(async move {
            if let Ok((mut outer, _)) = listener.accept().await {
                let _ = copy_bidirectional(&mut outer, &mut inner).await;
            }
        });
        Ok(Some(Bridge {
            address,
            _relay: relay,
        }))
    }
}

/// Listens on these ports of the private loopback, and passes each connection to the user's.
pub(super) fn forward(confinement: &Confinement, ports: &[u16]) -> io::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    let ports = std::collections::BTreeSet::from_iter(ports);
    for &port in ports.into_iter().filter(|_| confinement.has_own_loopback()) {
        for address in LOOPBACK {
            let listen = || {
                let socket = socket(confinement, address)?;
                socket.set_reuseaddr(true)?;
                socket.bind((address, port).into())?;
                socket.listen(1024)
            };
            match listen() {
                Ok(listener) => _ = tasks.spawn(serve(listener, port)),
                // Not every system has IPv6.
                Err(_) if address.is_ipv6() => {}
                Err(cause) => {
                    return Err(io::Error::other(format!("--allow-port {port}: {cause}")));
                }
            }
        }
    }
    Ok(tasks)
}

async fn serve(listener: TcpListener, port: u16) {
    while let Ok((mut inner, _)) = listener.accept().await {
        tokio::spawn(async move {
            let plain = |to: IpAddr| match to {
                IpAddr::V4(_) => TcpSocket::new_v4(),
                IpAddr::V6(_) => TcpSocket::new_v6(),
            };
            let mut outer = connect(&LOOPBACK, port, plain).await?;
            inner.set_nodelay(true)?;
            copy_bidirectional(&mut inner, &mut outer).await
        });
    }
}

fn socket(confinement: &Confinement, address: IpAddr) -> io::Result<TcpSocket> {
    let socket = confinement.socket(address.is_ipv6())?;
    Ok(TcpSocket::from_std_stream(socket.into()))
}

/// To the first address that answers. The error is the first one's.
async fn connect(
    addresses: &[IpAddr],
    port: u16,
    socket: impl Fn(IpAddr) -> io::Result<TcpSocket>,
) -> io::Result<TcpStream> {
    let mut first = None;
    for &address in addresses {
        match async { socket(address)?.connect((address, port).into()).await }.await {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => _ = first.get_or_insert(error),
        }
    }
    Err(first.unwrap_or(ErrorKind::AddrNotAvailable.into()))
}
