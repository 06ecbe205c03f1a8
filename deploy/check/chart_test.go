//go:build linux

package check

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	chart     = "deploy/chart"
	alerts    = chart + "/files/alerts.yaml"
	least     = "--values=deploy/check/testdata/values-least.yaml"
	most      = "--values=deploy/check/testdata/values-most.yaml"
	plaintext = "--set=tls.existingSecret=,tls.plaintext=true"
	valkeyURL = "redis://:secret@127.0.0.1:6379"

	// relayMetric is the one that an alert reads and a signer lacks. fleet_test.go finds it in a relay.
	relayMetric = "sidesign_signer_state"
)

var valkey fixture[string]

// A release is the chart in a namespace that has all the Secrets that it can use.
type release struct {
	namespace
	operator  operator
	token     string
	transport *http.Transport
}

func newRelease(t *testing.T) release {
	t.Helper()
	valkey.get(t, func(t *testing.T) string {
		return daemon(t, "valkey-server", "--bind", "127.0.0.1", "--requirepass", "secret", "--save", "", "--dir", scratch(""))
	})
	ns, op := newNamespace(t), newOperator(t, testkit.NewServices(t, sandbox.Options{}))
	op.sidesign("init")
	op.createKeys(ns)
	token := op.sidesign("client", "add", "billing")
	cert, key := certificate(t, op.dir)
	ns.kubectl("create", "secret", "generic", "sidesign-clients", "--from-file", op.path("clients"))
	ns.kubectl("create", "secret", "tls", "sidesign-tls", "--cert", cert, "--key", key)
	ns.kubectl("create", "secret", "generic", "sidesign-valkey", "--from-literal", "url="+valkeyURL)
	ns.kubectl("create", "configmap", "corporate-ca", "--from-file", "ca.crt="+cert)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testkit.ReadFile(t, cert)))
	return release{ns, op, token, &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// install installs or upgrades the chart, and returns a node for one of the resulting pods.
func (r release) install(revision string, flags ...string) node {
	t := r.t
	t.Helper()
	flags = append([]string{"sidesign", chart, "--namespace", r.name, least, "--set-string", "podLabels.revision=" + revision}, flags...)
	rendered := run(t, append([]string{"helm", "template", "--no-hooks"}, flags...)...)
	// The chart must hold no key, and needs no access to the API.
	testkit.Lacks(t, r.apply(rendered, "--dry-run=server", "--server-side", "--field-manager=helm"), "secret/", "rbac.authorization.k8s.io")
	_, err := withHooks(t, r.operator.services, append([]string{"helm", "upgrade", "--install"}, flags...)...)
	must(t, err)
	return newNode(r.namespace, r.pods("revision=" + revision)[0], r.operator.services)
}

// url returns where the Service leads.
func (r release) url(n node, scheme string) string {
	r.t.Helper()
	return n.pod.container(r.t, "sidesign").url(r.t, scheme, r.field("service/sidesign", ".spec.ports[0].targetPort"))
}

// selects fails the test unless the labels at path in object choose want, given as KIND/NAME.
func (r release) selects(object, path, want string) {
	r.t.Helper()
	var selector []string
	for name, value := range decode[map[string]string](r.t, r.field(object, path)) {
		selector = append(selector, name+"="+value)
	}
	kind, _, _ := strings.Cut(want, "/")
	testkit.Contains(r.t, r.kubectl("get", kind, "--selector", strings.Join(selector, ","), "-o", "name"), want+"\n")
}

func TestChartIsAdmittedAndSigns(t *testing.T) {
	for name, c := range map[string]struct {
		flags         []string
		scheme, store string
	}{
		"least": {nil, "https", "memory"},
		"most":  {[]string{most}, "https", "shared"},
		// This Valkey wants a password, so that the signer must go on without it.
		"mesh": {[]string{plaintext, "--set=valkey.url=valkey://127.0.0.1:6379"}, "http", "degraded"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, append([]string{"helm", "lint", "--strict", chart, least}, c.flags...)...)
			r := newRelease(t)
			n := r.install("1", c.flags...)
			p := n.start().WaitForState(chain.Confirmed)
			signer := n.pod.container(t, "sidesign")
			signer.passes(t, signer.ReadinessProbe)

			url := r.url(n, c.scheme) + pathRecall
			testkit.DoVia(t, r.transport, http.MethodPost, url, testkit.BlockedCall).Want(http.StatusUnauthorized, "SIDESIGN_UNAUTHENTICATED")
			testkit.DoVia(t, r.transport, http.MethodPost, url, testkit.BlockedCall, "Authorization", "Bearer "+r.token, "Host", "sidesign.agents.svc").OK()
			testkit.Equal(t, "the API token", r.field("pod/"+n.pod.Metadata.Name, ".spec.automountServiceAccountToken"), "false")
			testkit.Eventually(t, "the store to be "+c.store, func() bool { return p.Status().Store == c.store })
			testkit.Contains(t, n.launch("sidesign").exec("/sidesign", "status", "--wait", "1m").finish(t), "billing")
		})
	}
}

