//! What the feed does alike on every store, and what it does when a store loses it.

use std::time::Duration;

use homing_runtime::feed::{EntryKind, Listing};
use homing_storage::PostgresStore;
use homing_storage::sim::{SimDatabase, SimDisk};
use homing_testdb::Cluster;

use super::*;

/// `a` and `b` share a store.
async fn check_store(a: &Jobs, b: &Jobs) {
    gives_each_entry_once_through_either_worker(a, b).await;
    keeps_a_cursor_through_deletions_and_compaction(a, b).await;
    racing_workers_agree_on_one_order(a, b).await;
}

async fn gives_each_entry_once_through_either_worker(a: &Jobs, b: &Jobs) {
    let mut client = Client::default();
    assert_eq!(client.rest(b).await, NOTHING);
    finish(a, &["one", "two"]).await;
    assert_eq!(client.rest(b).await, ["one", "two"]);
    follow_up(b, "one", "again").await;
    assert_eq!(client.rest(a).await, ["again"]);

    let seen = a.feed().read(Topic::All, None, 10).await.unwrap().cursor;
    let (asked, ()) =
        tokio::join!(b.feed().wait(Topic::All, Some(&seen), 10), settle(a, "asks", "ask"));
    let asked = asked.unwrap();
    let session = "asks".parse().unwrap();
    assert_eq!(asked.entries[0].kind, EntryKind::Request { session, id: 1 });
    settle(a, "pauses", "pause").await;
    let paused = b.feed().read(Topic::All, Some(&asked.cursor), 10).await.unwrap();
    let kinds: Vec<_> = paused.entries.into_iter().map(|entry| entry.kind).collect();
    assert_eq!(kinds, [EntryKind::Pause { session: "pauses".parse().unwrap() }]);
    assert_eq!(b.overview(10).await.unwrap().unfinished, 2);
    assert_eq!(b.list_only(Listing::NeedingPerson, None, 10).await.unwrap().jobs.len(), 2);
    assert_eq!(b.waiting_calls(None, 10).await.unwrap().requests[0].request.tool, "rm");

    let session = a.session("asks").await.unwrap();
    session.decide(None, Decision::Approve).await.unwrap();
    session.outcome().await.unwrap();
    assert!(b.feed().read(Topic::Requests, None, 10).await.unwrap().entries.is_empty());
    assert_eq!(b.overview(10).await.unwrap().needing_person.len(), 1);
    assert_eq!(client.rest(b).await, ["approved"]);
}

async fn keeps_a_cursor_through_deletions_and_compaction(a: &Jobs, b: &Jobs) {
    let mut client = Client::default();
    client.rest(b).await;
    let mut absent = client.clone();
    for round in 0..80 {
        let text = format!("round {round}");
        settle(a, "reused", &text).await;
        assert_eq!(client.rest([a, b][round % 2]).await, [text]);
        // A tree is kept while the other worker has it in hand, which it may have for a moment.
        let delete = async {
            while !a.homing().delete("reused", Duration::ZERO).await.unwrap() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), delete).await.unwrap();
    }
    let listed = b.list(None, 10).await.unwrap().jobs;
    assert!(listed.iter().all(|listed| listed.job.id.as_str() != "reused"));
    finish(a, &["last"]).await;
    assert_eq!(absent.rest(a).await, ["last"]);
}

async fn racing_workers_agree_on_one_order(a: &Jobs, b: &Jobs) {
    let mut start = Client::default();
    start.rest(a).await;
    let work = async |jobs: &Jobs, name: &str| {
        let mut client = start.clone();
        let mut outputs = Vec::new();
        for number in 0..20 {
            jobs.submit(Task::new(format!("{name} {number}"))).await.unwrap();
            outputs.extend(client.page(jobs, 2).await);
        }
        while outputs.len() < 40 {
            jobs.feed().wait(Topic::Outcomes, client.cursor.as_deref(), 1).await.unwrap();
            outputs.extend(client.page(jobs, 7).await);
        }
        assert_eq!(client.rest(jobs).await, NOTHING);
        outputs
    };
    let (mut from_a, from_b) = soon(async { tokio::join!(work(a, "a"), work(b, "b")) }).await;
    assert_eq!(from_a, from_b);
    from_a.sort();
    from_a.dedup();
    assert_eq!(from_a.len(), 40);
}

