#!/bin/sh
# Runs inside the test VM, with file capabilities on transect. Each scenario leaves NAME.out,
# NAME.err and NAME.status for test_vm_privilege.py.

scenario() {
	name=$1
	shift
	"$@" >"$name.out" 2>"$name.err"
	echo $? >"$name.status"
	{ echo "$name: $(cat /proc/uptime)" && cat "$name.err"; } >/dev/console
}

NOBODY="/tools/setpriv --reuid=65534 --regid=65534 --clear-groups"

as_nobody() {
	name=$1
	shift
	# shellcheck disable=SC2086 # a command and its arguments
	scenario "$name" $NOBODY "$@"
}

mkdir /opt
mount -t tmpfs -o mode=755 tmpfs /opt
for copy in documented generous set_id; do
	cp /tools/transect /opt/$copy
done
setcap cap_bpf,cap_perfmon,cap_sys_ptrace+ep /opt/documented
setcap cap_bpf,cap_perfmon,cap_sys_ptrace,cap_sys_admin,cap_dac_read_search,cap_dac_override+ep \
	/opt/generous
cp /usr/bin/python3 /opt/set_id_work
chmod 4755 /opt/set_id /opt/set_id_work
mkdir -m 700 /opt/private
echo 'secret;stack 1' >/opt/private/a.folded
cp /bin/busybox /opt/private/echo
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/yama/ptrace_scope

sleeper='
import os, time
def wait_here(): open(f"/tmp/ready-{os.getuid()}", "w").close(); time.sleep(600)
wait_here()'
/usr/bin/python3 -S -c "$sleeper" &
roots=$!
$NOBODY /usr/bin/python3 -S -c "$sleeper" &
own=$!
until [ -e /tmp/ready-0 ] && [ -e /tmp/ready-65534 ]; do
	sleep 0.2
done

as_nobody inject_root /opt/documented trace --inject -p $roots 0.1
as_nobody alloc_root /opt/generous alloc --inject -p $roots 0.1
as_nobody dump_root /opt/documented dump -p $roots
as_nobody stop_root /opt/documented dump --backend host -L $roots
cat /proc/$roots/maps >root_maps
as_nobody machine /opt/documented profile 0.1
as_nobody cgroup /opt/documented trace --inject --cgroup /sys/fs/cgroup 0.1
as_nobody exe /opt/documented trace --inject --exe /usr/bin/python3 0.1

as_nobody read_private /opt/generous report -f /opt/private/a.folded
as_nobody write_private /opt/generous profile --backend host -o /opt/private/b.folded -- true
as_nobody run_private /opt/generous profile --backend host -f -- /opt/private/echo ran
as_nobody command env -i PATH=/bin HOME=/nowhere OWN=kept LD_LIBRARY_PATH=/own /opt/generous \
	profile --backend host -o /tmp/a.transect -- sh -c 'env; grep ^Cap /proc/self/status'
as_nobody set_id /opt/set_id profile --backend host -f -- id -u
# shellcheck disable=SC2016 # for the inner shell
as_nobody set_id_child /opt/documented profile -F 199 -f -- \
	sh -c 'for python in /opt/set_id_work /usr/bin/python3; do $python -Sc "sum(range(10**6))"; done'

echo 1 >/proc/sys/kernel/yama/ptrace_scope
as_nobody dump_own /opt/documented dump --inline -a -p $own
as_nobody inject_yama /opt/documented trace --inject -p $own 0.1
echo 0 >/proc/sys/kernel/yama/ptrace_scope
as_nobody inject_own /opt/documented trace --inject -p $own 0.1
cat /proc/$own/maps >own_maps
kill $roots $own

echo 0 >/proc/sys/fs/protected_hardlinks
chmod 600 /opt/private/a.folded
mkdir /opt/home
chown 65534 /opt/home
ln /opt/private/a.folded /opt/home/token
scenario hard_link env SUDO_UID=65534 SUDO_GID=65534 transect profile --push http://127.0.0.1:1 \
	--push-credentials /opt/home/token -- true
