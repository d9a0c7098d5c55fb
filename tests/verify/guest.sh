# shellcheck shell=bash disable=SC2016
# The first process of the machine that scripts/test-kernels boots.

[[ $$ == 1 ]] || exit 2
export PATH=/usr/local/bin:/usr/bin BENEATH_PREFIX=/usr/local HOME=/nonexistent
busybox mount -t proc proc /proc
busybox mount -t sysfs sys /sys
busybox mount -t devtmpfs dev /dev
busybox mkdir /dev/pts /dev/shm
busybox mount -t devpts -o ptmxmode=666 pts /dev/pts
busybox mount -t tmpfs shm /dev/shm
busybox ln -s /proc/self/fd /dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do busybox ln -s "/proc/self/fd/${stream%:*}" "/dev/${stream#*:}"; done
busybox ip link set lo up
echo 1 >/proc/sys/kernel/yama/ptrace_scope
cd /work || exit

# says TEXT COMMAND...: under a shell, which the supervisor traces, in a new workspace.
says() {
  local home output
  home=$("${as_user[@]}" busybox mktemp -d)
  "${as_user[@]}" busybox mkdir "$home/project"
  output=$(cd "$home/project" && HOME=$home "${as_user[@]}" beneath run -- bash -c '"$@"; echo "exit $?"' - "${@:2}" 2>&1)
  [[ $output == *"$1"* ]] || { echo "guest: ${*:2}: $output" && failed=1; }
}

failed=0
echo "guest: Linux $(busybox uname -r), Yama $(</proc/sys/kernel/yama/ptrace_scope)"
for limit in 0 10000; do
  echo "$limit" >/proc/sys/user/max_user_namespaces
  for user in 0 38; do
    echo "guest: uid $user, max_user_namespaces $limit"
    as_user=(setpriv --reuid "$user" --regid "$user" --clear-groups)
    "${as_user[@]}" beneath doctor | busybox grep -E '^  (Landlock|namespaces|broker) '
    "${as_user[@]}" beneath verify >/report || failed=1
    busybox sed -n '/^Failures:/,$p; /^PASSED/p' /report
    says 'exit 0' interrupted-calls all 1000
    says 'exit 0' interrupted-calls waits 1
    says '= 0' strace -f -e trace=mkdir bash -c 'busybox mkdir made'
    says 'detected memory leaks' leak
    ((user == 0)) || says 'main () at' gdb -q -batch -ex 'break main' -ex run leak
  done
done

if [[ -f /tests/list ]]; then
  while read -r -a words; do
    echo "guest: test-${words[*]}"
    "/tests/test-${words[0]}" "${words[@]:1}" </dev/null || failed=1
  done </tests/list
fi

((failed)) || echo "guest: all passed"
busybox sleep 1
busybox reboot -f
