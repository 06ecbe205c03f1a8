//go:build linux

package check

import (
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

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
	controlPlane.get(t, startControlPlane)
	services := testkit.NewServices(t, sandbox.Options{})
	w := walkthrough{t, t.TempDir(), services}
	for _, heading := range []string{
		"1. Make the keys", "2. Name the teams", "3. Write a rule", "4. Install the signer", "5. Install the admission policy",
	} {
		w.step(heading)
	}
	platform := namespace{t, "sidesign"}
	t.Cleanup(func() { run(t, "helm", "uninstall", "sidesign-sidecar", "--namespace", platform.name) })
	host := newNode(platform, platform.pods("app.kubernetes.io/name=sidesign")[0], services)
	signer := host.start().WaitForState(chain.Confirmed)
	platform.awaitPolicy("sidesign.sidesign.svc")
	testkit.Equal(t, "the signer's account", host.pod.Spec.ServiceAccountName, "sidesign")
	testkit.Equal(t, "role bindings", platform.kubectl("get", "rolebindings", "-o", "name"), "")
	testkit.Equal(t, "the audit claim", platform.field("deployment/sidesign", "..claimName"), platform.field("pvc", "..metadata.name"))
	w.step("6. Label a pod")
	w.serveExec(host, "sidesign")

	recall := func(n node) *testkit.Process {
		agent := n.launch("agent").exec("curl", "-sS", sidecarURL+pathRecall, "--json", testkit.BlockedCall).start(n.t)
		agent.Wait()
		return agent
	}

	t.Run("the labelled pod", func(t *testing.T) {
		w, team := walkthrough{t, w.home, services}, namespace{t, "search"}
		n, relay := startRelay(team, services)
		w.serveExec(n, "agent")
		printed := w.step("7. Make a call")
		testkit.Contains(t, printed, `"match":false`)
		testkit.Equal(t, "search's recalls", spent(t, signer, "search"), 1)
		testkit.Equal(t, "billing's recalls", spent(t, signer, "billing"), 0)
		testkit.Equal(t, "the team's Secrets", team.kubectl("get", "secrets", "-o", "name"), "")
		testkit.Equal(t, "the upstream's Authorization", services.Last(pathRecall).Header.Get("Authorization"), "")
		testkit.Equal(t, "search's recalls in the status", number(t, `search .*\(used (\d+)`, printed), 1)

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

		testkit.Contains(t, n.launch("sidesign").exec("/sidesign", "doctor").finish(t), "Shared signer")
		testkit.Contains(t, w.dayTwo("Check the signer"), "OIDC issuer", "certificate")

		// The relay that is running goes on through a renewal. Each call here is a new connection.
		end := signer.Status().TLS.NotAfter
		w.dayTwo("Renew the certificate")
		host.sync()
		testkit.Eventually(t, "the new certificate", func() bool { return signer.Status().TLS.NotAfter.After(end) })
		testkit.Lacks(t, n.launch("sidesign").exec("/sidesign", "doctor").finish(t), "FAIL")
		testkit.Equal(t, "cert-manager's Secret", platform.field("certificate/sidesign", ".spec.secretName"), "sidesign-tls")
	})

	t.Run("a rule for one team, observed and then enforced with no restart", func(t *testing.T) {
		w, agents := walkthrough{t, w.home, services}, map[string]launch{}
		for _, team := range []string{"billing", "search"} {
			n, _ := startRelay(namespace{t, team}, services)
			w.serveExec(n, "agent")
			agents[team] = n.launch("agent")
		}
		// A counter that is missing fails the test, so this also shows that they start at zero.
		decisions := func(client, decision, code string) float64 {
			return number(t, `\nsidesign_decisions_total\{client="`+client+`",code="`+code+`",decision="`+decision+`"\} (\S+)`, signer.Metrics())
		}
		reloadAfter := func(upgrade func(string) string, heading string) {
			reloads := func() int { return strings.Count(signer.Logs(), `"msg":"reloaded","what":"rules"`) }
			upgrade(heading)
			before := reloads()
			host.sync()
			testkit.Eventually(t, "the new rules", func() bool { return reloads() > before })
		}

		w.step("8. Observe the rule")
		testkit.Equal(t, "billing's observed stops", decisions("billing", "allow", "WOULD_STOP"), 1)
		testkit.Equal(t, "billing's blocks while observing", decisions("billing", "block", "POLICY"), 0)

		reloadAfter(w.step, "9. Enforce the rule")
		calibrations := len(services.Seen(pathCalibrate))
		w.step("10. See the block")
		testkit.Equal(t, "billing's blocks", decisions("billing", "block", "POLICY"), 1)
		testkit.Equal(t, "search's blocks", decisions("search", "block", "POLICY"), 0)
		testkit.Equal(t, "search's calls that no rule fits", decisions("search", "allow", "UNCHECKED"), 1)
		testkit.Equal(t, "calibrations for both teams' calls", len(services.Seen(pathCalibrate))-calibrations, 1)

		reloadAfter(w.dayTwo, "Change the rules")
		const drop = `curl -sS "$SIDESIGN_SIDECAR_URL/sidesign/check" --json '{"tool": "drop_database", "arguments": {"name": "orders"}}'`
		testkit.Contains(t, agents["billing"].exec("sh", "-c", drop).finish(t), `"decision":"block"`, "Ask the database team.")
		testkit.Contains(t, agents["search"].exec("sh", "-c", drop).finish(t), `"decision":"allow"`)
		testkit.Equal(t, "billing's blocks by the new rule", decisions("billing", "block", "RULE"), 1)
		testkit.Equal(t, "search's blocks by the new rule", decisions("search", "block", "RULE"), 0)
		testkit.Equal(t, "the signer's rollouts", platform.field("deployment/sidesign", ".metadata.generation"), "1")
	})

	t.Run("a team that is added, and revoked", func(t *testing.T) {
		team := teamNamespace(t, "risk")
		team.apply(testkit.ReadFile(t, labelledPod))
		n, _ := startRelay(team, services)
		testkit.Contains(t, recall(n).Stdout(), "SIDESIGN_UNAUTHENTICATED", "system:serviceaccount:risk:default")
		testkit.Contains(t, run(t, "curl", "-sS", "http://"+n.ip+":8643/metrics"), relayMetric+`{state="refused"} 1`)

		w.dayTwo("Add a team")
		testkit.Equal(t, "the signer's rollouts", platform.field("deployment/sidesign", ".metadata.generation"), "1")
		host.sync()
		testkit.Eventually(t, "the admission", func() bool { return strings.Contains(recall(n).Stdout(), `"match":false`) })
		testkit.Equal(t, "risk's recalls", spent(t, signer, "risk"), 1)

		w.dayTwo("Revoke a team")
		host.sync()
		testkit.Eventually(t, "the revocation", func() bool { return strings.Contains(recall(n).Stdout(), "SIDESIGN_UNAUTHENTICATED") })
	})

	t.Run("the component's relay in a CronJob", func(t *testing.T) {
		team := namespace{t, "billing"}
		team.kubectl("delete", "pod", "agent")
		team.kubectl("create", "configmap", "sidesign-signer", "--from-literal", "url=https://sidesign.sidesign.svc:8642",
			"--from-file", "ca.crt="+filepath.Join(w.home, "sidesign-fleet/ca.crt"))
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

	t.Run("a rotation, and then an audit that covers a dead pod", func(t *testing.T) {
		w, platform := walkthrough{t, w.home, services}, namespace{t, platform.name}
		signer.Kill()
		w.run("helm upgrade sidesign deploy/chart -n sidesign --reuse-values --set podLabels.audited=yes\n")
		host = newNode(platform, platform.pods("audited=yes")[0], services)
		signer = host.start().WaitForState(chain.Confirmed)
		team := namespace{t, "search"}
		relay := team.pods("")[0]
		relay.Spec.SecurityContext = openShiftsIDs
		n := newNode(team, relay, services).withOwnNetwork("sidesign")
		n.start()
		calibrate := n.launch("agent").exec("curl", "-sS", "http://127.0.0.1:8642"+pathCalibrate, "--json", testkit.BlockedCall)
		testkit.Contains(t, calibrate.finish(t), "SIDESIGN_FORBIDDEN")

		old := signer.Status().Achromat.PublicKey
		rotated := w.dayTwo("Rotate the key")
		host.sync()
		testkit.Eventually(t, "the new key", func() bool { return signer.Status().Achromat.PublicKey != old })
		testkit.Contains(t, rotated, signer.Status().Achromat.PublicKey)
		testkit.Lacks(t, platform.field("secret/sidesign-keys", ".data"), "retired")
		testkit.Equal(t, "exit code", signer.Stop(), 0)

		dead, claim := host.pod.Metadata.Name, host.volume("audit")
		platform.kubectl("delete", "pod", dead)
		host = newNode(platform, platform.pods("audited=yes")[0], services)
		run(t, "cp", "--archive", claim, host.volumes)
		signer = host.start().WaitForState(chain.Confirmed)
		calibrate.finish(t)
		testkit.Eventually(t, "the record", func() bool { return signer.Status().Audit.Records > 0 })
		w.serveExec(host, "sidesign")
		testkit.Contains(t, w.dayTwo("Hand over the records"), dead+".jsonl", host.pod.Metadata.Name+".jsonl", old, "may not use calibrate")
		const who = `"subject":"system:serviceaccount:search:default","pod":"agent"`
		testkit.Contains(t, testkit.ReadFile(t, w.home+"/sidesign-fleet/records.tar"), who)
		testkit.Contains(t, signer.Logs(), who, `"reason":"the client search may not use calibrate`)
	})
}
