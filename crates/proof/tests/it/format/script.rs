//! Writes the trees of the checked-in store.
//!
//! A tree that is there is never written again: it stands for what users have on their disks. For a
//! new kind of event or command, add a tree to [`write_missing`].

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::*;
use homing_storage::{Backend, FileStore, Rest, SessionStore, Take};

pub const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const TASK: &str = "Survey the code.";
pub const REPORT: &str = "All three modules were read, and nothing in them needs to change today.";

const ROOT: Key = Key::ROOT;

/// A tree's commits and mail, before they are stored.
struct Script {
    tree: Tree,
    commits: Vec<Vec<Event>>,
    mail: Vec<Command>,
}

fn text(text: &str) -> Json {
    Json::of(text).unwrap()
}

fn task(name: &str, agent: Agent) -> NewSession {
    NewSession { name: Some(name.into()), title: None, agent, task: TASK.into() }
}

fn agent(name: &str) -> Agent {
    Agent { name: name.into(), ..Agent::default() }
}

impl Script {
    fn new(id: &str, incarnation: u128) -> Self {
        let mut script =
            Self { tree: Tree::new(id.parse().unwrap()), commits: vec![], mail: vec![] };
        let incarnation = format!("{incarnation:032x}").parse().unwrap();
        let labels = [("team".into(), text("storage"))].into();
        let origin = Origin { incarnation, labels, ..Origin::default() };
        script.commit(|d| d.create(origin, task(id, agent("supervisor"))).unwrap());
        script
    }

