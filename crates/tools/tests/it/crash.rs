//! The owner is this test binary, run again and killed.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use futures_util::{StreamExt, stream};
use homing_agent::tool::{Invocation, Programs, Toolbox};
use homing_tools::{Error, Tools};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use crate::sessions::CONFIG;
use crate::support::{
    Agent, World, alive, isolated, list, options, scope, shell_launch, stubborn, until,
};

struct Owner(Child);

impl Owner {
    fn start(world: &World, job: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "--nocapture", "crash::owner"]).stdout(Stdio::null());
        Self(command.env("OWNER_TOP", &world.top).env("OWNER_JOB", job).spawn().unwrap())
    }

    fn assert_dies_in_a_large_write(mut self) {
        assert_eq!(self.0.wait().unwrap().signal(), Some(libc::SIGXFSZ));
    }

    /// Leaves it a zombie.
    async fn kill(&mut self) {
        self.0.kill().unwrap();
        let threads = PathBuf::from(format!("/proc/{}/task", self.0.id()));
        until(|| !alive(self.0.id()) && list(&threads).len() <= 1).await;
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn large_text() -> String {
    "line\n".repeat(100_000)
}

/// Has the kernel kill this process part of the way through writing [`large_text`].
fn die_in_a_large_write() {
    for (resource, limit) in [(Resource::Core, 0), (Resource::Fsize, 100_000)] {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) }).unwrap();
    }
}

#[tokio::test]
#[ignore = "the process that other tests kill"]
async fn owner() {
    let (Some(top), Ok(job)) = (env::var_os("OWNER_TOP"), env::var("OWNER_JOB")) else { return };
    let top = PathBuf::from(top);
    #[allow(unused_mut)]
    let mut options = options(&top, CONFIG);
    #[cfg(feature = "mcp")]
    if let Ok(text) = fs::read_to_string(top.join("work/.mcp.json")) {
        options.mcp = homing_tools::McpConfig::parse(&text).unwrap();
    }
    let tools = Tools::new(options).unwrap();
    tools.recover().await;
    let open = async |scope| Agent(tools.open(scope).await.unwrap());
    match &*job {
        "session" => {
            let (caller, closer) = (open(scope("root")).await, open(scope("root.a")).await);
            tokio::join!(caller.ok("plain", json!({})), async {
                closer.ok("json", json!({})).await;
                tools.close(&scope("root.a")).await
            });
        }
        "closing" => {
            let agent = open(scope("root")).await;
            let _ = tokio::join!(agent.call(1, "plain", json!({})), async {
                until(|| top.join("work/close").exists()).await;
                tools.close(&scope("root")).await
            });
        }
        "rewind" => drop(tools.rewind("one", &scope("root").session, 0).await.unwrap()),
        "gated" => {
            let root = scope("root");
            let _direct = tools.prepare(&root, shell_launch("touch ran", false)).await.unwrap();
            let _sandboxed = tools.prepare(&root, shell_launch("touch ran", true)).await.unwrap();
            fs::write(top.join("work/gated"), "").unwrap();
            std::future::pending().await
        }
        "unsandboxed" => {
            let daemon = format!("setsid -f {}; exec {}", stubborn("daemon"), stubborn("leader"));
            let program = tools.prepare(&scope("root"), shell_launch(&daemon, false)).await;
            program.unwrap().start().await;
        }
        "open a worktree" => {
            let _agent = open(isolated("root.a")).await;
            std::future::pending().await
        }
        "die writing" | "die writing in a worktree" => {
            let caller = if job == "die writing" { scope("root") } else { isolated("root.a") };
            let agent = open(caller).await;
            let arguments = json!({"path": "large", "content": large_text()});
            let call =
                Invocation { tool: "write_file", arguments, turn: 1, paths: Default::default() };
            let call = agent.0.prepare(call).await.unwrap();
            die_in_a_large_write();
            call.start().await.unwrap();
        }
        "die rewinding" => {
            die_in_a_large_write();
            tools.rewind("one", &scope("root").session, 0).await.unwrap();
        }
        "worktrees" => fill_worktrees(&tools, &top).await,
        command => {
            let agent = open(scope("root")).await;
            let _ = tokio::join!(tools.tools(), agent.shell(command));
        }
    }
}

