use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use homing_agent::tool::{Caller, Invocation, Launch, Toolbox, Workbench};
use homing_tools::{Options, Tools};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A workspace, a state folder and a store, side by side.
pub struct World {
    pub top: PathBuf,
    pub tools: Tools,
    _folder: TempDir,
}

pub fn options(top: &Path, config: &str) -> Options {
    let mut options = Options::new(top.join("work"), top.join("state"));
    options.store = Some(top.join("store"));
    options.config = toml::from_str(config).unwrap();
    options.config.sandbox.caches = config.contains("caches = true");
    options
}

pub fn scope(session: &str) -> Caller {
    Caller {
        session: session.parse().unwrap(),
        incarnation: "one".to_owned(),
        assignment: 1,
        write_paths: None,
        worktree: None,
        base: None,
    }
}

pub fn limited(session: &str, paths: &[&str]) -> Caller {
    Caller { write_paths: Some(paths.iter().map(PathBuf::from).collect()), ..scope(session) }
}

impl World {
    pub fn new(config: &str) -> Self {
        Self::with(config, |_| {})
    }

    pub fn with(config: &str, adjust: impl FnOnce(&mut Options)) -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir(top.join("work")).unwrap();
        fs::create_dir(top.join("store")).unwrap();
        let mut options = options(&top, config);
        adjust(&mut options);
        Self { tools: Tools::new(options).unwrap(), top, _folder: folder }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.top.join("work").join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The same folders, as a later process would open them.
    pub fn reopen(&self, config: &str) -> Tools {
        Tools::new(options(&self.top, config)).unwrap()
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@localhost"]);
        let output = git.args(arguments.split(' ')).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn commit(&self) {
        for step in ["init -q", "add -A", "commit -q --allow-empty --no-gpg-sign -m test"] {
            self.git(step);
        }
    }

    /// The pid that a script writes to this file, once it has.
    pub async fn pid(&self, file: &str) -> u32 {
        let read = || fs::read_to_string(self.path(file)).ok()?.strip_suffix('\n')?.parse().ok();
        until(|| read().is_some()).await;
        read().unwrap()
    }

    pub fn records(&self) -> Vec<PathBuf> {
        list(&self.top.join("state/processes")).iter().flat_map(|tree| list(tree)).collect()
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(
            [self.records(), list(&self.top.join("state/tmp"))].concat(),
            [""; 0].map(PathBuf::from)
        );
    }

    pub async fn open(&self, scope: Caller) -> Agent {
        Agent(self.tools.open(scope).await.unwrap())
    }

    pub async fn agent(&self) -> Agent {
        self.open(scope("root")).await
    }
}

pub struct Agent(pub Box<dyn Workbench>);

impl Agent {
    pub async fn call(&self, turn: u64, tool: &str, arguments: Value) -> Result<String, String> {
        self.0
            .call(Invocation { tool, arguments, turn, paths: Default::default() })
            .await
            .map_err(|error| error.to_string())
    }

    pub async fn ok(&self, tool: &str, arguments: Value) -> String {
        self.call(1, tool, arguments).await.unwrap()
    }

    pub async fn shell(&self, command: &str) -> Result<String, String> {
        self.call(1, "shell", json!({"command": command})).await
    }

    pub async fn write(&self, turn: u64, path: &str, content: &str) {
        self.call(turn, "write_file", json!({"path": path, "content": content})).await.unwrap();
    }

    pub async fn fails(&self, tool: &str, arguments: Value, with: &str) {
        has(&self.call(1, tool, arguments).await.unwrap_err(), with);
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

pub fn isolated(session: &str) -> Caller {
    Caller { worktree: Some(session.parse().unwrap()), ..scope(session) }
}

pub fn list(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "the condition never held");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Whether the process exists and is not a zombie.
pub fn alive(pid: u32) -> bool {
    let output = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    output.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// A script that ignores SIGTERM, writes its pid to `file` and stays.
pub fn stubborn(file: &str) -> String {
    format!("sh -c 'trap \"\" TERM; echo $$ > {file}; exec sleep 600'")
}

pub fn shell_launch(script: &str, sandboxed: bool) -> Launch {
    Launch {
        argv: ["sh", "-c", script].map(str::to_owned).to_vec(),
        stdin: None,
        env: Vec::new(),
        configured: Default::default(),
        sandboxed,
        timeout: None,
    }
}

/// Runs the named test again in a process of its own, unless this is that process.
pub fn is_alone(test: &str) -> bool {
    if std::env::var_os("HOMING_TEST_ALONE").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let ran = command.args(["--exact", test]).env("HOMING_TEST_ALONE", "1").output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}");
    false
}

/// Says that a test cannot run here, which in CI is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    say_skipped(reason);
}

/// Says that a test cannot run here, for a reason that may hold in CI too.
pub fn say_skipped(reason: &str) {
    // Not `eprintln!`, which the test harness would swallow.
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("SKIPPED: {reason}\n").as_bytes(),
    );
}
