//! A child that gets a message while its branch is being merged.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use homing_testkit::{Gate, MockModel, Reply};

use super::shell;
use crate::support::{Machine, Started, USER_CONFIG};

/// Adds two files. Told to, it takes one back, and answers once the gate is open.
fn fickle(gate: &Gate) -> MockModel {
    let gate = gate.clone();
    MockModel::start(move |request| match request.turn() {
        0 => shell("touch kept undone"),
        2 => shell("rm undone"),
        3 => Reply::text("Undone.").held(&gate),
        _ => Reply::text("Done."),
    })
}

fn finish_the_list(machine: &Machine) {
    let config = machine.text(USER_CONFIG) + "\n[sandbox]\nenabled = false";
    machine.write(USER_CONFIG, config);
    let each = ["each", "--id", "job", "--worktree", "--allow", "shell", "--task", "Do {}"];
    machine.homing_reading("a", &each).exits(0);
}

/// Gives a merge that is in the middle of its check, and a follow-up that is about to answer. The
/// check passes or fails as `last_step` does, once the file `home/go` is there.
fn overlapping(machine: &Machine, mock: &MockModel, last_step: &str) -> (Started, Started) {
    finish_the_list(machine);
    let check = format!("echo >> ~/seen; until test -e ~/go; do sleep 0.02; done; {last_step}");
    let merging = machine.start(&["merge", "job", "--verify", &check, "--resolve"]);
    machine.wait_for_lines("home/seen", 1);
    let following = machine.start(&["send", "job.a", "Take one back", "--wait"]);
    mock.wait_for(|request| request.turn() == 3);
    (merging, following)
}

#[test]
fn what_was_checked_lands_and_the_next_merge_lands_what_the_follow_up_undid() {
    for ends_first in [false, true] {
        let gate = Gate::new();
        let mock = fickle(&gate);
        let machine = Machine::with_model(&mock, "").with_files(&[]);
        let (merging, following) = overlapping(&machine, &mock, "true");
        if ends_first {
            gate.open();
            machine.wait_until("job.a", "completed");
        }
        machine.write("home/go", "");
        merging.wait().exits(0);
        assert_eq!(machine.git(&["ls-files"]), "kept\nundone\n");

        gate.open();
        following.wait().exits(0);
        machine.homing(&["merge", "job"]).exits(0);
        assert_eq!(machine.git(&["ls-files"]), "kept\n");
    }
}

#[test]
fn a_branch_that_fails_the_check_is_not_handed_back_while_a_follow_up_works_on_it() {
    let gate = Gate::new();
    let mock = fickle(&gate);
    let machine = Machine::with_model(&mock, "").with_files(&[]);
    let (merging, following) = overlapping(&machine, &mock, "test ! -e undone");
    machine.write("work/theirs", "").commit();
    machine.write("home/go", "");
    merging.wait().exits(1).says("its worktree is in use");

    gate.open();
    following.wait().exits(0);
    machine.homing(&["merge", "job"]).exits(0);
    assert_eq!(machine.git(&["ls-files"]), "kept\ntheirs\n");
}

#[test]
fn a_follow_up_that_begins_as_its_branch_is_deleted_starts_from_what_landed() {
    let gate = Gate::new();
    gate.open();
    let mock = fickle(&gate);
    let machine = Machine::with_model(&mock, "").with_files(&[]);
    finish_the_list(&machine);
    // The last second lets the follow-up get as far as it can. The result is the same without it.
    let home = machine.path("home");
    let git = format!(
        "#!/bin/sh
        case \"$*\" in *'branch --delete'*)
            echo >> '{home}/seen'
            until test -e '{home}/go'; do sleep 0.02; done
            sleep 1;;
        esac
        exec /usr/bin/git \"$@\"",
        home = home.display()
    );
    machine.write("bin/git", git);
    set_permissions(machine.path("bin/git"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", machine.path("bin").display());
    let merging = Started::new(machine.command(&["merge", "job"]).env("PATH", path));
    machine.wait_for_lines("home/seen", 1);
    let following = machine.start(&["send", "job.a", "Take one back", "--wait"]);
    machine.wait_until("job.a", "running");
    machine.write("home/go", "");
    merging.wait().exits(0);
    following.wait().exits(0);

    machine.homing(&["merge", "job"]).exits(0);
    assert_eq!(machine.git(&["ls-files"]), "kept\n");
}
