"""Webhooks and commands that are told of outcomes, requests and pauses."""

import collections
import json
import os
import random
import subprocess
import time
import urllib.request
from pathlib import Path

import kills
import pytest
from receivers import SECRET, Receiver
from support import Reply, configure, homing, start_homing, until

ECHO = "[agents.echo]\ncommand = ['cat']\n"


@pytest.fixture(autouse=True)
def secret(workspace, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


def echo(text, *flags):
    return homing("run", text, "--agent", "echo", "--id", text, *flags)


def told(receiver):
    return [(event["type"], event["data"]["session"]) for event in receiver.events()]


def test_run_each_and_detach_all_notify_and_nothing_older_is_sent():
    configure(ECHO)
    echo("old")
    with Receiver() as receiver:
        configure(receiver.config())
        echo("a")
        each = [os.environ["HOMING_ENGINE"], "each", "--id", "b", "--", "true"]
        subprocess.run(each, input="x", text=True, check=True, capture_output=True)
        assert told(receiver) == [("outcome", "a"), ("outcome", "b")]
        echo("c", "--detach")
        until(lambda: len(receiver.accepted) == 3)
        first = receiver.events()[0]
    assert (first["text"], first["data"]["output"]) == ("a ended as completed", "a")


def test_requests_and_pauses_are_sent_where_they_are_asked_for(model):
    call = Reply(calls=[("shell", {"command": "make"})])
    model.script = lambda it: call if it.task == "build" else Reply(status=401)
    with Receiver() as everything, Receiver() as outcomes:
        configure(everything.config() + outcomes.config('on = ["outcome"]'))
        homing("run", "build", "--id", "a", check=False)
        homing("run", "other", "--id", "b", check=False)
        homing("cancel", "a")
        assert told(everything) == [("request", "a"), ("paused", "b"), ("outcome", "a")]
        assert everything.events()[0]["data"]["arguments"] == {"command": "make"}
        assert told(outcomes) == [("outcome", "a")]


def test_a_dead_endpoint_holds_up_no_other_and_gets_all_once_it_is_back():
    with Receiver(lambda: 307) as dead, Receiver() as alive:
        configure(ECHO + dead.config() + alive.config())
        said = echo("a").stderr
        assert "redirects are not followed" in said and "/hook" not in said
        assert told(alive) == [("outcome", "a")]
        dead.status = lambda: 200
        echo("b")
        assert told(dead) == told(alive) == [("outcome", "a"), ("outcome", "b")]
        assert {path for path, *_ in dead.tries} == {"/hook"}
        assert len({headers["webhook-id"] for _, headers, _ in dead.tries}) == 2


def test_nothing_goes_unsigned_and_a_process_with_the_secret_catches_up(monkeypatch):
    with Receiver() as receiver:
        configure(ECHO + receiver.config())
        monkeypatch.setenv("HOOK_SECRET", "hunter2")
        assert "openssl rand" in echo("a").stderr
        assert receiver.tries == []
        monkeypatch.setenv("HOOK_SECRET", SECRET)
        homing("resume")
        assert told(receiver) == [("outcome", "a")]


def test_a_command_gets_the_event_on_stdin_and_no_secret():
    with Receiver() as receiver:
        script = "cat >> told; echo ${HOOK_SECRET-unset} > secret"
        configure(f"{ECHO}{receiver.config()}[[notify]]\ncommand = ['sh', '-c', '{script}']")
        homing("run", "x" * 100_000, "--agent", "echo")
        event = json.loads(Path("told").read_text())
        assert [event] == receiver.events()
    assert (len(event["data"]["output"]), event["data"]["truncated"]) == (16 << 10, True)
    assert Path("secret").read_text() == "unset\n"


def test_a_workspace_needs_trust_to_notify_and_cannot_drop_the_users_own():
    with Receiver() as own, Receiver() as theirs:
        configure(ECHO + own.config())
        Path("homing.toml").write_text(theirs.config())
        refused = homing("run", "a", "--agent", "echo", check=False)
        assert refused.returncode == 2 and "notify" in refused.stderr
        homing("trust")
        echo("a")
        assert told(own) == told(theirs) == [("outcome", "a")]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("[[notify]]\nurl = 'example.com/hook'", "must begin with https://"),
        ("[[notify]]\non = ['outcome']", "either a `url` or a `command`"),
        ("[[notify]]\ncommand = ['true']\non = ['done']", "outcome"),
        ("[[notify]]\ncommand = ['true']\n" * 2, "named twice"),
        ("[notify]\ncommand = ['true']", "[[notify]]"),
    ],
)
def test_a_mistake_is_named_with_its_line(entry, words):
    configure(entry)
    ran = homing("check", check=False)
    assert ran.returncode == 2 and words in ran.stderr and "config.toml:" in ran.stderr


def test_two_workers_on_postgres_send_each_outcome_once(database, monkeypatch):
    monkeypatch.setenv("HOMING_STORE", database)
    monkeypatch.setenv("HOMING_TOKEN", "a-token-for-the-tests")
    with Receiver.failing_a_third(seed=1) as receiver:
        configure(ECHO + receiver.config())
        workers = [start_homing("serve", "--listen", "127.0.0.1:0", "--json") for _ in range(2)]
        urls = [json.loads(worker.stdout.readline())["url"] for worker in workers]
        headers = {"authorization": "Bearer a-token-for-the-tests"}
        headers["content-type"] = "application/json"
        for number in range(20):
            job = json.dumps({"id": f"j{number}", "task": "x", "agent": "echo"}).encode()
            request = urllib.request.Request(f"{urls[number % 2]}/v1/jobs", job, headers)
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        until(lambda: len(receiver.accepted) >= 20)
        assert told(receiver) == [("outcome", f"j{number}") for number in range(20)]


def test_timers_background_commands_and_outcomes_all_arrive_through_random_kills(model):
    def script(request):
        command = f"echo {request.task} >> started; sleep 0.05"
        calls = [
            ("set_timer", {"seconds": 0.08, "note": "ring"}),
            ("shell", {"command": command, "background": True}),
        ]
        return Reply("done") if request.turn else Reply(calls=calls)

    model.script = script
    dice = random.Random(7)
    names = []
    with Receiver.failing_a_third(seed=7) as receiver:
        configure(kills.LIMITS + receiver.config())
        killed = 0
        while killed < kills.COUNT:
            names.append(f"t{len(names)}")
            run = ("run", names[-1], "--id", names[-1], "--allow", "shell")
            while killed < kills.COUNT:
                owner = start_homing(*run)
                time.sleep(dice.uniform(0, 0.25))
                if owner.poll() is not None:
                    break
                owner.kill()
                owner.communicate()
                killed += 1
            homing(*run)
        # A kill may rightly keep a command from running at all, so one tree is spared.
        names.append("spared")
        homing("run", "spared", "--id", "spared", "--allow", "shell")
        start_homing("serve", "--listen", "127.0.0.1:0")
        until(lambda: {session for _, session in told(receiver)} == set(names))
        assert len({event["id"] for event in receiver.events()}) == len(names)
    for name in names:
        envelopes = json.loads(homing("inbox", name, "--json").stdout)["envelopes"]
        assert sorted(it["kind"] for it in envelopes) == ["outcome", "task", "timer"]
        assert all(it["admitted"] for it in envelopes)
    starts = collections.Counter(Path("started").read_text().split())
    assert set(starts.values()) == {1}
    homing("store", "verify")
    print(f"{killed} kills, {len(names)} trees, {len(receiver.tries)} webhook requests")
