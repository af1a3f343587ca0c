package secrets

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// assertHidden checks that the value, in the place of %s, is the one finding and all that is masked.
func assertHidden(t *testing.T, kind, format, value string) {
	t.Helper()
	text := strings.Replace(format, "%s", value, 1)
	found := New().Find(text)
	if assert.Equal(t, []string{kind}, kinds(found), text) {
		assert.Equal(t, value, found[0].Value(), text)
		assert.True(t, found[0].Generic, text)
	}
	masked := New().Mask(text)
	assert.Equal(t, strings.Replace(format, "%s", "[masked "+kind+"]", 1), masked)
	assert.Empty(t, New().Find(masked), masked)
}

func assertClean(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.Empty(t, kinds(New().Find(text)), text)
	}
}

func someKeys() []string {
	return []string{random(1, alphanumeric, 24), random(2, hexDigits, 40), random(3, lower+digits, 32), random(4, alphanumeric+"_-", 40)}
}

func someUUID() string {
	id := random(1, hexDigits, 32)
	return strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")
}

func withSymbols(seed uint64) string {
	return random(seed, alphanumeric, 3) + "#" + random(seed+1, alphanumeric, 6) + "$!" + random(seed+2, alphanumeric, 6) + "&^*"
}

func TestPasswordsInURLsAreFound(t *testing.T) {
	for _, format := range []string{
		"postgresql://app:%s@db/app", "redis://:%s@cache", "git clone https://bot:%s@git.example.com/a/b.git",
		"https://x-access-token:%s@github.com/a/b", `DATABASE_URL="mongodb+srv://app:%s@a.example.com:27017,b.example.com/x?y=a@b"`,
		"See [it](amqps://me@example.com:%s@mq:5671).", `{"url":"mysql:\/\/root:%s@[::1]:3306\/app"}`, "jdbc:mysql://${USER}:%s@${HOST}",
		`sql.Open("mysql", "app:%s@tcp(db:3306)/app")`, "http://a/?next=ftp://u:%s@b", "postgres://postgres:%s@localhost",
	} {
		for _, value := range append(someKeys(), withSymbols(1), url.QueryEscape(withSymbols(1)), random(5, alphanumeric, 12)+"/@"+random(6, alphanumeric, 12)) {
			assertHidden(t, urlKind, format, value)
		}
	}
	assertHidden(t, urlKind, "postgres://app:%s@db/app?user=a@b", random(1, alphanumeric, 6)+"@"+random(2, alphanumeric, 6)+"/"+random(3, alphanumeric, 12))
	for _, value := range someKeys() {
		assertHidden(t, urlKind, "url=jdbc:oracle:thin:app/%s@db:1521/orcl", value)
		assertHidden(t, urlKind, "https://app:%s@Git.Example.com/a/b.git@main", value)
		assertHidden(t, urlKind, "https://%s@git.example.com/a/b", value)
		assertHidden(t, urlKind, "https://%s:x-oauth-basic@git.example.com/a/b", value)
	}
}

func TestURLsWithoutARealPasswordPass(t *testing.T) {
	for _, password := range []string{
		"postgres", "password", "changeme", "guest", "", "secret123", "P@ssw0rd123", "P%40ssw0rd%21", "mysecretpassword", "s3cr3t-p4ssw0rd",
		"${DB_PASSWORD}", "$PASSWORD", "{{db_password}}", "%s", "%(password)s", "<password>", "********", "xxxxxxxxxxxx", "YOUR_PASSWORD_HERE",
		"#{ENV[DB_PW]}", "$(cat pw)", "yourStrong(!)Password", "abc123def456", "{urllib.parse.quote_plus(s3Pw2)}",
	} {
		assertClean(t, "postgres://postgres:"+password+"@localhost")
	}
	id := random(1, alphanumeric, 32)
	assertClean(t, "ssh://git@github.com:22/a/b", "https://cdn.example.com:8443/"+id+"/logo@2x.png", "https://example.com/"+id+"@1",
		"docker://alpine:3.20@sha256:"+random(1, hexDigits, 64), "https://"+random(1, hexDigits, 32)+"@o1.ingest.sentry.io/2")
}

