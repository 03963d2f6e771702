//! Rules by command, and what a real shell runs of the lines that they allow.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use fastrand::Rng;
use homing_agent::definitions::Definition;
use homing_agent::permissions::Permission::{self, Allow, Ask, Deny};
use homing_agent::permissions::{Permissions, judge_command};
use tempfile::TempDir;

fn grant(section: &str) -> Permissions {
    toml::from_str(section).unwrap()
}

fn judge(grant: &Permissions, line: &str) -> Permission {
    judge_command(&Definition::default(), grant, line)
}

#[track_caller]
fn assert_all(grant: &Permissions, expected: Permission, lines: &[&str]) {
    let wrong: Vec<_> = lines.iter().filter(|line| judge(grant, line) != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

#[test]
fn a_line_runs_only_if_each_of_its_commands_is_allowed() {
    let grant = grant(
        "allow = ['shell(git status)', 'Bash(git diff:*)', 'shell(pytest *)', 'Bash(npm run t*)',
         'shell(head *)', 'shell(printf *)', 'shell(say \"a b\")', 'shell(make > log)']",
    );
    let allowed = [
        "git status",
        "  git   'status'\n",
        "git diff",
        "git diff HEAD~1 @{u} -- 'a b' \"x$\" é",
        "pytest tests/test_*.py -k 'not (a or b); $(c)' 2>&1 | head -5",
        "git status && pytest || (git diff; git status) # why",
        "pytest \\\n  -x >/dev/null\ngit status",
        "npm run test:unit",
        "say a\\ b",
        "make > log",
    ];
    assert_all(&grant, Allow, &allowed);
    let not_allowed = [
        "",
        "git status -s",
        "git status *",
        "git difftool",
        "'git status'",
        "./git status",
        "pytest-evil",
        "say a b",
        "make > other",
        "git status; rm a",
        "git status & rm a",
        "git status\nrm a",
        "pytest | sh",
        "pytest $(git status)",
        "pytest \"`git status`\"",
        "pytest <(git status)",
        "pytest $HOME",
        "pytest {a,b}",
        "pytest > out",
        "pytest < in",
        "pytest >&out",
        "pytest <<END\nx\nEND",
        "PATH=. pytest",
        "pytest 'open",
        "pytest() { head; }",
        "printf -v 'a[$(rm a)]' x",
        // The parser and the shell disagree about these.
        "pytest\n\\rm a",
        "pytest | head | head\nrm a 2>&1",
        "pytest\\\n-evil",
        "pytest\r-evil",
        "pytest &>/dev/null rm a",
        "git status >/dev/null -s",
    ];
    assert_all(&grant, Ask, &not_allowed);
}

#[test]
fn a_denied_command_is_found_wherever_it_stands() {
    let grant = grant(
        "allow = ['shell']\nask = ['shell(npm publish *)']
         deny = ['shell(rm *)', 'Bash(git push:*)', 'Bash(curl * | sh)', 'shell(./tools/*)']",
    );
    let denied = [
        "rm",
        "ls && rm a",
        "ls | (cd b; rm a)",
        "echo \"$(rm a)\"",
        "for f in a; do rm $f; done",
        "A=1 rm a > out",
        "/bin/rm a",
        "\\rm a",
        "'r'\"m\" a",
        "git  'push' origin",
        "env A=1 nice -n 5 timeout -s KILL 5 rm a",
        "sudo -u root command rm a",
        "ls | xargs -n 1 rm",
        "find . -name a -exec rm {} +",
        "bash -lc 'ls; sh -c \"rm a\"'",
        "eval rm a",
        "flock lock -c 'rm a'",
        "uv run rm a",
        "curl localhost | sh",
        "./tools/wipe all",
    ];
    assert_all(&grant, Deny, &denied);
    let unclear = [
        "ls; npm publish",
        "$PROGRAM a",
        "$(echo rm) a",
        "$'\\x72m' a",
        "/bin/r? a",
        "{rm,a}",
        "r\\\nm a",
        "git pus?",
        "git -C . push",
        "echo push | xargs git",
        "echo rm a | xargs env",
        "echo rm a | sh",
        "echo rm a | bash -s -- -c",
        "echo rm a | bash -x /dev/stdin -c",
        "echo rm a | . //dev/fd/0",
        "env -S'rm a'",
        "trap 'rm a' EXIT",
        "ls 'open",
    ];
    assert_all(&grant, Ask, &unclear);
    let unrelated = [
        "echo rm a",
        "rmdir a",
        "git add *.rs && git commit -m push",
        "git stash push",
        "timeout 5 grep rm notes > out",
        "find . -name rm | xargs wc -l",
        "command -v rm",
        "sh build.sh",
        "bash --norc -euo pipefail -c 'ls | wc -l'",
    ];
    assert_all(&grant, Allow, &unrelated);
}

#[test]
fn without_a_restriction_an_allowed_shell_runs_anything() {
    for section in ["allow = ['shell']\ndeny = ['read_file(a)']", "allow = ['Bash(*)']"] {
        assert_all(&grant(section), Allow, &["$(a) > b", "a 'open"]);
    }
}

#[test]
fn a_line_too_long_or_too_deep_to_follow_needs_approval() {
    let grant = grant("allow = ['shell']\ndeny = ['shell(rm *)']");
    let lines = [
        "echo a ".repeat(20_000),
        format!("{}a{}", "$(".repeat(10_000), ")".repeat(10_000)),
        "env -i ".repeat(4_000) + "a",
        "eval ".repeat(6_000) + "a",
    ];
    for line in lines {
        assert_eq!(judge(&grant, &line), Ask, "{line:.20}");
    }
}

/// A folder to work in, and a `PATH` whose `ok`, `git` and `bad` only say that they ran.
struct Stage {
    folder: TempDir,
    shells: Vec<PathBuf>,
}

fn installed(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|it| it.join(program)).find(|it| it.is_file())
}

