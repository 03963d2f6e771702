//! Why a server cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The operator's token would be easy to guess, or cannot be sent in a header.
    #[error(
        "the token must be at least 16 ASCII characters with no space; try `openssl rand -hex 32`"
    )]
    WeakToken,
    /// The variable of a named token is not set, or holds a weak one.
    #[error(
        "the token `{name}` needs {variable} to be set, to at least 16 ASCII characters with no space; try `openssl rand -hex 32`"
    )]
    NamedToken {
        /// Its name.
        name: String,
        /// Its variable.
        variable: String,
    },
    /// Two names have one secret, so a request could not be told to be either's.
    #[error("the tokens `{0}` and `{1}` are the same; give each its own secret")]
    SameToken(String, String),
    /// The generated token cannot be kept or read.
    #[error("cannot use the token in {}: {source}; delete the file to get a new token", file.display())]
    TokenFile {
        /// The file.
        file: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
    /// The address is beyond loopback, and the operator gave no token.
    #[error(
        "{0} can be reached from other machines, so it needs a token of your own; set HOMING_TOKEN"
    )]
    Exposed(SocketAddr),
    /// The address is taken or not this machine's.
    #[error("cannot listen on {address}: {source}; choose another with --listen")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What went wrong.
        source: io::Error,
    },
}