func TestChartWiresItsObjectsToItsPods(t *testing.T) {
	r := newRelease(t)
	// Some metrics exist only with the part that they are about.
	n := r.install("1", most, "--set=audit.stdout=true,oidc.issuer=kubernetes,dashboard.enabled=true", `--set-json=extraEnv=[{"name": "SIDESIGN_FORWARD_PROXY", "value": "true"}]`)
	pod := "pod/" + n.pod.Metadata.Name
	r.selects("service/sidesign", ".spec.selector", pod)
	r.selects("service/sidesign-metrics", ".spec.selector", pod)
	r.selects("poddisruptionbudget/sidesign", ".spec.selector.matchLabels", pod)
	r.selects("networkpolicy/sidesign", ".spec.podSelector.matchLabels", pod)
	r.selects("servicemonitor/sidesign", ".spec.selector.matchLabels", "service/sidesign-metrics")
	testkit.Equal(t, "replicas", r.field("deployment/sidesign", ".spec.replicas"), "2")
	testkit.Equal(t, "appProtocol", r.field("service/sidesign", ".spec.ports[*].appProtocol"), "tcp")
	testkit.Equal(t, "honorLabels", r.field("servicemonitor/sidesign", ".spec.endpoints[0].honorLabels"), "true")

	// Scrape as the ServiceMonitor says, and find every metric that an alert reads.
	n.start().WaitForState(chain.Confirmed)
	for _, body := range []string{testkit.BlockedCall, `{"password": "hunter2x9"}`} { // Some series begin with a request.
		testkit.DoVia(t, r.transport, http.MethodPost, r.url(n, "https")+pathCalibrate, body, "Sidesign-Token", r.token)
	}
	name := r.field("servicemonitor/sidesign", ".spec.endpoints[0].port")
	target := r.field("service/sidesign-metrics", `.spec.ports[?(@.name=="`+name+`")].targetPort`)
	metrics := testkit.Do(t, http.MethodGet,
		n.pod.container(t, "sidesign").url(t, "http", target)+r.field("servicemonitor/sidesign", ".spec.endpoints[0].path"), "").OK().Body
	used := regexp.MustCompile(`sidesign_\w+`).FindAllString(r.field("prometheusrule/sidesign", ".spec.groups[*].rules[*].expr"), -1)
	if len(used) == 0 {
		t.Error("the PrometheusRule reads no metric")
	}
	for _, metric := range used {
		if metric != relayMetric {
			testkit.Contains(t, metrics, "# TYPE "+metric+" ")
		}
	}
	testkit.Contains(t, metrics, `sidesign_identity_state{service="achromat",state="revoked"}`)
	wantQueriesToFit(t, n.configMap("sidesign-dashboard")["sidesign.json"], metrics)
}

