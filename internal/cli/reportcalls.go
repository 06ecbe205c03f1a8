package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidesign/internal/observe/admin"
	"sidesign/internal/observe/traffic"
)

// printedCalls keeps the findings from scrolling out of a terminal, unless the user has chosen which calls to see.
const printedCalls = 10

// A callChoice is which calls `sidesign status` lists.
type callChoice struct {
	stopped      bool
	client, tool string
}

func (c callChoice) leavesOut(call traffic.Call) bool {
	has := func(name, part string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(part)) }
	return !has(call.Client, c.client) || !has(call.Tool, c.tool)
}

func printCalls(w io.Writer, status admin.Status, choice callChoice) {
	heading := func(text string) { _, _ = fmt.Fprintln(w, "\n"+text) }
	calls, since := status.Calls, localTime(status.StoppedCallsSince)
	if choice.stopped {
		calls = status.StoppedCalls
	}
	calls = slices.DeleteFunc(calls, choice.leavesOut)
	none := "no call"
	if choice.client != "" || choice.tool != "" {
		none = "no such call"
	}
	switch {
	case status.CallsHidden:
		heading("the latest calls are shown only over loopback or a Unix socket")
	case choice.stopped && len(calls) == 0:
		heading(none + " has been stopped since " + since)
	case choice.stopped:
		heading("stopped calls since " + since + ", newest first")
	case choice != callChoice{} && len(calls) == 0:
		heading(none + " is among the latest")
	case choice != callChoice{}:
		heading("latest calls, newest first")
	case len(calls) > 0:
		heading("latest calls, newest first (--json has up to 50)")
		calls = calls[:min(len(calls), printedCalls)]
	}
	for _, call := range calls {
		printCall(w, call)
	}
	if stopped := status.StoppedCalls; choice == (callChoice{}) && len(stopped) > 0 && len(calls) > 0 &&
		stopped[len(stopped)-1].Number < calls[len(calls)-1].Number {
		heading("some earlier calls were stopped; `sidesign status --stopped` lists them")
	}
}

func printCall(w io.Writer, call traffic.Call) {
	words := slices.DeleteFunc([]string{call.Client, call.Title, call.Domain, call.Tool}, func(s string) bool { return s == "" })
	if call.Receipt != "" {
		call.Outcome += ", receipt " + call.Receipt
	}
	if call.Repeats > 0 {
		call.Outcome += fmt.Sprintf(" (%d times)", call.Repeats+1)
	}
	mark := "  "
	if call.Stopped {
		mark = "! "
	}
	row(w, mark+call.Time.Local().Format(time.TimeOnly), "%s: %s", strings.Join(words, " "), call.Outcome)
	if !call.Stopped && call.Cause == "" {
		return
	}
	optionalRow(w, "    cause", call.Cause)
	if call.Directive != "" {
		optionalRow(w, "    directive", strconv.Quote(call.Directive))
	}
	optionalRow(w, "    rule", call.Rule)
	optionalRow(w, "    receipt", call.ReceiptID)
}
