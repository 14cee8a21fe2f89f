#!/bin/sh
# Runs inside the test VM. Each scenario leaves NAME.out, NAME.err and NAME.status for test_vm.py.

scenario() {
	name=$1
	shift
	"$@" >"$name.out" 2>"$name.err"
	echo $? >"$name.status"
	{ echo "$name: $(cat /proc/uptime)" && cat "$name.err"; } >/dev/console
}

profile() {
	name=$1
	shift
	scenario "$name" transect profile -F 199 "$@"
}

as_nobody() {
	name=$1
	shift
	scenario "$name" /tools/setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

# A 64-bit number as bpftool wants it.
bytes() {
	for shift in 0 8 16 24 32 40 48 56; do
		echo $(($1 >> shift & 255))
	done
}

pin_id() {
	bpftool map create "/sys/fs/bpf/$1" type hash key 8 value "$2" entries 8 name "$1"
	# shellcheck disable=SC2046 # one argument for each byte
	bpftool map update pinned "/sys/fs/bpf/$1" key $(bytes "$3") value $(bytes 0 | head -n "$2")
}

uname -r >release

# The other programs bring two of transect's libraries. At first, only Python is told where they are.
mkdir /aside
mv /lib/x86_64-linux-gnu/libz.so* /lib/x86_64-linux-gnu/libelf.so* /aside
find / -xdev -name 'lib*.so*' ! -path '/aside/*' | sed 's|.*/||' >libraries
profile launched -f -o launched.html -- \
	env LD_LIBRARY_PATH=/aside /usr/bin/python3 /tools/workloads.py alternations 20
scenario bare_trace transect trace --format csv -o /tmp/bare.transect -- \
	env LD_LIBRARY_PATH=/aside /usr/bin/python3 /tools/workloads.py deep 3
scenario bare_report transect report /tmp/bare.transect --format html
mv /aside/* /lib/x86_64-linux-gnu

profile ruby -f -- ruby --disable-gems /tools/workloads.rb deep 3
profile module -f -- sh -c 'insmod /tools/brd.ko rd_nr=1 rd_size=65536 &&
	dd if=/dev/zero of=/dev/ram0 bs=1M count=64 oflag=direct'
scenario waits transect profile -f --wall -F 199 --wakers -- /usr/bin/python3 /tools/naps.py
{ until [ -s /tmp/launched ]; do sleep 0.1; done && sleep 1; } |
	scenario states transect profile --wall --format json --table thread_states -- \
		sh -c 'exec waits >/tmp/launched'
sleep 99 | waits >/tmp/waiting &
until [ -s /tmp/waiting ]; do sleep 0.1; done
scenario states_attached transect profile --off-cpu --format json --table thread_states -p $! 0.5
kill $!
scenario timeline transect timeline -F 49 --format json --table threads -- known_work threads
scenario disk transect timeline -F 49 --format json -- known_work direct /dev/ram0
for event in syscall:getppid tracepoint:sys_exit uprobe:known_work:probed usdt:shop:order; do
	scenario "${event%%:*}" transect profile -f -c 100 -e $event -- known_work calls
done
scenario trace_probes transect trace --calls --gc --format csv -- stack_machine /tools/fib.stack
scenario alloc_exact transect alloc --exact --format csv -- allocations known </dev/null
mkdir /sys/fs/cgroup/small
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo 64M >/sys/fs/cgroup/small/memory.max
scenario alloc_oom transect alloc --live --sample-bytes 16K --format csv -- \
	sh -c 'echo $$ >/sys/fs/cgroup/small/cgroup.procs; exec allocations swell' </dev/null
profile idle -f -I 1
profile not_idle -f 1
scenario probes transect probes /tools/known_work
scenario doctor transect doctor

transect profile -F 199 -o crowded.folded 2>crowded.err &
tool=$!
until grep -q Sampling crowded.err; do sleep 0.1; done
/tools/crowd threads 2000
/tools/crowd processes 500
/tools/crowd in_a_row 200
kill -INT $tool
wait $tool
echo $? >crowded.status
mv crowded.folded crowded.out
scenario crowd_has_gone true

# Three busy programs, told apart by their stacks: by CPU, by cgroup and by mount namespace.
mkdir -p /sys/fs/cgroup/outer/inner
taskset 1 nice -n 19 shapes plain >/dev/null &
plain=$!
taskset 2 unshare -m nice -n 19 shapes callback >/dev/null &
callback=$!
taskset 2 nice -n 19 /usr/bin/python3 /tools/workloads.py serve >/tmp/serving &
python=$!
echo $plain >/sys/fs/cgroup/outer/inner/cgroup.procs
pin_id cgroups 8 "$(stat -c %i /sys/fs/cgroup/outer/inner)"
until [ -s /tmp/serving ]; do sleep 0.1; done
pin_id namespaces 4 "$(stat -L -c %i /proc/$callback/ns/mnt)"

profile machine -f 1.5
profile one_cpu -f -C 0 1
profile heading -C 1 -U -A 1
profile cgroupmap -f --cgroupmap /sys/fs/bpf/cgroups 1
profile mntnsmap -f --mntnsmap /sys/fs/bpf/namespaces 1
profile thread -f -L $python 1
scenario own_namespace unshare -p -f --mount-proc transect profile -F 199 -f 1

# A process that joins the cgroup once sampling has begun.
transect profile -F 199 -o cgroup.folded --cgroup /sys/fs/cgroup/outer 2>cgroup.err &
tool=$!
until [ -s cgroup.err ]; do sleep 0.1; done
sh -c 'echo $$ >/sys/fs/cgroup/outer/cgroup.procs; exec /usr/bin/python3 /tools/workloads.py deep 2'
kill -INT $tool
wait $tool
echo $? >cgroup.status
mv cgroup.folded cgroup.out

kill $plain $callback
scenario dump transect dump --exe /usr/bin/python3 --format json
scenario machine_waits transect profile -f --off-cpu 1
scenario trace_exe transect trace --inject --exe /usr/bin/python3 --format csv 2
scenario top /tools/script -qc "TERM=vt100 transect top -p $python 1.5" /dev/null
profile recorded -o /tmp/a.transect -p $python 0.3
scenario report transect report /tmp/a.transect
scenario diff transect diff /tmp/a.transect /tmp/a.transect

kill -STOP $python
mount -t tmpfs none /sys/kernel/btf
profile no_btf 1
scenario fallback transect profile -F 99 -f -- /usr/bin/python3 /tools/workloads.py deep 3
umount /sys/kernel/btf

echo 1 >/proc/sys/kernel/yama/ptrace_scope
for level in 2 3; do
	echo $level >/proc/sys/kernel/perf_event_paranoid
	as_nobody paranoid_$level transect profile -F 99 -f -- /usr/bin/python3 /tools/workloads.py deep 3
done
as_nobody nobody_alloc transect alloc --format csv -- allocations peak </dev/null
as_nobody nobody_trace transect trace --format csv -- /usr/bin/python3 /tools/workloads.py deep 3
as_nobody nobody_inject transect trace --inject --format csv -- env -i /usr/bin/python3 -c '
import time
def joined(): time.sleep(0.01)
for _ in range(500): joined()'
as_nobody nobody_attach sh -c 'sleep 20 & exec sh -c "transect dump -p $!; exit \$?"'
as_nobody nobody_doctor transect doctor
echo 2 >/proc/sys/kernel/perf_event_paranoid
kill -CONT $python
rights=+bpf,+perfmon,+sys_ptrace
as_nobody capable --inh-caps=$rights --ambient-caps=$rights transect profile -F 199 -f -p $python 1

# A process in a cgroup whose memory is nearly all in use.
mkdir /sys/fs/cgroup/full
sh -c 'echo $$ >/sys/fs/cgroup/full/cgroup.procs
	exec /usr/bin/python3 -uc "import time; print(); time.sleep(60)"' >/tmp/full &
full=$!
until [ -s /tmp/full ]; do sleep 0.1; done
echo $(($(cat /sys/fs/cgroup/full/memory.current) + 1000000)) >/sys/fs/cgroup/full/memory.max
scenario full_cgroup transect alloc --inject -p $full 0.1
kill $full

echo 3 >/proc/sys/kernel/yama/ptrace_scope
scenario no_ptrace transect trace --inject -p $python 1

echo 2 >/proc/sys/kernel/kptr_restrict
dd if=/dev/zero of=/dev/null bs=1M &
in_kernel=$!
profile hidden_kernel -f -K 1
kill $python $in_kernel

bpftool map create /sys/fs/bpf/array type array key 4 value 4 entries 1 name array
profile wrong_map --cgroupmap /sys/fs/bpf/array 1
bpftool prog >programs_left
