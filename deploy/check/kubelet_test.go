//go:build linux

package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

// A node does for one pod the part of a kubelet's work that a manifest decides:
// volumes, user, environment and command. It applies no seccomp profile or limit.
type node struct {
	namespace
	pod      pod
	services *testkit.Services
	volumes  string
	network  string // see withOwnNetwork
	ip       string // the pod's address on that network
	hosts    string // the text of /etc/hosts
}

func newNode(ns namespace, p pod, services *testkit.Services) node {
	t := ns.t
	t.Helper()
	n := node{namespace: ns, pod: p, services: services, volumes: t.TempDir()}
	for _, v := range p.Spec.Volumes {
		mode := fs.FileMode(0o755) // of a new disk
		switch group := p.Spec.SecurityContext.FSGroup; {
		case v.EmptyDir != nil:
			mode = 0o777
		case v.PersistentVolumeClaim != nil && group != 0:
			mode = 0o775 | fs.ModeSetgid
		case v.PersistentVolumeClaim == nil && v.Secret == nil && v.ConfigMap == nil && v.Projected == nil:
			t.Fatalf("the volume %s is of an unexpected kind", v.Name)
		}
		must(t, os.Mkdir(n.volume(v.Name), 0))
		must(t, os.Chown(n.volume(v.Name), 0, p.Spec.SecurityContext.FSGroup))
		must(t, os.Chmod(n.volume(v.Name), mode))
	}
	n.sync()
	return n
}

// withOwnNetwork gives the pod a loopback of its own, so that it can run beside the
// signer's, and a link to podIP. That is where the name of the signer's Service leads.
func (n node) withOwnNetwork(signerNamespace string) node {
	t := n.t
	t.Helper()
	pause := exec.Command("sleep", "infinity")
	pause.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	must(t, pause.Start())
	pid := strconv.Itoa(pause.Process.Pid)
	n.network, n.hosts = "/proc/"+pid+"/ns/net", podIP+" sidesign."+signerNamespace+".svc\n"
	link, gateway := "pod"+pid, ""
	for subnet, taken := 0, run(t, "ip", "address"); gateway == "" || strings.Contains(taken, " "+gateway+"/"); subnet += 4 {
		gateway, n.ip = fmt.Sprint("198.51.100.", subnet+1), fmt.Sprint("198.51.100.", subnet+2)
	}
	run(t, "ip", "link", "add", "name", link, "type", "veth", "peer", "name", "eth0", "netns", pid)
	t.Cleanup(func() {
		run(t, "ip", "link", "delete", link)
		_ = pause.Process.Kill()
		_ = pause.Wait()
	})
	pipe(t, "address add "+gateway+"/30 dev "+link+"\nlink set "+link+" up\n", "ip", "-batch", "-")
	pipe(t, "link set lo up\naddress add "+n.ip+"/30 dev eth0\nlink set eth0 up\nroute add "+podIP+" via "+gateway+"\n",
		"nsenter", "--net="+n.network, "ip", "-batch", "-")
	return n
}

