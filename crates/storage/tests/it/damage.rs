//! Telling a torn last commit from damage.

use homing_storage::sim::SimDisk;
use homing_storage::*;

use crate::support::*;

/// Checks that a reader and an owner both report damage at `offset`, and change nothing.
async fn assert_damaged(disk: &SimDisk, offset: usize, case: &str) {
    let (store, before) = (boot(disk).await, disk.read(JOURNAL));
    for result in [history(&*store, "t").await, recover(&*store, "t").await] {
        match result {
            Err(StoreError::Damaged { offset: found, .. }) if found == offset as u64 => {}
            other => panic!("{case}: {other:?}"),
        }
    }
    assert_eq!(disk.read(JOURNAL), before, "{case}");
}

#[tokio::test]
async fn a_last_commit_torn_anywhere_is_set_aside() {
    let (_, ends) = seeded(3, None).await;
    for start in ends[1]..ends[2] {
        for hole in [None, Some(1), Some(30), Some(999)] {
            let (disk, _) = seeded(3, None).await;
            let torn = edit(&disk, JOURNAL, |bytes| match hole {
                Some(len) => bytes[start..ends[2].min(start + len)].fill(0),
                None => bytes.truncate(start.max(ends[1] + 1)),
            });
            let store = boot(&disk).await;
            assert_eq!(history(&*store, "t").await.unwrap(), events(4));
            assert_eq!(disk.read(JOURNAL).unwrap(), torn, "a reader repairs nothing");
            write(&*store, "t", &["4"], Rest::Finished).await;
            assert_eq!(history(&*store, "t").await.unwrap(), events(5));
            let kept = disk.read(&format!("aside/{}", disk.names("aside")[0]));
            assert_eq!(kept.unwrap(), torn[ends[1]..]);
        }
    }
}

#[tokio::test]
async fn zeroed_bytes_in_the_middle_are_never_a_shorter_history() {
    let (_, ends) = seeded(4, None).await;
    for start in 0..ends[2] {
        // The longest hole runs right up to the last closing line.
        for end in [start + 1, start + 16, ends[2] + 20] {
            let (disk, _) = seeded(4, None).await;
            edit(&disk, JOURNAL, |bytes| bytes[start..end].fill(0));
            let commit = ends.iter().copied().rfind(|&end| end <= start).unwrap_or(0);
            assert_damaged(&disk, commit, &format!("{start}..{end}")).await;
        }
    }
}

#[tokio::test]
async fn a_journal_that_was_left_in_good_order_has_no_torn_commit() {
    for rest in [Rest::Finished, Rest::Idle(None), Rest::Runnable] {
        let (disk, ends) = seeded(3, Some(rest)).await;
        edit(&disk, JOURNAL, |bytes| bytes.truncate(ends[2] - 1));
        assert_damaged(&disk, ends[1], "cut").await;
        edit(&disk, JOURNAL, |bytes| bytes[ends[0]..].fill(0));
        assert_damaged(&disk, ends[0], "zeroed to the end").await;
    }
}

#[tokio::test]
async fn a_bad_commit_before_a_torn_one_is_damage() {
    let (disk, ends) = seeded(3, None).await;
    edit(&disk, JOURNAL, |bytes| {
        bytes[ends[0] + 3] ^= 1;
        bytes.truncate(ends[1] + 1);
    });
    assert_damaged(&disk, ends[0], "").await;
}

#[tokio::test]
async fn a_missing_or_repeated_commit_is_damage() {
    let (disk, ends) = seeded(3, None).await;
    edit(&disk, JOURNAL, |bytes| bytes.extend_from_within(ends[1]..));
    assert_damaged(&disk, ends[2], "repeated").await;
    edit(&disk, JOURNAL, |bytes| drop(bytes.drain(ends[0]..ends[2])));
    assert_damaged(&disk, ends[0], "missing").await;
}

