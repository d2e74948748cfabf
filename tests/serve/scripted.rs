//! A server in this process, whose model a test can watch, hold still and break.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use emend_engine::{Error, GpuError};
use emend_infer::{Corrector, Rewriter, Search};
use emend_server::{Access, Limits, Models, Server, Stopper};
use emend_text::rewrite::{Piece, Rewrite};

use crate::client::{Client, PATIENCE};

const FIXES: [(&str, &str); 6] = [
    ("dogs barks", "dogs bark"),
    ("He walk ", "He walks "),
    ("a apple", "an apple"),
    ("the the", "the"),
    ("want egg", "want an egg"),
    ("dont", "don't"),
];

struct Script {
    batches: Sender<Vec<String>>,
    /// Each batch waits for a message here, unless the sender has gone.
    releases: Receiver<()>,
}

impl Rewriter for Script {
    fn rewrite(&self, sentences: &[&str], _: &Search) -> anyhow::Result<Vec<Vec<Rewrite>>> {
        let _ = self.batches.send(sentences.iter().map(|&sentence| sentence.into()).collect());
        let _ = self.releases.recv();
        assert!(!sentences.contains(&"It panics."), "the script says so");
        anyhow::ensure!(!sentences.contains(&"It fails."), "the script says so");
        if sentences.contains(&"It faults.") {
            let fault = GpuError::Driver { action: "run".into(), cause: "it fell over".into() };
            return Err(Error::Gpu(fault).into());
        }
        let rewrite = |sentence: &&str| {
            let text =
                FIXES.iter().fold(sentence.to_string(), |text, fix| text.replace(fix.0, fix.1));
            let pieces = vec![Piece { end: text.len(), log_prob: 0.0 }];
            vec![Rewrite { text, pieces, score: 0.0, finished: true }]
        };
        Ok(sentences.iter().map(rewrite).collect())
    }

    fn fits(&self, sentence: &str) -> bool {
        sentence.len() < 500
    }
}

pub struct Scripted {
    pub client: Client,
    pub batches: Receiver<Vec<String>>,
    pub stopper: Stopper,
    releases: Option<Sender<()>>,
    thread: Option<JoinHandle<std::io::Result<()>>>,
}

impl Scripted {
    pub fn free(limits: Limits) -> Self {
        let mut server = Self::held(limits);
        server.release_all();
        server
    }

    /// Its model stops in each batch until [`Self::release`].
    pub fn held(limits: Limits) -> Self {
        let server = Server::bind(([127, 0, 0, 1], 0).into(), Access::default(), limits).unwrap();
        let (client, stopper) = (Client(server.address().unwrap()), server.stopper());
        let ((sender, batches), (releases, receiver)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::spawn(move || {
            let corrector = Corrector::new(Script { batches: sender, releases: receiver });
            server.run(&Models { corrector, parser: None, device: "script".into() })
        });
        Self { client, batches, stopper, releases: Some(releases), thread: Some(thread) }
    }

    /// Waits until the model has begun another batch.
    pub fn batch(&self) -> Vec<String> {
        self.batches.recv_timeout(PATIENCE).unwrap()
    }

    pub fn release(&self) {
        self.releases.as_ref().unwrap().send(()).unwrap();
    }

    pub fn release_all(&mut self) {
        self.releases = None;
    }

    /// Waits for a server that has been told to stop, and says whether it finished everything.
    pub fn ends_well(&mut self) -> bool {
        self.thread.take().unwrap().join().unwrap().is_ok()
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}
