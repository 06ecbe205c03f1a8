//go:build linux

// Command bench measures sidesign beside two baselines, on loopback. It needs wrk,
// nginx and openssl on the PATH. docs/performance.md has the method and the figures.
//
//	go run ./bench [-rounds N] [-quick] [-profile FILE]
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 25, "one-second runs of each proxy, interleaved")
	quick := flag.Bool("quick", false, "compare throughput with the bare proxy, and nothing else")
	profile := flag.String("profile", "", "write a CPU profile to this file, and measure nothing")
	flag.Parse()

	r := newRig()
	defer r.close()
	if *profile != "" {
		r.profile(*profile)
		return
	}
	r.build("sidesign", "sidesign/bench/bare")
	bare, quiet := r.bare(), r.sidesign("sidesign")
	logging := r.sidesign("sidesign, request log", "SIDESIGN_LOG_LEVEL=info")
	if *quick {
		r.throughput(*rounds, bare, quiet, logging)
		return
	}
	nginx, secure, connect := r.nginx(), r.sidesign("sidesign, TLS and HTTP/2 upstream", r.tlsUpstream()...), r.sidesignThroughConnect()
	r.throughput(*rounds, bare, quiet, logging, nginx, secure, connect)
	r.latency(*rounds, bare, quiet, nginx, secure, connect)
	r.scaling()
	r.endurance()
	r.startup()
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
	fmt.Println("| 64 connections | requests/s | against bare (quartiles) | CPU µs/request | idle / peak MiB |\n|---|---|---|---|---|")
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

func (r *rig) scaling() {
	counts := []int{64, 160, 320, 640}
	proxies, idle, cost := make([]*proxy, len(counts)), make([]float64, len(counts)), make([][]float64, len(counts))
	for i := range counts {
		proxies[i] = r.sidesign("sidesign")
		idle[i] = proxies[i].memory("VmRSS")
	}
	for range 7 {
		for i, n := range counts {
			cost[i] = append(cost[i], r.load(proxies[i], n).cpuPerRequest)
		}
	}
	fmt.Println("\n| connections | CPU µs/request | peak MiB | KiB over idle per connection |\n|---|---|---|---|")
	for i, n := range counts {
		peak := proxies[i].memory("VmHWM")
		fmt.Printf("| %d | %.1f | %.1f | %.0f |\n", n, median(cost[i]), peak, (peak-idle[i])*1024/float64(n))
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

func (r *rig) startup() {
	var times []float64
	for range 21 {
		p := r.sidesign("sidesign")
		times = append(times, p.startup.Seconds()*1000)
		p.stop()
	}
	fmt.Printf("From exec to /healthz, on a first start: median %.0f ms, slowest of %d %.0f ms\n", median(times), len(times), slices.Max(times))
	fmt.Printf("Stripped binary: %.1f MB\n", float64(must(os.Stat(r.path("sidesign"))).Size())/1e6)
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
