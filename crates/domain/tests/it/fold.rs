//! Events that do not fit.

use homing_domain::*;

use crate::support::*;

#[test]
fn an_event_that_does_not_fit_is_refused_with_its_position() {
    let (mut w, [finished, running]) = World::family();
    w.answer(finished);
    w.call(running, &["x"]);
    w.step(ROOT, |d, run| d.spawn(run, task("queued"))).unwrap();
    w.command(Some("k"), ROOT, Op::Label("x".into(), json(1))).unwrap();
    w.answer(ROOT);
    w.start(ROOT);
    w.answer(ROOT);
    let misfits = [
        (r#"{"reserved":{"session":9}}"#, "unknown session"),
        (r#"{"reserved":{"session":1}}"#, "only a new assignment"),
        (r#"{"assigned":{"session":2}}"#, "only a new assignment"),
        (r#"{"reserved":{"session":2}}"#, "wrong state"),
        (r#"{"run_started":{"session":3,"run":2}}"#, "wrong state"),
        (r#"{"run_ended":{"session":2,"run":2,"end":"done"}}"#, "wrong state"),
        (r#"{"published":{"session":0,"assignment":1,"status":"completed"}}"#, "not over"),
        (r#"{"closed":{"session":3}}"#, "no run is live"),
        (r#"{"replied":{"session":2,"item":1}}"#, "calls open"),
        (r#"{"returned":{"session":2,"call":"y","item":1}}"#, "not open"),
        (r#"{"resolved":{"session":2,"call":"x","decision":"approve"}}"#, "nothing was requested"),
        (r#"{"admitted":{"session":0,"seqs":[1]}}"#, "not pending"),
        (r#"{"delivered":{"session":0,"seq":1,"content":{"user":"x"}}}"#, "in order"),
        (r#"{"wait_armed":{"session":2,"children":[3],"until":"all"}}"#, "stranger"),
        (r#"{"spawned":{"session":4,"parent":0,"name":"c0","agent":0}}"#, "reused"),
        (r#"{"spawned":{"session":4,"parent":1,"name":"x","agent":0}}"#, "outlives"),
        (r#"{"spawned":{"session":4,"parent":0,"name":"X","agent":0}}"#, "invalid"),
        (r#"{"spawned":{"session":4,"name":"x","agent":0}}"#, "only the root"),
        (r#"{"command_done":{"id":"k","digest":"","result":{"Ok":{}}}}"#, "twice"),
    ];
    for (event, problem) in misfits {
        let broken =
            w.tree.clone().apply(w.now, &serde_json::from_str(event).unwrap()).unwrap_err();
        assert!(broken.problem.contains(problem), "{event}: {broken}");
        assert_eq!(broken.position, w.journal.len() as u64);
    }
    assert!(World::empty().tree.apply(w.now, &Event::CountsRestarted).is_err());
}
