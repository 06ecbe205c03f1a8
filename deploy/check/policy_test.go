//go:build linux

package check

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	policyChart = "deploy/sidecar"
	labelledPod = "deploy/examples/labelled-pod.yaml"
)

// labelled returns the example pod with other labels.
func labelled(t *testing.T, labels ...string) string {
	t.Helper()
	return strings.Replace(testkit.ReadFile(t, labelledPod), "sidesign-identity: relay", strings.Join(labels, "\n    "), 1)
}

// awaitPolicy waits until a labelled pod, or its refusal, shows the text. The API server takes a second to load a policy.
func (ns namespace) awaitPolicy(text string) {
	t := ns.t
	t.Helper()
	var last string
	defer func() {
		if t.Failed() {
			t.Log(last)
		}
	}()
	dryRun := func(manifest string) string {
		out, err := try(manifest, ns.command("create", "--dry-run=server", "-o", "json", "-f", "-")...)
		last = fmt.Sprint(out, err)
		return last
	}
	testkit.Eventually(t, "the policy", func() bool {
		return strings.Contains(dryRun(labelled(t, "sidesign-identity: none")), "must be relay") &&
			strings.Contains(dryRun(labelled(t, "sidesign-identity: relay")), text)
	})
}

// withPolicy returns a namespace in a cluster that has the policy, with a signer that no test calls.
func withPolicy(t *testing.T) namespace {
	t.Helper()
	ns := newNamespace(t)
	ns.installPolicy("--set=signer.url=https://" + ns.name + ".invalid")
	ns.awaitPolicy(ns.name + ".invalid")
	return ns
}

func (ns namespace) installPolicy(flags ...string) {
	t := ns.t
	t.Helper()
	run(t, append([]string{"helm", "install", "policy", policyChart, "--namespace", ns.name, "--set=image=sidesign:dev"}, flags...)...)
	t.Cleanup(func() { run(t, "helm", "uninstall", "policy", "--namespace", ns.name) })
}

func TestPolicyInjectsOnceIntoThePodsOfEveryKind(t *testing.T) {
	ns := withPolicy(t)
	for _, identity := range []string{"relay", "shared"} {
		// The pod has no variable, volume, annotation or init container.
		template := func(kind, restart string) string {
			return fmt.Sprintf(`metadata: {name: %[1]s-%[2]s, labels: {sidesign-identity: %[1]s, made-by: %[1]s-%[2]s}}, spec: {
				restartPolicy: %[3]s, automountServiceAccountToken: false,
				securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
				containers: [{name: main, image: agent, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}`,
				identity, kind, restart)
		}
		ns.apply(strings.ReplaceAll(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, %[2]s}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {made-by: %[1]s-deployment}}, template: {%[3]s}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: %[1]s}, spec: {template: {%[4]s}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: %[1]s}, spec: {schedule: "@yearly", jobTemplate: {spec: {template: {%[5]s}}}}}
`, identity, template("pod", "Never"), template("deployment", "Always"), template("job", "Never"), template("cronjob", "Never")), "\t", " "))
		ns.trigger(identity)

		for _, kind := range []string{"pod", "deployment", "job", "cronjob"} {
			p := ns.pods("made-by=" + identity + "-" + kind)[0]
			testkit.Equal(t, "init containers of "+p.Metadata.Name, len(p.Spec.InitContainers), 1)
			sidecar, agent := p.container(t, "sidesign"), p.container(t, "main")
			testkit.Equal(t, "restartPolicy", sidecar.RestartPolicy, "Always")
			testkit.Equal(t, "a token volume", slices.Contains(sidecar.mounts(), "sidesign-relay"), identity == "relay")
			testkit.Equal(t, "a Secret", slices.ContainsFunc(p.Spec.Volumes, func(v volume) bool { return v.Secret != nil }), identity == "shared")
			testkit.Equal(t, "the agent's mounts", len(agent.mounts()), 0)
			testkit.Contains(t, fmt.Sprint(agent.Env), "ACHROMAT_BASE_URL http://127.0.0.1:8642 ", "AIGENT_BASE_URL http://127.0.0.1:8642/aigent ",
				"SIDESIGN_SIDECAR_URL "+sidecarURL+" ")
		}

		// A copy of an injected pod, as `kubectl debug` or a restored backup makes, stays as it is.
		original := "pod/" + identity + "-pod"
		spec := ns.field(original, ".spec")
		testkit.Equal(t, "the copy", ns.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
			"metadata": {"name": "copy", "labels": {"sidesign-identity": %q}}, "spec": %s}`, identity, spec), "--dry-run=server", "-o", "jsonpath={.spec}"), spec)
		ns.kubectl("label", original, "later=yes")
		testkit.Equal(t, "the pod after an update", ns.field(original, ".spec"), spec)
	}
	testkit.Lacks(t, ns.apply(labelled(t, "app: bystander"), "-o", "jsonpath={.spec}"), "sidesign", "8642")
}