func TestAuthorizationHeadersAreFound(t *testing.T) {
	for _, format := range []string{
		"Authorization: Bearer %s", `"Authorization": "token %s"`, "authorization: %s\r\n", "Proxy-Authorization: OAuth2 %s",
		`req.Header.Set("Authorization", "Bearer %s")`, `headers['Authorization'] = 'Bot %s'`, "{Authorization: `Bearer %s`}",
		`'Authorization' => 'Token %s',`, `{\"Authorization\": \"Bearer %s\"}`, `"Authorization": "Bearer " + "%s"`, "Send `Bearer %s`.",
		`proxy_set_header Authorization "SSWS %s";`, `HTTP_AUTHORIZATION="Token token=%s"`, `"Authorization": {"Bearer %s"},`,
		`curl -H 'Authorization:Bearer %s' x`, `new AuthenticationHeaderValue("Bearer", "%s")`,
	} {
		for _, value := range someKeys() {
			assertHidden(t, headerKind, format, value)
		}
	}
	for _, login := range []string{"app:" + someKeys()[0], ":" + someKeys()[1], someKeys()[2] + ":", "me:" + withSymbols(1)} {
		assertHidden(t, headerKind, "Authorization: Basic %s", inBase64(login))
		assertHidden(t, headerKind, `{'authorization': 'basic %s'}`, inBase64(login))
	}
	for _, value := range []string{
		"Bearer ${TOKEN}", "Bearer $GITHUB_TOKEN", "Bearer <your-token>", "Bearer {{ secrets.S3_TOKEN_V2 }}", "token YOUR_API_TOKEN_HERE",
		"Bearer " + strings.Repeat("x", 32), "Bearer eyJhbGciOiJIUzI1NiIs...", `Bearer " + oauth2AccessToken`, "AWS4-HMAC-SHA256 Credential=",
		"Basic " + inBase64("user:password"), "Basic " + inBase64("Aladdin:open sesame"), "Basic " + inBase64("admin:admin123"),
	} {
		assertClean(t, "Authorization: "+value, `curl -H "Authorization: `+value+`" x`)
	}
}

func TestQuotedValuesAreFoundInEveryFormOfAssignment(t *testing.T) {
	for _, format := range []string{
		`password: "%s"`, `SECRET_KEY = '%s'`, `DB_PASS = "%s"`, `os.environ["API_TOKEN"] = "%s"`, `api_token: str = "%s"`,
		`"client = Client(api_key=\"%s\")\n",`, `"x\npass=\"%s\""`, `{\\\"password\\\": \\\"%s\\\"}`,
		`token: Optional[str] = "%s"`, `token: str | None = "%s"`, `const API_KEY: &'static str = "%s";`, `private apiKey?: string = '%s'`,
		`var apiToken string = "%s"`, "secret := []byte(`%s`)", `char token[] = "%s";`, `#define API_TOKEN "%s"`, `Dim pwd As String = "%s"`,
		`public string Password { get; set; } = @"%s";`, `$config['db']['password'] = '%s';`, `config[:secret_key_base] ||= "%s"`,
		`define('AUTH_KEY', '%s');`, `os.getenv("API_TOKEN", "%s")`, "getenv(\n  'API_TOKEN',\n  '%s')", `process.env.API_KEY ?? "%s"`, `env.get("TOKEN") or "%s"`,
		`let token = String::from("%s");`, `app.secret_key = b'%s'`, "API_KEY = (\n    \"%s\"\n)", `token <- "%s"`, `ds.setPassword("%s");`,
		`auth=("deploy", "%s")`, `<add key="ClearTextPassword" value="%s"/>`, `{"name": "API_TOKEN", "value": "%s"}`, `if token == "%s":`,
		"variable \"db_password\" {\n  type = string\n  default = \"%s\"\n}", `CREATE USER a WITH PASSWORD '%s';`, `$env:API_TOKEN = "%s"`,
		`token: Annotated[str, "x"] = "%s"`, `std::string token{"%s"};`, "ADMINPASS = \\\n  '%s'",
		`API_KEYS = ["%s"]`, `STRIPE_KEY_PROD = """%s"""`, `@api_token "%s"`, `dbPass: '%s'`, `DB_PASSWORD                       = "%s"`,
		`add_argument("--token", type=str, help="The token, or a key", default="%s")`, `ENV.fetch("API_TOKEN") { "%s" }`, `user, password = "app", "%s"`,
		"variable \"db_password\" {\n  description = \"The password of the database that holds the orders\"\n  type = string\n  sensitive = true\n  default = \"%s\"\n}",
		"API_KEYS = {\n  \"dev\": \"\",\n  \"prod\": \"%s\",\n}", `{password, <<"%s">>}.`, `psk="%s"`,
		`"API_TOKEN = (\n",` + "\n" + ` "    \"%s\"\n",`,
	} {
		for _, value := range append(someKeys(), withSymbols(1), "django-insecure-"+random(1, lower+digits+"!@#$%^&*(-_=+)", 50)) {
			assertHidden(t, genericKind, format, value)
		}
	}
}

