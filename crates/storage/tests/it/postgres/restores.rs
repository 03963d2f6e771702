//! A database that goes back to an earlier time.

use homing_storage::*;
use homing_testdb::Cluster;

use super::{patient, worker};
use crate::bookmarks::{at_end, is_refused};
use crate::support::*;

#[tokio::test]
async fn a_bookmark_does_not_fit_a_tree_that_was_restored_and_has_grown_again() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = &*worker(patient(), &url).await;
    write(store, "t", &["0", "old"], Rest::Finished).await;
    let bookmark = at_end(store).await;
    assert!(!is_refused(store, &bookmark).await);
    cluster
        .sql(&url, "DELETE FROM homing_commits WHERE first = 1; UPDATE homing_trees SET head = 1");
    assert!(is_refused(store, &bookmark).await);
    write(store, "t", &["new", "more"], Rest::Finished).await;
    assert!(is_refused(store, &bookmark).await);
}
