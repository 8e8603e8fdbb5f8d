//! A TCP listener that accepts only peers that have the token.
//!
//! Each unauthenticated connection performs its handshake on its own thread, so no peer can delay
//! another. Above `MAX_PENDING_CONNECTIONS`, the oldest is closed.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use belljar_common::LogError;
use parking_lot::Mutex;

use crate::connection::{Connection, shut_down_stream};
use crate::noise::{self, Role};
use crate::token::Token;

const MAX_PENDING_CONNECTIONS: usize = 128;
const FAILED_HANDSHAKE_DELAY: Duration = Duration::from_millis(500);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(10);
const WAKE_UP_TIMEOUT: Duration = Duration::from_secs(1);

/// Accepts and authenticates connections in the background until it is dropped.
pub struct AuthenticatingListener {
    address: SocketAddr,
    authenticated: mpsc::Receiver<Connection>,
    acceptor: Arc<Acceptor>,
}

/// The state that the accept thread and the handshake threads share.
struct Acceptor {
    token: Token,
    /// The unauthenticated connections by id. Ids increase in the order of arrival.
    pending_connections: Mutex<BTreeMap<u64, Arc<TcpStream>>>,
    is_closed: AtomicBool,
}

impl AuthenticatingListener {
    /// Listens on an ephemeral port of 127.0.0.1.
    pub fn bind_loopback(token: Token) -> io::Result<Self> {
        Self::new(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, token)
    }

    /// Starts accepting connections from `listener`.
    pub fn new(listener: TcpListener, token: Token) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let acceptor = Arc::new(Acceptor {
            token,
            pending_connections: Mutex::default(),
            is_closed: AtomicBool::new(false),
        });
        let (sender, authenticated) = mpsc::channel();
        let thread_acceptor = Arc::clone(&acceptor);
        thread::Builder::new()
            .spawn(move || thread_acceptor.run_accept_loop(&listener, &sender))?;
        tracing::debug!(%address, "listening");
        Ok(Self { address, authenticated, acceptor })
    }

    /// The local address of the listener.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the next authenticated connection, or `None` if `timeout` elapses first.
    pub fn accept_timeout(&self, timeout: Duration) -> Option<Connection> {
        self.authenticated.recv_timeout(timeout).ok()
    }
}

impl Drop for AuthenticatingListener {
    fn drop(&mut self) {
        self.acceptor.is_closed.store(true, Ordering::SeqCst);
        // Only a new connection wakes a thread that is blocked in `accept`.
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        TcpStream::connect_timeout(&address, WAKE_UP_TIMEOUT).log_error("wake the accept thread");
    }
}

impl Acceptor {
    fn run_accept_loop(self: Arc<Self>, listener: &TcpListener, sender: &mpsc::Sender<Connection>) {
        for (connection_id, result) in (0..).zip(listener.incoming()) {
            if self.is_closed.load(Ordering::SeqCst) {
                break;
            }
            let Some(stream) = result.log_error("accept a connection") else {
                // The likely cause is that this process has run out of descriptors.
                self.limit_pending_connections(MAX_PENDING_CONNECTIONS / 4);
                thread::sleep(ACCEPT_RETRY_DELAY);
                continue;
            };
            let stream = Arc::new(stream);
            self.limit_pending_connections(MAX_PENDING_CONNECTIONS - 1);
            self.pending_connections.lock().insert(connection_id, Arc::clone(&stream));
            let acceptor = Arc::clone(&self);
            let sender = sender.clone();
            // If the thread cannot be spawned, the connection stays pending until it is evicted.
            thread::Builder::new()
                .spawn(move || {
                    if let Some(connection) = acceptor.authenticate(connection_id, stream) {
                        sender.send(connection).log_error("queue an authenticated connection");
                    }
                })
                .log_error("spawn a handshake thread");
        }
        self.limit_pending_connections(0);
    }

    /// Returns `None` if the handshake fails, or if the connection is evicted before it completes.
    fn authenticate(&self, connection_id: u64, stream: Arc<TcpStream>) -> Option<Connection> {
        let result = noise::perform_tcp_handshake(&stream, Role::Responder, &self.token);
        if let Err(error) = &result {
            tracing::info!(connection_id, %error, "rejected a connection");
            delay_close(&stream);
        }
        self.pending_connections.lock().remove(&connection_id)?;
        let channel = result.ok()?;
        tracing::debug!(connection_id, "authenticated a connection");
        Some(Connection::from_tcp_channel(stream, channel))
    }

    /// Closes the oldest pending connections until at most `max_count` remain.
    fn limit_pending_connections(&self, max_count: usize) {
        let mut pending_connections = self.pending_connections.lock();
        while pending_connections.len() > max_count
            && let Some((connection_id, stream)) = pending_connections.pop_first()
        {
            tracing::debug!(connection_id, "evicting an unauthenticated connection");
            shut_down_stream(&stream);
        }
    }
}

/// Waits for `FAILED_HANDSHAKE_DELAY`. The wait is a read, so it ends as soon as the peer
/// disconnects or the connection is evicted.
fn delay_close(mut stream: &TcpStream) {
    let deadline = Instant::now() + FAILED_HANDSHAKE_DELAY;
    let mut discarded = [0; 1024];
    while let Some(remaining) = deadline.checked_duration_since(Instant::now()) {
        let result =
            stream.set_read_timeout(Some(remaining)).and_then(|()| stream.read(&mut discarded));
        if !matches!(result, Ok(1..)) {
            return;
        }
    }
}
