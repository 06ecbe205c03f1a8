//go:build unix

package e2e

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestTheKeyIsHiddenInEveryPartOfEveryReply(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	key := aigentKey(t, proxy)
	routes := [][3]string{{"POST", pathNext, ""}, {"POST", "/mcp", lessonCall}, {"POST", "/mcp", notice}, {"GET", "/mcp", ""}, {"GET", "/v0/index", ""}}
	for i := range len(routes) * 8 {
		route, stream, zipped, large := routes[i/8], i&1 != 0, i&2 != 0, i&4 != 0
		body := "id: KEY\n: KEY\ndata: \"KEY\"\n\n"
		if large {
			body = "data: " + strings.Repeat("x", 1<<20) + "KEY\n\n" + body
		}
		services.Handle(route[1], func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Quoted", key)
			if stream {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			text := strings.ReplaceAll(body, "KEY", key)
			if zipped {
				w.Header().Set("Content-Encoding", "gzip")
				text = gzipped(text)
			}
			_, _ = io.WriteString(w, text[:len(text)-10])
			_ = http.NewResponseController(w).Flush() // In the middle of the last key.
			_, _ = io.WriteString(w, text[len(text)-10:])
			w.Header().Set(http.TrailerPrefix+"X-Late", key)
		})

		req, _ := http.NewRequestWithContext(t.Context(), route[0], proxy.URL+route[1], strings.NewReader(route[2]))
		resp, err := http.DefaultClient.Do(req) // It asks for gzip, and inflates it.
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if err != nil || string(got) != strings.ReplaceAll(body, "KEY", "sidesign-placeholder") || strings.Contains(fmt.Sprint(resp.Header, resp.Trailer), key) {
			t.Errorf("%.20q, stream %t, gzip %t, large %t: ends in %q with %v %v, %v", route, stream, zipped, large, got[max(len(got)-90, 0):], resp.Header["X-Quoted"], resp.Trailer, err)
		}
	}
}

func TestACompressedReplyWithoutTheKeyKeepsItsBytes(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	var direct string
	services.Handle("/v0/index", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipper := gzip.NewWriter(teeWriter{w, &direct})
		_, _ = io.WriteString(zipper, `{"units":[]}`)
		_ = zipper.Close()
	})
	testkit.Equal(t, "body", testkit.Do(t, "GET", proxy.URL+"/v0/index", "", "Accept-Encoding", "gzip").Body, direct)
}

// keyed starts a proxy for AIgent Sphere alone, which holds key from the start.
func keyed(t *testing.T, key string, settings ...string) (*testkit.Process, *testkit.Services) {
	t.Helper()
	services, file := testkit.NewServices(t, sandbox.Options{}), filepath.Join(t.TempDir(), "key")
	testkit.WriteFile(t, file, key)
	return testkit.Start(t, services.Env().With("SIDESIGN_ACHROMAT_URL", "off", "SIDESIGN_AIGENT_KEY_FILE", file).With(settings...)), services
}

func TestAKeyInAMalformedTrailerStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	const key = "a-key-in-a-bad-trailer"
	proxy, services := keyed(t, key)
	services.Handle("/mcp", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"+key+"\r\n\r\n")
	})
	resp, err := http.Get(proxy.URL + "/mcp")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	testkit.Contains(t, proxy.WaitForLog("request").Error, "the reply was cut", "malformed")
	testkit.Lacks(t, proxy.Logs(), key)
}

func TestAKeyInAMalformedTrailerOfACompressedStreamShowsNowhere(t *testing.T) {
	t.Parallel()
	const key = "a-key-in-a-bad-trailer"
	proxy, services := keyed(t, key)
	services.Handle("/mcp", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"+key+"\r\n\r\n")
	})
	for method, body := range map[string]string{"GET": "", "POST": `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`} {
		reply := testkit.Do(t, method, proxy.URL+"/mcp", body).Body
		testkit.Contains(t, reply, "malformed")
		testkit.Lacks(t, reply, key)
	}
	proxy.WaitForLog("request")
	testkit.Lacks(t, proxy.Logs(), key)
}

