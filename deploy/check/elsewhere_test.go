//go:build linux

package check

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestComposeAgentSignsThroughItsSidecar(t *testing.T) {
	type service struct {
		Build       struct{ Context string }
		Command     []string
		Environment map[string]string
		User        string
		Ports       []any
		Volumes     []struct{ Target string }
		ReadOnly    bool                                  `json:"read_only"`
		NetworkMode string                                `json:"network_mode"`
		DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	}
	file := decode[struct{ Services map[string]service }](t, run(t, "docker-compose", "--file", "deploy/compose.yaml", "config", "--format", "json"))
	sidecar, agent := file.Services["sidesign"], file.Services["agent"]
	checkout, _ := os.Getwd()
	testkit.Equal(t, "build context", sidecar.Build.Context, checkout)
	testkit.Equal(t, "published ports", len(sidecar.Ports), 0)
	testkit.Equal(t, "read_only", sidecar.ReadOnly, true)
	testkit.Equal(t, "network_mode", agent.NetworkMode, "service:sidesign")
	testkit.Equal(t, "condition", agent.DependsOn["sidesign"].Condition, "service_healthy")
	testkit.Equal(t, "the agent's volumes", len(agent.Volumes), 0)
	testkit.Equal(t, "where a hook calls", agent.Environment["SIDESIGN_SIDECAR_URL"], sidecarURL)

	configure := func(l launch, s service) launch {
		l.ReadOnlyRoot = s.ReadOnly
		maps.Copy(l.Env, s.Environment)
		for _, volume := range s.Volumes {
			l.addVolume(t, volume.Target)
		}
		return l
	}
	img := builtImage(t)
	l := configure(img.launch(t), sidecar).against(t, testkit.NewServices(t, sandbox.Options{}))
	p := l.start(t)
	p.WaitForLog("listening")
	img.healthcheck(t, l).finish(t)

	l = configure(hostRoot(t), agent)
	l.setUser(t, agent.User)
	for _, arg := range agent.Command {
		l.Args = append(l.Args, strings.ReplaceAll(arg, "$$", "$"))
	}
	testkit.Contains(t, l.finish(t), p.Status().Achromat.PublicKey)
}

func TestSystemdUnitIsValidAndHardenedAndSigns(t *testing.T) {
	const installed = "/usr/local/bin/sidesign"
	img, unit := builtImage(t), testkit.ReadFile(t, "deploy/sidesign.service")
	// verify wants the program to exist, and only warns of a misspelt directive.
	path := filepath.Join(t.TempDir(), "sidesign.service")
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(unit, installed, filepath.Join(img.root, "sidesign"))), 0o644))
	testkit.Lacks(t, run(t, "sh", "-c", `systemd-analyze verify "$0" 2>&1`, path), "sidesign.service")
	report := strings.TrimSpace(run(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", path))
	t.Log(report[strings.LastIndex(report, "\n")+1:])

	// No systemd runs here. This has the unit's command and settings, and nothing writable but its StateDirectory.
	directive := func(name string) (values []string) {
		for _, match := range regexp.MustCompile(`(?m)^`+name+`=(.*)`).FindAllStringSubmatch(unit, -1) {
			values = append(values, strings.Fields(match[1])...)
		}
		return values
	}
	l := img.launch(t).exec(directive("ExecStart")...)
	testkit.Equal(t, "program", l.Args[0], installed)
	l.Args[0], l.ReadOnlyRoot, l.Env = "/sidesign", true, testkit.Env{}
	for _, entry := range directive("Environment") {
		name, value, _ := strings.Cut(entry, "=")
		l.Env[name] = value
	}
	l.addVolume(t, "/var/lib/"+strings.Join(directive("StateDirectory"), ""))
	p := l.against(t, testkit.NewServices(t, sandbox.Options{})).start(t)
	p.WaitForLog("listening")
	testkit.Do(t, http.MethodGet, p.URL+pathMe, "").OK()
}

func TestGoReleaserBuildsAStampedBinary(t *testing.T) {
	// GoReleaser writes into its checkout, and wants a tag and a remote. The remote is never called.
	dir := t.TempDir()
	run(t, "cp", "--recursive", ".", dir)
	t.Chdir(dir)
	must(t, os.RemoveAll(".git"))
	for _, command := range []string{
		"init --quiet", "remote add origin https://git.invalid/check/sidesign.git", "add .goreleaser.yaml", "commit --quiet -m check", "tag v1.2.3",
	} {
		run(t, append([]string{"git", "-c", "user.name=check", "-c", "user.email=check@git.invalid"}, strings.Fields(command)...)...)
	}
	run(t, "goreleaser", "check")
	binary := filepath.Join(dir, "released")
	run(t, "goreleaser", "build", "--clean", "--single-target", "--skip", "validate", "--output", binary)
	testkit.Equal(t, "version", run(t, binary, "version"), "sidesign 1.2.3\n")
}
