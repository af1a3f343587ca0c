package secrets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommitIDsPassAndGiteaTokensDoNot(t *testing.T) {
	for seed := range uint64(20) {
		sha := random(seed, hexDigits, 40)
		for _, format := range []string{
			"Deployed `ghcr.io/acme/api:%s`", "The first bad commit for auth is %s", "Fixed in token-refresh: %s", "- fix auth: `%s`",
			"image: acme/api:%s", "image: acme/token-service:sha-%s", "key: v1-deps-%s", `"@acme/auth": "0.0.0-canary-%s"`, `"js-tokens": "0.0.0-canary-%s"`,
			`"next-auth": "github:nextauthjs/next-auth#%s"`, `tokenContract = "0x%s"`, "\tsigningkey = %s",
		} {
			assertClean(t, strings.Replace(format, "%s", sha, 1))
		}
		for _, format := range []string{
			"token: %s", "GITEA_TOKEN=%s", "auth: %s", "Use this token: %s", "My PAT is %s", "the key is %s", "Set TOKEN_PROD: %s", "export auth=%s",
			"conf/token:%s", "conf/auth=%s", `signingKey = "%s"`, `private string _key = "%s";`,
		} {
			assertHidden(t, genericKind, format, sha)
		}
		assertHidden(t, genericKind, "token: %s", "prod-"+sha)
		assertHidden(t, genericKind, "private_key: %s", "0x"+random(seed, hexDigits, 64))
		assertHidden(t, genericKind, "Fixed in token-refresh: %s", random(seed, alphanumeric, 40))
	}
}

func TestRowKeysAndPublicValuesPass(t *testing.T) {
	assertClean(t, `{"key": "`+someUUID()+`"}`, `<li key="`+someUUID()+`">`, `"_key": "`+random(1, hexDigits, 32)+`"`,
		`stripeKey: "pk_live_`+random(1, alphanumeric, 24)+`"`, "signingkey = "+strings.ToUpper(random(1, hexDigits, 40)),
		"encryptedData:\n  password: AgB"+random(1, alphanumeric+"+/", 700), `secret_id: "arn:aws:kms:eu-west-1:`+random(1, alphanumeric, 40)+`"`)
	assertHidden(t, genericKind, "https://example.com/route?key=%s", someUUID())
	assertHidden(t, genericKind, `{"api_key": "%s"}`, someUUID())
}

func TestCutOffExamplesPass(t *testing.T) {
	header, claims := "eyJhbGciOiJIUzI1NiIs"+"InR5cCI6IkpXVCJ9", ".eyJ"+random(1, alphanumeric, 40)
	assertClean(t, "Authorization: Bearer "+header+"...", `"token": "`+header+claims+`..."`, "token: "+random(1, alphanumeric, 18)+"…")
	assertHidden(t, genericKind, "The token is %s...", random(1, alphanumeric, 24))
	assertHidden(t, headerKind, "Bearer %s...", header+"."+random(1, alphanumeric, 40)+"."+random(2, alphanumeric, 43))
	assert.Equal(t, "[masked jwt]...", New().Mask(header+claims+"."+random(2, alphanumeric, 43)+"..."))
}

func TestChecksumsOfTranslationsPass(t *testing.T) {
	lines := func(names ...string) (text string) {
		for seed, name := range names {
			text += "\n    " + name + ": " + random(uint64(seed), hexDigits, 32)
		}
		return text
	}
	assertClean(t, "version: 1\nchecksums:\n  app:"+lines("auth.password"), lines("home.title", "login.title", "login.email", "auth.password", "reset_password"))
	assert.Len(t, New().Find(lines("auth.password")), 1)
	assert.Len(t, New().Find(lines("a_token", "b_token", "c_token", "d_token")), 4)
	assert.Len(t, New().Find(lines("tenant", "app_id", "client_id", "client_secret")), 1)
}
