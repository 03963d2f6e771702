//! What a runner keeps for a tree goes with the tree.

use async_trait::async_trait;

use crate::harness::*;

/// Runs the tree `p` to its end, and returns the call of `forget` that its deletion should make.
async fn finish(w: &World) -> String {
    w.root("p").await.answer("done").await;
    w.output("p").await;
    format!("forget {}", w.snapshot("p").await.incarnation())
}

#[tokio::test(start_paused = true)]
async fn only_a_tree_that_was_deleted_is_forgotten() {
    let w = World::new().await;
    let forget = finish(&w).await;
    let _running = w.root("q").await;
    assert_eq!(w.delete("q", secs(0)).await, Ok(false));
    assert_eq!(w.delete("p", secs(10)).await, Ok(false));
    assert_eq!(w.script.hooks(), [""; 0]);
    assert_eq!(w.delete("p", secs(0)).await, Ok(true));
    assert_eq!(w.script.hooks(), [forget]);
}

#[tokio::test(start_paused = true)]
async fn delete_waits_for_forget_but_not_for_ever() {
    let w = World::new().await;
    let forget = finish(&w).await;
    w.script.hold_hooks(true);
    let began = w.now();
    let (deleted, ()) = tokio::join!(w.delete("p", secs(0)), async {
        quiet().await;
        assert_eq!(w.script.hooks(), [forget]);
        assert_eq!(w.at("p").snapshot().await.unwrap_err().kind(), ErrorKind::NotFound);
    });
    assert_eq!(deleted, Ok(true));
    assert_eq!(w.now().since(began).as_secs(), 60);
    assert_eq!(logs("forgetting the deleted tree was given up").len(), 1);
}

struct PanicsOnForget;

#[async_trait]
impl Runner for PanicsOnForget {
    type Item = ();

    fn admit(&self, _: Envelope) {}

    async fn run(&self, run: &mut Run<()>) -> Result<(), RunError> {
        run.step(()).answer("done").commit().await?;
        Ok(())
    }

    async fn forget(&self, _: &str) {
        panic!("scripted");
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_forget_spoils_neither_the_deletion_nor_the_id() {
    let homing = Homing::builder(PanicsOnForget).open(MemoryStore::new()).await.unwrap();
    for _ in 0..2 {
        let session = homing.start("p", "task").await.unwrap();
        assert!(session.is_new());
        assert_eq!(soon(session.outcome()).await.unwrap().status, Status::Completed);
        assert_eq!(homing.delete("p", secs(0)).await, Ok(true));
    }
}
