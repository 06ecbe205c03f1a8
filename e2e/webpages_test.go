//go:build unix

package e2e

import (
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

func TestAWebPageIsRefusedBeforeAnythingIsSigned(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_ALLOWED_HOSTS", "Signer.Internal")
	before := len(services.Seen(""))
	for _, headers := range [][]string{
		{"Host", "rebound.example"}, {"Host", "localhost.example:8642"}, {"Host", "0.0.0.0:8642"},
		{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"},
		{"Origin", "https://page.example"}, {"Origin", "null"}, {"Origin", "http://localhost:3000"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		for _, url := range []string{proxy.URL + pathMe, proxy.URL + pathNext, proxy.AdminURL + "/status"} {
			for _, method := range []string{"GET", "POST"} {
				testkit.Do(t, method, url, "", headers...).Want(403, "SIDESIGN_FORBIDDEN")
			}
		}
	}
	testkit.Equal(t, "requests at the services", len(services.Seen("")), before)

	for _, headers := range [][]string{
		{"Host", "LOCALHOST:9"}, {"Host", "[::1]:8642"}, {"Host", "signer.internal:8642"},
		{"Origin", proxy.URL}, {"Sec-Fetch-Site", "none"}, {"Sec-Fetch-Mode", "cors"},
	} {
		testkit.Do(t, "GET", proxy.URL+pathMe, "", headers...).OK()
	}
}

func TestANonLoopbackListenerNeedsAnExplicitChoice(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		refused := testkit.Run(t, testkit.Env{"SIDESIGN_LISTEN": address})
		testkit.Equal(t, "exit code", refused.Wait(), 2)
		testkit.Contains(t, refused.Logs(), "SIDESIGN_INSECURE_NO_AUTH", "SIDESIGN_CLIENTS_FILE")
	}

	proxy := testkit.Start(t, testkit.Env{"SIDESIGN_LISTEN": ":0", "SIDESIGN_ADMIN_LISTEN": ":0", "SIDESIGN_INSECURE_NO_AUTH": "true"}, "--sandbox")
	onLoopback := func(url string) string { return "http://127.0.0.1" + url[strings.LastIndex(url, ":"):] }
	proxy.WaitForLog("can use the keys")
	testkit.Do(t, "GET", onLoopback(proxy.URL)+pathMe, "", "Host", "192.0.2.7:8642").OK()
	testkit.Do(t, "GET", onLoopback(proxy.URL)+pathMe, "", "Host", "rebound.example").Want(403, "SIDESIGN_FORBIDDEN")
	testkit.Do(t, "GET", onLoopback(proxy.AdminURL)+"/healthz", "", "Host", "pod.cluster.local").OK()
}

func TestPrivilegedRoutesAreRefusedHoweverTheyAreSpelt(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_ALLOWED_PATHS", "/api/v1/bounties/open")
	before := len(services.Seen(""))
	for _, target := range []string{
		"/api/v1/admin", "/api/v1/admin/queue", "/api/v1/bounties?x", "/api/v1/bounties/opener", "/achromat/api/v1/admin/x",
		"//api/v1/%61dmin/x", `/api\v1/admin`, "/api/v1/feed/../admin", "/api/v1/ADMIN/x", "/api/v1/admin%2Fx", "/api/v1/bounties/open/..%2Fall",
	} {
		reply := testkit.Dial(t, proxy.URL).Send("GET " + target + " HTTP/1.1\r\nHost: localhost\r\n\r\n").Reply()
		testkit.Contains(t, reply.Want(403, "SIDESIGN_FORBIDDEN").Error, "SIDESIGN_ALLOWED_PATHS")
	}
	testkit.Equal(t, "requests at the services", len(services.Seen("")), before)
	testkit.Do(t, "GET", proxy.URL+"/api/v1/bounties/open/1", "").Want(403, "AGENT_ROLE_FORBIDDEN")
}

func TestAServiceThatIsOffIsRefusedAndNeedsNoKey(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{{"SIDESIGN_ACHROMAT_URL", pathRecall, "/v0/index"}, {"SIDESIGN_AIGENT_URL", pathNext, pathMe}} {
		proxy := testkit.Start(t, testkit.Env{c[0]: "off"}, "--sandbox")
		testkit.Do(t, "POST", proxy.URL+c[1], "{}").Want(403, "SIDESIGN_FORBIDDEN")
		testkit.Do(t, "GET", proxy.URL+c[2], "").OK()
		testkit.Equal(t, "exit code of status", testkit.Run(t, adminOf(proxy), "status", "--wait", "1m").Wait(), 0)
		testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").OK()
	}
}
