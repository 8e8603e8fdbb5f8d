#!/tools/busybox sh
# shellcheck shell=dash
# The tests in the machine that scripts/test-limits boots. It lays out cgroups as systemd does.
export PATH=/bin
/tools/busybox --install -s /bin
ln -s /tools/belljar /bin
printf 'root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nuser:x:1000:\n' >/etc/group
mkdir -p /root/app /home/user/app
chown -R user:user /home/user
chmod 1777 /tmp

cd /sys/fs/cgroup || exit
mkdir -p ssh manager/apps/terminal manager/apps/capped service
for parent in . manager manager/apps; do echo '+memory +pids' >$parent/cgroup.subtree_control; done
echo 30 >manager/apps/capped/pids.max
chown -R user manager service

cat >/bin/hog <<'END'
#!/bin/sh
# Two processes that hold 40 MiB each, until their reader leaves.
hold() { dd if=/dev/zero bs=40M count=1 2>/dev/null | { head -c 1 >/dev/null; touch /tmp/$1; until [ -e /tmp/$2 ]; do sleep 0.1; done; sleep 1; }; }
rm -f /tmp/a /tmp/b
hold a b & hold b a; wait; echo ended
END
cat >/bin/swarm <<'END'
#!/bin/sh
for _ in $(seq 40); do sleep 100 & done; echo started
END
chmod +x /bin/hog /bin/swarm

failures=0
# check NAME USER CGROUP PATTERN SCRIPT: the output, on one line, has to match the pattern.
check() {
    output=$(sh -c 'echo $$ >/sys/fs/cgroup/$1/cgroup.procs; exec su $0 -c "cd ~/app; $2"' "$2" "$3" "$5" 2>&1)
    # shellcheck disable=SC2254
    case $(echo "$output" | tr '\n' ' ') in
    $4' ') echo "ok      $1" ;;
    *) echo "FAILED  $1: $output"; failures=$((failures + 1)) ;;
    esac
}
killed='*a process was killed at the limit of 64 MiB of memory'
stopped="*can't fork*a process could not start at the limit of 20 processes"
terminal=manager/apps/terminal

check 'within both limits' user $terminal 'ended started' \
    'belljar --memory 200M --pids 60 sh -c "hog; swarm"'
check 'memory counts the whole tree' user $terminal "$killed" 'belljar --memory 64M hog'
check 'so do processes' user $terminal "$stopped" 'belljar --pids 20 swarm'
check 'the command is one process' user $terminal 'alone' 'belljar --pids 1 echo alone'
check 'the config sets limits too' user $terminal "$stopped" \
    'echo "pids = 20" >.belljar.toml; belljar --pids 60 swarm; rm .belljar.toml'
check 'a limit around belljar still holds' user manager/apps/capped "*can't fork*" \
    'belljar --memory 200M swarm'
check 'the box cannot lift a limit' user $terminal '*Read-only*Read-only*' \
    "belljar --pids 20 sh -c 'echo max | tee /sys/fs/cgroup/manager/apps/belljar-*/pids.max /sys/fs/cgroup/$terminal/cgroup.procs'"
check 'in a delegated service' user service "$stopped" 'exec belljar --pids 20 swarm'
check 'as root' root ssh "$stopped" 'belljar --pids 20 swarm'
check 'without delegation nothing runs' user ssh \
    'belljar: cannot enforce --memory: no cgroup*systemd-run*instead plain' \
    'belljar --memory 64M echo limited; belljar echo plain'
check 'no cgroup is left, even of a killed run' user $terminal '1 0' \
    'count() { ls /sys/fs/cgroup/manager/apps | grep -c belljar; }
    belljar --pids 20 sh -c "touch up; sleep 100" & until [ -e up ]; do sleep 0.1; done
    kill -9 $!; wait; count; while pidof sleep >/dev/null; do sleep 0.1; done
    belljar --pids 20 true; count'
check 'doctor knows where limits work' user $terminal 'ok *' 'belljar doctor | grep -e --pids'
check 'a list of hosts works on this older kernel' user $terminal 'hello *refused*' \
    'echo hello >index.html; httpd -p 8080
    belljar --net-allow 127.0.0.1:8080 sh -c "wget -Y off -qO- 127.0.0.1:8080; nc 203.0.113.5 1"'

[ $failures = 0 ]
