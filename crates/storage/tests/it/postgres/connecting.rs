use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use homing_storage::*;
use homing_testdb::{Cluster, PASSWORD};
use tokio::task::JoinSet;

pub(super) async fn refusal(address: &str) -> String {
    let error = PostgresStore::connect(address).await.unwrap_err();
    let shown = format!("{error} {error:?}");
    assert!(!error.is_transient() && !shown.contains("s3cret"), "{shown}");
    error.to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_that_start_together_make_the_schema_once_and_refuse_a_newer_one() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let start = async |url: String| PostgresStore::connect(&url).await.unwrap();
    vec![url.clone(); 6].into_iter().map(start).collect::<JoinSet<_>>().join_all().await;
    assert_eq!(cluster.sql(&url, "TABLE homing_schema"), "1");
    cluster.sql(&url, "UPDATE homing_schema SET version = 2");
    assert!(refusal(&url).await.contains("format version 2"));
}

#[tokio::test]
async fn the_usual_addresses_work_and_never_show_the_password() {
    let Some(cluster) = Cluster::shared() else { return };
    let (url, port) = (cluster.database(), cluster.port());
    let name = url.rsplit('/').next().unwrap();
    for address in [
        url.replace("postgres:", "postgresql:").replace('-', "%2D"),
        format!("postgres:///{name}?host=127.0.0.1&port={port}&user=homing&password={PASSWORD}"),
        format!(r"host=127.0.0.1 port = {port} dbname={name} user=homing password='\{PASSWORD}'"),
    ] {
        let store = PostgresStore::connect(&address).await.unwrap();
        assert_eq!(
            store.backend().location(),
            format!("postgres://homing@127.0.0.1:{port}/{name}")
        );
        assert!(!format!("{store:?}").contains(PASSWORD));
    }
    let pairs = format!("host=127.0.0.1 port={port} user=homing");
    for (address, cause) in [
        (url.replace(PASSWORD, "wrong@s3cret"), "password authentication failed"),
        (url.replace(PASSWORD, "a/s3cret"), "a `/` before its `@`"),
        (url.replace(PASSWORD, "s3cret?s3cret"), "has no value"),
        (url.replace(PASSWORD, "a?s3cret=b"), "a setting other than"),
        (format!("{url}none"), "does not exist"),
        (format!("{url}?sslmode=s3cret"), "sslmode is not"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (format!("{url}?homing_lease=2h"), "homing_lease must be a time from 100ms to 1h"),
        (format!("{url}?homing_connections=0"), "homing_connections must be a number"),
        (format!("{url}?homing_poll_only=s3cret"), "homing_poll_only must be true or false"),
        (format!("{url}?homing_pol_only=true"), "homing_poll_only"),
        (format!("{url}?port=s3cret"), "port is not valid"),
        (format!("{pairs} password=a s3cret"), "neither a URL nor"),
        (format!("{pairs} password='s3cret"), "not closed"),
    ] {
        let message = refusal(&address).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn libpq_settings_connect_unless_ignoring_them_would_be_unsafe() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    for settings in [
        "target_session_attrs=primary&gssencmode=disable&client_encoding=utf8",
        "target_session_attrs=prefer-standby&gssencmode=prefer&client_encoding=LATIN1",
        "sslcompression=0&sslsni=0&krbsrvname=postgres&gsslib=gssapi&sslcertmode=disable",
        "ssl_min_protocol_version=TLSv1.2&requiressl=0&replication=false&sslcrl=&keepalives_count=3",
    ] {
        PostgresStore::connect(&format!("{url}?{settings}")).await.unwrap();
    }
    let named = format!("{url}?fallback_application_name=spare");
    let _store = PostgresStore::connect(&named).await.unwrap();
    let sql = "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'spare'";
    assert_eq!(cluster.sql(&url, sql), "t");

    for (settings, cause) in [
        ("gssencmode=require", "gssencmode asks for what Homing does not support"),
        ("sslcrl=s3cret", "a revocation list"),
        ("require_auth=scram-sha-256", "channel_binding=require"),
        ("requirepeer=postgres", "requirepeer asks"),
        ("service=s3cret", "a service file"),
        ("sslcertmode=require", "sslcertmode is not"),
        ("target_session_attrs=standby", "allows writing"),
        ("ssl_max_protocol_version=TLSv1.1", "neither TLSv1.2 nor TLSv1.3"),
        ("ssl_min_protocol_version=s3cret", "ssl_min_protocol_version is not"),
        ("requiressl=1", "does not support TLS"),
        ("ssl=true&sslmode=prefer", "does not support TLS"),
        ("ssl=true&sslmode=verify-ca&sslrootcert=/nonexistent", "cannot read /nonexistent"),
    ] {
        let message = refusal(&format!("{url}?{settings}")).await;
        assert!(message.contains(cause), "{settings}: {message}");
    }
}

#[test]
fn the_environment_and_the_password_file_fill_in_an_address() {
    let Some(cluster) = Cluster::shared() else { return };
    let (url, port) = (cluster.database(), cluster.port().to_string());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("*:*:*:other:wrong\n127.0.0.1:{port}:*:homing:{PASSWORD}\n")).unwrap();
    let connects = |key: &str, value: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "child_connects"]).env_clear().env("HOME", "/nonexistent");
        command.env("ADDRESS", url.replace(&format!("homing:{PASSWORD}@"), ""));
        command.env("PGUSER", "homing").env(key, value).output().unwrap().status.success()
    };
    assert!(connects("PGPASSWORD", PASSWORD));
    assert!(connects("PGPASSFILE", file.path().to_str().unwrap()));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(!connects("PGPASSFILE", file.path().to_str().unwrap()));
}

