//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A rig is a scratch directory and the servers that run from it.
type rig struct {
	dir                string
	running            []*proxy
	upstream           *proxy
	plainAddr, tlsAddr string // the upstream's
	hitAddr            string // where it answers each recall with a hit
}

// A proxy is a running server that can be put under load.
type proxy struct {
	name, url  string
	host, path string   // to ask for, if not the usual
	tokens     []string // to send in turn
	cmd        *exec.Cmd
	startup    time.Duration
}

func newRig() *rig {
	r := &rig{dir: must(os.MkdirTemp("", "sidesign-bench-")), plainAddr: freeAddr(), tlsAddr: freeAddr(), hitAddr: freeAddr()}
	r.exec("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bench",
		"-addext", "subjectAltName=IP:127.0.0.1", "-keyout", r.path("key.pem"), "-out", r.path("cert.pem"))
	check(os.WriteFile(r.path("post.lua"), []byte(wrkScript), 0o600))
	r.upstream = r.startNginx("upstream", r.plainAddr, fmt.Sprintf(`
		server {
			listen %s backlog=2048; listen %s ssl http2;
			ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
			default_type application/json;
			location / { return 200 '{"success":true,"match":false}'; }
		}
		server {
			listen %s; default_type application/json;
			location / { return 200 '{"success":true,"match":true,"lesson":{}}'; }
		}`, r.plainAddr, r.tlsAddr, r.hitAddr))
	return r
}

// build builds as a release does.
func (r *rig) build(args ...string) {
	r.exec("env", append([]string{"CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w", "-o", r.dir}, args...)...)
}

func (r *rig) close() {
	r.stopProxies()
	r.upstream.stop()
	_ = os.RemoveAll(r.dir)
}

// stopProxies stops all but the upstream.
func (r *rig) stopProxies() {
	for _, p := range r.running {
		if p != r.upstream {
			p.stop()
		}
	}
	r.running = nil
}

// write returns the path of a new file with the given content.
func (r *rig) write(content string) string {
	file := must(os.CreateTemp(r.dir, "file"))
	must(file.WriteString(content))
	check(file.Close())
	return file.Name()
}

func (p *proxy) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) exec(name string, args ...string) string {
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", name, err, out))
	}
	return string(out)
}

// start runs a server at addr, and waits until probe answers.
func (r *rig) start(name, addr, probe string, cmd *exec.Cmd) *proxy {
	p := r.launch(name, cmd, func() bool {
		resp, err := http.Get("http://" + probe + "/healthz")
		return err == nil && resp.Body.Close() == nil
	})
	p.url = "http://" + addr
	return p
}

// launch runs cmd with its log going to a file, and waits until it is ready.
func (r *rig) launch(name string, cmd *exec.Cmd, ready func() bool) *proxy {
	log := must(os.CreateTemp(r.dir, "log"))
	defer log.Close()
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p, began := &proxy{name: name, cmd: cmd}, time.Now()
	check(cmd.Start())
	r.running = append(r.running, p)
	for ; time.Since(began) < 10*time.Second; time.Sleep(time.Millisecond) {
		if ready() {
			p.startup = time.Since(began)
			return p
		}
	}
	panic(fmt.Sprintf("%s did not start:\n%s", name, must(os.ReadFile(log.Name()))))
}

func (r *rig) startNginx(name, addr, server string) *proxy {
	config := r.path(name + ".conf")
	check(os.WriteFile(config, fmt.Appendf(nil, `
		daemon off; master_process off; pid %s.pid; error_log stderr;
		events { worker_connections 8192; }
		http {
			access_log off; keepalive_requests 100000000; keepalive_timeout 600s;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			%s
		}`, name, server), 0o600))
	return r.start(name, addr, addr, exec.Command("nginx", "-e", "stderr", "-p", r.dir, "-c", config))
}

func (r *rig) nginx() *proxy {
	addr := freeAddr()
	return r.startNginx("nginx", addr, fmt.Sprintf(`
		upstream service { server %s; keepalive 1024; keepalive_requests 100000000; }
		server { listen %s; location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; } }`,
		r.plainAddr, addr))
}

func (r *rig) bare() *proxy {
	addr := freeAddr()
	return r.start("bare", addr, addr, exec.Command(r.path("bare"), addr, r.plainAddr))
}

func (r *rig) sidesign(name string, settings ...string) *proxy {
	addr, admin := freeAddr(), freeAddr()
	return r.start(name, addr, admin, r.command(append(settings, "SIDESIGN_LISTEN="+addr, "SIDESIGN_ADMIN_LISTEN="+admin)))
}

// command returns a sidesign with a new state directory, before the upstream.
func (r *rig) command(settings []string, args ...string) *exec.Cmd {
	cmd := exec.Command(r.path("sidesign"), args...)
	cmd.Env = append([]string{
		"SIDESIGN_LOG_LEVEL=warn", "SIDESIGN_STATE_DIR=" + must(os.MkdirTemp(r.dir, "state")),
		"SIDESIGN_ACHROMAT_URL=http://" + r.plainAddr, "SIDESIGN_AIGENT_URL=http://" + r.plainAddr,
	}, settings...)
	return cmd
}

func (r *rig) tlsUpstream() []string {
	return []string{"SIDESIGN_ACHROMAT_URL=https://" + r.tlsAddr, "SSL_CERT_FILE=" + r.path("cert.pem")}
}

// sidesignThroughConnect puts a relay in front, because wrk cannot send a CONNECT.
// The relay takes CPU from the same machine, so the rate is a lower bound.
func (r *rig) sidesignThroughConnect() *proxy {
	p := r.sidesign("sidesign, through CONNECT", "SIDESIGN_FORWARD_PROXY=true")
	addr, relay := strings.TrimPrefix(p.url, "http://"), must(net.Listen("tcp", "127.0.0.1:0"))
	p.url, p.host = "https://"+relay.Addr().String(), "mom.achromat.ai"
	go func() {
		for {
			near, far := must(relay.Accept()), must(net.Dial("tcp", addr))
			must(io.WriteString(far, "CONNECT mom.achromat.ai:443 HTTP/1.1\r\nHost: mom.achromat.ai:443\r\n\r\n"))
			must(http.ReadResponse(bufio.NewReader(far), &http.Request{Method: http.MethodConnect}))
			go pipe(far, near)
			go pipe(near, far)
		}
	}()
	return p
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}
