//! A read of a tree that was read before costs what it returns, and is never out of date.

use homing_domain::TreeId;
use homing_storage::upkeep;

use crate::harness::*;

const ITEMS: usize = 400;
const ITEM_BYTES: usize = 10_000;

/// Makes `p` a tree of 4 MB with the finished child `c`, and returns the run of its root.
async fn large_tree(w: &World, letter: &str) -> Puppet {
    let (mut p, [mut c]) = w.family(["c"]).await;
    for _ in 0..ITEMS / 20 {
        let item = letter.repeat(ITEM_BYTES);
        p.record(move |step| {
            for _ in 0..20 {
                step.append(item.clone());
            }
            step
        })
        .await;
    }
    c.answer(format!("{letter} found")).await;
    w.output("p.c").await;
    p.safe_point().await;
    p
}

async fn page(observer: &Observer, id: &str, after: Option<&str>, limit: usize) -> Vec<EventView> {
    let mut events = observer.events(id, after).await.unwrap();
    let mut page = Vec::new();
    while page.len() < limit
        && let Some(event) = events.next().await.unwrap()
    {
        page.push(event);
    }
    page
}

async fn output(observer: &Observer, id: &str) -> Option<String> {
    observer.snapshot(id).await.unwrap().outcome(id).await.unwrap()?.output
}

#[tokio::test]
async fn a_session_or_a_page_of_a_large_tree_costs_what_it_returns() {
    let (_folder, store) = files().await;
    let w = World::on(&store).await;
    let mut p = large_tree(&w, "a").await;
    let all = w.events("p").await;
    let tap = Tap::new(&store);
    let observer = Observer::new(&tap.store());
    observer.snapshot("p").await.unwrap();
    assert!(tap.take_bytes_read() > ITEMS * ITEM_BYTES);

    assert_eq!(output(&observer, "p.c").await.unwrap(), "a found");
    assert!(tap.take_bytes_read() < 1000);

    let entries = observer.snapshot("p").await.unwrap().transcript("p", 300..305).await.unwrap();
    assert_eq!(entries, vec![Entry::Item("a".repeat(ITEM_BYTES).into()); 5]);
    assert!(tap.take_bytes_read() < 6 * ITEM_BYTES);

    assert_eq!(page(&observer, "p", Some(&all[299].cursor), 20).await, all[300..320]);
    assert!(tap.take_bytes_read() < 30 * ITEM_BYTES);

    let of_child = all.iter().filter(|event| event.session.as_str() == "p.c").cloned();
    assert_eq!(page(&observer, "p.c", None, 1000).await, of_child.collect::<Vec<_>>());
    assert!(tap.take_bytes_read() < 2000);

    p.answer("done").await;
    assert_eq!(output(&observer, "p").await.unwrap(), "done");
    assert!(tap.take_bytes_read() < 2000);
}

#[tokio::test]
async fn a_snapshot_stays_as_of_its_commit_while_later_reads_move_on() {
    let w = World::new().await;
    let mut p = large_tree(&w, "a").await;
    let mut earlier = w.snapshot("p").await;
    p.answer("done").await;
    assert_eq!(w.status("p").await, Status::Completed);
    assert_eq!(earlier.root().status, Status::Running);
    assert!(earlier.refresh().await.unwrap());
    assert_eq!(earlier.outcome("p").await.unwrap().unwrap().output.unwrap(), "done");
}

#[tokio::test]
async fn a_tree_that_another_process_deletes_and_makes_again_is_read_afresh() {
    let (_folder, store) = files().await;
    let w = World::on(&store).await;
    let observer = Observer::new(&store);
    large_tree(&w, "a").await.answer("done").await;
    w.idle().await;
    let cursor = observer.snapshot("p").await.unwrap().cursor();

    assert_eq!(w.delete("p", secs(0)).await, Ok(true));
    large_tree(&w, "b").await.answer("done").await;
    w.idle().await;
    assert_eq!(output(&observer, "p.c").await.unwrap(), "b found");
    assert_eq!(observer.events("p", Some(&cursor)).await.unwrap_err().kind(), ErrorKind::Stale);

    assert_eq!(w.delete("p", secs(0)).await, Ok(true));
    assert_eq!(observer.snapshot("p").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn damage_and_its_repair_are_seen_by_a_reader_that_knew_the_tree_whole() {
    let (folder, store) = files().await;
    let w = World::on(&store).await;
    large_tree(&w, "a").await.answer("done").await;
    w.idle().await;
    w.shutdown().await;
    let observer = Observer::new(&store);
    let all = page(&observer, "p", None, usize::MAX).await;

    let path = folder.path().join("trees/p.jsonl");
    let journal = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, journal.replace("a found", "a fault, and longer")).unwrap();
    assert_eq!(observer.snapshot("p").await.unwrap_err().kind(), ErrorKind::Damaged);
    let mut events = observer.events("p", None).await.unwrap();
    let mut intact = Vec::new();
    let error = loop {
        match events.next().await {
            Ok(event) => intact.push(event.unwrap()),
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert!(intact.len() > ITEMS && all.starts_with(&intact));

    upkeep::repair(&store, &"p".parse::<TreeId>().unwrap()).await.unwrap();
    assert_eq!(output(&observer, "p.c").await, None);
    assert_eq!(page(&observer, "p", None, usize::MAX).await, intact);
}
