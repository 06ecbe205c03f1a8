package credential

import "strings"

// A vendor is one format of token: a prefix, and then a body.
type vendor struct {
	kind     string
	prefixes string // separated by spaces; one that ends in a slash is part of a URL, and not of the secret
	body     body
}

// A body is at least length bytes of an alphabet. Most lengths are somewhat below
// the vendor's own, so that a token which has been cut short is found too.
type body struct {
	alphabet class
	length   int
	isExact  bool
	isMixed  bool // it must have a digit and a letter, and not be words, since its prefix is an ordinary one
}

func atLeast(n int, alphabet class) body { return body{alphabet: alphabet, length: n} }
func exactly(n int, alphabet class) body { return body{alphabet: alphabet, length: n, isExact: true} }
func random(n int, alphabet class) body  { return body{alphabet: alphabet, length: n, isMixed: true} }

var vendors = []vendor{
	// Achromat refuses these, so they must be found whenever its own expressions would match.
	{"aws-key-id", "AKIA ASIA ABIA ACCA", exactly(16, upper|digit)},
	{"github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", atLeast(20, alnum|underscore)},
	{"slack-token", "xoxa- xoxb- xoxp- xoxr- xoxs- xoxc- xoxd- xoxe- xapp-1-", atLeast(10, alnum|hyphen)},
	{"google-api-key", "AIza", atLeast(35, base64URL)},
	{"api-secret-key", "sk-", atLeast(20, base64URL)}, // OpenAI, Anthropic, DeepSeek, OpenRouter and others
	{"stripe-live-key", "sk_live_ rk_live_", atLeast(16, alnum)},

	{"sidesign-token", "sdsn_", atLeast(20, alnum)},

	// Private keys without their armour: Ed25519, X25519, OpenSSH and EC. Then whole PEM files in base64.
	{
		"private-key", "MC4CAQAwBQYDK2V MFECAQEwBQYDK2V b3BlbnNzaC1rZXktdjE MHcCAQEEI MHQCAQEEI MIGkAgEBBD MIGHAgEAMB",
		atLeast(24, base64Std),
	},
	{
		"private-key", "LS0tLS1CRUdJTiBQUklW LS0tLS1CRUdJTiBSU0EgUFJJ LS0tLS1CRUdJTiBFQyBQUklW LS0tLS1CRUdJTiBPUEVO",
		atLeast(24, base64Std),
	},
	{"private-key", "302e020100300506032b6570", atLeast(64, hex)},
	{"age-key", "AGE-SECRET-KEY-", atLeast(40, upper|digit|hyphen)},
	{"wallet-key", "xprv", atLeast(100, alnum)},

	// Clouds and hosting.
	{"aws-session-token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", atLeast(40, base64Std)},
	{"aws-bedrock-key", "ABSK bedrock-api-key-", random(100, base64Std)},
	{"aws-appsync-key", "da2-", exactly(26, lower|digit)},
	{"amazon-token", "amzn.mws.", atLeast(36, hex|hyphen)},
	{"google-access-token", "ya29.", atLeast(30, nameByte)},
	{"google-refresh-token", "1//0", random(40, base64URL)},
	{"google-client-secret", "GOCSPX-", atLeast(24, base64URL)},
	{"google-gemini-key", "AQ.Ab8RN6", atLeast(40, base64URL)},
	{"alibaba-key-id", "LTAI", random(12, alnum)},
	{"tencent-key-id", "AKID", exactly(32, alnum)},
	{"yandex-key", "AQVN y0_", random(35, base64URL)},
	{"digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", atLeast(40, hex)},
	{"cloudflare-token", "cfut_ cfat_ cfk_", atLeast(36, alnum)},
	{"cloudflare-origin-key", "v1.0-", atLeast(160, hex|hyphen)},
	{"heroku-token", "HRKU-", atLeast(32, base64URL)},
	{"fly-token", "fo1_ fm1a_ fm1r_ fm2_", atLeast(40, anyToken)},
	{"netlify-token", "nfp_ nfc_ nfo_ nfu_ nfb_", random(32, alnum|underscore)},
	{"vercel-token", "vcp_ vci_ vca_ vcr_ vck_ vercel_blob_rw_", random(24, base64URL)},
	{"render-key", "rnd_", random(24, alnum)},
	{"upcloud-token", "ucat_", random(24, alnum)},
	{"exoscale-key", "EXO", random(24, alnum)},
	{"val-town-token", "vtwn_", random(20, base64URL)},
	{"zuplo-key", "zpka_", random(32, alnum)},
	{"scalingo-token", "tk-us-", random(40, base64URL)},
	{"openshift-token", "sha256~", atLeast(40, base64URL)},
	{"rancher-token", "K10", atLeast(64, hex)},
	{"tailscale-key", "tskey-", random(20, base64URL)},
	{"ngrok-key", "ak_", random(44, alnum|underscore)},
	{"defined-networking-key", "dnkey-", atLeast(40, base64URL)},
	{"akamai-token", "akab-", random(32, alnum|hyphen)},

	// Code, packages and builds.
	{
		"gitlab-token", "glpat- gldt- glrt- glrtr- glptt- glcbt- glft- glimt- gloas- glsoat- glagent- glffct- glwt-",
		atLeast(20, nameByte),
	},
	{"gitlab-token", "GR1348941", atLeast(20, base64URL)},
	{"atlassian-token", "ATATT3 ATCTT3 ATBB BBDC-", random(24, anyToken)},
	{"npm-token", "npm_", atLeast(30, alnum)},
	{"pypi-token", "pypi-Ag", atLeast(40, base64URL)},
	{"rubygems-token", "rubygems_", atLeast(40, hex)},
	{"nuget-key", "oy2", exactly(43, lower|digit)},
	{"crates-token", "cio", body{alphabet: alnum, length: 32, isExact: true, isMixed: true}},
	{"clojars-token", "CLOJARS_", atLeast(50, alnum)},
	{"docker-token", "dckr_pat_ dckr_oat_", atLeast(20, base64URL)},
	{"docker-swarm-token", "SWMTKN-1- SWMKEY-1-", atLeast(40, anyToken)},
	{"artifactory-token", "AKCp cmVmdGtu", atLeast(50, alnum)},
	{"circleci-token", "CCIPAT_ CCIPRJ_", atLeast(40, alnum|underscore)},
	{"buildkite-token", "bkua_ bkaa_ bkaj_ bkar_ bkct_ bkpt_ bkpat_ bkps_", atLeast(36, nameByte)},
	{"octopus-key", "API-", random(26, upper|digit)},
	{"harness-token", "pat. sat.", random(66, nameByte)},
	{"cloudsmith-key", "csa_", random(36, alnum)},
	{"mergify-key", "mergify_application_key_", random(40, base64URL)},
	{"aikido-token", "AIK_CI_ AIK_SECRET_", random(20, alnum)},
	{"sonar-token", "squ_ sqp_ sqa_", atLeast(36, alnum)},
	{"sourcegraph-token", "sgp_", random(40, alnum|underscore)},
	{"pulumi-token", "pul-", atLeast(40, hex)},
	{"infracost-key", "ico-", random(32, alnum)},
	{"prefect-key", "pnu_ pnb_", atLeast(32, alnum)},
	{"postman-key", "PMAK-", atLeast(50, hex|hyphen)},
	{"readme-key", "rdme_", atLeast(60, alnum)},
	{"endor-key", "endr+", atLeast(16, alnum|hyphen)},

	// Stores of secrets, and identity.
	{"vault-token", "hvs. hvb. hvr.", atLeast(20, base64URL)},
	{"vault-token", "s.", body{alphabet: alnum, length: 24, isExact: true, isMixed: true}},
	{"doppler-token", "dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit.", atLeast(36, nameByte)},
	{"1password-token", "ops_eyJ", atLeast(40, anyToken)},
	{"1password-key", "A3-", random(35, upper|digit|hyphen)},
	{"authress-key", "authress_", random(30, anyToken)},
	{"unkey-key", "unkey_", random(20, alnum)},
	{"onfido-token", "api_live. api_live_us. api_live_ca.", random(20, base64URL)},
	{"persona-key", "persona_production_", random(20, base64URL)},

	// Data.
	{"databricks-token", "dapi dose", atLeast(32, hex)},
	{"planetscale-token", "pscale_tkn_ pscale_pw_ pscale_oauth_", atLeast(30, anyToken)},
	{"supabase-token", "sbp_ sb_secret_", random(28, base64URL)},
	{"neon-key", "napi_ npg_", random(12, alnum)},
	{"aiven-password", "AVNS_", random(16, base64URL)},
	{"mongodb-secret", "mdb_sa_sk_", atLeast(30, base64URL)},
	{"cockroachdb-key", "CCDB1_", atLeast(40, alnum|underscore)},
	{"confluent-secret", "cflt", random(56, base64Std)},
	{"elastic-key", "essu_", random(60, base64URL)},
	{"pinecone-key", "pcsk_", atLeast(40, alnum|underscore)},
	{"xata-key", "xau_", atLeast(30, alnum)},
	{"airtable-token", "pat", body{alphabet: alnum | dot, length: 79, isExact: true, isMixed: true}},
	{"contentful-token", "CFPAT-", atLeast(40, base64URL)},
	{"dropbox-token", "sl.", random(120, nameByte)},

	// Models.
	{"huggingface-token", "hf_ api_org_", atLeast(30, alnum)},
	{"xai-key", "xai-", random(60, base64URL)},
	{"groq-key", "gsk_", atLeast(40, alnum)},
	{"perplexity-key", "pplx-", atLeast(40, alnum)},
	{"replicate-token", "r8_", random(32, base64URL)},
	{"nvidia-key", "nvapi-", atLeast(50, base64URL)},
	{"cerebras-key", "csk-", atLeast(40, alnum)},
	{"together-key", "tgp_v1_", atLeast(36, base64URL)},
	{"fireworks-key", "fw_", random(22, alnum)},
	{"anyscale-key", "esecret_", atLeast(20, alnum)},
	{"langsmith-key", "lsv2_pt_ lsv2_sk_", atLeast(32, hex|underscore)},
	{"llamaindex-key", "llx-", atLeast(40, alnum)},
	{"wandb-key", "wandb_v1_", atLeast(40, alnum|underscore)},
	{"tavily-key", "tvly-", random(24, base64URL)},
	{"firecrawl-key", "fc-", exactly(32, hex)},
	{"jina-key", "jina_", random(50, base64URL)},
	{"apify-token", "apify_api_", atLeast(30, alnum)},
	{"e2b-key", "e2b_", atLeast(40, hex)},
	{"brave-key", "BSA", random(24, base64URL)},
	{"cartesia-key", "sk_car_", random(20, alnum|underscore)},
	{"runpod-key", "rpa_", random(30, alnum)},
	{"devin-key", "apk_user_ apk_ cog_", random(48, base64Std)},
	{"secret-key", "sk_", random(32, alnum)}, // ElevenLabs and others

	// Payments and shops.
	{"stripe-test-key", "sk_test_ rk_test_ sk_prod_ sk_org_", random(20, alnum)},
	{"webhook-secret", "whsec_", atLeast(24, base64Std)},
	{"square-token", "sq0atp- sq0csp- sq0csb-", atLeast(22, base64URL)},
	{"meta-token", "EAAA EAAB EAAC EAAD EAAE EAAF EAAG EAAH EAAI EAAJ EAAK EAAL EAAM", random(56, base64URL)}, // and Square's
	{"shopify-token", "shpat_ shpca_ shppa_ shpss_", atLeast(32, hex)},
	{"plaid-token", "access-production- access-development- access-sandbox-", atLeast(36, hex|hyphen)},
	{"flutterwave-key", "FLWSECK- FLWSECK_TEST-", atLeast(12, alnum|hyphen)},
	{"mercadopago-token", "APP_USR-", atLeast(50, hex|hyphen)},
	{"mollie-key", "live_", random(30, base64URL)}, // and GoCardless
	{"paddle-key", "pdl_live_apikey_ pdl_sdbx_apikey_", atLeast(40, alnum|underscore)},
	{"polar-token", "polar_at_ polar_oat_ polar_pat_", random(20, base64URL)},
	{"mercury-token", "mercury_production_", random(44, alnum|underscore)},
	{"duffel-token", "duffel_live_ duffel_test_", atLeast(40, base64URL)},
	{"easypost-key", "EZAK EZTK", atLeast(50, alnum)},
	{"shippo-token", "shippo_live_ shippo_test_", atLeast(40, hex)},

	// Messages.
	{
		"slack-webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/",
		random(36, alnum|base64Sign),
	},
	{"discord-webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", random(60, base64URL|base64Sign)},
	{"zapier-webhook", "hooks.zapier.com/hooks/catch/", random(12, alnum|base64Sign)},
	{"twilio-key", "SK", exactly(32, hex)},
	{"sendgrid-key", "SG.", random(60, nameByte)},
	{"mailgun-key", "key-", exactly(32, hex)},
	{"brevo-key", "xkeysib- xsmtpsib-", atLeast(64, alnum|hyphen)},
	{"resend-key", "re_", random(33, alnum|underscore)},
	{"mailersend-token", "mlsn.", atLeast(30, alnum)},
	{"matrix-token", "syt_", random(30, alnum|underscore)},
	{"onesignal-key", "os_v2_app_ os_v2_org_", atLeast(100, lower|digit)},

	// Monitoring and work.
	{"grafana-token", "glc_ glsa_ eyJrIjoi", atLeast(32, anyToken)},
	{"new-relic-key", "NRAK- NRII- NRIQ- NRAA- NRRA-", atLeast(24, base64URL)},
	{"sentry-token", "sntryu_ sntrys_ sntrya_ sntryi_", atLeast(40, anyToken)},
	{"dynatrace-token", "dt0c01. dt0s01. dt0s02. dt0s16.", atLeast(60, alnum|dot)},
	{"honeycomb-key", "hcaik_ hcxik_ hcxmk_", atLeast(26, alnum)},
	{"axiom-token", "xaat- xapt-", atLeast(36, hex|hyphen)},
	{"posthog-key", "phx_", random(40, base64URL)},
	{"rootly-key", "rootly_", atLeast(60, hex)},
	{"linear-key", "lin_api_ lin_oauth_", atLeast(36, alnum)},
	{"notion-token", "ntn_ secret_", random(40, alnum)},
	{"figma-token", "figd_ figu_", atLeast(36, base64URL)},
	{"hubspot-token", "pat-na1- pat-na2- pat-eu1-", atLeast(36, hex|hyphen)},
	{"typeform-token", "tfp_", random(40, nameByte)},
	{"frameio-token", "fio-u-", atLeast(60, base64URL)},
	{"adobe-secret", "p8e-", atLeast(32, base64URL)},
	{"canva-secret", "cnvca", random(48, base64URL)},
	{"miro-token", "eyJtaXJv", atLeast(30, base64URL)},
	{"pinterest-token", "pina_", random(20, base64URL)},
	{"samsara-token", "samsara_api_", random(26, alnum)},
	{"settlemint-token", "sm_pat_ sm_aat_ sm_sat_", random(16, alnum)},
	{"mapbox-token", "sk.eyJ", atLeast(40, nameByte)},
}

