//go:build linux

// Command bench measures sidesign beside its baselines, on loopback. It needs wrk,
// nginx, openssl and OpenSSH on the PATH. docs/performance.md has the method and the figures.
//
//	go run ./bench [-rounds N] [-sigv4 BINARY] [-profile FILE] [PART...]
//
// The parts are cost, ways, features, scaling, endurance, startup, guard, journal and pauses. The default is all.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 25, "one-second runs of each proxy, interleaved")
	sigv4 := flag.String("sigv4", "", "an aws-sigv4-proxy binary to compare with")
	profile := flag.String("profile", "", "write a CPU profile to this file, and measure nothing")
	flag.Parse()

	r := newRig()
	defer r.close()
	if *profile != "" {
		r.profile(*profile)
		return
	}
	r.build("sidesign", "sidesign/bench/bare")
	for _, part := range []struct {
		name    string
		measure func()
	}{
		{"cost", func() { r.cost(*rounds, *sigv4) }},
		{"ways", func() { r.ways(*rounds) }},
		{"features", func() { r.features((*rounds + 2) / 3) }},
		{"scaling", func() { r.scaling((*rounds + 2) / 3) }},
		{"endurance", r.endurance},
		{"startup", r.startup},
		{"guard", r.guard},
		{"journal", r.journal},
		{"pauses", func() { r.pauses(time.Second, time.Minute, 5*time.Minute) }},
	} {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), part.name) {
			part.measure()
			r.stopProxies()
		}
	}
}

func (r *rig) cost(rounds int, sigv4 string) {
	proxies := []*proxy{
		r.bare(),
		r.sidesign("sidesign, screen off, log at warn", "SIDESIGN_SCREEN=off"),
		r.sidesign("sidesign, every default", "SIDESIGN_LOG_LEVEL=info"),
	}
	if sigv4 != "" {
		proxies = append(proxies, r.sigv4(sigv4))
	}
	r.throughput(rounds, proxies...)
}

// ways compares the ways in and out.
func (r *rig) ways(rounds int) {
	proxies := []*proxy{
		r.sidesign("sidesign"), r.sidesign("sidesign, TLS and HTTP/2 upstream", r.tlsUpstream()...), r.sidesignThroughConnect(),
		r.nginx(),
	}
	r.throughput((rounds+2)/3, proxies...)
	r.latency(rounds, proxies...)
}

// throughput compares each run with the first proxy's in the same round, since
// the machine's speed drifts from one round to the next.
func (r *rig) throughput(rounds int, proxies ...*proxy) {
	time.Sleep(time.Second)
	type series struct {
		idle              float64
		rate, ratio, cost []float64
	}
	all := make([]series, len(proxies))
	for i, p := range proxies {
		all[i].idle = p.memory("VmRSS")
		r.load(p, 64) // Warm up.
	}
	for round := range rounds {
		for _, i := range rand.Perm(len(proxies)) {
			run := r.load(proxies[i], 64)
			all[i].rate, all[i].cost = append(all[i].rate, run.rate), append(all[i].cost, run.cpuPerRequest)
		}
		for i := range all {
			all[i].ratio = append(all[i].ratio, all[i].rate[round]/all[0].rate[round])
		}
	}
	fmt.Println("\n| 64 connections | requests/s | against the first (quartiles) | CPU µs/request | idle / peak MiB " +
		"|\n|---|---|---|---|---|")
	for i, s := range all {
		fmt.Printf("| %s | %.0f | %.2f (%.2f to %.2f) | %.1f | %.1f / %.1f |\n", proxies[i].name, median(s.rate),
			median(s.ratio), quantile(s.ratio, .25), quantile(s.ratio, .75), median(s.cost), s.idle, proxies[i].memory("VmHWM"))
	}
}

func (r *rig) latency(rounds int, proxies ...*proxy) {
	added := make([][]float64, len(proxies))
	for range (rounds + 4) / 5 {
		direct := r.load(r.upstream, 1).medianLatency
		for i, p := range proxies {
			added[i] = append(added[i], r.load(p, 1).medianLatency-direct)
		}
	}
	fmt.Println("\n| one connection | added median latency, µs |\n|---|---|")
	for i, p := range proxies {
		fmt.Printf("| %s | %.0f |\n", p.name, median(added[i]))
	}
}

// scaling uses longer runs than the rest. Each run dials its connections and abandons
// a request on every one, which in one second would be a tenth of the work at 640.
func (r *rig) scaling(rounds int) {
	const seconds = 5
	fmt.Println("\n| | CPU µs/request at 64 | at 640 | ratio (quartiles) | peak MiB at 640 |\n|---|---|---|---|---|")
	for _, start := range []func() *proxy{r.bare, func() *proxy { return r.sidesign("sidesign") }} {
		quiet, busy := start(), start() // One process would keep the idle connections of its last run.
		var few, many, ratios []float64
		for round := range rounds {
			few = append(few, r.loadFor(quiet, 64, seconds).cpuPerRequest)
			many = append(many, r.loadFor(busy, 640, seconds).cpuPerRequest)
			ratios = append(ratios, many[round]/few[round])
		}
		fmt.Printf("| %s | %.1f | %.1f | %.2f (%.2f to %.2f) | %.1f |\n", busy.name, median(few), median(many),
			median(ratios), quantile(ratios, .25), quantile(ratios, .75), busy.memory("VmHWM"))
	}
}

func (r *rig) endurance() {
	p := r.sidesign("sidesign")
	fmt.Print("\nResident MiB after each 200,000 requests:")
	deadline := time.Now().Add(5 * time.Minute)
	for total, mark := 0, 200_000; mark <= 1_000_000 && time.Now().Before(deadline); {
		if total += r.load(p, 64).requests; total >= mark {
			fmt.Printf(" %.1f", p.memory("VmRSS"))
			mark += 200_000
		}
	}
	fmt.Println()
}

func median(values []float64) float64 { return quantile(values, .5) }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+.5)]
}

// must and check panic, so that the deferred close still stops every server.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
