//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const stagedLesson = `{"domain":"fintech","tool":"send_wire","task_description":"Pay the supplier by wire","compliant_arguments":{"limit":5}}`

// steer posts to one of the sandbox's control routes at base.
func steer(t *testing.T, base, what, body string) {
	t.Helper()
	testkit.Do(t, "POST", base+"/sandbox/"+what, body).OK()
}

func sandboxCalls(t *testing.T, base string) int {
	t.Helper()
	var listed struct{ Calls []struct{} }
	testkit.Do(t, "GET", base+"/sandbox/calls", "").OK().Decode(&listed)
	return len(listed.Calls)
}

func TestEveryStagedFaultReachesTheAgentOnceAndAResetLeavesNoTrace(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, _ := sidecar(t, "SIDESIGN_RECALL_CACHE_TTL", "1h")
	const common = "INVALID_REQUEST:400 BODY_TOO_LARGE:413 RATE_LIMITED:429 html_502:502 reset:502 "
	const achromat = common + "DOMAIN_UNKNOWN:400 CLIENT_IP_UNAVAILABLE:400 AGENT_SIGNATURE_REQUIRED:401 AGENT_SIGNATURE_INVALID:401 " +
		"AGENT_SIGNATURE_EXPIRED:401 AGENT_KEY_UNKNOWN:401 AGENT_NONCE_REPLAYED:401 AGENT_KEY_INACTIVE:403 AGENT_ROLE_FORBIDDEN:403 " +
		"SERVICE_MISCONFIGURED:503 "
	for _, route := range []struct{ name, path, body, faults string }{
		{"recall", pathRecall, testkit.AllowedCall, achromat + "budget_exhausted:200"},
		{"calibrate", pathCalibrate, testkit.AllowedCall, achromat + "UPSTREAM_CAPACITY:503 UPSTREAM_UNAVAILABLE:502 UPSTREAM_INVALID:502 UPSTREAM_TIMEOUT:504"},
		{"next_lesson", pathNext, "", common + "BUDGET_EXHAUSTED:429 budget_exhausted:429 INTERNAL_ERROR:500 ENTITLEMENT_REQUIRED:403 " +
			"DEPOSIT_REQUIRED:200 DEPOSIT_TOO_SHORT:200 TASK_INPUT_REQUIRED:400 CORPUS_EXHAUSTED:200 UNKNOWN_UNIT:404 UNAUTHORIZED:401 " +
			"MALFORMED_JSON:400 UNKNOWN_FIELD:400 INVALID_FIELD:400"},
	} {
		for pair := range strings.FieldsSeq(route.faults) {
			fault, status, _ := strings.Cut(pair, ":")
			steer(t, proxy.URL, "lessons", stagedLesson)
			testkit.Do(t, "POST", proxy.URL+route.path, route.body).OK() // A recall is now in the cache.
			steer(t, proxy.URL, "faults", fmt.Sprintf(`{"route":%q,"fault":%q}`, route.name, fault))

			reply, what := testkit.Do(t, "POST", proxy.URL+route.path, route.body), route.name+" "+fault
			testkit.Equal(t, what, fmt.Sprint(reply.Status), status)
			switch fault {
			case "html_502":
				testkit.Contains(t, reply.Header.Get("Content-Type"), "text/html")
			case "reset":
				testkit.Equal(t, what, reply.Code, "SIDESIGN_UPSTREAM_INTERRUPTED")
			case "budget_exhausted":
				testkit.Contains(t, strings.ToLower(reply.Body), fault)
			default:
				testkit.Equal(t, what, reply.Code, fault)
			}
			waits := route.body != "" && (fault == "RATE_LIMITED" || fault == "UPSTREAM_CAPACITY")
			testkit.Equal(t, what+" has Retry-After", reply.Header.Get("Retry-After") != "", waits)
			testkit.Equal(t, what+" calls", sandboxCalls(t, proxy.URL), 2)

			steer(t, proxy.URL, "reset", "")
			testkit.Equal(t, what+" leaves the key revoked", proxy.Status().Achromat.State == chain.Revoked, false)
		}
	}
}

