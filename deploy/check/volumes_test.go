//go:build linux

package check

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (n node) volume(name string) string { return filepath.Join(n.volumes, name) }

func (n node) secret(name string) map[string][]byte {
	n.t.Helper()
	return decode[map[string][]byte](n.t, n.field("secret/"+name, ".data"))
}

func (n node) configMap(name string) map[string]string {
	n.t.Helper()
	n.kubectl("wait", "--for", "create", "--timeout", "1m", "configmap/"+name) // A controller makes that of the cluster's CA.
	return decode[map[string]string](n.t, n.field("configmap/"+name, ".data"))
}

// downward returns one of the pod's own fields.
func (n node) downward(ref fieldRef) string {
	n.t.Helper()
	if name, ok := strings.CutPrefix(ref.FieldPath, "metadata.annotations"); ok {
		return n.pod.Metadata.Annotations[strings.Trim(name, "[']")]
	}
	return n.field("pod/"+n.pod.Metadata.Name, "."+ref.FieldPath)
}

// projected returns a projected volume's files. A token is the API server's own, bound to the pod.
func (n node) projected(sources []projection) map[string][]byte {
	n.t.Helper()
	files := map[string][]byte{}
	for _, source := range sources {
		switch token := source.ServiceAccountToken; {
		case token != nil:
			args := []string{
				"create", "token", n.pod.Spec.ServiceAccountName, fmt.Sprintf("--duration=%ds", token.ExpirationSeconds),
				"--bound-object-kind", "Pod", "--bound-object-name", n.pod.Metadata.Name,
			}
			if token.Audience != "" {
				args = append(args, "--audience", token.Audience)
			}
			files[token.Path] = []byte(n.kubectl(args...))
		case source.ConfigMap != nil:
			data := n.configMap(source.ConfigMap.Name)
			for _, item := range source.ConfigMap.Items {
				files[item.Path] = []byte(data[item.Key])
			}
		default:
			for _, item := range source.DownwardAPI.Items {
				files[item.Path] = []byte(n.downward(item.FieldRef))
			}
		}
	}
	return files
}

// sync brings the mounted Secrets, ConfigMaps and tokens up to date.
func (n node) sync() {
	n.t.Helper()
	for _, v := range n.pod.Spec.Volumes {
		switch {
		case v.Secret != nil:
			n.project(n.volume(v.Name), n.secret(v.Secret.SecretName), v.Secret.DefaultMode)
		case v.Projected != nil:
			n.project(n.volume(v.Name), n.projected(v.Projected.Sources), v.Projected.DefaultMode)
		case v.ConfigMap != nil:
			files := map[string][]byte{}
			for name, text := range n.configMap(v.ConfigMap.Name) {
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
