//! The real agents as members of a tree.

use std::collections::BTreeSet;

use homing_testkit::{Gate, Reply, Request, json};
use serde_json::Value;

use super::agent::Agent;
use super::schema::validate;
use super::{model, ran_isolated, scripted};
use crate::acting::acp::{RUN, TASK, run_with};
use crate::support::{Machine, USER_CONFIG, eventually};

fn is_prompted(request: &Request) -> bool {
    !request.tools.is_empty() && request.news().contains("<homing:prompt")
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn each_edits_in_a_worktree_with_an_approval_after_a_restart() {
    if ran_isolated() {
        return;
    }
    let mut seen = BTreeSet::new();
    for agent in Agent::ALL {
        println!("with {agent:?}");
        let mock = model(move |request| match request.news() {
            news if news.contains("forbid") || news.contains("approved") => agent.write("shed"),
            news if news.contains(TASK) => agent.write("key"),
            _ => Reply::text("Painted."),
        });
        let machine = Machine::new();
        let mut command = ["sh", "-c", "tee -a ~/sent | \"$@\"", "sh"].map(Value::from).to_vec();
        command.extend(agent.command());
        let config = format!(
            "permissions.deny = ['write(key)']\n[agents.coder]\nacp = {}\n{}isolation = 'worktree'",
            json!(command),
            agent.set_up(&machine, &mock)
        );
        machine.write(USER_CONFIG, config).commit();
        machine.homing(&RUN).exits(3);
        machine.assert_no_process();
        machine.homing(&["approvals"]).says("shed").says("+red");

        let outcome = machine.homing(&["approve", "t", "--wait"]).exits(0);
        assert!(outcome.stdout.ends_with("Painted.\n"), "{}", outcome.stdout);
        let shown = machine.homing(&["show", "t", "--json"]).json();
        let branch = shown["outcome"]["details"]["branch"].as_str().unwrap();
        assert_eq!(machine.git(&["ls-tree", "--name-only", branch]), "shed\n");
        assert_eq!(machine.git(&["show", &format!("{branch}:shed")]), "red\n");
        assert!(!machine.path("work/shed").exists());
        let usage = &machine.session("t")["usage"];
        assert!(usage["input_tokens"].as_u64().unwrap() > 0);
        assert_eq!(usage["cost_usd"].as_f64().is_some_and(|it| it > 0.0), agent != Agent::Codex);
        machine.assert_no_process();
        seen.extend(validate(&machine.text("home/sent")));
    }
    assert_eq!(seen.len(), 8, "{seen:?}");
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn each_survives_kills_with_its_prompt_once_and_leaves_nothing_after_a_cancel() {
    if ran_isolated() {
        return;
    }
    for agent in Agent::ALL {
        let mock = model(|_| Reply::silence());
        let machine = agent.alone(&mock);
        let run = run_with(&["--allow", "shell"]);
        let mut owner = machine.start(&run);
        mock.wait_for(is_prompted);
        // The first kill falls in a model call, and the second in a command.
        for seconds in [601, 602] {
            owner.kill();
            mock.rescript(scripted(move |request| match is_prompted(request) {
                true => agent.shell(&format!("/bin/sleep {seconds}")),
                false => Reply::silence(),
            }));
            owner = machine.start(&run);
            let sleep = format!("/bin/sleep\0{seconds}\0");
            eventually("it sleeps", || machine.processes().contains(&sleep).then_some(()));
            let prompted = mock.requests().into_iter().rfind(|it| is_prompted(it));
            assert_eq!(prompted.unwrap().heard(TASK), 1);
        }
        assert_eq!(machine.count_processes("sleep 601"), 0);
        machine.homing(&["cancel", "t"]).exits(0);
        owner.wait().exits(1);
        machine.assert_no_process();
    }
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn each_leads_the_other_two_through_a_kill_and_hears_each_outcome_once() {
    if ran_isolated() {
        return;
    }
    for leader in Agent::ALL {
        println!("with {leader:?}");
        let others: Vec<_> = Agent::ALL.into_iter().filter(|it| *it != leader).collect();
        let gate = Gate::new();
        let held = gate.clone();
        let mock = model(move |request| {
            let spawn = |name: &str| {
                let arguments = json!({"agent": name, "name": name, "task": "Help"});
                Reply::call(&leader.name_for("spawn_agent"), arguments)
            };
            match (Agent::of(request), request.calls().count()) {
                (child, _) if child != leader => {
                    Reply::text(format!("Word from {child:?}")).held(&held)
                }
                (_, 0) => spawn("a"),
                (_, 1) => spawn("b"),
                (_, 2) => Reply::call(&leader.name_for("wait_agents"), json!({})),
                _ => Reply::text(format!("Heard {}.", request.heard("Word from"))),
            }
        });
        let machine = Machine::new();
        let team = [("coder", leader), ("a", others[0]), ("b", others[1])];
        machine.write(USER_CONFIG, team.map(|(name, it)| it.table(name, &machine, &mock)).concat());
        let owner = machine.start(&RUN);
        machine.wait_until("t", "waiting");
        for child in &others {
            mock.wait_for(|request| Agent::of(request) == *child && is_prompted(request));
        }
        owner.kill();
        gate.open();
        assert_eq!(machine.homing(&RUN).exits(0).stdout, "Heard 2.\n");

        let last = mock.wait_for(|request| is_prompted(request) && request.heard("Word from") > 0);
        for child in others {
            assert_eq!(last.heard(&format!("Word from {child:?}")), 1);
        }
        assert!(last.offers(&leader.name_for("spawn_agent")), "{:?}", last.tools);
        let is_own_subagent = |tool: &&String| {
            let is_named = ["Agent", "Task", "Workflow", "task"].contains(&tool.as_str());
            is_named || (tool.ends_with("spawn_agent") && !tool.contains("homing"))
        };
        assert_eq!(last.tools.iter().find(is_own_subagent), None);
        machine.assert_no_process();
    }
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn each_tells_a_failure_a_failed_login_and_a_rate_limit_apart() {
    if ran_isolated() {
        return;
    }
    for agent in Agent::ALL {
        let mock = model(|_| Reply::error(401, "Incorrect API key provided"));
        let machine = agent.alone(&mock);
        machine.homing(&["check", "--execute", "coder"]).exits(0).says("survives a crash");
        machine.homing(&RUN).exits(3).says("log in with its own command");

        mock.rescript(scripted(|_| Reply::rate_limited(1)));
        let owner = machine.start(&["resume", "t"]);
        eventually("it sleeps", || machine.session("t")["sleep"]["until"].as_u64());
        mock.rescript(scripted(|_| Reply::error(400, "The shed is not valid")));
        owner.wait().exits(1).says("The shed is not valid");
        machine.assert_no_process();
    }
}
