//! Items and tasks in shell scripts, which the real shells then run.

use homing_testkit::json;

use super::each::column;
use crate::support::Machine;

const SHELLS: [&str; 2] = ["sh", "bash"];

const AWKWARD: [&str; 9] = [
    "a[$(touch ran)]",
    "`touch ran`",
    "'; touch ran; '",
    "\"; touch ran; \"",
    "two  words *",
    r"back\slash\\ \n $HOME & #",
    "{} {task} ${x}",
    "EOF",
    "é日本",
];

/// Runs a command for each awkward item, and expects `shape` with the item for each `@`.
#[track_caller]
fn assert_exact(command: &[&str], shape: &str) {
    let machine = Machine::new();
    machine.write("work/s.sh", r#"printf '[%s]' "$@""#);
    machine.write("work/env.sh", r#"printf %s "$HOMING_ITEM""#);
    let ran =
        machine.homing_reading(AWKWARD.join("\n"), &[&["each", "--json", "--"], command].concat());
    let ran = ran.exits(0);
    assert_eq!(column(&ran, "output"), AWKWARD.map(|it| shape.replace('@', it)), "{command:?}");
    assert!(!machine.path("work/ran").exists(), "{command:?}");
}

#[test]
fn an_item_arrives_exactly_wherever_a_variable_can_stand() {
    let lines = [
        ("# don't stop at {}\nprintf '%s\\n' {}", "@"),
        ("cat <<EOF\nit's \"{}\" $x{}\nEOF", "it's \"@\" @"),
        ("cat <<-EOF | cat\n\t{}\n\tEOF", "@"),
        (r#"x=a; printf '%s\n' $x{} "$x{}" \{} \${} '${}'"#, "a@\na@\n{}\n$@\n$@"),
        (r#"v={}; export w="{}"; printf '%s\n' "$v" "$w" "${none:-{}}""#, "@\n@\n@"),
        (r#"v={}.rs; printf '%s\n' "${v#{}}" "`printf %s {}`""#, ".rs\n@"),
        ("case {} in {}) echo same;; esac; for f in {}; do printf '%s\\n' \"$f\"; done", "same\n@"),
        ("[ {} = '{}' ] && echo $(( $(printf %s {} | wc -l) + 1 ))", "1"),
    ];
    let script = lines.map(|(line, _)| line).join("\n");
    let shape = lines.map(|(_, shape)| shape).join("\n");
    for shell in SHELLS {
        assert_exact(&[shell, "-c", &script], &shape);
    }
    let script =
        r#"a=({} b); [[ {} == {} && x{} =~ ^x{}$ ]] && cat <(printf %s "${a[0]}") - <<< {}"#;
    assert_exact(&["bash", "-c", script], "@@");
}

#[test]
fn only_the_script_of_a_shell_is_a_script_and_only_braces_are_a_mark() {
    assert_exact(&["bash", "s.sh", "-c", "conf/{}.toml"], "[-c][conf/@.toml]");
    assert_exact(&["sh", "-e", "s.sh", "-src", "{}"], "[-src][@]");
    assert_exact(&["sh", "-c", r#"printf %s "$1" {}"#, "-c", "{}"], "@@");
    assert_exact(&["env", "SHELL=/bin/sh", "bash", "--norc", "-c", "printf %s {}"], "@");
    assert_exact(&["printf", "%s {task}", "{}"], "@ {task}");
    assert_exact(&["printf", "{task} %s"], "{task} @");
    assert_exact(&["sh", "env.sh"], "@");
}

/// Scripts in which no variable is safe, with an item that can be written out and what that gives.
const RESTRICTED: [(&str, &str, &str); 20] = [
    ("echo $(( {} + 1 ))", "41", "42"),
    ("echo $(( 1 - \"{}\" ))", "-1", "2"),
    ("(( {} > 1 )) && echo more", "2", "more"),
    ("for ((i = 0; i < {}; i++)); do echo $i; done", "1", "0"),
    ("[[ \"{}\" -gt 1 ]] && echo more", "2", "more"),
    ("[[ -d . && 1 -lt {} ]] && echo more", "2", "more"),
    ("[[ 1 -lt \\\n {} ]] && echo more", "2", "more"),
    ("let n={}+1; echo $n", "2", "3"),
    ("declare -i n={}; echo $n", "2", "2"),
    ("s=abc; echo ${s:{}}", "1", "bc"),
    ("a=(x y); echo ${a[{}]}", "1", "y"),
    ("a=([{}]=y); echo ${!a[@]}", "3", "3"),
    ("[[ -v {} ]] && echo set", "PATH", "set"),
    ("printf -v {} x; read {} <<< y; echo $v", "v", "y"),
    ("echo hello >&{}", "1", "hello"),
    ("cat <<'EOF'\nname: {} $x\nEOF", "src/a.rs", "name: src/a.rs $x"),
    ("cat <<EOF\n  $(( {} + 1 ))\nEOF", "1", "  2"),
    ("cat <<EOF\nEOF and more\n{}\nEOF", "a", "EOF and more\na"),
    ("cat <<A; echo {}\n{}\nA", "a", "a\na"),
    ("echo `echo \\`echo {}\\``", "a", "a"),
];

#[test]
fn where_no_variable_is_safe_an_item_is_written_out_or_the_list_is_refused() {
    for (script, item, output) in RESTRICTED {
        let machine = Machine::new();
        let each = ["each", "--json", "--", "bash", "-c", script];
        let verify = ["each", "--verify", script, "--", "touch", "ran"];
        for args in [each, verify] {
            let list = format!("{item}\n{}", AWKWARD[0]);
            machine.homing_reading(list, &args).exits(2).says("$HOMING_ITEM").says(AWKWARD[0]);
        }
        assert_eq!(machine.homing(&["ls", "--json"]).json()["sessions"], json!([]), "{script}");
        assert_eq!(column(&machine.homing_reading(item, &each), "output"), [output], "{script}");
        assert!(!machine.path("work/ran").exists(), "{script}");
    }
}

#[test]
fn an_item_cannot_end_a_here_document_or_name_a_variable() {
    let machine = Machine::new();
    for (script, why) in
        [("cat <<'EOF'\n{}\ntouch ran\nEOF", "would end"), ("echo ${}", "follows a `$`")]
    {
        machine.homing_reading("EOF", &["each", "--", "sh", "-c", script]).exits(2).says(why);
    }
    assert!(!machine.path("work/ran").exists());
}

#[test]
fn a_command_agents_task_is_exact_or_fails_before_the_command_starts() {
    let machine = Machine::with_agents(
        r#"
        agents.adds.command = ["bash", "-c", "touch began; echo $(( {task} + 1 ))"]
        agents.quotes.command = ["sh", "-c", "cat <<EOF\n{task}\nEOF"]
        agents.counts.command = ["wc", "-c"]
        "#,
    );
    machine.homing(&["run", AWKWARD[0], "--agent", "adds"]).exits(1).says("$HOMING_ITEM");
    assert!(!machine.path("work/began").exists() && !machine.path("work/ran").exists());
    assert_eq!(machine.homing(&["run", "2", "--agent", "adds"]).exits(0).stdout, "3\n");
    let task = "one\nEOF\n$(touch ran)";
    assert_eq!(machine.homing(&["run", task, "--agent", "quotes"]).stdout, format!("{task}\n"));
    // A task that is too long for a variable still arrives on stdin.
    let ran = machine.homing_reading("x".repeat(200_000), &["run", "-", "--agent", "counts"]);
    assert_eq!(ran.exits(0).stdout.trim(), "200000");
}
