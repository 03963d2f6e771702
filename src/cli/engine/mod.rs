//! The engine: a runtime that a program in another language drives over a socket.
//!
//! `docs/internals/engine.md` describes the protocol. It is private, and both ends come from one release.

mod connection;
mod hello;
mod methods;
mod serving;
mod wire;

use std::collections::HashMap;
use std::os::unix::net::UnixStream;

use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable};
use futures_util::stream::FuturesUnordered;

use self::connection::{Call, Connection, Incoming, Requests};
use self::hello::Opened;
use self::methods::Methods;
use super::{Failure, Global, os};

/// How the host left.
enum Parting {
    /// It asked the engine to close.
    Closed,
    /// It died, which is a crash for every run.
    Died,
}

/// Serves the host at the other end of `socket` until it closes the engine or dies.
pub(crate) async fn run(global: &Global, socket: UnixStream, host: i32) -> Result<(), Failure> {
    // A signal to the host's whole service is the host's to act on, so these are never answered.
    os::hold_signals();
    let (connection, mut requests) = Connection::open(socket, host)
        .map_err(|error| Failure::usage(format_args!("stdin is not a host's socket: {error}")))?;
    let Some(Incoming::Call(hello)) = requests.next().await else { return Ok(()) };
    let opened = match hello::open(global, &connection, &hello).await {
        Ok(opened) => opened,
        Err(fault) => {
            connection.reply(hello.id, Err(fault));
            connection.close().await;
            return Ok(());
        }
    };
    let Opened { runtime, greeting, server } = opened;
    connection.reply(hello.id, wire::result(&greeting));

    if let Parting::Died = serve(&connection, &mut requests, &Methods::new(&runtime)).await {
        runtime.homing().count_shutdown_as_crash();
    } else if let Some(server) = server {
        server.drain().await;
    }
    runtime.close().await;
    connection.close().await;
    Ok(())
}

/// Answers the calls side by side, since some wait for days.
async fn serve(connection: &Connection, requests: &mut Requests, methods: &Methods<'_>) -> Parting {
    let answer = async |call: Call| {
        connection.reply(call.id, methods.call(&call).await);
        call.id
    };
    let mut answers = FuturesUnordered::new();
    let mut waiting: HashMap<u64, AbortHandle> = HashMap::new();
    loop {
        let incoming = tokio::select! {
            incoming = requests.next() => incoming,
            Some(answered) = answers.next() => {
                if let Ok(id) = answered {
                    waiting.remove(&id);
                }
                continue;
            }
        };
        match incoming {
            None => return Parting::Died,
            Some(Incoming::Close) => return Parting::Closed,
            Some(Incoming::Abandon(id)) => {
                if let Some(answering) = waiting.remove(&id) {
                    answering.abort();
                }
            }
            Some(Incoming::Call(call)) => {
                let (handle, registration) = AbortHandle::new_pair();
                waiting.insert(call.id, handle);
                answers.push(Abortable::new(answer(call), registration));
            }
        }
    }
}
