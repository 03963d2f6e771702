//! `homing store`, and backups.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use homing_testkit::{MockModel, Reply};
use serde_json::{Value, json};

use crate::support::{Machine, Ran};

/// A user whose store, in the folder `store`, has the finished tree `done`.
struct Keeper {
    machine: Machine,
    _mock: MockModel,
}

impl Keeper {
    fn new() -> Self {
        let mock = MockModel::start(|_| Reply::text("Done."));
        let keeper = Self { machine: Machine::with_model(&mock, ""), _mock: mock };
        keeper.finish("done");
        keeper
    }

    fn homing(&self, line: &str) -> Ran {
        self.homing_on("store", line)
    }

    fn homing_on(&self, store: &str, line: &str) -> Ran {
        let (store, args) = (self.machine.path(store), line.split(' ').collect::<Vec<_>>());
        self.machine.homing_with(&[("HOMING_STORE", store.to_str().unwrap())], &args)
    }

    fn finish(&self, id: &str) {
        self.homing(&format!("run work --id {id}")).exits(0);
    }

    /// Makes a tree that has finished once, and has a follow-up that nothing is running.
    fn leave_unfinished(&self, id: &str) {
        self.finish(id);
        self.homing(&format!("send {id} more")).exits(0);
    }

    fn journal(&self, id: &str) -> PathBuf {
        self.machine.path(&format!("store/trees/{id}.jsonl"))
    }

