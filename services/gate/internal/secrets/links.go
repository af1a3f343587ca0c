package secrets

import "regexp"

// A link is what stands between a name and its value. These are its parts.
const (
	quote = `(?:\\*["'\x60]|\\+u002[27]|&quot;|[“‘])` // escaped as often as the text was put into a string
	blank = `(?:[ \t]|\\+t)*`
	space = `(?:\s|\\n",\s*"|\\+[nrt\n])*` // a notebook has a string for each line
	// A short string with its quotes.
	literal = `(?:\\?"[^"\n]*"|'[^'\n]*')`

	nameEnd = `(?:` + quote + `)?(?:\[\d*\]|[\])*]{0,2}| \([\w ]+\))` + blank
	// As in Python, TypeScript and Rust; Go and Visual Basic; C#.
	typeName = `(?:\??:[\w.&'<>?| ]*(?:\[.*\][ |\w]*)?|(?i:(?:as )?string) *|\{[\w; ]*\} *)`
	operator = `(?:` + typeName + `?[:?|]{0,2}=|[=!]==?|=>|<-|:\*{0,2}|：|\|\||\?[?:]|or|is:?|for [\w .-]+(?::| is))`
	// The name and the value are two fields, as in Kubernetes, Terraform and XML. Others may stand between them.
	otherFields = `(?:` + space + `"?[\w:]+"? *[:=] *(?:` + literal + `|[\w.]+),?)*`
	valueField  = `[,{:]?` + otherFields + `(?:` + space + `(?:` + quote + `)?(?i:value|default)(?:` + quote + `)? *[:=]|>)|` +
		`(?:</\w+)?>\s*<(?:string|value)>`
	// As in SecretStr(b"…"), []byte("…") and auth=("user", "…").
	calls   = `(?:(?:new )?[\w.:&\[\]]*\(` + space + `(?:default *= *)?){0,2}`
	opening = `(?:(?:[bfruLR@$]|u8|r#|<<)?(?:` + quote + `){1,3}|\[=*\[|<!\[CDATA\[)`
	user    = `\(` + quote + `[\w.@-]+` + quote + `, *`

	// An unquoted value is on the name's line, or indented below it.
	beforeValue = `(?:` + blank + `|` + blank + `(?:[|>][+-]?)?\r?\n[ \t]+(?:- )?|` + space + `(?:` + calls + `|\[` + space + `|` + user + `)` + opening + `)`

	assignment = nameEnd + `(?:` + operator + `|` + valueField + `)` + beforeValue + `|` +
		quote + `(?:,|\) *\{)` + space + opening + `|` + // setenv("NAME", "…") and fetch("NAME") { "…" }
		`, *<<"| *:?= *(?:` + literal + `, *)+` + opening // {password, <<"…">>} and user, password = "app", "…"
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

var (
	secretLink = linkPattern(assignment, juxtaposition)
	// As in API_KEYS = {"prod": "…"}. The group is the entry's name.
	entryLink = linkPattern(nameEnd + operator + ` *[{\[][^{}\[\]]*?([\w.-]+)(?:` + quote + `)? *(?::|=>?) *` + opening)
	// A terminal's colour code, which a link may have anywhere.
	colour = compiled(`(?:\x1b|\\u001[bB])\[[\d;]*m`)
)

func linkPattern(forms ...string) func() *regexp.Regexp { return anyOf(`^(?:`, forms, `)$`) }
