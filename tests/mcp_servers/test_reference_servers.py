"""Three servers by others, each added with one command, and a client on the TypeScript SDK."""

import json
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp

import git
import psutil
import pytest

from tests.mcp_servers.conftest import is_running
from tests.support.processes import child_environment, eventually

PACKAGES = (
    "@modelcontextprotocol/sdk@1.32.3",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
)
# So that a commit has the same id each time.
DATES = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "1700000000 +0000")
LARGE = "Zoë's line\n" * 140_000


@pytest.fixture(scope="module")
def packages():
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oncely"
    folder = cache / f"npm-{sha256(str(PACKAGES).encode()).hexdigest()[:8]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        options = ["--prefix", unfinished := mkdtemp(dir=cache), "--ignore-scripts", "--no-audit"]
        subprocess.run(["npm", "install", *options, "--save-exact", *PACKAGES], check=True)
        Path(unfinished).rename(folder)
    return folder


def thought(number, **more):
    arguments = {"thought": "Hm.", "thoughtNumber": number, "totalThoughts": 3}
    return "sequentialthinking", arguments | {"nextThoughtNeeded": number < 3, **more}


def scripts(work):
    files, repo = work / "files", {"repo_path": str(work / "repo")}
    note = {"path": str(files / "notes" / "a.txt")}
    return {
        "files": [
            ("list_allowed_directories", {}),
            ("create_directory", {"path": str(files / "notes")}),
            ("read_text_file", note),
            ("write_file", note | {"content": "one\ntwo\n"}),
            ("read_text_file", note),
            ("edit_file", note | {"edits": [{"oldText": "two", "newText": ""}]}),
            ("read_text_file", note | {"head": 1}),
            ("read_media_file", {"path": str(files / "dot.png")}),
            ("read_media_file", {"path": str(files / "beep.wav")}),
            ("read_text_file", {"path": str(files / "large.txt")}),
            ("read_text_file", {"path": str(work / "outside.txt")}),
            ("directory_tree", {"path": str(files)}),
        ],
        "thinking": [
            thought(1),
            thought(1),
            thought(2, branchFromThought=1, branchId="b"),
            thought(3),
        ],
        "git": [
            ("git_status", repo),
            ("git_add", repo | {"files": ["a.txt"]}),
            ("git_diff_staged", repo),
            ("git_commit", repo | {"message": "Add a file"}),
            ("git_create_branch", repo | {"branch_name": "release"}),
            ("git_show", repo | {"revision": "no-such-revision"}),
            ("git_branch", repo | {"branch_type": "local"}),
        ],
    }


def lay_out(work):
    for name in ("files", "repo"):
        shutil.rmtree(work / name, ignore_errors=True)
        (work / name).mkdir()
    for name in ("dot.png", "beep.wav"):
        (work / "files" / name).write_bytes(bytes(range(256)))
    (work / "files" / "large.txt").write_text(LARGE)
    git.Repo.init(work / "repo")
    (work / "repo" / "a.txt").write_text("a\n")


def converse(packages, conversations, on_wait=None):
    command = ["node", Path(__file__).with_name("client.mjs"), packages]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdin.write(json.dumps(list(conversations.values())).encode())
        client.stdin.close()
        for said in map(json.loads, client.stdout):
            if "heard" in said:
                return dict(zip(conversations, said["heard"], strict=True))
            on_wait(said["waits"])
    pytest.fail("The client has failed.")


def test_a_conversation_is_the_same_as_with_the_servers_themselves(open_stack, packages, tmp_path):
    programs = packages / "node_modules" / ".bin"
    commands = {
        "files": [str(programs / "mcp-server-filesystem"), str(tmp_path / "files")],
        "thinking": [str(programs / "mcp-server-sequential-thinking")],
        "git": [sys.executable, "-m", "mcp_server_git"],
    }
    calls = scripts(tmp_path)
    lay_out(tmp_path)
    direct = converse(
        packages,
        {
            name: {
                "program": {"command": program, "args": words, "env": DATES},
                "calls": calls[name],
            }
            for name, (program, *words) in commands.items()
        },
    )

    lay_out(tmp_path)
    # On a busy machine a short lease would pass to the other worker.
    with open_stack("production", env={"ONCELY_LEASE_MARGIN": "60s"}) as stack:
        stack.add("worker")
        for name, command in commands.items():
            dates = [f"--env={variable}={value}" for variable, value in DATES.items()]
            stack.cli("mcp", "add", name, "--trust-annotations", *dates, "--", *command)
        approver, key = stack.add_person("approver", "approver"), stack.agent.key
        stack.start()

        def approve(operation_id):
            op = stack.agent.read(f"/operations/{operation_id}")
            if op["state"] == "awaiting_approval":
                approval = op["approval"]
                approver.act(f"/approvals/{approval['id']}/approve", digest=approval["digest"])

        through = {
            name: {"url": f"{stack.url}/mcp/{name}", "key": key, "calls": calls[name]}
            for name in commands
        }
        through["git"]["program"] = {
            "command": sys.executable,
            "args": ["-m", "oncely_client.bridge", "git"],
            "env": child_environment(ONCELY_URL=stack.url, ONCELY_API_KEY=key),
        }
        served = converse(packages, through, approve)
        workers = [each for each in stack.processes if each.name.startswith("worker")]
        started = [it.pid for each in workers for it in psutil.Process(each._child.pid).children()]
        for worker in workers:
            worker.stop()
        # Each server once, and its watchdog.
        assert len(started) == 6
        eventually(lambda: not any(map(is_running, started)))

    for name in commands:
        assert served[name]["tools"] == direct[name]["tools"]
        for call, ours, theirs in zip(
            calls[name], served[name]["results"], direct[name]["results"], strict=True
        ):
            assert ours == theirs, call
    files, thoughts, commits = (direct[name]["results"] for name in commands)
    assert served["files"]["held"] == ["write_file", "edit_file"]
    assert [index for index, each in enumerate(files) if each.get("isError")] == [2, 10]
    assert [each["content"][0]["type"] for each in files[7:9]] == ["image", "audio"]
    assert files[9]["content"][0]["text"] == LARGE
    assert thoughts[-1]["structuredContent"]["thoughtHistoryLength"] == 4
    assert git.Repo(tmp_path / "repo").heads.release.commit.hexsha in str(commits[3])
