//! `run --reuse`: finding an earlier tree that did the same work on the same files.
//!
//! The index is a cache. It only points at trees, and the store has the last word on each.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use homing::{ErrorKind, Review, Runner, Session, Status, Task};
use homing_agent::definitions::{Definition, instructions};
use homing_agent::tool::Access;
use homing_domain::sha256;
use serde_json::json;

use super::app::Parts;
use super::{Failure, Global, format, note, report};

/// Trees remembered for one piece of work, so that a failure does not hide an earlier success.
const KEPT: usize = 8;

/// A task, with all that its outcome is declared to depend on.
pub(crate) struct Work {
    /// Its entry in the index: a line with the id and incarnation of each tree, the latest first.
    entry: PathBuf,
    files: BTreeMap<String, String>,
}

impl Work {
    pub(crate) async fn of(parts: &Parts, task: &Task) -> Result<Self, Failure> {
        let (setup, tools) = (&parts.setup, &parts.tools);
        let root: Definition =
            parts.runner.define(task, None).map_err(Failure::usage)?.definition()?;
        // Any agent may have had a hand in the outcome of one that can start children.
        let delegates = root.offers("spawn_agent", Access::Read) || root.guardian.is_some();
        let others = setup.agents.iter().map(|agent| &agent.definition).filter(|_| delegates);
        let agents: Vec<&Definition> = [&root].into_iter().chain(others).collect();
        let mut used = setup.tools.tools.iter().collect::<Vec<_>>();
        used.retain(|(name, _)| agents.iter().any(|agent| agent.offers(name, Access::Read)));

        let globs = agents.iter().flat_map(|agent| agent.inputs.clone()).collect();
        let argvs = agents.iter().filter_map(|agent| agent.kind.argv());
        let argvs = argvs.chain(used.iter().map(|(_, tool)| tool.command.get_ref().as_slice()));
        let hashes = tools.input_hashes(globs, argvs.flatten().cloned().collect()).await;
        let mut files = hashes.map_err(Failure::usage)?;
        let scripts = tools.script_hashes(used.iter().map(|(name, _)| name.as_str()));
        files.extend(scripts.map_err(Failure::usage)?);

        let used = used.iter().map(|(name, tool)| {
            json!([name, tool.description, tool.command, tool.parameters, tool.stdin, tool.env])
        });
        let told = instructions(&setup.paths.workspace).ok().flatten().map(|found| found.text);
        let all =
            json!([parts.scope(), task.text(), agents, told, used.collect::<Vec<_>>(), files]);
        let entry = setup.paths.state.join("reuse").join(sha256(all.to_string().as_bytes()));
        Ok(Self { entry, files })
    }

    /// Reports the stored outcome of this work, if there is one, and says whether there was.
    pub(crate) async fn report_stored(&self, global: &Global) -> Result<bool, Failure> {
        let observer = global.observer().await?;
        let index = fs::read_to_string(&self.entry).unwrap_or_default();
        for (id, incarnation) in index.lines().filter_map(|line| line.split_once(' ')) {
            let mut tree = match observer.snapshot(id).await {
                Ok(tree) if tree.incarnation() == incarnation => tree,
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error.into()),
                _ => continue,
            };
            // A later assignment answers a follow-up, and not the task.
            let outcome = tree.outcome(id).await?.filter(|it| {
                it.status == Status::Completed
                    && it.assignment == 1
                    && it.review != Some(Review::Unverified)
            });
            let Some(mut outcome) = outcome else { continue };
            let root = tree.root();
            if global.json {
                let provenance =
                    json!({"session": id, "finished": root.changed, "files": self.files});
                outcome.details.insert("reused".to_owned(), provenance);
            }
            let (age, files) =
                (format::duration(format::now().since(root.changed)), self.files.len());
            note(format_args!(
                "Reusing the outcome of {id}, from {age} ago. Files compared: {files}."
            ));
            return report::report(global, &tree, &root.id, Some(outcome)).map(|()| true);
        }
        Ok(false)
    }

    /// Notes a new tree at its start, so that it is found whichever process finishes it.
    pub(crate) fn remember(&self, session: &Session) -> io::Result<()> {
        let folder = self.entry.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{} {}", session.id(), session.incarnation().unwrap_or_default())?;
        let earlier = fs::read_to_string(&self.entry).unwrap_or_default();
        earlier.lines().take(KEPT - 1).try_for_each(|line| writeln!(file, "{line}"))?;
        Ok(file.persist(&self.entry).map(drop)?)
    }
}
