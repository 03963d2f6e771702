//! Against a server that speaks all three APIs, such as llama-server. See docs/reference/agents.md.

use homing_testkit::Api;

use crate::support::{Machine, Ran, USER_CONFIG};

const AGENTS: &str = "
[agents.supervisor]
prompt = 'You delegate.'
tools = ['spawn_agent']
max_turns = 6

[agents.worker]
prompt = 'Answer in one short sentence.'
tools = []
";

fn machine(api: Api) -> Machine {
    let url = std::env::var("HOMING_TEST_MODEL_URL").expect("set HOMING_TEST_MODEL_URL");
    let (machine, api) = (Machine::new(), api.name());
    let provider = format!("api = '{api}'\nbase_url = '{url}'\nmax_output_tokens = 100");
    machine.write(USER_CONFIG, format!("model = 'real/m'\n[providers.real]\n{provider}\n{AGENTS}"));
    machine
}

/// With no deadline, since a real model may take minutes.
fn run(machine: &Machine, args: &[&str]) -> Ran {
    let output = machine.command(args).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    println!("{stderr}{stdout}");
    Ran { code: output.status.code().unwrap(), stdout, stderr }
}

#[test]
#[ignore = "needs a model server at HOMING_TEST_MODEL_URL"]
fn a_real_model_answers_over_each_api() {
    for api in Api::ALL {
        let args = ["run", "What is the capital of France?", "--agent", "worker"];
        run(&machine(api), &args).exits(0).says("Paris");
    }
}

#[test]
#[ignore = "needs a model server at HOMING_TEST_MODEL_URL"]
fn a_real_model_spawns_a_child_and_receives_its_outcome() {
    let machine = machine(Api::Chat);
    let task = "Call spawn_agent with the task \"What is the capital of France?\"";
    run(&machine, &["run", task, "--id", "p"]).exits(0);
    run(&machine, &["show", "p"]);
    let inbox = machine.inbox("p");
    let outcome = inbox.iter().find(|item| item["kind"] == "outcome").expect("an outcome");
    assert_eq!(outcome["admitted"], true);
    assert!(outcome["outcome"]["output"].as_str().unwrap().contains("Paris"));
}

#[test]
#[ignore = "needs a model server at HOMING_TEST_MODEL_URL"]
fn a_real_model_reads_a_skill_and_finishes_a_task_with_a_child() {
    let machine = machine(Api::Chat);
    let lead = "---\ntools: Skill, spawn_agent\nmaxTurns: 6\n---\nYou use your tools.";
    // Only the skill says what the child is to be asked.
    let skill = "---\nname: quiz\ndescription: How to run the quiz\n---\n\
                 Call spawn_agent with the task \"What is the capital of France?\"";
    machine.write("work/.claude/agents/lead.md", lead);
    machine.write("work/.agents/skills/quiz/SKILL.md", skill);
    let task = "Read the skill quiz, and do what it says.";
    let ran = run(&machine, &["run", task, "--agent", "lead", "--id", "p"]);
    run(&machine, &["show", "p"]).says("read_skill");
    ran.exits(0);
    let inbox = machine.inbox("p");
    let outcome = inbox.iter().find(|item| item["kind"] == "outcome").expect("an outcome");
    assert_eq!(outcome["admitted"], true);
    assert!(outcome["outcome"]["output"].as_str().unwrap().contains("Paris"));
}
