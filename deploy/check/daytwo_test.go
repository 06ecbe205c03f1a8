//go:build linux

package check

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

// wantQueriesToFit checks that Prometheus can read each of a dashboard's queries, and that its metrics and labels are scraped.
func wantQueriesToFit(t *testing.T, dashboard, metrics string) {
	t.Helper()
	type target struct{ Expr, LegendFormat string }
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range decode[struct{ Panels []struct{ Targets []target } }](t, dashboard).Panels {
		query := panel.Targets[0]
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, query.Expr)
		var labels []string
		for _, match := range regexp.MustCompile(`by \((.*?)\)|(\w+)="|\{\{(\w+)`).FindAllStringSubmatch(query.Expr+query.LegendFormat, -1) {
			labels = append(labels, strings.Split(match[1]+match[2]+match[3], ", ")...)
		}
		for _, metric := range regexp.MustCompile(`sidesign_\w+`).FindAllString(query.Expr, -1) {
			series := regexp.MustCompile(`(?m)^` + metric + `[{ ].*`).FindString(metrics)
			testkit.Contains(t, series, metric)
			for _, label := range labels {
				testkit.Contains(t, strings.ReplaceAll(series, "{", ","), ","+label+`="`)
			}
		}
	}
	testkit.WriteFile(t, scratch("dashboard.yaml"), rules)
	testkit.Contains(t, run(t, "promtool", "check", "rules", scratch("dashboard.yaml")), "SUCCESS: 14 rules")
}

func TestPodsCanBeMadeAfterOIDCIsTurnedOff(t *testing.T) {
	r := newRelease(t)
	r.install("1")
	r.install("2", "--set=oidc.issuer=kubernetes")
	r.kubectl("delete", "replicasets", "--selector", "revision=1")
	r.kubectl("delete", "pods", "--selector", "revision=1")
	run(t, "helm", "rollback", "sidesign", "1", "--namespace", r.name)
	testkit.Equal(t, "the account after a rollback", r.pods("revision=1")[0].Spec.ServiceAccountName, "sidesign")

	r = newRelease(t) // No pod here becomes ready, so a rollout has room for only one more.
	r.install("1", "--set=oidc.issuer=kubernetes")
	n := r.install("2", "--set=oidc.issuer=")
	testkit.Equal(t, "the API token", r.field("pod/"+n.pod.Metadata.Name, ".spec.automountServiceAccountToken"), "false")
}

func TestAFaultInAFileEndsTheUpgradeWithNothingChanged(t *testing.T) {
	r := newRelease(t)
	good := testkit.ReadFile(t, r.operator.path("clients"))
	const rule = "[[rule]]\ntools = ['drop_database']\naction = 'block'\n"
	const failingTest = "[[test]]\ntool = 'drop_database'\nexpect = 'run'\n"
	_, err := withHooks(t, r.operator.services, "helm", "install", "sidesign", chart, "--namespace", r.name, least,
		"--set-literal=rules.text="+rule+failingTest)
	testkit.Contains(t, fmt.Sprint(err), "INSTALLATION FAILED", "1 failed")
	testkit.Equal(t, "the Deployments", r.kubectl("get", "deployments", "-o", "name"), "")
	const identity = ".spec.template.spec['serviceAccountName', 'imagePullSecrets']"
	testkit.Equal(t, "the check's account before an install", r.field("job/sidesign-check", identity), "sidesign-check")

	// To Helm this is an upgrade, though the signer's account is still missing.
	n := r.install("1", "--set=clients.existingSecret=,imagePullSecrets[0].name=pull",
		"--set-literal=clients.text="+good, "--set-literal=rules.text="+rule)
	account := r.field("serviceaccount/sidesign", ".metadata.uid")
	for value, reason := range map[string]string{
		"clients.text=" + strings.Replace(good, "billing", "other", 1) + "risk sha256:" + strings.Repeat("ab", 32) + " wieght=2\n": "wieght",
		"screen.patterns=id (CUS":                      "line 1",
		"rules.text=" + rule + "teams = ['billing']\n": "teams",
		"rules.text=" + rule + failingTest:             "1 failed",
	} {
		_, err := withHooks(t, n.services, "helm", "upgrade", "sidesign", chart, "--namespace", r.name, "--reuse-values", "--set-literal", value)
		_, printed, _ := strings.Cut(fmt.Sprint(err), "UPGRADE FAILED")
		testkit.Contains(t, printed, reason)
		testkit.Equal(t, "the files", fmt.Sprint(n.configMap("sidesign")), fmt.Sprint(map[string]string{"clients": good, "rules.toml": rule}))
		testkit.Equal(t, "the check's account and pull secrets", r.field("job/sidesign-check", identity), `sidesign [{"name":"pull"}]`)
	}

	r.operator.sidesign("client", "remove", "billing") // It was the last.
	_, err = withHooks(t, n.services, "helm", "upgrade", "sidesign", chart, "--namespace", r.name, "--reuse-values",
		"--set-file=clients.text="+r.operator.path("clients"))
	must(t, err)
	testkit.Lacks(t, n.configMap("sidesign")["clients"], "billing")
	testkit.Equal(t, "the account that running pods' tokens name", r.field("serviceaccount/sidesign", ".metadata.uid"), account)
}

