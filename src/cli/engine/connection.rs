//! The socket to the host, which carries the host's calls and the links of all its tasks.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use homing_agent::hosted::{Fault, Host, HostTask, Link, Message, ReplyTo, Request, Target};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

use super::wire::{Answer, Code, FromHost, FromHostKind, ToHost};
use crate::cli::os;

/// The most bytes of small frames in one read or write.
const CHUNK: usize = 256 << 10;

/// The engine's end of the socket. Clones share it.
#[derive(Clone)]
pub(super) struct Connection(Arc<Shared>);

struct Shared {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    /// The tasks that are running in the host.
    links: Mutex<HashMap<u64, mpsc::UnboundedSender<Vec<Message>>>>,
    next_link: AtomicU64,
    host: i32,
}

enum Outgoing {
    Frame(Vec<u8>),
    /// Ends the writer, which drops the sender once all before it is written.
    End(oneshot::Sender<()>),
}

/// What the host asks of the engine itself.
pub(super) enum Incoming {
    Call(Call),
    /// Nobody waits for this call any more.
    Abandon(u64),
    Close,
}

pub(super) struct Call {
    pub(super) id: u64,
    pub(super) method: String,
    params: Box<RawValue>,
}

impl Call {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(self.params.get()).map_err(|error| Fault::new("invalid", error))
    }
}

pub(super) struct Requests(mpsc::UnboundedReceiver<Incoming>);

impl Requests {
    /// The next, or `None` once the host has died. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Incoming> {
        self.0.recv().await
    }
}

impl Connection {
    /// `host` is the id of the process at the other end, which started this one.
    pub(super) fn open(
        socket: std::os::unix::net::UnixStream,
        host: i32,
    ) -> io::Result<(Self, Requests)> {
        socket.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(socket)?.into_split();
        let (outgoing, frames) = mpsc::unbounded_channel();
        let shared =
            Shared { outgoing, links: Mutex::default(), next_link: AtomicU64::new(1), host };
        let connection = Self(Arc::new(shared));
        let (incoming, requests) = mpsc::unbounded_channel();
        tokio::spawn(write(writer, frames));
        tokio::spawn(connection.clone().listen(reader, incoming));
        Ok((connection, Requests(requests)))
    }

    pub(super) fn reply(&self, id: u64, answer: Answer) {
        match answer {
            Ok(body) => self.send(&ToHost::Reply { id, body: &body }),
            Err(body) => self.send(&ToHost::Fault { id, body }),
        }
    }

    /// A link to a task that is yet to be started.
    pub(super) fn link(&self, code: Code) -> Link {
        let (sender, batches) = mpsc::unbounded_channel();
        let link = self.0.next_link.fetch_add(1, Ordering::Relaxed);
        Link::new(Task { connection: self.clone(), link, code, sender: Some(sender) }, batches)
    }

    /// Writes what is left to write, unless the host is dead and will never read it.
    pub(super) async fn close(&self) {
        let (end, ended) = oneshot::channel();
        let _ = self.0.outgoing.send(Outgoing::End(end));
        tokio::select! {
            _ = ended => {}
            () = os::parent_gone(self.0.host) => {}
        }
    }

    fn send(&self, frame: &ToHost<'_>) {
        // If the writer has gone, so has the host, and the reader says so.
        let _ = self.0.outgoing.send(Outgoing::Frame(frame.encode()));
    }

    /// Reads until the host has died, which dropping `incoming` tells the engine.
    async fn listen(self, reader: OwnedReadHalf, incoming: mpsc::UnboundedSender<Incoming>) {
        tokio::select! {
            read = self.read(reader, &incoming) => match read {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::error!("the host sent a frame that cannot be read: {error}");
                }
                _ => {}
            },
            // A process that the host forked keeps the socket open after the host's death.
            () = os::parent_gone(self.0.host) => {}
        }
    }

    async fn read(
        &self,
        reader: OwnedReadHalf,
        incoming: &mpsc::UnboundedSender<Incoming>,
    ) -> io::Result<()> {
        let mut reader = BufReader::with_capacity(CHUNK, reader);
        let mut batches: HashMap<u64, Vec<Message>> = HashMap::new();
        loop {
            let mut line = Vec::new();
            reader.read_until(b'\n', &mut line).await?;
            // The end, or a frame that the host's death cut short.
            if line.last() != Some(&b'\n') {
                return Ok(());
            }
            let frame: FromHost = serde_json::from_slice(&line)?;
            match frame.link {
                Some(link) => batches.entry(link).or_default().push(message(frame)?),
                None => drop(incoming.send(request(frame)?)),
            }
            if !reader.buffer().contains(&b'\n') {
                self.deliver(&mut batches);
            }
        }
    }

    fn deliver(&self, batches: &mut HashMap<u64, Vec<Message>>) {
        let mut links = lock(&self.0.links);
        for (link, batch) in batches.drain() {
            let has_ended = !matches!(batch.last(), Some(Message::Request(_)));
            // A link that is gone was cancelled while these were on their way.
            if let Some(sender) = links.get(&link) {
                let _ = sender.send(batch);
            }
            if has_ended {
                links.remove(&link);
            }
        }
    }
}

