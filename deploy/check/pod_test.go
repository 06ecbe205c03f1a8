//go:build linux

package check

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"testing"

	"sidesign/internal/testkit"
)

// A pod has the fields that the checks act on, as the API server has defaulted them.
type pod struct {
	Metadata struct {
		Name, Namespace     string
		Labels, Annotations map[string]string
	}
	Spec struct {
		ServiceAccountName            string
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
		ValueFrom   *struct {
			SecretKeyRef, ConfigMapKeyRef *struct{ Name, Key string }
			FieldRef                      *fieldRef
		}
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
	Projected                       *struct {
		DefaultMode fs.FileMode
		Sources     []projection
	}
}

type projection struct {
	ServiceAccountToken *struct {
		Path, Audience    string
		ExpirationSeconds int
	}
	ConfigMap *struct {
		Name  string
		Items []struct{ Key, Path string }
	}
	DownwardAPI *struct {
		Items []struct {
			Path     string
			FieldRef fieldRef
		}
	}
}

type fieldRef struct{ FieldPath string }

// mounts returns the names of the volumes that the container can read.
func (c container) mounts() (names []string) {
	for _, m := range c.VolumeMounts {
		names = append(names, m.Name)
	}
	return names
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
