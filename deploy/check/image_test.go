//go:build linux

package check

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	stampedVersion = "0.0.0-check"
	stateDir       = "/var/lib/sidesign"
)

// An image is what the Dockerfile builds.
type image struct {
	container, root string
	Config          struct {
		User                 string
		Env, Entrypoint, Cmd []string
		Volumes              map[string]struct{}
		Healthcheck          struct{ Test []string }
	}
}

var (
	builderImage fixture[string]
	nativeImage  fixture[image]
)

func buildah(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(run(t, append([]string{
		"buildah", "--storage-driver", "vfs", "--root", scratch("images"), "--runroot", scratch("images-run"),
	}, args...)...))
}

// makeBuilder stands in for the golang image, which cannot be pulled. It has sh
// and mkdir; this machine's Go, modules and build cache are mounted at build time.
func makeBuilder(t *testing.T) string {
	container := buildah(t, "from", "scratch")
	files := append([]string{"/bin/sh", "/bin/mkdir"}, regexp.MustCompile(`(?m)\s(/\S+) \(0x`).FindAllString(run(t, "ldd", "/bin/sh", "/bin/mkdir"), -1)...)
	root := buildah(t, "mount", container)
	for _, file := range files {
		run(t, "cp", "--parents", "--dereference", strings.Fields(file)[0], root)
	}
	must(t, os.Mkdir(filepath.Join(root, "tmp"), 0o777))
	buildah(t, "config", "--env", "PATH=/goroot/bin:/bin", "--env", "GOPATH=/go", "--env", "GOMODCACHE=/gomodcache",
		"--env", "GOCACHE=/gocache", "--env", "GOPROXY=off", container)
	buildah(t, "commit", "--quiet", container, "localhost/builder")
	return "localhost/builder"
}

func build(t *testing.T, name string, flags ...string) image {
	args := []string{
		"build", "--isolation", "chroot", "--format", "docker", "--pull-never", "--tag", name,
		"--build-arg", "BUILDER_IMAGE=" + builderImage.get(t, makeBuilder), "--build-arg", "VERSION=" + stampedVersion,
	}
	for variable, target := range map[string]string{"GOROOT": "/goroot:ro", "GOMODCACHE": "/gomodcache:ro", "GOCACHE": "/gocache"} {
		args = append(args, "--volume", strings.TrimSpace(run(t, "go", "env", variable))+":"+target)
	}
	buildah(t, slices.Concat(args, flags, []string{"."})...)

	img := decode[struct{ Docker image }](t, buildah(t, "inspect", "--type", "image", name)).Docker
	img.container = buildah(t, "from", "--pull-never", name)
	img.root = buildah(t, "mount", img.container)
	return img
}

func builtImage(t *testing.T) image {
	t.Helper()
	return nativeImage.get(t, func(t *testing.T) image { return build(t, "localhost/sidesign") })
}

// launch returns a container with the image's defaults, on a copy of its files.
func (img image) launch(t *testing.T) launch {
	t.Helper()
	l := launch{Root: filepath.Join(t.TempDir(), "root"), Args: slices.Concat(img.Config.Entrypoint, img.Config.Cmd), Env: testkit.Env{}}
	run(t, "cp", "--archive", img.root, l.Root)
	l.setUser(t, img.Config.User)
	for _, entry := range img.Config.Env {
		name, value, _ := strings.Cut(entry, "=")
		l.Env[name] = value
	}
	return l
}

func (l *launch) setUser(t *testing.T, user string) {
	t.Helper()
	if _, err := fmt.Sscanf(user, "%d:%d", &l.UID, &l.GID); err != nil || l.UID == 0 {
		t.Fatalf("the user %q is not UID:GID, or is root", user)
	}
}

// addVolume mounts what Docker gives for a new volume: a copy of the image's directory.
func (l *launch) addVolume(t *testing.T, target string) {
	t.Helper()
	volume := filepath.Join(t.TempDir(), "volume")
	run(t, "cp", "--archive", filepath.Join(l.Root, target), volume)
	l.Binds = append(l.Binds, bind{Source: volume, Target: target})
}

