// Package cli reads the command line and prints. The work is done in package app.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/record"
)

const usage = `sidesign signs agents' plain HTTP requests for Achromat MOM and AIgent Sphere.

Usage:
  sidesign [serve] [--sandbox [--quotas]]
                                      Run the proxy; --sandbox uses offline services and throwaway keys,
                                      and --quotas gives those services the real ones' limits
  sidesign run [--sandbox [--quotas]] -- COMMAND
                                      Run a command with a proxy of its own around it
  sidesign mcp [--sandbox [--quotas]] Serve both services as MCP tools on standard input and output
  sidesign demo                       Show the whole job offline, then exit
  sidesign sandbox [--quotas]         Serve both offline services on SIDESIGN_LISTEN
  sidesign init [--aigent]            Create what the state directory lacks; --aigent also gets that key
  sidesign doctor [--json]            Check the settings, the keys and the way to each service
  sidesign status [--json] [--wait DURATION] [--live]
                                      Ask a running proxy; exit 0 if its identity is confirmed
  sidesign rotate achromat|aigent     Get a new key, and keep the old one under another name
  sidesign client add NAME [token|oidc:SUBJECT|tls:NAME] [OPTION=VALUE...]
                                      Add a client, or one more way to know it; a token is printed once
  sidesign client remove NAME [sha256:START|oidc:SUBJECT|tls:NAME]
                                      Remove a client from SIDESIGN_CLIENTS_FILE, or just one of those
  sidesign client set NAME OPTION=VALUE...
                                      Set weight, max, allow or domains; the name '*' has the defaults
  sidesign client list|check          Print the names, or each client's rules and shares
  sidesign audit show [--since DURATION] [--client NAME] [--json] [FILE...]
                                      Print audit records; FILE defaults to SIDESIGN_AUDIT_FILE
  sidesign audit verify [--key PUBLIC_KEY]... [FILE...]
                                      Exit 0 if every record is intact
  sidesign version

Settings are environment variables:
`

// A usageError is a fault in the command line or the settings.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format+"; see sidesign --help", args...)}
}

// An exitCode ends a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// A command is one invocation of the program.
type command struct {
	version string
	flags   *flag.FlagSet
	args    []string
	stderr  *record.LogQueue

	sandboxed, quotas bool // see offerSandbox
}

// Main runs the command in args until it is done, ctx ends or a signal stops it,
// and returns the exit code. It takes over the process's signals.
func Main(ctx context.Context, version string, args []string) int {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		version = cmp.Or(version, info.Main.Version)
	}
	name := "serve"
	if len(args) > 0 && (!strings.HasPrefix(args[0], "-") || args[0] == "--version") {
		name, args = args[0], args[1:]
	}
	c := &command{version: cmp.Or(version, "devel"), flags: flag.NewFlagSet(name, flag.ContinueOnError), args: args}
	c.flags.SetOutput(io.Discard)
	c.stderr = record.NewLogQueue(os.Stderr)
	defer c.stderr.Flush()

	err := c.dispatch(c.catchSignals(ctx), name)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage, config.Help())
		return 0
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(c.stderr, "sidesign:", line)
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(app.SettingsError)) {
		return 2
	}
	return 1
}

func (c *command) dispatch(ctx context.Context, name string) error {
	switch name {
	case "serve":
		return c.serve(ctx)
	case "run":
		return c.run(ctx)
	case "mcp":
		return c.mcp(ctx)
	case "audit":
		return c.audit(ctx)
	case "doctor":
		return c.doctor(ctx)
	case "demo":
		return c.demo(ctx)
	case "sandbox":
		return c.sandbox(ctx)
	case "init":
		return c.init(ctx)
	case "status":
		return c.status(ctx)
	case "rotate":
		return c.rotate(ctx)
	case "client":
		return c.client(ctx)
	case "version", "--version":
		fmt.Println("sidesign", c.version)
		return nil
	case "help":
		return flag.ErrHelp
	default:
		return usagef("there is no command %q", name)
	}
}

// offerSandbox gives the command the flags --sandbox and --quotas, which reach the
// settings by themselves. Call it before parse.
func (c *command) offerSandbox() {
	c.flags.BoolVar(&c.sandboxed, "sandbox", false, "")
	c.flags.BoolVar(&c.quotas, "quotas", false, "")
}

// parse reads the flags, and refuses more than most other arguments. A negative most allows any number.
func (c *command) parse(most int) error {
	switch err := c.flags.Parse(c.args); {
	case errors.Is(err, flag.ErrHelp), err == nil && most > 0 && (c.flags.Arg(1) == "--help" || c.flags.Arg(1) == "-h"):
		return flag.ErrHelp
	case err != nil:
		return usagef("%s: %v", c.flags.Name(), err)
	case most >= 0 && c.flags.NArg() > most:
		return usagef("%s: unexpected argument %q", c.flags.Name(), c.flags.Arg(most))
	case c.quotas && !c.sandboxed:
		return usagef("%s: --quotas goes with --sandbox, since the real services keep their own", c.flags.Name())
	}
	return nil
}
