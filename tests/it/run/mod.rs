//! The main job through the real binary, against a mock model that is as strict as a real one.

mod crashes;
mod deletion;
mod delivery;
mod hints;
mod input;
mod limits;
mod newer;
mod outside;
mod surroundings;

use homing_testkit::{Gate, MockModel, Reply, json};

/// A reply that starts a child for each name, with the name as its task.
pub fn spawning(names: &[impl AsRef<str>]) -> Reply {
    let spawn = |reply: Reply, name: &str| {
        reply.and_call("spawn_agent", json!({"task": name, "name": name}))
    };
    names.iter().map(AsRef::as_ref).fold(Reply::text("Starting."), spawn)
}

/// The same, followed by a wait for them all.
pub fn delegating(names: &[impl AsRef<str>]) -> Reply {
    spawning(names).and_call("wait_agents", json!({}))
}

/// `p` starts `c` and keeps its run open until `parent` opens; `c` answers once `child` opens.
pub fn staying_open(child: &Gate, parent: &Gate) -> MockModel {
    let (child, parent) = (child.clone(), parent.clone());
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => spawning(&["c"]),
        ("p", 1) => Reply::call("list_agents", json!({})).held(&parent),
        ("p", _) => Reply::text(format!("heard {}", request.heard("from c"))),
        _ => Reply::text("from c").held(&child),
    })
}
