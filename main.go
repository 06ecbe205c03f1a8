// Command sidesign is a signing sidecar. Agents send it plain HTTP, and it adds
// the credential that Achromat MOM or AIgent Sphere wants. See README.md.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"

	"sidesign/internal/cli"
)

// version is set by release builds, with -ldflags "-X main.version=…".
var version string

func main() {
	log.SetOutput(io.Discard) // net/http would quote a service's stray bytes there, which can hold a secret.

	// Without a limit, garbage would double a heap that stalled agents have made large.
	// The rest of a pod's 128 MiB is for the mapped binary, and for a collector that falls behind.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(80 << 20)
	}
	runtime.MemProfileRate = 0 // Nothing reads the samples.
	os.Exit(cli.Main(context.Background(), version, os.Args[1:]))
}
