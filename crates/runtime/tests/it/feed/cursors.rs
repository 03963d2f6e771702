//! Cursors from other times and other logs.

use homing_storage::sim::SimDisk;

use super::*;

/// A cursor as release 0.1 gave it: a floor, and the outcomes above it that were given.
fn released_cursor(floor: &Job, above: &[&Job]) -> String {
    let tag = |job: &Job| u64::from_str_radix(&job.incarnation[26..], 16).unwrap() + 1;
    let above: String = above.iter().map(|job| format!("-{:x}", tag(job))).collect();
    let body = format!("c{:x}-{:x}{above}", floor.finished.unwrap().as_millis(), tag(floor));
    format!("{body}.{}", &homing_domain::sha256(&body)[..4])
}

async fn finish_in_turn(jobs: &Jobs, ids: &[&str]) {
    for id in ids {
        finish(jobs, &[id]).await;
        pass(1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_released_cursor_gives_what_it_had_not_given_and_then_becomes_a_short_one() {
    let store = MemoryStore::new();
    let jobs = worker(&store).await;
    finish_in_turn(&jobs, &["a", "b", "c", "d", "e", "f"]).await;
    let floor = jobs.get("b").await.unwrap();
    let above = jobs.get("e").await.unwrap();
    let mut client = Client { cursor: Some(released_cursor(&floor, &[&above])) };
    assert_eq!(client.page(&jobs, 1).await, ["c"]);
    // This worker's clock starts again, so its outcome is older than the floor.
    finish(&worker(&store).await, &["late"]).await;
    assert_eq!(client.rest(&jobs).await, ["d", "f", "late"]);
    assert!(client.cursor.unwrap().len() < 30);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_for_an_age_leaves_out_what_is_older() {
    let jobs = worker(&MemoryStore::new()).await;
    finish_in_turn(&jobs, &["a", "b", "c"]).await;
    assert_eq!(Client { cursor: Some(jobs.cursor_since(secs(2))) }.rest(&jobs).await, ["b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn an_outcome_from_a_worker_whose_clock_is_a_day_behind_is_collected() {
    let store = MemoryStore::new();
    let jobs = worker(&store).await;
    pass(86_400).await;
    finish_in_turn(&jobs, &["today"]).await;
    pass(3600).await;
    let mut client = Client::default();
    assert_eq!(client.rest(&jobs).await, ["today"]);
    finish(&worker(&store).await, &["yesterday"]).await;
    assert_eq!(client.rest(&jobs).await, ["yesterday"]);
}

#[tokio::test(start_paused = true)]
async fn where_a_rebuilt_feed_has_another_order_a_cursor_repeats_and_misses_nothing() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    pass(100).await;
    finish_in_turn(&jobs, &["a", "b"]).await;
    let mut client = Client::default();
    assert_eq!(client.rest(&jobs).await, ["a", "b"]);
    finish(&worker(&disk.open().await.unwrap()).await, &["earlier"]).await;
    disk.write("feed.cache", b"").unwrap();
    assert_eq!(client.rest(&jobs).await, ["a", "b", "earlier"]);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_past_the_end_of_a_restored_feed_goes_back_to_where_they_part() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    let mut client = Client::default();
    pass(100).await;
    finish_in_turn(&jobs, &["kept"]).await;
    client.rest(&jobs).await;
    let backup = disk.read("feed.cache").unwrap();
    finish_in_turn(&jobs, &["lost"]).await;
    client.rest(&jobs).await;
    disk.write("feed.cache", &backup).unwrap();
    finish(&worker(&disk.open().await.unwrap()).await, &["earlier"]).await;
    assert_eq!(client.rest(&jobs).await, ["earlier", "lost"]);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_was_miscopied_or_is_for_another_list_is_refused() {
    let jobs = worker(&MemoryStore::new()).await;
    finish(&jobs, &["a"]).await;
    let miscopied = jobs.collect(None, 1).await.unwrap().cursor.replace("-1-", "-2-");
    let of_calls = jobs.waiting_calls(None, 1).await.unwrap().cursor;
    for cursor in [&miscopied, &of_calls, "", ".", "é.e9b3"] {
        let refused = jobs.collect(Some(cursor), 1).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Invalid, "{cursor}");
    }
}