    /// Adds an intact commit of these events.
    fn append(&self, id: &str, events: &[Value]) {
        let journal = fs::read_to_string(self.journal(id)).unwrap();
        let number = journal.matches("{\"homing\":").count() + 1;
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        let head =
            format!(r#"{lines}{{"homing":1,"commit":{number},"at":1,"bytes":{}"#, lines.len());
        let crc = crc32fast::hash(head.as_bytes());
        fs::write(self.journal(id), format!("{journal}{head},\"crc\":\"{crc:08x}\"}}\n")).unwrap();
    }

    /// Zeroes some bytes of the second commit, and returns the journal.
    fn damage(&self, id: &str) -> Vec<u8> {
        let text = fs::read_to_string(self.journal(id)).unwrap();
        let (at, mut bytes) = (text.find("\"crc\"").unwrap() + 20, text.into_bytes());
        bytes[at..at + 4].fill(0);
        fs::write(self.journal(id), &bytes).unwrap();
        bytes
    }

    fn problem(&self, id: &str) -> Value {
        let report = self.homing(&format!("store verify {id} --json")).exits(1).json();
        assert_eq!(report["ok"], false);
        report["trees"][0]["problems"][0]["kind"].clone()
    }
}

#[test]
fn a_sound_store_verifies_and_needs_no_repair() {
    let keeper = Keeper::new();
    keeper.leave_unfinished("open");
    let before = keeper.machine.files("store");
    let report = keeper.homing("store verify --json").exits(0).json();
    let statuses: Vec<_> =
        report["trees"].as_array().unwrap().iter().map(|t| &t["status"]).collect();
    assert_eq!(statuses, ["completed", "queued"]);
    keeper.homing("store verify done").exits(0).says("Checked 1 tree and").says("0 problems");
    keeper.homing("store repair").exits(0).says("Repaired 0 trees");
    keeper.homing("store verify nope").exits(2).says("no tree `nope`");
    assert_eq!(keeper.machine.files("store"), before);
}

#[test]
fn upkeep_of_a_missing_store_makes_nothing() {
    let machine = Machine::new();
    for args in [&["verify"][..], &["repair"], &["gc", "--older-than", "0s"]] {
        machine.homing(&[&["store", "--store", "missing"], args].concat()).exits(0).says("0 trees");
    }
    assert!(!machine.path("work/missing").exists());
    machine.homing(&["store", "gc"]).exits(2).says("--older-than");
    machine.homing(&["store", "gc", "--older-than", "30"]).exits(2).says("unit");
}

#[test]
fn a_repair_keeps_the_original_and_accounts_for_every_byte() {
    let keeper = Keeper::new();
    keeper.leave_unfinished("hurt");
    let damaged = keeper.damage("hurt");
    keeper.homing("store verify").exits(1).says("hurt.jsonl is damaged at byte").omits("done:");
    keeper.homing("store gc --older-than 0s --dry-run").exits(1).says("hurt: kept");

    let repaired = keeper.homing("store repair --json").exits(0).json()["repaired"][0].clone();
    assert_eq!(fs::read(repaired["original"].as_str().unwrap()).unwrap(), damaged);
    let dropped = repaired["dropped"].as_array().unwrap();
    assert_eq!((&repaired["kept_commits"], &dropped[0]["commits"]), (&json!(1), &json!([2, 2])));
    let lost: u64 = dropped.iter().map(|stretch| stretch["bytes"].as_u64().unwrap()).sum();
    assert_eq!(fs::metadata(keeper.journal("hurt")).unwrap().len() + lost, damaged.len() as u64);

    keeper.homing("resume hurt").exits(0).says("Done.");
    keeper.homing("store verify").exits(0);
}

#[test]
fn an_intact_event_that_does_not_fit_is_cut_off() {
    let keeper = Keeper::new();
    keeper.append("done", &[json!({"reserved": {"session": 0}})]);
    assert_eq!(keeper.problem("done"), "damaged");
    keeper.homing("store repair").exits(0).says("could not save").says("intact commit");
    keeper.homing("store verify").exits(0);
}

#[test]
fn a_broken_promise_or_a_later_releases_event_is_reported_and_never_cut() {
    let keeper = Keeper::new();
    keeper.finish("later");
    keeper.append("later", &[json!({"invented": {"session": 0}})]);
    let mail = json!({"delivered": {"session": 0, "seq": 2, "content": {"user": "hello"}}});
    keeper.append("done", &[json!({"assigned": {"session": 0}}), mail]);
    let before = keeper.machine.files("store");
    assert_eq!([keeper.problem("done"), keeper.problem("later")], ["promise", "newer"]);
    keeper.homing("store verify").exits(1).says("breaks \"never asleep on mail\"");
    keeper.homing("store repair").exits(1).says("later: not repaired").says("upgrade Homing");
    assert_eq!(keeper.machine.files("store"), before);
}

#[test]
fn a_tree_or_mail_of_a_later_format_is_called_newer_and_left_alone() {
    let keeper = Keeper::new();
    keeper.finish("mailed");
    let later = |line: &str| format!("{line}\n{{\"homing\":3,\"anything\":true}}\n");
    let journal = fs::read_to_string(keeper.journal("done")).unwrap();
    fs::write(keeper.journal("done"), journal + &later(r#"{"format":3}"#)).unwrap();
    keeper.machine.write("store/mail/mailed/1", later(r#"{"format":3,"op":"invented"}"#));
    let before = keeper.machine.files("store");

    assert_eq!([keeper.problem("done"), keeper.problem("mailed")], ["newer", "newer"]);
    keeper.homing("ls").exits(0).says("upgrade Homing").omits("damaged");
    keeper.homing("ls --json").exits(0).says("\"newer\"").omits("damaged");
    for line in ["store repair", "store gc --older-than 0s", "send done more", "send mailed more"] {
        keeper.homing(line).exits(1).says("upgrade Homing").omits("damaged");
    }
    assert_eq!(keeper.machine.files("store"), before);
}

#[test]
fn a_command_whose_store_is_deleted_stops_and_says_why() {
    let machine = Machine::new();
    let store = machine.path("store");
    let script = format!("echo {{}} >> ran; rm -r '{}'", store.display());
    let store = store.to_str().unwrap();
    let args = ["--store", store, "each", "--jobs", "1", "--", "sh", "-c", &script];
    machine.homing_reading("a\nb\nc\n", &args).exits(1).says("was deleted or moved while in use");
    assert_eq!(machine.text("work/ran"), "a\n");
}

#[test]
fn an_unfinished_tree_whose_mark_is_lost_gets_it_back() {
    let keeper = Keeper::new();
    keeper.leave_unfinished("open");
    fs::remove_dir_all(keeper.machine.path("store/active")).unwrap();
    assert_eq!(keeper.problem("open"), "unmarked");
    keeper.homing("store repair").exits(0).says("nothing was lost");
    keeper.homing("resume").exits(0).says("Done.");
}

#[test]
fn gc_deletes_old_finished_trees_and_never_unfinished_work() {
    let keeper = Keeper::new();
    keeper.leave_unfinished("open");
    keeper.finish("held");
    let owner = fs::File::open(keeper.journal("held")).unwrap();
    owner.lock().unwrap();
    let journal = fs::read_to_string(keeper.journal("done")).unwrap();
    let created: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
    let incarnation = created["created"]["incarnation"].as_str().unwrap();
    let checkpoint = format!("home/.local/state/homing/trees/{incarnation}/checkpoint");
    keeper
        .machine
        .write(&checkpoint, "")
        .write("store/aside/old", "")
        .write("store/mail/t.new.tmp", "");

    let before = keeper.machine.files("store");
    keeper.homing("store gc --older-than 1h").exits(0).says("Deleted 0 trees and 0 other files");
    keeper.homing("store gc --older-than 0s --dry-run").exits(0).says("done (finished");
    assert!(keeper.machine.files("store") == before && keeper.machine.path(&checkpoint).exists());

    let report = keeper.homing("store gc --older-than 0s --json").exits(0).json();
    assert_eq!((&report["trees"], &report["files"]), (&json!(["done"]), &json!(["aside/old"])));
    let mut expected = before;
    expected.retain(|path, _| !path.ends_with("done.jsonl") && !path.ends_with("old"));
    assert!(
        keeper.machine.files("store") == expected && !keeper.machine.path(&checkpoint).exists()
    );
}

#[test]
fn a_copy_made_with_cp_or_tar_is_a_working_backup() {
    let keeper = Keeper::new();
    keeper.leave_unfinished("open");
    let copy = "cp -r store copied && tar cf backup.tar store && rm -r store && tar xf backup.tar";
    let mut shell = Command::new("sh");
    assert!(
        shell.args(["-c", copy]).current_dir(keeper.machine.path("")).status().unwrap().success()
    );
    for store in ["copied", "store"] {
        keeper.homing_on(store, "store verify").exits(0).says("Checked 2 trees");
        keeper.homing_on(store, "resume").exits(0).says("Done.");
        keeper.homing_on(store, "send done again --wait").exits(0).says("Done.");
        let report = keeper.homing_on(store, "store verify --json").exits(0).json();
        assert!(report["trees"].as_array().unwrap().iter().all(|t| t["status"] == "completed"));
    }
}
