//! The corrector over HTTP.
//!
//! There are two threads beside the device's own. One runs every connection: `listener` accepts
//! it, `guard` admits its requests, and `languagetool` or `native` puts their text in the `queue`.
//! The other owns the models, and `schedule` gives it a batch at a time from all the requests.

mod body;
mod explain;
mod guard;
mod languagetool;
mod listener;
mod metrics;
mod native;
mod queue;
mod reply;
mod routes;
mod schedule;
mod settings;

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, OnceLock};
use std::{fmt, thread};

use emend_infer::{Corrector, Generator, Parser, Rewriter};
use emend_text::language::Language;
use metrics::Metrics;
use queue::Queue;
pub use settings::{Access, Limits};
use tokio::runtime::{self, Runtime};
use tokio::sync::{Semaphore, watch};

pub struct Models<R = Generator> {
    pub corrector: Corrector<R>,
    /// Gives edits their categories, and sentences their trees.
    pub parser: Option<Parser>,
    /// What the health endpoint calls the device.
    pub device: String,
}

/// What every request may read.
struct App {
    access: Access,
    limits: Limits,
    is_loopback: bool,
    language: Language,
    has_parser: bool,
    device: String,
    fault: Arc<DeviceFault>,
    queue: Queue,
    /// A permit for each byte of the large bodies that are being read.
    uploads: Semaphore,
    metrics: Arc<Metrics>,
}

/// Why the device stopped working, if it did. A GPU's context never recovers.
type DeviceFault = OnceLock<String>;

pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
    access: Access,
    limits: Limits,
    stopper: Stopper,
}

/// Counts the calls to stop a server.
#[derive(Clone, Default)]
pub struct Stopper(watch::Sender<u32>);

impl Stopper {
    /// The first call lets the requests in flight finish. The second drops them.
    pub fn stop(&self) {
        self.0.send_modify(|calls| *calls += 1);
    }

    async fn called(&self, times: u32) {
        let _ = self.0.subscribe().wait_for(|&calls| calls >= times).await;
    }
}

impl Server {
    /// Connections wait from now on, and are answered once the server runs.
    pub fn bind(address: SocketAddr, access: Access, limits: Limits) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { listener::bind(address)?.into_std() })?;
        Ok(Self { runtime, listener, access, limits, stopper: Stopper::default() })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Makes SIGTERM and SIGINT call [`Stopper::stop`].
    #[cfg(unix)]
    pub fn stop_on_signals(&self) -> io::Result<()> {
        use tokio::signal::unix::{SignalKind, signal};

        let _context = self.runtime.enter();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signals, stopper) = (signal(kind)?, self.stopper());
            self.runtime.spawn(async move {
                while signals.recv().await.is_some() {
                    stopper.stop();
                }
            });
        }
        Ok(())
    }

    /// Serves until stopped. The models run on the calling thread.
    pub fn run<R: Rewriter>(self, models: &Models<R>) -> io::Result<()> {
        let (metrics, fault) = (Arc::new(Metrics::new()), Arc::<DeviceFault>::default());
        let (address, limits) = (self.address()?, self.limits);
        let (queue, requests) = Queue::new(limits, metrics.clone());
        let router = routes::router(App {
            access: self.access,
            limits,
            is_loopback: address.ip().to_canonical().is_loopback(),
            language: models.corrector.rewriter.language(),
            has_parser: models.parser.is_some(),
            device: models.device.clone(),
            fault: fault.clone(),
            queue,
            uploads: Semaphore::new(limits.upload_bytes()),
            metrics: metrics.clone(),
        });
        let Self { runtime, listener, stopper, .. } = self;
        let connections = thread::Builder::new().name("http".into()).spawn(move || {
            runtime.block_on(listener::serve(listener, router, limits.stall, stopper))
        })?;
        // This ends when the last connection has dropped the queue.
        schedule::run(models, &requests, limits, &metrics, &fault);
        connections.join().map_err(|_| io::Error::other("the HTTP thread panicked"))?
    }
}

/// Nothing that a user sent may be passed here. A closed standard error is no reason to stop.
fn log(line: fmt::Arguments) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
