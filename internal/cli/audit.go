package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/audit"
	"sidesign/internal/text/textfile"
)

func (p *program) auditCommand() *cobra.Command {
	const files = "\nA FILE can be gzip, a directory, or - for standard input. The default is SIDESIGN_AUDIT_FILE."
	printer := audit.Printer{Out: os.Stdout}
	show := &cobra.Command{Use: "show [FILE...]", Short: "Print audit records", Long: "Print audit records." + files}
	show.Flags().StringVar(&printer.Client, "client", "", "only this client's")
	show.Flags().BoolVar(&printer.Stopped, "stopped", false, "only the tool calls that the guard stopped, or observed and would have stopped")
	show.Flags().BoolVar(&printer.JSON, "json", false, "print the records as they are")
	offerSince(show, &printer.Since)
	show.RunE = withAuditFiles(func(ctx context.Context, _ *config.Plan, inputs audit.Inputs) (skipped error) {
		printer.Skip = func(bad *audit.BadLine) {
			fmt.Fprintln(os.Stderr, "sidesign:", bad)
			skipped = exitCode(1)
		}
		if err := printer.Print(ctx, inputs); err != nil {
			return err
		}
		return skipped
	})

	verify := &cobra.Command{
		Use: "verify [FILE...]", Short: "Exit 0 if every record is intact", Long: "Check every record." + files,
	}
	keys := verify.Flags().StringArray("key", nil, "a `PUBLIC_KEY` that may have signed; it can be given again")
	var listed []string
	verify.Flags().Func("keys", "a `FILE` of such keys, as sidesign keys prints them", func(path string) error {
		more, err := readKeyList(path)
		listed = append(listed, more...)
		return err
	})
	verify.RunE = withAuditFiles(func(ctx context.Context, plan *config.Plan, inputs audit.Inputs) error {
		receiptKeys, err := receipt.ParseKeys(plan.ReceiptKeys)
		if err != nil {
			return config.SettingErrorf("SIDESIGN_RECEIPT_KEYS", "%w", err)
		}
		verifier, err := audit.NewVerifier(append(listed, *keys...), receiptKeys)
		if err != nil {
			return usagef("--key: %w", err)
		}
		for _, name := range inputs.Empty() {
			fmt.Fprintf(os.Stderr, "sidesign: %s has no record; a new file and an emptied one look the same\n", name)
		}
		return printChains(verifier.Verify(ctx, inputs), len(listed)+len(*keys) > 0)
	})

	export := &cobra.Command{
		Use: "export [FILE...]", Short: "Write audit files to standard output, as a tar archive",
		Long: "Write audit files to standard output, as a tar archive.\nA FILE can be a directory. The default is SIDESIGN_AUDIT_FILE.",
		RunE: withAuditFiles(func(_ context.Context, _ *config.Plan, inputs audit.Inputs) error { return inputs.Export(os.Stdout) }),
	}
	for _, cmd := range []*cobra.Command{show, verify, export} {
		p.declare(cmd, behaviour{signals: pipeFilter})
	}
	return group("audit", "Read the audit file", show, verify, export)
}

// offerSince gives a command the flag --since, which sets a time.
func offerSince(cmd *cobra.Command, start *time.Time) {
	cmd.Flags().Func("since", "only those of the last `DURATION`", func(value string) error {
		since, err := time.ParseDuration(value)
		if *start = time.Now().Add(-since); err != nil || since < 0 {
			return errors.New("give a duration such as 90m or 48h")
		}
		return nil
	})
}

// readKeyList returns the first word of each line.
func readKeyList(path string) (keys []string, err error) {
	data, err := os.ReadFile(path)
	for _, line := range textfile.Lines(data) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			keys = append(keys, words[0])
		}
	}
	if err == nil && len(keys) == 0 { // Or any key would do.
		err = errors.New("it lists no key")
	}
	return keys, err
}

func withAuditFiles(work func(context.Context, *config.Plan, audit.Inputs) error) action {
	return func(cmd *cobra.Command, paths []string) error {
		// Reading needs two settings, so a fault in another is no obstacle.
		plan, _ := config.Resolve(os.Environ(), config.Command{})
		if len(paths) == 0 {
			if plan.AuditFile == "" || plan.AuditFile == audit.Stdout {
				return usagef("audit needs a FILE, since SIDESIGN_AUDIT_FILE names none")
			}
			paths = []string{plan.AuditFile}
		}
		inputs, err := audit.OpenInputs(paths)
		if err != nil {
			return err
		}
		defer inputs.Close()
		return work(cmd.Context(), plan, inputs)
	}
}

// printChains prints those that are intact, and returns the faults of the others.
func printChains(chains []*audit.Report, pinned bool) error {
	if len(chains) == 0 {
		return errors.New("there is no record, so nothing is shown to be intact; a file that was emptied looks the same")
	}
	var faults []error
	for _, chain := range chains {
		if chain.Fault != nil {
			faults = append(faults, chain.Fault)
			continue
		}
		printChain(chain)
		fmt.Println()
	}
	if len(faults) < len(chains) {
		note(!pinned, "Anyone can write records like these with a key of their own. Only --key shows such a forgery.")
		note(true, "Records cut from the end show only once another has been written.")
	}
	return errors.Join(faults...)
}

func note(applies bool, format string, args ...any) {
	if applies {
		printField("Note", fmt.Sprintf(format, args...))
	}
}

func printChain(r *audit.Report) {
	printField("Chain", strings.Join(r.Files, ", "))
	printField("Records",
		fmt.Sprintf("%d, all intact, from %s to %s", r.Records, r.From.Format(time.RFC3339), r.To.Format(time.RFC3339)))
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
	note(r.Receipts[receipt.UnknownKey] > 0,
		"To check a receipt of an unknown key, give that key in SIDESIGN_RECEIPT_KEYS. A sandbox's ends with it.")
	note(r.RecordedInvalid > 0, "Receipts that were invalid when they came: %d.", r.RecordedInvalid)
	note(r.ReceiptsNotKept > 0, "Receipts kept by hash alone, because the calibration held a credential: %d.", r.ReceiptsNotKept)
	note(r.Torn > 0, "Torn lines, as a kill in the middle of a write leaves: %d.", r.Torn)
	note(r.Lost > 0, "Short records dropped while the file could not take them: %d.", r.Lost)
	note(r.Restarts > 0, "Restarts on standard output: %d. Each begins a new chain, so a cut just before one does not show.",
		r.Restarts)
	note(r.Continues,
		"The first record follows one that is not here. Name the previous file too, to tell a rotation from a cut beginning.")
}
