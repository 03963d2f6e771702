//! The stores in `tests/format-1` and `tests/format-2`, which every release must open and resume.

mod script;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use homing_domain as stored;
use homing_runtime::*;
use homing_storage::FileStore;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

fn checked_in(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}"))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy(format: u32) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in files(&checked_in(format)) {
        let to = copy.path().join(file.strip_prefix(checked_in(format)).unwrap());
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(file, to).unwrap();
    }
    copy
}

/// The whole lines of the files in a folder of every store, closing lines aside.
fn lines(folder: &str) -> Vec<String> {
    let formats = stored::FIRST_FORMAT..=stored::LATEST_FORMAT;
    let paths = formats.flat_map(|format| files(&checked_in(format).join(folder)));
    let texts = paths.map(|path| fs::read_to_string(path).unwrap());
    let text: String = texts.map(|text| text[..=text.rfind('\n').unwrap()].to_owned()).collect();
    text.lines().filter(|line| !line.starts_with("{\"homing\":")).map(Into::into).collect()
}

/// An enum's stored names, which serde lists when it is given one that it does not know.
fn kinds<T: DeserializeOwned>() -> BTreeSet<String> {
    let error = serde_json::from_str::<T>("\"?\"").err().unwrap().to_string();
    error.split('`').skip(3).step_by(2).map(Into::into).collect()
}

/// Fails unless every kind of `T` is found at one of these JSON pointers.
#[track_caller]
fn covers<T: DeserializeOwned>(folder: &str, pointers: &[&str]) {
    let mut missing = kinds::<T>();
    assert!(missing.len() > 1);
    for line in lines(folder) {
        let line: Value = serde_json::from_str(&line).unwrap();
        for value in pointers.iter().filter_map(|pointer| line.pointer(pointer)) {
            let tag = value.as_object().and_then(|object| object.keys().next());
            missing.remove(tag.map(String::as_str).or(value.as_str()).unwrap());
        }
    }
    assert!(
        missing.is_empty(),
        "add {missing:?} to the store; docs/internals/reliability.md says how"
    );
}

#[test]
fn every_kind_of_event_and_command_is_in_the_store() {
    covers::<stored::Event>("trees", &[""]);
    covers::<stored::Content>("trees", &["/delivered/content"]);
    covers::<stored::RunEnd>("trees", &["/run_ended/end"]);
    covers::<stored::Stored>("trees", &["/answered/text"]);
    covers::<stored::Pause>("trees", &["/paused/pause"]);
    covers::<Verdict>("trees", &["/answered/verdict"]);
    covers::<Review>("trees", &["/reviewed/review"]);
    covers::<Until>("trees", &["/wait_armed/until"]);
    covers::<RequestKind>("trees", &["/requested/kind"]);
    covers::<stored::Op>("mail", &["/op"]);
    covers::<Decision>("mail", &["/op/decide/decision"]);
}

#[test]
fn every_kind_of_event_is_documented() {
    let page =
        fs::read_to_string(checked_in(1).join("../../../../docs/internals/format.md")).unwrap();
    for kind in kinds::<stored::Event>().into_iter().chain(kinds::<stored::Op>()) {
        assert!(
            page.contains(&format!("| `{kind}` |")),
            "docs/internals/format.md has no row for `{kind}`"
        );
    }
}

#[test]
fn no_stored_field_is_dropped_or_changed_by_reading_it() {
    for line in lines("trees") {
        let event: stored::Event = serde_json::from_str(&line).unwrap();
        assert_eq!(serde_json::to_string(&event).unwrap(), line);
    }
    for line in lines("mail") {
        let command: stored::Command = serde_json::from_str(&line).unwrap();
        assert_eq!(command.to_mail().unwrap(), line.as_bytes());
    }
}

