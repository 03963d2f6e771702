//! What every store does alike.

use std::time::Duration;

use bytes::Bytes;
use homing_storage::*;

use crate::support::*;

/// Runs the suite on the [`Pair`] that `$pair` resolves to, unless that is `None`.
macro_rules! conformance {
    ($pair:expr) => {
        conformance!($pair, "multi_thread");
    };
    ($pair:expr, $flavor:literal) => {
        conformance!($pair, $flavor;
            commits_come_back_with_their_positions_and_times,
            a_tree_has_one_owner_through_any_handle,
            racing_takers_get_one_owner,
            asking_who_owns_never_makes_a_take_fail,
            a_tree_without_a_commit_is_missing,
            a_reader_follows_until_the_tree_is_replaced,
            a_tree_that_is_deleted_under_a_reader_is_not_called_damaged,
            a_cancelled_read_loses_no_commit,
            events_come_in_the_order_asked,
            a_long_journal_is_read_in_batches,
            odd_bytes_come_back_unchanged,
            what_could_not_come_back_is_refused,
            an_owner_must_read_before_it_appends,
            mail_waits_in_order_until_removed,
            unfinished_means_marked_or_with_mail,
            a_tree_with_mail_is_not_deleted,
            a_racing_delete_never_drops_acknowledged_mail,
            pages_list_each_tree_once_newest_first,
            a_watch_hears_of_mail_and_of_other_handles_work,
        );
    };
    ($pair:expr, $flavor:literal; $($name:ident,)*) => {$(
        #[tokio::test(flavor = $flavor)]
        async fn $name() {
            if let Some(pair) = $pair.await {
                crate::conformance::$name(&pair).await;
            }
        }
    )*};
}

pub async fn commits_come_back_with_their_positions_and_times(Pair { a, b, .. }: &Pair) {
    let expected = vec![
        Commit { first: 0, at: at(5), events: vec![event(0), event(1)] },
        Commit { first: 2, at: at(9), events: vec![event(2)] },
    ];
    for commit in &expected {
        let mut journal = own(&**a, "t").await;
        journal.append(commit.at, &commit.events).await.unwrap();
        assert_eq!(journal.next().await.unwrap(), Some(vec![]));
        journal.release(Rest::Finished).await.unwrap();
    }
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    assert_eq!(drain(&mut *reader).await.unwrap(), expected);
    assert_eq!(drain(&mut *owned(b.take(&id("t"), false).await)).await.unwrap(), expected);
}

pub async fn a_tree_has_one_owner_through_any_handle(Pair { a, b, .. }: &Pair) {
    let mut journal = own(&**a, "t").await;
    journal.append(at(1), &[event(0)]).await.unwrap();
    for store in [a, b] {
        assert!(store.is_owned(&id("t")).await.unwrap());
        for create in [true, false] {
            assert!(matches!(store.take(&id("t"), create).await, Ok(Take::Busy)));
        }
    }
    journal.release(Rest::Idle(None)).await.unwrap();
    assert!(!b.is_owned(&id("t")).await.unwrap());
    drop(owned(b.take(&id("t"), false).await));
    assert_eq!(own(&**a, "t").await.events(&[0]).await.unwrap(), [event(0)]);
}

pub async fn racing_takers_get_one_owner(Pair { a, b, .. }: &Pair) {
    for round in 0..20 {
        let takers = [a, b, a, b].map(|store| {
            let (store, tree) = (store.clone(), id(&format!("t{round}")));
            tokio::spawn(async move { store.take(&tree, true).await.unwrap() })
        });
        let mut takes = Vec::new();
        for taker in takers {
            takes.push(taker.await.unwrap());
        }
        assert_eq!(takes.iter().filter(|take| matches!(take, Take::Owned(_))).count(), 1);
        assert_eq!(takes.iter().filter(|take| matches!(take, Take::Busy)).count(), 3);
    }
}