func TestUnquotedValuesAreFound(t *testing.T) {
	for _, format := range []string{
		"DB_PASS=%s\nNEXT=1", "  password: %s # prod", "export PGPASSWORD=%s", "db.password = %s",
		"docker run -e SECRET_KEY=%s app", `- "EMAIL_HOST_PASSWORD=%s"`, `"Server=a;Password=%s;Database=b"`, "password:   %s",
		"- name: DB_PASSWORD\n  value: %s",
	} {
		for _, value := range append(someKeys(), withSymbols(1)) {
			assertHidden(t, genericKind, format, value)
		}
	}
	assertHidden(t, genericKind, "- name: DB_PASSWORD\n  value: %s", "k7Q("+withSymbols(1))
	for _, format := range []string{
		"X-Api-Key: %s", "PRIVATE-TOKEN: %s", "https://a/b?access_token=%s&page=2", "Server=a;Pwd=%s;Database=b", "ENV API_TOKEN %s", "tool --password %s",
		"//registry.example.com/:_authToken=%s", "<password>%s</password>", "- name: API_TOKEN\n  value: %s", "token: >-\n  %s", "The API key is %s.",
		"**Token:** %s", "Token (staging): %s",
		`api_key=\u0022%s\u0022`, "api_key=&quot;%s&quot;", "password: “%s”",
		"| token | %s |", "the token for staging: %s", "TOKEN ?= %s", "<key>ApiKey</key>\n<string>%s</string>", "  api_token: %s\n", "  auth: %s\n",
		`<string name="api_key" translatable="false">%s</string>`, "<name>db.password</name>\n<value>%s</value>", "<password><![CDATA[%s]]></password>",
		"\x1b[36mpassword=\x1b[0m%s", `\u001b[32mtoken\u001b[0m=\u001b[1;33m%s\u001b[0m`, "masterauth %s", "password： %s", "local token = [[%s]]",
	} {
		for _, value := range someKeys() {
			assertHidden(t, genericKind, format, value)
		}
	}
}

func TestEveryEntryUnderAPluralNameIsFound(t *testing.T) {
	keys := someKeys()
	text := fmt.Sprintf("API_KEYS = {\n  'dev': %q,\n  'staging': %q,\n  'prod': %q,\n}", keys[0], keys[1], keys[2])
	assert.Len(t, New().Find(text), 3)
	id := random(1, alphanumeric, 32)
	assertClean(t, `secrets = {"project_id": "`+id+`"}`, `token = {"owner": "`+id+`"}`, `tokens = {}; a = {"b": "`+id+`"}`,
		`db_pass = {"owner": "`+id+`"}`, `tokens = {`+strings.Repeat(`"a": 1, `, 40)+`"auth": 1, `+strings.Repeat(`"a": 1, `, 8)+`"b": "`+id+`"}`)
}

