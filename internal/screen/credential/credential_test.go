package credential

import (
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each dummy is made at run time, so that no scanner trips on this file.
func dummy(random *rand.Rand, n int, alphabet class) string {
	var members []byte
	for c := range byte(128) {
		if is(c, alphabet) && is(c, alnum) {
			members = append(members, c)
		}
	}
	text := make([]byte, n)
	for i := range text {
		text[i] = members[random.IntN(len(members))]
	}
	return string(text)
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// wantOnly checks that the findings in text cover the secret, and nothing else.
func wantOnly(t *testing.T, text, secret string) []Match {
	t.Helper()
	found, start := Find(text), strings.LastIndex(text, secret)
	want := func(f Match) bool { return f.Start == start && f.End == start+len(secret) }
	isBeyond := func(f Match) bool { return f.Start < start || f.End > start+len(secret) }
	if !slices.ContainsFunc(found, want) || slices.ContainsFunc(found, isBeyond) {
		t.Errorf("%q: found %v, want %d to %d", text, found, start, start+len(secret))
	}
	return found
}

func TestEachVendorsTokenIsFoundWhole(t *testing.T) {
	t.Parallel()
	random, names := seeded(), map[string]bool{}
	for _, v := range vendors {
		names[strings.Split(v.kind, "-")[0]] = true
		for prefix := range strings.FieldsSeq(v.prefixes) {
			secret := dummy(random, v.body.length, v.body.alphabet)
			token := prefix + secret
			if !strings.HasSuffix(prefix, "/") {
				secret = token
			}
			for _, text := range []string{token, "use " + token + ".", `x="` + token + `",`} {
				if found := wantOnly(t, text, secret); len(found) > 0 && found[0].Kind != v.kind {
					t.Errorf("%q is taken for %s, not %s", text, found[0].Kind, v.kind)
				}
			}
			if short := token[:len(token)-1]; slices.ContainsFunc(Find(short), func(f Match) bool { return f.Kind == v.kind }) {
				t.Errorf("%q is found though it is too short", token)
			}
		}
	}
	if len(names) < 80 {
		t.Errorf("the table has %d vendors", len(names))
	}
}

func TestOtherShapesAreFoundWhole(t *testing.T) {
	t.Parallel()
	random := seeded()
	d := func(n int) string { return dummy(random, n, alnum) }
	armour := func(edge string) string { return "-----" + edge + " RSA PRIVATE" + " KEY-----" }
	for _, secret := range []string{
		armour("BEGIN") + "\n" + d(64) + "\n" + d(8) + "==\n" + armour("END"), armour("BEGIN") + "\n" + d(64) + "\n" + d(64),
		"MIIEvQ" + "IBADANBgkqhkiG9w0BAQEFAAS" + d(33), "MIIEow" + "IBAAKC" + d(52),
		"eyJ" + d(20) + ".eyJ" + d(40) + "." + d(43), d(14) + ".atlasv1." + d(67), d(3) + "8Q~" + d(34), d(52) + "JQQJ99" + d(26),
		dummy(random, 10, digit) + ":AA" + d(33), dummy(random, 32, hex) + "-us12", "acme_live_" + d(40),
		"a~b8Q~" + d(9) + "~" + d(24), d(6) + "_" + d(29) + "_mmk", "AstraCS:" + d(24) + ":" + dummy(random, 64, hex),
	} {
		wantOnly(t, "see "+secret+" here", secret)
	}
	token := d(24)
	wantOnly(t, "bearer\u00a0"+token, token)
	login := base64.StdEncoding.EncodeToString([]byte("ada:" + d(9)))
	wantOnly(t, "use Basic "+login, login)
}

var places = []string{
	"PGPASSWORD=§ psql", "export DB_PASSWORD='§'; ls", "export API_TOKEN=§&& ls", "A=1\nSMTP_PASS=§\r\nB=2", "$env:DB_PWD = \"§\"",
	"docker run -e MYSQL_ROOT_PASSWORD=§ mysql", "ENV APP_SECRET §", "${DB_PASSWORD:-§}", "java -Dspring.datasource.password=§ -jar a.jar",
	"x --password=§", "x --password § y", "x --api-key '§'", "keytool -storepass §", "helm upgrade a b --set auth.password=§,a=b",
	"mysql -u root -p§ shop", "/usr/bin/mysqldump -p'§' shop", "sshpass -p § ssh -p 22 a", "redis-cli -a § ping", "sqlcmd -U sa -P §",
	"docker login -u ci -p § registry", "ldapsearch -D cn=a -w § x", "zip -P § a.zip b", "ssh-keygen -N '§'", "tool -u admin -p §",
	"curl -u ada:§ https://a", "curl -su 'ada:§' https://a", "curl --user=ada:§", "smbclient -U ada%§ //a/b", "openssl enc -pass pass:§",
	"echo § | docker login --password-stdin", "echo -n '§' | sudo -S ls", "echo 'ada:§' | chpasswd", "printf '%s' § | gh auth login --with-token",
	"htpasswd -b users ada §", "sqlplus scott/§@orcl", "ConvertTo-SecureString '§' -AsPlainText", "rabbitmqctl add_user ada §",
	"kubectl create secret generic a --from-literal=dsn=§", "kubectl create secret generic a --from-literal=dsn='§'",
	"aws configure set aws_secret_access_key §", "aws ssm put-parameter --name /db/password --value §", "gh secret set NPM_TOKEN --body §",
	"ParameterKey=DBPassword,ParameterValue=§", "npm config set //registry/:_authToken=§",
	"postgres://app:§@db/shop", "redis://:§@cache", "app:§@tcp(db:3306)/shop", "jdbc:oracle:thin:scott/§@db:1521:x",
	"jdbc:mysql://db/shop?user=a&password=§&ssl=1", "Server=a;Pwd=§;Database=b", "host=db password=§ dbname=a", "https://a/b?api_key=§",
	"https://a/b?sv=1&sig=§", "https://a/b?X-Amz-Signature=§", "https://a/b?key=§",
	"curl -H 'X-API-Key: §' a", "Authorization: token §", "curl -H \"PRIVATE-TOKEN: §\"", "Cookie: theme=dark; sid=§", "curl -b 'a=1; session=§' a",
	"db:\n  password: §\n  user: a", "password: \"§\" # ours", "token: |\n  §\n", "- name: DB_PASSWORD\n  value: §\n", "client_secret = §",
	`{"password": "§"}`, `{'apiKey':'§'}`, `{"name": "TOKEN", "value": "§"}`, "<password>§</password>", `<add key="Password" value="§"/>`,
	"connect(user='a', password='§')", `os.environ["API_KEY"] = "§"`, "define('DB_PASSWORD', '§');", "password => '§'", `setPassword("§")`,
	"machine a login ci password §", "requirepass §", "CREATE USER a WITH PASSWORD '§';", "ALTER USER a IDENTIFIED WITH x BY '§';",
	`password: str = "§"`, `var password string = "§"`, "variable \"db_password\" {\n  default = \"§\"\n}", "**Password:** `§`",
	"The password for the staging db is §.", "vault login §", "auth=('admin', '§')", "SET PASSWORD FOR 'a'@'%' = '§';",
	"az keyvault secret set --name db --value §", "echo -n § | gcloud secrets create db --data-file=-", "sudo -S ls <<< '§'",
	"Log in with the password §.", "The token is § for now",
	"kind: Secret\ndata:\n  dsn: §\ntype: Opaque", "stringData:\n  a.conf: |\n    §\nkind: Secret", `kubectl patch secret a -p '{"data":{"x":"§"}}'`,
}

func TestAPasswordIsFoundByItsPlace(t *testing.T) {
	t.Parallel()
	random := seeded()
	for _, place := range places {
		for range 20 {
			secret := "a1B" + dummy(random, 17, alnum)
			wantOnly(t, strings.Replace(place, "§", secret, 1), secret)
		}
		for _, placeholder := range []string{"[PLACEHOLDER_CREDENTIAL]", "$DB_PASSWORD", "${TOKEN}", "<password>", "****"} {
			if text := strings.Replace(place, "§", placeholder, 1); Find(text) != nil {
				t.Errorf("%q: found %v", text, Find(text))
			}
		}
	}
	for _, secret := range []string{"hunter2", "letmein", "p@ss!w0rd#", "Tr0ub4dor&3", "correct-horse-battery"} {
		for _, place := range []string{"PGPASSWORD=§ psql", "mysql -p§ db", "--password '§'", "password: §", "curl -u a:§ b"} {
			wantOnly(t, strings.Replace(place, "§", secret, 1), secret)
		}
	}
	wantOnly(t, "amqp://guest:p@ss1@queue/a", "p@ss1")
	wantOnly(t, "postgres://app:Xk7m/Q2vL+p9Rt@db/shop", "Xk7m/Q2vL+p9Rt")
	token := dummy(random, 40, hex)
	wantOnly(t, "git clone https://"+token+"@git.example/a", token)
}

func TestWhatStandsForASecretIsNone(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"x --password password", "x --token your_api_token", "x --password-file /run/secrets/db", "x --private-key ~/.ssh/id_ed25519",
		"x --key server.key", "x --token=$(cat token)", "x --token `cat token`", "psql --no-password shop", "x --password --verbose",
		"mysql -u root -p shop", "sshpass -f pw ssh -p 2222 a", "docker run -u 1000:1000 -p 8080:80 a", "mkdir -p a1b2c3d4", "PWD=/home/ada",
		"TOKEN= make", "password = getpass()", "password = self.password", `password=form["password"]`, "WHERE password = ?", "password: str",
		"Reset the password: the user forgot it", "The password is required", "Rotate the token for svc-2", "token: USDC", "max_tokens=4096",
		"next_page_token=CiAKGjBpNDd2", "bypass=1a2b3c4d", "image: registry/secret:1.2.3", "arn:aws:secretsmanager:eu:1:secret:db-AbC1dE",
		"kind: ConfigMap\ndata:\n  a: b1c2d3\n---\nkind: Secret", "kind: SecretStore\ndata:\n  a: b1c2d3", "secretName: db-1", "proxy_pass http://a1:80;",
		"ssh://git@host:22/repo", "https://host:8443/a@b", "https://host:8443?to=a@b", "ftp://anonymous:@host", "Cookie: theme=dark",
		"re_entrant_lock_timeout_for_the_worker_pool", "npm_config_registry", "pi_3MtwBwLkdIwHu7ix28a3tqPa", "ASIAPACIFICREGIONALSALES",
		"--- PASS: TestLogin (0.01s)", "fn login(password: &str) {", "token = b64encode(raw)", "self.password = hashed", `"auth-token": "^5.0.2"`,
		"card_token=tok_1NirD82eZvKYlo2CIvbtLWuY", "auth: oauth2", "https://host:8443/a1B2c3D4@b", "txn_" + strings.Repeat("a1B", 11),
		"token=0x" + strings.Repeat("a1", 20), "cache_key=" + strings.Repeat("a1", 16), "risk-assessment-for-the-third-quarter",
	} {
		if found := Find(text); found != nil {
			t.Errorf("%q: found %v", text, found)
		}
	}
}

func TestNestedNamesAreRefusedBeforeTheyTakeQuadraticTime(t *testing.T) {
	t.Parallel()
	if Find(strings.Repeat("token=", 3)) != nil || Find(strings.Repeat("token=", 1000)) == nil {
		t.Error("only the long text should use up the budget")
	}
	for _, unit := range []string{"?key=&", "token=a("} {
		if Find(strings.Repeat(unit, 1000)) == nil {
			t.Errorf("%q, repeated, does not use up the budget", unit)
		}
	}
}

func FuzzFindingsLieWithinTheText(f *testing.F) {
	for _, place := range places {
		f.Add("token", strings.Replace(place, "§", "a1b2c3d4", 1))
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		for _, found := range FindNamed(name, text) {
			if found.Kind == "" || found.Start < 0 || found.Start >= found.End || found.End > len(text) {
				t.Errorf("found %v in %d bytes", found, len(text))
			}
		}
	})
}