func TestASignerThatLacksItsIssuersKeysIsNotReady(t *testing.T) {
	n := newRelease(t).install("1", "--set=oidc.issuer=kubernetes")
	signer, cutOff := n.pod.container(t, "sidesign"), n.launch("sidesign")
	cutOff.Env["KUBERNETES_SERVICE_PORT"] = "1"
	p := cutOff.start(t)
	p.WaitForLog("listening")
	p.WaitForState(chain.Confirmed)
	testkit.Equal(t, "readiness", signer.probe(t, signer.ReadinessProbe).Status, http.StatusServiceUnavailable)
	p.Kill()

	n.start()
	testkit.Eventually(t, "readiness", func() bool { return signer.probe(t, signer.ReadinessProbe).Status == http.StatusOK })
}

func TestTheSignerTakesMoreVolumesAndAClustersOwnUser(t *testing.T) {
	r := newRelease(t)
	n := r.install("1", "--set=podSecurityContext.runAsUser=null,podSecurityContext.runAsGroup=null,podSecurityContext.fsGroup=null",
		`--set-json=extraVolumes=[{"name": "own", "configMap": {"name": "corporate-ca"}}]`,
		`--set-json=extraVolumeMounts=[{"name": "own", "mountPath": "/own"}]`)
	testkit.Equal(t, "replicas without a Valkey", r.field("deployment/sidesign", ".spec.replicas"), "1")
	testkit.Contains(t, r.field("pod/"+n.pod.Metadata.Name, ".spec.topologySpreadConstraints[*].topologyKey"), "topology.kubernetes.io/zone")
	testkit.Equal(t, "the ids", n.pod.Spec.SecurityContext, securityContext{})

	n.pod.Spec.SecurityContext = openShiftsIDs
	p := newNode(r.namespace, n.pod, n.services).start().WaitForState(chain.Confirmed)
	testkit.Contains(t, testkit.ReadFile(t, fmt.Sprintf("/proc/%d/root/own/ca.crt", p.Cmd.Process.Pid)), "CERTIFICATE")
}

// openShiftsIDs are such as its admission gives a pod that names none.
var openShiftsIDs = securityContext{RunAsUser: 1000680000, FSGroup: 1000680000}

