//! Throwaway PostgreSQL clusters on loopback, for tests.
//!
//! Where a program is not installed, its constructor says so on stderr and returns `None`, or
//! panics if `HOMING_REQUIRE_POSTGRES` is set. Any other trouble panics. Every call blocks.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs};

/// The password of the user `homing`, for checking that it never shows.
pub const PASSWORD: &str = "pigeon-s3cret";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A running server. It is stopped and removed when dropped, or when this process dies.
pub struct Cluster {
    bin: PathBuf,
    dir: PathBuf,
    port: u16,
    syncs: bool,
    databases: AtomicU32,
    _janitor: Janitor,
}

impl Cluster {
    /// Starts a cluster for a test that stops or reconfigures it.
    ///
    /// It never syncs, which loses nothing short of a power cut. Otherwise each restart would sync
    /// all its files one by one, and on a slow disk outlast the test.
    pub fn start() -> Option<Self> {
        Self::launch(false)
    }

    /// Starts a cluster that syncs as a real one does, for a benchmark.
    pub fn start_durable() -> Option<Self> {
        Self::launch(true)
    }

    fn launch(syncs: bool) -> Option<Self> {
        let initdb = find("initdb", "postgresql")?;
        let bin = initdb.parent().expect("a program is in a folder").to_owned();
        let dir = scratch();
        let stop = r#"read _; "$0" stop -D data -m immediate; rm -rf "$PWD""#;
        let _janitor = Janitor::start(&dir, stop, &bin.join("pg_ctl"));
        fs::write(dir.join("password"), PASSWORD).expect("the folder is writable");
        let mut cluster = Self { bin, dir, port: 0, syncs, databases: AtomicU32::new(0), _janitor };
        // SCRAM takes a debug build a good part of a second for each connection.
        let args = "-D data -U homing -A password --pwfile password -E UTF8 --no-locale --no-sync";
        run(cluster.command("initdb").args(args.split(' ')));
        // Another process may take the port first.
        let started = (0..5).any(|_| {
            cluster.port = free_port();
            cluster.try_resume()
        });
        assert!(started, "PostgreSQL did not start: {}", cluster.log());
        Some(cluster)
    }

    /// The cluster that this process's tests share, each with its own [`Self::database`].
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Cluster>> = OnceLock::new();
        SHARED.get_or_init(Self::start).as_ref()
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Makes an empty database, and returns its URL, with the password in it.
    pub fn database(&self) -> String {
        let url =
            |name: &str| format!("postgres://homing:{PASSWORD}@127.0.0.1:{}/{name}", self.port);
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&url("postgres"), &format!("CREATE DATABASE {name}"));
        url(&name)
    }

    /// Runs SQL, and returns its rows as lines with `|` between the columns.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        run(self.command("psql").args(["-XqAt", "-c", sql, url])).trim().to_owned()
    }

    /// Stops the server as a crash would.
    pub fn stop(&self) {
        run(self.command("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]));
    }

    /// Starts the stopped server on the same port, and waits until it answers.
    pub fn resume(&self) {
        assert!(self.try_resume(), "PostgreSQL did not start again: {}", self.log());
    }

    /// [`Self::stop`], then [`Self::resume`].
    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    /// Turns TLS and SCRAM on, with a certificate for `localhost` alone. Returns the path of its authority's
    /// certificate, and of another authority's.
    pub fn enable_tls(&self) -> (PathBuf, PathBuf) {
        let script = r#"
            new="openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
            $new -subj /CN=authority -keyout ca.key -out ca.crt
            $new -subj /CN=stranger -keyout other.key -out other.crt
            $new -subj /CN=localhost -keyout data/server.key -out data/server.crt -CA ca.crt \
                -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
            chmod 600 data/server.key
            echo 'host all all 127.0.0.1/32 scram-sha-256' > data/pg_hba.conf
            echo 'ssl = on' >> data/postgresql.conf"#;
        run(unprivileged("sh", &self.dir).args(["-ec", script]));
        self.restart();
        (self.dir.join("ca.crt"), self.dir.join("other.crt"))
    }

    /// After [`Self::enable_tls`], gives the server and the user `homing` X.509 version 1 certificates
    /// from the same authority, with keys as `openssl req -newkey` makes of `key`. They are
    /// `server.crt` and `homing.crt` in the returned folder, beside their `.key` files. From then on
    /// the server takes only TLS, and wants a certificate from a client of the database `postgres`.
    pub fn use_version_1_certificates(&self, key: &str) -> PathBuf {
        // Newer releases of OpenSSL make version 3 unless they are told otherwise.
        let script = r#"
            old=$(openssl req -help 2>&1 | grep -o -e -x509v1 || true)
            for name in server homing; do
                openssl req -new -nodes -newkey $0 -subj /CN=$name -keyout $name.key -out $name.csr
                if [ -n "$old" ]; then sign="req -x509v1 -config /dev/null"; else sign="x509 -req"; fi
                openssl $sign -in $name.csr -days 2 -CA ca.crt -CAkey ca.key -out $name.crt
                openssl x509 -in $name.crt -noout -text | grep -q 'Version: 1 '
            done
            cp server.crt server.key data
            echo 'hostssl postgres all 127.0.0.1/32 cert' > data/pg_hba.conf
            echo 'hostssl all all 127.0.0.1/32 password' >> data/pg_hba.conf
            echo "ssl_ca_file = '../ca.crt'" >> data/postgresql.conf"#;
        run(unprivileged("sh", &self.dir).args(["-ec", script, key]));
        self.restart();
        self.dir.clone()
    }

    /// Starts PgBouncer before this cluster, in transaction mode with two server connections.
    pub fn pgbouncer(&self) -> Option<Pooler> {
        let (program, dir, port) = (find("pgbouncer", "pgbouncer")?, scratch(), free_port());
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
            self.port
        );
        fs::write(dir.join("config"), config).expect("the folder is writable");
        fs::write(dir.join("users"), format!("\"homing\" \"{PASSWORD}\"\n"))
            .expect("it is writable");
        let serve = r#""$0" config & read _; kill $!; wait; rm -rf "$PWD""#;
        let _janitor = Janitor::start(&dir, serve, &program);
        let listens = |_| {
            std::thread::sleep(Duration::from_millis(10));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        };
        assert!((0..6000).any(listens), "PgBouncer did not start");
        Some(Pooler { port, _janitor })
    }

    /// Whether [`Self::enable_tls`] can work.
    pub fn has_openssl() -> bool {
        find("openssl", "openssl").is_some()
    }

    /// `url`, leading through another port on loopback.
    pub fn through(&self, url: &str, port: u16) -> String {
        url.replace(&format!(":{}/", self.port), &format!(":{port}/"))
    }

    fn try_resume(&self) -> bool {
        let Self { port, syncs, .. } = self;
        let options =
            format!("-h 127.0.0.1 -p {port} -k '' -c max_connections=300 -c fsync={syncs}");
        let mut command = self.command("pg_ctl");
        command.args(["start", "-D", "data", "-l", "log", "-o", &options]);
        command.output().is_ok_and(|output| output.status.success())
    }

    fn command(&self, program: &str) -> Command {
        unprivileged(self.bin.join(program), &self.dir)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }
}