func TestAReplyThatStallsWhileItIsReadForTheKeyTimesOut(t *testing.T) {
	t.Parallel()
	proxy, services := keyed(t, "a-key-to-look-for", "SIDESIGN_UPSTREAM_TIMEOUT", "200ms")
	for _, c := range [][3]string{{"GET", "/v0/index", ""}, {"POST", "/mcp", notice}} {
		services.Handle(c[1], func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		testkit.Contains(t, testkit.Do(t, c[0], proxy.URL+c[1], c[2]).Body, "SIDESIGN_UPSTREAM_") // On a busy machine, connecting can time out first.
	}
}

func TestAnEmptyReplyThatIsMarkedAsCompressedPasses(t *testing.T) {
	t.Parallel()
	proxy, services := keyed(t, "a-key-to-look-for")
	services.Handle("/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusAccepted)
	})
	testkit.Do(t, "POST", proxy.URL+"/mcp", notice).Want(202, "")
}

func TestNoSpellingOfGetKeyReachesTheService(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Contains(t, testkit.Do(t, "POST", proxy.URL+"/mcp", "\ufeff"+keyCall).OK().Body, "sidesign-placeholder")

	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(keyCall)
	change := func(from, to string) string { return strings.Replace(keyCall, from, to, 1) }
	for name, c := range map[string][]string{
		"UTF-16":          {wide},
		"UTF-7":           {change("get_key", "+AGc-et_key"), "Content-Type", "application/json; charset=utf-7"},
		"UTF-7, garbled":  {change("get_key", "+AGc-et_key"), "Content-Type", "application/json; charset=utf-7; x"},
		"gzip":            {gzipped(keyCall), "Content-Encoding", "gzip"},
		"trailing bytes":  {keyCall + "x"},
		"second message":  {notice + "\n" + keyCall},
		"NaN and escapes": {change(`"get_key"`, `"get\u005fkey","x":NaN`)},
		"nested batch":    {"[[" + keyCall + "]]"},
		"Method":          {change("method", "Method")},
		"PARAMS":          {change("params", "PARAMS")},
		"Name":            {change("name", "Name")},
		"TOOLS/CALL":      {change("tools/call", "TOOLS/CALL")},
		"GET_KEY":         {change("get_key", " GET_KEY")},
		"name in a list":  {change(`"get_key"`, `["get_key"]`)},
		"by position":     {change(`{"name":"get_key"}`, `["get_key"]`)},
		"as a method":     {change("tools/call", "get_key")},
		"in the header":   {change("get_key", "find_lesson"), "Mcp-Name", "get_key"},
	} {
		if body := testkit.Do(t, "POST", proxy.URL+"/mcp", c[0], c[1:]...).Body; !strings.Contains(body, "SIDESIGN_BAD_REQUEST") {
			t.Errorf("%s: got %.100s", name, body)
		}
	}
	testkit.Equal(t, "requests that reached the service", len(services.Seen("/mcp")), 0)

	testkit.Do(t, "POST", proxy.URL+"/mcp", "\ufeff"+lessonCall)
	testkit.Contains(t, services.Last("/mcp").Body, aigentKey(t, proxy))
	for _, harmless := range []string{`{"id":1,"text":"a\n`, change(`"get_key"`, `"find_lesson","arguments":{"situation":"get_key"}`)} {
		testkit.Do(t, "POST", proxy.URL+"/mcp", harmless, "Content-Type", "application/json; charset=UTF-8")
		testkit.Equal(t, "what reached the service", services.Last("/mcp").Body, harmless)
	}
}

