//! Each check of the audit can fail. That it accepts what is right, every other test shows.

use homing_domain::Promise::*;
use homing_domain::*;

use crate::support::*;

/// Events in short: a kind, its session, and any other fields as JSON.
fn events(text: &str) -> Vec<Event> {
    let event = |line: &str| {
        let mut words = line.trim().splitn(3, ' ');
        let (kind, session) = (words.next().unwrap(), words.next().unwrap());
        let rest = words.next().map(|rest| format!(",{rest}")).unwrap_or_default();
        let json = format!("{{'{kind}':{{'session':{session}{rest}}}}}").replace('\'', "\"");
        serde_json::from_str(&json).unwrap()
    };
    let text = SHORT.iter().fold(text.to_owned(), |text, (short, long)| text.replace(short, long));
    text.split(';').map(event).collect()
}

const SHORT: [(&str, &str); 9] = [
    ("HOME", "END1; PUBLISH; OUTCOME"),
    ("END0", "run_ended 0 'run':1,'end':'done'"),
    ("END1", "run_ended 1 'run':1,'end':'done'"),
    ("PUBLISH", "published 1 'assignment':1,'status':'completed'"),
    ("OUTCOME", "delivered 0 'seq':2,'content':{'outcome':{'from':1,'assignment':1}}"),
    ("MAIL", "delivered 0 'seq':2,'content':{'user':'x'}"),
    ("CALL", "replied 1 'item':1,'calls':['x']"),
    ("STOP", "'cause':{'category':'cancelled','message':''}"),
    ("RERUN", "run_ended 0 'run':1,'end':'suspended'; reserved 0; run_started 0 'run':2"),
];

/// Each commit follows a history in which the root and its children 1 and 2 are running.
#[track_caller]
fn breaks(promise: Promise, cases: &[(&str, &str)]) {
    let (w, [_, _]) = World::family();
    for (commit, problem) in cases {
        let violation = w.audit.clone().commit(&events(commit)).expect_err(commit);
        let expected = violation.promise == promise && violation.problem.contains(problem);
        assert!(expected, "{commit}: {violation}");
    }
}

#[test]
fn lost_doubled_and_misdirected_mail_is_caught() {
    breaks(
        ExactlyOnce,
        &[
            ("END1; PUBLISH", "not delivered"),
            ("OUTCOME", "unpublished"),
            ("HOME; OUTCOME", "delivered twice"),
            (
                "END1; PUBLISH; delivered 2 'seq':2,'content':{'outcome':{'from':1,'assignment':1}}",
                "not the parent",
            ),
            ("HOME; PUBLISH", "after its outcome"),
            ("HOME; assigned 1; PUBLISH", "misnumbered"),
            ("assigned 1", "overlaps"),
            ("MAIL; MAIL", "repeats"),
            ("admitted 0 'seqs':[1]", "admitted twice"),
            ("delivered 1 'seq':2,'content':{'user':'x'}; HOME", "left with a finished"),
            ("spawned 2 'parent':0,'name':'x','agent':0", "spawned twice"),
            ("spawned 3 'name':'x','agent':0", "spawned twice"),
            (
                "command_done 0 'id':'k','digest':'','result':{'Ok':{}}; command_done 0 'id':'k','digest':'','result':{'Ok':{}}",
                "carried out twice",
            ),
        ],
    );
}

#[test]
fn a_fence_that_is_missing_needless_or_ignored_is_caught() {
    breaks(
        ExactlyOnce,
        &[
            ("closed 0; HOME", "fence"),
            ("asked 0; HOME", "fence"),
            ("review_asked 0 'guardian':2; HOME", "fence"),
            ("wait_armed 0 'children':[2],'until':'all'; HOME", "fence"),
            ("asked 0; RERUN; HOME", "fence"),
            ("review_asked 0 'guardian':2; RERUN; HOME", "fence"),
            ("RERUN,'closed':true; HOME", "fence"),
            ("HOME,'fence':1", "fence"),
            ("closed 0; HOME,'fence':1; admitted 0 'seqs':[2]", "fenced to it"),
        ],
    );
}

#[test]
fn a_second_run_is_caught() {
    breaks(
        OneRun,
        &[
            ("MAIL; reserved 0", "beside another"),
            ("MAIL; END0; reserved 0; reserved 0", "beside another"),
            ("run_started 0 'run':2", "not reserved"),
            ("MAIL; END0; reserved 0; run_started 0 'run':1", "not reserved"),
            ("RERUN; END0", "not live"),
            ("END1; CALL", "no live run"),
            ("paused 0 'pause':'requests'", "with a live run"),
        ],
    );
}

