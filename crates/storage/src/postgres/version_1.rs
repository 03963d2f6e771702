//! X.509 version 1 certificates, which `openssl x509 -req` makes when it is given no extensions.
//! rustls cannot read one, so its key is taken out and used as a raw public key.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};
use rustls::{CertificateError, DigitallySignedStruct, Error};
use webpki::RawPublicKeyEntity;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

/// The certificate's public key, if it is of version 1.
pub(super) fn key(certificate: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let contents = Certificate::from_der(certificate).ok()?.tbs_certificate;
    if contents.version != Version::V1 {
        return None;
    }
    Some(contents.subject_public_key_info.to_der().ok()?.into())
}

/// rustls has this for TLS 1.3 alone. In 1.2 a scheme does not name the curve, so it stands for
/// several algorithms, of which only the one that fits the key can succeed.
pub(super) fn verify_tls12_signature(
    message: &[u8],
    key: &SubjectPublicKeyInfoDer<'_>,
    signed: &DigitallySignedStruct,
    supported: &WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, Error> {
    let key = RawPublicKeyEntity::try_from(key).map_err(|_| CertificateError::BadEncoding)?;
    let of_scheme = supported.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
    let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
    if algorithms.any(|it| key.verify_signature(*it, message, signed.signature()).is_ok()) {
        Ok(HandshakeSignatureValid::assertion())
    } else {
        Err(CertificateError::BadSignature.into())
    }
}
