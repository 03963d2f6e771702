//! One module for each command: it parses, calls and prints. None imports another.

mod acp_relay;
mod agents;
mod approvals;
mod cancel;
mod chat;
mod check;
mod each;
mod edits;
#[cfg(feature = "server")]
mod engine;
mod events;
mod inbox;
mod ls;
#[cfg(feature = "server")]
mod mcp;
mod merge;
mod own;
mod redo;
mod results;
mod resume;
mod run;
mod send;
#[cfg(feature = "server")]
mod serve;
mod show;
mod store;
mod tree;
mod trust;
mod wait;

use clap::{CommandFactory, Parser, Subcommand};

use crate::cli::terminal::print;
use crate::cli::{Failure, Global, block_on};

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
    /// Wait until a tree has ended or needs a person, running nothing, and print as `run` does
    Wait(wait::Wait),
    /// Deliver a message to a session, whether or not a process owns its tree
    Send(send::Send),
    /// Talk with the workspace's default supervisor, or another session, while children work
    Chat(chat::Chat),
    /// Stop a session and its descendants
    Cancel(cancel::Cancel),
    /// Start a child for each line of stdin, from a task or a command
    Each(each::Each),
    /// Show what became of each item or child, running nothing
    Results(results::Results),
    /// Land the branches of the children that succeeded on the current branch
    Merge(merge::Merge),
    /// Start one item of a list afresh, also one that succeeded
    Redo(redo::Redo),
    /// List the calls that wait for approval
    Approvals(approvals::Approvals),
    /// Let a waiting call run
    Approve(approvals::Approve),
    /// Refuse a waiting call
    Deny(approvals::Deny),
    /// Answer the question of a list's child
    Answer(approvals::Answer),
    /// Show the edits of a session and its descendants
    Diff(edits::Diff),
    /// Undo the edits made after a turn
    Rewind(edits::Rewind),
    /// List the trees
    #[command(alias = "status")]
    Ls(ls::Ls),
    /// Show a session and its descendants
    Tree(tree::Tree),
    /// Show a session's transcript
    Show(show::Show),
    /// Show a session's mail: pending, fenced and admitted
    Inbox(inbox::Inbox),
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
    #[command(hide = true, name = homing_acp::RELAY_COMMAND)]
    AcpRelay(acp_relay::AcpRelay),
    #[command(hide = true)]
    Own(own::Own),
    #[cfg(feature = "server")]
    #[command(hide = true)]
    Engine(engine::Engine),
}

pub(super) fn run() -> Result<(), Failure> {
    let Cli { global, command } = Cli::parse();
    let global = &global;
    if let Ok(program) = std::env::current_exe() {
        homing_acp::set_relay_program(program);
    }
    match command {
        Command::Run(command) => block_on(command.run(global)),
        Command::Resume(command) => block_on(command.run(global)),
        Command::Wait(command) => block_on(command.run(global)),
        Command::Send(command) => block_on(command.run(global)),
        Command::Chat(command) => block_on(command.run(global)),
        Command::Cancel(command) => block_on(command.run(global)),
        Command::Each(command) => block_on(command.run(global)),
        Command::Results(command) => block_on(command.run(global)),
        Command::Merge(command) => block_on(command.run(global)),
        Command::Redo(command) => block_on(command.run(global)),
        Command::Answer(command) => block_on(command.run(global)),
        Command::Approvals(command) => block_on(command.run(global)),
        Command::Approve(command) => block_on(command.run(global)),
        Command::Deny(command) => block_on(command.run(global)),
        Command::Diff(command) => block_on(command.run(global)),
        Command::Rewind(command) => block_on(command.run(global)),
        Command::Ls(command) => block_on(command.run(global)),
        Command::Tree(command) => block_on(command.run(global)),
        Command::Show(command) => block_on(command.run(global)),
        Command::Inbox(command) => block_on(command.run(global)),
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
        Command::AcpRelay(command) => command.run(),
        Command::Own(command) => block_on(command.run(global)),
        #[cfg(feature = "server")]
        Command::Engine(command) => block_on(command.run(global)),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "homing", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}