#[tokio::test]
async fn damage_names_its_place_and_stays_in_its_tree() {
    let (disk, ends) = seeded(3, Some(Rest::Idle(None))).await;
    let store = boot(&disk).await;
    let mut owner = own(&*store, "t").await;
    edit(&disk, JOURNAL, |bytes| bytes[ends[0] + 3] = 0);
    assert!(matches!(owner.events(&[2]).await, Err(StoreError::Damaged { .. })));
    let error = history(&*store, "t").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        format!(
            "sim/trees/t.jsonl is damaged at byte {}: commit 2 fails its checksum; run `homing store repair`",
            ends[0]
        )
    );
    write(&*store, "other", &["0"], Rest::Finished).await;
    assert_eq!(history(&*store, "other").await.unwrap(), events(1));
    assert_eq!(store.list(None, 9).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_newer_version_is_refused_untouched() {
    let newer = b"{}\n{\"homing\":3,\"anything\":true}\n";
    let is_newer = |error| matches!(error, Some(StoreError::Newer { version: 3, .. }));
    for rest in [None, Some(Rest::Finished)] {
        let (disk, _) = seeded(2, rest).await;
        let store = disk.open().await.unwrap();
        disk.write("mail/t/1", newer).unwrap();
        assert!(is_newer(own(&*store.backend(), "t").await.mail().await.err()));
        let bytes = edit(&disk, JOURNAL, |bytes| bytes.extend(newer));
        assert!(is_newer(history(&*store.backend(), "t").await.err()));
        assert!(is_newer(recover(&*store.backend(), "t").await.err()));
        assert!(is_newer(upkeep::repair(&store, &id("t")).await.err()));
        assert!(is_newer(upkeep::cut(&store, &id("t"), 0).await.err()));
        assert_eq!(disk.read(JOURNAL).unwrap(), bytes);
        assert_eq!(disk.read("mail/t/1").unwrap(), newer);
    }
}

#[tokio::test]
async fn a_half_created_tree_is_missing_and_is_cleared_away() {
    for journal in [None, Some(&b""[..]), Some(b"{\"n\":"), Some(&[0; 99])] {
        let disk = SimDisk::new(0);
        let store = boot(&disk).await;
        disk.write("active/t", b"").unwrap();
        journal.inspect(|bytes| disk.write(JOURNAL, bytes).unwrap());
        assert!(store.read(&id("t")).await.unwrap().is_none());
        assert!(!store.post(&id("t"), event(0)).await.unwrap());
        assert_eq!(store.list(None, 9).await.unwrap(), []);
        assert!(matches!(store.take(&id("t"), false).await, Ok(Take::Missing)));
        assert_eq!([disk.names("trees"), disk.names("active")].concat(), [""; 0]);
    }
}

#[tokio::test]
async fn a_reader_follows_on_when_a_new_owner_sets_a_torn_tail_aside() {
    let (disk, ends) = seeded(3, None).await;
    edit(&disk, JOURNAL, |bytes| bytes[ends[1] + 2] = 0);
    let store = boot(&disk).await;
    let mut reader = store.read(&id("t")).await.unwrap().unwrap();
    assert_eq!(flat(drain(&mut *reader).await.unwrap()), events(4));
    // As long as the torn commit, so the file's length shows no change.
    own(&*store, "t").await.append(at(1), &[event("a"), event("b")]).await.unwrap();
    assert_eq!(flat(drain(&mut *reader).await.unwrap()), [event("a"), event("b")]);
}

#[tokio::test]
async fn unreadable_mail_is_set_aside_and_blocks_nothing() {
    let (disk, _) = seeded(1, Some(Rest::Finished)).await;
    let store = boot(&disk).await;
    for n in 0..3 {
        store.post(&id("t"), event(n)).await.unwrap();
    }
    let bad = edit(&disk, &format!("mail/t/{}", disk.names("mail/t")[1]), |bytes| bytes[3] ^= 1);
    let mail = own(&*store, "t").await.mail().await.unwrap();
    assert_eq!(mail.into_iter().map(|mail| mail.body).collect::<Vec<_>>(), [event(0), event(2)]);
    assert_eq!(disk.read(&format!("aside/{}", disk.names("aside")[0])).unwrap(), bad);
}
