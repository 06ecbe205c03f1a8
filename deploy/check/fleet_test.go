//go:build linux

package check

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/service"
	"sidesign/internal/testkit"
)

// A walkthrough runs the commands of docs/fleet.md as a platform team would.
type walkthrough struct {
	t      *testing.T
	home   string
	blocks []string
}

func newWalkthrough(t *testing.T) walkthrough {
	t.Helper()
	controlPlane.get(t, startControlPlane)
	_, section, _ := strings.Cut(testkit.ReadFile(t, "docs/fleet.md"), "## From nothing to a labelled pod")
	section, _, _ = strings.Cut(section, "\n## ")
	w := walkthrough{t: t, home: t.TempDir()}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		w.blocks = append(w.blocks, match[1])
	}
	testkit.Equal(t, "blocks of commands", len(w.blocks), 7)
	return w
}

// step runs one block, in a shell that has the variables of those before it.
func (w walkthrough) step(number int, services *testkit.Services) {
	w.t.Helper()
	script := "touch ~/variables; . ~/variables; set -a\n" + w.blocks[number-1] + "export -p >~/variables\n"
	run(w.t, "env", "HOME="+w.home, "REGISTRY="+registry, "PATH="+builtImage(w.t).root+":"+os.Getenv("PATH"),
		"SIDESIGN_ACHROMAT_URL="+services.URL, "SIDESIGN_AIGENT_URL="+services.URL, "bash", "-euc", script)
}

// spent returns how many recalls the signer has charged to a client.
func spent(t *testing.T, signer *testkit.Process, client string) float64 {
	t.Helper()
	return number(t, `\nsidesign_client_quota_spent\{client="`+client+`",route="recall"\} (\S+)`, signer.Metrics())
}

// awaitReload waits for one kind of file. A sync touches them all, and each reloads in its own time.
func awaitReload(t *testing.T, p *testkit.Process, what string) {
	t.Helper()
	testkit.Eventually(t, "a reload of "+what, func() bool { return strings.Contains(p.Logs(), `"msg":"reloaded","what":"`+what+`"`) })
}

// teamNamespace makes a namespace whose name the clients file may know.
func teamNamespace(t *testing.T, name string) namespace {
	t.Helper()
	ns := namespace{t, name}
	ns.kubectl("create", "namespace", name)
	ns.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	ns.kubectl("wait", "--for", "create", "--timeout", "1m", "serviceaccount/default")
	return ns
}

// startRelay runs the sidecar of a namespace's one pod, beside the signer.
func startRelay(ns namespace, services *testkit.Services) (node, *testkit.Process) {
	ns.t.Helper()
	n := newNode(ns, ns.pods("sidesign-identity=relay")[0], services).withOwnNetwork("sidesign")
	return n, n.start()
}

