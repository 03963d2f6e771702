//! The hashes of the scripts behind the tools that an assignment used.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result, blocking, lock};
use crate::process::Holder;
use crate::program::Place;
use crate::{Config, Error, ToolConfig, Tools, state};

type Hashes = BTreeMap<String, String>;

/// A tool's and its tool session's `scripts`, and those of their programs that are in the workspace.
pub(super) fn declared(config: &Config, tool: &ToolConfig) -> Vec<String> {
    let session = tool.session.as_ref().and_then(|name| config.tool_sessions.get(name.get_ref()));
    let steps = session.iter().flat_map(|it| [Some(&it.start), it.stop.as_ref()]).flatten();
    let commands = steps.map(|step| &step.command).chain([&tool.command]);
    let programs = commands.filter_map(|command| command.get_ref().first());
    let local = programs.filter(|program| program.contains('/') && !program.starts_with('/'));
    local.chain(&tool.scripts).chain(session.iter().flat_map(|it| &it.scripts)).cloned().collect()
}

pub(super) fn hash(folder: &Path, script: &str) -> Result<(String, String)> {
    let path = folder.join(script);
    if !path.is_file() {
        return Err(Error::MissingScript { name: script.to_owned(), path });
    }
    let bytes = fs::read(&path).cannot("read", &path)?;
    Ok((script.trim_start_matches("./").to_owned(), homing_domain::sha256(&bytes)))
}

fn path(tools: &Tools, holder: &Holder) -> PathBuf {
    tools.0.state.tree(&holder.incarnation).join("scripts").join(&holder.key)
}

pub(crate) fn recorded(tools: &Tools, holder: &Holder) -> Result<Hashes> {
    let path = path(tools, holder);
    let Some(bytes) = state::optional(fs::read(&path)).state_cannot("read", &path)? else {
        return Ok(Hashes::new());
    };
    serde_json::from_slice(&bytes).map_err(Into::into).state_cannot("read", &path)
}

/// Notes the scripts as they are before a call, on disk, since another process may do the closing.
pub(super) async fn record(tools: &Tools, place: &Place, tool: &ToolConfig) -> Result<()> {
    let scripts = declared(&tools.0.config, tool);
    if scripts.is_empty() {
        return Ok(());
    }
    tools.record_store(&place.caller).await?;
    let tools = tools.clone();
    let holder = place.holder();
    let root = place.root.clone();
    blocking(move || {
        let now = scripts.iter().map(|it| hash(root.path(), it)).collect::<Result<Hashes, _>>()?;
        let _alone = lock(&tools.0.recording);
        let mut hashes = recorded(&tools, &holder)?;
        if now.iter().all(|(script, hash)| hashes.get(script) == Some(hash)) {
            return Ok(());
        }
        hashes.extend(now);
        let path = path(&tools, &holder);
        state::write(&path, serde_json::json!(hashes).to_string().as_bytes())
            .state_cannot("write", &path)
    })
    .await
}

impl Tools {
    /// The SHA-256, by path, of each script that the named tools declare, as it is now. Names that
    /// are not command tools are skipped. An outcome's `scripts` detail has the same form.
    pub fn script_hashes<'a>(
        &self,
        tools: impl IntoIterator<Item = &'a str>,
    ) -> Result<BTreeMap<String, String>> {
        let config = &self.0.config;
        let tools = tools.into_iter().filter_map(|name| config.tools.get(name));
        let scripts = tools.flat_map(|tool| declared(config, tool));
        scripts.map(|script| hash(self.0.root.path(), &script)).collect()
    }
}
