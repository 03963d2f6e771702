//! What a tool can do, which decides the permission that it needs.

/// What a tool can do. Anything but `Read` has side effects and is never repeated after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Changes nothing.
    Read,
    /// Changes files in the workspace.
    Write,
    /// Runs a program or calls a server.
    Execute,
}