func TestOnlySomeWordsMakeANameHarmless(t *testing.T) {
	key := random(1, alphanumeric, 32)
	for _, name := range []string{"FACEBOOK_PAGE_TOKEN", "API_KEY_RS", "JWT_SECRET_RS256", "EXAMPLE_COM_PASS", "VAULT_SECRET_ID", "PUBLIC_KEY_PASSWORD"} {
		assertHidden(t, genericKind, name+` = "%s"`, key)
	}
	assertHidden(t, genericKind, "SECRET_ID: %s", someUUID())
	for _, name := range []string{
		"var pageToken", "query.page_token", "nextPageToken", "token.rs", "client_secret_id", "UserSecretsId", "PublicKeyToken", "compass", "kms_key", "psk_identity",
	} {
		assertClean(t, name+` = "`+key+`"`)
	}
}

func TestPlaceholdersAndVariablesPass(t *testing.T) {
	for _, value := range []string{
		"changeme", "P@ssw0rd!", "Str0ngP@ssw0rd123!", "correct-horse-battery-staple", "your_api_key_here", "<YOUR_API_KEY_V2>", "${DB_PASSWORD:-s3cr3t}",
		"{{ vault_db_password }}", "%(s3_v4_password)s", "abcdef1234567890abcdef1234567890", "a1b2c3d4e5f6g7h8", "00000000-0000-0000-0000-000000000000",
		"django-insecure-change-me-in-production", "ThisIsNotARealSecretKey123", "^(?=.*[a-z])(?=.*[0-9])[A-Za-z0-9]{8,}$", "/run/secrets/db_v2_password",
		"$2b$12$" + random(1, alphanumeric, 53), "sha256:" + random(1, hexDigits, 64), "2024-01-02T03:04:05Z", "Mot de passe oublié", "[masked generic-api-key]",
		`^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[a-zA-Z\d]{8,}$`, "$K8S_DB2_PW1_V3X",
	} {
		assertClean(t, `password: "`+value+`"`, "SECRET_KEY="+value, `<add key="Password" value="`+value+`"/>`)
	}
	assertClean(t, "curl -u admin:admin123 x", "curl -u 'elastic:changeme' x")
}

func TestIdentifiersPass(t *testing.T) {
	id := random(1, hexDigits, 32)
	assertClean(t,
		"KeyUsage: x509.KeyUsageCertSign,", "this.key=n.b64Url2Hex", "a.password=n.b64Url2Hex,b.token=t.h2b64u(e3,r4)", "this.secret=b64Url2Hex;",
		"key = x509.MarshalPKCS1PrivateKey(k)", "privateKey: PKCS8EncodedKeySpec", "token = base64UrlEncodedSha256Hmac", "password = s3Cfg.db2Pw1x9",
		"secret = b64d(h2b(x1,y2))[0:32]", `key: "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"`, `token = "oauth2AccessTokenV2Response"`,
		"if !s.ReadUint16"+"LengthPrefixed(&a) {", "AAAA+EAAA"+random(1, alphanumeric, 40)+"+AAAA", "'getToken',\n  '"+id+"',", random(1, alphanumeric, 24)+"Key: "+id,
		"heroku_app = 00000000-1111-2222-3333-444444444444", "adafruit_client = default_settings_of_the_client_1", "this.password=h2b64uJq;",
		"twitter_client = OAuth2UserHandlerWithPKCE2",
		`key_id = "`+id+`"`, `publicKey: "`+id+`"`, `tokenizer = "`+id+`"`, `bypass = "`+id+`"`, `author: "`+id+`"`, `monkey = "`+id+`"`,
		`HeaderKeySessionID, "`+id+`"`, "Fix the token refresh in "+id, "Fix authorization in "+id, "API_TOKEN=\nCOMMIT="+id, "cache-key: "+id,
	)
}