// vendorsByStart has a row for each prefix, under that prefix's first two bytes.
var vendorsByStart = func() map[string][]vendor {
	index := map[string][]vendor{}
	for _, v := range vendors {
		for prefix := range strings.FieldsSeq(v.prefixes) {
			index[prefix[:2]] = append(index[prefix[:2]], vendor{v.kind, prefix, v.body})
		}
	}
	return index
}()

// marks give a token away from inside it. The token is the run of its alphabet around the mark.
var marks = []struct {
	kind, mark    string
	alphabet      class
	before, after int // the least that it has on either side
}{
	{"private-key", "IBADANBgkqhkiG9w0BAQEFAAS", base64Std, 6, 16}, // RSA as PKCS#8
	{"private-key", "IBAAKC", base64Std, 6, 32},                    // RSA as PKCS#1
	{"terraform-token", ".atlasv1.", base64URL, 14, 50},
	{"azure-key", "JQQJ9", base64Std, 30, 20},
	{"azure-client-secret", "Q~", nameByte | tilde, 4, 31},
	{"salesforce-token", "!AQ", nameByte, 15, 80},
	{"firebase-key", ":APA91b", base64URL, 11, 100},
	{"telegram-token", ":AA", base64URL, 8, 32},
	{"datastax-token", "AstraCS:", alnum | colon, 0, 20},
	{"maxmind-key", "_mmk", alnum | underscore, 36, 0},
	{"mailchimp-key", "-us", hex, 32, 1},
	{"teams-webhook", "/IncomingWebhook/", hex | hyphen | base64Sign, 0, 32},
}