fn message(frame: FromHost) -> io::Result<Message> {
    let FromHost { kind, id, method, body, .. } = frame;
    Ok(match kind {
        FromHostKind::Request => {
            Message::Request(Request { method, params: body, reply_to: ReplyTo(id) })
        }
        FromHostKind::Return => Message::Returned(body),
        FromHostKind::Raise => Message::Raised(serde_json::from_str(body.get())?),
        FromHostKind::Abandon | FromHostKind::Close => return Err(misplaced(kind)),
    })
}

fn request(frame: FromHost) -> io::Result<Incoming> {
    let FromHost { kind, id, method, body, .. } = frame;
    match (kind, id) {
        (FromHostKind::Request, Some(id)) => Ok(Incoming::Call(Call { id, method, params: body })),
        (FromHostKind::Abandon, Some(id)) => Ok(Incoming::Abandon(id)),
        (FromHostKind::Close, _) => Ok(Incoming::Close),
        _ => Err(misplaced(kind)),
    }
}

fn misplaced(kind: FromHostKind) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{kind:?} has the wrong link or id"))
}

/// Writes all the frames that are waiting with one system call.
async fn write(mut writer: OwnedWriteHalf, mut frames: mpsc::UnboundedReceiver<Outgoing>) {
    while let Some(first) = frames.recv().await {
        let Outgoing::Frame(mut bytes) = first else { return };
        let mut end = None;
        while end.is_none()
            && bytes.len() < CHUNK
            && let Ok(next) = frames.try_recv()
        {
            match next {
                Outgoing::Frame(frame) => bytes.extend(frame),
                Outgoing::End(sender) => end = Some(sender),
            }
        }
        if writer.write_all(&bytes).await.is_err() || end.is_some() {
            return;
        }
    }
}

impl Host for Connection {
    fn open(&self, target: Target) -> Link {
        let Target { agent, session, incarnation } = target;
        self.link(Code::Agent { agent, session: session.to_string(), incarnation })
    }
}

struct Task {
    connection: Connection,
    link: u64,
    code: Code,
    /// Until the task is started.
    sender: Option<mpsc::UnboundedSender<Vec<Message>>>,
}

impl HostTask for Task {
    fn start(&mut self, params: &RawValue) {
        let Some(sender) = self.sender.take() else { return };
        lock(&self.connection.0.links).insert(self.link, sender);
        self.connection.send(&ToHost::Start { link: self.link, code: &self.code, body: params });
    }

    fn reply(&self, id: u64, result: Result<&RawValue, Fault>) {
        self.connection.send(&match result {
            Ok(body) => ToHost::Reply { id, body },
            Err(body) => ToHost::Fault { id, body },
        });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let was_running = lock(&self.connection.0.links).remove(&self.link).is_some();
        if was_running {
            self.connection.send(&ToHost::Cancel { link: self.link });
        }
    }
}

pub(super) fn fault_of(error: homing_workspace::Error) -> Fault {
    use homing_workspace::{Error, FixedBy};

    let kind = match (&error, error.fixed_by()) {
        (Error::Runtime(error) | Error::NoSession(error), _) => return error.into(),
        (_, FixedBy::Caller | FixedBy::ConfigOwner) => "invalid",
        (_, FixedBy::Waiting) => "unavailable",
        (_, FixedBy::Operator) => "failed",
    };
    Fault::new(kind, error)
}

/// Locks despite poison: each change leaves the engine's maps usable.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