func TestChecksumsInLockFilesPass(t *testing.T) {
	sha1, sha256, sum := random(1, hexDigits, 40), random(1, hexDigits, 64), inBase64(random(1, alphanumeric, 32))
	for _, pod := range []string{"AppAuth", "GTMAppAuth", "KeychainAccess", "firebase_auth", "react-native-app-auth", "DatadogCore", "OktaOidc", "GoogleAPI"} {
		assertClean(t, fmt.Sprintf("  %s: %s\n", pod, sha1))
	}
	assertClean(t,
		"SPEC CHECKSUMS:\n  Alamofire: "+sha1+"\n  JSONWebToken: "+sha1+"\n",
		`"https://deno.land/x/oak/token.ts": "`+sha256+`",`, `"src/secret.rs":"`+sha256+`"`,
		`  resolved "https://registry.yarnpkg.com/js-tokens/-/js-tokens-4.0.0.tgz#`+sha1+`"`, `"js-tokens": "sha512-`+sum+`"`,
		`"plug_auth": {:hex, :plug_auth, "1.0.0", "`+sha256+`", [:mix]}`, `  oauth (1.1.0) sha256=`+sha256, "example.com/token v1.0.0/go.mod h1:"+sum,
		`{file = "secret-1.0.tar.gz", hash = "sha256:`+sha256+`"},`, "uses: google-github-actions/auth@"+sha1, `github "openid/AppAuth" "`+sha1+`"`,
	)
	assertHidden(t, genericKind, "SPEC CHECKSUMS:\n  Alamofire: "+random(2, hexDigits, 40)+"\n\nci:\n  token: %s\n", sha1)
}

func TestPEMHeadersWithoutAKeyPass(t *testing.T) {
	header, footer, _ := strings.Cut(keyBlock(""), "\n\n")
	assertClean(t,
		"A key starts with `"+header+"`, has some lines of base64 that you must keep to yourself, and ends with `"+footer+"`.",
		`pem.replace("`+header+`", "").replaceAll(System.lineSeparator(), "").trim().replace("`+footer+`", "")`,
		keyBlock("MIIEpAIBAAKCAQEA...\n<paste the rest of your private key here, with its line breaks>"),
		keyBlock(strings.Repeat("X", 64)+"\n"+strings.Repeat("X", 64)),
		header+" is handled since "+random(1, hexDigits, 40)+", and so is "+footer,
		header+strings.Repeat(" and much more prose", 10)+" SHA256:"+random(1, alphanumeric, 43)+" "+footer,
	)
	for _, lineBreak := range []string{"\n", `\n`, " ", "\\n\" +\n  \"", "\n# ", "\")\nb.append(\""} {
		text := "if s == '" + header + "' {}\n" + strings.ReplaceAll(keyBlock(keyBody()), "\n", lineBreak)
		assert.Equal(t, []string{privateKeyKind}, kinds(New().Find(text)), text)
		assert.Equal(t, "if s == '"+header+"' {}\n[masked private-key]", New().Mask(text))
	}
	assert.Equal(t, "[masked private-key]", New().Mask(header+"\nProc-Type: 4,ENCRYPTED\n\n"+keyBody()))
}

func TestMaskedTextHasNoFindings(t *testing.T) {
	key := random(1, alphanumeric, 32)
	scanner := New("forgegate")
	for _, text := range []string{
		"kind: Secret\ndata:\n  a: " + random(2, alphanumeric, 120) + "\n  b: " + key,
		"kind: Secret\ndata:\n" + strings.Repeat("  a: "+key+"\n", 20),
		gateToken() + "AKIA" + random(1, upper+"234567", 16), "the password is forgegate", "curl -u app:" + key + " x",
		`<add key="Password" value="` + key + `" />`, keyBlock(keyBody()) + ": " + key,
	} {
		masked := scanner.Mask(text)
		assert.NotEqual(t, text, masked)
		assert.Empty(t, scanner.Find(masked), masked)
	}
	assert.Equal(t, "it is "+OwnMask, scanner.Mask("it is forgegate"))
	// Each mask completes the credential anew.
	assert.Equal(t, OwnMask, New("]abcdefg").Mask("]"+strings.Repeat("abcdefg", 20)))
	assertClean(t, "[masked github-pat]: "+key)
}