func TestNetworkPolicyOpensOnlyWhatTheValuesName(t *testing.T) {
	const relays = `{"namespaceSelector":{},"podSelector":{"matchLabels":{"sidesign-identity":"relay"}}}`
	ns := newNamespace(t)
	for flag, want := range map[string]string{
		least: `proxy from {"podSelector":{}}; out 53 53 443`,
		most: `admin proxy from {"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"monitoring"}}} ` +
			`{"namespaceSelector":{"matchLabels":{"agents":"true"}}}; out 53 53 443 6379 3128`,
		"--set-json=networkPolicy.clients=[]":                                                      " from ; out 53 53 443",
		"--set=valkey.url=rediss://valkey:6380/2":                                                  `proxy from {"podSelector":{}}; out 53 53 443 6380`,
		"--set=networkPolicy.dnsPort=5353":                                                         `proxy from {"podSelector":{}}; out 5353 5353 443`,
		"--set=valkey.url=valkeys://valkey:6380":                                                   `proxy from {"podSelector":{}}; out 53 53 443 6380`,
		"--set=oidc.issuer=kubernetes":                                                             `proxy from {"podSelector":{}} ` + relays + `; out 53 53 443 6443`,
		"--set=oidc.issuer=https://id.example:8443/a:1":                                            `proxy from {"podSelector":{}} ` + relays + `; out 53 53 443 8443`,
		"--set=oidc.issuer=kubernetes,networkPolicy.relays=false,networkPolicy.apiServerPort=8443": `proxy from {"podSelector":{}}; out 53 53 443 8443`,
		"--set=valkey.url=redis://[2001:db8::1]/2":                                                 `proxy from {"podSelector":{}}; out 53 53 443 6379`,
	} {
		policy := run(t, "helm", "template", chart, "--namespace", ns.name, least, flag, "--show-only", "templates/networkpolicy.yaml")
		testkit.Equal(t, flag, ns.apply(policy, "--dry-run=server", "-o",
			"jsonpath={.spec.ingress[*].ports[*].port} from {.spec.ingress[*].from[*]}; out {.spec.egress[*].ports[*].port}"), want)
	}
}

func TestSignerIsUnreadyUntilRegisteredAndServesThroughItsShutdownDelay(t *testing.T) {
	r := newRelease(t)
	n := r.install("1", most)
	signer := n.pod.container(t, "sidesign")
	n.services.Handle(pathRegister, testkit.Refuse(http.StatusTooManyRequests, "REGISTRATION_LIMIT"))
	p := n.start().WaitForState(chain.Limited)
	testkit.Equal(t, "readiness", signer.probe(t, signer.ReadinessProbe).Status, http.StatusServiceUnavailable)
	signer.passes(t, signer.LivenessProbe)
	p.Kill()

	n.services.Handle(pathRegister, nil)
	p = n.start().WaitForState(chain.Confirmed)
	url, began := r.url(n, "https"), time.Now()
	p.Signal(syscall.SIGTERM)
	testkit.Eventually(t, "readiness to fail", func() bool { return signer.probe(t, signer.ReadinessProbe).Status != http.StatusOK })
	testkit.DoVia(t, r.transport, http.MethodGet, url+pathMe, "", "Authorization", "Bearer "+r.token).OK()
	testkit.Equal(t, "exit code", p.Wait(), 0)
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("it stopped after %s, before its delay of 2s", took)
	}
	testkit.Equal(t, "the grace period for a delay of 2 and a timeout of 40", n.pod.Spec.TerminationGracePeriodSeconds, 47)
}

func TestUpgradeAndUninstallLeaveTheIdentityAlone(t *testing.T) {
	r := newRelease(t)
	version := r.field("secret/sidesign-keys", ".metadata.resourceVersion")
	for revision, flag := range []string{least, most} {
		p := r.install(strconv.Itoa(revision), flag).start().WaitForState(chain.Confirmed)
		testkit.Contains(t, r.operator.sidesign("init"), p.Status().Achromat.PublicKey)
		p.Kill()
	}
	testkit.Equal(t, "registrations", r.operator.services.Registrations(), 1)
	run(t, "helm", "uninstall", "sidesign", "--namespace", r.name)
	testkit.Equal(t, "the Secret's version", r.field("secret/sidesign-keys", ".metadata.resourceVersion"), version)
}

func TestSignerWithoutItsKeyStopsRatherThanMakeOne(t *testing.T) {
	r := newRelease(t)
	r.kubectl("patch", "secret", "sidesign-keys", "--patch", `{"data": {"achromat_agent_key.pem": null}}`)
	p := r.install("1").launch("sidesign").start(t)
	testkit.Equal(t, "exit code", p.Wait(), 1)
	testkit.Contains(t, p.Logs(), "read-only file system", "sidesign init")
	testkit.Equal(t, "requests", len(r.operator.services.Seen("")), 0)
}

