//! Mistakes that `build` refuses.

use homing::agent::{Agent, Agents, Provider, Tool};

use super::{Calls, support};

const URL: &str = "http://127.0.0.1:1/v1";

fn agents(agent: Agent) -> Agents {
    Agents::new("local/test", agent).with_provider(Provider::new("local", URL))
}

fn named(name: &str) -> Tool {
    Tool::new(name, "", |(), _| async { Ok("") })
}

#[test]
fn each_mistake_is_named_with_its_remedy() {
    let plain = || Agent::new("plain", "");
    let provider = |provider| agents(plain()).with_provider(provider);
    let takes_text = Tool::new("echo", "", |text: String, _| async { Ok(text) });
    let twice = named("twice");
    for (agents, says) in [
        (agents(Agent::new("Help Desk", "")), "\"Help Desk\" needs a name"),
        (agents(Agent::new("", "")), "\"\" needs a name"),
        (agents(plain().with_max_turns(0)), "limit of zero"),
        (agents(plain().with_report::<Vec<u8>>()), "struct with named fields"),
        (agents(plain().with_child(Agent::new("plain", "other"))), "two different agents"),
        (agents(plain().with_child(support(named("a")).with_model("far/m"))), "`with_provider`"),
        (agents(plain().with_model("qwen")), "PROVIDER/MODEL"),
        (agents(support(named("look up"))), "\"look up\" needs a name"),
        (agents(support(named("spawn_agent"))), "keeps for its own tools"),
        (agents(support(takes_text)), "object with named fields"),
        (agents(support(named("a")).with_tool(named("a"))), "clones of one tool"),
        (agents(support(twice.clone()).with_tool(twice.read_only())), "name of another tool"),
        (provider(Provider::new("far", "localhost:11434")), "http or https URL"),
        (provider(Provider::new("a/b", URL)), "no slash"),
        (provider(Provider::new("far", URL).with_key(" \n")), "empty key"),
        (provider(Provider::new("far", URL).with_price(f64::NAN, 1.0)), "dollars per million"),
        (provider(Provider::new("far", URL).with_context_window(0)), "above zero"),
    ] {
        let error = agents.build().unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn clones_of_a_tool_or_an_agent_can_be_shared() {
    let refund = Calls::default().refund_tool();
    let child = support(refund.clone());
    let lead = Agent::new("lead", "").with_tool(refund).with_child(child.clone());
    agents(lead).with_agent(child).build().unwrap();
}
