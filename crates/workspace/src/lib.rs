//! A workspace's config and trust.

mod config;

pub use self::config::{
    Claim, ConfigError, Mistake, Paths, Setup, TOKEN_VARIABLE, TrustRecord, printable,
};