func TestAnotherSidesignsPlaceholderIsNeverSavedAsAKey(t *testing.T) {
	t.Parallel()
	other, services := sidecar(t)
	stripped := func(reply string) string { // As behind a gateway that drops headers.
		server := httptest.NewServer(testkit.Answer(200, reply))
		t.Cleanup(server.Close)
		return server.URL
	}
	signer, _, ann, _ := sharedSigner(t)
	for _, url := range []string{
		other.URL, signer.URL, stripped(`{"key":"sidesign-placeholder"}`),
		stripped(testkit.Do(t, "POST", signer.URL+pathKey, "", "Sidesign-Token", ann).OK().Body),
	} {
		dir := t.TempDir()
		env := services.Env().With("SIDESIGN_AIGENT_URL", url, "SIDESIGN_STATE_DIR", dir)
		refused := func(files string, args ...string) {
			t.Helper()
			command := testkit.Run(t, env, args...)
			testkit.Equal(t, "exit code", command.Wait(), 1)
			testkit.Contains(t, command.Logs(), "another sidesign")
			found, _ := filepath.Glob(dir + "/aigent*")
			testkit.Equal(t, "files", strings.Join(found, " "), files)
		}
		refused("", "init", "--aigent")
		testkit.WriteFile(t, dir+"/aigent_key", "the-real-key\n")
		refused(dir+"/aigent_key", "rotate", "aigent")
		testkit.Equal(t, "key", testkit.ReadFile(t, dir+"/aigent_key"), "the-real-key\n")
	}

	// A proxy behind another needs no key of its own.
	behind := testkit.Start(t, services.Env().With("SIDESIGN_AIGENT_URL", other.URL, "SIDESIGN_ACHROMAT_URL", "off"))
	testkit.Contains(t, testkit.Do(t, "POST", behind.URL+pathNext, "").OK().Body, "fragment_id")
	if _, err := os.Stat(behind.StateFile("aigent_key")); !os.IsNotExist(err) {
		t.Errorf("the placeholder was saved: %v", err)
	}
}

func TestAClientsTokenIsKeptFromAIgentSphereAndHonestWordsAreNot(t *testing.T) {
	t.Parallel()
	clients := filepath.Join(t.TempDir(), "clients")
	const long = "a-token/that+is-long"
	testkit.WriteFile(t, clients, fmt.Sprintf("short sha256:%x\nlong sha256:%x\n", sha256.Sum256([]byte("test")), sha256.Sum256([]byte(long))))
	proxy, services := sidecar(t, "SIDESIGN_CLIENTS_FILE", clients)
	for _, c := range [][3]string{
		{"test", `?q=latest&key=test&test=1 {"a":"latest test","test":["test","t\u0065st","\"test"]}`, `?q=latest&key=P&test=1 {"a":"latest test","test":["P","P","\"test"]}`},
		{long, `?key=a-token%2fthat%2Bis-long&q=x` + long + ` {"a":"my ` + long + `."}`, `?key=P&q=xP {"a":"my P."}`},
	} {
		query, body, _ := strings.Cut(c[1], " ")
		testkit.Do(t, "POST", proxy.URL+pathNext+query, body, "Sidesign-Token", c[0], "Mcp-Param-Key", c[0], "X-Note", "latest")
		seen := services.Last(pathNext)
		testkit.Equal(t, "request", "?"+seen.URL.RawQuery+" "+seen.Body, strings.ReplaceAll(c[2], "P", "sidesign-placeholder"))
		testkit.Equal(t, "headers", seen.Header.Get("Mcp-Param-Key")+" "+seen.Header.Get("X-Note"), map[string]string{"test": "sidesign-placeholder latest", long: " latest"}[c[0]])
	}
}

func TestOurOwnErrorsMeetAIgentSpheresContract(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Handle(pathKey, testkit.Refuse(429, "RATE_LIMITED"))
	reply := testkit.Do(t, "POST", proxy.URL+pathNext, "").Want(503, "SIDESIGN_NOT_READY")
	testkit.Contains(t, reply.Body, `"retryable":true`, `"retry_after":`+reply.Header.Get("Retry-After"), `"unit_sha256":null`)
	reply = testkit.Do(t, "POST", proxy.URL+pathNext, strings.Repeat("x", 70000)).Want(413, "BODY_TOO_LARGE")
	testkit.Contains(t, reply.Body, `"retryable":false`, `"unit_sha256":null`)
	testkit.Lacks(t, reply.Body, "retry_after")
	testkit.Contains(t, testkit.Do(t, "POST", proxy.URL+"/mcp", keyCall).Body, `"resultType":"complete"`)
}
