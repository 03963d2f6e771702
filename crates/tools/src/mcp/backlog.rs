//! Bounds the answers that wait for a server to read them.
//!
//! rmcp answers each of a server's requests at once, and keeps the answer until it is written. A
//! server that sends requests and reads nothing would fill the memory.

use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

const MAX_BYTES: usize = 1 << 20;
/// What an answer's task takes besides its text.
const BYTES_EACH: usize = 4 << 10;
/// How long a server may read nothing before its requests are dropped.
const PATIENCE: Duration = Duration::from_secs(2);

/// Reads no more from a server that is behind. If it does not catch up, its requests are dropped,
/// since the result of a call may lie behind them.
pub(super) struct Bounded<T> {
    inner: T,
    unwritten_bytes: watch::Sender<usize>,
    /// A field, since `receive` is dropped and called again whenever something else happens.
    full_since: Option<Instant>,
}

impl<T> Bounded<T> {
    pub(super) fn new(inner: T) -> Self {
        Self { inner, unwritten_bytes: watch::Sender::new(0), full_since: None }
    }

    fn is_full(&self) -> bool {
        *self.unwritten_bytes.borrow() >= MAX_BYTES
    }

    /// False if the server has made none in time.
    async fn wait_for_room(&mut self) -> bool {
        if self.is_full() {
            let deadline = *self.full_since.get_or_insert_with(Instant::now) + PATIENCE;
            let mut unwritten = self.unwritten_bytes.subscribe();
            if Instant::now() >= deadline
                || timeout_at(deadline, unwritten.wait_for(|it| *it < MAX_BYTES)).await.is_err()
            {
                return false;
            }
        }
        self.full_since = None;
        true
    }
}

/// An answer's share of the backlog, until it is written or given up.
struct Unwritten {
    total: watch::Sender<usize>,
    bytes: usize,
}

impl Unwritten {
    fn new(total: &watch::Sender<usize>, answer: &ClientJsonRpcMessage) -> Self {
        // An answer repeats the request's id, which is as long as the server likes.
        let bytes = BYTES_EACH + serde_json::to_vec(answer).map_or(0, |text| text.len());
        total.send_modify(|total| *total += bytes);
        Self { total: total.clone(), bytes }
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        self.total.send_modify(|total| *total -= self.bytes);
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Bounded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let unwritten = is_answer.then(|| Unwritten::new(&self.unwritten_bytes, &message));
        let sending = self.inner.send(message);
        async move {
            let _unwritten = unwritten;
            sending.await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // A flood is always ready to be read. The tasks that answer it must get their turn, or
            // the backlog would be counted only once thousands of them had piled up.
            tokio::task::coop::consume_budget().await;
            let had_room = self.wait_for_room().await;
            let message = self.inner.receive().await?;
            // Looked at again, since the server may have caught up while it sent nothing.
            if had_room || !self.is_full() || !matches!(message, JsonRpcMessage::Request(_)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}
