//! The command line.

mod app;
mod background;
mod commands;
mod drive;
mod failure;
mod global;
mod os;
mod place;
mod reuse;
mod running;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{
    agents, approvals, chat, check, each, edits, events, inspect, ls, resume, run, send, show,
    store, trust,
};
#[cfg(feature = "server")]
use self::commands::{mcp, serve};
use self::failure::{Exit, Failure};
use self::global::Global;
use self::terminal::output::{note, print, print_while_read, warn};
use self::terminal::{ask, format, live, logs, report, screen, stdin};

/// Runs trees of agents whose work survives a crash.
#[derive(Parser)]
#[command(name = "homing", version)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a task, run until its tree has finished, and print the answer
    Run(run::Run),
    /// Continue a tree, or this workspace's unfinished ones
    Resume(resume::Resume),
    /// Deliver a message to a session, whether or not a process owns its tree
    Send(send::Send),
    /// Talk with the workspace's default supervisor, or another session, while children work
    Chat(chat::Chat),
    /// Stop a session and its descendants
    Cancel(send::Cancel),
    /// Start a child for each line of stdin, from a task or a command
    Each(each::Each),
    /// List the calls that wait for approval
    Approvals(approvals::Approvals),
    /// Let a waiting call run
    Approve(approvals::Approve),
    /// Refuse a waiting call
    Deny(approvals::Deny),
    /// Show the edits of a session and its descendants
    Diff(edits::Diff),
    /// Undo the edits made after a turn
    Rewind(edits::Rewind),
    /// List the trees
    #[command(alias = "status")]
    Ls(ls::Ls),
    /// Show a session and its descendants
    Tree(inspect::Target),
    /// Show a session's transcript
    Show(inspect::Target),
    /// Show a session's mail: pending, fenced and admitted
    Inbox(inspect::Target),
    /// Print what has happened in a session and its descendants
    Events(events::Events),
    /// List the agents, with their tools and where each is defined
    Agents(agents::Agents),
    /// Check the config, the agents and the tools
    Check(check::Check),
    /// Let this workspace's own files start programs, grant permissions and name providers
    Trust(trust::Trust),
    /// Verify, repair or tidy the store
    #[command(subcommand)]
    Store(store::Store),
    /// Serve the HTTP API, the web page and MCP, and run this workspace's trees
    #[cfg(feature = "server")]
    Serve(serve::Serve),
    /// Serve MCP on stdio, for an editor's model to start agents that outlive it
    #[cfg(feature = "server")]
    Mcp(mcp::Mcp),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Own(background::Own),
}

pub(crate) fn main() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    let global = &global;
    let result = match command {
        Command::Run(command) => block_on(command.run(global)),
        Command::Resume(command) => block_on(command.run(global)),
        Command::Send(command) => block_on(command.run(global)),
        Command::Chat(command) => block_on(command.run(global)),
        Command::Cancel(command) => block_on(command.run(global)),
        Command::Each(command) => block_on(command.run(global)),
        Command::Approvals(command) => block_on(command.run(global)),
        Command::Approve(command) => block_on(command.run(global)),
        Command::Deny(command) => block_on(command.run(global)),
        Command::Diff(command) => block_on(command.run(global)),
        Command::Rewind(command) => block_on(command.run(global)),
        Command::Ls(command) => block_on(command.run(global)),
        Command::Tree(target) => block_on(target.tree(global)),
        Command::Show(target) => block_on(show::show(target, global)),
        Command::Inbox(target) => block_on(target.inbox(global)),
        Command::Events(command) => block_on(command.run(global)),
        Command::Agents(command) => command.run(global),
        Command::Check(command) => command.run(global),
        Command::Trust(command) => command.run(global),
        Command::Store(command) => block_on(command.run(global)),
        #[cfg(feature = "server")]
        Command::Serve(command) => block_on(command.run(global)),
        #[cfg(feature = "server")]
        Command::Mcp(command) => block_on(command.run(global)),
        Command::Completions { shell } => completions(shell),
        Command::Own(command) => block_on(command.run(global)),
    };
    let Err(failure) = result else { return ExitCode::SUCCESS };
    failure.show();
    ExitCode::from(failure.exit as u8)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "homing", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

fn block_on<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Runtime::new();
    let runtime = runtime.map_err(|e| Failure::failed(format_args!("cannot start: {e}")))?;
    let result = runtime.block_on(command);
    // A search that was abandoned on a blocking thread must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    result
}