pub async fn asking_who_owns_never_makes_a_take_fail(Pair { a, b, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let b = b.clone();
    let asker = tokio::spawn(async move {
        loop {
            b.is_owned(&id("t")).await.unwrap();
            tokio::task::yield_now().await;
        }
    });
    for _ in 0..100 {
        owned(a.take(&id("t"), false).await).release(Rest::Finished).await.unwrap();
    }
    asker.abort();
    assert!(asker.await.unwrap_err().is_cancelled());
}

pub async fn a_tree_without_a_commit_is_missing(Pair { a, b, .. }: &Pair) {
    let is_absent = async || {
        assert!(b.read(&id("t")).await.unwrap().is_none());
        assert!(!b.post(&id("t"), event(0)).await.unwrap());
        assert_eq!(b.list(None, 9).await.unwrap(), []);
        assert_eq!(b.unfinished().await.unwrap(), []);
    };
    is_absent().await;
    assert!(matches!(b.take(&id("t"), false).await, Ok(Take::Missing)));
    let journal = own(&**a, "t").await;
    is_absent().await;
    journal.release(Rest::Runnable).await.unwrap();
    is_absent().await;
    assert!(matches!(b.take(&id("t"), false).await, Ok(Take::Missing)));
    assert!(!b.is_owned(&id("t")).await.unwrap());
}

pub async fn a_reader_follows_until_the_tree_is_replaced(Pair { a, b, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    assert_eq!(flat(drain(&mut *reader).await.unwrap()), [event(0)]);
    let mut journal = own(&**a, "t").await;
    journal.append(at(2), &[event(1)]).await.unwrap();
    assert_eq!(flat(drain(&mut *reader).await.unwrap()), [event(1)]);
    assert!(journal.delete().await.unwrap());
    assert!(b.read(&id("t")).await.unwrap().is_none());
    assert_eq!(b.unfinished().await.unwrap(), []);
    write(&**a, "t", &["0", "1", "2"], Rest::Finished).await;
    assert_eq!(reader.next().await.unwrap(), None);
}

pub async fn a_tree_that_is_deleted_under_a_reader_is_not_called_damaged(Pair { a, b, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    drain(&mut *reader).await.unwrap();
    assert!(own(&**a, "t").await.delete().await.unwrap());
    write(&**a, "t", &["new"], Rest::Finished).await;
    match reader.events(&[0]).await {
        // A file that is open can still be read.
        Ok(events) => assert_eq!(events, [event(0)]),
        Err(error) => {
            assert!(error.is_transient() && error.to_string().contains("was deleted"), "{error}");
        }
    }
}

pub async fn a_cancelled_read_loses_no_commit(Pair { a, b, .. }: &Pair) {
    let mut journal = own(&**a, "t").await;
    journal.append(at(1), &[event(0)]).await.unwrap();
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    let mut seen = Vec::new();
    for n in 1..20 {
        journal.append(at(1), &[event(n)]).await.unwrap();
        tokio::select! {
            biased;
            commits = reader.next() => seen.extend(commits.unwrap().unwrap()),
            () = std::future::ready(()) => {}
        }
    }
    seen.extend(drain(&mut *reader).await.unwrap());
    assert_eq!(flat(seen), (0..20).map(event).collect::<Vec<_>>());
}

pub async fn events_come_in_the_order_asked(Pair { a, b, .. }: &Pair) {
    let events: Vec<_> = (0..30).map(|n| event(n.to_string().repeat(n * 200))).collect();
    let mut journal = own(&**a, "t").await;
    for commit in events.chunks(4) {
        journal.append(at(1), commit).await.unwrap();
    }
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    drain(&mut *reader).await.unwrap();
    let asked = [29, 0, 3, 4, 3, 17, 1, 28];
    for reader in [&mut *reader, &mut *journal as &mut dyn Reader] {
        assert_eq!(reader.events(&asked).await.unwrap(), asked.map(|n| events[n as usize].clone()));
        assert_eq!(reader.events(&[]).await.unwrap(), [] as [Bytes; 0]);
        assert!(matches!(reader.events(&[30]).await, Err(StoreError::Refused(_))));
    }
}

pub async fn a_long_journal_is_read_in_batches(Pair { a, b, .. }: &Pair) {
    let events = [900, 900, 900, 900, 5000, 1].map(|kib| event("x".repeat(kib << 10)));
    let mut journal = own(&**a, "t").await;
    for event in &events {
        journal.append(at(1), std::slice::from_ref(event)).await.unwrap();
    }
    drop(journal);
    let mut reader = b.read(&id("t")).await.unwrap().unwrap();
    assert!((1..4).contains(&reader.next().await.unwrap().unwrap().len()));
    assert!(history(&**b, "t").await.unwrap() == events);
    assert!(own(&**b, "t").await.events(&[0, 1, 2, 3, 4, 5]).await.unwrap() == events);
}

pub async fn odd_bytes_come_back_unchanged(Pair { a, b, .. }: &Pair) {
    let events = [
        Bytes::from(r#"{"s":"\u0000 \ud800"}"#),
        Bytes::from("{\"s\":\"\u{2028}\r\0\"}"),
        Bytes::from(&b"{\"s\":\"\xff\xfe\"}"[..]),
        Bytes::from(r#"{"x":{"homing":1,"commit":1,"at":1,"bytes":0,"crc":"00000000"}}"#),
    ];
    let mut journal = own(&**a, "t").await;
    journal.append(at(1), &events).await.unwrap();
    assert_eq!(history(&**b, "t").await.unwrap(), events);
    for event in &events {
        assert!(b.post(&id("t"), event.clone()).await.unwrap());
    }
    let mail = journal.mail().await.unwrap();
    assert_eq!(mail.into_iter().map(|mail| mail.body).collect::<Vec<_>>(), events);
}

pub async fn what_could_not_come_back_is_refused(Pair { a, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let mut journal = own(&**a, "t").await;
    assert!(matches!(journal.append(at(1), &[]).await, Err(StoreError::Refused(_))));
    for bad in ["{\n}", r#"{"homing":1}"#].map(Bytes::from) {
        let appended = journal.append(at(1), &[event(1), bad.clone()]).await;
        assert!(matches!(appended, Err(StoreError::Refused(_))));
        assert!(matches!(a.post(&id("t"), bad).await, Err(StoreError::Refused(_))));
    }
    let error = a.post(&id("t"), vec![0; 65 << 20].into()).await.unwrap_err();
    assert!(error.to_string().contains("64 MiB") && !error.is_transient(), "{error}");
    assert_eq!(history(&**a, "t").await.unwrap(), [event(0)]);
}

pub async fn an_owner_must_read_before_it_appends(Pair { a, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let mut journal = owned(a.take(&id("t"), false).await);
    assert!(matches!(journal.append(at(1), &[event(1)]).await, Err(StoreError::Refused(_))));
    assert_eq!(history(&**a, "t").await.unwrap(), [event(0)]);
}

pub async fn mail_waits_in_order_until_removed(Pair { a, b, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    write(&**a, "t2", &["0"], Rest::Finished).await;
    for n in 0..12 {
        assert!([a, b][n % 2].post(&id("t"), event(n)).await.unwrap());
    }
    assert!(a.has_mail(&id("t")).await.unwrap());
    assert!(!a.has_mail(&id("t2")).await.unwrap());
    let mut journal = own(&**a, "t").await;
    let mail = journal.mail().await.unwrap();
    let (keys, bodies): (Vec<_>, Vec<_>) = mail.iter().cloned().map(|m| (m.key, m.body)).unzip();
    assert_eq!(bodies, (0..12).map(event).collect::<Vec<_>>());
    journal.remove_mail(&keys[..5]).await.unwrap();
    assert_eq!(journal.mail().await.unwrap(), mail[5..]);
    journal.remove_mail(&keys).await.unwrap();
    assert_eq!(journal.mail().await.unwrap(), []);
    assert!(!b.has_mail(&id("t")).await.unwrap());
}

pub async fn unfinished_means_marked_or_with_mail(Pair { a, b, .. }: &Pair) {
    write(&**a, "done", &["0"], Rest::Finished).await;
    write(&**a, "idle", &["0"], Rest::Idle(None)).await;
    write(&**a, "mailed", &["0"], Rest::Finished).await;
    write(&**a, "runnable", &["0"], Rest::Runnable).await;
    write(&**a, "woken", &["0"], Rest::Finished).await;
    own(&**a, "woken").await.append(at(1), &[event(1)]).await.unwrap();
    drop(own(&**a, "done").await);
    for tree in ["mailed", "idle"] {
        a.post(&id(tree), event(0)).await.unwrap();
    }
    let mut trees = b.unfinished().await.unwrap();
    trees.sort();
    assert_eq!(trees, ["idle", "mailed", "runnable", "woken"].map(id));
    write(&**b, "runnable", &[], Rest::Finished).await;
    assert!(!b.unfinished().await.unwrap().contains(&id("runnable")));
}

pub async fn a_tree_with_mail_is_not_deleted(Pair { a, b, .. }: &Pair) {
    write(&**a, "t", &["0"], Rest::Finished).await;
    let journal = own(&**a, "t").await;
    assert!(b.post(&id("t"), event(1)).await.unwrap());
    assert!(!journal.delete().await.unwrap());
    assert_eq!(owned(b.take(&id("t"), false).await).mail().await.unwrap().len(), 1);
}

pub async fn a_racing_delete_never_drops_acknowledged_mail(Pair { a, b, .. }: &Pair) {
    for round in 0..60 {
        let name = format!("t{round}");
        write(&**a, &name, &["0"], Rest::Finished).await;
        let (journal, b, tree) = (own(&**a, &name).await, b.clone(), id(&name));
        let poster = tokio::spawn(async move { b.post(&tree, event(1)).await.unwrap() });
        std::thread::sleep(Duration::from_micros(round * 15));
        let deleted = journal.delete().await.unwrap();
        let posted = poster.await.unwrap();
        assert_ne!(deleted, posted);
        assert_eq!(a.has_mail(&id(&name)).await.unwrap(), posted);
    }
}

pub async fn pages_list_each_tree_once_newest_first(Pair { a, b, .. }: &Pair) {
    let names: Vec<_> = (0..11).map(|n| format!("t{}{n}", ["-", "_", ""][n % 3])).collect();
    for (n, name) in names.iter().enumerate() {
        write(&**a, name, &["0"], [Rest::Finished, Rest::Idle(None)][n % 2]).await;
    }
    // File times are coarse, so it may take several commits for this tree to be the newest.
    let mut journal = own(&**a, &names[4]).await;
    soon(async {
        while b.list(None, 1).await.unwrap()[0].tree != id(&names[4]) {
            journal.append(at(2), &[event(1)]).await.unwrap();
        }
    })
    .await;
    let mut rows: Vec<Listed> = Vec::new();
    for size in [4, 4, 3, 0] {
        let page = b.list(rows.last(), 4).await.unwrap();
        assert_eq!(page.len(), size);
        rows.extend(page);
    }
    assert!(rows.is_sorted_by_key(|row| (std::cmp::Reverse(row.changed), row.tree.clone())));
    assert!(names.iter().all(|name| rows.iter().any(|row| row.tree == id(name))));
    assert_eq!(b.list(None, usize::MAX).await.unwrap(), rows);
    assert_eq!(b.list(None, 0).await.unwrap(), []);
}

pub async fn a_watch_hears_of_mail_and_of_other_handles_work(Pair { a, b, .. }: &Pair) {
    for tree in ["mailed", "self-mailed", "continued", "left"] {
        write(&**b, tree, &["0"], Rest::Idle(None)).await;
    }
    let mut watch = a.watch().await.unwrap();
    b.post(&id("mailed"), event(0)).await.unwrap();
    hinted(&mut *watch, "mailed").await;
    a.post(&id("self-mailed"), event(0)).await.unwrap();
    hinted(&mut *watch, "self-mailed").await;
    for tree in ["begun", "continued"] {
        write(&**b, tree, &["1"], Rest::Idle(Some(at(1)))).await;
        hinted(&mut *watch, tree).await;
    }
    write(&**b, "left", &[], Rest::Runnable).await;
    hinted(&mut *watch, "left").await;
}
