use homing_testdb::Cluster;
use homing_testkit::{AcpAgent, MockModel, Reply, json};

use super::{Fleet, using};
use crate::support::eventually;

#[test]
fn reading_editing_or_running_anything_pins_a_tree_unless_the_workspace_is_shared() {
    let Some(cluster) = Cluster::shared() else { return };
    for (tool, arguments, host) in [
        ("read_file", json!({"path": "a.txt"}), json!("here")),
        ("write_file", json!({"path": "a.txt", "content": "a"}), json!("here")),
        ("shell", json!({"command": "true"}), json!("here")),
        ("list_agents", json!({}), json!(null)),
    ] {
        let mock = using(tool, arguments);
        let fleet = Fleet::new(cluster, &mock, "");
        for (id, shared, host) in [("own", false, host), ("shared", true, json!(null))] {
            let settings = format!("homing_host=here&homing_shared_workspace={shared}");
            fleet.homing(&settings, &["run", "p", "--id", id, "--allow", "write,shell"]).exits(0);
            assert_eq!(fleet.tree(id)["host"], host, "{tool}");
        }
    }
}

#[test]
fn an_acp_agent_pins_its_tree_though_it_calls_no_tool() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::replying([Reply::text("Done.")]);
    let fleet = Fleet::new(cluster, &mock, &AcpAgent::Claude.config("coder", &mock));
    fleet.homing("homing_host=here", &["run", "p", "--id", "p", "--agent", "coder"]).exits(0);
    assert_eq!(fleet.tree("p")["host"], "here");
}

#[test]
fn another_host_delivers_to_a_pinned_tree_and_says_why_it_does_not_run_it() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = using("read_file", json!({"path": "a.txt"}));
    let (fleet, here, there) =
        (Fleet::new(cluster, &mock, ""), "homing_host=here", "homing_host=there");
    fleet.homing(here, &["run", "p", "--id", "p"]).exits(0);
    fleet.homing(there, &["send", "p", "more"]).exits(0).says("envelope 2");
    let epoch = fleet.sql("SELECT epoch FROM homing_trees");

    let waiter = fleet.start(there, &["resume", "p"]);
    let explanation = "`p` is pinned to the host \"here\", and waits for a worker there";
    eventually("it says why it waits", || waiter.stderr().contains(explanation).then_some(()));
    fleet.homing(there, &["ls"]).exits(0).says("queued (no owner; pinned to here)");
    fleet.homing(there, &["tree", "p"]).exits(0).says("pinned to the host \"here\"");
    assert_eq!((fleet.sql("SELECT epoch FROM homing_trees"), mock.requests().len()), (epoch, 2));

    assert_eq!(fleet.homing(here, &["resume", "p"]).exits(0).stdout, "more\n");
    assert_eq!(waiter.wait().exits(0).stdout, "more\n");
}
