// Command sidesign is a signing sidecar. Agents send it plain HTTP, and it adds
// the credential that Achromat MOM or AIgent Sphere wants. See README.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // for machines and images that have no roots

	"sidesign/internal/cli"
)

// version is set by release builds, with -ldflags "-X main.version=…".
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Main(ctx, version, os.Args[1:]))
}
