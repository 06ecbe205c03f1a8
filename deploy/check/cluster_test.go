//go:build linux

package check

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

var controlPlane fixture[struct{}]

// daemon starts a server that lives until the tests' process namespace ends, and returns its log's path.
func daemon(t *testing.T, args ...string) string {
	t.Helper()
	log, err := os.Create(scratch(args[0] + "-" + rand.Text() + ".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	return log.Name()
}

// certificate returns the paths of a new self-signed certificate for podIP and client.invalid, and of its key.
func certificate(t *testing.T, dir string) (cert, key string) {
	t.Helper()
	cert, key = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	run(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1",
		"-subj", "/CN=check", "-addext", "subjectAltName=DNS:client.invalid,IP:127.0.0.1,IP:"+podIP, "-out", cert, "-keyout", key)
	return cert, key
}

func startAPIServer(t *testing.T, flags ...string) (log string) {
	return daemon(t, append([]string{
		"kube-apiserver", "--etcd-servers", "http://127.0.0.1:2379", "--bind-address", "127.0.0.1", "--advertise-address", podIP,
		"--tls-cert-file", scratch("tls.crt"), "--tls-private-key-file", scratch("tls.key"),
		"--token-auth-file", scratch("tokens"), "--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.96.0.0/24",
		"--service-account-issuer", "https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file", scratch("accounts.key"), "--service-account-signing-key-file", scratch("accounts.key"),
	}, flags...)...)
}

func awaitAPIServer(t *testing.T, url string) {
	t.Helper()
	testkit.Eventually(t, "the API server", func() bool {
		_, err := try("", "curl", "--fail", "--cacert", scratch("tls.crt"), url+"/readyz", "--retry", "1", "--retry-all-errors")
		return err == nil
	})
}

func startControlPlane(t *testing.T) (none struct{}) {
	cert, _ := certificate(t, os.TempDir())
	run(t, "openssl", "genrsa", "-out", scratch("accounts.key"), "2048") // RSA, as in most clusters
	token := rand.Text()
	testkit.WriteFile(t, scratch("tokens"), token+",admin,admin,system:masters\n")
	testkit.WriteFile(t, scratch("kubeconfig"), fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "check",
		"clusters": [{"name": "check", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": %q}}],
		"users": [{"name": "admin", "user": {"token": %q}}],
		"contexts": [{"name": "check", "context": {"cluster": "check", "user": "admin"}}]}`, cert, token))

	logs := []string{
		daemon(t, "etcd", "--data-dir", scratch("etcd"), "--listen-peer-urls", "http://127.0.0.1:2380",
			"--listen-client-urls", "http://127.0.0.1:2379", "--advertise-client-urls", "http://127.0.0.1:2379"),
		startAPIServer(t, "--feature-gates", "MutatingAdmissionPolicy=true", "--runtime-config", "admissionregistration.k8s.io/v1beta1=true"),
	}
	defer func() {
		if t.Failed() {
			t.Log(run(t, append([]string{"tail", "-n", "20"}, logs...)...))
		}
	}()
	awaitAPIServer(t, "https://127.0.0.1:6443")
	logs = append(logs, daemon(t, "kube-controller-manager", "--kubeconfig", scratch("kubeconfig"), "--leader-elect=false", "--secure-port=0",
		"--root-ca-file", cert, "--controllers", "serviceaccount,root-ca-cert-publisher,deployment,replicaset,statefulset,daemonset,job,disruption"))

	for _, kind := range []string{"servicemonitors", "prometheusrules"} {
		run(t, "kubectl", "create", "-f", filepath.Join(os.Getenv("CHECK_OPERATOR_CRDS"), "monitoring.coreos.com_"+kind+".yaml"))
	}
	for _, kind := range []string{"issuers", "certificates"} {
		run(t, "kubectl", "create", "-f", filepath.Join(os.Getenv("CHECK_CERT_MANAGER_CRDS"), "cert-manager.io_"+kind+".yaml"))
	}
	run(t, "kubectl", "wait", "--for", "condition=Established", "crd", "--all")
	return none
}

// A namespace enforces the restricted Pod Security level.
type namespace struct {
	t    *testing.T
	name string
}

func newNamespace(t *testing.T) namespace {
	t.Helper()
	controlPlane.get(t, startControlPlane)
	ns := namespace{t, "check-" + strings.ToLower(rand.Text()[:8])}
	// Enforcement applies to pods alone. The warning comes at once, for their workload.
	pipe(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": {
		"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}}}`, ns.name),
		"kubectl", "create", "-f", "-")
	ns.kubectl("wait", "--for", "create", "--timeout", "1m", "serviceaccount/default")
	return ns
}

func (ns namespace) command(args ...string) []string {
	return append([]string{"kubectl", "--namespace", ns.name, "--warnings-as-errors"}, args...)
}

func (ns namespace) kubectl(args ...string) string {
	ns.t.Helper()
	return run(ns.t, ns.command(args...)...)
}

func (ns namespace) apply(manifests string, flags ...string) string {
	ns.t.Helper()
	return pipe(ns.t, manifests, ns.command(append([]string{"apply", "--validate=strict", "-f", "-"}, flags...)...)...)
}

// field returns the JSONPath expression's value in the named object.
func (ns namespace) field(object, path string) string {
	ns.t.Helper()
	return ns.kubectl("get", object, "-o", "jsonpath={"+path+"}")
}

// pods returns the pods that match the selector, once the controllers have had one admitted.
func (ns namespace) pods(selector string) (pods []pod) {
	ns.t.Helper()
	testkit.Eventually(ns.t, "a pod to be admitted", func() bool {
		pods = decode[struct{ Items []pod }](ns.t, ns.kubectl("get", "pods", "--selector", selector, "-o", "json")).Items
		return len(pods) > 0
	})
	return pods
}

// trigger starts a CronJob's Job now, not at its hour.
func (ns namespace) trigger(cronJob string) {
	ns.t.Helper()
	ns.kubectl("create", "job", cronJob+"-now", "--from", "cronjob/"+cronJob)
}

// An operator has the program and a state directory on a machine of their own.
type operator struct {
	t        *testing.T
	services *testkit.Services
	dir      string
}

func newOperator(t *testing.T, services *testkit.Services) operator {
	return operator{t, services, t.TempDir()}
}

func (o operator) path(name string) string { return filepath.Join(o.dir, name) }

func (o operator) sidesign(args ...string) string {
	o.t.Helper()
	return strings.TrimSpace(run(o.t, append([]string{
		"env", "-i", "SIDESIGN_STATE_DIR=" + o.path("keys"), "SIDESIGN_CLIENTS_FILE=" + o.path("clients"),
		"SIDESIGN_ACHROMAT_URL=" + o.services.URL, "SIDESIGN_AIGENT_URL=" + o.services.URL,
		filepath.Join(builtImage(o.t).root, "sidesign"),
	}, args...)...))
}

// createKeys and replaceKeys are the commands that the docs give.
func (o operator) createKeys(ns namespace) {
	o.t.Helper()
	ns.kubectl("create", "secret", "generic", "sidesign-keys", "--from-file", o.path("keys"))
}

func (o operator) replaceKeys(ns namespace) {
	o.t.Helper()
	secret := ns.kubectl("create", "secret", "generic", "sidesign-keys", "--from-file", o.path("keys"), "--dry-run=client", "-o", "yaml")
	pipe(o.t, secret, ns.command("replace", "-f", "-")...)
}

// Without this, a server that checked nothing would pass every other test.
func TestAPIServerRefusesUnknownFieldsAndPrivilegedPods(t *testing.T) {
	ns := newNamespace(t)
	job := run(t, "kubectl", "kustomize", "deploy/examples/job")
	apply := ns.command("apply", "--validate=strict", "-f", "-")
	refused(t, `unknown field`, strings.Replace(job, "startupProbe", "startUpProbe", 1), apply...)
	refused(t, `PodSecurity "restricted`, strings.ReplaceAll(job, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"), apply...)
	refused(t, `is forbidden: violates PodSecurity "restricted`, "", ns.command("run", "plain", "--image", "sidesign:dev")...)
}
