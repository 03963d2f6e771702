#![allow(clippy::unwrap_used)]

use homing_domain::{Event, Json, Timestamp};
use homing_storage::{MemoryStore, SessionStore, Take};

use super::*;

/// Adds a label of this size, which the state keeps, and makes the tree first if it is missing.
async fn grow(store: &dyn Backend, id: &str, bytes: usize) {
    let Take::Owned(mut journal) = store.take(&id.parse().unwrap(), true).await.unwrap() else {
        panic!("the tree is owned");
    };
    let mut events = Vec::new();
    if journal.next().await.unwrap().unwrap().is_empty() {
        let incarnation = uuid::Uuid::new_v4();
        events.push(Event::Created { incarnation, scope: String::new(), digest: String::new() });
    }
    let value = Json::of(&"x".repeat(bytes)).unwrap();
    events.push(Event::LabelSet { name: uuid::Uuid::new_v4().to_string(), value });
    journal.append(Timestamp::default(), &journal::encode(&events).unwrap()).await.unwrap();
}

async fn read(cache: &TreeCache, store: &dyn Backend, id: &str) -> Folded {
    cache.read(store, &id.parse().unwrap()).await.unwrap().unwrap().0
}

fn kept(cache: &TreeCache) -> Vec<String> {
    lock(&cache.trees).by_id.keys().map(TreeId::to_string).collect()
}

#[tokio::test]
async fn the_trees_used_longest_ago_make_room_and_one_over_the_bound_is_not_kept() {
    let store = &*MemoryStore::new().backend();
    let cache = TreeCache { max_bytes: 250_000, ..TreeCache::default() };
    let sizes = [("a", 100_000), ("b", 100_000), ("c", 100_000), ("huge", 300_000), ("tiny", 10)];
    for (id, bytes) in sizes {
        grow(store, id, bytes).await;
    }
    for id in ["a", "b", "a", "c", "huge", "tiny"] {
        read(&cache, store, id).await;
    }
    assert_eq!(kept(&cache), ["a", "c"]);

    grow(store, "a", 100_000).await;
    read(&cache, store, "a").await;
    assert_eq!(kept(&cache), ["a"]);

    grow(store, "a", 100_000).await;
    assert_eq!(read(&cache, store, "a").await.tree.labels.len(), 3);
    assert_eq!(kept(&cache), [""; 0]);
}

#[tokio::test]
async fn a_tree_is_copied_only_for_a_reader_that_still_holds_it() {
    let store = &*MemoryStore::new().backend();
    let cache = TreeCache::default();
    grow(store, "t", 100_000).await;
    let address = Arc::as_ptr(&read(&cache, store, "t").await.tree);
    grow(store, "t", 1).await;
    let held = read(&cache, store, "t").await;
    assert_eq!(Arc::as_ptr(&held.tree), address);

    grow(store, "t", 1).await;
    assert_eq!(read(&cache, store, "t").await.tree.labels.len(), 3);
    assert_eq!(held.tree.labels.len(), 2);
}
