#!/tools/busybox sh
# shellcheck shell=dash
# Runs the command suite in the machine that scripts/test-kernel boots, with the host's programs.
set -e
mkdir /host /usr /run /home /mnt /root /tmp /var /var/tmp /opt /opt/rust
chmod 1777 /tmp /var/tmp
mount -t tmpfs -o mode=755 run /run
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=262144 host /host
mount --bind /host/usr /usr
mount --bind "/host$(cat /toolchain)" /opt/rust
# What the host's user cannot read, no test needs.
cp -a /host/etc /etc 2>/dev/null || true
umount /host
ln -s usr/bin usr/sbin usr/lib usr/lib64 /

echo 'belljar-test:*:4242:4242::/:/bin/sh' >>/etc/passwd
exec /usr/bin/xargs -0 -a /arguments setpriv --reuid 4242 --regid 4242 --clear-groups \
    env -i PATH=/opt/rust/bin:/usr/bin RUST_TEST_THREADS=2 BELLJAR_UNDER_TEST=/tools/belljar \
    BELLJAR_PROGRAM=/tools/belljar /suite --skip desktop:: --skip as_root --color never --nocapture