#[tokio::test]
async fn the_next_start_sweeps_start_call_and_stop_with_or_without_a_leader() {
    let world = World::new("");
    world.write("start.sh", "echo $$ >> starts; echo ready; exec sleep 600");
    world.write(
        "call.sh",
        format!("echo $$ > leader; {} & until [ -e go ]; do sleep 0.01; done", stubborn("call")),
    );
    world.write("stop.sh", stubborn("stop"));
    let mut owner = Owner::start(&world, "session");
    let mut pids = vec![world.pid("call").await, world.pid("stop").await];
    pids.extend(world.read("starts").lines().map(|pid| pid.parse::<u32>().unwrap()));
    world.tools.recover().await;
    owner.kill().await;
    world.write("go", "");
    let leader = world.pid("leader").await;
    until(|| !alive(leader)).await;
    assert_eq!(pids.iter().filter(|pid| alive(**pid)).count(), 4);

    let unreadable = world.top.join("state/processes/one/0.json");
    fs::write(&unreadable, "{").unwrap();
    world.tools.recover().await;
    assert!(!pids.into_iter().any(alive));
    assert_eq!(world.records(), [unreadable]);
    assert!(list(&world.top.join("state/tmp")).is_empty());
    world.tools.sweep("one", false).await;
    world.assert_nothing_left();
}

