#!/busybox sh
# shellcheck shell=dash
# The first process of the machine that scripts/boot-kernel boots. It runs the disk's /init.
set -e
/busybox mkdir -p /bin /disk
/busybox --install -s /bin
# One of them is for a processor's instruction, which this one may lack.
while read -r module; do insmod "/$module" 2>/dev/null || true; done </modules
mount -t devtmpfs dev /dev
mount -t ext4 -o noinit_itable /dev/vda /disk
mount --move /dev /disk/dev
cd /disk
mkdir dev/pts dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devpts -o gid=5,mode=620 pts dev/pts
mount -t tmpfs shm dev/shm
mount -t cgroup2 -o nsdelegate cgroup sys/fs/cgroup
ip link set lo up
echo "Linux $(uname -r)"
# This shell also reaps the orphans.
exec switch_root /disk /tools/busybox sh -c '/init && echo all passed; /tools/busybox poweroff -f'
