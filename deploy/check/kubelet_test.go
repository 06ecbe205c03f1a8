//go:build linux

package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// A pod has the fields that the checks act on, as the API server has defaulted them.
type pod struct {
	Metadata struct{ Name string }
	Spec     struct {
		InitContainers, Containers    []container
		Volumes                       []volume
		SecurityContext               securityContext
		TerminationGracePeriodSeconds int
	}
}

type securityContext struct {
	RunAsUser, RunAsGroup, FSGroup int
	ReadOnlyRootFilesystem         bool
}

type container struct {
	Name, Image, RestartPolicy string
	Command, Args              []string
	Env                        []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
	}
	Ports        []port
	VolumeMounts []struct {
		Name, MountPath, SubPath string
		ReadOnly                 bool
	}
	Resources                                   struct{ Requests, Limits map[string]string }
	SecurityContext                             securityContext
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type port struct {
	Name          string
	ContainerPort int
}

type probe struct {
	HTTPGet struct {
		Path string
		Port any // a number or a name
	}
}

type volume struct {
	Name              string
	Secret, ConfigMap *struct {
		SecretName, Name string
		DefaultMode      fs.FileMode
	}
	EmptyDir, PersistentVolumeClaim *struct{}
}

func (p pod) container(t *testing.T, name string) container {
	t.Helper()
	return find(t, "container "+name, slices.Concat(p.Spec.InitContainers, p.Spec.Containers), func(c container) bool { return c.Name == name })
}

// url returns where the kubelet finds a port, given by number or by name.
func (c container) url(t *testing.T, scheme string, which any) string {
	t.Helper()
	if name, ok := which.(string); ok {
		which = find(t, "port "+name, c.Ports, func(p port) bool { return p.Name == name }).ContainerPort
	}
	return scheme + "://" + net.JoinHostPort(podIP, fmt.Sprint(which))
}

func (c container) probe(t *testing.T, p *probe) testkit.Reply {
	t.Helper()
	if p == nil {
		t.Fatal("a probe is missing")
	}
	return testkit.Do(t, http.MethodGet, c.url(t, "http", p.HTTPGet.Port)+p.HTTPGet.Path, "", "User-Agent", "kube-probe/1.34")
}

// passes is stricter than the kubelet, for which the status page would do.
func (c container) passes(t *testing.T, p *probe) {
	t.Helper()
	testkit.Equal(t, "the reply to "+p.HTTPGet.Path, c.probe(t, p).OK().Body, "ok\n")
}

// A node does for one pod the part of a kubelet's work that a manifest decides:
// volumes, user, environment and command. It applies no seccomp profile or limit.
type node struct {
	namespace
	pod      pod
	services *testkit.Services
	volumes  string
}

func newNode(ns namespace, p pod, services *testkit.Services) node {
	t := ns.t
	t.Helper()
	n := node{ns, p, services, t.TempDir()}
	for _, v := range p.Spec.Volumes {
		mode := fs.FileMode(0o755) // of a new disk
		switch group := p.Spec.SecurityContext.FSGroup; {
		case v.EmptyDir != nil:
			mode = 0o777
		case v.PersistentVolumeClaim != nil && group != 0:
			mode = 0o775 | fs.ModeSetgid
		case v.PersistentVolumeClaim == nil && v.Secret == nil && v.ConfigMap == nil:
			t.Fatalf("the volume %s is of an unexpected kind, such as a service account's token", v.Name)
		}
		must(t, os.Mkdir(n.volume(v.Name), 0))
		must(t, os.Chown(n.volume(v.Name), 0, p.Spec.SecurityContext.FSGroup))
		must(t, os.Chmod(n.volume(v.Name), mode))
	}
	n.sync()
	return n
}

func (n node) volume(name string) string { return filepath.Join(n.volumes, name) }

func (n node) secret(name string) map[string][]byte {
	n.t.Helper()
	return decode[map[string][]byte](n.t, n.field("secret/"+name, ".data"))
}

// sync brings the mounted Secrets and ConfigMaps up to date.
func (n node) sync() {
	n.t.Helper()
	for _, v := range n.pod.Spec.Volumes {
		switch {
		case v.Secret != nil:
			n.project(n.volume(v.Name), n.secret(v.Secret.SecretName), v.Secret.DefaultMode)
		case v.ConfigMap != nil:
			files := map[string][]byte{}
			for name, text := range decode[map[string]string](n.t, n.field("configmap/"+v.ConfigMap.Name, ".data")) {
				files[name] = []byte(text)
			}
			n.project(n.volume(v.Name), files, v.ConfigMap.DefaultMode)
		}
	}
}

// project writes files as the kubelet does: each is a link through ..data, which
// one rename points at a new directory.
func (n node) project(dir string, files map[string][]byte, mode fs.FileMode) {
	t := n.t
	t.Helper()
	old, _ := filepath.EvalSymlinks(filepath.Join(dir, "..data"))
	next, err := os.MkdirTemp(dir, "..")
	must(t, err)
	must(t, os.Chmod(next, 0o755))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(next, name), content, mode))
		must(t, os.Chown(filepath.Join(next, name), 0, n.pod.Spec.SecurityContext.FSGroup))
	}
	must(t, os.Symlink(filepath.Base(next), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	for name := range files {
		if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.RemoveAll(old))
}

// launch returns the named container. Any but sidesign runs on this machine's programs.
func (n node) launch(name string) launch {
	t := n.t
	t.Helper()
	c, shared := n.pod.container(t, name), n.pod.Spec.SecurityContext
	l := hostRoot(t)
	var entrypoint []string
	if name == "sidesign" {
		testkit.Equal(t, "image", c.Image, "sidesign:dev")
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

	l.Env["KUBERNETES_SERVICE_HOST"] = "10.96.0.1"
	for _, e := range c.Env {
		l.Env[e.Name] = regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(e.Value, func(reference string) string {
			value, ok := l.Env[strings.Trim(reference, "$()")]
			if !ok {
				t.Errorf("%s uses %s, which is not set before it", e.Name, reference)
			}
			return value
		})
		if e.ValueFrom != nil {
			l.Env[e.Name] = string(n.secret(e.ValueFrom.SecretKeyRef.Name)[e.ValueFrom.SecretKeyRef.Key])
		}
	}
	for _, m := range c.VolumeMounts {
		testkit.Equal(t, "the subPath of "+m.Name, m.SubPath, "")
		l.Binds = append(l.Binds, bind{n.volume(m.Name), m.MountPath, m.ReadOnly})
	}
	if name == "sidesign" {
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
	p := n.launch("sidesign").start(t)
	p.WaitForLog("listening")
	c.passes(t, c.LivenessProbe)
	status := testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	testkit.Contains(t, status, "Uid:\t65532\t", "CapEff:\t0000000000000000")
	return p
}
