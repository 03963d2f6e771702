//! Certificates as a plain `openssl x509 -req` makes them.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use homing_storage::PostgresStore;
use homing_testdb::Cluster;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};

use super::connecting::refusal;

const VERSIONS: [&str; 2] =
    ["ssl_max_protocol_version=TLSv1.2", "ssl_min_protocol_version=TLSv1.3"];

/// The port of a server that answers one handshake with the server's certificate and the client's key.
fn server_with_the_wrong_key(folder: &Path) -> u16 {
    #[allow(deprecated, reason = "it is the provider that the store uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let certificate = CertificateDer::from_pem_file(folder.join("server.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("homing.key")).unwrap();
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate], key));
    let builder = ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_cert_resolver(Arc::new(identity)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let mut request_for_tls = [0; 8];
        socket.read_exact(&mut request_for_tls).unwrap();
        socket.write_all(b"S").unwrap();
        let _ = ServerConnection::new(config).unwrap().complete_io(&mut socket);
    });
    port
}

#[tokio::test]
async fn they_connect_where_no_chain_is_checked_and_the_server_has_the_key() {
    let Some(cluster) = Cluster::has_openssl().then(Cluster::start).flatten() else { return };
    let url = cluster.database();
    cluster.enable_tls();
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"] {
        let folder = cluster.use_version_1_certificates(key);
        let at = folder.display();
        for (version, name) in VERSIONS.into_iter().zip(["TLSv1.2", "TLSv1.3"]) {
            for mode in ["prefer", "require", &format!("verify-ca&sslrootcert={at}/server.crt")] {
                let address = format!("{url}?{version}&sslmode={mode}&application_name={name}");
                let _store = PostgresStore::connect(&address).await.unwrap();
                let sql =
                    "SELECT DISTINCT version FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
                let sql = format!("{sql} WHERE application_name = '{name}' AND ssl");
                assert_eq!(cluster.sql(&url, &sql), name);
            }
            let wrong = cluster.through(&url, server_with_the_wrong_key(&folder));
            let message = refusal(&format!("{wrong}?{version}&sslmode=require")).await;
            assert!(message.contains("BadSignature"), "{message}");
        }

        for (mode, root) in [
            ("require", "other"),
            ("verify-ca", "other"),
            ("verify-ca", "ca"),
            ("verify-full", "ca"),
            ("verify-full", "server"),
        ] {
            let message =
                refusal(&format!("{url}?sslmode={mode}&sslrootcert={at}/{root}.crt")).await;
            assert!(message.contains("issue it again with a subjectAltName"), "{message}");
        }

        let anonymous = format!("{url}?dbname=postgres");
        assert!(refusal(&anonymous).await.contains("requires a valid client certificate"));
        let client = format!("{anonymous}&sslcert={at}/homing.crt");
        PostgresStore::connect(&format!("{client}&sslkey={at}/homing.key")).await.unwrap();
        let message = refusal(&format!("{client}&sslkey={at}/server.key")).await;
        assert!(message.contains("KeyMismatch"), "{message}");
    }
}
