//! A user's machine, on which the real binary runs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use homing_testkit::{Api, MockModel};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

pub const USER_CONFIG: &str = "home/.config/homing/config.toml";

/// Only a hung test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(1));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}

/// A Python with `tests/python/requirements.txt` installed, or `None` if the test must be skipped.
#[cfg(feature = "server")]
pub fn python_program() -> Option<std::ffi::OsString> {
    let python = std::env::var_os("HOMING_TEST_PYTHON");
    if python.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI must set HOMING_TEST_PYTHON");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Past the harness, which would hide the line of a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: HOMING_TEST_PYTHON is not set");
    }
    python
}

/// A user with a home folder in `home` and a workspace in `work`.
pub struct Machine(pub TempDir);

/// A command that is still running. It is killed on drop.
pub struct Started {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// A command that has ended.
pub struct Ran {
    /// 128 plus the signal, if one ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        fs::create_dir(machine.path("work")).unwrap();
        machine
    }

    /// With this as the workspace's `homing.toml`.
    pub fn with_config(config: impl AsRef<[u8]>) -> Self {
        let machine = Self::new();
        machine.write("work/homing.toml", config);
        machine
    }

    /// With the mock as its model. `more` follows it in the user's own config, which needs no trust.
    pub fn with_model(mock: &MockModel, more: &str) -> Self {
        Self::with_api(mock, Api::Chat, more)
    }

    pub fn with_api(mock: &MockModel, api: Api, more: &str) -> Self {
        let machine = Self::new();
        machine.use_model(mock, api, more);
        machine
    }

    pub fn use_model(&self, mock: &MockModel, api: Api, more: &str) {
        self.write(USER_CONFIG, format!("{}\n{more}", mock.config(api)));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    /// The file's text, or nothing if it is missing.
    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    /// Every file under the folder, with its bytes.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(path: PathBuf) -> Vec<(PathBuf, Vec<u8>)> {
            match fs::read_dir(&path) {
                Ok(entries) => entries.flat_map(|entry| walk(entry.unwrap().path())).collect(),
                Err(_) => match fs::read(&path) {
                    // A process that is still running has just removed or renamed it.
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
                    bytes => vec![(path, bytes.unwrap())],
                },
            }
        }
        assert!(self.path(folder).exists(), "{folder} is missing");
        walk(self.path(folder)).into_iter().collect()
    }

    /// The binary in the workspace, with nothing of the real environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_homing"));
        command.args(args).current_dir(self.path("work")).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.path("home")).stdin(Stdio::null());
        command
    }

    /// [`python_program`] in the workspace, with nothing of the real environment.
    #[cfg(feature = "server")]
    pub fn python(&self) -> Option<Command> {
        let mut command = Command::new(python_program()?);
        command.current_dir(self.path("work")).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.path("home"));
        Some(command)
    }

    pub fn start(&self, args: &[&str]) -> Started {
        Started::new(&mut self.command(args))
    }

    #[track_caller]
    pub fn homing(&self, args: &[&str]) -> Ran {
        self.start(args).wait()
    }

    #[track_caller]
    pub fn homing_with(&self, env: &[(&str, &str)], args: &[&str]) -> Ran {
        Started::new(self.command(args).envs(env.iter().copied())).wait()
    }

    #[track_caller]
    pub fn homing_reading(&self, stdin: impl AsRef<[u8]>, args: &[&str]) -> Ran {
        self.start_reading(stdin, args).wait()
    }

    pub fn start_reading(&self, stdin: impl AsRef<[u8]>, args: &[&str]) -> Started {
        let mut input = NamedTempFile::new().unwrap();
        input.write_all(stdin.as_ref()).unwrap();
        Started::new(self.command(args).stdin(File::open(input.path()).unwrap()))
    }

    /// One entry of `homing agents --json`.
    pub fn agent(&self, name: &str) -> Value {
        let list = self.homing(&["agents", "--json"]).exits(0).json();
        list["agents"].as_array().unwrap().iter().find(|a| a["name"] == name).unwrap().clone()
    }

    /// One entry of `homing tree --json`, or null if there is no such session yet.
    pub fn session(&self, id: &str) -> Value {
        let ran = self.homing(&["tree", id, "--json"]);
        if ran.code == 0 { ran.json()["sessions"][0].clone() } else { Value::Null }
    }

    #[track_caller]
    pub fn wait_until(&self, id: &str, status: &str) {
        eventually(&format!("{id} is {status}"), || {
            (self.session(id)["status"] == status).then_some(())
        });
    }

    /// The entries of `homing inbox --json`.
    #[track_caller]
    pub fn inbox(&self, id: &str) -> Vec<Value> {
        self.homing(&["inbox", id, "--json"]).exits(0).json()["envelopes"]
            .as_array()
            .unwrap()
            .clone()
    }
}

impl Started {
    pub fn new(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, stdout, stderr }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has written to stdout so far.
    #[cfg(feature = "server")]
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stdout.path()).unwrap()).into_owned()
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap()).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ends it as `kill -9` does.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        use std::os::unix::process::ExitStatusExt;
        let status = eventually("the command ends", || self.child.try_wait().unwrap());
        Ran {
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: fs::read_to_string(self.stdout.path()).unwrap(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("its stderr: {}", self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert!(said.contains(words), "expected {words:?} in:\n{said}");
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert!(!said.contains(words), "did not expect {words:?} in:\n{said}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
