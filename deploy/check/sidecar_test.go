//go:build linux

package check

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// deploy follows docs/kubernetes.md for a kustomization: init, one Secret, apply.
func deploy(t *testing.T, dir string) (node, operator) {
	t.Helper()
	ns, services := newNamespace(t), testkit.NewServices(t, sandbox.Options{})
	op := newOperator(t, services)
	op.sidesign("init")
	op.createKeys(ns)
	testkit.Lacks(t, ns.apply(run(t, "kubectl", "kustomize", dir)), "rbac.authorization.k8s.io", "serviceaccount")
	return newNode(ns, ns.pods("")[0], services), op
}

// runAgent waits until the example's own command has printed the sidecar's identity.
func runAgent(n node, sidecar *testkit.Process) {
	t := n.t
	t.Helper()
	agent := n.launch("agent").start(t)
	testkit.Eventually(t, "the agent's signed request", func() bool {
		return strings.Contains(agent.Stdout(), "}") || agent.Logs() != ""
	})
	testkit.Contains(t, agent.Stdout(), sidecar.Status().Achromat.PublicKey)
}

func TestExamplesWithAKeyAreAdmittedAndSign(t *testing.T) {
	// The examples that need a signer are in fleet_test.go.
	for _, dir := range []string{"examples/deployment", "examples/forward-proxy", "examples/job", "examples/statefulset", "check/testdata/busy"} {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			n, _ := deploy(t, "deploy/"+dir)
			c := n.pod.container(t, "sidesign")
			testkit.Equal(t, "the first init container", n.pod.Spec.InitContainers[0].Name, "sidesign")
			testkit.Equal(t, "restartPolicy", c.RestartPolicy, "Always")
			testkit.Equal(t, "readinessProbe", c.ReadinessProbe, nil)
			for _, mount := range n.pod.container(t, "agent").VolumeMounts {
				if mount.Name == "sidesign-state" {
					t.Error("the agent mounts the keys")
				}
			}

			testkit.Equal(t, "where a hook calls", n.launch("agent").Env["SIDESIGN_SIDECAR_URL"], sidecarURL)

			// The agent starts on the startup probe alone, perhaps before the key is registered.
			p := n.start()
			c.passes(t, c.StartupProbe)
			runAgent(n, p)
			testkit.Do(t, http.MethodGet, p.AdminURL+"/readyz", "").OK()
			if conn, err := net.Dial("tcp", podIP+":8642"); err == nil {
				_ = conn.Close()
				t.Error("other pods can reach the signing port")
			}
			for _, line := range p.LogLines("") {
				testkit.Equal(t, "the level of "+line.Msg, line.Level, "info")
			}
			testkit.Equal(t, "exit code", p.Stop(), 0)

			// A new container on the same volumes is the same identity.
			n.start().WaitForState(chain.Confirmed)
			testkit.Equal(t, "registrations", n.services.Registrations(), 1)
		})
	}
}

func TestComponentKeepsWhatAWorkloadHasAndLeavesOthersAlone(t *testing.T) {
	n, _ := deploy(t, "deploy/check/testdata/busy")
	testkit.Equal(t, "init containers", n.field("daemonset/busy", ".spec.template.spec.initContainers[*].name"), "sidesign migrate")
	agent := n.launch("agent")
	testkit.Equal(t, "the agent's own variable", agent.Env["OWN"], "kept")
	testkit.Lacks(t, agent.Env["NO_PROXY"]+agent.Env["no_proxy"], "achromat")
	agent.exec("touch", "/work/file").finish(t)
	testkit.Lacks(t, n.field("deployment/bystander", ".spec"), "sidesign")
}

func TestSidecarStartsWhateverStateAchromatIsIn(t *testing.T) {
	n, _ := deploy(t, "deploy/examples/deployment")
	c := n.pod.container(t, "sidesign")
	check := func(log string) {
		p := n.start()
		p.WaitForLog(log)
		c.passes(t, c.StartupProbe)
		c.passes(t, c.LivenessProbe)
		p.Kill()
	}
	n.services.Handle(pathRegister, testkit.Refuse(http.StatusTooManyRequests, "REGISTRATION_LIMIT"))
	check("cannot register")
	n.services.Close()
	check("cannot check")
}

