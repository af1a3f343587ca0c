package secrets

import "strings"

const (
	// A command's other arguments, and the space before the next.
	arguments = `(?:[ \t](?:[^\n|;&]|\\\r?\n){0,120}?)?[ \t]`
	// A value, quoted or not, without the punctuation that may follow it.
	argument = `\\?["']?([^\s"'\x60\\]{7,}[^\s"'\x60\\;,.)])`
)

// addressRules are the formats of URLs that are a credential in themselves.
var addressRules = []ruleSpec{
	{ID: "discord-webhook", Regex: `discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d{17,20}/([\w-]{60,})`, Entropy: 4},
	{ID: "telegram-bot-api-token", Regex: `/bot(\d{5,16}:A[\w-]{34})`, Entropy: 4},
	{ID: "azure-sas-signature", Regex: `sig=((?:[A-Za-z0-9+/]|%2[BbFf]){43}(?:=|%3[Dd]))`, Entropy: 4},
}

// placeRules know where a secret stands that has no telling name before it.
var placeRules = []ruleSpec{
	randomIn(`\b(?:mysql|mariadb)[a-z-]{0,8}` + arguments + `-p` + argument),
	randomIn(`\b(?:login|sshpass)` + arguments + `-p[ =]?` + argument),
	randomIn(`\bredis-cli` + arguments + `-a ` + argument),
	randomIn(`\bsecret set` + arguments + `(?:-b|--body|--value)[ =]` + argument),
	randomIn(`\b(?:echo|printf) (?:-n |["']?%s["']? )?` + argument + `\\?["']? *\|` + arguments + `--(?:password-stdin|with-token)`),
	randomIn(`(?i)\bConvertTo-SecureString(?: -\w{1,12}){0,3} ` + argument),
	randomIn(`(?i)\bidentified (?:with \w{1,32} )?by ` + argument),
	randomIn(`(?i)\bcookie\\?["']?[:,] ?[^\n]{0,120}?(?:sess(?:ion)?(?:_?id)?|sid)=([\w%.:+/=-]{15,}[\w=])`),
	randomIn(`\b(?:set|add)Value[(:]@?"([^\s"]{12,})",? forHTTPHeaderField: ?@?"[\w-]*(?i:api-?key|token|secret|authorization)"`),
	{ID: urlKind, Regex: `\bjdbc:oracle:\w{1,8}:\w{1,128}/"?([^\s"@]{8,128})"?@`, isSecret: looksRandom},
	{ID: genericKind, Regex: `(?i)<add key="(?:ClearText)?Password"\s+value="([^"]{8,})"`, isSecret: isPassword},
}

func randomIn(pattern string) ruleSpec {
	return ruleSpec{ID: genericKind, Regex: pattern, isSecret: looksRandom}
}

func isPassword(value string) bool { return looksRandom(value) || looksChosen(value) }

// isCurlLogin judges the "user:password" after curl's -u.
func isCurlLogin(login string) bool {
	login = strings.Trim(login, `"'`)
	_, password, _ := strings.Cut(login, ":")
	return isSecretLogin(login) || looksChosen(strings.Trim(password, `"'`))
}
