package shell

// A wrapper is a program that starts the command which follows its own options and operands.
type wrapper struct {
	grammar
	operands   int    // how many come before the command, such as the host of ssh
	verbs      string // its subcommands that are wrappers, if it is none itself
	script     string // options whose value is a script
	directory  string // options whose value is the directory of the command
	idle       string // options with which it starts nothing
	joins      bool   // it joins the words and has a shell read them
	opensShell bool   // without a command it starts a shell
}

// wrapperNamed knows a program by its name, and a subcommand as "docker exec".
func wrapperNamed(name string) (wrapper, bool) {
	for _, family := range []func(string) (wrapper, bool){userWrapper, processWrapper, packageWrapper, remoteWrapper} {
		if w, ok := family(name); ok {
			return w, true
		}
	}
	return wrapper{}, false
}

// userWrapper knows what runs a command as another user or in another environment.
func userWrapper(name string) (w wrapper, ok bool) {
	switch name {
	case "sudo", "doas", "pkexec", "run0":
		w.flags, w.valued = "-A -b -E -H -i -k -n -P -S -s", "-u --user -g --group -p -C -D --chdir -R -T -U -r -t"
		w.directory, w.idle, w.opensShell = "-D --chdir", "-l -v -V -K --version --help", true
	case "su", "runuser":
		w.flags, w.valued = "-l --login -m -p", "-u -s --shell -g -G"
		w.script, w.opensShell = "-c --command", true
	case "env":
		w.flags, w.valued = "-i -0 -v --ignore-environment", "-u --unset -C --chdir"
		w.script, w.directory = "-S --split-string", "-C --chdir"
	case "chroot", "gosu", "su-exec":
		w.operands, w.opensShell = 1, true
	case "nsenter", "unshare", "fakeroot", "firejail", "systemd-run":
		w.opensShell = true
	case "direnv", "mise", "asdf", "pyenv", "rbenv", "aws-vault", "doppler", "op", "infisical", "dotenvx":
		w.verbs = "exec run x"
	case "direnv exec", "aws-vault exec":
		w.operands = 1
	case "mise exec", "mise x", "asdf exec", "pyenv exec", "rbenv exec", "doppler run", "op run", "infisical run", "dotenvx run":
		w.script = "-c --command"
	case "cross-env", "dotenv", "busybox", "proxychains", "proxychains4", "torsocks", "xvfb-run", "wsl":
	case "nix-shell":
		w.script = "--run --command"
	default:
		return w, false
	}
	return w, true
}

// processWrapper knows what times, repeats, limits or detaches a command.
func processWrapper(name string) (w wrapper, ok bool) {
	switch name {
	case "command":
		w.flags, w.idle = "-p", "-v -V"
	case "exec":
		w.flags, w.valued = "-c -l", "-a"
	case "builtin", "nohup", "setsid", "chronic", "unbuffer", "caffeinate", "noglob", "prlimit", "valgrind", "entr":
	case "time":
		w.flags, w.valued = "-p -v -a -l", "-f --format -o --output"
	case "timeout", "gtimeout":
		w.flags, w.valued, w.operands = "-v --foreground --preserve-status", "-s --signal -k --kill-after", 1
	case "nice", "ionice":
		w.valued = "-n --adjustment -c"
	case "stdbuf":
		w.valued = "-i -o -e"
	case "taskset", "chrt":
		w.operands = 1
	case "flock":
		w.flags, w.valued, w.operands, w.script = "-n -s -x -u -o", "-w --timeout -E", 1, "-c --command"
	case "strace", "ltrace":
		w.flags, w.valued = "-f", "-e -o -p -s"
	case "sshpass":
		w.flags, w.valued = "-e", "-p -f -d -P"
	case "script":
		w.operands, w.script = 1, "-c --command"
	case "watch":
		w.flags, w.valued, w.joins = "-d -t -b -e -g -c -x -p", "-n --interval", true
	case "xargs":
		w.flags, w.valued = "-0 -r -t -p -x -o -i --null --no-run-if-empty", "-I -J -n -P -L -s -d -E -a --max-args --max-procs"
	case "parallel":
		w.flags, w.valued, w.joins, w.opensShell = "-0 -k", "-j --jobs -n -N", true, true
	case "tmux":
		w.valued, w.verbs = "-L -S -f", "new new-session new-window split-window"
	case "tmux new", "tmux new-session", "tmux new-window", "tmux split-window":
		w.flags, w.valued, w.joins = "-d -A -h -v", "-s -n -c -t -x -y -e", true
	default:
		return w, false
	}
	return w, true
}

// packageWrapper knows what runs a program from a package or a project.
func packageWrapper(name string) (w wrapper, ok bool) {
	switch name {
	case "npm", "bun", "uv", "uv tool", "poetry", "pipenv", "pipx", "pdm", "hatch", "conda", "mamba", "micromamba", "bundle":
		w.verbs = "exec x run tool"
	case "pnpm", "yarn":
		w.verbs = "exec dlx"
	case "npx", "pnpx", "bunx", "npm exec", "npm x", "bun x", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "corepack":
		w.flags, w.valued, w.script = "-y --yes --no --no-install -q --quiet --bun", "-p --package -w --workspace", "-c --call"
	case "uvx", "uv run", "uv tool run", "pipx run":
		w.flags, w.valued = "-q -m --frozen --locked --no-sync", "--with --from --spec -p --python --project --extra --group"
	case "conda run", "mamba run", "micromamba run":
		w.valued = "-n --name -p --prefix"
	case "poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec":
	default:
		return w, false
	}
	return w, true
}

// remoteWrapper knows what runs a command on another host, in a container or in another checkout.
func remoteWrapper(name string) (w wrapper, ok bool) {
	switch name {
	case "ssh":
		w.flags = "-4 -6 -A -a -C -f -g -K -k -M -n -q -T -t -v -X -x -Y -y"
		w.valued = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
		w.operands, w.idle, w.joins, w.opensShell = 1, "-V -G -N -Q", true, true
	case "docker", "podman", "nerdctl":
		w.grammar, w.verbs = grammarOf("docker", ""), "exec run compose container"
	case "docker-compose", "docker compose", "podman compose", "docker container", "podman container":
		w.valued, w.verbs = "-f --file -p --project-name --profile --env-file", "exec run"
	case "docker exec", "docker run", "podman exec", "podman run", "nerdctl exec", "nerdctl run",
		"docker-compose exec", "docker-compose run", "docker compose exec", "docker compose run",
		"podman compose exec", "podman compose run", "docker container exec", "docker container run",
		"podman container exec", "podman container run":
		w.flags = "-i -t -d -T --rm --init --privileged --interactive --tty --detach --no-deps"
		w.valued = "-e --env --env-file -u --user -w --workdir -v --volume -p --publish --name --network --mount --platform"
		w.operands, w.script = 1, "--entrypoint"
	case "kubectl", "oc":
		w.grammar, w.verbs = grammarOf(name, ""), "exec"
	case "kubectl exec", "oc exec":
		w.flags, w.valued, w.operands = "-i -t -q --stdin --tty", "-c --container -n --namespace --context", 1
	case "git":
		w.grammar, w.verbs = gitGrammar(""), "submodule bisect"
	case "git submodule", "git bisect":
		w.verbs = "foreach run"
	case "git submodule foreach", "git bisect run":
		w.flags, w.joins = "--recursive", true
	default:
		return w, false
	}
	return w, true
}
