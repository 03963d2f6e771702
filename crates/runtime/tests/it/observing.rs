//! Reading trees and their events.

use crate::harness::*;

async fn small_tree(w: &World) {
    let (mut p, [mut c]) = w.family(["c"]).await;
    p.wait(Until::All).await;
    c.answer("found").await;
    w.run("p").await.answer("done").await;
}

#[tokio::test(start_paused = true)]
async fn reading_on_from_any_cursor_gives_exactly_the_rest() {
    let (_folder, store) = files().await;
    let w = World::on(&store).await;
    small_tree(&w).await;
    for id in ["p", "p.c"] {
        let all = w.events(id).await;
        assert_eq!(all.last().unwrap().kind, "published");
        assert!(all.iter().all(|event| event.session.as_str().starts_with(id)));
        for (index, event) in all.iter().enumerate() {
            let mut events = Observer::new(&store).events(id, Some(&event.cursor)).await.unwrap();
            for expected in &all[index + 1..] {
                assert_eq!(events.next().await.unwrap().as_ref(), Some(expected));
            }
            assert!(events.next().await.unwrap().is_none() && events.is_finished());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_sees_every_event_once_and_at_once() {
    let w = World::new().await;
    w.start("p", named("p")).await.unwrap();
    let (mut events, mut seen) = (w.observer().events("p", None).await.unwrap(), Vec::new());
    let follow = async {
        while !events.is_finished() {
            match events.next().await.unwrap() {
                Some(event) => seen.push(event),
                None => events.may_have_more().await,
            }
        }
    };
    tokio::join!(soon(follow), small_tree(&w));
    assert_eq!((w.now(), &seen), (START, &w.events("p").await));
    let positions = seen.iter().map(|event| event.cursor.rsplit('.').next().unwrap().parse());
    assert!(positions.eq((1..=seen.len()).map(Ok)));
}

#[tokio::test(start_paused = true)]
async fn events_go_on_from_a_snapshot_and_a_made_up_cursor_is_refused() {
    let w = World::new().await;
    let _p = w.root("p").await;
    let cursor = w.snapshot("p").await.cursor();
    w.at("p").send("hello").await.unwrap();
    let mut events = w.observer().events("p", Some(&cursor)).await.unwrap();
    let event = events.next().await.unwrap().unwrap();
    assert_eq!((event.kind.as_str(), &event.data["text"]), ("delivered", &"hello".into()));
    for cursor in [String::new(), "1.2".into(), cursor + "00"] {
        let refused = w.observer().events("p", Some(&cursor)).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[tokio::test(start_paused = true)]
async fn trees_are_listed_newest_first_in_pages() {
    let w = World::new().await;
    for id in ["a", "b", "c"] {
        w.root(id).await.answer("done").await;
        pass(1).await;
    }
    let first = w.observer().list(None, 2).await.unwrap();
    let rest = w.observer().list(first.next.as_deref(), 2).await.unwrap();
    let ids: Vec<_> =
        first.trees.iter().chain(&rest.trees).map(|tree| tree.root.as_str()).collect();
    assert_eq!((ids, &rest.next), (vec!["c", "b", "a"], &None));
}
