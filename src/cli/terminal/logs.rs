//! Logs, which go to stderr. `HOMING_LOG` takes a filter such as `debug` or `homing_runtime=trace`.

use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;

use super::output::note_bytes;

/// Writes above the live tree rather than through it.
///
/// A line that cannot be written is dropped. The subscriber would report an error with `eprintln!`,
/// which panics on the same full disk or closed pipe, in whichever task was logging.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        note_bytes(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts logging Homing's own messages from `level` up. Only the first call counts.
pub(crate) fn init(level: &str, json: bool) {
    let filter = EnvFilter::try_from_env("HOMING_LOG")
        .unwrap_or_else(|_| format!("error,homing={level}").into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| Stderr)
        .log_internal_errors(false);
    let _ = match json {
        true => logs.json().try_init(),
        false => logs.with_target(false).with_ansi(io::stderr().is_terminal()).try_init(),
    };
}
