//! The command line. Each module of `commands` parses its flags, calls `homing_workspace` and prints
//! through `terminal`. What several commands share is beside those two.

mod advice;
mod background;
mod commands;
mod drive;
#[cfg(feature = "server")]
mod engine;
mod failure;
mod foreground;
mod global;
mod os;
#[cfg(feature = "server")]
mod review;
mod running;
#[cfg(feature = "server")]
mod service;
mod terminal;
mod then;
mod views;

use std::process::ExitCode;

use self::advice::Explain;
use self::failure::{Exit, Failure};
use self::global::Global;

pub(crate) fn main() -> ExitCode {
    let Err(failure) = commands::run() else { return ExitCode::SUCCESS };
    failure.show();
    ExitCode::from(failure.exit as u8)
}

fn block_on<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Runtime::new();
    let runtime = runtime.map_err(|e| Failure::failed(format_args!("cannot start: {e}")))?;
    let result = runtime.block_on(command);
    // A search that was abandoned on a blocking thread must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    result
}
