//! Going on from where an earlier reader stopped.

use homing_storage::*;

use crate::support::*;

/// A bookmark at the end of the tree `t`.
pub async fn at_end(store: &dyn Backend) -> Bookmark {
    let mut reader = store.read(&id("t")).await.unwrap().unwrap();
    drain(&mut *reader).await.unwrap();
    reader.bookmark().unwrap()
}

pub async fn is_refused(store: &dyn Backend, bookmark: &Bookmark) -> bool {
    store.read_from(&id("t"), bookmark).await.unwrap().is_none()
}

pub async fn a_reader_goes_on_from_a_bookmark_and_can_fetch_what_came_before(pair: &Pair) {
    let Pair { a, b, .. } = pair;
    let mut journal = own(&**a, "t").await;
    journal.append(at(1), &events(2500)).await.unwrap();
    let bookmark = at_end(&**b).await;
    let mut reader = b.read_from(&id("t"), &bookmark).await.unwrap().unwrap();
    assert_eq!(drain(&mut *reader).await.unwrap(), []);

    journal.append(at(2), &[event("new")]).await.unwrap();
    for _ in 0..2 {
        let mut reader = b.read_from(&id("t"), &bookmark).await.unwrap().unwrap();
        let expected = Commit { first: 2500, at: at(2), events: vec![event("new")] };
        assert_eq!(drain(&mut *reader).await.unwrap(), [expected]);
        let fetched = reader.events(&[2500, 0, 1023, 1024, 2499]).await.unwrap();
        assert_eq!(fetched, ["new", "0", "1023", "1024", "2499"].map(event));
    }
}

pub async fn a_bookmark_does_not_fit_a_tree_that_was_made_again(Pair { a, b, .. }: &Pair) {
    // The two journals differ in their first event alone, and a file's number is soon reused.
    write(&**a, "t", &["old", "same"], Rest::Finished).await;
    let bookmark = at_end(&**b).await;
    assert!(own(&**a, "t").await.delete().await.unwrap());
    assert!(is_refused(&**b, &bookmark).await);
    write(&**a, "t", &["new", "same", "more"], Rest::Finished).await;
    assert!(is_refused(&**b, &bookmark).await);
}

macro_rules! bookmarks {
    ($pair:expr) => {
        bookmarks!($pair;
            a_reader_goes_on_from_a_bookmark_and_can_fetch_what_came_before,
            a_bookmark_does_not_fit_a_tree_that_was_made_again,
        );
    };
    ($pair:expr; $($name:ident,)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            if let Some(pair) = $pair.await {
                crate::bookmarks::$name(&pair).await;
            }
        }
    )*};
}

#[tokio::test]
async fn a_bookmark_does_not_fit_a_journal_that_was_cut_back_and_has_grown_again() {
    let folder = tempfile::tempdir().unwrap();
    let files = FileStore::open(&folder).await.unwrap();
    let store = &*files.backend();
    write(store, "t", &["0", "old"], Rest::Finished).await;
    let bookmark = at_end(store).await;
    upkeep::cut(&files, &id("t"), 1).await.unwrap();
    assert!(is_refused(store, &bookmark).await);
    write(store, "t", &["new", "more"], Rest::Finished).await;
    assert!(is_refused(store, &bookmark).await);
}

#[tokio::test]
async fn a_bookmark_does_not_fit_a_file_that_was_written_over_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let store = &*FileStore::open(&folder).await.unwrap().backend();
    let path = folder.path().join(JOURNAL);
    write(store, "t", &["0", "middle"], Rest::Finished).await;
    let backup = std::fs::read(&path).unwrap();
    write(store, "t", &["old"], Rest::Finished).await;
    let bookmark = at_end(store).await;

    let edited = std::fs::read_to_string(&path).unwrap().replace("middle", "muddle");
    std::fs::write(&path, edited).unwrap();
    // File times are coarse, and a person is not this quick.
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(1);
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(later).unwrap();
    assert!(is_refused(store, &bookmark).await);

    std::fs::write(&path, backup).unwrap();
    assert!(is_refused(store, &bookmark).await);
    write(store, "t", &["new", "more"], Rest::Finished).await;
    assert!(is_refused(store, &bookmark).await);
}
