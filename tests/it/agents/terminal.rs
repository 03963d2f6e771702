//! In a real terminal, which tmux provides. `HOMING_TEST_SHOW=1` prints each screen waited for.

use std::process::Command;

use homing_testkit::{AcpAgent, Gate, MockModel, Reply, json};

use crate::run::delegating;
use crate::support::{Machine, eventually};

/// A tmux server of the test's own, which runs one command.
struct Terminal<'m>(&'m Machine);

impl<'m> Terminal<'m> {
    fn open(machine: &'m Machine, (columns, rows): (u32, u32), args: &str) -> Self {
        let (terminal, homing) = (Self(machine), env!("CARGO_BIN_EXE_homing"));
        let script = format!(
            "trap : INT; '{homing}' {args}; echo \"exit $? $(stty -a | grep -ow -e '-*icanon' -e '-*echo' | xargs)\"; exec cat"
        );
        let (columns, rows) = (columns.to_string(), rows.to_string());
        terminal.tmux(&["new-session", "-d", "-x", &columns, "-y", &rows, "sh", "-c", &script]);
        terminal
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        tmux.env("HOME", self.0.path("home")).current_dir(self.0.path("work"));
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path("tmux"));
        tmux
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("these tests need tmux");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// The screen and all that has scrolled off it.
    fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"]).trim_end().to_owned()
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let text = eventually(what, || Some(self.text()).filter(|text| holds(text)));
        if std::env::var_os("HOMING_TEST_SHOW").is_some() {
            println!("----- {what}\n{text}");
        }
        text
    }

    #[track_caller]
    fn shows(&self, words: &str) -> String {
        self.until(words, |text| text.contains(words))
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.command().args(["capture-pane", "-p", "-S", "-"]).status();
        }
        let _ = self.command().arg("kill-server").status();
    }
}

#[test]
fn a_chat_streams_above_the_prompt_and_a_lost_reply_leaves_no_trace() {
    let [lost, whole, child] = [(); 3].map(|()| Gate::new());
    let (gates, mut is_first) = ([lost.clone(), whole.clone(), child.clone()], true);
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("c", 0) => Reply::call("write_file", json!({"path": "a", "content": "b"})).held(&gates[2]),
        ("c", _) => Reply::text("from c"),
        _ if std::mem::take(&mut is_first) => {
            Reply::text("doomed words\n".repeat(40)).paused(&gates[0]).then_error("overloaded")
        }
        (_, 0) => delegating(&["c"]).paused(&gates[1]),
        _ if request.heard("from c") > 0 => Reply::text("c is back"),
        _ => Reply::text(format!("you said {:?}", request.new_texts)),
    });
    let machine = Machine::with_model(&mock, "");
    let terminal = Terminal::open(&machine, (70, 20), "chat");
    terminal.shows("\n>");
    terminal.keys(&["go", "Enter", "half typd"]);
    terminal.until("a draft", |text| text.contains("doomed") && text.ends_with("> half typd"));
    lost.open();
    assert!(!terminal.shows("Starting.").contains("doomed"));
    whole.open();
    terminal.shows("c: started");
    terminal.keys(&["Left", "e", "Home", "日本 ", "Enter"]);
    terminal.shows("you said [\"日本 half typed\"]");
    terminal.tmux(&["set-buffer", "one\ntwo", ";", "paste-buffer", "-p"]);
    terminal.shows("> one\ntwo");
    terminal.keys(&["Enter"]);
    terminal.shows(r#"you said ["one\ntwo"]"#);
    child.open();
    terminal.shows("a is created:\n@@ -0,0 +1 @@\n+b");
    terminal.keys(&["/tree", "Enter", "/approve", "Enter"]);
    let text = terminal.until("it is idle", |text| text.ends_with("c is back\n\n>"));
    assert!(["Starting.", "c is back", "> go"].iter().all(|once| text.matches(once).count() == 1));
    terminal.keys(&["Up", "Up"]);
    terminal.until("a line is recalled", |text| text.ends_with("> /tree"));
    terminal.keys(&["C-c", "C-d"]);
    terminal.shows("exit 0 icanon echo");
}

