//! An agent's calls in the words of our tools, and what the rules make of them.

use std::path::Path;

use homing_acp::{Call, CallKind};
use serde_json::{Map, Value, json};

use crate::access::Access;
use crate::permissions::Permission;
use crate::runner::rules::{Attempt, Rules};

/// The tool of the call's kind, and arguments that say all that a person needs to decide. They leave
/// out what a model words anew each time, so that a call which is made again is seen to be the same.
pub(super) fn describe(call: &Call, folder: &Path) -> (String, Value) {
    let relative = |path: &str| match Path::new(path).strip_prefix(folder) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
        Ok(inside) => inside.to_string_lossy().into_owned(),
        Err(_) => path.to_owned(),
    };
    if let Some(command) = call.command() {
        let mut arguments = json!({"command": command});
        if let Some(elsewhere) = call.folder.as_deref().map(relative).filter(|it| it != ".") {
            arguments["folder"] = elsewhere.into();
        }
        return ("shell".to_owned(), arguments);
    }
    let mut arguments = json!({"title": call.title, "input": call.input});
    if let Some(name) = call.mcp_name() {
        return (name, arguments);
    }
    let tool = match call.kind {
        CallKind::Execute => return ("shell".to_owned(), arguments),
        CallKind::Fetch => return ("fetch".to_owned(), arguments),
        CallKind::SwitchMode => return ("switch_mode".to_owned(), arguments),
        CallKind::Other => return ("other".to_owned(), arguments),
        CallKind::Read => "read_file",
        CallKind::Search => "grep",
        CallKind::Edit if call.replaces_text() => "edit_file",
        CallKind::Edit | CallKind::Delete | CallKind::Move => "write_file",
    };
    let diff = call.diff(folder);
    if !diff.is_empty() {
        arguments = json!({"diff": diff});
        // Such as `replace_all`, which a diff does not show.
        let flags = call.input.iter().filter(|(_, value)| **value == true);
        let flags: Map<_, _> = flags.map(|(name, value)| (name.clone(), value.clone())).collect();
        if !flags.is_empty() {
            arguments["input"] = flags.into();
        }
    }
    let mut paths: Vec<String> = call.paths().into_iter().map(relative).collect();
    if paths.is_empty() && call.kind == CallKind::Search {
        paths.push(relative(call.input.get("path").and_then(Value::as_str).unwrap_or(".")));
    }
    match paths.as_slice() {
        [path] => arguments["path"] = json!(path),
        _ => arguments["paths"] = json!(paths),
    }
    (tool.to_owned(), arguments)
}

/// The verdict on a call that [`describe`] has made a command or a file tool of. Our own tools keep
/// to the workspace whatever they are allowed. The agent's do not, so that is judged here too.
pub(in crate::runner) fn judge(
    rules: &Rules<'_>,
    tool: &str,
    arguments: &Value,
) -> Option<Permission> {
    let write_paths = rules.agent.write_paths.as_deref();
    let can_read = |path: &str| rules.folder.is_some_and(|folder| folder.can_read(path));
    let can_write = |path: &str| rules.folder.is_some_and(|it| it.can_write(path, write_paths));
    let (access, outside) = match tool {
        "shell" => {
            // No sandbox holds a command to the write paths.
            let is_plain = arguments["command"].is_string()
                && write_paths.is_none()
                && arguments["folder"].as_str().is_none_or(can_read);
            let at_best = if is_plain { Permission::Allow } else { Permission::Ask };
            return Some(by_rules(rules, tool, Access::Execute, arguments).max(at_best));
        }
        // It would leave the mode in which it asks.
        "switch_mode" => return Some(Permission::Deny),
        "read_file" | "grep" => (Access::Read, Permission::Ask),
        "write_file" | "edit_file" if write_paths.is_some() => (Access::Write, Permission::Deny),
        "write_file" | "edit_file" => (Access::Write, Permission::Ask),
        _ => return None,
    };
    let judge_path = |path: Option<&str>| {
        let is_inside = match access {
            Access::Read => path.is_some_and(can_read),
            _ => path.is_some_and(can_write),
        };
        let at_best = if is_inside { Permission::Allow } else { outside };
        by_rules(rules, tool, access, &json!({"path": path})).max(at_best)
    };
    let several = arguments["paths"].as_array().into_iter().flatten();
    let strictest = several.map(|path| judge_path(path.as_str())).max();
    Some(strictest.unwrap_or_else(|| judge_path(arguments["path"].as_str())))
}

/// The verdict on any call. One of no known kind is judged as a call of an MCP server is.
pub(super) fn judge_any(rules: &Rules<'_>, tool: &str, arguments: &Value) -> Permission {
    judge(rules, tool, arguments)
        .unwrap_or_else(|| by_rules(rules, tool, Access::Execute, arguments))
}

fn by_rules(rules: &Rules<'_>, tool: &str, access: Access, arguments: &Value) -> Permission {
    rules.decide(&Attempt { tool, access, is_external: false, arguments, recipient: None })
}
