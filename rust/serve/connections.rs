//! The open connections: how many there may be, and how long each may take in each phase.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;

/// How long a connection stays open between requests. Load balancers commonly close theirs after a
/// minute, and a request is lost if the server closes first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// The same while draining. A busy client has asked again by then, and is told to close.
const DRAINING_KEEP_ALIVE: Duration = Duration::from_millis(500);
/// At the limit, a connection that has kept the server waiting this long gives way to a new one.
const GIVES_WAY_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// No byte has come yet.
    New,
    /// From a request's first byte to its last.
    Receiving,
    /// The only phase in which the client waits for the server. The work keeps its own deadline.
    Working,
    Sending,
    Idle,
}

pub struct Connection {
    phase: Mutex<(Phase, Instant)>,
    /// Tells its task to close it.
    pub expired: Notify,
    /// Whether a request was refused before all of it had been read.
    pub has_unread: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    /// The phase, and when it began.
    pub fn phase(&self) -> (Phase, Instant) {
        *lock(&self.phase)
    }

    pub fn enter(&self, phase: Phase) {
        self.advance(|now| now != phase, phase);
    }

    fn advance(&self, from: impl Fn(Phase) -> bool, to: Phase) {
        let mut phase = lock(&self.phase);
        if from(phase.0) {
            *phase = (to, Instant::now());
        }
    }
}

pub struct Connections {
    /// By their addresses in memory.
    open: Mutex<HashMap<usize, Arc<Connection>>>,
    limit: usize,
    timeout: Duration,
    pub is_draining: AtomicBool,
}

impl Connections {
    pub fn new(limit: usize, timeout: Duration) -> Self {
        Self { open: Mutex::default(), limit, timeout, is_draining: false.into() }
    }

    pub fn len(&self) -> usize {
        lock(&self.open).len()
    }

    /// A place for a new connection. At the limit it takes that of the one which has kept the
    /// server waiting longest, so that slow clients can't keep others out.
    pub fn admit(&self) -> Option<Arc<Connection>> {
        let mut open = lock(&self.open);
        if open.len() >= self.limit {
            let phases = open.iter().map(|(&key, connection)| (key, connection.phase()));
            let waiting = phases.filter(|(_, (phase, _))| *phase != Phase::Working);
            let (key, (_, since)) = waiting.min_by_key(|(_, (_, since))| *since)?;
            (since.elapsed() >= GIVES_WAY_AFTER).then(|| open.remove(&key))??.expired.notify_one();
        }
        let phase = Mutex::new((Phase::New, Instant::now()));
        let new = Arc::new(Connection { phase, expired: Notify::new(), has_unread: false.into() });
        open.insert(Arc::as_ptr(&new).addr(), new.clone());
        Some(new)
    }

    pub fn remove(&self, connection: &Arc<Connection>) {
        lock(&self.open).remove(&Arc::as_ptr(connection).addr());
    }

    /// Tells each connection that has been in its phase for too long to close.
    pub fn expire(&self) {
        let (now, is_draining) = (Instant::now(), self.is_draining.load(Relaxed));
        for connection in lock(&self.open).values() {
            let (phase, since) = connection.phase();
            let limit = match phase {
                Phase::Working => continue,
                Phase::New | Phase::Idle if is_draining => DRAINING_KEEP_ALIVE,
                Phase::Idle => KEEP_ALIVE,
                Phase::New | Phase::Receiving | Phase::Sending => self.timeout,
            };
            if now.duration_since(since) > limit {
                connection.expired.notify_one();
            }
        }
    }
}

/// A stream that notes what only it can see: a request's first byte, and an answer's last.
pub struct Watched<'a>(pub &'a mut TcpStream, pub &'a Connection);

impl Watched<'_> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut TcpStream> {
        Pin::new(self.get_mut().0)
    }
}

impl AsyncRead for Watched<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.as_mut().stream().poll_read(cx, buffer))?;
        if buffer.filled().len() > before {
            self.1.advance(|phase| matches!(phase, Phase::New | Phase::Idle), Phase::Receiving);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    /// hyper flushes once it has written all that it holds.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.1.advance(|phase| phase == Phase::Sending, Phase::Idle);
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
