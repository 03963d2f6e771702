//! What becomes of a function's call when its program ends.

use std::path::Path;
use std::sync::mpsc;

use homing::agent::{Agent, Tool, ToolError};
use homing::{Decision, FileStore, Homing};
use homing_testkit::MockModel;
use tokio::runtime::Runtime;

use super::{Calls, Refund, answer, calling, refund_call, runner, support};
use crate::support::Machine;

async fn open(store: &Path, mock: &MockModel, agent: Agent) -> Homing {
    Homing::open(store, runner(mock, agent)).await.unwrap()
}

/// Ends the program, with no shutdown, in the middle of a call of `refund`. Gives that call's key.
fn crash_in_call(store: &Path, mock: &MockModel, mark: fn(Tool) -> Tool) -> String {
    let (begun, beginnings) = mpsc::channel();
    let hanging = Tool::new("refund", "", move |_: Refund, call| {
        begun.send(call.key().to_owned()).unwrap();
        std::future::pending::<Result<(), ToolError>>()
    });
    let program = Runtime::new().unwrap();
    let homing = program.block_on(open(store, mock, support(mark(hanging))));
    program.block_on(homing.start("t", "t")).unwrap();
    let key = beginnings.recv().unwrap();
    // The tasks go first, since dropping `homing` would begin a shutdown.
    drop(program);
    key
}

#[test]
fn a_call_with_side_effects_that_was_cut_off_is_not_made_again() {
    let store = tempfile::tempdir().unwrap();
    let mock = calling(refund_call());
    crash_in_call(store.path(), &mock, |tool| tool);

    let calls = Calls::default();
    let said = Runtime::new().unwrap().block_on(async {
        answer(&open(store.path(), &mock, support(calls.refund_tool())).await, "t").await
    });
    assert!(said.contains("Outcome unknown"), "{said}");
    assert_eq!(calls.keys().len(), 0);
    mock.assert_no_violations();
}

#[test]
fn a_read_only_call_that_was_cut_off_is_made_again_with_the_same_key() {
    let store = tempfile::tempdir().unwrap();
    let mock = calling(refund_call());
    let key = crash_in_call(store.path(), &mock, Tool::read_only);

    let calls = Calls::default();
    let agent = support(calls.refund_tool().read_only());
    let said = Runtime::new()
        .unwrap()
        .block_on(async { answer(&open(store.path(), &mock, agent).await, "t").await });
    assert_eq!(said, "paid 5 for A-17");
    assert_eq!(calls.keys(), [key]);
    assert_eq!(mock.requests().len(), 2);
}

#[tokio::test]
async fn an_approval_outlasts_a_restart_and_a_program_that_lacks_the_tool() {
    let store = tempfile::tempdir().unwrap();
    let mock = calling(refund_call());
    let calls = Calls::default();
    let agent = support(calls.refund_tool().with_approval());
    let first = open(store.path(), &mock, agent.clone()).await;
    assert_eq!(first.start("t", "t").await.unwrap().settled().await.unwrap(), None);
    first.shutdown().await;

    let lacking = open(store.path(), &mock, Agent::new("support", "You help.")).await;
    let session = lacking.session("t").unwrap();
    session.decide(None, Decision::Approve).await.unwrap();
    assert_eq!(session.settled().await.unwrap(), None);
    let reason = session.snapshot().await.unwrap().root().reason.unwrap();
    assert!(reason.contains("`refund`, which this program lacks"), "{reason}");
    lacking.shutdown().await;

    let last = open(store.path(), &mock, agent).await;
    last.session("t").unwrap().resume().await.unwrap();
    assert_eq!(answer(&last, "t").await, "paid 5 for A-17");
    assert_eq!(calls.keys().len(), 1);
}

#[tokio::test]
async fn the_command_reads_such_a_tree_and_its_allow_approves_no_function() {
    let mock = calling(refund_call());
    let machine = Machine::with_model(&mock, "");
    let store = homing::FileStore::open(&machine.path("store")).await.unwrap();
    let agent = support(Calls::default().refund_tool().with_approval());
    let scope = machine.path("work").canonicalize().unwrap();
    let builder = Homing::builder(runner(&mock, agent)).scope(scope.to_str().unwrap());
    let homing = builder.open(store).await.unwrap();
    assert_eq!(homing.start("t", "t").await.unwrap().settled().await.unwrap(), None);
    homing.shutdown().await;

    machine.homing(&["--store", "../store", "resume", "t", "--allow", "shell"]).exits(3);
    let tree = homing.observer().snapshot("t").await.unwrap();
    assert_eq!(tree.root().requests.len(), 1);
}

#[tokio::test]
async fn the_command_names_no_resume_for_a_tree_that_only_its_program_runs() {
    let mock = calling(refund_call());
    let machine = Machine::new();
    let store = FileStore::open(machine.path("work/store")).await.unwrap();
    let idle = Homing::builder(runner(&mock, Agent::new("support", ""))).max_trees(0);
    let homing = idle.open(store).await.unwrap();
    homing.start("t", "t").await.unwrap();
    homing.shutdown().await;
    let tree = machine.homing(&["--store", "store", "tree", "t"]);
    tree.exits(0).says("a program that embeds Homing").omits("resume");
}
