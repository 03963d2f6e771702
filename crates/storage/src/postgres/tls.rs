//! TLS, with libpq's meanings of `sslmode` and `sslrootcert`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Settings;
use super::setting_error::TlsError;

pub(super) fn configure(settings: &Settings) -> Result<(SslMode, MakeRustlsConnect), TlsError> {
    let get = |key| settings.get(key).map(String::as_str);
    let system = get("sslrootcert") == Some("system");
    let mode = get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" });
    let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    let file = get("sslrootcert").map(PathBuf::from).or(usual.filter(|path| path.exists()));
    let (ssl_mode, roots) = match (mode, file.filter(|_| !system)) {
        ("verify-full", None) => {
            (SslMode::Require, Some(rustls_native_certs::load_native_certs().certs))
        }
        _ if system => return Err(TlsError::SystemRootsUnverified),
        ("disable", _) => (SslMode::Disable, None),
        ("allow" | "prefer", _) => (SslMode::Prefer, None),
        ("require", None) => (SslMode::Require, None),
        ("verify-ca", None) => return Err(TlsError::NoRoots),
        ("require" | "verify-ca" | "verify-full", Some(file)) => {
            (SslMode::Require, Some(certificates(&file)?))
        }
        _ => return Err(TlsError::UnknownMode),
    };
    let config = client_config(roots, mode == "verify-full", get("sslcert"), get("sslkey"))?;
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

fn client_config(
    roots: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    certificate: Option<&str>,
    key: Option<&str>,
) -> Result<ClientConfig, TlsError> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far quicker to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut anchors = RootCertStore::empty();
    anchors.add_parsable_certificates(roots.iter().flatten().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            roots,
            anchors,
            check_name,
            algorithms,
        }));
    let mut config = match (certificate, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let key =
                PrivateKeyDer::from_pem_file(key).map_err(|_| TlsError::BadKey(key.to_owned()))?;
            builder.with_client_auth_cert(certificates(certificate.as_ref())?, key)?
        }
        _ => return Err(TlsError::HalfIdentity),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(TlsError::NoCertificate(path.to_owned())),
        found => found.map_err(|error| TlsError::Unreadable(path.to_owned(), error)),
    }
}

/// The standard verifier always checks both chain and name; `sslmode` can ask for less.
#[derive(Debug)]
struct Verifier {
    /// `None` if any certificate will do.
    roots: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed server is trusted by naming its own certificate as the root.
            if !roots.iter().any(|root| root == certificate) {
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, chain, now, all)?;
            }
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
