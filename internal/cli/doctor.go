package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/observe/doctor"
)

func (p *program) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the settings, the keys and connectivity to each service", Args: noArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return p.doctor(cmd.Context(), *asJSON) }
	return cmd
}

func (p *program) doctor(ctx context.Context, asJSON bool) error {
	var findings []doctor.Observation
	var journalDir string
	if s, err := p.load(config.Serve); err == nil {
		findings, journalDir = doctor.Diagnose(ctx, s.Plan, s.Version, s.Log), s.JournalDir()
	} else { // With bad settings there is no telling which hosts and files are meant.
		r := doctor.Report{Subject: "This machine"}
		r.Expect("settings", err, "")
		findings = r.Findings
	}
	findings = append(findings, doctor.Hooks(loadRules, journalDir)...)

	passed := doctor.Passed(findings)
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(struct {
			OK     bool                 `json:"ok"`
			Checks []doctor.Observation `json:"checks"`
		}{passed, findings}); err != nil {
			return err
		}
	} else {
		printFindings(findings)
	}
	if !passed {
		return exitCode(1)
	}
	return nil
}

func printFindings(findings []doctor.Observation) {
	marks := map[doctor.Result]string{doctor.OK: "ok", doctor.Warn: "WARN", doctor.Fail: "FAIL"}
	for i, f := range findings {
		if i == 0 || f.Subject != findings[i-1].Subject {
			fmt.Println(f.Subject)
		}
		row(os.Stdout, fmt.Sprintf("  %-4s  %-13s", marks[f.Result], f.Check), "%s", f.Detail)
	}
}
