//! The accept loop, which bounds the number of connections and the time that each may be idle.
//!
//! A connection is busy while a handler runs, and idle at all other times: between requests, and
//! while the client sends a request or reads a response. One timeout therefore covers keep-alive,
//! slow headers, slow bodies and unread responses.

use std::{
    collections::HashMap,
    io,
    pin::pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Extension, Router, body::Bytes, extract::Request, http::request::Parts, middleware::Next,
    response::Response, serve::Listener,
};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{self, AbortHandle, JoinError, JoinSet},
    time,
};

const MAX_CONNECTIONS: u64 = 4096;
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a connection must be idle before it is evicted, so that a new one can send its request.
const MIN_EVICTION_AGE: Duration = Duration::from_millis(100);
/// The number of checks for expired connections in one idle timeout.
const CHECKS_PER_TIMEOUT: u32 = 20;
/// How long in-flight requests may run after a shutdown signal.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEADER_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    max_connections: usize,
    idle_timeout: Duration,
}

impl ConnectionLimits {
    /// Raises the process's limit on file descriptors, and leaves half of them for the lake.
    pub fn reserve_descriptors() -> io::Result<Self> {
        let descriptor_limit = rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS)?;
        let max_connections = MAX_CONNECTIONS.min(descriptor_limit / 2) as usize;
        Ok(Self { max_connections, idle_timeout: IDLE_TIMEOUT })
    }
}

/// The time since which a connection has been idle, or `None` while it is busy.
#[derive(Clone)]
pub struct IdleSince(Arc<Mutex<Option<Instant>>>);

impl IdleSince {
    fn get(&self) -> Option<Instant> {
        *self.0.lock().expect("the lock is not poisoned")
    }

    fn set(&self, time: Option<Instant>) {
        *self.0.lock().expect("the lock is not poisoned") = time;
    }
}

/// Middleware that marks the connection as busy while the handler runs. It takes the whole `body`
/// first, so that a client that withholds it stays idle.
pub async fn mark_connection_busy(
    Extension(idle_since): Extension<IdleSince>,
    parts: Parts,
    body: Bytes,
    next: Next,
) -> Response {
    idle_since.set(None);
    let response = next.run(Request::from_parts(parts, body.into())).await;
    idle_since.set(Some(Instant::now()));
    response
}

/// Serves `router` until `shutdown_signal` completes, and then finishes the in-flight requests.
pub async fn serve_connections(
    mut listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    shutdown_signal: impl Future<Output = ()>,
) {
    let mut pool = ConnectionPool::default();
    let mut expiry_timer = time::interval(limits.idle_timeout / CHECKS_PER_TIMEOUT);
    let mut shutdown_signal = pin!(shutdown_signal);
    // A connection that waits for a free slot. Later ones wait in the listen backlog.
    let mut pending_stream = None;
    loop {
        if pool.tasks.len() < limits.max_connections
            && let Some(stream) = pending_stream.take()
        {
            pool.spawn_connection(stream, router.clone());
        } else if pending_stream.is_some() {
            pool.evict_longest_idle();
        }

        tokio::select! {
            biased;
            () = &mut shutdown_signal => break,
            Some(result) = pool.tasks.join_next_with_id() => pool.remove_finished(result),
            _ = expiry_timer.tick() => pool.close_expired(limits.idle_timeout),
            (stream, _) = Listener::accept(&mut listener), if pending_stream.is_none() => {
                pending_stream = Some(stream);
            }
            () = time::sleep(MIN_EVICTION_AGE), if pending_stream.is_some() => (),
        }
    }
    drop(listener);
    pool.shut_down().await;
}

#[derive(Default)]
struct ConnectionPool {
    tasks: JoinSet<()>,
    connections: HashMap<task::Id, (IdleSince, AbortHandle)>,
    shutdown_sender: watch::Sender<()>,
}

impl ConnectionPool {
    fn spawn_connection(&mut self, stream: TcpStream, router: Router) {
        let idle_since = IdleSince(Arc::new(Mutex::new(Some(Instant::now()))));
        let shutdown_receiver = self.shutdown_sender.subscribe();
        let task = serve_connection(stream, router, idle_since.clone(), shutdown_receiver);
        let handle = self.tasks.spawn(task);
        self.connections.insert(handle.id(), (idle_since, handle));
    }

