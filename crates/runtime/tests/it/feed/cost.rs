//! What the feed costs, in calls to the disk and in bytes.

use std::time::Duration;

use homing_runtime::feed::Listing;
use homing_storage::sim::SimDisk;

use super::*;

/// The calls that `work` makes, and the bytes that it reads.
async fn cost<T>(disk: &SimDisk, work: impl Future<Output = Result<T>>) -> [u64; 2] {
    let before = disk.counts();
    work.await.unwrap();
    let after = disk.counts();
    [after.calls - before.calls, after.read - before.read]
}

/// The cost of each kind of read, in a store where half of the trees wait for approval.
async fn costs_with(trees: usize) -> Vec<[u64; 2]> {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    for number in 0..trees {
        settle(&jobs, &format!("t{number:04}"), ["ask", "done"][number % 2]).await;
    }
    let end = jobs.collect(None, trees).await.unwrap().cursor;
    let mut costs = vec![
        cost(&disk, jobs.collect(None, 10)).await,
        cost(&disk, jobs.waiting_calls(None, 10)).await,
        cost(&disk, jobs.collect(Some(&end), 10)).await,
        cost(&disk, jobs.list_only(Listing::NeedingPerson, None, 10)).await,
        cost(&disk, jobs.overview(10)).await,
    ];
    finish(&jobs, &["new"]).await;
    costs.push(cost(&disk, jobs.collect(Some(&end), 10)).await);
    costs
}

#[tokio::test(start_paused = true)]
async fn a_page_or_an_empty_poll_costs_no_more_in_a_store_of_twenty_times_the_trees() {
    let small = costs_with(30).await;
    let large = costs_with(600).await;
    for (few, many) in small.as_flattened().iter().zip(large.as_flattened()) {
        assert!(*many <= few * 2, "{small:?} became {large:?}");
    }
    let [calls, bytes] = large[2];
    assert!(calls < 10 && bytes < 100, "an empty poll made {calls} calls and read {bytes} bytes");
}

#[tokio::test(start_paused = true)]
async fn a_new_process_reads_no_journal_that_the_feed_covers() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    settle(&jobs, "long", &"x".repeat(100_000)).await;
    let end = jobs.collect(None, 10).await.unwrap().cursor;
    let next = worker(&disk.open().await.unwrap()).await;
    let [_, bytes] = cost(&disk, next.collect(Some(&end), 10)).await;
    assert!(bytes < 2000, "{bytes}");
}

#[tokio::test(start_paused = true)]
async fn a_page_of_one_trees_outcomes_does_not_read_its_journal_for_each() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    finish(&jobs, &["chat"]).await;
    for _ in 0..30 {
        follow_up(&jobs, "chat", &"x".repeat(5000)).await;
    }
    let [_, bytes] = cost(&disk, jobs.collect(None, 50)).await;
    assert!(bytes < 4 * disk.read("trees/chat.jsonl").unwrap().len() as u64, "{bytes}");
}

#[tokio::test(start_paused = true)]
async fn only_the_new_commits_of_a_long_running_tree_are_read() {
    let disk = SimDisk::new(1);
    let world = World::on(&disk.open().await.unwrap()).await;
    let jobs = Jobs::new(world.homing.clone(), JobConfig::default());
    world.start("long", Task::new("x".repeat(500_000))).await.unwrap();
    let mut run = world.run("long").await;
    jobs.collect(None, 10).await.unwrap();
    run.turn(|step| step.call("slow")).await;
    let [_, bytes] = cost(&disk, jobs.collect(None, 10)).await;
    assert!((100..2000).contains(&bytes), "{bytes}");
}

#[tokio::test(start_paused = true)]
async fn a_tree_makes_the_same_calls_whether_or_not_the_feed_is_in_use() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    let run = async |id| {
        quiet().await;
        let before = disk.counts();
        finish(&jobs, &[id]).await;
        quiet().await;
        [disk.counts().calls - before.calls, disk.counts().syncs - before.syncs]
    };
    let without = run("a").await;
    assert!(disk.read("feed.cache").is_none());
    jobs.collect(None, 10).await.unwrap();
    assert_eq!(run("b").await, without);
}

#[tokio::test(start_paused = true)]
async fn deleted_trees_do_not_make_the_feed_grow() {
    let disk = SimDisk::new(1);
    let jobs = worker(&disk.open().await.unwrap()).await;
    let mut client = Client::default();
    let mut sizes = Vec::new();
    for number in 0..1000 {
        let id = format!("t{number:04}");
        finish(&jobs, &[&id]).await;
        assert_eq!(client.page(&jobs, 10).await, [id.as_str()]);
        assert!(jobs.homing().delete(&id, Duration::ZERO).await.unwrap());
        sizes.push(disk.read("feed.cache").unwrap().len());
    }
    let early = sizes[..300].iter().max().unwrap();
    let late = sizes[700..].iter().max().unwrap();
    assert!(*late < early * 3 / 2, "{early} bytes became {late}");
}
