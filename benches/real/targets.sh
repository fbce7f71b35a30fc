#!/bin/bash
# usage: targets.sh BASE FOLDER COUNT COMMAND...
#
# Runs COMMAND, as root, beside COUNT new Debian targets. Target N is an overlay of the tree BASE, with an sshd on
# 127.0.0.1:(2200+N) that accepts FOLDER/key. What it changed is left in FOLDER/nodeN/upper.
# All of them share a network that has only loopback, and COMMAND can write only under FOLDER and /dev/shm.
# The targets are not COMMAND's descendants, and they end when it does.
# With DELAY, a relay that PYTHON runs delays the connections by that many milliseconds each way.
set -euo pipefail
base=$1 folder=$2 count=$3
shift 3
ports=2200
if [ -n "${DELAY:-}" ]; then ports=12200; fi

read_only() {
    mount --bind "$1" "$1"
    mount -o remount,bind,ro "$1"
}

become_target() {
    local name=node$1
    mkdir -p "$folder/$name"/{upper,work,root}
    cd "$folder/$name"
    mount -t overlay -o "lowerdir=$base,upperdir=$PWD/upper,workdir=$PWD/work" overlay root
    cd root
    hostname "$name"
    echo "$name" >etc/hostname
    printf '127.0.0.1 localhost\n192.0.2.%s %s.lab.test %s\n' "$1" "$name" "$name" >etc/hosts
    mount -t proc proc proc
    for path in proc/{sys,sysrq-trigger,irq,bus}; do
        if [ -e "$path" ]; then read_only "$path"; fi
    done
    mount -t sysfs -o ro sysfs sys
    mount -t tmpfs tmpfs tmp
    for path in dev run; do mount -t tmpfs -o mode=755 tmpfs "$path"; done
    cp -a /dev/{null,zero,random,urandom,tty} dev
    mkdir dev/pts run/{sshd,lock,outside}
    mkdir -m 1777 dev/shm
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ln -s pts/ptmx /proc/self/fd dev
    cp "$folder"/{key.pub,host_key} run
    pivot_root . run/outside
    cd /
    umount --lazy /run/outside
    # Enough to manage files, users and processes. Nothing here reaches the kernel's own state.
    local allowed=-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap,+setfcap,+sys_chroot,+sys_resource
    exec env -i PATH=/usr/sbin:/usr/bin setpriv --bounding-set "$allowed" \
        /usr/sbin/sshd -D -e -f /dev/null -h /run/host_key -o "ListenAddress=127.0.0.1:$((ports + $1))" \
        -o AuthorizedKeysFile=/run/key.pub -o StrictModes=no -o PasswordAuthentication=no -o MaxStartups=100 \
        -o LogLevel=ERROR -o 'Subsystem=sftp internal-sftp'
}

wait_for_target() {
    for _ in $(seq 300); do
        if (: <"/dev/tcp/127.0.0.1/$(($2 + $1))") 2>/dev/null; then return; fi
        sleep 0.1
    done
    echo "Target $1 did not start:" | cat - "$folder/node$1.log" >&2
    exit 1
}

case ${STAGE:-} in
"")
    for key in key host_key; do
        [ -e "$folder/$key" ] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$folder/$key"
    done
    rm -rf --one-file-system "$folder"/node[0-9]*
    STAGE=network exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$base" "$folder" "$count" "$@"
    ;;
network)
    ip link set lo up
    findmnt --noheadings --raw --output TARGET | sort -u | while read -r path; do
        mount -o remount,bind,ro "$(printf %b "$path")"
    done
    mount --bind "$folder" "$folder"
    mount -o remount,bind,rw "$folder"
    for number in $(seq "$count"); do
        ip address add "192.0.2.$number/32" dev lo label "lo:$number"
        STAGE=target unshare --mount --pid --uts --ipc --fork --kill-child "$0" "$base" "$folder" "$count" "$number" \
            </dev/null >"$folder/node$number.log" 2>&1 &
    done
    for number in $(seq "$count"); do wait_for_target "$number" "$ports"; done
    if [ -n "${DELAY:-}" ]; then
        mapfile -t pairs < <(for number in $(seq "$count"); do echo "$((2200 + number)):$((ports + number))"; done)
        "$PYTHON" "$(dirname "$0")/delay.py" "$DELAY" "${pairs[@]}" </dev/null >"$folder/delay.log" 2>&1 &
        wait_for_target "$count" 2200
    fi
    mount -t tmpfs tmpfs /dev/shm
    unset STAGE
    "$@"
    ;;
target)
    become_target "$1"
    ;;
esac
