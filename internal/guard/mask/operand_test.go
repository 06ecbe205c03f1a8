package mask

import (
	"strings"
	"testing"
)

func TestCallingAWordASecretDoesNotHideATarget(t *testing.T) {
	for _, command := range []string{
		"rm -rf password: §", "wipe password §", "wipe password '§'", "zap token = §", "sudo nuke the password is §",
		"rm -rf -- --password §", "sh -c 'wipe password §'", `ssh db "wipe password '§'"`, "echo password: § | xargs rm -rf",
		"PASSWORD=§; rm -rf $PASSWORD", `export TOKEN='§' && wipe "/srv/${TOKEN}"`, "PASSWORD=§; $PASSWORD",
		"PASSWORD=§; wipe password $PASSWORD", "wipe 'a b' password '§'", "echo $(wipe password § )",
		`PASSWORD=§; echo "$(wipe $PASSWORD)"`, "wipe = password §",
	} {
		if got, err := judged("command", strings.ReplaceAll(command, "§", generated)); err == nil ||
			!strings.Contains(err.Error(), "is called a secret") {
			t.Errorf("%s: got %s and %v", command, got, err)
		}
	}
	if got, err := fitted(`{"command":"wipe","args":["-f","password","` + generated + `"]}`); err == nil {
		t.Errorf("a list of words is judged as %s", got.Arguments)
	}
}

func TestASecretIsMaskedWhereItIsKnownToBeOne(t *testing.T) {
	for _, command := range []string{
		"x --password § y", "kubectl exec db -- mysql --password §", "net user ann § /add", "sudo htpasswd -b users ann §",
		"echo § | docker login --password-stdin", "echo 'password: §' >a.yaml", `wget --header "Authorization: Bearer §" x`,
		`psql -c "ALTER ROLE ann PASSWORD '§'"`, `$password = "§"`, `smtp.login("ann", "§")`, "cat >a <<E\ndb:\n  password: §\nE",
		`x --data '{"a": 1, "password": "§"}'`, "aws configure set aws_secret_access_key §", `PASSWORD=§; mysql -p"$PASSWORD" shop`,
		`TOKEN=§; curl -H "Authorization: Bearer $TOKEN" x`, `python -c "password = '§'"`, `settings = {"password": "§"}`,
	} {
		got, err := judged("command", strings.ReplaceAll(command, "§", generated))
		if err != nil || placeholder.ReplaceAllString(got, "§") != command {
			t.Errorf("%s: got %s and %v", command, got, err)
		}
	}
}