func TestChartTakesAnyReleaseNameAndADigest(t *testing.T) {
	ns, digest := newNamespace(t), "sha256:"+strings.Repeat("ab", 32)
	for _, name := range []string{"7", "team.a", strings.Repeat("x", 53)} {
		rendered := run(t, "helm", "template", name, chart, "--namespace", ns.name, least, most, "--set=image.tag=,image.digest="+digest)
		testkit.Contains(t, ns.apply(rendered, "--dry-run=server", "-o", "yaml"), "image: sidesign@"+digest)
	}
}

func TestValuesSchemaRefusesBadValues(t *testing.T) {
	refused(t, "/keys/existingSecret", "", "helm", "template", chart)
	for value, reason := range map[string]string{
		"replicas=3":              "'replicas' not allowed",
		"replicaCount=0":          "/replicaCount",
		"image.repository=":       "/image/repository",
		"image.tag=":              "/image/tag",
		"image.digest=latest":     "/image/digest",
		"keys.existingSecret=":    "/keys/existingSecret",
		"keys=null":               "'keys'",
		"clients.existingSecret=": "give the clients file in one way",
		"tls.existingSecret=":     "set tls.existingSecret",
		"tls.plaintext=true":      "/tls/existingSecret",
		"valkey.url=valkey:6379":  "must be valkey://HOST:PORT",
		"clients.text=a b":        "give the clients file in one way",
		"clients.existingSecret=,clients.text=./clients":                      "not its path",
		"clients.existingSecret=,clients.text=a oidc:b":                       "set oidc.issuer",
		"clients.existingSecret=,clients.text=a tls:b":                        "set clientCA",
		"rules.text=./rules.toml":                                             "not its path",
		"rules.file=a":                                                        "'file' not allowed",
		"rules.text=# none,extraEnv[0].name=SIDESIGN_RULES_FILE":              "set only one of them",
		"oidc.issuer=id.example":                                              "/oidc/issuer",
		"screen.mode=on":                                                      "/screen/mode",
		"receiptKeys[0]=abc":                                                  "/receiptKeys/0",
		"recallMissTTL=60":                                                    "/recallMissTTL",
		"audit.stdout=true,audit.existingClaim=a":                             "not both",
		"tls.existingSecret=,tls.plaintext=true,clientCA.existingConfigMap=a": "client certificates need TLS",
		"recallCacheTTL=600":                                                  "/recallCacheTTL",
		"shutdown.delaySeconds=5s":                                            "/shutdown/delaySeconds",
		"service.port=70000":                                                  "/service/port",
		"serviceMonitor.enabled=true":                                         "in networkPolicy.monitoring",
		"networkPolicy.client=x":                                              "'client' not allowed",
		"extraEnv[0].name=GOMEMLIMIT":                                         "/extraEnv/0/name",
		"extraEnv[0].name=A,extraEnv[0].value=1":                              "/extraEnv/0/value",
		"extraEnv[0].name=SIDESIGN_STATE_DIR":                                 "/extraEnv/0/name",
		"valkey.url=redis://valkey,valkey.existingSecret=s":                   "/valkey/url",
	} {
		t.Run(value, func(t *testing.T) { refused(t, reason, "", "helm", "template", chart, least, "--set", value) })
	}
}

func TestPasswordInValkeyURLIsExplainedAndNotPrinted(t *testing.T) {
	for _, url := range []string{"redis://:hunter2@valkey", "valkeys://me:hunter2@valkey:6380", "redis://valkey?password=hunter2", ":hunter2@valkey"} {
		_, err := try(`{"valkey": {"url": "`+url+`"}}`, "helm", "template", chart, least, "--values=-")
		testkit.Contains(t, fmt.Sprint(err), "has a user or password", "valkey.existingSecret")
		testkit.Lacks(t, fmt.Sprint(err), "hunter2")
	}
}

