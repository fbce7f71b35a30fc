#!/bin/bash
# sandbox.sh FOLDER TREE PLACE MOUNT... -- COMMAND...
# The first process of new namespaces, as root. COMMAND sees each MOUNT through an overlay that ends with it, the
# source TREE at PLACE, and only loopback. What it writes lasts only in FOLDER.
set -eu
[ $$ = 1 ] || { echo "sandbox.sh must be the first process of new namespaces." >&2; exit 1; }
folder=$1 tree=$2 place=$3
shift 3
layers=$folder/layers
root=$layers/root

ip link set lo up
mkdir -p "$layers"
mount -t tmpfs layers "$layers"
while [ "$1" != -- ]; do
    mkdir -p "$layers/$#"/{upper,work} "$root$1"
    # Relative, since a path may have a comma or a colon.
    ln -s "$1" "$layers/$#/lower"
    (cd "$layers/$#" && mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "$root$1")
    shift
done
shift

cd "$root"
mount -t proc -o nosuid,nodev,noexec proc proc
for each in proc/{sys,sysrq-trigger,irq,bus}; do
    [ ! -e $each ] || mount --bind -o ro $each $each
done
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 dev dev
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
mkdir -m 1777 dev/shm dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
# The user's keys, collections and the services' sockets are not for the targets.
for each in run ".$HOME/.ssh" ".$HOME/.ansible"; do
    mkdir -p "$each"
    mount -t tmpfs -o mode=755 empty "$each"
done
mkdir -p ".$place" ".$folder" run/{sshd,lock,old}
mount --bind ".$tree" ".$place"
mount --bind "$folder" ".$folder"
pivot_root . run/old
cd /
umount --lazy /run/old

# The user's shell files would run for each ssh command, and may be slow or take locks.
rm -f ~/.ansible.cfg ~/.bashrc ~/.bash_profile ~/.profile /etc/resolv.conf
echo "127.0.0.1 $HOSTNAME" >>/etc/hosts
# Without these, not even root can undo the above or reach the machine's kernel. A shell's background jobs ignore
# SIGINT, which would be inherited. This shell stays to reap orphans.
setpriv --bounding-set=-sys_admin,-sys_module,-sys_time,-sys_boot,-sys_rawio,-net_admin,-mknod,-syslog,-dac_read_search \
    setsid --wait env --default-signal "$@"
exit