#[tokio::test]
#[ignore = "another test runs this as a child"]
async fn child_connects() {
    let Ok(address) = std::env::var("ADDRESS") else { return };
    PostgresStore::connect(&address).await.unwrap();
}

#[tokio::test]
async fn each_sslmode_checks_what_it_promises() {
    let Some(cluster) = Cluster::has_openssl().then(Cluster::start).flatten() else { return };
    let (ours, other) = cluster.enable_tls();
    let (ours, other, url) = (ours.to_str().unwrap(), other.to_str().unwrap(), cluster.database());
    let address = |host: &str, mode: &str, root: &str| {
        format!("{url}?host={host}&hostaddr=127.0.0.1&sslmode={mode}&sslrootcert={root}")
    };
    for (host, mode, root) in [
        ("127.0.0.1", "prefer", ""),
        ("127.0.0.1", "require", ""),
        ("127.0.0.1", "verify-ca", ours),
        ("localhost", "verify-full", ours),
    ] {
        let name = format!("&application_name={mode}");
        let _store = PostgresStore::connect(&(address(host, mode, root) + &name)).await.unwrap();
        let sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
        assert_eq!(cluster.sql(&url, &format!("{sql} WHERE application_name = '{mode}'")), "t");
    }
    for (host, mode, root, cause) in [
        ("127.0.0.1", "verify-full", ours, "not valid for name"),
        ("localhost", "verify-full", other, "UnknownIssuer"),
        ("localhost", "verify-full", "system", "UnknownIssuer"),
        ("localhost", "verify-ca", other, "UnknownIssuer"),
        ("localhost", "require", other, "UnknownIssuer"),
        ("localhost", "require", "system", "needs sslmode=verify-full"),
        ("localhost", "verify-full", "/nonexistent", "cannot read /nonexistent"),
    ] {
        let message = refusal(&address(host, mode, root)).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_identity_tells_databases_and_schemas_apart_and_holds_no_password() {
    let of = |password: &str, rest: &str| {
        let address = format!("postgres://ann:{password}@localhost:5432/{rest}");
        homing_storage::postgres_identity(&address).unwrap()
    };
    assert_eq!(of("secret", "work?sslmode=disable"), "postgres://ann@localhost:5432/work");
    assert_eq!(of("secret", "work"), of("changed", "work"));
    assert_ne!(of("secret", "work"), of("secret", "copy"));
    let schema = |name| of("secret", &format!("work?options=-csearch_path%3D{name}"));
    assert_ne!(schema("a"), schema("b"));
}