    fn remove_finished(&mut self, result: Result<(task::Id, ()), JoinError>) {
        let task_id = result.map_or_else(|error| error.id(), |(task_id, ())| task_id);
        self.connections.remove(&task_id);
    }

    fn iter_idle(&self) -> impl Iterator<Item = (Instant, &AbortHandle)> {
        self.connections.values().filter_map(|(since, handle)| Some((since.get()?, handle)))
    }

    fn close_expired(&self, idle_timeout: Duration) {
        for (_, handle) in self.iter_idle().filter(|(since, _)| since.elapsed() >= idle_timeout) {
            handle.abort();
        }
    }

    fn evict_longest_idle(&self) {
        if let Some((since, handle)) = self.iter_idle().min_by_key(|&(since, _)| since)
            && since.elapsed() >= MIN_EVICTION_AGE
        {
            handle.abort();
        }
    }

    async fn shut_down(mut self) {
        self.shutdown_sender.send_replace(());
        let join_all = async { while self.tasks.join_next().await.is_some() {} };
        // Dropping `tasks` aborts the connections that remain after the timeout.
        let _ = time::timeout(SHUTDOWN_TIMEOUT, join_all).await;
    }
}

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    idle_since: IdleSince,
    mut shutdown_receiver: watch::Receiver<()>,
) {
    // TCP_NODELAY only reduces latency, so a failure to set it is ignored.
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        // The body gets a whole timeout, however late the headers arrived.
        idle_since.set(Some(Instant::now()));
        request.extensions_mut().insert(idle_since.clone());
        router.call(request)
    });
    let connection = http1::Builder::new()
        .max_header_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);

    // An error means that the client disconnected or sent invalid HTTP, which needs no action.
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = shutdown_receiver.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

#[cfg(test)]
mod tests {
    use axum::{middleware::from_fn, routing::any};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        sync::Notify,
    };

    use super::*;

    const REQUEST: &str = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    const CLOSING_REQUEST: &str = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

    async fn start_server(router: Router, limits: ConnectionLimits) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let router = router.layer(from_fn(mark_connection_busy));
        tokio::spawn(serve_connections(listener, router, limits, std::future::pending()));
        port
    }

    async fn send_text(port: u16, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    async fn read_until_closed(mut stream: TcpStream) -> String {
        let mut text = String::new();
        let result = time::timeout(Duration::from_secs(60), stream.read_to_string(&mut text)).await;
        result.expect("the server closes the connection").unwrap();
        text
    }

    #[tokio::test]
    async fn closes_silent_incomplete_and_keep_alive_connections_after_the_timeout() {
        let limits = ConnectionLimits { max_connections: 8, idle_timeout: Duration::from_secs(1) };
        let port = start_server(Router::new().route("/", any("done")), limits).await;
        let incomplete_body = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nabc";
        let mut streams = Vec::new();
        for text in ["", "GET / HTTP/1.1\r\nHost: loc", incomplete_body] {
            streams.push(send_text(port, text).await);
        }

        assert!(read_until_closed(send_text(port, REQUEST).await).await.ends_with("done"));
        for stream in streams {
            assert_eq!(read_until_closed(stream).await, "");
        }
    }

    #[tokio::test]
    async fn evicts_an_idle_connection_and_never_a_busy_one() {
        let started = Arc::new(Notify::new());
        let released = Arc::new(Notify::new());
        let signals = (started.clone(), released.clone());
        let wait_for_release = move || async move {
            signals.0.notify_one();
            signals.1.notified().await;
            "released"
        };
        let router = Router::new().route("/", any("done")).route("/wait", any(wait_for_release));
        let limits = ConnectionLimits { max_connections: 2, idle_timeout: Duration::from_hours(1) };
        let port = start_server(router, limits).await;

        let busy_stream = send_text(port, &CLOSING_REQUEST.replacen('/', "/wait", 1)).await;
        started.notified().await;
        let idle_stream = send_text(port, "").await;
        assert!(read_until_closed(send_text(port, CLOSING_REQUEST).await).await.ends_with("done"));
        assert_eq!(read_until_closed(idle_stream).await, "");

        released.notify_one();
        assert!(read_until_closed(busy_stream).await.ends_with("released"));
    }
}
