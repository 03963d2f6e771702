//! How each agent is started, and what its model calls its tools.

use std::env;

use homing_testkit::{Api, MockModel, Reply, Request, json};
use serde_json::Value;

use super::installed;
use crate::support::{Machine, USER_CONFIG};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Opencode];

    pub fn of(request: &Request) -> Self {
        match request.api {
            Api::Anthropic => Self::Claude,
            Api::Responses => Self::Codex,
            Api::Chat => Self::Opencode,
        }
    }

    pub fn command(self) -> Vec<Value> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        match self {
            Self::Claude => vec![json!(installed(".bin/claude-agent-acp"))],
            Self::Codex => vec![json!(installed(".bin/codex-acp"))],
            Self::Opencode => {
                vec![json!(installed(&format!("opencode-linux-{arch}/bin/opencode"))), json!("acp")]
            }
        }
    }

    /// Points it at the mock, and gives the variables that it needs for that.
    pub fn variables(self, machine: &Machine, mock: &MockModel) -> Vec<(&'static str, String)> {
        let url = mock.url();
        let mut variables = match self {
            Self::Claude => vec![
                ("ANTHROPIC_BASE_URL", format!("http://{}", mock.address())),
                ("ANTHROPIC_API_KEY", "dummy".into()),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ],
            Self::Codex => {
                let config = format!(
                    "model = 'mock-model'\nmodel_provider = 'mock'\n[model_providers.mock]\n\
                     name = 'mock'\nbase_url = '{url}'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'"
                );
                machine.write("home/.codex/config.toml", config);
                vec![("MOCK_KEY", "dummy".into()), ("NO_BROWSER", "1".into())]
            }
            Self::Opencode => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": url, "apiKey": "dummy"},
                    "models": {"m": {
                        "limit": {"context": 200_000, "output": 8000},
                        "cost": {"input": 3, "output": 15},
                    }},
                });
                let config = json!({"model": "mock/m", "provider": {"mock": provider}});
                machine.write("home/.config/opencode/opencode.json", config.to_string());
                vec![
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1".into()),
                ]
            }
        };
        variables.push(("PATH", env::var("PATH").unwrap()));
        variables
    }

    /// The same, as lines of its table.
    pub fn set_up(self, machine: &Machine, mock: &MockModel) -> String {
        self.variables(machine, mock)
            .iter()
            .map(|(name, value)| format!("env.{name} = {}\n", json!(value)))
            .collect()
    }

    pub fn table(self, name: &str, machine: &Machine, mock: &MockModel) -> String {
        format!("[agents.{name}]\nacp = {}\n{}", json!(self.command()), self.set_up(machine, mock))
    }

    pub fn alone(self, mock: &MockModel) -> Machine {
        println!("with {self:?}");
        let machine = Machine::new();
        machine.write(USER_CONFIG, self.table("coder", &machine, mock));
        machine
    }

    pub fn write(self, path: &str) -> Reply {
        match self {
            Self::Claude => Reply::call("Write", json!({"file_path": path, "content": "red\n"})),
            Self::Codex => self.shell(&format!(
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+red\n*** End Patch\nEOF"
            )),
            Self::Opencode => Reply::call("write", json!({"filePath": path, "content": "red\n"})),
        }
    }

    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Claude => Reply::call("Bash", json!({"command": command})),
            Self::Codex => Reply::call("exec_command", json!({"cmd": command})),
            Self::Opencode => {
                Reply::call("bash", json!({"command": command, "description": "Run"}))
            }
        }
    }

    /// Its model's name for one of Homing's tools.
    pub fn name_for(self, tool: &str) -> String {
        match self {
            Self::Claude => format!("mcp__homing__{tool}"),
            Self::Codex => format!("mcp__homing.{tool}"),
            Self::Opencode => format!("homing_{tool}"),
        }
    }
}
