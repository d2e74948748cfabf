//! Connections: accepting them, timing them out, and letting them finish.
//!
//! `axum::serve` has no time limits, so this calls hyper itself.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;

use crate::{Stopper, log};

/// Past the backlog, a client waits a second to connect, even to be told that the queue is full.
const BACKLOG: u32 = 1024;
const LONGEST_HEAD: usize = 64 * 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);
const LINGER: Duration = Duration::from_secs(1);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn serve(
    listener: std::net::TcpListener,
    router: Router,
    stall: Duration,
    stopper: Stopper,
) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = stopper.called(1) => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, router.clone(), stall, stopper.clone()));
                }
                // Most likely every file descriptor is taken, until some connection ends.
                Err(cause) => {
                    log(format_args!("error: cannot accept a connection: {cause}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    log(format_args!("note: finishing the requests in flight"));
    tokio::select! {
        () = async { while connections.join_next().await.is_some() {} } => Ok(()),
        () = stopper.called(2) => Err(io::Error::other("stopped with requests in flight")),
    }
}

/// If the client goes, hyper drops its request's future, and with it the work in the queue.
async fn converse(mut stream: TcpStream, router: Router, stall: Duration, stopper: Stopper) {
    let _ = stream.set_nodelay(true);
    {
        let mut timed = TimeoutStream::new(&mut stream);
        timed.set_write_timeout(Some(stall));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(stall)
                .max_buf_size(LONGEST_HEAD)
                .serve_connection(TokioIo::new(Box::pin(timed)), TowerToHyperService::new(router))
        );
        tokio::select! {
            biased;
            _ = &mut connection => {}
            () = stopper.called(1) => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
    // Closing on unread bytes resets the connection, and a client that is still sending a body
    // would never see why it was refused.
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
