//! What a deleted tree leaves behind.

use homing_testkit::{Gate, MockModel, Reply, json};

use super::{Door, Site};
use crate::support::eventually;

through_every_door!(a_deleted_tree_takes_its_checkpoints_with_it);

const CONFIG: &str = "[permissions]\nallow = ['write']\n[server]\nretain_completed = '1s'";
const SECRET: &str = "what the file held before";

fn a_deleted_tree_takes_its_checkpoints_with_it(door: Door) {
    let may_answer = Gate::new();
    let mock = MockModel::start({
        let gate = may_answer.clone();
        move |request| match request.turn() {
            0 => Reply::call("write_file", json!({"path": "notes", "content": "new"})),
            _ => Reply::text("done").held(&gate),
        }
    });
    let mut site = Site::new(door, &mock, CONFIG);
    site.machine.write("work/notes", SECRET);
    site.start("t", None);
    mock.wait_for(|request| request.turn() == 1);
    assert!(holds_secret(&site));

    may_answer.open();
    site.delete_finished("t");
    eventually("the checkpoint is gone", || (!holds_secret(&site)).then_some(()));
    assert_eq!(site.machine.text("work/notes"), "new");
}

/// `grep`, since files come and go during the search.
fn holds_secret(site: &Site) -> bool {
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rqsF", SECRET]).arg(site.machine.path("home"));
    grep.status().unwrap().success()
}
