//! What can be wrong with an address.

use std::path::PathBuf;

use crate::StoreError;

/// None of these repeats a value that could be a piece of the password.
#[derive(Debug, thiserror::Error)]
pub(super) enum SettingError {
    #[error("{0}")]
    Syntax(&'static str),
    #[error("it has a setting other than {}", known.join(", "))]
    Unknown { known: Vec<&'static str> },
    #[error("its {0} is not valid")]
    Invalid(String),
    #[error("its settings do not go together")]
    Incompatible,
    #[error("its {name} must be {expected}")]
    Unexpected { name: &'static str, expected: &'static str },
    #[error("its {name} asks for what Homing does not support: {feature}")]
    Unsupported { name: &'static str, feature: &'static str },
}

/// Why TLS cannot be set up as an address asks.
#[derive(Debug, thiserror::Error)]
pub(super) enum TlsError {
    #[error("its sslmode is not disable, allow, prefer, require, verify-ca or verify-full")]
    UnknownMode,
    #[error("sslrootcert=system needs sslmode=verify-full")]
    SystemRootsUnverified,
    #[error("sslmode=verify-ca needs an sslrootcert")]
    NoRoots,
    #[error("its {0} is not TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")]
    UnknownVersion(&'static str),
    #[error(
        "its ssl_min_protocol_version and ssl_max_protocol_version allow neither TLSv1.2 nor TLSv1.3"
    )]
    NoVersion,
    #[error("its sslcertmode is not allow or disable")]
    UnsupportedCertificateMode,
    #[error(
        "the server's certificate is X.509 version 1, whose issuer and name Homing cannot check; \
         issue it again with a subjectAltName"
    )]
    Version1,
    #[error("sslcert and sslkey must be given together")]
    HalfIdentity,
    #[error("{0} is not a readable, unencrypted key in PEM")]
    BadKey(String),
    #[error("{0} holds no certificate")]
    NoCertificate(PathBuf),
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, rustls::pki_types::pem::Error),
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
}

impl SettingError {
    pub(super) fn with_advice(self) -> StoreError {
        let advice = match self {
            Self::Unexpected { .. } => "correct it, or leave it out",
            Self::Unsupported { .. } => "leave it out, if you can do without that",
            _ => {
                "write it as postgres://user:password@host:port/database?sslmode=verify-full, \
                 with special characters percent-encoded"
            }
        };
        let place = "the given PostgreSQL address".into();
        StoreError::Unusable { place, cause: self.to_string(), advice }
    }
}
