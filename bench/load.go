//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	pathRecall = "/api/v1/recall"
	callBody   = `{"domain":"fintech","tool":"send_wire","task_description":"Pay the open invoice of a supplier by wire transfer","arguments":{"amount":1200}}`
)

// wrkScript posts 140 bytes, with each of its arguments in turn as the token. It
// prints the figures in a form that needs no parsing of units.
const wrkScript = `
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = '` + callBody + `'
assert(#wrk.body == 140)
local requests, turn = {}, 0
function init(tokens)
  requests[1] = wrk.format()
  for i, token in ipairs(tokens) do
    wrk.headers["Authorization"] = "Bearer " .. token
    requests[i] = wrk.format()
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local e = summary.errors
  print("RESULT", summary.requests, summary.duration, latency:percentile(50), e.connect + e.read + e.write + e.status)
end
`

// A run is the result of one spell of load.
type run struct {
	requests                     int
	rate                         float64 // requests a second
	medianLatency, cpuPerRequest float64 // microseconds
}

func (r *rig) load(p *proxy, connections int) run { return r.loadFor(p, connections, 1) }

func (r *rig) loadFor(p *proxy, connections, seconds int) run {
	args := []string{
		"-t1", "-d" + strconv.Itoa(seconds) + "s", "-c" + strconv.Itoa(connections), "-s", r.path("post.lua"),
		p.url + cmp.Or(p.path, pathRecall),
	}
	if p.host != "" {
		args = append(args, "-H", "Host: "+p.host)
	}
	args = append(append(args, "--"), p.tokens...)
	before := p.cpuMicroseconds()
	_, result, _ := strings.Cut(r.exec("wrk", args...), "RESULT")
	var out run
	var duration float64
	var failures int
	must(fmt.Sscan(result, &out.requests, &duration, &out.medianLatency, &failures))
	if failures > 0 || out.requests == 0 {
		panic(fmt.Sprintf("%s: %d of %d requests failed", p.name, failures, out.requests))
	}
	out.rate = float64(out.requests) / duration * 1e6
	out.cpuPerRequest = (p.cpuMicroseconds() - before) / float64(out.requests)
	return out
}

func (p *proxy) cpuMicroseconds() (total float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))) {
		var nanoseconds float64
		data, _ := os.ReadFile(path) // A thread may just have ended.
		_, _ = fmt.Sscan(string(data), &nanoseconds)
		total += nanoseconds / 1e3
	}
	return total
}

// memory returns a field of the process's status, in MiB.
func (p *proxy) memory(field string) (mib float64) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))), field+":")
	must(fmt.Sscan(rest, &mib))
	return mib / 1024
}