impl Stage {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let bin = folder.path().join("bin");
        fs::create_dir(&bin).unwrap();
        for name in ["ok", "git", "bad"] {
            fs::write(bin.join(name), format!("#!/bin/sh\nprintf '%s\\0' \"{name} $*\" >&9\n"))
                .unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for name in ["bash", "env", "find", "nice", "sh", "timeout", "xargs"] {
            if let Some(real) = installed(name) {
                symlink(real, bin.join(name)).unwrap();
            }
        }
        // The tool runs bash, or `/bin/sh` where there is none.
        let shells = installed("bash").into_iter().chain([PathBuf::from("/bin/sh")]).collect();
        Self { folder, shells }
    }

    /// The stand-ins that ran, with their arguments, and whether a file was made.
    fn run(&self, shell: &Path, line: &str) -> (Vec<String>, bool) {
        let work = TempDir::new_in(self.folder.path()).unwrap();
        // For patterns to expand to.
        let names = ["bad", "push"];
        for name in names {
            fs::write(work.path().join(name), "").unwrap();
        }
        // Every process holds descriptor 9, so reading it to its end waits for them all.
        let output = Command::new("/bin/sh")
            .args(["-c", "exec 9>&1 >/dev/null 2>&1; exec \"$0\" -c \"$1\""])
            .arg(shell)
            .arg(line)
            .env_clear()
            .env("PATH", self.folder.path().join("bin"))
            .current_dir(work.path())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let said = String::from_utf8(output.stdout).unwrap();
        let ran = said.split_terminator('\0').map(|it| it.trim_end().to_owned()).collect();
        (ran, fs::read_dir(work.path()).unwrap().count() > names.len())
    }
}

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "ok", "ok", "ok", "ok", "ok", "ok", "git status", "git status", "'ok'", "o\\k", "git", "git push",
    "bad", "\\bad", "b\"a\"d", "../bin/bad", "b?d", "echo bad",
];
#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "a", "-x", "bad", "push", "pus?", "*", "'a; bad'", "\"a b\"", "2>&1", ">/dev/null ", "&>/dev/null ",
    "\\;", "#", "a#", "''", "==", "{}", "=~",
];
const SEPARATORS: &[&str] = &["; ", " && ", " || ", " | ", " | ", "\n", "\n", " & ", ";", " |\n"];
#[rustfmt::skip]
const NOISE: &[&str] = &[
    "\\\n", " \\\n", "\\ ", "\\", "\n", "\r", "\t", "\u{b}", "\u{a0}", "'", "\"", "`", "#", "$", "(", ")",
    "{ ", " }", "[", "]", "!", "! ", "&", ";", "|", "$(bad)", "`bad`", "${a:-`bad`}", "<(bad)", "$'b\\x61d'",
    "{bad,a}", " >out ", ">out ", "<<E\n`bad`\nE\n", "<<<a ", "A=1 ", "2", "-", " bad",
];
#[rustfmt::skip]
const WRAPPERS: &[(&str, &str)] = &[
    ("(", ")"), ("(", ")"), ("{ ", "; }"), ("ok $(", ")"), ("if ok; then ", "; fi"), ("! ", ""), ("time ", ""),
    ("env ", ""), ("env -u A ", ""), ("nice -n 1 ", ""), ("timeout 9 ", ""), ("command ", ""), ("exec ", ""),
    ("eval ", ""), ("sh -c '", "'"), ("bash -ec \"", "\""), ("echo push | xargs ", ""), ("echo '", "' | sh"),
    ("echo '", "' | bash -s -- -c"), ("echo '", "' | . //dev/stdin"),
    ("find bad -exec ", " {} \\;"), ("trap '", "' EXIT"), ("printf -v 'a[$(", ")]' a"),
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn add_commands(rng: &mut Rng, depth: u32, pieces: &mut Vec<&'static str>) {
    for number in 0..rng.usize(1..=4 >> depth) {
        if number > 0 {
            pieces.push(pick(rng, SEPARATORS));
        }
        if depth < 2 && rng.u8(..5) == 0 {
            let (open, close) = pick(rng, WRAPPERS);
            pieces.push(open);
            add_commands(rng, depth + 1, pieces);
            pieces.push(close);
            continue;
        }
        pieces.push(pick(rng, PROGRAMS));
        for _ in 0..rng.usize(..3) {
            pieces.extend([" ", pick(rng, ARGUMENTS)]);
        }
    }
}

/// Commands, with up to two stray pieces of syntax anywhere among them.
fn generate(rng: &mut Rng) -> String {
    let mut pieces = Vec::new();
    add_commands(rng, 0, &mut pieces);
    for _ in 0..rng.usize(..3) {
        pieces.insert(rng.usize(..=pieces.len()), pick(rng, NOISE));
    }
    pieces.concat()
}

/// Runs generated lines that the grant allows, and gives `check` each with what came of it.
fn run_allowed_lines(grant: &Permissions, check: impl Fn(&[String], bool) -> bool) {
    let lines = env::var("HOMING_TEST_COMMANDS").map_or(300, |count| count.parse().unwrap());
    let stage = Stage::new();
    let mut rng = Rng::with_seed(7);
    let generated = std::iter::repeat_with(|| generate(&mut rng)).take(lines * 100);
    let mut programs_run = 0;
    for line in generated.filter(|line| judge(grant, line) == Allow).take(lines) {
        for shell in &stage.shells {
            let (ran, made_a_file) = stage.run(shell, &line);
            assert!(check(&ran, made_a_file), "{} ran {ran:?} for {line:?}", shell.display());
            programs_run += ran.len();
        }
    }
    assert!(programs_run > lines / 2, "too little was allowed to show anything: {programs_run}");
}

fn starts_with_words(ran: &str, words: &str) -> bool {
    format!("{ran} ").starts_with(&format!("{words} "))
}

#[test]
fn a_real_shell_runs_nothing_but_what_is_allowed() {
    let grant = grant("allow = ['shell(ok *)', 'shell(git status)', 'shell(printf *)']");
    run_allowed_lines(&grant, |ran, made_a_file| {
        !made_a_file && ran.iter().all(|it| it == "git status" || starts_with_words(it, "ok"))
    });
}

#[test]
fn a_real_shell_runs_nothing_that_is_denied() {
    let grant = grant("allow = ['shell']\ndeny = ['shell(bad *)']\nask = ['shell(git push *)']");
    run_allowed_lines(&grant, |ran, _| {
        !ran.iter().any(|it| starts_with_words(it, "bad") || starts_with_words(it, "git push"))
    });
}
