# shellcheck shell=dash disable=SC2329
# The guest's first process. It runs the pods beside a busy one, reports, and powers off.
export PATH=/bin
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT
mkdir -p /proc /sys /dev /run /tmp /etc/cni /var/log /var/lib /manifests
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
/bin/mount --make-rshared /
for module in /modules/*; do insmod "$module"; done
hostname node
ip link set lo up
ip address add 192.0.2.1/32 dev lo
echo "root:x:0:0::/:/bin/sh" >/etc/passwd
touch /etc/resolv.conf /etc/hosts /etc/machine-id /etc/os-release
cp /cni.conflist /etc/cni/
for pod in job-1 job-2 service-1 service-2; do
  mkdir -p "/state/$pod"
  chown 65532:65532 "/state/$pod"
done

# await WHAT COMMAND... gives the command ten minutes to succeed.
await() {
  local what="$1" end=$(($(date +%s) + 600))
  shift
  until "$@" >/dev/null 2>&1; do
    [ "$(date +%s)" -lt $end ] || { echo "node: gave up on $what"; return 1; }
    sleep 5
  done
  echo "node: $what after $(cut -d. -f1 /proc/uptime) s"
}
pods() { wget -q -O - http://127.0.0.1:10255/pods; }
signed() { [ "$(cat /var/log/pods/*/agent/*.log | grep -c 'agent: signed')" = 4 ]; }
ended() { [ "$(pods | grep -o '"phase":"Succeeded"' | wc -l)" = 3 ]; } # the Jobs, and the busy pod

containerd --config /containerd.toml --log-level warn >/dev/ttyS2 2>&1 &
await containerd ctr version
for image in /images/*; do ctr --namespace k8s.io images import "$image" >/dev/null; done
cp /pods/* /manifests/
kubelet --config /kubelet.yaml --node-ip 192.0.2.1 -v 2 2>&1 | grep -v reconciler >/dev/ttyS2 &

await "four signed requests" signed && await "the Jobs' end" ended && sleep 15

sed -n 's/.* F agent: /agent: /p' /var/log/pods/*/agent/*.log
stat -c 'state: %u %a %n' /state/*/*
pods >/dev/ttyS1