    fn commit<T>(&mut self, decide: impl FnOnce(&mut Decider<'_>) -> T) -> T {
        let limits = Limits::default();
        let mut decider = Decider::new(&mut self.tree, &limits, START);
        let result = decide(&mut decider);
        self.commits.push(decider.finish().unwrap());
        result
    }

    /// A step of the session's run, which is started first if it is only reserved.
    fn step<T>(
        &mut self,
        session: Key,
        step: impl FnOnce(&mut Decider<'_>, RunId) -> Result<T, Refusal>,
    ) -> T {
        self.commit(|d| d.start_run(session));
        let run = RunId { session, number: self.tree[session].runs };
        self.commit(|d| step(d, run)).unwrap()
    }

    fn spawn(&mut self, name: &str) -> Key {
        self.step(ROOT, |d, run| d.spawn(run, task(name, agent("worker"))))
    }

    fn exit(&mut self, session: Key, exit: Exit) {
        self.step(session, |d, run| {
            d.run_exited(run, exit);
            Ok(())
        });
    }

    fn command(&self, id: &str, session: Key, op: Op) -> Command {
        let (incarnation, session) = (Some(self.tree.incarnation), self.tree[session].id.clone());
        Command { id: Some(id.into()), incarnation, session, op, by: None }
    }

    fn run(&mut self, id: &str, session: Key, op: Op) {
        let command = self.command(id, session, op);
        self.commit(|d| drop(d.command(command)));
    }

    fn post(&mut self, session: Key, op: Op) {
        self.mail.push(self.command(&format!("mail-{}", self.mail.len()), session, op));
    }

    /// With no `rest`, its owner died.
    async fn store(self, store: &Arc<dyn Backend>, rest: Option<Rest>) {
        let id = &self.tree.id;
        let Take::Owned(mut journal) = store.take(id, true).await.unwrap() else { panic!("busy") };
        for events in self.commits.iter().filter(|events| !events.is_empty()) {
            let lines: Vec<_> =
                events.iter().map(|e| serde_json::to_vec(e).unwrap().into()).collect();
            journal.append(START, &lines).await.unwrap();
        }
        if let Some(rest) = rest {
            journal.release(rest).await.unwrap();
        }
        for command in &self.mail {
            assert!(store.post(id, command.to_mail().unwrap().into()).await.unwrap());
        }
    }
}

/// A first assignment whose answer is rejected, and a second whose answer is approved.
fn finished() -> Script {
    let mut s = Script::new("finished", 1);
    s.run("early", ROOT, Op::Acknowledge(true));
    s.run("again", ROOT, Op::Send("Once more.".into()));
    s.step(ROOT, |d, run| {
        d.safe_point(run)?;
        d.reply(run, text("Building."), vec!["build".into()])?;
        d.spend(run, Usage::new(100, 10).with_cached(50).with_cost_usd(0.25))?;
        d.open(run, "server".into())?;
        d.start_call(run, "build".into())
    });
    s.step(ROOT, |d, run| {
        d.finish_call(run, "build".into(), text("Built."))?;
        d.append(run, text("A reminder."))?;
        d.compact(run, text("A summary."), 1)
    });
    let guardian = || NewSession { name: None, ..task("", agent("guardian")) };
    for (key, verdict) in [(Key(1), Verdict::Reject), (Key(2), Verdict::Approve)] {
        s.step(ROOT, |d, run| {
            d.reply(run, text(REPORT), vec![])?;
            d.answer_for_review(run, REPORT.into(), guardian(), 1)
        });
        s.step(key, |d, run| d.answer(run, "Findings.".into(), Some(verdict)));
        if verdict == Verdict::Reject {
            s.step(ROOT, |d, run| d.answer_for_review(run, "A draft.".into(), guardian(), 1));
            s.commit(|d| d.cleaned(ROOT, [("branch".into(), text("survey"))].into(), false));
            s.run("follow-up", ROOT, Op::Send("In full, please.".into()));
        }
    }
    s.run("received", ROOT, Op::Acknowledge(true));
    s
}

/// Children that wait for every kind of thing, and mail that brings each what it needs.
fn waiting() -> Script {
    let mut s = Script::new("waiting", 2);
    let [asking, parked, paused, sleeping, unwanted, failed] =
        ["asking", "parked", "paused", "Sleeping Child", "unwanted", "failed"].map(|n| s.spawn(n));
    let elsewhere = Agent { external: true, timeout: Some(2 * HOUR), ..agent("remote") };
    let external = s.step(ROOT, |d, run| d.spawn(run, task("external", elsewhere)));
    s.step(asking, |d, run| {
        d.send(run, Recipient::Parent, "Half done.".into())?;
        d.ask(run, "Which module?".into())
    });
    s.step(parked, |d, run| {
        let calls = ["a", "b", "c", "d"].map(String::from);
        d.reply(run, text("Asking leave."), calls.to_vec())?;
        calls.into_iter().try_for_each(|call| {
            let kind = if call == "d" { RequestKind::Result } else { RequestKind::Approval };
            d.request(run, call, kind, "shell".into(), text("make"))
        })
    });
    let decide = |request, decision| Op::Decide { request: Some(request), decision };
    s.run("first", ROOT, decide(1, Decision::Approve));
    s.exit(paused, Exit::Pause("the key was rejected".into()));
    s.exit(sleeping, Exit::Retry(Duration::from_secs(60), "rate limited".into()));
    s.exit(unwanted, Exit::Suspended);
    s.exit(unwanted, Exit::Sleep(2 * HOUR, "later".into()));
    s.step(failed, |d, run| d.give_up(run, "it broke".into(), Some("Half.".into())));
    s.step(ROOT, |d, run| d.safe_point(run).and(d.wait(run, None, Until::All, Some(HOUR / 2))));

    s.post(ROOT, decide(2, Decision::Approve));
    s.post(ROOT, decide(3, Decision::Deny("no".into())));
    s.post(ROOT, decide(4, Decision::Result("42".into())));
    s.post(ROOT, Op::Resume { retry_failed: true });
    s.post(unwanted, Op::Cancel("not needed".into()));
    let child = s.tree[external].id.clone();
    s.post(ROOT, Op::Complete { child, assignment: 1, result: Ok("Done elsewhere.".into()) });
    s.post(ROOT, Op::Label("team".into(), Json::default()));
    s.post(ROOT, Op::Acknowledge(true));
    s.post(ROOT, Op::Send("Hurry.".into()));
    s
}

/// A tree that has been through one crash, and is in the middle of a call at the second.
fn interrupted() -> Script {
    let mut s = Script::new("interrupted", 3);
    let (definition, write_paths) = (text("a prompt"), vec!["src".into()]);
    let writer = Agent { definition, write_paths, max_turns: Some(9), ..agent("writer") };
    let busy = s.step(ROOT, |d, run| d.spawn(run, task("busy", writer)));
    let quick = s.spawn("quick");
    s.step(ROOT, |d, run| {
        d.reply(run, text("Waiting."), vec!["lost".into()])?;
        d.start_call(run, "lost".into())?;
        d.wait(run, None, Until::Any, None)
    });
    let short_lived = s.step(quick, |d, run| d.spawn(run, task("brief", agent("worker"))));
    s.commit(|d| d.start_run(short_lived));
    s.step(quick, |d, run| d.cancel_child(run, "brief"));
    s.exit(short_lived, Exit::Suspended);
    s.run("again", short_lived, Op::Send("After all.".into()));
    s.step(short_lived, |d, run| d.answer(run, "Brief.".into(), None));
    s.step(quick, |d, run| d.safe_point(run).and(d.answer(run, "Quick.".into(), None)));
    s.commit(|d| d.recover(true));
    s.step(ROOT, |d, run| {
        d.notify(run, "A notice.".into());
        d.safe_point(run).and(d.wait(run, None, Until::FirstError, None))
    });
    s.step(busy, |d, run| {
        d.reply(run, text("Editing."), vec!["begun".into(), "planned".into()])?;
        d.start_call(run, "begun".into())
    });
    s
}

/// Timers, claims, a script's waits, and who decided.
fn timed() -> Script {
    let mut s = Script::new("timed", 5);
    let [calling, scripted, unwanted] = ["calling", "scripted", "unwanted"].map(|it| s.spawn(it));
    s.step(calling, |d, run| {
        let calls = ["a", "b", "c"].map(String::from);
        d.reply(run, text("Paying."), calls.to_vec())?;
        let ask = |call| d.request(run, call, RequestKind::Result, "pay".into(), text("10"));
        calls.into_iter().try_for_each(ask)
    });
    let paid =
        |request| Op::Decide { request: Some(request), decision: Decision::Result("Paid.".into()) };
    let commands = [
        (ROOT, Op::Claim { request: Some(1) }),
        (ROOT, paid(1)),
        (unwanted, Op::Cancel("not needed".into())),
    ];
    for (number, (session, op)) in commands.into_iter().enumerate() {
        let command =
            Command { by: Some("ops".into()), ..s.command(&number.to_string(), session, op) };
        s.commit(|d| d.command(command)).unwrap();
    }
    s.commit(|d| d.start_run(scripted));
    s.commit(|d| d.recover(true));
    s.step(scripted, |d, run| {
        d.append_result(run, text("A step's result."))?;
        d.park(run, &[], Until::Any, Some(START.after(HOUR / 2)))
    });
    s.step(ROOT, |d, run| {
        d.set_timer(run, None, START, "At once.".into())?;
        d.set_timer(run, Some("unwanted".into()), START.after(HOUR), "Never.".into())?;
        d.set_timer(run, Some("later".into()), START.after(HOUR / 2), "Later.".into())?;
        d.cancel_timer(run, "unwanted".into())
    });
    s.commit(|d| d.tick());
    s.exit(ROOT, Exit::Suspended);
    s.post(ROOT, Op::Claim { request: Some(2) });
    s.post(ROOT, paid(2));
    s.post(ROOT, paid(3));
    s
}

pub async fn write_missing(folder: &Path) {
    let first = [
        (finished(), Some(Rest::Finished)),
        (waiting(), Some(Rest::Idle(None))),
        (interrupted(), None),
    ];
    write_trees(&folder.join("format-1"), first).await;
    write_trees(&folder.join("format-2"), [(timed(), Some(Rest::Runnable))]).await;
}

async fn write_trees<const N: usize>(folder: &Path, trees: [(Script, Option<Rest>); N]) {
    let store = FileStore::open(folder).await.unwrap().backend();
    for (script, rest) in trees {
        let journal = folder.join(format!("trees/{}.jsonl", script.tree.id));
        if journal.exists() {
            continue;
        }
        // The marks are links to the journal. Only their names count, so empty files stand in.
        let marks = ["", ".idle"].map(|end| folder.join(format!("active/{}{end}", script.tree.id)));
        script.store(&store, rest).await;
        for mark in marks.iter().filter(|mark| mark.exists()) {
            std::fs::remove_file(mark).and_then(|()| std::fs::write(mark, "")).unwrap();
        }
        if rest.is_none() {
            let mut file = std::fs::File::options().append(true).open(journal).unwrap();
            file.write_all(br#"{"returned":{"session":1,"call":"beg"#).unwrap();
        }
    }
}
