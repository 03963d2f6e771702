//! Rules by command and by path.

use homing_testkit::{MockModel, Reply, json};

use super::{Door, Site};

through_every_door!(a_childs_calls_are_judged_by_their_arguments);

fn a_childs_calls_are_judged_by_their_arguments(door: Door) {
    let shell = |command: &str| json!({"command": command});
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("t", 0) => Reply::call("spawn_agent", json!({"task": "work", "name": "kid"}))
            .and_call("wait_agents", json!({})),
        ("work", 0) => Reply::call("shell", shell("touch allowed"))
            .and_call("shell", shell("touch denied && rm .env"))
            .and_call("read_file", json!({"path": ".env"}))
            .and_call("grep", json!({"pattern": "KEY"}))
            .and_call("shell", shell("touch asked; mkdir folder")),
        _ => Reply::text("done"),
    });
    let config = "[permissions]\nallow = ['shell(touch *)']\ndeny = ['shell(rm *)']";
    let mut site = Site::new(door, &mock, config);
    site.machine.write("work/.env", "KEY=hunter2");
    site.machine
        .write("work/.claude/settings.json", r#"{"permissions": {"deny": ["Read(./.env)"]}}"#);
    let made = |site: &Site| {
        ["allowed", "denied", "asked"].map(|name| site.machine.path("work").join(name).exists())
    };
    site.start("t", None);
    assert_eq!(site.settled("t"), "paused");
    assert_eq!(made(&site), [true, false, false]);

    site.homing(&["resume", "t", "--allow", "shell(git *)"]).exits(3);
    site.homing(&["resume", "t", "--allow", "shell(mkdir *)", "--detach"]).exits(0);
    assert_eq!(site.settled("t"), "completed");
    assert_eq!(made(&site), [true, false, true]);
    assert!(!mock.requests().iter().any(|request| request.body().contains("hunter2")));
}
