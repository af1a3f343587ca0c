package secrets

import "regexp"

// A link is what stands between a name and its value. These are its parts.
const (
	quote = `(?:\\*["'\x60]|\\+u002[27]|&quot;|[“‘])` // escaped as often as the text was put into a string
	blank = `(?:[ \t]|\\+t)*`
	space = `(?:\s|\\+[nrt\n])*`

	nameEnd = `(?:` + quote + `)?(?:\[\d*\]|[\])*]{0,2}| \([\w ]+\))` + blank
	// As in Python, TypeScript and Rust; Go and Visual Basic; C#.
	typeName = `(?:\??:[\w.&'<>?| ]*(?:\[.*\][ |\w]*)?|(?i:(?:as )?string) *|\{[\w; ]*\} *)`
	operator = `(?:` + typeName + `?[:?|]{0,2}=|[=!]==?|=>|<-|:\*{0,2}|\|\||\?[?:]|or|is:?|for [\w .-]+(?::| is))`
	// The name and the value are two fields, as in Kubernetes, Terraform and XML.
	valueField = `(?:[,{:]?` + space + `(?:type *= *string` + space + `)?(?:` + quote + `)?(?i:value|default)(?:` + quote + `)? *[:=]|` +
		`>|</key>\s*<string>|>\s*<value>)`
	// As in SecretStr(b"…"), []byte("…") and auth=("user", "…").
	calls   = `(?:(?:new )?[\w.:&\[\]]*\(` + space + `(?:default *= *)?){0,2}`
	opening = `(?:[bfruLR@$]|u8|r#)?(?:` + quote + `){1,3}`
	user    = `\(` + quote + `[\w.@-]+` + quote + `, *`

	// An unquoted value is on the name's line, or indented below it.
	beforeValue = `(?:` + blank + `|` + blank + `(?:[|>][+-]?)?\r?\n[ \t]+(?:- )?|` + space + `(?:` + calls + `|\[` + space + `|` + user + `)` + opening + `)`

	assignment = nameEnd + `(?:` + operator + `|` + valueField + `)` + beforeValue + `|` +
		quote + `,` + space + opening // setenv("NAME", "…")
	// As in --password …, #define TOKEN "…", setToken("…"), "Bearer " + "…" and a table's row.
	juxtaposition = `[ \t]+(?:\| *)?(?:` + opening + `)?|[({]` + space + opening + `|:? ?` + quote + ` *[+.] *` + opening
	scheme        = `[\w-]{2,16} +(?:` + quote + ` *[+.] *` + opening + `)?`
)

var links = map[hint]func() *regexp.Regexp{
	weakHint:     linkPattern(assignment, user+opening),
	tokenHint:    secretLink,
	passwordHint: secretLink,
	headerHint:   linkPattern(juxtaposition, `(?:`+assignment+`|[ \t]+`+opening+`)(?:`+scheme+`)?`),
}

var secretLink = linkPattern(assignment, juxtaposition)

func linkPattern(forms ...string) func() *regexp.Regexp { return anyOf(`^(?:`, forms, `)$`) }
