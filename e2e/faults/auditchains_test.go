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

func TestAnExportVerifiesWithEveryKeyThatTheIdentityHasHad(t *testing.T) {
	t.Parallel()
	a, elsewhere := newAudited(t), t.TempDir()
	stateDir := a.env["SIDESIGN_STATE_DIR"]
	for _, retireTo := range []string{elsewhere, filepath.Join(stateDir, "retired"), ""} {
		p := a.start()
		post(t, p, auditedRoute, testkit.AllowedCall).OK()
		if retireTo == "" {
			break // This one runs during the export.
		}
		p.Stop()
		succeed(t, a.env, "rotate", "achromat")
		run(t, "sh", "-ec", `mkdir -p "$1"; mv "$0"/*.retired-* "$1"`, stateDir, retireTo)
	}
	archive, out, list := filepath.Join(elsewhere, "a.tar"), t.TempDir(), filepath.Join(elsewhere, "keys")
	testkit.WriteFile(t, archive, succeed(t, a.env, "audit", "export", filepath.Dir(a.path)).Stdout())
	run(t, "tar", "-xf", archive, "-C", out)
	testkit.Equal(t, "the copy", testkit.ReadFile(t, filepath.Join(out, a.path)), testkit.ReadFile(t, a.path))

	verify := func(keys string) int {
		testkit.WriteFile(t, list, keys)
		return testkit.Run(t, a.env, "audit", "verify", "--keys", list, out).Wait()
	}
	all := succeed(t, a.env, "keys", elsewhere).Stdout()
	testkit.Equal(t, "retired keys", strings.Count(all, " retired 20"), 2)
	testkit.Equal(t, "with all keys", verify("\uFEFF\r\n"+strings.ReplaceAll(all, "\n", "\r\n")), 0)
	succeed(t, a.env, "audit", "verify", "--keys", list, "--key", strings.Fields(all)[0], out)
	testkit.Equal(t, "with one missing", verify(succeed(t, a.env, "keys").Stdout()), 1)
	testkit.Equal(t, "with none", verify("\n"), 2)

	withKeys := testkit.Run(t, a.env, "audit", "export", a.path, stateDir)
	testkit.Equal(t, "an export of the state directory", [2]any{withKeys.Wait(), withKeys.Stdout()}, [2]any{1, ""})
	testkit.Contains(t, withKeys.Logs(), "is no audit file")

	piped := testkit.Run(t, a.env, "audit", "export", a.path, "-")
	testkit.Equal(t, "an export of standard input", [2]any{piped.Wait(), piped.Stdout()}, [2]any{1, ""})
	testkit.Contains(t, piped.Logs(), "standard input cannot be exported")
}
