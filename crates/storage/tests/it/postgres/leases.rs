use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use homing_domain::Timestamp;
use homing_storage::*;
use homing_testdb::Cluster;
use tokio::task::JoinSet;

use super::proxy::Proxy;
use super::{patient, worker};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_is_renewed_and_a_cut_off_worker_knows_first_that_it_is_lost() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let proxy = Proxy::start(cluster, &url).await;
    let a = worker(patient().lease(Duration::from_secs(4)), &proxy.url).await;
    let b = worker(patient().poll_only(true), &url).await;
    let mut stale = own(&*a, "t").await;
    stale.append(at(1), &[event(0)]).await.unwrap();
    let expiry = || cluster.sql(&url, "SELECT expires FROM homing_trees");
    let first = expiry();
    soon(async {
        while expiry() == first {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;

    proxy.frozen.send_replace(true);
    let mut watch = b.watch().await.unwrap();
    let (lost, late) = (stale.lost(), [event("stale")]);
    let takeover = async {
        hinted(&mut *watch, "t").await;
        own(&*b, "t").await
    };
    let (appended, mut journal) = tokio::join!(stale.append(at(2), &late), takeover);
    assert!(appended.unwrap_err().is_transient());
    tokio::time::timeout(Duration::ZERO, lost).await.expect("it was lost before it was taken");

    // The statement that was held back now reaches the database.
    proxy.frozen.send_replace(false);
    assert!(stale.release(Rest::Finished).await.is_err());
    write(&*a, "other", &["0"], Rest::Finished).await;
    journal.append(at(3), &[event(1)]).await.unwrap();
    assert_eq!(history(&*a, "t").await.unwrap(), events(2));
}

#[tokio::test]
async fn a_worker_that_does_not_know_it_was_replaced_changes_nothing() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let (a, b) = (worker(patient(), &url).await, worker(patient(), &url).await);
    write(&*a, "t", &["0"], Rest::Idle(None)).await;
    a.post(&id("t"), event("mail")).await.unwrap();
    let mut replaced = Vec::new();
    for _ in 0..2 {
        replaced.push(own(&*a, "t").await);
        cluster.sql(&url, "UPDATE homing_trees SET expires = now()");
    }
    let mut journal = own(&*b, "t").await;
    let key = journal.mail().await.unwrap().remove(0).key;
    replaced[0].remove_mail(&[key]).await.unwrap();
    assert!(replaced[0].pin().await.is_err());
    assert!(replaced[0].append(at(1), &[event("stale")]).await.is_err());
    let refusal = replaced.remove(1).release(Rest::Finished).await.unwrap_err();
    assert!(refusal.is_transient() && refusal.to_string().contains("has taken the tree"));
    assert!(a.is_owned(&id("t")).await.unwrap() && a.has_mail(&id("t")).await.unwrap());
    journal.append(at(1), &[event(1)]).await.unwrap();
    assert_eq!(history(&*a, "t").await.unwrap(), events(2));
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_acknowledged_and_stored_once() {
    let Some(cluster) = Cluster::shared() else { return };
    let proxy = Proxy::start(cluster, &cluster.database()).await;
    let store = worker(patient(), &proxy.url).await;
    let mut journal = own(&*store, "t").await;
    for n in 0..3 {
        proxy.lose_reply.store(true, Ordering::SeqCst);
        journal.append(at(1), &[event(n)]).await.unwrap();
        assert!(!proxy.lose_reply.load(Ordering::SeqCst));
    }
    assert_eq!(history(&*store, "t").await.unwrap(), events(3));
}

#[tokio::test]
async fn commits_of_many_trees_share_a_transaction() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient(), &url).await;
    let mut journals = Vec::new();
    for n in 0..40 {
        journals.push((n, own(&*store, &format!("t{n}")).await));
    }
    let append = async |(n, mut journal): (u8, Box<dyn Journal>)| {
        journal.append(at(1), &[event(n)]).await.unwrap();
    };
    journals.into_iter().map(append).collect::<JoinSet<_>>().join_all().await;
    let count = cluster.sql(&url, "SELECT count(DISTINCT xmin::text) FROM homing_commits");
    assert!(count.parse::<u8>().unwrap() <= 3, "{count}");
    for n in 0..40 {
        assert_eq!(history(&*store, &format!("t{n}")).await.unwrap(), [event(n)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_waited_out_and_loses_nothing() {
    let Some(cluster) = Cluster::start() else { return };
    let url = cluster.database();
    // Homing's commits must be durable even so.
    cluster.sql(&url, "ALTER SYSTEM SET synchronous_commit = off");
    cluster.sql(&url, "ALTER SYSTEM SET wal_writer_delay = '10s'");
    drop(worker(patient(), &url).await);
    cluster.sql(&url, "CHECKPOINT");
    cluster.restart();
    let (a, b) = (worker(patient(), &url).await, worker(patient(), &url).await);
    let mut watch = b.watch().await.unwrap();
    let mut journal = own(&*a, "t").await;
    journal.append(at(1), &[event(0)]).await.unwrap();
    let mut dropped = own(&*a, "dropped").await;
    dropped.append(at(1), &[event(0)]).await.unwrap();

    cluster.stop();
    drop(dropped);
    assert!(a.has_mail(&id("t")).await.unwrap_err().is_transient());
    assert!(patient().connect(&url).await.unwrap_err().is_transient());
    let appending = tokio::spawn(async move {
        journal.append(at(1), &[event(1)]).await.unwrap();
        journal
    });
    cluster.resume();
    let journal = soon(appending).await.unwrap();
    assert_eq!(history(&*b, "t").await.unwrap(), events(2));
    journal.release(Rest::Idle(None)).await.unwrap();
    write(&*a, "after", &["0"], Rest::Runnable).await;
    hinted(&mut *watch, "after").await;
    // Long before its lease would run out.
    own(&*b, "dropped").await;
}

#[tokio::test]
async fn polling_hints_once_at_due_and_abandoned_trees_and_never_at_sleeping_ones() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let (store, other) = (
        worker(patient().poll_only(true), &url).await,
        worker(patient().poll_only(true), &url).await,
    );
    let now = Timestamp::from(SystemTime::now());
    let rests = [None, Some(now.after(Duration::from_secs(3600))), Some(now)].map(Rest::Idle);
    for (tree, rest) in ["paused", "asleep", "due"].into_iter().zip(rests) {
        write(&*other, tree, &["0"], rest).await;
    }
    let mut watch = store.watch().await.unwrap();
    let mut expect = async |tree| assert_eq!(soon(watch.next()).await, Hint::Tree(id(tree)));
    expect("due").await;
    own(&*other, "abandoned").await.append(at(1), &[event(0)]).await.unwrap();
    expect("abandoned").await;
    for _ in 0..2 {
        other.post(&id("due"), event("mail")).await.unwrap();
        expect("due").await;
    }
    own(&*other, "abandoned").await.release(Rest::Runnable).await.unwrap();
    expect("abandoned").await;
}

#[tokio::test]
async fn trees_that_nobody_takes_hide_no_other_from_polling() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient().poll_only(true), &url).await;
    let crowd = "SELECT 't' || n, 1, true, 0 FROM generate_series(1, 9000) n";
    cluster.sql(&url, &format!("INSERT INTO homing_trees (id, head, unfinished, due) {crowd}"));
    let (mut watch, mut seen) = (store.watch().await.unwrap(), HashSet::new());
    while seen.len() < 9000 {
        let Hint::Tree(tree) = soon(watch.next()).await else { panic!("too many hints") };
        assert!(seen.insert(tree));
    }
}

#[tokio::test]
async fn a_pinned_tree_is_for_its_host_to_run_unless_the_workspace_is_shared() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let on = async |host: &str, shared: bool| {
        let url = format!("{url}?homing_host={host}&homing_shared_workspace={shared}");
        worker(patient().poll_only(true), &url).await
    };
    for (tree, shared) in [("pinned", false), ("unpinned", true)] {
        let mut journal = own(&*on("here", shared).await, tree).await;
        journal.append(at(1), &[event(0)]).await.unwrap();
        journal.pin().await.unwrap();
        journal.release(Rest::Runnable).await.unwrap();
    }
    let there = on("there", false).await;
    assert_eq!(there.standing(&id("unpinned")).await.unwrap(), Standing::default());
    for (host, shared, elsewhere) in
        [("there", false, true), ("here", false, false), ("there", true, false)]
    {
        let store = on(host, shared).await;
        let expected = Standing { host: Some("here".into()), elsewhere, ..Standing::default() };
        assert_eq!(store.standing(&id("pinned")).await.unwrap(), expected);
        let journal = owned(store.take(&id("pinned"), false).await);
        assert_eq!(journal.is_elsewhere(), elsewhere);
        journal.release(Rest::Runnable).await.unwrap();
    }
    // A poll gives its trees in the order of their names.
    let mut watch = there.watch().await.unwrap();
    assert_eq!(soon(watch.next()).await, Hint::Tree(id("unpinned")));
}

#[tokio::test]
async fn a_missing_commit_is_damage_and_a_deleted_tree_leaves_no_row() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = worker(patient(), &url).await;
    write(&*store, "t", &["0", "1", "2", "3"], Rest::Finished).await;
    for first in [3, 1] {
        cluster.sql(&url, &format!("DELETE FROM homing_commits WHERE first = {first}"));
        let error = history(&*store, "t").await.unwrap_err().to_string();
        assert!(error.contains(&format!("event {first} is missing")), "{error}");
    }
    assert!(owned(store.take(&id("t"), false).await).delete().await.unwrap());
    assert_eq!(cluster.sql(&url, "SELECT count(*) FROM homing_commits"), "0");
}
