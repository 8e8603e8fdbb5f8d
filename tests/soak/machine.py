"""A scratch machine, and what must stay true of it whatever happens to belljar."""

import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HOME = Path("/home/user")
DISK = Path("/home/disk")
STATE = DISK / "state"
PROGRAM = Path("/home/bin/belljar")
PROJECTS = [HOME / "code" / name for name in ("one", "two", "three", "four")]
LOGIN = HOME / ".claude/.credentials.json"
SECRET = "made-up-secret"
PATIENCE = 300

# All that docs/architecture.md and docs/snapshot-format.md name, less what a box itself has written.
LASTING_STATE = re.compile(
    r"""format | desktops | logins(/lock | /[^/]+(/\d+\.json)?)?
    | boxes(/\w+(/(project | origins | runs\.lock | keeper\.sock | scratch | logins(/\w+)?
        | (overlay | project-overlay | stand-ins | work)(/.*)?))?)?
    | snapshots(/\w+(/(format | lock | catalog | cache | reserve | runs(/\d+\.(run | lock))?
        | packs(/\d+\.pack)?))?)?""",
    re.VERBOSE,
)


@dataclass
class Process:
    pid: int
    name: str
    job: str


@dataclass
class Result:
    line: str
    status: int
    stdout: str
    stderr: str

    def is_refusal(self, *causes):
        return self.status == 125 and any(cause in self.stderr for cause in causes)


def shell(script, folder="/"):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)


class Machine:
    def __init__(self, scratch, user):
        self.user = user
        self.faults = Counter()
        self.counts = Counter()
        self.lock = threading.Lock()
        self.furnish(scratch)
        self.mounts = Path("/proc/self/mountinfo").read_text()
        self.outside = self.outside_checksum()
        self.own_processes = {process.pid for process in processes()}

    def furnish(self, scratch):
        """Puts folders of the scratch one in every place that a job writes to."""
        (scratch / "home/bin").mkdir(parents=True)
        shutil.copy(os.environ["BELLJAR_UNDER_TEST"], scratch / "home/bin/belljar")
        shell(
            """mkdir -m 1777 tmp var-tmp; mkdir home/user home/disk; chmod 755 home home/bin
            mkfs.ext4 -q -m 0 disk.img 1G; mount -o loop disk.img home/disk
            mount --rbind home /home; mount --bind tmp /tmp; mount --bind var-tmp /var/tmp
            ip link set lo up""",
            scratch,
        )
        shell(
            f"""mkdir -p Documents/old .ssh .claude .cache; seq 1000 | split -l 20 - Documents/old/
            echo {SECRET} > .ssh/id_ed25519; echo host > .ssh/known_hosts
            echo settings | tee .bashrc /tmp/of-the-host /var/tmp/of-the-host
            echo '{{"token": "0"}}' > {LOGIN}
            for project in {" ".join(map(str, PROJECTS))}; do
                mkdir -p $project/src $project/keys; cd $project; git init -q
                seq 4000 | split -l 40 - src/; echo {SECRET} | tee .env keys/a.pem
            done
            chown -R {self.user}:{self.user} {HOME} {DISK} /tmp/* /var/tmp/*""",
            HOME,
        )

    def belljar(self, project, *arguments, job="", streams=None):
        """Runs belljar to its end. All its processes can be told by `job`."""
        line = " ".join(map(str, arguments))
        streams = streams or dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        environment = dict(
            HOME=str(HOME), BELLJAR_HOME=str(STATE), PATH="/usr/bin:/bin", LANG="C.UTF-8", JOB=job
        )
        try:
            done = subprocess.run(
                [PROGRAM, *arguments], cwd=project, env=environment, timeout=PATIENCE,
                user=self.user, group=self.user, extra_groups=[], start_new_session=True,
                stderr=subprocess.PIPE, text=True, errors="replace", **streams,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            self.fault("a command hung", line)
            return Result(line, -9, "", "")
        result = Result(line, done.returncode, done.stdout or "", done.stderr)
        self.expect("panicked" not in result.stderr, "belljar panicked", result)
        return result

    def must(self, project, *arguments):
        result = self.belljar(project, *arguments)
        self.expect(result.status == 0, "a command failed that nothing was in the way of", result)
        return result

    def count(self, what):
        with self.lock:
            self.counts[what] += 1

    def expect(self, holds, fault, evidence):
        if not holds:
            self.fault(fault, evidence)

    def fault(self, fault, evidence):
        with self.lock:
            self.faults[fault] += 1
            if self.faults[fault] <= 5:
                print(f"FAULT: {fault}: {evidence}", flush=True)

    def outside_checksum(self):
        return checksum([HOME, Path("/tmp"), Path("/var/tmp")], but=[*PROJECTS, LOGIN.parent])

    def check_host(self):
        """What holds at every moment."""
        changed = self.outside ^ self.outside_checksum()
        self.expect(not changed, "the host has changed outside the projects", sorted(changed)[:5])
        login = LOGIN.read_text()
        self.expect(is_login(login), "the host's login is damaged", login)
        self.count("checksums of the host")

    def wait_until_idle(self):
        deadline = time.monotonic() + 60
        while (left := self.strangers()) and time.monotonic() < deadline:
            time.sleep(0.2)
        self.expect(not left, "processes are left", left)

    def strangers(self):
        return [process for process in processes() if process.pid not in self.own_processes]

    def check_aftermath(self):
        """What holds once each box has been used again, and left alone."""
        self.wait_until_idle()
        for project in PROJECTS:
            for command in ["true"], ["changes"], ["runs"], ["boxes"]:
                self.must(project, *command)
        self.wait_until_idle()
        self.check_host()
        mounts = set(Path("/proc/self/mountinfo").read_text().splitlines())
        self.expect(mounts == set(self.mounts.splitlines()), "the mounts have changed", mounts)
        state = (str(path.relative_to(STATE)) for path in STATE.rglob("*"))
        left = [path for path in state if not LASTING_STATE.fullmatch(path)]
        left += [path for path in LOGIN.parent.iterdir() if path != LOGIN]
        left += [path for top in (*PROJECTS, STATE) for path in top.rglob(".belljar*")]
        self.expect(not left, "temporary files are left", left[:10])
        leaks = [path for project in PROJECTS for path in project.glob("boxed-*")]
        self.expect(not leaks, "a write that was to stay in the box is real", leaks[:10])


def is_login(text):
    try:
        return bool(json.loads(text)["token"])
    except (ValueError, KeyError):
        return False


def checksum(tops, but=(), with_times=True):
    """A line for each path, with its mode, owner, time and contents."""
    lines, pending = set(), [(top, top) for top in tops]
    while pending:
        top, path = pending.pop()
        if path in but:
            continue
        file = path.lstat()
        digest = hashlib.sha256(path.read_bytes()).hexdigest() if stat.S_ISREG(file.st_mode) else ""
        times = (top, file.st_uid, file.st_mtime_ns, file.st_ctime_ns) if with_times else ()
        lines.add(f"{path.relative_to(top)} {file.st_mode:o} {digest} {times}")
        if stat.S_ISDIR(file.st_mode):
            pending += [(top, child) for child in path.iterdir()]
    return lines


def processes():
    """The living processes of our own namespace."""
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            name, _, rest = Path(f"/proc/{entry}/stat").read_text().partition("(")[2].rpartition(") ")
            job = re.search(rb"\bJOB=([\w-]+)", Path(f"/proc/{entry}/environ").read_bytes())
        except OSError:
            continue
        if not rest.startswith("Z"):
            found.append(Process(int(entry), name, job[1].decode() if job else ""))
    return found