func TestAResetClearsTheProxysCacheAndPauses(t *testing.T) {
	t.Parallel()
	proxy, services, ann, _ := sharedSigner(t, "SIDESIGN_RECALL_CACHE_TTL", "1h")
	post := func(path string) testkit.Reply { return postAs(t, ann, proxy.URL+path, testkit.AllowedCall) }
	steer(t, services.URL, "lessons", stagedLesson)
	post(pathRecall).OK()
	testkit.Equal(t, "source", post(pathRecall).Header.Get(chain.SourceHeader), "cache")
	steer(t, services.URL, "faults", `{"route":"calibrate","fault":"RATE_LIMITED"}`)
	post(pathCalibrate).Want(429, "RATE_LIMITED")
	testkit.Equal(t, "source", post(pathCalibrate).Header.Get(chain.SourceHeader), "proxy")

	postAs(t, ann, proxy.URL+"/sandbox/reset", "").OK()
	testkit.Contains(t, post(pathRecall).Body, `"match":false`)
	post(pathCalibrate).OK()
}

func TestOnlyASandboxsOwn200ClearsTheProxy(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_RECALL_CACHE_TTL", "1h")
	steer(t, proxy.URL, "lessons", stagedLesson)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.AllowedCall).OK()
	for _, handler := range []http.HandlerFunc{testkit.Answer(200, `{"success":true}`), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(chain.SourceHeader, "sandbox")
		w.WriteHeader(http.StatusBadRequest)
	}} {
		services.Once("/sandbox/reset", handler)
		testkit.Do(t, "POST", proxy.URL+"/sandbox/reset", "")
		testkit.Equal(t, "source", testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.AllowedCall).Header.Get(chain.SourceHeader), "cache")
	}
}

func TestASlowReplyTimesOutAndAResetEndsTheWait(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_UPSTREAM_TIMEOUT", "2s")
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":1}`)
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":1,"fault":"DOMAIN_UNKNOWN"}`)
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000,"times":2}`)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.AllowedCall).OK()
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.AllowedCall).Want(400, "DOMAIN_UNKNOWN")
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.AllowedCall).Want(504, "SIDESIGN_UPSTREAM_TIMEOUT")

	waiting := testkit.Dial(t, services.URL).Send("POST " + pathRecall + " HTTP/1.1\r\nHost: sandbox\r\nContent-Length: 0\r\n\r\n")
	testkit.Eventually(t, "the call to arrive", func() bool { return sandboxCalls(t, services.URL) == 4 })
	steer(t, services.URL, "reset", "")
	_, err := waiting.Reader.ReadByte()
	testkit.Contains(t, fmt.Sprint(err), "connection reset")
}

func TestControlRequestsNeverLeaveTheMachine(t *testing.T) {
	t.Parallel()
	// The origin is reached only through this stand-in for a corporate proxy, so nothing is looked up or dialled.
	outside := testkit.NewServices(t, sandbox.Options{})
	env := outside.Env().With("SIDESIGN_ACHROMAT_URL", "https://achromat.invalid", "HTTPS_PROXY", outside.URL)
	proxy := testkit.Start(t, env)
	for _, path := range []string{
		"/sandbox/reset", "/sandbox", "//sandbox/calls", "/achromat/sandbox/lessons", "/SandBox/rules", "/%73andbox/faults",
		"/sandbox%2Freset", "/api/../sandbox/reset/", `/sandbox\reset?x`,
	} {
		for _, method := range []string{"GET", "POST"} {
			testkit.Dial(t, proxy.URL).Send(method+" "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n").Reply().Want(403, "SIDESIGN_FORBIDDEN")
		}
	}
	testkit.Do(t, "GET", proxy.URL+"/sandboxes", "").Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE")
}