// launch returns the named container. One with another image than sidesign's runs on this machine's programs.
func (n node) launch(name string) launch {
	t := n.t
	t.Helper()
	c, shared := n.pod.container(t, name), n.pod.Spec.SecurityContext
	l := hostRoot(t)
	var entrypoint []string
	isOurs := strings.TrimPrefix(c.Image, registry+"/") == "sidesign:dev"
	if isOurs {
		l, entrypoint = builtImage(t).launch(t), builtImage(t).Config.Entrypoint
	}
	if c.Command != nil {
		entrypoint = c.Command
	}
	if c.Command != nil || c.Args != nil {
		l.Args = slices.Concat(entrypoint, c.Args)
	}
	l.UID = cmp.Or(c.SecurityContext.RunAsUser, shared.RunAsUser, l.UID)
	l.GID = cmp.Or(c.SecurityContext.RunAsGroup, shared.RunAsGroup, l.GID)
	if shared.FSGroup != 0 {
		l.Groups = []int{shared.FSGroup}
	}
	l.ReadOnlyRoot = c.SecurityContext.ReadOnlyRootFilesystem

	l.Network = n.network
	must(t, os.MkdirAll(filepath.Join(l.Root, "etc"), 0o755))
	must(t, os.WriteFile(filepath.Join(l.Root, "etc/hosts"), []byte(n.hosts), 0o644))

	l.Env["KUBERNETES_SERVICE_HOST"], l.Env["KUBERNETES_SERVICE_PORT"] = "127.0.0.1", "6443"
	for _, e := range c.Env {
		l.Env[e.Name] = regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(e.Value, func(reference string) string {
			value, ok := l.Env[strings.Trim(reference, "$()")]
			if !ok {
				t.Errorf("%s uses %s, which is not set before it", e.Name, reference)
			}
			return value
		})
		switch from := e.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			l.Env[e.Name] = string(n.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
		case from.ConfigMapKeyRef != nil:
			l.Env[e.Name] = n.configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
		default:
			l.Env[e.Name] = n.downward(*from.FieldRef)
		}
	}
	for _, m := range c.VolumeMounts {
		testkit.Equal(t, "the subPath of "+m.Name, m.SubPath, "")
		l.Binds = append(l.Binds, bind{n.volume(m.Name), m.MountPath, m.ReadOnly})
	}
	if isOurs {
		l = l.against(t, n.services)
	}
	return l
}

// start runs the sidesign container, and checks what every such container promises.
func (n node) start() *testkit.Process {
	t := n.t
	t.Helper()
	c := n.pod.container(t, "sidesign")
	testkit.Equal(t, "readOnlyRootFilesystem", c.SecurityContext.ReadOnlyRootFilesystem, true)
	for _, resource := range []string{"cpu", "memory"} {
		if c.Resources.Requests[resource] == "" || c.Resources.Limits[resource] == "" {
			t.Errorf("%s lacks a request or a limit", resource)
		}
	}
	l := n.launch("sidesign")
	p := l.start(t)
	p.WaitForLog("listening")
	if n.network == "" {
		c.passes(t, c.LivenessProbe)
	} else {
		testkit.Equal(t, "liveness", run(t, "curl", "-sS", fmt.Sprintf("http://%s:%v%s", n.ip, c.LivenessProbe.HTTPGet.Port, c.LivenessProbe.HTTPGet.Path)), "ok\n")
	}
	status := testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	testkit.Contains(t, status, fmt.Sprintf("Uid:\t%d\t", l.UID), "CapEff:\t0000000000000000")
	testkit.Lacks(t, status, "Uid:\t0\t")
	return p
}

// withHooks runs a command, and meanwhile runs the pods of any Helm hook that it waits for, in whichever namespace.
// Its error has what they printed.
func withHooks(t *testing.T, services *testkit.Services, args ...string) (out string, err error) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		out, err = try("", args...)
	}()
	for logs := ""; ; {
		select {
		case <-done:
			if err != nil {
				err = fmt.Errorf("%w%s", err, logs)
			}
			return out, err
		case <-time.After(300 * time.Millisecond):
		}
		for _, p := range decode[struct{ Items []pod }](t, run(t, "kubectl", "get", "pods", "--all-namespaces", "-o", "json",
			"--selector", "app.kubernetes.io/name=sidesign-check", "--field-selector", "status.phase=Pending")).Items {
			n, phase := newNode(namespace{t, p.Metadata.Namespace}, p, services), "Succeeded"
			for _, c := range p.Spec.Containers {
				if container := n.launch(c.Name).start(t); container.Wait() != 0 {
					phase, logs = "Failed", logs+container.Stdout()+container.Logs()
				}
			}
			n.kubectl("patch", "pod", p.Metadata.Name, "--subresource", "status", "--patch", `{"status": {"phase": "`+phase+`"}}`)
		}
	}
}
