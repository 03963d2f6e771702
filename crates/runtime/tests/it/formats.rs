//! Trees and mail that need a later format, and a store that goes away.

use std::path::Path;
use std::sync::Arc;

use homing_domain::{LATEST_FORMAT, TreeId};
use homing_storage::{Backend, Rest, Take};

use crate::harness::*;

const LATER_EVENTS: [&str; 2] = [r#"{"format":3}"#, r#"{"invented":{"session":0}}"#];
const LATER_MAIL: &str = r#"{"format":3,"id":"m","session":"p","op":{"invented":1}}"#;
const UNDECLARED_MAIL: &str = r#"{"id":"m","session":"p","op":{"invented":1}}"#;
const HELLO: &str = r#"{"id":"h","session":"p","op":{"send":"hello"}}"#;

fn tree(id: &str) -> TreeId {
    id.parse().unwrap()
}

/// A store in memory and one on files, which lasts as long as the first value.
async fn stores() -> (tempfile::TempDir, [Arc<dyn SessionStore>; 2]) {
    let (folder, on_files) = files().await;
    (folder, [Arc::new(MemoryStore::new()), Arc::new(on_files)])
}

/// The version on each closing line of a journal.
fn versions(folder: &Path, id: &str) -> String {
    let journal = std::fs::read_to_string(folder.join(format!("trees/{id}.jsonl"))).unwrap();
    journal.lines().filter_map(|line| line.strip_prefix(r#"{"homing":"#)?.chars().next()).collect()
}

/// Commits as a later release would, and leaves the tree with work to do.
async fn append_later_events(store: &dyn Backend, id: &str) {
    let Take::Owned(mut journal) = store.take(&tree(id), false).await.unwrap() else {
        panic!("`{id}` is not free");
    };
    while !journal.next().await.unwrap().unwrap().is_empty() {}
    journal.append(START, &LATER_EVENTS.map(Into::into)).await.unwrap();
    journal.release(Rest::Runnable).await.unwrap();
}

#[track_caller]
fn assert_needs_upgrade(error: Option<Error>) {
    let error = error.unwrap();
    assert!(error.needs_upgrade() && error.to_string().ends_with("upgrade Homing"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_commit_has_the_lowest_format_that_its_tree_needs() {
    let (folder, store) = files().await;
    let w = World::on(&store).await;
    let capped = TreeLimits::new().with_max_tokens(99);
    w.start("capped", named("capped").with_limits(capped)).await.unwrap();
    w.root("plain").await.turn(|step| step.require_format(1)).await;
    w.root("later").await.turn(|step| step).await;
    w.at("later").set_limits(capped).await.unwrap();
    w.root("item").await.turn(|step| step.require_format(2)).await;
    w.shutdown().await;
    // Each new owner learns the version from the journal.
    let w = World::on(&store).await;
    for id in ["capped", "plain", "later", "item"] {
        w.run(id).await.answer("done").await;
    }
    let all = ["capped", "plain", "later", "item"].map(|id| versions(folder.path(), id));
    assert_eq!(all, ["2222", "11111", "112222", "12222"]);
}

#[tokio::test(start_paused = true)]
async fn a_runner_cannot_ask_for_a_format_that_its_release_lacks() {
    let w = World::new().await;
    let mut p = w.root("p").await;
    let refused = p.commit(None, |step| step.require_format(LATEST_FORMAT + 1)).await.unwrap();
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(w.count("p", "format").await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_tree_of_a_later_format_is_not_run_changed_or_deleted() {
    let (_folder, stores) = stores().await;
    for (earlier, store) in stores.into_iter().enumerate() {
        let first = World::on(&store).await;
        first.root("p").await;
        first.shutdown().await;
        append_later_events(&*store.backend(), "p").await;

        let tap = Tap::new(&store);
        let w = World::on(&tap.store()).await;
        let p = w.at("p");
        assert_needs_upgrade(soon(p.outcome()).await.err());
        assert_needs_upgrade(p.snapshot().await.err());
        assert_needs_upgrade(p.send("hello").await.err());
        assert_needs_upgrade(w.delete("p", secs(0)).await.err());
        assert_needs_upgrade(upkeep::expire(&store, &tree("p"), START, false).await.err());
        let report = upkeep::verify_events(&store, &tree("p")).await.unwrap().unwrap();
        assert_eq!(report.problems.iter().map(|p| p.kind()).collect::<Vec<_>>(), ["newer"]);
        soon(w.idle()).await;
        w.assert_no_new_run().await;
        assert_eq!(tap.count(Point::Append), 0);
        assert_eq!(logs("upgrade Homing").len(), earlier + 1);
        w.root("other").await.answer("done").await;
    }
}

#[tokio::test(start_paused = true)]
async fn mail_for_a_later_release_is_kept_and_nothing_goes_ahead_of_it() {
    for later in [LATER_MAIL, UNDECLARED_MAIL] {
        let (_folder, stores) = stores().await;
        for store in stores {
            let tap = Tap::new(&store);
            let w = World::on(&tap.store()).await;
            let p = w.root("p").await;
            let poster = store.backend();
            for body in [later, HELLO] {
                assert!(poster.post(&tree("p"), body.into()).await.unwrap());
            }
            // Not `soon`: a paused clock does not wait for the thread that watches the files.
            w.idle().await;
            assert_needs_upgrade(w.at("p").resume().await.err());
            assert_needs_upgrade(soon(w.at("p").outcome()).await.err());
            soon(w.idle()).await;
            assert!(p.is_gone());
            w.assert_no_new_run().await;
            assert_eq!(tap.count(Point::RemoveMail), 0);
            assert_eq!(w.inbox("p").await.len(), 1);
            let events = w.events("p").await;
            let ended = events.iter().find(|event| event.kind == "run_ended").unwrap();
            assert_eq!(ended.data["end"], "suspended");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn bytes_that_are_no_command_block_nothing() {
    let store = MemoryStore::new();
    let w = World::on(&store).await;
    let mut p = w.root("p").await;
    for body in ["nonsense", HELLO] {
        store.backend().post(&tree("p"), body.into()).await.unwrap();
    }
    quiet().await;
    assert_eq!(p.safe_point().await, ["hello"]);
    assert!(!w.snapshot("p").await.has_mail().await.unwrap());
}

/// A runner that cannot read the scripted one's items, and whose agents need format 2.
struct Numbers;

#[async_trait::async_trait]
impl Runner for Numbers {
    type Item = u32;

    fn admit(&self, _: Envelope) -> u32 {
        0
    }

    async fn run(&self, run: &mut Run<u32>) -> Result<(), RunError> {
        run.step(1).answer("counted").commit().await?;
        Ok(())
    }

    fn define(&self, _: &Task, _: Option<&Agent>) -> Result<Agent, String> {
        Ok(Agent::new("counter").require_format(2))
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_cannot_be_decoded_pauses_its_session_for_a_runner_that_can() {
    let store = MemoryStore::new();
    let first = World::on(&store).await;
    first.root("p").await.turn(|step| step).await;
    first.shutdown().await;

    let other = Homing::builder(Numbers).open(store.clone()).await.unwrap();
    let p = other.session("p").unwrap();
    assert_eq!(soon(p.settled()).await.unwrap(), None);
    assert!(p.snapshot().await.unwrap().root().reason.unwrap().starts_with("a stored item"));
    other.shutdown().await;

    let w = World::on(&store).await;
    w.at("p").resume().await.unwrap();
    assert_eq!(w.run("p").await.history, ["task of p", "-"]);
}

#[tokio::test]
async fn a_definition_can_need_a_format() {
    let (folder, store) = files().await;
    let homing = Homing::builder(Numbers).open(store).await.unwrap();
    homing.start("p", "count").await.unwrap().outcome().await.unwrap();
    assert_eq!(versions(folder.path(), "p"), "22");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_deleted_stops_its_runs_at_their_next_commit() {
    let (folder, store) = files().await;
    let w = World::on(&store).await;
    let (mut p, [c]) = w.family(["c"]).await;
    w.check_store().await.unwrap();
    std::fs::remove_dir_all(folder.path()).unwrap();
    let committed = p.commit(Some("-"), |step| step.call("rm").start_call("rm")).await;
    assert!(!matches!(committed, Some(Ok(_))));
    let errors = [
        soon(w.at("p").outcome()).await.err(),
        w.check_store().await.err(),
        w.start("q", "work").await.err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert!(error.to_string().contains("was deleted or moved while in use"), "{error}");
        assert!(!error.is_retryable());
    }
    soon(w.idle()).await;
    assert!(p.is_gone() && c.is_gone());
}
