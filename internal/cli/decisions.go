package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/guard"
	"sidesign/internal/guard/journal"
	"sidesign/internal/text/rawjson"
)

type decisionsFlags struct {
	stopped, asJSON bool
	since           time.Time
}

func (p *program) decisionsCommand() *cobra.Command {
	var f decisionsFlags
	cmd := &cobra.Command{
		Use: "decisions", Short: "Print what hooks and wrappers have decided", Args: noArgs, RunE: p.with(config.Read, f.print),
	}
	cmd.Flags().BoolVar(&f.stopped, "stopped", false, "only the calls that were stopped, or left to you")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one line of JSON for each")
	cmd.Flags().BoolVar(&p.sandboxed, "sandbox", false, "print those that were made with --sandbox")
	offerSince(cmd, &f.since)
	return p.declare(cmd, behaviour{signals: pipeFilter})
}

func (f *decisionsFlags) print(_ context.Context, s app.Settings, _ []string) error {
	if s.JournalDir() == "" {
		return config.SettingErrorf("SIDESIGN_STATE_DIR", "this user has no directory for a journal; name one")
	}
	all, err := journal.In(s.JournalDir()).Entries()
	if err != nil {
		return fmt.Errorf("cannot read the journal: %w", err)
	}
	shown := slices.DeleteFunc(slices.Clone(all), func(e journal.Entry) bool {
		return e.Time.Before(f.since) || f.stopped && !e.WasStopped()
	})
	var lines []string
	for _, e := range shown {
		if f.asJSON {
			line, _ := e.Line() // It has just been read.
			lines = append(lines, strings.TrimSpace(string(line)))
		} else {
			lines = append(lines, describeEntry(e)...)
		}
	}
	if !f.asJSON {
		lines = append(lines, fmt.Sprintf("Decisions: %d of %d in %s", len(shown), len(all), s.JournalDir()),
			describeQuota(all, s.CalibrateLimit, time.Now()))
	}
	var out bytes.Buffer
	for _, line := range lines {
		out.Write(append(rawjson.EscapeUnprintable([]byte(line)), '\n'))
	}
	_, err = out.WriteTo(os.Stdout)
	return err
}

func describeEntry(e journal.Entry) []string {
	headline := fmt.Sprintf("%s  %s  %s", e.Time.Local().Format(time.DateTime), fateOf(e), e.Tool)
	lines := []string{headline}
	for _, detail := range [][2]string{
		{"call", cmp.Or(string(e.Call), "not kept, since it could not be masked here")},
		{"why", e.Why}, {"rule", e.Rule}, {"host", e.Host}, {"directory", e.Directory},
	} {
		if detail[1] != "" {
			lines = append(lines, fmt.Sprintf("    %-10s %s", detail[0], detail[1]))
		}
	}
	return append(lines, "")
}

// fateOf says what became of a call.
func fateOf(e journal.Entry) string {
	code := e.Code
	if e.Repeated {
		code += ", repeated"
	}
	switch answer := guard.Answer(e.Decision); {
	case answer == guard.Allow:
		return "allowed"
	case e.Asked:
		return "asked you (" + code + ")"
	case e.Enforced:
		return "stopped (" + code + ")"
	case answer == guard.Unavailable:
		return "ran unchecked (" + code + ")"
	}
	return "ran, would have been stopped (" + code + ")"
}

// describeQuota counts the verdicts of the clock's hour, which is how Achromat counts.
func describeQuota(all []journal.Entry, limit int, now time.Time) string {
	hour, used := now.Truncate(time.Hour), 0
	for _, e := range all {
		if e.Sent && e.ReceiptID != "" && !e.Time.Before(hour) {
			used++
		}
	}
	return fmt.Sprintf("These checks have used %d of this hour's %d calibrations. The next hour starts at %s.",
		used, limit, hour.Add(time.Hour).Local().Format("15:04"))
}
