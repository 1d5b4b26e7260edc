//! Accepts connections until a signal comes, and then lets their requests finish.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::answer::Refusal;
use crate::connections::{Connection, Connections, Phase, Watched};
use crate::log;
use crate::metrics::Metrics;
use crate::options::{Options, token};
use crate::routes::{NO_ROUTE, Server};
use crate::served::ModelFile;

/// The largest head of a request: its first line and its headers.
const MAX_HEAD_BYTES: usize = 1 << 16;
/// Long requests at once, for each thread. With several, a few of the longest leave room for others.
const LONG_REQUESTS_PER_THREAD: usize = 4;
/// How often the connections' time limits are checked.
const TICK: Duration = Duration::from_millis(50);
/// For how long, and on how many connections at once, the rest of a refused request is discarded.
const LINGER: Duration = Duration::from_secs(2);
const MAX_LINGERING: usize = 256;

/// Returns the exit status, or why the server could not start.
pub fn serve(options: Options) -> Result<u8, String> {
    let (token, file) = (token()?, ModelFile::open(&options.file)?);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = options.threads.map_or(cores, usize::from);
    let files = options.max_connections.get().saturating_add(MAX_LINGERING + 64) as u64;
    if let Some(allowed) = rlimit::increase_nofile_limit(files).ok().filter(|&n| n < files) {
        log(format_args!("warning: only {allowed} files may be open; lower --max-connections"));
    }
    let connections = Connections::new(options.max_connections.get(), options.timeout);
    let server = Arc::new(Server { options, token, file, connections, metrics: Metrics::new() });
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).max_blocking_threads(LONG_REQUESTS_PER_THREAD * threads);
    let runtime = builder.enable_all().build().map_err(|cause| format!("cannot start: {cause}"))?;
    let served = runtime.block_on(accept(server));
    // After a second signal, some work may still be running.
    runtime.shutdown_background();
    served
}

fn bind(Options { host, port, .. }: &Options) -> io::Result<TcpListener> {
    let mut addresses = (host.trim_matches(['[', ']']), *port).to_socket_addrs()?;
    let address = addresses.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows, this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(1024)
}

async fn accept(server: Arc<Server>) -> Result<u8, String> {
    let Options { host, port, .. } = &server.options;
    let failed = |cause| format!("cannot listen on {host}, port {port}: {cause}");
    let (listener, mut signals) =
        (bind(&server.options).map_err(failed)?, Signals::new().map_err(failed)?);
    let address = listener.local_addr().map_err(failed)?;
    let _ = writeln!(io::stdout(), "listening on http://{address}");
    if !address.ip().is_loopback() && server.token.is_none() {
        log("warning: other machines can reach the server, and FACTORWOOD_TOKEN is not set");
    }

    let (mut tasks, mut ticks) = (JoinSet::new(), tokio::time::interval(TICK));
    let lingering = Arc::new(Semaphore::new(MAX_LINGERING));
    let start =
        |stream| handle(stream, server.connections.admit(), server.clone(), lingering.clone());
    let status = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tasks.spawn(start(stream))),
                // There are too many open files, or the client has given up.
                Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
            },
            Some(_) = tasks.join_next() => {}
            _ = ticks.tick() => server.connections.expire(),
            status = signals.next() => break status,
        }
    };

    server.connections.is_draining.store(true, Relaxed);
    // Connections that the system has already taken would be reset when the listener closes.
    if let Ok(listener) = listener.into_std() {
        for stream in listener.incoming().take(1024).map_while(Result::ok) {
            let stream = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
            stream.into_iter().for_each(|stream| drop(tasks.spawn(start(stream))));
        }
    }
    log(format_args!("draining {} connections", server.connections.len()));
    while !tasks.is_empty() {
        tokio::select! {
            _ = tasks.join_next() => {}
            _ = ticks.tick() => server.connections.expire(),
            _ = signals.next() => return Ok(1),
        }
    }
    Ok(status)
}

/// Answers the requests of a connection, if it has got a place, and closes it.
async fn handle(
    mut stream: TcpStream,
    place: Option<Arc<Connection>>,
    server: Arc<Server>,
    lingering: Arc<Semaphore>,
) {
    let ending = match place {
        Some(connection) => {
            let ending = converse(&mut stream, &connection, &server).await;
            server.connections.remove(&connection);
            ending
        }
        None => {
            let limit = server.options.max_connections;
            let reason = format!("all {limit} connections are in use; try again later");
            Ending::Refused(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason))
        }
    };
    let last_bytes = match ending {
        Ending::Done => return,
        Ending::Unread => Vec::new(),
        Ending::Refused(refusal) => {
            server.metrics.count(NO_ROUTE, refusal.status, None);
            refusal.to_bytes()
        }
    };
    // Closing with unread bytes would reset the connection, and the client would lose the answer.
    let close = async {
        stream.write_all(&last_bytes).await?;
        stream.shutdown().await?;
        let _place = lingering.try_acquire().map_err(io::Error::other)?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, close).await;
}

enum Ending {
    Done,
    /// The client may still be sending a request that has been refused.
    Unread,
    /// The same, but the refusal is yet to be sent.
    Refused(Refusal),
}

async fn converse(stream: &mut TcpStream, connection: &Connection, server: &Server) -> Ending {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| async move {
        Ok::<_, Infallible>(server.respond(request, connection).await)
    });
    let mut builder = http1::Builder::new();
    builder.half_close(true).header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    let requests = builder.serve_connection(TokioIo::new(Watched(stream, connection)), service);
    tokio::select! {
        ended = requests => match ended {
            Ok(()) if !connection.has_unread.load(Relaxed) => Ending::Done,
            Err(error) if error.is_parse() => {
                // hyper has answered it.
                server.metrics.count(NO_ROUTE, StatusCode::BAD_REQUEST, None);
                Ending::Unread
            }
            _ => Ending::Unread,
        },
        () = connection.expired.notified() => match connection.phase() {
            (Phase::Receiving, since) => {
                let reason = format!("the request was not complete after {:.1?}", since.elapsed());
                Ending::Refused(Refusal::new(StatusCode::REQUEST_TIMEOUT, reason))
            }
            _ => Ending::Done,
        },
    }
}

/// The signals that stop the server. They are caught from the moment that this is made.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for one, and gives the exit status that goes with it.
    async fn next(&mut self) -> u8 {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => 0,
            _ = interrupt.recv() => 130,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        130
    }
}
