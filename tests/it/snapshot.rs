//! The surfaces that users' programs rely on, held against the copies in `tests/snapshots`.

use std::fs;
use std::path::Path;

use crate::support::Machine;

/// Fails at the first line that differs, or rewrites the copy if `HOMING_UPDATE_SNAPSHOTS` is set.
#[track_caller]
pub fn assert_snapshot(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name);
    if std::env::var_os("HOMING_UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, actual).unwrap();
    }
    let kept = fs::read_to_string(&path).unwrap();
    let (mut old, mut new) = (kept.lines(), actual.lines());
    for number in 1..=kept.lines().count().max(actual.lines().count()) {
        assert_eq!(
            old.next(),
            new.next(),
            "{name} differs at line {number}; if that breaks no program, run with HOMING_UPDATE_SNAPSHOTS=1"
        );
    }
}

/// The subcommands that a help text lists.
pub fn commands_in(help: &str) -> Vec<&str> {
    let Some((_, list)) = help.split_once("Commands:\n") else { return Vec::new() };
    let entries = list.lines().take_while(|line| !line.is_empty());
    let names = entries
        .filter(|line| !line.starts_with("   "))
        .flat_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

fn help_of(machine: &Machine, command: &[&str]) -> String {
    let help = machine.homing(&[command, &["--help"]].concat()).exits(0).stdout;
    // Every command repeats the global options.
    let own = match help.split_once("\nGlobal options:") {
        Some((own, rest)) if !command.is_empty() => {
            format!("{own}{}", rest.split_once("\n\n").map_or("", |(_, after)| after))
        }
        _ => help.clone(),
    };
    let inner =
        commands_in(&help).into_iter().map(|name| help_of(machine, &[command, &[name]].concat()));
    let line = [&["homing"], command, &["--help"]].concat().join(" ");
    format!("$ {line}\n{own}\n{}", inner.collect::<String>())
}

#[test]
#[cfg_attr(not(feature = "server"), ignore = "the copy is of the whole command")]
fn every_command_and_flag_is_as_it_was() {
    assert_snapshot("help.txt", &help_of(&Machine::new(), &[]));
}