#[test]
fn a_chat_shows_a_pause_and_can_resume_cancel_and_detach() {
    let gate = Gate::new();
    let (held, mut is_first) = (gate.clone(), true);
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        _ if std::mem::take(&mut is_first) => Reply::out_of_credit(),
        ("go", 0) => delegating(&["a", "b"]),
        _ => Reply::text("done").held(&held),
    });
    let machine = Machine::with_model(&mock, "");
    let (id, _) = super::chat::supervisor(&machine, &[]);
    let terminal = Terminal::open(&machine, (40, 6), "chat");
    terminal.shows("\n>");
    terminal.keys(&["go", "Enter"]);
    terminal.shows("/resume tries again");
    terminal.keys(&["/resume", "Enter"]);
    terminal.shows("b: started");
    terminal.keys(&["/cancel a", "Enter"]);
    terminal.shows("a: cancelled");
    terminal.keys(&["/detach", "Enter"]);
    terminal.shows("exit 0 icanon echo");
    gate.open();
    machine.wait_until(&id, "completed");
}

#[test]
fn a_run_shows_each_sessions_state_and_tool_and_asks_for_approval() {
    let (drawn, gate) = (Gate::new(), Gate::new());
    let (first, held) = (drawn.clone(), gate.clone());
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]).usage(1000, 200).held(&first),
        ("c", 0) => Reply::call("shell", json!({"command": "touch no"})).held(&held),
        ("c", 1) => Reply::call("shell", json!({"command": "until [ -e go ]; do sleep 0.1; done"})),
        _ => Reply::text("the answer"),
    });
    let machine = Machine::with_model(&mock, "");
    let terminal = Terminal::open(&machine, (100, 24), "run p --id p");
    // The child begins once the board is up, so that its report cannot come too early to show.
    terminal.shows("1 running");
    drawn.open();
    terminal.until("the child thinks", |text| {
        text.lines().any(|line| line.starts_with("└ c") && line.ends_with("thinking"))
    });
    // What is typed before the question is no answer to it.
    terminal.keys(&["y", "Enter"]);
    gate.open();
    assert!(terminal.shows("Allow it?").starts_with("p.c wants to use shell"));
    terminal.keys(&["n not that", "Enter"]);
    terminal.until("it asks again", |text| text.matches("Allow it?").count() == 2);
    terminal.keys(&["y", "Enter"]);
    // The tool and the states come from separate feeds, so one frame may have only some of them.
    let board = ["shell until", "└ c  running", "1.2k tokens  for 1 child"];
    let text = terminal.until("the call runs", |text| board.iter().all(|it| text.contains(it)));
    assert!(text.contains("] n not that"), "{text}");
    machine.write("work/go", "");
    let text = terminal.shows("exit 0");
    assert!(text.matches("└ c").count() == 1 && text.contains("\nthe answer\n"), "{text}");
    assert!(mock.requests_for("c")[1].news().contains("not that"));
    assert!(!machine.path("work/no").exists());
}

#[test]
fn a_run_shows_the_model_call_that_began_before_its_board_was_drawn() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_model(&mock, "");
    Terminal::open(&machine, (100, 24), "run p --id p").shows("thinking");
}

#[test]
fn two_hundred_children_fit_a_small_window_and_ctrl_c_leaves_them_resumable() {
    let gate = Gate::new();
    let held = gate.clone();
    let names: Vec<String> =
        (0..200).map(|n| format!("a-child-with-a-very-long-name-{n}")).collect();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&names),
        _ => Reply::text("done").held(&held),
    });
    let machine = Machine::with_model(&mock, "");
    let terminal = Terminal::open(&machine, (40, 8), "run p --id p");
    let text = terminal.shows("16 running");
    assert!(text.lines().count() <= 8 && text.starts_with("p "), "{text}");
    assert!(text.lines().nth(1).unwrap().contains("running"), "{text}");
    terminal.keys(&["C-c"]);
    assert!(terminal.shows("exit 130 icanon echo").starts_with("Interrupted"));
    gate.open();
    machine.homing(&["resume", "p"]).exits(0);
}

#[test]
fn an_acp_agents_calls_and_text_show_while_its_turn_goes_on() {
    let mock = MockModel::replying([
        Reply::call("shell", json!({"command": "until test -e go; do sleep 0.02; done"})),
        Reply::text("Half painted").then_stall(),
    ]);
    let machine = Machine::with_model(&mock, &AcpAgent::Claude.config("coder", &mock));
    let terminal = Terminal::open(&machine, (80, 24), "chat --agent coder --allow shell");
    terminal.shows(">");
    terminal.keys(&["Paint", "Enter"]);
    terminal.shows("until test -e go");
    machine.write("work/go", "");
    terminal.shows("Half painted");
    terminal.keys(&["/quit", "Enter"]);
    terminal.shows("exit ");
}

