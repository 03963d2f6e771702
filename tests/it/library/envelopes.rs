//! Envelopes that a test builds, held against those that are delivered.

use homing::agent::Agent;
use homing::{Entry, Envelope, EnvelopeKind, SessionId, Snapshot};
use homing_testkit::{MockModel, Reply, json};

use super::{answer, open};

/// All that a runner can see of an envelope, but for its number.
fn seen(envelope: &Envelope) -> String {
    let facts = (envelope.kind(), envelope.sender(), envelope.is_from_parent(), envelope.outcome());
    format!("{facts:?} {:?} {} {}", envelope.cut_at(), envelope.text(), envelope.framed())
}

async fn delivered(tree: &mut Snapshot, session: &str) -> Vec<Envelope> {
    let entries = tree.transcript(session, 0..usize::MAX).await.unwrap();
    let envelope = |entry| match entry {
        Entry::Envelope(envelope) => Some(envelope),
        _ => None,
    };
    entries.into_iter().filter_map(envelope).collect()
}

#[tokio::test]
async fn a_built_envelope_is_like_a_delivered_one() {
    let long = "long ".repeat(4000) + "end";
    let mock = MockModel::start({
        let long = long.clone();
        move |request| match (request.task.as_str(), request.turn()) {
            ("t", 0) => {
                Reply::call("spawn_agent", json!({"agent": "a", "task": "ask", "name": "a"}))
                    .and_call("wait_agents", json!({}))
            }
            ("t", 1) => Reply::call("send_message", json!({"to": "a", "text": "blue"}))
                .and_call("wait_agents", json!({})),
            ("ask", 0) => Reply::call("ask_parent", json!({"question": "which?"})),
            ("ask", _) => Reply::text(&long),
            _ => Reply::text("done"),
        }
    });
    let homing = open(&mock, Agent::new("lead", "").with_child(Agent::new("a", ""))).await;
    answer(&homing, "t").await;
    homing.session("t").unwrap().send("again").await.unwrap();
    answer(&homing, "t").await;

    let root: SessionId = "t".parse().unwrap();
    let child: SessionId = "t.a".parse().unwrap();
    let mut tree = homing.observer().snapshot("t").await.unwrap();
    let real = delivered(&mut tree, "t").await;
    let built = [
        Envelope::task("t"),
        Envelope::question(child.clone(), "which?"),
        Envelope::child_outcome(child, Ok(long)),
        Envelope::user_message("again"),
    ];
    assert_eq!(real.iter().map(seen).collect::<Vec<_>>(), built.each_ref().map(seen));
    assert_eq!(real[0], built[0]);
    let reply = &delivered(&mut tree, "t.a").await[1];
    assert_eq!(seen(reply), seen(&Envelope::parent_message(root, "blue")));
}

#[test]
fn failures_notices_and_lost_calls_can_be_built() {
    let child: SessionId = "t.a".parse().unwrap();
    let failed = Envelope::child_outcome(child.clone(), Err("no disk".into()));
    assert_eq!(failed.text(), "no disk");
    assert!(failed.framed().contains("status=\"failed\""));
    assert!(Envelope::child_message(child, "hi").framed().contains("from=\"a\""));
    assert_eq!(Envelope::notice("late").kind(), EnvelopeKind::Notice);
    let lost = Envelope::interrupted_call("pay-1");
    assert_eq!(lost.call(), Some("pay-1"));
    assert!(lost.text().starts_with("Outcome unknown"));
}
