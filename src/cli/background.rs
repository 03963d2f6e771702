//! Starting processes that outlive their starter, and run trees until those end or need a person.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use homing_workspace::Workspace;

use super::terminal::warn;
use super::{Failure, Global};

/// Starts one for these trees.
pub(crate) fn start(
    global: &Global,
    workspace: &Workspace,
    roots: &[String],
) -> Result<(), Failure> {
    spawn(global, workspace, roots, Stdio::null()).map_err(cannot_start)
}

fn spawn(global: &Global, workspace: &Workspace, roots: &[String], stdin: Stdio) -> io::Result<()> {
    let paths = &workspace.setup().paths;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("-C").arg(&paths.workspace);
    if let Some(config) = &global.config {
        command.arg("--config").arg(config);
    }
    command.args(["own", "--"]).args(roots);
    // The store goes by the environment, where other users cannot read a password.
    command.env("HOMING_STORE", workspace.store_address().to_os_string());
    let mut child = command.stdin(stdin).stdout(Stdio::null()).stderr(log(&paths.state)).spawn()?;
    // A caller that lives long would otherwise collect zombies.
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// The work does not depend on its log, whose disk may be full.
fn log(folder: &Path) -> Stdio {
    let file = folder.join("background.log");
    let open = |()| File::options().create(true).append(true).open(&file);
    match fs::create_dir_all(folder).and_then(open) {
        Ok(log) => log.into(),
        Err(error) => {
            warn(&[format!("cannot open {}: {error}; nothing is logged", file.display())]);
            Stdio::null()
        }
    }
}

pub(crate) fn cannot_start(error: io::Error) -> Failure {
    Failure::failed(format!("cannot start a background process: {error}"))
}

/// One background process for all the trees that are added while it has any, so that they share
/// its limits. The next tree after that starts another, which reads the config anew.
#[cfg(feature = "server")]
#[derive(Default)]
pub(crate) struct Queue(Option<std::os::unix::net::UnixStream>);

#[cfg(feature = "server")]
impl Queue {
    /// A process that reads nothing for this long is given up.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);

    pub(crate) fn add(
        &mut self,
        global: &Global,
        workspace: &Workspace,
        root: &str,
    ) -> Result<(), Failure> {
        use std::io::Write;
        use std::os::fd::OwnedFd;
        use std::os::unix::net::UnixStream;

        let line = format!("{root}\n");
        if self.0.as_mut().is_some_and(|queue| queue.write_all(line.as_bytes()).is_ok()) {
            return Ok(());
        }
        let (mut ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
        ours.set_write_timeout(Some(Self::PATIENCE)).map_err(cannot_start)?;
        ours.write_all(line.as_bytes()).map_err(cannot_start)?;
        spawn(global, workspace, &[], OwnedFd::from(theirs).into()).map_err(cannot_start)?;
        self.0 = Some(ours);
        Ok(())
    }
}
