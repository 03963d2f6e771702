//! What a call reads, counted by the kernel. Each test runs in a process of its own.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use homing_tools::Program;
use serde_json::json;

use crate::support::{World, is_alone, say_skipped, scope, until};

/// A count from `/proc/self/io`: `syscr` for reads, or `rchar` for their bytes.
fn count(name: &str) -> u64 {
    let counts = fs::read_to_string("/proc/self/io").unwrap();
    let line = counts.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.trim_start_matches([':', ' ']).parse().unwrap()
}

fn has_counts() -> bool {
    let files = ["/proc/self/io", "/proc/sys/kernel/ns_last_pid"];
    let has_counts = files.iter().all(|file| fs::exists(file).unwrap());
    if !has_counts {
        say_skipped("this kernel does not count reads, or does not tell the latest pid");
    }
    has_counts
}

struct Bystanders(Vec<Child>);

impl Drop for Bystanders {
    fn drop(&mut self) {
        for child in &mut self.0 {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}

#[tokio::test]
async fn a_program_that_leaves_nothing_reads_no_older_process() {
    const BYSTANDERS: u64 = 300;
    if !has_counts() || !is_alone("costs::a_program_that_leaves_nothing_reads_no_older_process") {
        return;
    }
    let sleep = |_| Command::new("sleep").arg("600").stdout(Stdio::null()).spawn().unwrap();
    let _bystanders = Bystanders((0..BYSTANDERS).map(sleep).collect());
    let world = World::new("");
    let mut reads = Vec::new();
    for _ in 0..21 {
        let mut program = Program::new(["true"]);
        program.sandboxed = false;
        let before = count("syscr");
        assert!(world.tools.run(&scope("root"), program).await.unwrap().success());
        reads.push(count("syscr") - before);
    }
    // The median, since the pids may come round, or other tests may start many processes at once.
    reads.sort_unstable();
    assert!(reads[10] < BYSTANDERS, "{reads:?}");
}

#[tokio::test]
async fn a_cancelled_search_or_read_stops_in_the_middle_of_a_line() {
    const SIZE: u64 = 1 << 30;
    if !has_counts() || !is_alone("costs::a_cancelled_search_or_read_stops_in_the_middle_of_a_line")
    {
        return;
    }
    let world = World::new("");
    world.write("huge", "text ".repeat(4000));
    File::options().append(true).open(world.path("huge")).unwrap().set_len(SIZE).unwrap();
    let is_open = || {
        let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        open.any(|entry| fs::read_link(entry.path()).is_ok_and(|it| it == world.path("huge")))
    };
    let agent = world.agent().await;
    for (tool, arguments) in
        [("grep", json!({"pattern": "needle"})), ("read_file", json!({"path": "huge"}))]
    {
        let before = count("rchar");
        tokio::select! {
            result = agent.call(1, tool, arguments) => panic!("{result:?}"),
            () = until(|| count("rchar") - before > 64 << 20) => {}
        }
        let when_cancelled = count("rchar");
        until(|| !is_open()).await;
        assert!(count("rchar") - when_cancelled < 32 << 20, "{tool} went on");
    }
}
