//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

func (r *rig) startup() {
	var probe, initialize []float64
	for range 21 {
		p := r.sidesign("sidesign")
		p.stop()
		probe, initialize = append(probe, p.startup.Seconds()*1000), append(initialize, r.timeInitialize().Seconds()*1000)
	}
	fmt.Println("\n| from exec, on a first start | median ms | slowest of 21 |\n|---|---|---|")
	fmt.Printf("| /healthz | %.0f | %.0f |\n", median(probe), slices.Max(probe))
	fmt.Printf("| MCP's initialize | %.0f | %.0f |\n", median(initialize), slices.Max(initialize))
	fmt.Printf("\nStripped binary: %.1f MB\n", float64(must(os.Stat(r.path("sidesign"))).Size())/1e6)
}

func (r *rig) timeInitialize() time.Duration {
	cmd := r.command(nil, "mcp")
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`+"\n"))
	began := time.Now()
	check(cmd.Start())
	answer := must(bufio.NewReader(out).ReadString('\n'))
	took := time.Since(began)
	check(in.Close())
	if check(cmd.Wait()); !strings.Contains(answer, `"result"`) {
		panic(answer)
	}
	return took
}
