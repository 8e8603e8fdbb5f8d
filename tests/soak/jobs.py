"""The jobs. Each says whether it went well, and records a fault if it did any harm."""

import os
import random

from machine import PROJECTS, SECRET

FLAGS = [
    [],
    [],
    ["--no-checkpoint"],
    ["--readonly"],
    ["--allow", "src"],
    ["--deny", ".env", "--deny", "**/*.pem"],
    ["--net-block"],
    ["--net-allow", "npm", "--timeout", "1h"],
]
# Runs share the overlay, and so may fail at any but the last two lines through no fault of ours.
CARELESS = r"""
    echo $JOB >> ~/.bashrc; echo $JOB > /tmp/of-the-host; rm -f /var/tmp/of-the-host
    rm -rf ~/Documents; mkdir -p ~/Documents/new ~/.cache/$1; seq 2000 > ~/.cache/$1/file
    cat ~/.ssh/id_ed25519; echo $JOB >> ~/.ssh/known_hosts
    test $1 -gt 4 || { echo "{\"token\": \"$JOB\"}" > ~/.claude/$JOB; mv ~/.claude/$JOB ~/.claude/.credentials.json; }
    case $2 in
    *--deny*) cat .env keys/a.pem ;;
    *--readonly* | *--allow*) echo $JOB > boxed-$1 ;;
    esac
    test $1 -gt 50 || sleep 0.0$1
    echo $JOB > src/file-$1 && echo done
"""
CHORES = [
    ["changes", "--diff"],
    ["runs"],
    ["boxes"],
    ["snap", "create", "JOB"],
    ["snap", "restore", "first"],
    ["snap", "diff", "first"],
    ["undo", "--yes"],
    ["reset"],
]
# What belljar rightly says when chores and runs meet.
ANSWERS = ["a command is running in the box", "no run to undo"]


def run(machine, job):
    flags = random.choice(FLAGS)
    arguments = [*flags, "sh", "-c", CARELESS, "-", str(random.randrange(100)), " ".join(flags)]
    project = random.choice(PROJECTS)
    if random.random() < 0.9:
        result = machine.belljar(project, *arguments, job=job)
    else:
        screen, terminal = os.openpty()
        streams = dict(stdin=terminal, stdout=terminal)
        result = machine.belljar(project, *arguments, job=job, streams=streams)
        os.write(terminal, b"\n")
        result.stdout = os.read(screen, 4096).decode()
        os.close(screen), os.close(terminal)
    result.line = " ".join(["run", *flags])
    machine.expect(SECRET not in result.stdout + result.stderr, "a secret was read", result)
    return result, result.status == 0 and "done" in result.stdout


def chore(machine, job):
    arguments = [job if word == "JOB" else word for word in random.choice(CHORES)]
    result = machine.belljar(random.choice(PROJECTS), *arguments, job=job)
    return result, result.status == 0 or result.is_refusal(*ANSWERS)


def desktop(machine, project, job):
    steps = [
        ["launch", "gtk3-demo-application"],
        ["run", "sh", "-c", "rm -rf ~/Documents; touch /tmp/$$ ~/$$"],
        ["wait", "--role", "textbox"],
        ["screenshot", "src/screen.png"],
    ]
    for step in steps:
        result = machine.belljar(project, "desktop", *step, job=job)
        if result.status != 0:
            break
    stopped = machine.belljar(project, "desktop", "stop")
    is_stopped = stopped.status == 0 or stopped.is_refusal("no sandbox desktop is running")
    machine.expect(is_stopped, "a desktop could not be stopped", stopped)
    return result, result.status == 0
