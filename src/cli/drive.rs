//! Seeing trees through to their end, here or in the background.

use futures_util::future::join_all;
use homing_workspace::{Followed, take_continued};

use super::foreground::Foreground;
use super::terminal::report::{json_line, note_needed_app, report};
use super::terminal::{live, note, print, screen};
use super::{Exit, Failure, Global, advice, background};

/// The most lines that one tree is drawn in.
const MAX_ROWS: usize = 30;

/// The command that goes on with these sessions.
pub(crate) async fn resume_command(global: &Global, sessions: &[Followed]) -> String {
    let [Followed { session, .. }] = sessions else { return global.command_line("resume") };
    match session.snapshot().await {
        Ok(tree) => advice::resume_command(global, &tree, session.id()),
        // Advice is no reason to fail.
        Err(_) => global.command_line(&format!("resume {}", session.id())),
    }
}

/// Runs the sessions' trees until each has ended or needs a person, then closes the runtime. With
/// `detach`, a background process runs them instead.
pub(crate) async fn finish(
    global: &Global,
    foreground: &Foreground,
    sessions: Vec<Followed>,
    detach: bool,
) -> Result<(), Failure> {
    let resume = resume_command(global, &sessions).await;
    let mut is_for_apps = !sessions.is_empty();
    for Followed { session, .. } in &sessions {
        let tree = session.snapshot().await.ok().filter(|tree| !tree.root().status.is_finished());
        is_for_apps &= tree.is_some_and(|tree| note_needed_app(&tree));
    }
    if detach {
        foreground.runtime.close().await;
        hand_over(global, foreground, &sessions).await?;
        if is_for_apps {
            return Ok(());
        }
        let wait = match &sessions[..] {
            [only] => global.command_line(&format!("wait {}", only.session.id())),
            _ => global.command_line("wait"),
        };
        note(format_args!(
            "It goes on in the background. Follow it with `{resume}`, or wait for its end with `{wait}`."
        ));
        return Ok(());
    }
    let all = follow_all(global, foreground, sessions);
    let hint = || {
        if is_for_apps {
            "It goes on in its app.".to_owned()
        } else {
            format!("Go on with `{resume}`.")
        }
    };
    foreground.run(all, hint).await
}

async fn follow_all(
    global: &Global,
    foreground: &Foreground,
    mut due: Vec<Followed>,
) -> Result<(), Failure> {
    let rows = (screen::size().0.saturating_sub(2) / due.len().max(1)).min(MAX_ROWS);
    let follow = async |Followed { session, from }: &Followed| {
        let outcome = live::follow(foreground, session, from.as_deref(), rows).await?;
        report(global, &session.snapshot().await?, session.id(), outcome)
    };
    let mut failures = Vec::new();
    let mut paused = Vec::new();
    while !due.is_empty() {
        let results = join_all(due.iter().map(follow)).await;
        for (followed, result) in due.drain(..).zip(results) {
            match result {
                Ok(()) => {}
                Err(failure) if failure.exit == Exit::Paused => paused.push(followed.session),
                Err(failure) => failures.push(failure),
            }
        }
        for session in take_continued(&mut paused).await {
            due.push(Followed { from: Some(session.snapshot().await?.cursor()), session });
        }
    }
    if !paused.is_empty() {
        failures.push(Failure::silent(Exit::Paused));
    }
    Failure::worst(failures)
}

async fn hand_over(
    global: &Global,
    foreground: &Foreground,
    sessions: &[Followed],
) -> Result<(), Failure> {
    let roots: Vec<String> = sessions.iter().map(|it| it.session.id().root().to_string()).collect();
    background::start(global, foreground.runtime.workspace(), &roots)?;
    for Followed { session, .. } in sessions {
        let id = session.id();
        if global.json {
            let mut tree = session.snapshot().await?;
            let outcome = tree.outcome(id).await?;
            print(json_line(&tree, id, tree.session(id)?.status, outcome.as_ref()))?;
        } else {
            print(id)?;
        }
    }
    Ok(())
}
