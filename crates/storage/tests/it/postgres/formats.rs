//! Sharing a database with release 0.1, and losing the database.

use super::*;

const LATER: &str = r#"{"format":2,"op":"later"}"#;

/// The mailbox as release 0.1 reads it: it fails on a null, and so deletes nothing.
const NULL_BODIES: &str = "SELECT count(*) FROM homing_mail WHERE tree = 't' AND body IS NULL";

#[tokio::test]
async fn mail_of_a_later_format_is_guarded_for_as_long_as_it_waits() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient(), &url).await;
    // The table as release 0.1 made it.
    cluster.sql(&url, "ALTER TABLE homing_mail ALTER body SET NOT NULL");
    assert!(!store.post(&id("t"), LATER.into()).await.unwrap());
    write(&*store, "t", &["0"], Rest::Finished).await;
    assert!(store.post(&id("t"), event(1)).await.unwrap());
    assert_eq!(cluster.sql(&url, NULL_BODIES), "0");
    assert!(store.post(&id("t"), LATER.into()).await.unwrap());
    assert!(store.post(&id("t"), event(2)).await.unwrap());

    let mut journal = own(&*store, "t").await;
    let mail = journal.mail().await.unwrap();
    let bodies: Vec<_> = mail.iter().map(|mail| mail.body.clone()).collect();
    assert_eq!(bodies, [event(1), LATER.into(), event(2)]);
    for (piece, guards) in mail.into_iter().zip(["1", "0", "0"]) {
        journal.remove_mail(&[piece.key]).await.unwrap();
        assert_eq!(cluster.sql(&url, NULL_BODIES), guards);
    }
    assert!(!store.has_mail(&id("t")).await.unwrap());
    assert_eq!(cluster.sql(&url, "TABLE homing_schema"), "1");
}

#[tokio::test]
async fn a_user_who_may_not_change_the_table_is_told_what_its_owner_must_run() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    write(&*worker(patient(), &url).await, "t", &["0"], Rest::Finished).await;
    let password = homing_testdb::PASSWORD;
    let set_up = format!(
        "ALTER TABLE homing_mail ALTER body SET NOT NULL;
        CREATE ROLE guest LOGIN PASSWORD '{password}';
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO guest"
    );
    cluster.sql(&url, &set_up);
    let guest = worker(patient(), &url.replace("//homing:", "//guest:")).await;
    assert!(guest.post(&id("t"), event(1)).await.unwrap());
    let error = guest.post(&id("t"), LATER.into()).await.unwrap_err().to_string();
    cluster.sql(&url, error.split('`').nth(1).unwrap());
    assert!(guest.post(&id("t"), LATER.into()).await.unwrap());
}

#[tokio::test]
async fn tables_that_were_dropped_are_not_waited_for() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient(), &url).await;
    store.check().await.unwrap();
    cluster.sql(&url, "DROP TABLE homing_mail, homing_trees");
    for error in [store.check().await.err(), store.take(&id("t"), true).await.err()] {
        let error = error.unwrap();
        assert!(!error.is_transient() && error.to_string().contains("was deleted"), "{error}");
    }
}
