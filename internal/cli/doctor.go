package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"sidesign/internal/app"
	"sidesign/internal/doctor"
)

func (c *command) doctor(ctx context.Context) error {
	asJSON := c.flags.Bool("json", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	var findings []doctor.Finding
	if s, err := c.load(func(s *app.Settings) error { return errors.Join(s.CheckExposure(), s.CheckFiles()) }); err == nil {
		findings = app.Diagnose(ctx, s)
	} else { // With bad settings there is no telling which hosts and files are meant.
		r := doctor.Report{Subject: "This machine"}
		r.Expect("settings", err, "")
		findings = r.Findings
	}

	passed := doctor.Passed(findings)
	if *asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(struct {
			OK     bool             `json:"ok"`
			Checks []doctor.Finding `json:"checks"`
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

func printFindings(findings []doctor.Finding) {
	marks := map[doctor.Result]string{doctor.OK: "ok", doctor.Warn: "WARN", doctor.Fail: "FAIL"}
	for i, f := range findings {
		if i == 0 || f.Subject != findings[i-1].Subject {
			fmt.Println(f.Subject)
		}
		row(os.Stdout, fmt.Sprintf("  %-4s  %-13s", marks[f.Result], f.Check), "%s", f.Detail)
	}
}
