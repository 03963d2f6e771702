//! A client of `homing mcp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Machine, eventually};

/// An editor's end of `homing mcp`. Dropping it kills the server.
pub struct Editor {
    pub server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    capabilities: Value,
    pub requests: u64,
}

impl Editor {
    pub fn open(machine: &Machine) -> Self {
        let mut command = machine.command(&["mcp"]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut editor = Self { server, lines, capabilities: json!({}), requests: 0 };
        editor.ask("server/discover", json!({}));
        editor
    }

    pub fn with_tasks(mut self) -> Self {
        self.capabilities = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
        self
    }

    pub fn write(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn begin(&mut self, method: &str, mut params: Value) {
        self.requests += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "editor", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
        });
        self.write(
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        );
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let mut messages = self.lines.by_ref().map(|line| line.unwrap().parse::<Value>().unwrap());
        messages.find(|message| message["id"] == self.requests).unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }

    /// The content of a call that must succeed.
    pub fn tool(&mut self, name: &str, arguments: Value) -> Value {
        let mut result = self.call(name, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    pub fn ended_task(&mut self, id: &Value) -> Value {
        let mut task = || self.ask("tasks/get", json!({"taskId": id}))["result"].take();
        eventually("the task ends", || Some(task()).filter(|task| task["status"] != "working"))
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