func TestPolicyKeepsWhatAPodHasAndSignsWithASharedKey(t *testing.T) {
	ns, services := withPolicy(t), testkit.NewServices(t, sandbox.Options{})
	op := newOperator(t, services)
	op.sidesign("init")
	op.createKeys(ns)
	// The server warns of the pod's repeated variable.
	run(t, "kubectl", "--namespace", ns.name, "create", "-f", "deploy/check/testdata/busy-pod.yaml")
	n := newNode(ns, ns.pods("")[0], services)
	testkit.Equal(t, "init containers", ns.field("pod/busy", ".spec.initContainers[*].name"), "sidesign migrate")
	testkit.Equal(t, "annotations", fmt.Sprint(n.pod.Metadata.Annotations), "map[own:kept]")
	testkit.Equal(t, "the key's mount is read-only", n.pod.container(t, "sidesign").VolumeMounts[0].ReadOnly, true)
	testkit.Lacks(t, fmt.Sprint(n.pod.container(t, "sidesign").mounts()), "kube-api-access")
	testkit.Contains(t, fmt.Sprint(n.pod.container(t, "agent").mounts()), "work", "kube-api-access")
	testkit.Lacks(t, fmt.Sprint(n.pod.container(t, "agent").mounts()), "sidesign-state", "sidesign-audit")

	p := n.start().WaitForState(chain.Confirmed)
	key, agent, other := p.Status().Achromat.PublicKey, n.launch("agent"), n.launch("other")
	testkit.Equal(t, "the agent's own variables", agent.Env["OWN"]+" "+agent.Env["POD"], "last busy")
	testkit.Equal(t, "a variable made from ours", agent.Env["API"], "http://127.0.0.1:8642/api/v1")
	testkit.Lacks(t, agent.Env["NO_PROXY"], "achromat")
	testkit.Equal(t, "another container's own base URL", other.Env["ACHROMAT_BASE_URL"], "http://localhost:8642")
	testkit.Equal(t, "another container's proxy", other.Env["HTTPS_PROXY"], "")
	testkit.Contains(t, agent.exec("curl", "-sS", "https://achromat.ai"+pathMe).finish(t), key)
	testkit.Contains(t, n.launch("migrate").exec("sh", "-c", `curl -sS "$ACHROMAT_BASE_URL"`+pathMe).finish(t), key)
	testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, testkit.BlockedCall).OK()
	testkit.Contains(t, testkit.ReadFile(t, n.volume("sidesign-audit")+"/busy.jsonl"), `"verdict":"BLOCK"`)
}

func TestPolicyAndComponentGiveTheSameSidecar(t *testing.T) {
	ns := withPolicy(t)
	ns.apply(run(t, "kubectl", "kustomize", "deploy/examples/statefulset"))
	want := "pod/" + ns.pods("")[0].Metadata.Name
	ns.apply(labelled(t, "sidesign-identity: per-pod") + "  volumes: [{name: sidesign-state, persistentVolumeClaim: {claimName: own}}]\n")
	for _, field := range []string{"args", "env", "ports", "resources", "securityContext", "startupProbe", "livenessProbe", "volumeMounts[0]"} {
		testkit.Equal(t, field, ns.field("pod/agent", ".spec.initContainers[0]."+field), ns.field(want, ".spec.initContainers[0]."+field))
	}
}

func TestPolicyRefusesAPodThatCouldNotWorkAndSaysWhy(t *testing.T) {
	const shared = "sidesign-identity: shared"
	ns := newNamespace(t)
	ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce-", "pod-security.kubernetes.io/warn-")
	ns.installPolicy()
	ns.awaitPolicy("set signer.url")
	for reason, manifest := range map[string]string{
		"must be relay, shared or per-pod": labelled(t, `sidesign-identity: "true"`),
		"can only be forward-proxy":        labelled(t, shared, "sidesign-mode: proxy"),
		"must be stdout or volume":         labelled(t, shared, "sidesign-audit: file"),
		"a relay keeps no audit file":      labelled(t, "sidesign-identity: relay", "sidesign-audit: stdout"),
		"with hostNetwork":                 labelled(t, shared) + "  hostNetwork: true\n",
		"the container named agent":        strings.Replace(labelled(t, shared, "sidesign-mode: forward-proxy"), "- name: agent", "- name: main", 1),
	} {
		refused(t, reason, manifest, ns.command("create", "-f", "-")...)
	}

	// Without its feature gate the mutating policy does nothing, just as without its binding.
	ns.kubectl("delete", "mutatingadmissionpolicybinding", "sidesign")
	ns.awaitPolicy("the sidecar was not added")
}

func TestPolicyChartRefusesBadValues(t *testing.T) {
	cert, key := certificate(t, t.TempDir())
	good := []string{policyChart, "--set=image=sidesign:dev,signer.url=https://signer:8642", "--set-file=signer.ca=" + cert}
	run(t, slices.Concat([]string{"helm", "lint", "--strict"}, good)...)
	whole := testkit.ReadFile(t, cert)
	lines := strings.SplitAfter(whole, "\n")
	run(t, slices.Concat([]string{"helm", "template"}, good, []string{"--set-literal=signer.ca=" + strings.ReplaceAll(whole+whole, "\n", "\r\n")})...)
	for _, cut := range []string{whole[:200], whole + whole[:12], strings.Join(slices.Delete(lines, 3, 4), "")} {
		refused(t, "cut short", "", slices.Concat([]string{"helm", "template"}, good, []string{"--set-literal=signer.ca=" + cut})...)
	}
	for flag, reason := range map[string]string{
		"--set=resources.limits.memory=60M":           "over its limit of 60M",
		"--set=resources.requests.cpu=2":              "over its limit of 1",
		"--set=env[0].name=SIDESIGN_RECALL_CACHE_TTL": "belongs on the signer",
		"--set=env[0].name=SIDESIGN_LISTEN":           "/env/0/name",
		"--set=resources.limits.memory=1GB":           "/resources/limits/memory",
		"--set=image=":                                "set image",
		"--set=signer.url=signer:8642":                "the signer's origin",
		"--set=signer.url=":                           "the signer's origin",
		"--set=signer.token=a":                        "'token' not allowed",
		"--set-file=signer.ca=" + key:                 "holds a private key",
		"--set-literal=signer.ca=./tls.crt":           "not its path",
	} {
		refused(t, reason, "", slices.Concat([]string{"helm", "template"}, good, []string{flag})...)
	}
}
