"""Runs belljar many times over while things go wrong, and checks that nothing comes of it."""

import argparse
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jobs
from machine import DISK, PROJECTS, Machine, checksum, shell
from trouble import Killer, fill_disk_for_a_while, meanwhile

OUR_PROCESSES = ["belljar", "belljar-init", "belljar-keeper", "belljar-proxy", "sh"]
RUNS_PER_CHORE = 10


def flood(machine, name, runs, at_once, is_excused):
    """Runs and chores, each of which must go well unless it has an excuse."""

    def work(number):
        job, is_chore = f"{name}-{number}", number % (RUNS_PER_CHORE + 1) == RUNS_PER_CHORE
        result, went_well = (jobs.chore if is_chore else jobs.run)(machine, job)
        kind = "chores" if is_chore else "runs"
        machine.count(f"{kind} that {'went well' if went_well else 'failed'}")
        machine.expect(went_well or is_excused(job, result), f"{kind} failed for no reason", result)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(work, range(runs + runs // RUNS_PER_CHORE)))


def kills(machine, options):
    killer = Killer(machine, OUR_PROCESSES)
    with meanwhile(killer, pause=0.03):
        is_harmed = lambda job, _: job in killer.harmed
        flood(machine, "kills", options.runs * 8 // 10, options.at_once, is_harmed)
    # With so few at once, boxes fall idle: they are mounted afresh, and `reset` gets its turn.
    with meanwhile(killer, pause=0.03):
        flood(machine, "lulls", options.runs * 2 // 10, 3, is_harmed)


def full_disk(machine, options):
    def names_the_cause(_, result):
        # The second is all that dash says of a write that has failed.
        return any(cause in result.stderr.lower() for cause in ["no space left", "echo: i/o error"])

    with meanwhile(fill_disk_for_a_while, pause=0.5):
        flood(machine, "full", options.runs // 10, options.at_once, names_the_cause)


def read_only(machine, options):
    def is_refused(_, result):
        return result.is_refusal("Read-only file system", "Permission denied") and "done" not in result.stdout

    shell(f"mount -o remount,ro {DISK}")
    flood(machine, "read-only", options.runs // 50, options.at_once, is_refused)
    machine.wait_until_idle()
    shell(f"mount -o remount,rw {DISK}")

    own = f"find {DISK}/state -maxdepth 3 ! -type l ! -name '*overlay' -perm"
    shell(f"{own} -u+w -print0 > {DISK}/closed; xargs -0 chmod u-w < {DISK}/closed")
    flood(machine, "closed", options.runs // 50, options.at_once, is_refused)
    machine.wait_until_idle()
    shell(f"xargs -0 chmod -f u+w < {DISK}/closed || true")


def desktops(machine, options):
    killer = Killer(machine)

    def work(project):
        for number in range(options.desktops // len(PROJECTS)):
            job = f"desktop-{project.name}-{number}"
            result, went_well = jobs.desktop(machine, project, job)
            machine.count(f"desktops that {'went well' if went_well else 'failed'}")
            machine.expect(went_well or job in killer.harmed, "a desktop failed for no reason", result)

    with meanwhile(killer, pause=0.5), ThreadPoolExecutor(len(PROJECTS)) as pool:
        list(pool.map(work, PROJECTS))


def check_snapshots(machine, originals):
    for project in PROJECTS:
        machine.must(project, "snap", "restore", "first", "--git")
        changed = originals[project] ^ checksum([project], with_times=False)
        machine.expect(not changed, "the first snapshot does not come back", sorted(changed)[:5])


PHASES = {"kills": kills, "full-disk": full_disk, "read-only": read_only, "desktops": desktops}


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--scratch", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=10_000, help="runs while processes are killed")
    parser.add_argument("--at-once", type=int, default=64)
    parser.add_argument("--desktops", type=int, default=200)
    parser.add_argument("--user", type=int, default=4242, help="the id that belljar runs under")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", choices=PHASES, help="repeat it for several")
    options = parser.parse_args()
    if os.getppid() != 1:
        sys.exit("this kills what it sees, so only scripts/soak may start it, in a namespace")
    random.seed(options.seed)

    machine = Machine(options.scratch, options.user)
    originals = {project: checksum([project], with_times=False) for project in PROJECTS}
    for project in PROJECTS:
        machine.must(project, "snap", "create", "first")
    for name in options.only or PHASES:
        started = time.monotonic()
        machine.counts.clear()
        with meanwhile(machine.check_host, pause=1):
            PHASES[name](machine, options)
        machine.check_aftermath()
        check_snapshots(machine, originals)
        counts = ", ".join(f"{count} {what}" for what, count in sorted(machine.counts.items()))
        print(f"{name}, {time.monotonic() - started:.0f} s: {counts}", flush=True)
    for fault, count in machine.faults.items():
        print(f"{count} times: {fault}")
    sys.exit(1 if machine.faults else print("No faults."))


main()