func TestLabelledPodIsChargedToItsNamespaceWithNoSecret(t *testing.T) {
	w, services := newWalkthrough(t), testkit.NewServices(t, sandbox.Options{})
	for step := 1; step <= 4; step++ {
		w.step(step, services)
	}
	platform := namespace{t, "sidesign"}
	t.Cleanup(func() { run(t, "helm", "uninstall", "sidesign-sidecar", "--namespace", platform.name) })
	host := newNode(platform, platform.pods("app.kubernetes.io/name=sidesign")[0], services)
	signer := host.start().WaitForState(service.Confirmed)
	platform.awaitPolicy("sidesign.sidesign.svc")
	testkit.Equal(t, "the signer's account", host.pod.Spec.ServiceAccountName, "sidesign")
	testkit.Equal(t, "role bindings", platform.kubectl("get", "rolebindings", "-o", "name"), "")
	w.step(5, services)

	recall := func(n node) *testkit.Process {
		agent := n.launch("agent").start(n.t)
		agent.Wait()
		return agent
	}

	t.Run("the labelled pod", func(t *testing.T) {
		team := namespace{t, "search"}
		n, relay := startRelay(team, services)
		testkit.Contains(t, recall(n).Stdout(), `"match":false`)
		testkit.Equal(t, "search's recalls", spent(t, signer, "search"), 1)
		testkit.Equal(t, "billing's recalls", spent(t, signer, "billing"), 0)
		testkit.Equal(t, "the team's Secrets", team.kubectl("get", "secrets", "-o", "name"), "")
		testkit.Equal(t, "the upstream's Authorization", services.Last(pathRecall).Header.Get("Authorization"), "")
		status := host.launch("sidesign").exec("/sidesign", "status").finish(t)
		testkit.Equal(t, "search's recalls in the status", number(t, `search .*\(used (\d+)`, status), 1)

		// The network policy is not enforced here, so its selector is tried on the real pod.
		selector := decode[map[string]string](t, platform.field("networkpolicy/sidesign", ".spec.ingress[0].from[1].podSelector.matchLabels"))
		testkit.Equal(t, "the label that the NetworkPolicy admits", selector["sidesign-identity"], n.pod.Metadata.Labels["sidesign-identity"])

		refusal := n.launch("agent").exec("curl", "-sS", "http://127.0.0.1:8642"+pathCalibrate, "--json", testkit.BlockedCall).finish(t)
		testkit.Contains(t, refusal, "SIDESIGN_FORBIDDEN")

		// The kubelet renews the token in place.
		n.sync()
		awaitReload(t, relay, "signer_token")
		testkit.Contains(t, recall(n).Stdout(), `"match":false`)
		testkit.Lacks(t, relay.Logs()+signer.Logs(), `"level":"warn"`, `"level":"error"`, testkit.ReadFile(t, n.volume("sidesign-relay")+"/token"))

		// The runbook starts with doctor, in either pod.
		for subject, in := range map[string]node{"Shared signer": n, "OIDC issuer": host} {
			testkit.Contains(t, in.launch("sidesign").exec("/sidesign", "doctor").finish(t), subject)
		}
	})

	t.Run("a team that is refused until it is added", func(t *testing.T) {
		team := teamNamespace(t, "risk")
		team.apply(testkit.ReadFile(t, labelledPod))
		n, _ := startRelay(team, services)
		testkit.Contains(t, recall(n).Stdout(), "SIDESIGN_UNAUTHENTICATED", "system:serviceaccount:risk:default")
		testkit.Contains(t, run(t, "curl", "-sS", "http://"+relayIP+":8643/metrics"), relayMetric+`{state="refused"} 1`)

		w.step(7, services)
		testkit.Equal(t, "the signer's rollouts", platform.field("deployment/sidesign", ".metadata.generation"), "1")
		host.sync()
		awaitReload(t, signer, "clients")
		testkit.Contains(t, recall(n).Stdout(), `"match":false`)
		testkit.Equal(t, "risk's recalls", spent(t, signer, "risk"), 1)
	})

	t.Run("the component's relay in a CronJob", func(t *testing.T) {
		team := teamNamespace(t, "billing")
		team.kubectl("create", "configmap", "sidesign-signer", "--from-literal", "url=https://sidesign.sidesign.svc:8642",
			"--from-file", "ca.crt="+filepath.Join(w.home, "sidesign-fleet/tls.crt"))
		team.apply(run(t, "kubectl", "kustomize", "deploy/examples/relay"))
		team.trigger("hourly-agent")
		n, _ := startRelay(team, services)
		testkit.Equal(t, "sidecars, with the policy installed too", len(n.pod.Spec.InitContainers), 1)
		testkit.Contains(t, n.launch("agent").finish(t), signer.Status().Achromat.PublicKey)
		testkit.Contains(t, signer.Logs(), `"client":"billing"`)
	})

	t.Run("a relay as a forward proxy", func(t *testing.T) {
		team := namespace{t, "search"}
		team.kubectl("delete", "pod", "agent")
		team.apply(labelled(t, "sidesign-identity: relay", "sidesign-mode: forward-proxy"))
		n, _ := startRelay(team, services)
		testkit.Contains(t, n.launch("agent").exec("curl", "-sS", "https://mom.achromat.ai"+pathMe).finish(t), signer.Status().Achromat.PublicKey)
	})
	testkit.Equal(t, "registrations", services.Registrations(), 1)
}