#[tokio::test]
async fn programs_at_their_gates_are_on_record_and_never_run_if_their_owner_dies() {
    let world = World::new("");
    let mut owner = Owner::start(&world, "gated");
    until(|| world.path("gated").exists()).await;
    let leader = |path: &PathBuf| {
        let record: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        record["process"]["leader"]["pid"].as_u64().map(|pid| pid as u32)
    };
    let gates: Vec<_> = world.records().iter().filter_map(leader).collect();
    assert_eq!(gates.iter().filter(|pid| alive(**pid)).count(), 2);
    owner.kill().await;
    until(|| !gates.iter().any(|pid| alive(*pid))).await;
    assert!(!world.path("ran").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_next_start_sweeps_a_program_outside_the_sandbox_and_its_daemon() {
    let world = World::new("");
    let mut owner = Owner::start(&world, "unsandboxed");
    let pids = [world.pid("leader").await, world.pid("daemon").await];
    owner.kill().await;
    assert_eq!(pids.map(alive), [true, true]);
    world.tools.recover().await;
    assert_eq!(pids.map(alive), [false, false]);
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_crash_after_a_record_could_not_be_struck_is_still_swept() {
    let world = World::new("");
    world.write("start.sh", "echo $$ > start; echo ready; exec sleep 600");
    world.write("call.sh", format!("exec {}", stubborn("call")));
    world.write("stop.sh", stubborn("stop"));
    let mut owner = Owner::start(&world, "closing");
    let (start, call) = (world.pid("start").await, world.pid("call").await);
    let leader = format!(r#""leader":{{"pid":{call},"#);
    let is_the_calls = |path: &PathBuf| fs::read_to_string(path).unwrap().contains(&leader);
    let record = world.records().into_iter().find(is_the_calls).unwrap();
    // A folder in its place cannot be unlinked, even by root.
    fs::rename(&record, world.path("record")).unwrap();
    fs::create_dir(&record).unwrap();
    world.write("close", "");
    let stop = world.pid("stop").await;
    owner.kill().await;
    assert_eq!([start, call, stop].map(alive), [true, false, true]);

    fs::remove_dir(&record).unwrap();
    fs::rename(world.path("record"), &record).unwrap();
    world.tools.recover().await;
    assert!(!alive(start) && !alive(stop));
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_pid_with_another_start_time_or_boot_is_never_signalled() {
    let world = World::new("");
    let mut owner = Owner::start(&world, "echo $$ > pid; exec sleep 600");
    let pid = world.pid("pid").await;
    owner.kill().await;
    let read =
        |path: PathBuf| (serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap(), path);
    let (record, path) =
        world.records().into_iter().map(read).find(|it| it.0["process"].is_object()).unwrap();
    let earlier = record["process"]["leader"]["start"].as_u64().unwrap() - 1;
    for (key, value) in [("start", json!(earlier)), ("boot", json!("another"))] {
        let mut stale = record.clone();
        stale["process"]["leader"][key] = value;
        fs::write(&path, stale.to_string()).unwrap();
        world.tools.recover().await;
        assert!(alive(pid) && !path.exists());
    }
    fs::write(&path, record.to_string()).unwrap();
    world.tools.sweep("one", false).await;
    assert!(!alive(pid));
}

#[tokio::test]
async fn five_kills_leave_no_shell_or_server_behind() {
    let world = World::new("");
    let server = json!({"command": "sh", "args": ["-c", "echo $$ > server; exec sleep 600"]});
    world.write(".mcp.json", json!({"mcpServers": {"stuck": server}}).to_string());
    let files: &[_] = if cfg!(feature = "mcp") { &["shell", "server"] } else { &["shell"] };
    let mut pids = Vec::new();
    for _ in 0..5 {
        let mut owner = Owner::start(&world, "echo $$ > shell; exec sleep 600");
        for file in files {
            pids.push(world.pid(file).await);
            fs::remove_file(world.path(file)).unwrap();
        }
        owner.kill().await;
    }
    world.tools.recover().await;
    assert!(!pids.into_iter().any(alive));
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_writer_in_another_process_holds_off_a_rewind_until_it_dies() {
    let world = World::new("");
    let mut owner = Owner::start(&world, "echo $$ > pid; exec sleep 600");
    world.pid("pid").await;
    let root = scope("root").session;
    assert!(matches!(world.tools.rewind("one", &root, 0).await, Err(Error::Busy)));
    owner.kill().await;
    assert_eq!(world.tools.rewind("one", &root, 0).await.unwrap().unrecorded, ["root used shell"]);
    world.tools.recover().await;
}

#[tokio::test]
async fn a_rewind_that_is_killed_is_finished_by_the_next_start() {
    let world = World::new("");
    let files: Vec<_> = (0..100).map(|n| format!("{n:03}")).collect();
    let agent = world.agent().await;
    for file in &files {
        world.write(file, "old");
        agent.write(1, file, "new").await;
    }
    drop(agent);
    let mut owner = Owner::start(&world, "rewind");
    until(|| world.read("000") == "old").await;
    owner.kill().await;
    world.tools.recover().await;
    assert!(files.iter().all(|file| world.read(file) == "old"));
    assert_eq!(world.tools.diff("one", &scope("root").session).await.unwrap().patch, "");
}

#[tokio::test]
async fn the_next_writer_finishes_a_half_done_rewind_and_spares_a_later_change() {
    let world = World::new("");
    for file in ["a", "b", "c"] {
        world.write(file, "old");
        world.agent().await.write(1, file, "new").await;
    }
    // Holding this lock stops the owner just after it has made its plan durable.
    let folder = list(&world.top.join("state/workspaces")).remove(0);
    let gate = fs::File::create(folder.join("rewind.lock")).unwrap();
    gate.lock().unwrap();
    let mut owner = Owner::start(&world, "rewind");
    until(|| folder.join("rewind.json").exists()).await;
    owner.kill().await;
    gate.unlock().unwrap();
    world.write("a", "old");
    world.write("c", "person");
    world.tools.register_writer().await.unwrap();
    assert_eq!(["a", "b", "c"].map(|file| world.read(file)), ["old", "old", "person"]);
}

#[tokio::test]
async fn a_write_that_is_killed_leaves_nothing_in_the_workspace() {
    let world = World::new("");
    Owner::start(&world, "die writing").assert_dies_in_a_large_write();
    assert_eq!(list(&world.path("")).len(), 1, "the part that was written");
    world.tools.recover().await;
    assert_eq!(list(&world.path("")), [""; 0].map(PathBuf::from));
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_write_that_is_killed_puts_nothing_on_the_branch() {
    let world = World::new("");
    world.commit();
    Owner::start(&world, "die writing in a worktree").assert_dies_in_a_large_write();
    let closed = world.tools.close(&isolated("root.a")).await;
    assert_eq!(closed.details["diffstat"], "no changes");
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_rewind_that_is_killed_in_a_write_leaves_only_the_old_file() {
    let world = World::new("");
    world.write("large", large_text() + "old");
    let edit = json!({"path": "large", "old": "old", "new": "new"});
    world.agent().await.ok("edit_file", edit).await;
    Owner::start(&world, "die rewinding").assert_dies_in_a_large_write();
    world.tools.recover().await;
    assert_eq!(list(&world.path("")), [world.path("large")]);
    assert!(world.read("large") == large_text() + "old");
}

/// `ITEMS=200` gives the full size.
fn items() -> usize {
    env::var("ITEMS").map_or(32, |items| items.parse().unwrap())
}

async fn fill_worktrees(tools: &Tools, top: &std::path::Path) {
    let item = async |n: usize| {
        let (scope, done) = (isolated(&format!("root.{n}")), top.join(format!("done/{n}")));
        if !done.exists() {
            Agent(tools.open(scope.clone()).await.unwrap())
                .shell(&format!("echo {n} > item"))
                .await
                .unwrap();
            let closed = tools.close(&scope).await;
            assert_eq!((closed.failure, closed.details.len()), (None, 4), "{:?}", closed.details);
            fs::write(done, "").unwrap();
        }
    };
    stream::iter(0..items()).for_each_concurrent(16, item).await;
}

#[tokio::test]
async fn sixteen_worktrees_at_a_time_survive_kills() {
    let world = World::new("");
    world.write("base", "");
    world.commit();
    let done = world.top.join("done");
    fs::create_dir(&done).unwrap();
    for quarter in 1..=4 {
        let mut owner = Owner::start(&world, "worktrees");
        until(|| {
            assert!(owner.0.try_wait().unwrap().is_none_or(|status| status.success()));
            list(&done).len() >= items() * quarter / 4
        })
        .await;
    }
    world.tools.sweep("one", false).await;
    world.assert_nothing_left();
    let branches = world.git("for-each-ref --format=%(refname:short) refs/heads/homing");
    assert_eq!(branches.lines().count(), items());
    for branch in branches.lines() {
        let n = branch.trim_start_matches("homing/root.").split('-').next().unwrap();
        assert_eq!(world.git(&format!("diff --name-only HEAD {branch}")), "item\n");
        assert_eq!(world.git(&format!("show {branch}:item")).trim(), n);
    }
    assert_eq!(world.git("worktree list").lines().count(), 1);
    assert_eq!(list(&world.top.join("state/worktrees/one")), [""; 0].map(PathBuf::from));
}

#[tokio::test]
async fn a_kill_as_a_worktree_becomes_ready_leaves_nothing_once_it_is_closed() {
    let world = World::new("");
    world.commit();
    let worktrees = world.top.join("state/worktrees/one");
    let mut owner = Owner::start(&world, "open a worktree");
    // The first file there is the one that marks it ready. Any sleep would miss its sync.
    while !list(&worktrees).iter().any(|path| path.is_file()) {
        assert_eq!(owner.0.try_wait().unwrap(), None);
    }
    owner.kill().await;
    world.tools.recover().await;
    assert_eq!(world.tools.close(&isolated("root.a")).await.failure, None);
    assert_eq!(list(&worktrees), [""; 0].map(PathBuf::from));
}