func TestReadOnlySecretWithoutAnAIgentKeySaysHowToAddOne(t *testing.T) {
	n, op := deploy(t, "deploy/examples/deployment")
	p := n.start()
	next := func() testkit.Reply {
		return testkit.Do(t, http.MethodPost, n.launch("agent").Env["AIGENT_BASE_URL"]+pathNext, `{}`)
	}
	check := func() {
		t.Helper()
		reply := next().Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY")
		testkit.Contains(t, reply.Error, "read-only file system", "sidesign init --aigent", "Secret")
		testkit.Equal(t, "requests for a key", len(n.services.Seen(pathKey)), 0)
	}
	check()

	// kubectl carries a stray lock file along, and that can be locked even when read-only.
	testkit.WriteFile(t, op.path("keys/.aigent_key.lock"), "")
	op.replaceKeys(n.namespace)
	n.sync()
	check()

	op.sidesign("init", "--aigent")
	op.replaceKeys(n.namespace)
	n.sync()
	p.WaitForLog("reloaded")
	testkit.Eventually(t, "the AIgent key", func() bool { return p.Status().AIgent.State != chain.Absent })
	next().OK()
	testkit.Equal(t, "requests for a key", len(n.services.Seen(pathKey)), 1)
}

func TestPerPodVolumeGetsItsOwnKeys(t *testing.T) {
	n, op := deploy(t, "deploy/examples/statefulset")
	p := n.start().WaitForState(chain.Confirmed)
	testkit.Lacks(t, op.sidesign("init"), p.Status().Achromat.PublicKey)
	testkit.Do(t, http.MethodPost, p.URL+pathNext, `{}`).OK()

	// The runbook rotates such a pod with kubectl exec.
	rotated := n.launch("sidesign").exec("/sidesign", "rotate", "achromat").finish(t)
	testkit.Eventually(t, "the new key", func() bool { return strings.Contains(rotated, p.Status().Achromat.PublicKey) })
}

func TestRotationReachesARunningPod(t *testing.T) {
	for _, name := range []string{"working", "revoked"} {
		t.Run(name, func(t *testing.T) {
			n, op := deploy(t, "deploy/examples/deployment")
			op.sidesign("init", "--aigent")
			op.replaceKeys(n.namespace)
			n.sync()
			p := n.start().WaitForState(chain.Confirmed)
			old, status := p.Status().Achromat.PublicKey, n.launch("sidesign").exec("/sidesign", "status")
			if name == "revoked" {
				n.services.Once(pathRecall, testkit.Refuse(http.StatusForbidden, "AGENT_KEY_INACTIVE"))
				testkit.Do(t, http.MethodPost, p.URL+pathRecall, testkit.BlockedCall).Want(http.StatusForbidden, "AGENT_KEY_INACTIVE")
				p.WaitForState(chain.Revoked)
				testkit.Equal(t, "the exit code of status", status.start(t).Wait(), 1)
			}

			rotated := op.sidesign("rotate", "achromat")
			op.sidesign("rotate", "aigent")
			retired, _ := filepath.Glob(op.path("keys/*.retired-*"))
			testkit.Equal(t, "retired keys", len(retired), 2)
			run(t, append([]string{"mv", "-t", t.TempDir()}, retired...)...)
			op.replaceKeys(n.namespace)
			n.sync()

			testkit.Eventually(t, "the new key", func() bool {
				if name == "working" { // No request may fail meanwhile.
					testkit.Do(t, http.MethodGet, p.URL+pathMe, "").OK()
				}
				now := p.Status().Achromat
				return now.PublicKey != old && now.State == chain.Confirmed
			})
			current := p.Status().Achromat.PublicKey
			testkit.Contains(t, rotated, current)
			testkit.Contains(t, status.finish(t), "confirmed", current)
			testkit.Contains(t, testkit.Do(t, http.MethodGet, p.URL+pathMe, "").OK().Body, current)
			testkit.Equal(t, "registrations", n.services.Registrations(), 2)

			p.WaitForLog("switched to the new AIgent key")
			testkit.Do(t, http.MethodPost, p.URL+pathNext, `{}`).OK()
			testkit.Equal(t, "the bearer key", n.services.Last(pathNext).Header.Get("Authorization")+"\n",
				"Bearer "+testkit.ReadFile(t, op.path("keys/aigent_key")))
		})
	}
}

func TestForwardProxySignsForBothOfAchromatsNames(t *testing.T) {
	for _, secret := range []string{"new", "released"} {
		t.Run(secret, func(t *testing.T) {
			n, op := deploy(t, "deploy/examples/forward-proxy")
			if secret == "released" { // The first release wrote only the first certificate. Its fixture would expire for curl.
				first, _ := pem.Decode([]byte(testkit.ReadFile(t, op.path("keys/ca.pem"))))
				testkit.WriteFile(t, op.path("keys/ca.pem"), string(pem.EncodeToMemory(first)))
				op.replaceKeys(n.namespace)
				n.sync()
			}
			p := n.start().WaitForState(chain.Confirmed)
			for _, host := range []string{"achromat.ai", "mom.achromat.ai"} {
				reply := n.launch("agent").exec("curl", "-sS", "https://"+host+pathMe).finish(t)
				testkit.Contains(t, reply, p.Status().Achromat.PublicKey)
			}
			testkit.Lacks(t, p.Logs(), `"level":"warn"`, `"level":"error"`)
		})
	}
}

