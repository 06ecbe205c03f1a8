//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

func TestReplicasFilesVerifyAsChainsAndShowMergedByTime(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	dir := filepath.Dir(a.path)
	first, second := a.start(), testkit.Start(t, a.env.With("SIDESIGN_AUDIT_FILE", dir+"/other.jsonl"))
	for i := range 6 {
		post(t, []*testkit.Process{first, second}[i%2], auditedRoute, strings.Replace(testkit.AllowedCall, "send_wire", fmt.Sprint("tool", i), 1)).OK()
		if i == 2 { // As logrotate does with compress.
			must(t, os.Rename(a.path, a.path+".1"))
			run(t, "gzip", a.path+".1")
		}
	}
	for _, paths := range [][]string{{dir}, {dir + "/other.jsonl", a.path, a.path + ".1.gz"}} {
		report := a.verify(paths...)
		testkit.Equal(t, "intact chains", strings.Count(report, " 6, all intact"), 2)
		testkit.Contains(t, report, a.path+".1.gz, "+a.path+"\n")
		shown := succeed(t, nil, append([]string{"audit", "show"}, paths...)...).Stdout()
		testkit.Equal(t, "order", strings.Join(slices.Compact(regexp.MustCompile(`tool\d`).FindAllString(shown, -1)), " "),
			"tool0 tool1 tool2 tool3 tool4 tool5")
	}

	run(t, "gunzip", a.path+".1.gz")
	run(t, "sed", "-i", "$d", a.path+".1")
	cut := testkit.Run(t, nil, "audit", "verify", dir)
	testkit.Equal(t, "exit code after a cut", cut.Wait(), 1)
	testkit.Contains(t, cut.Logs(), a.path+": line 1", "records were cut")

	testkit.WriteFile(t, a.path, "")
	empty := testkit.Run(t, nil, "audit", "verify", a.path)
	testkit.Equal(t, "exit code for an empty file", empty.Wait(), 1)
	testkit.Equal(t, "its report", empty.Stdout(), "")
}

func TestAClientThatLoopsOnRefusalsIsCounted(t *testing.T) {
	t.Parallel()
	a := newAudited(t, "SIDESIGN_CLIENTS_FILE", filepath.Join(t.TempDir(), "clients"))
	token := strings.TrimSpace(succeed(t, a.env, "client", "add", "search", "allow=recall").Stdout())
	p := a.start()
	for range 200 {
		testkit.Do(t, http.MethodPost, p.URL+auditedRoute, testkit.AllowedCall, "Sidesign-Token", token).Want(403, "SIDESIGN_FORBIDDEN")
	}
	testkit.Equal(t, "exit code", p.Stop(), 0)
	records := a.records()
	testkit.Equal(t, "records, and the last one's count", [2]int{len(records), records[len(records)-1].Repeats}, [2]int{11, 190})
	testkit.Contains(t, succeed(t, a.env, "audit", "show").Stdout(), "the client search may not use calibrate", "190 more refusals with 403")
}

func TestAStopOnAFullDiskLogsTheVerdictAndExits1(t *testing.T) {
	privileged(t, func() {
		d := newDisk(t)
		a := newAudited(t, "SIDESIGN_AUDIT_FILE", filepath.Join(filepath.Dir(d.ballast), "audit.jsonl"))
		p := a.start()
		arrived, release := a.hold()
		agent := beginCalibration(t, p)
		<-arrived
		d.fill(0)
		release()
		agent.Reply().Want(http.StatusBadGateway, "SIDESIGN_UPSTREAM_INTERRUPTED")
		testkit.Equal(t, "exit code", p.Stop(), 1)
		testkit.Equal(t, "the logged verdict", p.WaitForLog("this verdict is not in the audit file").Verdict, "BLOCK")
	})
}
