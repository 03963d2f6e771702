//! What finding the changed trees costs the database.

use homing_storage::feed::Scan;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_poll_goes_by_the_index_that_any_append_puts_its_tree_in() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient(), &url).await;
    let mut feed = store.feed().await.unwrap();
    cluster.sql(
        &url,
        "INSERT INTO homing_trees (id, head, fed) SELECT 't' || n, 5, 5 FROM generate_series(1, 20000) n;
        ANALYZE homing_trees; UPDATE homing_trees SET head = 6 WHERE id = 't7'",
    );
    let changed = feed.changes(Scan::Changed).await.unwrap().trees;
    assert_eq!(Vec::from_iter(changed.iter().map(|changed| changed.tree.as_str())), ["t7"]);
    feed.confirm(&changed).await.unwrap();
    assert_eq!(feed.changes(Scan::Changed).await.unwrap().trees, []);

    // A connection reports its counts when it ends.
    drop((feed, store));
    let others = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    let scans =
        "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'homing_trees_unfed'";
    let counted = async {
        while cluster.sql(&url, others) != "0" || cluster.sql(&url, scans) == "0" {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), counted).await.expect("the index was not used");
    let read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
        WHERE relname = 'homing_trees'";
    let rows: u64 = cluster.sql(&url, read).parse().unwrap();
    assert!(rows < 100, "{rows} rows were read");
}
