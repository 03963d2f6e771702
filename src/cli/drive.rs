//! Seeing trees through to their end, here or in the background.

use futures_util::future::join_all;
use homing::Session;

use super::app::App;
use super::background;
use super::report::{json_line, report};
use super::{Exit, Failure, Global, live, note, print, screen};

/// A session to see through, and the cursor after which its events are news.
#[derive(Clone)]
pub(crate) struct Followed {
    pub(crate) session: Session,
    pub(crate) from: Option<String>,
}

impl Followed {
    /// Call it before the command that is to be followed.
    pub(crate) async fn from_now(session: Session) -> Result<Self, Failure> {
        let from = if session.is_new() { None } else { Some(session.snapshot().await?.cursor()) };
        Ok(Self { session, from })
    }
}

/// How to go on with these sessions.
pub(crate) fn resume_hint(global: &Global, sessions: &[Followed]) -> String {
    let command = match sessions {
        [one] => format!("resume {}", one.session.id()),
        _ => "resume".to_owned(),
    };
    format!("Go on with `{}`.", global.command_line(&command))
}

/// Runs the sessions' trees until each has ended or needs a person, then closes the app. With
/// `detach`, a background process runs them instead.
pub(crate) async fn finish(
    global: &Global,
    app: &App,
    sessions: Vec<Followed>,
    detach: bool,
) -> Result<(), Failure> {
    if detach {
        app.close().await;
        return hand_over(global, app, &sessions).await;
    }
    let rows = (screen::size().0.saturating_sub(2) / sessions.len().max(1)).min(30);
    let one = async |Followed { session, from }: &Followed| {
        let outcome = live::follow(app, session, from.as_deref(), rows).await?;
        report(global, &session.snapshot().await?, session.id(), outcome)
    };
    let all = async {
        let (mut failures, mut due) = (Vec::new(), sessions.clone());
        let mut paused = Vec::new();
        while !due.is_empty() {
            for (followed, result) in due.iter().zip(join_all(due.iter().map(one)).await) {
                match result {
                    Err(failure) if failure.exit == Exit::Paused => {
                        paused.push(followed.session.clone())
                    }
                    result => failures.extend(result.err()),
                }
            }
            due.clear();
            for session in take_continued(&mut paused).await {
                due.push(Followed { from: Some(session.snapshot().await?.cursor()), session });
            }
        }
        failures.extend(paused.first().map(|_| Failure::silent(Exit::Paused)));
        // A failure outranks a pause, which would otherwise hide it from a script.
        failures.sort_by_key(|failure| std::cmp::Reverse(failure.exit as u8));
        let worst = failures.pop();
        failures.iter().for_each(Failure::show);
        worst.map_or(Ok(()), Err)
    };
    app.run(all, || resume_hint(global, &sessions)).await
}

/// Takes out the sessions whose trees no longer need a person. One that was approved from outside
/// runs in this process, which must not leave in the middle of the call.
pub(crate) async fn take_continued(paused: &mut Vec<Session>) -> Vec<Session> {
    let mut continued = Vec::new();
    for session in std::mem::take(paused) {
        match session.snapshot().await {
            Ok(tree) if !tree.needs_person() => continued.push(session),
            _ => paused.push(session),
        }
    }
    continued
}

async fn hand_over(global: &Global, app: &App, sessions: &[Followed]) -> Result<(), Failure> {
    let roots: Vec<String> =
        sessions.iter().map(|followed| followed.session.id().root().to_string()).collect();
    background::start(global, &app.parts, &roots)?;
    for Followed { session, .. } in sessions {
        let (mut snapshot, id) = (session.snapshot().await?, session.id());
        let (status, outcome) = (snapshot.session(id)?.status, snapshot.outcome(id).await?);
        if global.json {
            print(json_line(&snapshot, id, status, outcome.as_ref()))
        } else {
            print(id)
        }?;
    }
    note(format_args!(
        "It goes on in the background. {}",
        resume_hint(global, sessions).replace("Go on", "Follow it")
    ));
    Ok(())
}
