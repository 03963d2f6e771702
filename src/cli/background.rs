//! Processes that outlive their starter, and run trees until those end or need a person.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use clap::Args;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::app::{App, Parts};
use super::drive::take_continued;
use super::{Failure, Global, each, logs, os};

/// Starts one for these trees.
pub(crate) fn start(global: &Global, parts: &Parts, roots: &[String]) -> Result<(), Failure> {
    spawn(global, parts, roots, Stdio::null())
}

fn spawn(global: &Global, parts: &Parts, roots: &[String], stdin: Stdio) -> Result<(), Failure> {
    let (paths, store) = (&parts.setup.paths, global.place()?.to_os_string());
    let start = || -> io::Result<std::process::Child> {
        fs::create_dir_all(&paths.state)?;
        let log =
            File::options().create(true).append(true).open(paths.state.join("background.log"))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(&paths.workspace);
        if let Some(config) = &global.config {
            command.arg("--config").arg(config);
        }
        // The store goes by the environment, where other users cannot read a password.
        command.args(["own", "--"]).args(roots).env("HOMING_STORE", &store);
        command.stdin(stdin).stdout(Stdio::null()).stderr(log).spawn()
    };
    let mut child = start().map_err(cannot_start)?;
    // A caller that lives long would otherwise collect zombies.
    std::thread::spawn(move || child.wait());
    Ok(())
}

fn cannot_start(error: io::Error) -> Failure {
    Failure::failed(format!("cannot start a background process: {error}"))
}

/// One background process for all the trees that are added while it has any, so that they share
/// its limits. The next tree after that starts another, which reads the config anew.
#[cfg(feature = "server")]
#[derive(Default)]
pub(crate) struct Queue(Option<UnixStream>);

#[cfg(feature = "server")]
impl Queue {
    /// A process that reads nothing for this long is given up.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);

    pub(crate) fn add(
        &mut self,
        global: &Global,
        parts: &Parts,
        root: &str,
    ) -> Result<(), Failure> {
        use std::io::Write;
        let line = format!("{root}\n");
        if self.0.as_mut().is_some_and(|queue| queue.write_all(line.as_bytes()).is_ok()) {
            return Ok(());
        }
        let (mut ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
        ours.set_write_timeout(Some(Self::PATIENCE)).map_err(cannot_start)?;
        ours.write_all(line.as_bytes()).map_err(cannot_start)?;
        spawn(global, parts, &[], std::os::fd::OwnedFd::from(theirs).into())?;
        self.0 = Some(ours);
        Ok(())
    }
}

/// The background process. More roots may come as lines on stdin.
#[derive(Args)]
pub(crate) struct Own {
    roots: Vec<String>,
}

impl Own {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        os::leave_terminal();
        logs::init("warn", false);
        let mut parts = Parts::load(global, &[])?;
        each::fit(&mut parts, &global.observer().await?, &self.roots).await;
        let app = parts.open(|builder| builder).await?;
        app.run(self.settle_all(&app), String::new).await
    }

    async fn settle_all(self, app: &App) -> Result<(), Failure> {
        let stdin = io::stdin().as_fd().try_clone_to_owned().map_err(cannot_start)?;
        let (queue, (sender, mut more)) = (UnixStream::from(stdin), mpsc::unbounded_channel());
        std::thread::spawn(move || {
            let mut lines = BufReader::new(io::stdin()).lines().map_while(Result::ok);
            lines.try_for_each(|root| sender.send(root))
        });
        let settle = |root: String| async move {
            let session = app.homing.session(root)?;
            Ok::<_, Failure>(session.settled().await?.is_none().then_some(session))
        };
        let mut running: FuturesUnordered<_> = self.roots.into_iter().map(settle).collect();
        let mut paused = Vec::new();
        loop {
            tokio::select! {
                Some(root) = more.recv() => running.push(settle(root)),
                Some(settled) = running.next() => {
                    paused.extend(settled.map_err(|failure| failure.show()).ok().flatten());
                    if running.is_empty() {
                        let continued = take_continued(&mut paused).await;
                        running.extend(continued.iter().map(|root| settle(root.id().to_string())));
                    }
                    if running.is_empty() {
                        // What was written before this is still read, and a later write fails.
                        let _ = queue.shutdown(Shutdown::Read);
                    }
                }
                else => return Ok(()),
            }
        }
    }
}
