//! How the processes find each other: rank 0 listens, and the others call it for NCCL's ticket.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use emend_engine::Ticket;

use super::link::{Link, Message};
use super::place::{PORT_VARIABLE, Place};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const CONNECT_LIMIT: Duration = Duration::from_secs(3);

fn addresses_of_rank_zero(place: &Place) -> io::Result<Vec<SocketAddr>> {
    match &place.host {
        None => Ok(vec![(Ipv4Addr::LOCALHOST, place.port).into()]),
        Some(host) => Ok((host.as_str(), place.port).to_socket_addrs()?.collect()),
    }
}

/// Rank 0's side.
pub(super) struct Reception {
    listener: TcpListener,
    /// With the port that is really in use.
    pub place: Place,
}

impl Reception {
    pub fn open(place: &Place) -> Result<Self> {
        // Across hosts, every interface: on the host itself, its name often means loopback.
        let interface: IpAddr = match addresses_of_rank_zero(place) {
            _ if place.on_one_host() => Ipv4Addr::LOCALHOST.into(),
            Ok(addresses) if addresses.iter().all(SocketAddr::is_ipv6) => {
                Ipv6Addr::UNSPECIFIED.into()
            }
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let listener = TcpListener::bind((interface, place.port)).with_context(|| {
            format!("cannot listen on port {}: choose another with {PORT_VARIABLE}", place.port)
        })?;
        listener.set_nonblocking(true)?;
        let place = Place { port: listener.local_addr()?.port(), ..place.clone() };
        Ok(Self { listener, place })
    }

    /// Hands each of the other ranks to `admit` as it arrives. An error from `keep_waiting` ends
    /// the wait early.
    pub fn receive_all(
        self,
        patience: Duration,
        mut keep_waiting: impl FnMut() -> Result<()>,
        mut admit: impl FnMut(usize, Link) -> Result<()>,
    ) -> Result<()> {
        let mut missing: BTreeSet<usize> = (1..self.place.ranks).collect();
        let (greeted, greetings) = mpsc::channel();
        let started = Instant::now();
        while !missing.is_empty() {
            keep_waiting()?;
            ensure!(
                started.elapsed() < patience,
                "ranks {missing:?} did not call port {} within {patience:?}",
                self.place.port
            );
            if let Ok(mut link) = self.listener.accept().and_then(|(stream, _)| Link::new(stream)) {
                // On a thread of its own, so that a stranger who says nothing holds nobody up.
                let greeted = greeted.clone();
                let read = move || link.receive().map(|hello| greeted.send((hello, link)).ok());
                let _ = thread::Builder::new().spawn(read);
            }
            let Ok((hello, mut link)) = greetings.recv_timeout(POLL_INTERVAL) else { continue };
            match self.identify(hello, &mut missing) {
                Ok(rank) => admit(rank, link)?,
                Err(cause) => link.send(&Message::Failed { cause: cause.to_string() }),
            }
        }
        Ok(())
    }

    fn identify(&self, hello: Message, missing: &mut BTreeSet<usize>) -> Result<usize> {
        let Message::Hello { job, version, rank, ranks } = hello else { bail!("no greeting") };
        let Place { port, ranks: expected, .. } = self.place;
        ensure!(
            job == self.place.job,
            "port {port} belongs to another job: choose another with {PORT_VARIABLE}"
        );
        ensure!(version == VERSION, "rank 0 runs emend {VERSION}, and rank {rank} runs {version}");
        ensure!(ranks == expected, "rank 0 counts {expected} processes, and rank {rank} {ranks}");
        ensure!(missing.remove(&rank), "another process is already rank {rank}");
        Ok(rank)
    }
}

/// The side of every other rank.
pub(super) fn call_rank_zero(place: &Place, patience: Duration) -> Result<(Link, Ticket)> {
    let Place { rank, ranks, port, .. } = *place;
    let address = format!("{}:{port}", place.host.as_deref().unwrap_or("localhost"));
    // If a parent does not answer it has died, while a launcher may start rank 0 last.
    let stream = connect(place, if place.has_parent { Duration::ZERO } else { patience })
        .with_context(|| format!("rank {rank} cannot reach rank 0 at {address}"))?;
    let mut link = Link::new(stream)?;
    link.send(&Message::Hello { job: place.job.clone(), version: VERSION.into(), rank, ranks });
    match link.receive() {
        Ok(Message::Welcome { ticket }) => {
            Ok((link, Ticket(ticket.try_into().ok().context("rank 0 sent a damaged ticket")?)))
        }
        Ok(Message::Failed { cause }) => bail!(cause),
        _ => bail!("rank 0 has died, or another program is listening at {address}"),
    }
}

fn connect(place: &Place, patience: Duration) -> io::Result<TcpStream> {
    let attempt = || {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in addresses_of_rank_zero(place)? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_LIMIT));
        }
        outcome
    };
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < patience => thread::sleep(5 * POLL_INTERVAL),
            outcome => return outcome,
        }
    }
}