func TestForwardProxyIsTrustedByWgetAndGit(t *testing.T) {
	n, _ := deploy(t, "deploy/examples/forward-proxy")
	p := n.start().WaitForState(chain.Confirmed)
	agent := n.launch("agent")
	testkit.Contains(t, agent.exec("wget", "-qO-", "https://mom.achromat.ai"+pathMe).finish(t), p.Status().Achromat.PublicKey)

	// No repository is there. That git's request arrives shows that it trusts the proxy.
	agent.exec("git", "ls-remote", "https://achromat.ai/lessons.git").start(t).Wait()
	testkit.Contains(t, p.Logs(), "/lessons.git/info/refs")
	testkit.Equal(t, "DENO_CERT", agent.Env["DENO_CERT"], agent.Env["SSL_CERT_FILE"])
}

func TestComponentGivesACronJobTheSidecarAndAnAuditFile(t *testing.T) {
	ns, services := newNamespace(t), testkit.NewServices(t, sandbox.Options{})
	op := newOperator(t, services)
	op.sidesign("init")
	op.createKeys(ns)
	rendered := run(t, "kubectl", "kustomize", "deploy/check/testdata/audited")
	testkit.Lacks(t, rendered, "ReplicaSet", "sidesign-was")
	ns.apply(rendered)
	ns.trigger("team-agent")

	for job, records := range map[string]func(node, *testkit.Process) string{
		"team-agent": func(_ node, p *testkit.Process) string { return p.Stdout() },
		"team-agent-now": func(n node, _ *testkit.Process) string {
			// kustomize's own changes, such as a generated name, still reach the CronJob.
			testkit.Equal(t, "the agent's setting", n.launch("agent").Env["SETTING"], "generated")
			return testkit.ReadFile(t, filepath.Join(n.volume("sidesign-audit"), n.pod.Metadata.Name+".jsonl"))
		},
	} {
		n := newNode(ns, ns.pods("job-name=" + job)[0], services)
		p := n.start().WaitForState(chain.Confirmed)
		testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, testkit.BlockedCall).OK()
		testkit.Equal(t, "exit code", p.Stop(), 0)
		testkit.Contains(t, records(n, p), `"event":"sending"`, `"verdict":"BLOCK"`)
	}
}

func TestForwardProxySharesOnlyCertificatesAndTunnelsOtherHosts(t *testing.T) {
	n, _ := deploy(t, "deploy/examples/forward-proxy")
	p := n.start()
	agent := n.launch("agent")

	shared := agent.exec("find", "/", "-path", "/usr", "-prune", "-o", "-regex", "/\\(proc\\|dev\\|bin\\|lib\\|lib64\\)", "-prune", "-o", "-type", "f", "-print")
	testkit.Equal(t, "the agent's files", strings.Join(slices.Sorted(strings.FieldsSeq(shared.finish(t))), " "),
		"/etc/hosts "+agent.Env["SSL_CERT_FILE"]+" "+agent.Env["SYSTEM_WGETRC"])
	bundle := agent.exec("cat", agent.Env["SSL_CERT_FILE"]).finish(t)
	testkit.Lacks(t, bundle, "PRIVATE KEY")
	if count := strings.Count(bundle, "BEGIN CERTIFICATE"); count < 50 {
		t.Errorf("the bundle has %d certificates, so tunnelled hosts would not be trusted", count)
	}

	other := httptest.NewUnstartedServer(testkit.Answer(http.StatusOK, `"from another host"`))
	listener, err := net.Listen("tcp", podIP+":0")
	must(t, err)
	_ = other.Listener.Close()
	other.Listener = listener
	other.StartTLS()
	defer other.Close()
	// Trusting that host's certificate alone shows that the tunnel is not intercepted.
	trusted := t.TempDir()
	must(t, os.WriteFile(filepath.Join(trusted, "other.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}), 0o644))
	agent.Binds = append(agent.Binds, bind{trusted, "/trusted", true})
	reply := agent.exec("curl", "-sS", "--cacert", "/trusted/other.pem", "--connect-to", "example.com:443:"+listener.Addr().String(),
		"-w", " via port %{remote_port}", "https://example.com/").finish(t)
	testkit.Equal(t, "the reply", reply, `"from another host" via port 8642`)
	testkit.Lacks(t, p.Logs(), `"level":"error"`)
}