func (img image) healthcheck(t *testing.T, l launch) launch {
	t.Helper()
	test := img.Config.Healthcheck.Test
	if len(test) < 2 || test[0] != "CMD" {
		t.Fatalf("the HEALTHCHECK is %q, want one that needs no shell", test)
	}
	return l.exec(test[1:]...)
}

func TestImageRunsTheDemo(t *testing.T) {
	img := builtImage(t)
	inImage := func(command string) string {
		return buildah(t, "run", "--isolation", "chroot", img.container, "--", "/sidesign", command)
	}
	// buildah leaves its mount points behind, so it gets a container of its own.
	img.container = buildah(t, "from", "--pull-never", "localhost/sidesign")
	testkit.Contains(t, inImage("demo"), "register", "BLOCK", "ALLOW")
	testkit.Equal(t, "version", inImage("version"), "sidesign "+stampedVersion)
}

func TestImageHoldsOneFileAndAVolume(t *testing.T) {
	img := builtImage(t)
	var files []string
	must(t, fs.WalkDir(os.DirFS(img.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	testkit.Equal(t, "files", strings.Join(files, " "), "sidesign")
	if _, ok := img.Config.Volumes[stateDir]; !ok {
		t.Errorf("volumes: got %v, want %s", img.Config.Volumes, stateDir)
	}
	info, err := os.Stat(filepath.Join(img.root, "sidesign"))
	must(t, err)
	t.Logf("the image's one file has %.1f MB", float64(info.Size())/1e6)
}

func TestImageCrossBuilds(t *testing.T) {
	// Unlike Docker, buildah 1.28 does not set BUILDPLATFORM by itself.
	img := build(t, "localhost/sidesign-arm64", "--platform", "linux/arm64", "--build-arg", "BUILDPLATFORM=linux/"+runtime.GOARCH)
	binary, err := elf.Open(filepath.Join(img.root, "sidesign"))
	must(t, err)
	defer binary.Close()
	testkit.Equal(t, "machine", binary.Machine, elf.EM_AARCH64)
}

func TestNoKeyInTheCheckoutReachesTheBuilder(t *testing.T) {
	context, container := t.TempDir(), buildah(t, "from", "scratch")
	testkit.WriteFile(t, filepath.Join(context, ".dockerignore"), testkit.ReadFile(t, ".dockerignore"))
	for _, name := range []string{"main.go", "clients", ".env", "keys/aigent_key", "config/achromat_agent_key.pem", "internal/aigent_key"} {
		testkit.WriteFile(t, filepath.Join(context, name), "content")
	}
	buildah(t, "copy", "--contextdir", context, container, context, "/")
	testkit.Equal(t, "the context", run(t, "find", buildah(t, "mount", container), "-type", "f", "-printf", "%P "), "main.go ")
}

func TestDocumentedDockerRunSignsAndKeepsItsKey(t *testing.T) {
	img, services := builtImage(t), testkit.NewServices(t, sandbox.Options{})
	line := regexp.MustCompile(`(?m)^docker run -d(.*\\\n)*.*`).FindString(testkit.ReadFile(t, "docs/install.md"))
	testkit.Contains(t, line, "-p 127.0.0.1:8642:8642 ", "--read-only")
	l := img.launch(t)
	l.ReadOnlyRoot = true
	for _, flag := range regexp.MustCompile(` -([ev]) (\w+)[=:](\S+)`).FindAllStringSubmatch(line, -1) {
		if flag[1] == "e" {
			l.Env[flag[2]] = flag[3]
		} else {
			l.addVolume(t, flag[3])
		}
	}
	l = l.against(t, services)

	for range 2 {
		testkit.Equal(t, "the health check with no proxy", img.healthcheck(t, l).start(t).Wait(), 1)
		p := l.start(t)
		p.WaitForLog("listening")
		// A published port arrives at the container's own address, under the name that the agent used.
		testkit.Do(t, http.MethodGet, "http://"+podIP+":8642"+pathMe, "", "Host", "127.0.0.1:8642").OK()
		img.healthcheck(t, l).finish(t)
		testkit.Equal(t, "exit code", p.Stop(), 0)
	}
	testkit.Equal(t, "registrations", services.Registrations(), 1)

	services.Close()
	l.start(t).WaitForLog("cannot check the Achromat identity")
	img.healthcheck(t, l).finish(t) // An outage must not get the container restarted.
}
