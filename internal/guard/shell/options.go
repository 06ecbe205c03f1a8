package shell

import "strings"

// A grammar lists the options of a program that are known, with spaces between. Any other may or may not take a value.
type grammar struct {
	flags  string // take no value from the next word
	valued string
}

// A role says whether a word is the value of the option before it.
type role uint8

const (
	noValue role = iota
	maybeValue
	isValue
)

func listed(list, name string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == name {
			return true
		}
	}
	return false
}

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }

// next gives the role of the word after an option.
func (g grammar) next(option string) role {
	isLong := strings.HasPrefix(option, "--")
	name, _, hasValue := strings.Cut(option, "=")
	switch {
	case listed(g.valued, option):
		return isValue
	case listed(g.flags, option) || hasValue && isLiteral(name):
		return noValue
	case isLong:
		return maybeValue
	}
	for i := 1; i < len(option); i++ {
		switch letter := "-" + option[i:i+1]; {
		case listed(g.valued, letter) && i == len(option)-1:
			return isValue
		case listed(g.valued, letter) && !startsWithGap(option[i+1:]):
			return noValue
		case !listed(g.flags, letter):
			return maybeValue
		}
	}
	return noValue
}

// An argument is a word with what its place in the command says of it.
type argument struct {
	word
	role     role
	isOption Fit
	grammar  grammar
}

func readArguments(program string, words []word) []argument {
	arguments := make([]argument, len(words))
	g, hasVerb := grammarOf(program, ""), false
	next, optionsGoOn := noValue, Surely
	if program == redirection {
		optionsGoOn = No
	}
	for i, w := range words {
		a := argument{word: w, role: next, grammar: g}
		next = noValue
		switch {
		case optionsGoOn == No || a.role == isValue && !w.many:
		case startsWithGap(w.text) || w.many && a.role == isValue:
			a.isOption, next, optionsGoOn = Maybe, maybeValue, Maybe
		case w.text == "--" && a.role == noValue:
			a.isOption, optionsGoOn = optionsGoOn, No
		case w.text == "--":
			a.isOption, optionsGoOn = Maybe, Maybe
		case isOption(w.text):
			a.isOption, next = optionsGoOn, g.next(w.text)
			if a.role == maybeValue || optionsGoOn == Maybe {
				next = min(next, maybeValue)
			}
		case !hasVerb:
			verb := w.text
			if a.role != noValue {
				verb = anyText
			}
			g, hasVerb = grammarOf(program, verb), true
		}
		arguments[i] = a
	}
	return arguments
}

// grammarOf gives the options that are known before a program's first operand, or after the given one.
// It lets `kubectl -n shop logs` surely be `kubectl logs`. A program that is missing here only leaves more doubt.
func grammarOf(program, verb string) grammar {
	switch program {
	case "git":
		return gitGrammar(verb)
	case "kubectl", "oc":
		return grammar{
			flags: "-A --all-namespaces --all --force --insecure-skip-tls-verify --help -h",
			valued: "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as --as-group " +
				"--request-timeout -v -o --output -l --selector",
		}
	case "helm":
		return grammar{flags: "--debug --install --wait --atomic", valued: "-n --namespace --kube-context --kubeconfig --set --values"}
	case "aws":
		return grammar{
			flags:  "--debug --no-cli-pager --no-paginate --no-verify-ssl --no-sign-request --recursive",
			valued: "--profile --region --output --query --endpoint-url --color --ca-bundle",
		}
	case "gcloud":
		return grammar{flags: "-q --quiet", valued: "--project --account --configuration --format --verbosity --region --zone"}
	case "az":
		return grammar{flags: "--debug --verbose --only-show-errors", valued: "--subscription -o --output --query"}
	case "gh":
		return grammar{valued: "--repo --method -X --hostname"}
	case "docker", "podman":
		if verb == "" {
			return grammar{flags: "-D --debug --tls --tlsverify", valued: "--context -H --host --config --log-level"}
		}
	case "npm":
		return grammar{flags: "-g --global -s --silent -y --yes", valued: "--prefix -w --workspace --registry --tag --access"}
	case "make":
		return grammar{flags: "-B -k -n -s --dry-run", valued: "-C --directory -f --file"}
	case "curl":
		return grammar{
			flags: "-f -s -S -L -k -i -I -v -G -O -N --fail --silent --show-error --location --insecure --compressed",
			valued: "-X --request -H --header -d --data -o --output -u --user -F --form -T --upload-file -A -w -m " +
				"--json --data-raw --data-binary --data-urlencode -b --cookie -c -D --max-time --connect-timeout --retry --write-out",
		}
	case "rm":
		return grammar{flags: "-r -R -f -i -I -d -v --recursive --force --verbose --dir --no-preserve-root"}
	}
	return grammar{}
}

func gitGrammar(verb string) grammar {
	switch verb {
	case "":
		return grammar{
			flags:  "-p -P --paginate --no-pager --bare --no-optional-locks --literal-pathspecs",
			valued: "-C -c --git-dir --work-tree --namespace",
		}
	case "push":
		return grammar{
			flags:  "-f -u -n -d -q -v --force --force-with-lease --set-upstream --dry-run --delete --tags --all --no-verify",
			valued: "-o --push-option --repo",
		}
	case "clean":
		return grammar{flags: "-f -d -x -X -n -q -i --force --dry-run", valued: "-e --exclude"}
	case "commit":
		return grammar{flags: "-a -n -q -s -v --amend --no-verify --no-edit", valued: "-m --message -F --file"}
	case "stash":
		return grammar{flags: "-u -a -k -q", valued: "-m --message"}
	}
	return grammar{}
}
