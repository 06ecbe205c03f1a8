//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// profiler is laid over the program's source for one build. A program that
// holds keys ships no way to profile it.
const profiler = `package main

import ("os"; "runtime/pprof"; "time")

func init() {
	file, _ := os.Create(os.Getenv("CPU_PROFILE"))
	pprof.StartCPUProfile(file)
	time.AfterFunc(15*time.Second, pprof.StopCPUProfile)
}`

// profile writes a profile of the proxy with every default.
func (r *rig) profile(path string) {
	root := filepath.Dir(strings.TrimSpace(r.exec("go", "env", "GOMOD")))
	overlay := struct{ Replace map[string]string }{map[string]string{filepath.Join(root, "profiler.go"): r.path("profiler.go")}}
	check(os.WriteFile(r.path("profiler.go"), []byte(profiler), 0o600))
	check(os.WriteFile(r.path("overlay.json"), must(json.Marshal(overlay)), 0o600))
	r.build("-overlay", r.path("overlay.json"), "sidesign")

	p := r.sidesign("sidesign", "CPU_PROFILE="+path, "SIDESIGN_LOG_LEVEL=info")
	for range 16 {
		r.load(p, 64)
	}
}
