//! Claude Code, Codex and opencode themselves, against the mock model. See docs/reference/acp.md.

mod agent;
mod headless;
mod schema;
mod trees;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use homing_testkit::{MockModel, Reply, Request};
use serde_json::Value;

/// Names the folder in which npm has installed them.
const FOLDER: &str = "HOMING_TEST_AGENTS";
/// Set in the copy of a test that runs in the namespace.
const IS_ISOLATED: &str = "HOMING_TEST_IS_ISOLATED";

const VERSIONS: [(&str, &str); 3] = [
    ("@agentclientprotocol/claude-agent-acp", "0.101.0"),
    ("@agentclientprotocol/codex-acp", "2.13.0"),
    ("opencode-ai", "1.19.5"),
];

fn installed(path: &str) -> PathBuf {
    let folder = env::var(FOLDER).expect("set HOMING_TEST_AGENTS");
    fs::canonicalize(folder).unwrap().join("node_modules").join(path)
}

fn installed_json(path: &str) -> Value {
    fs::read_to_string(installed(path)).unwrap().parse().unwrap()
}

/// Runs a copy of this test in a network namespace that has only loopback, with a cleared
/// environment, so that no agent can find a login or reach a provider. False within that copy.
fn ran_isolated() -> bool {
    if env::var_os(IS_ISOLATED).is_some() {
        let devices = fs::read_to_string("/proc/net/dev").unwrap();
        let names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
        assert_eq!(names.collect::<Vec<_>>(), ["lo"]);
        return false;
    }
    for (package, version) in VERSIONS {
        assert_eq!(installed_json(&format!("{package}/package.json"))["version"], version);
    }
    let mut copy = Command::new("unshare");
    copy.args(["--net", "--map-root-user", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
    copy.arg(env::current_exe().unwrap());
    copy.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    copy.env_clear().env(IS_ISOLATED, "1").env(FOLDER, installed(".."));
    // The agents need its Node.
    copy.env("PATH", env::var("PATH").unwrap() + ":/usr/sbin:/sbin");
    let ran = copy.output().unwrap();
    let said = String::from_utf8_lossy(&ran.stdout) + String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success() && said.contains("1 passed"), "{said}");
    true
}

/// Keeps side calls, as for a title, from the script.
fn scripted(script: impl Fn(&Request) -> Reply + Send + 'static) -> impl Fn(&Request) -> Reply {
    move |request| if request.tools.is_empty() { Reply::text("A title") } else { script(request) }
}

fn model(script: impl Fn(&Request) -> Reply + Send + 'static) -> MockModel {
    MockModel::start(scripted(script)).lenient()
}
