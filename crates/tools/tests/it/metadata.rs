//! What a file has besides its bytes outlives an edit and a rewind, or the model is told.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::support::{World, has, say_skipped, scope, skip};

/// Edits the file `a` and rewinds, and checks that neither changes what `facts` gives.
async fn assert_kept<T: PartialEq + std::fmt::Debug>(world: &World, facts: impl Fn(&Path) -> T) {
    let before = facts(&world.path("a"));
    assert_eq!(edit(world).await, "Edited a in 1 place.");
    assert_eq!(facts(&world.path("a")), before);
    world.tools.rewind("one", &scope("root").session, 0).await.unwrap();
    assert_eq!(world.read("a"), "one");
    assert_eq!(facts(&world.path("a")), before);
}

async fn edit(world: &World) -> String {
    world.agent().await.ok("edit_file", json!({"path": "a", "old": "one", "new": "two"})).await
}

fn world_with_a_file() -> World {
    let world = World::new("");
    world.write("a", "one");
    world
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(path, name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

#[tokio::test]
async fn the_owner_the_group_and_the_whole_mode_are_kept() {
    let world = world_with_a_file();
    // Only root can give a file away. For others the file stays their own.
    if rustix::process::geteuid().is_root() {
        chown(world.path("a"), Some(1234), Some(5678)).unwrap();
    }
    fs::set_permissions(world.path("a"), Permissions::from_mode(0o4550)).unwrap();
    assert_kept(&world, |path| {
        let file = fs::metadata(path).unwrap();
        (file.uid(), file.gid(), file.mode())
    })
    .await;
}

#[tokio::test]
async fn extended_attributes_are_kept() {
    let world = world_with_a_file();
    if setxattr(world.path("a"), "user.origin", b"scanner", XattrFlags::empty()).is_err() {
        return skip("this file system has no extended attributes");
    }
    assert_kept(&world, |path| attribute(path, "user.origin").unwrap()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_access_control_list_is_kept_and_none_is_inherited() {
    const ACCESS: &str = "system.posix_acl_access";
    // A version, and then a kind, rights and an id for the owner, user 1234, the group, the mask
    // and the others.
    let mut list = 2_u32.to_le_bytes().to_vec();
    for (kind, rights) in [(1_u16, 7_u16), (2, 6), (4, 4), (16, 6), (32, 0)] {
        list.extend([kind, rights, 1234, 0].into_iter().flat_map(u16::to_le_bytes));
    }
    for (path, name) in [("a", ACCESS), ("", "system.posix_acl_default")] {
        let world = world_with_a_file();
        if setxattr(world.path(path), name, &list, XattrFlags::empty()).is_err() {
            return skip("this file system has no access control lists");
        }
        assert_eq!(attribute(&world.path("a"), ACCESS).is_some(), name == ACCESS);
        assert_kept(&world, |path| (attribute(path, ACCESS), fs::metadata(path).unwrap().mode()))
            .await;
    }
}

#[tokio::test]
async fn a_hard_link_carries_no_write_outside_and_the_model_is_told() {
    let world = world_with_a_file();
    fs::hard_link(world.path("a"), world.path("../outside")).unwrap();
    has(&edit(&world).await, "lost its hard links");
    assert_eq!(world.read("a"), "two");
    assert_eq!(world.read("../outside"), "one");
}

/// Runs itself again as a user who may replace the file, but not give it back to its owner.
#[tokio::test]
async fn an_owner_that_cannot_be_kept_is_named() {
    use std::os::unix::process::CommandExt;
    const TOP: &str = "HOMING_TEST_OTHER_OWNER";
    const USER: u32 = 1234;

    if let Some(top) = std::env::var_os(TOP) {
        let world = World::with("", |options| options.workspace = Path::new(&top).join("work"));
        let report = edit(&world).await;
        has(&report, "its group (it was 0, and is now 1234)");
        return has(&report, "its owner (it was user 0, and is now 1234)");
    }
    if !rustix::process::geteuid().is_root() {
        return say_skipped("only root can make a file for another user");
    }
    let world = world_with_a_file();
    for folder in [&world.top, &world.path("")] {
        chown(folder, Some(USER), Some(USER)).unwrap();
    }
    chown(world.path("a"), Some(0), Some(0)).unwrap();
    fs::set_permissions(world.path("a"), Permissions::from_mode(0o666)).unwrap();
    // That user may not be able to reach this program where it is. A copy made by this process
    // could still be open in another test's child, and then would not start.
    let program = world.top.join("tests");
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg(std::env::current_exe().unwrap()).arg(&program).status().unwrap().success());
    let mut again = std::process::Command::new(program);
    again.args(["--exact", "metadata::an_owner_that_cannot_be_kept_is_named"]);
    again.env(TOP, &world.top).env("TMPDIR", &world.top).current_dir(&world.top);
    let output = again.uid(USER).gid(USER).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(world.read("a"), "two");
}
