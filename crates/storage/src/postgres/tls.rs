//! TLS, with libpq's meanings of `sslmode` and `sslrootcert`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, OtherError, RootCertStore,
    SignatureScheme, SupportedProtocolVersion,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::setting_error::TlsError;
use super::settings::Settings;
use super::version_1;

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
    let config = client_config(settings, roots, mode == "verify-full")?;
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

fn client_config(
    settings: &Settings,
    roots: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
) -> Result<ClientConfig, TlsError> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far quicker to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let identity = identity(settings, &provider)?;
    let mut anchors = RootCertStore::empty();
    anchors.add_parsable_certificates(roots.iter().flatten().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, anchors, check_name, algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(settings)?)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    config.enable_sni = settings.get("sslsni").is_none_or(|value| value != "0");
    Ok(config)
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, TlsError> {
    let minor = |name, default| match settings.get(name).map(|it| it.to_lowercase()).as_deref() {
        None => Ok(default),
        Some("tlsv1") => Ok(0),
        Some("tlsv1.1") => Ok(1),
        Some("tlsv1.2") => Ok(2),
        Some("tlsv1.3") => Ok(3),
        Some(_) => Err(TlsError::UnknownVersion(name)),
    };
    let allowed = minor("ssl_min_protocol_version", 0)?..=minor("ssl_max_protocol_version", 3)?;
    let known = [(3, &TLS13), (2, &TLS12)].into_iter();
    let versions: Vec<_> =
        known.filter_map(|(minor, version)| allowed.contains(&minor).then_some(version)).collect();
    if versions.is_empty() { Err(TlsError::NoVersion) } else { Ok(versions) }
}

/// The client's certificate and key, if it is to show one.
fn identity(
    settings: &Settings,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, TlsError> {
    match settings.get("sslcertmode").map(String::as_str) {
        None | Some("allow") => {}
        Some("disable") => return Ok(None),
        Some(_) => return Err(TlsError::UnsupportedCertificateMode),
    }
    let (certificate, key) = match (settings.get("sslcert"), settings.get("sslkey")) {
        (None, None) => return Ok(None),
        (Some(certificate), Some(key)) => (certificate, key),
        _ => return Err(TlsError::HalfIdentity),
    };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|_| TlsError::BadKey(key.to_owned()))?;
    let chain = certificates(certificate.as_ref())?;
    let Some(public) = chain.first().and_then(version_1::key) else {
        return Ok(Some(CertifiedKey::from_der(chain, key, provider)?));
    };
    let key = provider.key_provider.load_private_key(key)?;
    if key.public_key().is_some_and(|own| own != public) {
        return Err(Error::from(InconsistentKeys::KeyMismatch).into());
    }
    Ok(Some(CertifiedKey::new(chain, key)))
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
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = || match version_1::key(certificate) {
            Some(_) => Err(Error::Other(OtherError(Arc::new(TlsError::Version1)))),
            None => ParsedCertificate::try_from(certificate),
        };
        // A self-signed server is trusted by naming its own certificate as the root.
        if !roots.iter().any(|root| root == certificate) {
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed()?, &self.anchors, chain, now, all)?;
        }
        if self.check_name {
            verify_server_name(&parsed()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1::key(certificate) {
            Some(key) => {
                version_1::verify_tls12_signature(message, &key, signature, &self.algorithms)
            }
            None => verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1::key(certificate) {
            Some(key) => {
                verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
            }
            None => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
