//! A worker beside a later release, whose format is made up here.

use homing_testdb::Cluster;
use homing_testkit::{MockModel, Reply};

use super::Fleet;
use crate::support::eventually;

const LATER_COMMIT: &str = r#"
    INSERT INTO homing_commits SELECT key, head, 1, E'{"format":3}\n{"invented":{}}\n'
        FROM homing_trees WHERE id = 'later';
    UPDATE homing_trees SET head = head + 2, unfinished = true, due = 0 WHERE id = 'later'"#;

const LATER_MAIL: &str = r#"
    INSERT INTO homing_mail (tree, body) VALUES
        ('mailed', '{"format":3,"session":"mailed","op":"invented"}'),
        ('mailed', '{"session":"mailed","op":{"send":"more"}}')"#;

const CONTENTS: &str = "
    SELECT body FROM homing_mail
    UNION ALL SELECT events FROM homing_commits JOIN homing_trees ON tree = key WHERE id <> 'other'
    ORDER BY 1";

#[test]
fn a_tree_or_mail_of_a_later_format_is_left_alone_and_reported_once() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::start(|_| Reply::text("Done."));
    let fleet = Fleet::new(cluster, &mock, "");
    for id in ["later", "mailed"] {
        fleet.homing("", &["run", "work", "--id", id]).exits(0);
    }
    fleet.wait_until_all_released();
    fleet.sql(LATER_COMMIT);
    fleet.sql(LATER_MAIL);
    let before = fleet.sql(CONTENTS);

    let worker = fleet.serve("", &[]);
    let reports = || worker.process.stderr().matches("upgrade Homing").count();
    eventually("both are reported", || (reports() >= 2).then_some(()));
    fleet.homing("", &["ls"]).exits(0).says("upgrade Homing").omits("damaged");
    fleet.homing("", &["store", "verify", "--json"]).exits(1).says("\"newer\"").omits("damaged");
    fleet.homing("", &["store", "gc", "--older-than", "0s"]).exits(1).says("upgrade Homing");
    fleet.homing("", &["send", "later", "more"]).exits(1).says("upgrade Homing");
    worker.submit("other");
    assert_eq!(worker.output("other"), "Done.");
    assert_eq!(worker.terminate().stderr.matches("upgrade Homing").count(), 2);
    assert_eq!(fleet.sql(CONTENTS), before);
}