/// `lose` destroys the cache, under two workers that have read it.
async fn check_loss(a: &Jobs, b: &Jobs, name: &str, lose: impl Fn()) {
    let [old, new] = ["old", "new"].map(|age| format!("{name}-{age}"));
    let mut client = Client::default();
    settle(a, &format!("{name}-asks"), "ask").await;
    finish(a, &[&old]).await;
    client.rest(a).await;
    let ids = entry_ids(b).await;
    lose();
    assert_eq!(entry_ids(b).await, ids);
    lose();
    // Its time must be later than the other's, for the rebuilt feed to have the same order.
    tokio::time::sleep(Duration::from_millis(2)).await;
    finish(a, &[&new]).await;
    assert_eq!(client.rest(a).await, [new]);
    assert_eq!(client.rest(b).await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn in_memory() {
    let store = MemoryStore::new();
    check_store(&worker(&store).await, &worker(&store).await).await;
}

#[tokio::test(start_paused = true)]
async fn on_a_simulated_disk_with_and_without_watches() {
    for has_watches in [true, false] {
        let disk = SimDisk::new(1);
        if !has_watches {
            disk.refuse_watches();
        }
        let a = worker(&disk.open().await.unwrap()).await;
        check_store(&a, &worker(&disk.open().await.unwrap()).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_simulated_database() {
    let database = SimDatabase::new(1, secs(10));
    let a = worker(&database.connect(START, None)).await;
    check_store(&a, &worker(&database.connect(START, None)).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_files() {
    let (_folder, store) = files().await;
    check_store(&worker(&store).await, &worker(&store).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let a = worker(&PostgresStore::connect(&url).await.unwrap()).await;
    check_store(&a, &worker(&PostgresStore::connect(&url).await.unwrap()).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_deleted_cut_or_overwritten_is_rebuilt() {
    let (folder, store) = files().await;
    let path = folder.path().join("feed.cache");
    let a = worker(&store).await;
    let b = worker(&store).await;
    check_loss(&a, &b, "deleted", || std::fs::remove_file(&path).unwrap()).await;
    check_loss(&a, &b, "overwritten", || std::fs::write(&path, "not a feed\n").unwrap()).await;
    let cut = || {
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(&path, &bytes[..bytes.len() - 5]).unwrap();
    };
    check_loss(&a, &b, "cut", cut).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_is_dropped_emptied_or_spoiled_is_rebuilt() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    let store = PostgresStore::connect(&url).await.unwrap();
    let a = worker(&store).await;
    let b = worker(&store).await;
    for (name, sql) in [
        ("dropped", "DROP TABLE homing_feed"),
        ("emptied", "TRUNCATE homing_feed"),
        ("unchained", "UPDATE homing_feed SET tag = tag # 2, previous = 7"),
        ("spoiled", "UPDATE homing_feed SET tag = tag # 2, batch = 'not a batch'"),
    ] {
        check_loss(&a, &b, name, || drop(cluster.sql(&url, sql))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_user_who_may_not_add_tables_still_gets_every_outcome() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    finish(&worker(&PostgresStore::connect(&url).await.unwrap()).await, &["one"]).await;
    cluster.sql(&url, "CREATE ROLE limited; GRANT ALL ON ALL TABLES IN SCHEMA public TO limited");
    let limited = format!("{url}?options=-c%20role%3Dlimited");
    let jobs = worker(&PostgresStore::connect(&limited).await.unwrap()).await;
    let mut client = Client::default();
    assert_eq!(client.rest(&jobs).await, ["one"]);
    finish(&jobs, &["two"]).await;
    assert_eq!(client.rest(&jobs).await, ["two"]);
    assert_eq!(cluster.sql(&url, "SELECT to_regclass('homing_feed') IS NULL"), "t");
}

#[tokio::test(flavor = "multi_thread")]
async fn stores_in_two_schemas_of_one_search_path_have_a_feed_each() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database();
    cluster.sql(&url, "CREATE SCHEMA tenant");
    for (name, path) in [("first", "public"), ("second", "tenant,public")] {
        let url = format!("{url}?options=-csearch_path%3D{path}");
        let jobs = worker(&PostgresStore::connect(&url).await.unwrap()).await;
        finish(&jobs, &[name]).await;
        assert_eq!(Client::default().rest(&jobs).await, [name]);
    }
    let logs = "SELECT count(*) FROM pg_tables WHERE tablename = 'homing_feed'";
    assert_eq!(cluster.sql(&url, logs), "2");
}

#[tokio::test(start_paused = true)]
async fn on_a_full_disk_jobs_are_listed_and_outcomes_wait_for_room() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    let mut client = Client::default();
    finish(&jobs, &["one"]).await;
    assert_eq!(client.rest(&jobs).await, ["one"]);
    finish(&jobs, &["two"]).await;
    disk.set_capacity(Some(disk.stored_bytes() + 10));
    assert_eq!(jobs.list(None, 10).await.unwrap().jobs.len(), 2);
    assert_eq!(client.try_page(&jobs, 10).await.unwrap_err().kind(), ErrorKind::Unavailable);
    disk.set_capacity(None);
    assert_eq!(client.rest(&jobs).await, ["two"]);
}

#[tokio::test(start_paused = true)]
async fn expired_jobs_are_deleted_from_a_full_disk() {
    let disk = SimDisk::new(1);
    let builder = Homing::builder(Echo).start_time(START);
    let homing = builder.open(disk.open().await.unwrap()).await.unwrap();
    let mut config = JobConfig::default();
    config.retain_completed = Some(secs(10));
    let jobs = Jobs::new(homing, config);
    finish(&jobs, &["old"]).await;
    disk.set_capacity(Some(disk.stored_bytes()));
    pass(60).await;
    assert_eq!(disk.read("trees/old.jsonl"), None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_overflows_misses_nothing() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    let mut client = Client::default();
    client.rest(&jobs).await;
    finish(&jobs, &["one"]).await;
    disk.overflow_watches();
    assert_eq!(client.rest(&jobs).await, ["one"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_tree_hides_no_other_and_comes_back_when_it_is_whole() {
    let (folder, store) = files().await;
    let jobs = worker(&store).await;
    finish(&jobs, &["bad", "good"]).await;
    let path = folder.path().join("trees/bad.jsonl");
    let whole = std::fs::read_to_string(&path).unwrap();
    entry_ids(&jobs).await;
    std::fs::write(&path, whole.replace("bad", "mad")).unwrap();
    let mut client = Client::default();
    assert_eq!(client.rest(&worker(&store).await).await, ["good"]);
    std::fs::write(&path, whole).unwrap();
    assert_eq!(client.rest(&worker(&store).await).await, ["bad"]);
}
