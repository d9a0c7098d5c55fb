# shellcheck shell=bash
# isolate.sh SCRATCH PREFIX COMMAND...: the first process of new namespaces. Runs the command as an ordinary user in
# SCRATCH/ws, with only loopback, and with none of the machine's temporary files, sockets or name servers.
set -eu
[[ $$ == 1 ]]

ip link set lo up
mount --bind "$2" "$1/beneath"
mount --rbind "$1" /mnt
mount --bind /mnt/tmp /tmp
mount --bind /mnt/resolv.conf /etc/resolv.conf
for directory in /run /dev/shm /var/tmp; do mount -t tmpfs scratch "$directory"; done
cd /mnt/ws
# Some tests need a controlling terminal. The exit keeps this shell as the reaper of orphans.
setsid --ctty setpriv --reuid list --regid list --clear-groups \
  env -i PATH=/mnt/beneath/bin:/usr/bin:/bin HOME=/mnt/home LANG=C.UTF-8 "${@:3}"
exit