#[tokio::test]
async fn the_store_verifies_and_its_trees_resume() {
    let folder = copy(1);
    let store = FileStore::open(&folder).await.unwrap();
    assert_eq!(problems(&store).await, [""; 0]);
    let builder = Homing::builder(Fanout).start_time(script::START.after(script::HOUR));
    let homing = builder.open(store.clone()).await.unwrap();
    homing.idle().await;
    let snapshot = async |id| homing.observer().snapshot(id).await.unwrap();

    let mut finished = snapshot("finished").await;
    let outcome = finished.outcome("finished").await.unwrap().unwrap();
    assert_eq!(
        (outcome.output.unwrap(), outcome.review),
        (script::REPORT.into(), Some(Review::Approved))
    );
    assert_eq!((finished.usage().cost_usd(), finished.delivered()), (Some(0.25), Some(true)));

    let root = homing.session("finished").unwrap();
    assert_eq!(root.with_key("again").send("Once more.").await.unwrap().seq, Some(2));
    assert!(!homing.start("finished", script::TASK).await.unwrap().is_new());

    let waiting = snapshot("waiting").await;
    let ended = waiting.sessions().filter(|session| session.status != Status::Completed);
    let ended: Vec<_> = ended.map(|session| (session.id.to_string(), session.status)).collect();
    assert_eq!(ended, [("waiting.unwanted".to_owned(), Status::Cancelled)]);

    let mut interrupted = snapshot("interrupted").await;
    assert!(interrupted.sessions().all(|session| session.status == Status::Completed));
    let transcript = interrupted.transcript("interrupted.busy", 0..9).await.unwrap();
    let lost = |entry: &Entry| matches!(entry, Entry::Envelope(e) if e.call() == Some("begun"));
    assert!(
        lost(&transcript[2]) && transcript[3] == Entry::Item("result".into()),
        "{transcript:?}"
    );

    homing.shutdown().await;
    assert_eq!(homing.observer().unfinished().await.unwrap(), []);
    assert_eq!(problems(&store).await, [""; 0]);
}

#[tokio::test]
async fn a_tree_of_format_2_takes_its_mail_and_resumes() {
    let folder = copy(2);
    let store = FileStore::open(&folder).await.unwrap();
    assert_eq!(problems(&store).await, [""; 0]);
    let homing = Homing::builder(Fanout).adopt(false).open(store.clone()).await.unwrap();
    let root = homing.session("capped").unwrap();
    let paused = root.snapshot().await.unwrap();
    let limits = TreeLimits::new().with_max_tokens(10).with_max_cost_usd(0.25);
    assert_eq!(paused.limits(), limits);
    assert_eq!(paused.spent_budget(), Some(Budget::Tokens));

    root.resume().await.unwrap();
    let resumed = root.snapshot().await.unwrap();
    assert_eq!(resumed.limits(), limits.with_max_tokens(1000).with_timeout(script::HOUR));
    assert_eq!(resumed.root().status, Status::Queued);
    homing.shutdown().await;
    assert_eq!(problems(&store).await, [""; 0]);
}

#[tokio::test]
async fn stored_timers_arrive_and_stored_claims_hold() {
    let folder = copy(2);
    let store = FileStore::open(&folder).await.unwrap();
    let builder = Homing::builder(Fanout).start_time(script::START.after(script::HOUR));
    let homing = builder.adopt(false).open(store.clone()).await.unwrap();
    let root = homing.session("timed").unwrap();
    let calls = root.snapshot().await.unwrap().session("timed.calling").unwrap().requests;
    assert_eq!(calls.iter().map(|call| call.id).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(root.outcome().await.unwrap().status, Status::Completed);

    let inbox = root.snapshot().await.unwrap().inbox("timed", 1..99).await.unwrap();
    let notes = inbox.envelopes.iter().filter(|it| it.envelope.kind() == EnvelopeKind::Timer);
    assert_eq!(notes.map(|it| it.envelope.text()).collect::<Vec<_>>(), ["At once.", "Later."]);
    homing.shutdown().await;
    assert_eq!(problems(&store).await, [""; 0]);
}

#[tokio::test]
#[ignore = "writes the trees that the checked-in store lacks"]
async fn refresh() {
    script::write_missing(checked_in(1).parent().unwrap()).await;
}
