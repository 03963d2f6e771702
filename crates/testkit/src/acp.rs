//! A small coding agent that speaks ACP, and whose model is the mock.

use serde_json::json;

use crate::MockModel;

/// Whose habits the agent in `acp_agent.py` has.
///
/// Its model is offered `shell` (`command`), `write` (`path`, `content`), `read` (`path`) and
/// `fetch` (`url`, which it only repeats), the tools of its MCP servers under their plain names, and
/// `subagent` unless that is switched off. Its sessions are in `~/.acp-agent`, with a `log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcpAgent {
    /// Stores a prompt only once its model has begun to answer, goes on after a refusal, and
    /// finishes its turn after its client has died.
    Claude,
    /// Gives warnings and errors as answers, reports no cost, and names only the path of an edit.
    Codex,
    /// Describes a call after it has asked about it, and meets a usage limit in silence.
    Opencode,
    /// One that Homing does not know. It asks about everything.
    Other,
    /// The same, and it cannot load a session.
    Forgetful,
}

impl AcpAgent {
    /// Those that stand for real agents.
    pub const KNOWN: [Self; 3] = [Self::Claude, Self::Codex, Self::Opencode];

    /// The command that starts it.
    pub fn command(self, mock: &MockModel) -> Vec<String> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/acp_agent.py");
        let habits = match self {
            Self::Claude => "claude-agent-acp",
            Self::Codex => "codex-acp",
            Self::Opencode => "opencode",
            Self::Other => "other",
            Self::Forgetful => "forgetful",
        };
        ["python3", script, habits, &mock.address().port().to_string()].map(String::from).into()
    }

    /// The table `[agents.NAME]` for it.
    pub fn config(self, name: &str, mock: &MockModel) -> String {
        format!("[agents.{name}]\nacp = {}\n", json!(self.command(mock)))
    }
}