// An upgrade with --reuse-values has the first release's values, and none of the defaults added since.
func TestChartRendersTheSameWithOnlyTheReleasedValues(t *testing.T) {
	const added = "--set=oidc=null,clientCA=null,screen=null,audit=null,receiptKeys=null,recallMissTTL=null," +
		"clients.text=null,networkPolicy.relays=null,networkPolicy.apiServerPort=null,networkPolicy.dnsPort=null," +
		"extraVolumes=null,extraVolumeMounts=null,dashboard=null,rules=null"
	testkit.Equal(t, "the manifests", run(t, "helm", "template", chart, least, most, added), run(t, "helm", "template", chart, least, most))
}

func TestChartScreensAuditsReusesMissesAndTakesCertificates(t *testing.T) {
	r := newRelease(t)
	dir := t.TempDir()
	cert, key := certificate(t, dir)
	r.kubectl("create", "configmap", "client-ca", "--from-file", "ca.crt="+cert)
	// As an editor on Windows saves them.
	testkit.WriteFile(t, dir+"/clients", "\ufeff# Teams\r\nrisk tls:client.invalid\r\n")
	testkit.WriteFile(t, dir+"/patterns", "\ufeffcustomer-id \\bCUS-\\d{8}\r\n")
	n := r.install("1", "--set-file=clients.text="+dir+"/clients,screen.patterns="+dir+"/patterns",
		"--set=clients.existingSecret=,clientCA.existingConfigMap=client-ca,screen.mode=strict,recallMissTTL=1m,audit.existingClaim=audit",
		"--set=receiptKeys[0]=next="+strings.Repeat("ab", 32), "--set-literal=receiptKeys[1]=spki=MCowBQYDK2VwAyEA"+strings.Repeat("A", 43)+"=")
	testkit.Equal(t, "the grace period", n.pod.Spec.TerminationGracePeriodSeconds, 45)
	n.start().WaitForState(chain.Confirmed)

	post := func(path, body string) testkit.Reply {
		return testkit.DoVia(t, r.transport, http.MethodPost, r.url(n, "https")+path, body)
	}
	post(pathRecall, testkit.BlockedCall).Want(http.StatusUnauthorized, "SIDESIGN_UNAUTHENTICATED")
	pair, err := tls.LoadX509KeyPair(cert, key)
	must(t, err)
	r.transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	post(pathRecall, testkit.BlockedCall).OK()
	post(pathRecall, testkit.BlockedCall).OK()
	testkit.Equal(t, "recalls sent for two misses", len(n.services.Seen(pathRecall)), 1)

	for text, kind := range map[string]string{"CUS-12345678": "customer-id", "ann.lee@corp-mail.com": "email"} {
		testkit.Contains(t, post(pathCalibrate, strings.Replace(testkit.BlockedCall, "the supplier", text, 1)).Error, kind)
	}
	testkit.Equal(t, "calibrations sent", len(n.services.Seen(pathCalibrate)), 0)
	post(pathCalibrate, testkit.BlockedCall).OK()
	signer := n.launch("sidesign")
	testkit.Contains(t, signer.exec("/sidesign", "audit", "show", "--client", "risk").finish(t), "BLOCK")
	signer.exec("/sidesign", "audit", "verify", "/var/log/sidesign/"+n.pod.Metadata.Name+".jsonl").finish(t)

	testkit.Contains(t, pipe(t, "screen: {mode: off}", "helm", "template", chart, least, "--values=-"), "SIDESIGN_SCREEN\n              value: \"off\"")
}

func TestAlertsFireAndHaveARunbookEntry(t *testing.T) {
	const tests = "deploy/check/testdata/alerts_test.yaml"
	run(t, "promtool", "check", "rules", "--lint-fatal", alerts)
	run(t, "promtool", "test", "rules", tests)

	names := func(pattern, file string) string {
		found := regexp.MustCompile(`Sidesign[A-Z]\w+`).FindAllString(
			strings.Join(regexp.MustCompile(pattern).FindAllString(testkit.ReadFile(t, file), -1), " "), -1)
		slices.Sort(found)
		return strings.Join(slices.Compact(found), " ")
	}
	defined := names(`alert: .*`, alerts)
	testkit.Equal(t, "tested alerts", names(`alertname: .*`, tests), defined)
	testkit.Equal(t, "alerts in the runbook", names(`(?m)^\| .*`, "docs/runbook.md"), defined)
}