#[test]
fn a_lost_wake_up_a_needless_successor_and_a_deadlock_are_caught() {
    breaks(
        NeverAsleep,
        &[
            ("END0; HOME", "no successor"),
            ("MAIL; run_ended 0 'run':1,'end':'interrupted'", "no successor"),
            ("HOME; wait_armed 0 'children':[2],'until':'all'; END0", "no successor"),
            (
                "HOME; wait_armed 0 'children':[1,2],'until':'all'; wait_released 0; END0",
                "no successor",
            ),
            ("END0; reserved 0", "no mail"),
            ("MAIL; admitted 0 'seqs':[2]; END0; reserved 0", "no mail"),
            ("wait_armed 0 'children':[1,2],'until':'all'; END0; HOME; reserved 0", "no mail"),
            ("wait_armed 0 'children':[1,2],'until':'any'; END0; HOME", "not released"),
            ("wait_armed 0 'children':[1],'until':'first_error'; END0; HOME", "not released"),
            ("HOME; wait_armed 0 'children':[1],'until':'all'", "not released"),
            ("wait_armed 0 'children':[],'until':'all'", "not released"),
            ("MAIL; END0; admitted 0 'seqs':[2]", "no run will read"),
            ("END1", "neither ends nor waits"),
            (
                "END0; asked 1; END1; asked 2; run_ended 2 'run':1,'end':'done'",
                "nothing in the tree",
            ),
            (
                "HOME; admitted 0 'seqs':[2]; END0; asked 2; run_ended 2 'run':1,'end':'done'",
                "nothing in the tree",
            ),
        ],
    );
}

#[test]
fn anything_left_behind_is_caught() {
    breaks(
        NothingLeft,
        &[
            ("stopping 0 STOP; stopping 1 STOP", "misses a descendant"),
            ("stopping 1 STOP; END1", "never ends"),
            ("END1; paused 1 'pause':'requests'; stopping 1 STOP", "never ends"),
            ("stopping 1 STOP; CALL", "acts after"),
            ("stopping 1 STOP; END1; reserved 1", "woken after"),
            ("stopping 1 STOP; spawned 3 'parent':1,'name':'x','agent':0", "work begins"),
            ("END1; cleaning 1; spawned 3 'parent':1,'name':'x','agent':0", "work begins"),
            ("HOME; stopping 0 STOP; assigned 1", "work begins"),
            ("stopping 1 STOP; HOME", "status"),
            ("END1; published 1 'assignment':1,'status':'failed'", "status"),
            ("opened 1 'resource':'x'; HOME", "before cleanup"),
            ("PUBLISH", "run is live"),
            ("END0; cleaning 0", "before a child"),
        ],
    );
}

#[test]
fn a_repeated_or_unanswered_call_is_caught() {
    breaks(
        Honest,
        &[
            ("CALL; CALL", "turn begins"),
            ("CALL; admitted 1 'seqs':[2]", "mail is admitted"),
            ("CALL; HOME", "unanswered"),
            ("CALL; returned 1 'call':'x','item':1; returned 1 'call':'x','item':1", "not open"),
            (
                "CALL; call_lost 1 'call':'x','started':true; call_started 1 'call':'x'",
                "misreported",
            ),
            ("CALL; returned 1 'call':'x','item':1; call_started 1 'call':'x'", "not open"),
            (
                "replied 0 'item':1,'calls':['x']; call_started 0 'call':'x'; RERUN",
                "earlier run started",
            ),
        ],
    );
}

#[test]
fn a_reference_to_what_is_not_stored_is_caught_and_placed() {
    breaks(
        Durable,
        &[
            ("closed 7", "never stored"),
            ("spawned 3 'parent':0,'name':'x','agent':1", "never stored"),
        ],
    );
    let (mut w, [a]) = World::family();
    let at = w.tree.position + 1;
    let commit = events(&format!("closed 1; answered 1 'text':{{'quote':{{'at':{at},'len':1}}}}"));
    let violation = w.audit.commit(&commit).unwrap_err();
    let message =
        format!("event {at} breaks \"durable before visible\": it refers to text not yet stored");
    assert_eq!((violation.session, violation.to_string()), (a, message));
}

#[test]
fn histories_that_another_release_might_write_are_accepted() {
    let (w, [_, _]) = World::family();
    let commits = [
        "MAIL; delivered 0 'seq':3,'content':{'user':'y'}; admitted 0 'seqs':[3,2]",
        "wait_armed 0 'children':[1,2],'until':'all'; END0; HOME; wait_released 0; reserved 0",
        "END1; cleaning 1",
        "wait_armed 0 'children':[1],'until':'all','deadline':1; END0; asked 1; END1; asked 2; run_ended 2 'run':1,'end':'done'",
    ];
    for commit in commits {
        assert_eq!(w.audit.clone().commit(&events(commit)), Ok(()), "{commit}");
    }
}
