package secrets

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValuesAreFoundByTheirPlace(t *testing.T) {
	for _, format := range []string{
		"mysql -p%s", "mysqldump -u app \\\n  -p'%s' app", "docker login -u app -p %s registry.example.com", "Run `sshpass -p %s ssh a@b`.",
		"redis-cli -h cache -a %s ping", `gh secret set DEPLOY --body "%s"`, `echo "%s" | docker login -u app --password-stdin`,
		`ConvertTo-SecureString "%s" -AsPlainText`, "CREATE USER 'app' IDENTIFIED BY '%s';", "alter user app identified by %s;",
		`curl -H "Cookie: theme=dark; session=%s" x`, `{"Cookie": "JSESSIONID=%s; a=b"}`, `request.setValue("%s", forHTTPHeaderField: "X-API-Key")`,
	} {
		for _, value := range someKeys() {
			assertHidden(t, genericKind, format, value)
		}
		for _, value := range []string{"$MYSQL_ROOT_PASSWORD", "${{secrets.REGISTRY_PW}}", "your-password-goes-here"} {
			assertClean(t, strings.Replace(format, "%s", value, 1))
		}
	}
	id := random(1, alphanumeric, 32)
	assertClean(t, "mysql -u app -p "+id, "docker login && mkdir -p "+id, "redis-cli ping\ncp -a "+id, "echo "+id+" | cat", "Cookie: visitor="+id,
		`request.setValue("`+id+`", forHTTPHeaderField: "Idempotency-Key")`)
}

func TestChosenPasswordsAreFoundWhereOnlyAPasswordStands(t *testing.T) {
	const nuget = `<add key="ClearTextPassword" value="%s" />`
	for _, password := range []string{"Summer" + "2024", "bluehorse" + "42battery", "Winter" + "2023!", "xmas" + "tree1987"} {
		assertHidden(t, "curl-auth-user", "Run `curl -u %s`.", "deploy:"+password)
		assertHidden(t, genericKind, nuget, password)
	}
	for _, password := range []string{"admin123", "MyPassword2024", "abcd1234", "%NUGET_V3%", "${DEPLOY_V2}", "welcome1", "bluehorse", "19870412", "2024-01-02T03:04"} {
		assertClean(t, "curl -u deploy:"+password+" x", strings.Replace(nuget, "%s", password, 1))
	}
}

func TestURLsThatAreCredentialsAreFound(t *testing.T) {
	for kind, c := range map[string][2]string{
		"discord-webhook":        {"https://discord.com/api/webhooks/" + random(1, digits, 18) + "/%s", random(1, alphanumeric, 68)},
		"telegram-bot-api-token": {"https://api.telegram.org/bot%s/sendMessage", random(1, digits, 10) + ":AA" + random(1, alphanumeric, 33)},
		"azure-sas-signature":    {"https://a.blob.core.windows.net/b?sp=r&sig=%s&sr=b", url.QueryEscape("+/" + random(1, alphanumeric, 41) + "=")},
	} {
		assert.Equal(t, strings.Replace(c[0], "%s", "[masked "+kind+"]", 1), New().Mask(strings.Replace(c[0], "%s", c[1], 1)))
		assertClean(t, strings.Replace(c[0], "%s", strings.Repeat("x", 68), 1))
	}
}

func TestValuesAreFoundUnderTheirHeading(t *testing.T) {
	id := random(9, alphanumeric, 32)
	for _, format := range []string{
		"username,password\napp,%s", "\ufeffAccess key ID,Secret access key\r\n" + id + ",%s\r\n", "a;token;b\n1;;2\n1;%s;" + id,
		"Users:\n\"name\",\"password\"\n\"Doe, J\",\"%s\"\n", "password\tuser\n%s\tapp",
	} {
		for _, value := range someKeys() {
			assertHidden(t, genericKind, format, value)
		}
	}
	assertClean(t, "name,key\na,"+id, "user,password\na,changeme123", "user,password\n\na,"+id, "First, the token\nthen,"+id, "token,\n"+id+",")
}
