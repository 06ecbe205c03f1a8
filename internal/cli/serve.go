package cli

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/net/listen"
	"sidesign/internal/sandbox"
	"sidesign/internal/supervise"
)

func (p *program) serveCommand() *cobra.Command {
	return p.offerSandbox(&cobra.Command{
		Use: "serve", Short: "Run the proxy", Args: noArgs,
		RunE: p.with(config.Serve, func(ctx context.Context, s app.Settings, _ []string) error {
			onHangup := catchHangups()
			server, err := app.Start(s)
			if err != nil {
				return err
			}
			onHangup(server.Reload)
			return server.Run(ctx)
		}),
	})
}

func (p *program) runCommand() *cobra.Command {
	cmd := p.offerSandbox(&cobra.Command{
		Use: "run [flags] -- COMMAND", Short: "Run a command with a proxy of its own around it",
		Example: "  sidesign run -- python agent.py", Args: needsCommand,
		RunE: p.with(config.Run, func(ctx context.Context, s app.Settings, args []string) error {
			return p.endAs(runWithProxy(ctx, s, args))
		}),
	})
	cmd.Flags().SetInterspersed(false)
	return p.declare(cmd, behaviour{signals: signalsAreTheChilds})
}

// runWithProxy runs a command with a proxy that lasts exactly as long as the command does.
func runWithProxy(ctx context.Context, s app.Settings, args []string) (_ supervise.Exit, err error) {
	command, err := supervise.Prepare(args) // First, so that a mistyped command costs no registration.
	if err != nil {
		return supervise.Exit{}, err
	}
	proxy, err := supervise.NewProxy(s.CABundleFile)
	if err != nil {
		return supervise.Exit{}, err
	}
	defer proxy.Close()
	s.Bundle, s.MoreRoots = proxy.Bundle, supervise.TrustedFiles()
	server, err := app.Start(s)
	if err != nil {
		return supervise.Exit{}, err
	}
	defer func() { err = errors.Join(err, server.Stop(0)) }() // Nobody is left to wait for a reply.
	if ctx.Err() != nil {
		return supervise.Exit{}, context.Cause(ctx)
	}
	proxy.URL, proxy.Hosts, proxy.OtherKeys = "http://"+server.Addr().String(), server.Hosts(), !s.HasDefaultKeys
	proxy.IsSandbox = s.Mode == config.Sandbox
	return command.Run(proxy.Environment(), os.Stdin, os.Stdout)
}

func needsCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs a command, as in `%s`", cmd.Name(), strings.TrimSpace(cmd.Example))
	}
	return nil
}

// endAs ends the program as a command that it has run has ended.
func (p *program) endAs(exit supervise.Exit, err error) error {
	if failed, ok := errors.AsType[supervise.StartError](err); ok {
		fmt.Fprintln(p.stderr, "sidesign: cannot run the command:", failed)
		return exitCode(failed.ExitCode())
	} else if err != nil {
		return err
	}
	if exit.Interrupted {
		return exitCode(p.dieOf(syscall.SIGINT))
	}
	return exitCode(exit.Code)
}

func (p *program) mcpCommand() *cobra.Command {
	return p.offerSandbox(&cobra.Command{
		Use: "mcp", Short: "Serve both services as MCP tools on standard input and output", Args: noArgs,
		RunE: p.with(config.Private, func(ctx context.Context, s app.Settings, _ []string) error {
			onHangup := catchHangups()
			a, err := app.Open(s)
			if err != nil {
				return err
			}
			onHangup(a.Reload)
			return errors.Join(a.Tools.Serve(ctx, os.Stdin, os.Stdout), a.Close())
		}),
	})
}

func (p *program) sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sandbox", Short: "Serve both offline services on SIDESIGN_LISTEN, with no proxy", Args: noArgs,
	}
	quotas := cmd.Flags().Bool("quotas", false, "keep the real services' limits")
	cmd.RunE = p.with(config.Read, func(ctx context.Context, s app.Settings, _ []string) error { return serveSandbox(ctx, s, *quotas) })
	return cmd
}

func serveSandbox(ctx context.Context, s app.Settings, quotas bool) error {
	l, err := listen.Open("SIDESIGN_LISTEN", s.Listen)
	if err != nil {
		return err
	}
	offline := sandbox.New(sandbox.Options{Quotas: quotas})
	server := listen.PlainServer(offline, s.Log)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	kid, key := offline.ReceiptKey()
	s.Log.Info("listening", zap.String("listen", listen.Describe(l.Addr())), zap.String("serving", "the offline services"),
		zap.Bool("quotas", quotas), zap.String("receipt_key", kid+"="+hex.EncodeToString(key)))
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // Nothing that it holds outlives it.
		return nil
	}
}
