//! The `homing` command.

mod allocator;
mod cli;

fn main() -> std::process::ExitCode {
    allocator::return_large_buffers();
    cli::main()
}