func TestTheInjectedSidecarIsSetByValues(t *testing.T) {
	ns := newNamespace(t)
	ns.installPolicy("--set=signer.url=https://"+ns.name+".invalid,imagePullSecrets[0].name=ours,imagePullSecrets[1].name=both",
		`--set-json=resources={"requests": {"cpu": 0.2, "memory": "96Mi"}, "limits": {"cpu": "200m", "memory": "96Mi"}}`,
		`--set-json=env=[{"name": "GOMEMLIMIT", "value": "72MiB"}, {"name": "SIDESIGN_LOG_LEVEL", "value": "warn"},
			{"name": "SIDESIGN_OTHER_HOSTS", "value": "refuse"}]`,
		`--set-json=securityContext={"runAsUser": null, "runAsGroup": 0}`)
	ns.awaitPolicy(ns.name + ".invalid")
	for _, identity := range []string{"relay", "shared"} {
		manifest := labelled(t, "sidesign-identity: "+identity) + "      resources: {limits: {cpu: 1, memory: 1Gi}}\n"
		for own, want := range map[string]string{"": "ours both", "  imagePullSecrets: [{name: both}, {name: own}]\n": "both own ours"} {
			testkit.Equal(t, "the pod", ns.apply(manifest+own, "--dry-run=server", "-o", "jsonpath={.status.qosClass} {.spec.imagePullSecrets[*].name}; "+
				"{range .spec.initContainers[0]}{.env[1].value} {.env[2].value}; {.securityContext.runAsUser}:{.securityContext.runAsGroup}{end}"),
				"Guaranteed "+want+"; 72MiB warn; :0")
		}
	}
	testkit.Equal(t, "a setting that a label sets too", ns.apply(labelled(t, "sidesign-identity: relay", "sidesign-mode: forward-proxy"),
		"--dry-run=server", "-o", `jsonpath={.spec.initContainers[0].env[?(@.name=="SIDESIGN_OTHER_HOSTS")].value}`), "refuse")
}

func TestARelayHasAFixedUserOnlyInAPodThatRunsAsRoot(t *testing.T) {
	ns := withPolicy(t)
	ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce-", "pod-security.kubernetes.io/warn-")
	for context, want := range map[string]string{"{}": "", "{runAsUser: 7}": "", "{runAsUser: 0}": "65532"} {
		testkit.Equal(t, context, ns.apply(testkit.ReadFile(t, labelledPod)+"  securityContext: "+context+"\n",
			"--dry-run=server", "-o", "jsonpath={.spec.initContainers[0].securityContext.runAsUser}"), want)
	}
}

func TestAClusterWithoutThePolicysAPIIsLedToTheComponent(t *testing.T) {
	ns := newNamespace(t)
	startAPIServer(t, "--secure-port=6444", "--etcd-prefix=/older")
	awaitAPIServer(t, "https://127.0.0.1:6444")
	refused(t, "as a kustomize component instead", "", "helm", "install", "policy", policyChart, "--set=image=sidesign:dev",
		"--kube-apiserver=https://127.0.0.1:6444")

	dir := t.TempDir()
	run(t, "cp", "--recursive", policyChart, labelledPod, dir)
	testkit.WriteFile(t, dir+"/kustomization.yaml", "{resources: [labelled-pod.yaml], components: [sidecar]}")
	ns.apply(run(t, "kubectl", "kustomize", dir))
	p := ns.pods("")[0]
	testkit.Equal(t, "a bare Pod's labels", fmt.Sprint(p.Metadata.Labels), "map[sidesign-identity:relay]")
	testkit.Contains(t, fmt.Sprint(p.container(t, "sidesign").mounts()), "sidesign-relay")
	testkit.Contains(t, fmt.Sprint(p.container(t, "agent").Env), "SIDESIGN_SIDECAR_URL "+sidecarURL+" ")
	testkit.Equal(t, "the relay's user", p.container(t, "sidesign").SecurityContext.RunAsUser, 0)

	for flags, version := range map[string]string{
		"--kube-version=1.34.0": "v1beta1", "--kube-version=1.36.0": "v1", "--kube-version=1.34.0 --set=admissionVersion=v1": "v1",
	} {
		testkit.Contains(t, run(t, append([]string{"helm", "template", policyChart, "--set=image=a"}, strings.Fields(flags)...)...),
			"/"+version+"\nkind: MutatingAdmissionPolicy\n")
	}
}