/// A running PgBouncer. It is stopped when dropped, or when this process dies.
pub struct Pooler {
    /// The port on 127.0.0.1.
    pub port: u16,
    _janitor: Janitor,
}

/// A shell that cleans up when its input closes, which happens however this process ends.
struct Janitor(Child);

impl Janitor {
    fn start(dir: &Path, script: &str, program: &Path) -> Self {
        let mut command = unprivileged("sh", dir);
        command.args(["-c", script]).arg(program).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(command.spawn().expect("sh runs"))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Looks in Debian's places and on the path.
fn find(program: &str, package: &str) -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = versions.map(|version| version.path().join("bin")).chain(env::split_paths(&path));
    let mut folders = folders.chain(["/usr/sbin".into()]);
    let found = folders.find_map(|folder| folder.join(program).canonicalize().ok());
    if found.is_none() {
        let required = env::var_os("HOMING_REQUIRE_POSTGRES").is_some();
        assert!(!required, "HOMING_REQUIRE_POSTGRES is set, but {package} is not installed");
        // Not `eprintln!`, which the test harness hides.
        let _ =
            writeln!(std::io::stderr(), "SKIPPED tests that need {package}: it is not installed");
    }
    found
}

fn scratch() -> PathBuf {
    // Not under TMPDIR, which another user may be unable to reach.
    let dir = tempfile::Builder::new().prefix("homing-testdb-").tempdir_in("/tmp");
    let dir = dir.expect("/tmp is writable").keep();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(&dir, Some(NOBODY), Some(NOBODY)).expect("root may chown");
    }
    dir
}

/// A command that runs in `dir`, not as root, and heeds none of the user's `PG*` variables.
fn unprivileged(program: impl AsRef<Path>, dir: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(dir).stdin(Stdio::null()).env_clear().env("HOME", dir).env("LC_ALL", "C");
    command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("the program runs");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A port on loopback for a server that binds it later, or binds it again. It is below those that
/// the system hands out, so no other test is given it in between.
pub fn free_port() -> u16 {
    const FIRST: u32 = 20_000;
    const COUNT: u32 = 12_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Each process starts elsewhere, since test programs may run side by side.
    let start = std::process::id() % COUNT * 101;
    let next = || (FIRST + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16;
    let mut ports = std::iter::repeat_with(next).take(COUNT as usize);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a port is free")
}
