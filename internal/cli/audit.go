package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"sidesign/config"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/audit"
)

func (c *command) audit(ctx context.Context) error {
	var action string
	if len(c.args) > 0 {
		action, c.args = c.args[0], c.args[1:]
	}
	// Reading needs only two settings, so a fault in another is no obstacle.
	settings, _, _ := config.Load(os.Environ())
	switch action {
	case "show":
		return c.auditShow(ctx, settings)
	case "verify":
		return c.auditVerify(ctx, settings)
	case "-h", "--help":
		return flag.ErrHelp
	default:
		return usagef("audit needs show or verify")
	}
}

func (c *command) auditShow(ctx context.Context, settings config.Config) error {
	var skipped error
	printer := audit.Printer{Out: os.Stdout, Skip: func(bad *audit.BadLine) {
		fmt.Fprintln(os.Stderr, "sidesign:", bad)
		skipped = exitCode(1)
	}}
	c.flags.StringVar(&printer.Client, "client", "", "")
	c.flags.BoolVar(&printer.JSON, "json", false, "")
	c.flags.Func("since", "", func(value string) error {
		since, err := time.ParseDuration(value)
		if printer.Since = time.Now().Add(-since); err != nil || since < 0 {
			return errors.New("give a duration such as 90m or 48h")
		}
		return nil
	})
	paths, err := c.auditFiles(settings)
	if err != nil {
		return err
	}
	if err := readEach(ctx, paths, printer.Print); err != nil {
		return err
	}
	return skipped
}

func (c *command) auditVerify(ctx context.Context, settings config.Config) error {
	var keys []string
	c.flags.Func("key", "", func(key string) error {
		keys = append(keys, key)
		return nil
	})
	paths, err := c.auditFiles(settings)
	if err != nil {
		return err
	}
	receiptKeys, err := receipt.ParseKeys(settings.ReceiptKeys)
	if err != nil {
		return usageError{err}
	}
	verifier, err := audit.NewVerifier(keys, receiptKeys)
	if err != nil {
		return usagef("--key: %w", err)
	}
	if err := readEach(ctx, paths, verifier.Verify); err != nil {
		return err
	}
	printAuditReport(&verifier.Report, len(keys) > 0)
	return nil
}

// auditFiles reads the flags, wherever they stand, and returns the files to read.
func (c *command) auditFiles(settings config.Config) (paths []string, err error) {
	var literal []string
	if i := slices.Index(c.args, "--"); i >= 0 {
		c.args, literal = c.args[:i], c.args[i+1:]
	}
	for len(c.args) > 0 {
		if err := c.parse(-1); err != nil {
			return nil, err
		}
		if c.args = c.flags.Args(); len(c.args) > 0 {
			paths, c.args = append(paths, c.args[0]), c.args[1:]
		}
	}
	switch paths = append(paths, literal...); {
	case len(paths) > 0:
		return paths, nil
	case settings.AuditFile == "" || settings.AuditFile == audit.Stdout:
		return nil, usagef("audit needs a FILE, since SIDESIGN_AUDIT_FILE names none")
	}
	return []string{settings.AuditFile}, nil
}

func readEach(ctx context.Context, paths []string, read func(context.Context, string, io.Reader) error) (err error) {
	for _, path := range paths {
		in := os.Stdin
		if path != audit.Stdout {
			if in, err = os.Open(path); err != nil {
				return err
			}
		}
		err = read(ctx, in.Name(), in)
		if _ = in.Close(); err != nil {
			return err
		}
	}
	return nil
}

func printAuditReport(r *audit.Report, pinned bool) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			printField("Note", fmt.Sprintf(format, args...))
		}
	}
	if r.Records == 0 {
		printField("Records", "0; a file that was emptied looks the same")
	} else {
		printField("Records", fmt.Sprintf("%d, all intact, from %s to %s", r.Records, r.From.Format(time.RFC3339), r.To.Format(time.RFC3339)))
	}
	for _, use := range r.Keys {
		printField("Signed by", fmt.Sprintf("%s (%d)", use.Key, use.Records))
	}
	var counts []string
	for _, result := range []receipt.Result{receipt.Verified, receipt.Invalid, receipt.UnknownKey, receipt.Absent} {
		counts = append(counts, fmt.Sprintf("%d %s", r.Receipts[result], result))
	}
	printField("Receipts", strings.Join(counts, ", "))

	note(r.Sandbox > 0, "Records of a sandbox, whose verdicts are made up: %d.", r.Sandbox)
	note(r.ByOtherKeys > 0, "Records signed by further keys: %d.", r.ByOtherKeys)
	note(r.Receipts[receipt.UnknownKey] > 0, "To check a receipt of an unknown key, give that key in SIDESIGN_RECEIPT_KEYS. A sandbox's ends with it.")
	note(r.RecordedInvalid > 0, "Receipts that were invalid when they came: %d.", r.RecordedInvalid)
	note(r.ReceiptsNotKept > 0, "Receipts kept by hash alone, because the calibration held a credential: %d.", r.ReceiptsNotKept)
	note(r.Torn > 0, "Torn lines, as a kill in the middle of a write leaves: %d.", r.Torn)
	note(r.Lost > 0, "Short records dropped while the file could not take them: %d.", r.Lost)
	note(r.Restarts > 0, "Restarts on standard output: %d. Each begins a new chain, so a cut just before one does not show.", r.Restarts)
	note(r.Continues, "The first record follows one that is not here. Name the previous file first, to tell a rotation from a cut beginning.")
	note(!pinned, "Anyone can write records like these with a key of their own. Only --key shows such a forgery.")
	note(true, "Records cut from the end leave no trace.")
}