#[test]
fn esc_stops_the_reply_and_leaves_the_children_and_the_next_key_alone() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("c", _) => Reply::text("from c").held(&held),
        (_, 0) => Reply::call("spawn_agent", json!({"task": "c", "name": "c"})),
        _ if request.heard("from c") > 0 => Reply::text("c is back"),
        _ if request.heard("The user stopped you") > 0 => Reply::text("I hear you"),
        _ => Reply::text("On and on").then_stall(),
    });
    let machine = Machine::with_model(&mock, "");
    let terminal = Terminal::open(&machine, (80, 24), "chat");
    terminal.shows("\n>");
    terminal.keys(&["go", "Enter"]);
    terminal.shows("On and on");
    terminal.keys(&["Escape"]);
    terminal.until("it stops", |text| text.contains("· stopped") && !text.contains("On and on"));
    terminal.keys(&["better", "Enter"]);
    assert!(terminal.shows("I hear you").contains("> better"));
    gate.open();
    terminal.shows("c is back");
    assert!(machine.homing(&["ls"]).stdout.contains("Chat: go"));
    mock.assert_no_violations();
}

#[test]
fn a_chat_interrupts_a_child_and_then_shows_and_lands_its_work() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("c", 0) => Reply::call("shell", json!({"command": "sleep 600"}))
            .and_call("shell", json!({"command": "touch never"})),
        ("c", 1) => Reply::call("write_file", json!({"path": "f", "content": "better\n"})),
        ("c", _) => Reply::text(format!("c heard {}", request.heard("write f"))),
        (_, 0) => Reply::call(
            "spawn_agent",
            json!({"task": "c", "name": "child", "isolation": "worktree"}),
        )
        .and_call("wait_agents", json!({})),
        _ => Reply::text("c is back"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.commit();
    let terminal = Terminal::open(&machine, (100, 30), "chat --allow shell");
    terminal.shows("\n>");
    terminal.keys(&["go", "Enter"]);
    terminal.until("/tree shows the command", |text| {
        terminal.keys(&["/tree", "Enter"]);
        text.contains("shell sleep 600")
    });
    terminal.keys(&["/send ch take care", "Enter", "/interrupt child write f", "Enter"]);
    terminal.shows("Allow it? [y, a for always write(./*), or n and a reason]");
    terminal.keys(&["a", "Enter"]);
    terminal.shows("c is back");
    terminal.keys(&[
        "/show child",
        "Enter",
        "/diff",
        "Enter",
        "/merge -- test ! -e never",
        "Enter",
    ]);
    let text = terminal.shows("1 landed on");
    for part in ["The user interrupted this call", "take care", "c heard 1", "\n+better"] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert_eq!(machine.text("work/f"), "better\n");
    mock.assert_no_violations();
}

#[test]
fn a_yes_that_was_begun_before_a_call_was_shown_does_not_approve_it() {
    let gate = Gate::new();
    let call = Reply::call("shell", json!({"command": "touch no"})).held(&gate);
    let mock = MockModel::replying([call]);
    let machine = Machine::with_model(&mock, "");
    let terminal = Terminal::open(&machine, (80, 24), "chat");
    terminal.shows("\n>");
    terminal.keys(&["go", "Enter", "yes"]);
    terminal.shows("> yes");
    gate.open();
    terminal.shows("Allow it?");
    terminal.keys(&["Enter"]);
    terminal.shows("The message is stored");
    assert!(!machine.path("work/no").exists());
}

#[test]
fn a_list_asks_its_childs_question_at_the_terminal() {
    let mock = MockModel::start(|request| match request.results_of("ask_parent")[..] {
        [answer] => Reply::text(format!("So {answer}")),
        _ => Reply::call("ask_parent", json!({"question": "Tabs or spaces?"})),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/items", "a\n");
    let terminal = Terminal::open(&machine, (80, 24), "each --task {} < items");
    terminal.shows("Tabs or spaces?\nYour answer:");
    terminal.keys(&["spaces", "Enter"]);
    assert!(terminal.shows("exit 0 icanon echo").contains("So spaces"));
}
