//! What is peculiar to each agent. The rest of the client treats them all alike.

use std::path::Path;

use serde_json::{Value, json};

use crate::tool_server::{SERVER_NAME, relay_command};

/// How one agent has to be handled.
#[derive(Debug)]
pub struct Habits {
    /// What people call it.
    pub title: &'static str,
    /// The name of its program.
    program: &'static str,
    /// The name that it gives in `initialize`.
    name: &'static str,
    /// Whether it can be made to ask before it changes anything.
    pub asks_first: bool,
    /// The mode in which it does. A load may reset it.
    pub mode: Option<&'static str>,
    /// Whether it reports what it has cost, if that is known.
    pub reports_cost: Option<bool>,
    /// Variables that it gets unless the user has set them.
    variables: &'static [(&'static str, &'static str)],
    /// A variable that holds settings as JSON, and what is laid over the user's own.
    settings: Option<(&'static str, &'static str)>,
    /// If our MCP server has to be among those settings, the keys that its entry needs there.
    server_in_settings: Option<&'static str>,
    /// The `_meta` of `session/new` and `session/load`.
    session_meta: Option<&'static str>,
    /// Whether text with no `messageId` is a warning of its own, and not its model's.
    pub(crate) warns_in_text: bool,
    /// How an answer begins that is really an error.
    pub(crate) error_openings: &'static [&'static str],
    /// A place in an update, and the value there that says that the turn has failed.
    pub(crate) failure_mark: Option<(&'static str, &'static str)>,
    /// A place in an update that tells of a used-up limit, with `status` and `resetsAt`.
    pub(crate) limit_report: Option<&'static str>,
    /// Words of the error for a session that it never stored, if that lacks the protocol's code.
    pub(crate) no_such_session: Option<&'static str>,
}

const UNKNOWN: Habits = Habits {
    title: "an agent that Homing does not know",
    program: "",
    name: "",
    asks_first: false,
    mode: None,
    reports_cost: None,
    variables: &[],
    settings: None,
    server_in_settings: None,
    session_meta: None,
    warns_in_text: false,
    error_openings: &[],
    failure_mark: None,
    limit_report: None,
    no_such_session: None,
};

static OTHER: Habits = UNKNOWN;

static KNOWN: [Habits; 3] = [
    Habits {
        title: "Claude Code",
        program: "claude-agent-acp",
        name: "@agentclientprotocol/claude-agent-acp",
        asks_first: true,
        mode: Some("default"),
        reports_cost: Some(true),
        variables: &[
            // Each suggestion is one more paid call, with the whole context.
            ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false"),
            // A command in the background would outlive the turn, and so the process.
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            // By itself it retries for three minutes, in silence.
            ("CLAUDE_CODE_MAX_RETRIES", "2"),
        ],
        session_meta: Some(
            r#"{"claudeCode": {"options": {
                "allowedTools": ["mcp__homing"],
                "disallowedTools": ["Agent", "Task", "Workflow", "ListAgents", "SendMessage",
                    "ScheduleWakeup", "EnterPlanMode", "EnterWorktree"]
            }}}"#,
        ),
        warns_in_text: true,
        error_openings: &["API Error: "],
        limit_report: Some("/_meta/_claude~1rateLimit"),
        ..UNKNOWN
    },
    Habits {
        title: "Codex",
        program: "codex-acp",
        name: "@agentclientprotocol/codex-acp",
        asks_first: true,
        mode: Some("read-only"),
        reports_cost: Some(false),
        settings: Some((
            "CODEX_CONFIG",
            r#"{"features": {"multi_agent": false, "multi_agent_v2": false, "goals": false},
                "agents": {"enabled": false}}"#,
        )),
        // Given in `session/new`, a server asks about every call, and may miss the first prompt.
        server_in_settings: Some(r#"{"default_tools_approval_mode": "approve", "required": true}"#),
        warns_in_text: true,
        failure_mark: Some(("/_meta/codex/threadStatus/type", "systemError")),
        no_such_session: Some("no rollout found"),
        ..UNKNOWN
    },
    Habits {
        title: "opencode",
        program: "opencode",
        name: "OpenCode",
        asks_first: true,
        reports_cost: Some(true),
        // The last rule that matches holds, and `*` sorts first.
        settings: Some((
            "OPENCODE_PERMISSION",
            r#"{"*": "ask", "homing_*": "allow", "skill": "allow", "task": "deny",
                "todowrite": "allow"}"#,
        )),
        ..UNKNOWN
    },
];

/// A variable of the user's that Homing has to add to, and cannot read.
#[derive(Debug, thiserror::Error)]
#[error("{variable} must be a JSON object: {cause}")]
pub struct InvalidSettings {
    variable: &'static str,
    cause: serde_json::Error,
}

impl Habits {
    /// Those of the agent that this command starts, as far as its words tell.
    pub fn of_command(argv: &[String]) -> &'static Self {
        let is_named = |habits: &&Self| {
            argv.iter().any(|word| {
                let file = word.rsplit('/').next().unwrap_or_default();
                // `npx` takes a version after the name.
                file.split('@').next() == Some(habits.program)
            })
        };
        KNOWN.iter().find(is_named).unwrap_or(&OTHER)
    }

    /// Those of the agent that gives this name.
    pub fn of_name(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|habits| habits.name == name)
    }

    /// The variables to set. `own` gives the user's, and `socket` is that of our MCP server.
    pub fn environment(
        &self,
        own: impl Fn(&str) -> Option<String>,
        socket: &Path,
    ) -> Result<Vec<(String, String)>, InvalidSettings> {
        let unset = self.variables.iter().filter(|(name, _)| own(name).is_none());
        let mut variables: Vec<_> =
            unset.map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let Some((variable, ours)) = self.settings else { return Ok(variables) };
        let text = own(variable).filter(|text| !text.trim().is_empty());
        let mut settings = serde_json::from_str(text.as_deref().unwrap_or("{}"))
            .map(Value::Object)
            .map_err(|cause| InvalidSettings { variable, cause })?;
        lay_over(&mut settings, literal(ours));
        if let Some(keys) = self.server_in_settings {
            let mut server = relay_command(socket);
            lay_over(&mut server, literal(keys));
            lay_over(&mut settings, json!({"mcp_servers": {SERVER_NAME: server}}));
        }
        variables.push((variable.to_owned(), settings.to_string()));
        Ok(variables)
    }

    /// What `session/new` and `session/load` have in common.
    pub(crate) fn session_params(&self, folder: &Path, socket: &Path) -> Value {
        let mut servers = Vec::new();
        if self.server_in_settings.is_none() {
            let mut server = relay_command(socket);
            lay_over(&mut server, json!({"name": SERVER_NAME, "env": []}));
            servers.push(server);
        }
        let mut params = json!({"cwd": folder.to_string_lossy(), "mcpServers": servers});
        if let Some(meta) = self.session_meta {
            params["_meta"] = literal(meta);
        }
        params
    }
}

fn literal(json: &'static str) -> Value {
    serde_json::from_str(json).expect("the habits hold valid JSON")
}

fn lay_over(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                lay_over(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}
