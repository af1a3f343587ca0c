// Package names refuses names that are not in canonical form. It never repairs one:
// a repaired name is not the name that the caller thinks was judged.
package names

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"forgegate/services/gate/internal/fault"
)

// Limits on a path and a branch name.
const (
	MaxPathBytes   = 4096
	MaxPathDepth   = 100
	MaxBranchBytes = 250
)

var (
	plain     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	objectID  = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	pseudoRef = regexp.MustCompile(`^(?i:(FETCH_|ORIG_|MERGE_)?HEAD)$`)
	// Emoji and several scripts need a joiner between two of their characters.
	joiner = regexp.MustCompile(`[^\x00-\x7f\p{Cf}](?:[\x{200c}\x{200d}][^\x00-\x7f\p{Cf}]+)+`)
	// Windows drops trailing dots and spaces, has 8.3 names, and reads ":" as a stream.
	gitFolder = regexp.MustCompile(`^(?i:\.git|git~1)[. ]*(:.*)?$`)
)

// Plain checks the name of a token, agent, team or handoff.
func Plain(field, name string) error {
	if !plain.MatchString(name) {
		return fault.Invalid("%s %.120q is not valid: use up to 100 ASCII letters, digits and . _ -, starting with a letter or digit", field, name)
	}
	return nil
}

// Repo is a repository's name in lower case. Forge and Owner may be empty.
type Repo struct{ Forge, Owner, Name string }

// ParseRepo reads "name", "owner/name" or "forge:owner/name".
func ParseRepo(text string) (Repo, error) {
	if text == "" {
		return Repo{}, fault.Invalid(`repo is required, for example "repo": "acme/example-app"`)
	}
	var r Repo
	rest, ok := text, true
	if forge, after, found := strings.Cut(rest, ":"); found {
		r.Forge, rest, ok = forge, after, repoPart(forge)
	}
	if owner, after, found := strings.Cut(rest, "/"); found {
		r.Owner, rest, ok = owner, after, ok && repoPart(owner)
	}
	r = Repo{strings.ToLower(r.Forge), strings.ToLower(r.Owner), strings.ToLower(rest)}
	// The forges serve "app.git" as app, and "app.wiki" as its wiki.
	if !ok || !repoPart(rest) || strings.HasSuffix(r.Name, ".git") || strings.HasSuffix(r.Name, ".wiki") {
		return Repo{}, fault.Invalid(`repo %.220q is not a repository name: use ASCII letters, digits and . _ -, as in "acme/example-app", with no URL or .git`, text)
	}
	return r, nil
}

func repoPart(part string) bool {
	other := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	return part != "" && len(part) <= 100 && part != "." && part != ".." && !strings.ContainsFunc(part, other)
}

// IsCommit reports whether text is a full object id.
func IsCommit(text string) bool { return objectID.MatchString(text) }

// Branch checks the name of a branch or tag.
func Branch(field, name string) error {
	if IsCommit(name) {
		return fault.Invalid("%s %q is not a valid name: it would shadow a commit id", field, name)
	}
	return Ref(field, name)
}

// Ref checks the name of a branch, tag or commit.
func Ref(field, name string) error {
	if why := refFlaw(name); why != "" {
		return fault.Invalid("%s %.260q is not a valid name: %s", field, name, why)
	}
	return nil
}

func refFlaw(name string) string {
	first, _, nested := strings.Cut(strings.ToLower(name), "/")
	switch {
	case len(name) > MaxBranchBytes:
		return "it is longer than 250 bytes"
	case pseudoRef.MatchString(name) || name == "@":
		return "git reserves it"
	case first == "refs" || nested && (first == "heads" || first == "tags" || first == "remotes"):
		return `give the short name, such as "fix/login"`
	case strings.HasPrefix(name, "-") || strings.HasSuffix(name, "."):
		return `it starts with "-" or ends with "."`
	case strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.ContainsAny(name, `~^:?*[\`):
		return `it has one of .. @{ ~ ^ : ? * [ \`
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || invisible(r) }):
		return "it has a space, or a control or invisible character"
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock") {
			return `a part of it is empty, starts with "." or ends with ".lock"`
		}
	}
	return ""
}

// Path checks a path inside a repository.
func Path(field, path string) error {
	if why := pathFlaw(path); why != "" {
		return fault.Invalid("%s %.300q is not a valid path: %s", field, path, why)
	}
	return nil
}

// NewPath checks the last part of a path that does not exist yet. Windows reads
// "CLAUDE.md." and "CLAUDE.md::$DATA" as CLAUDE.md, which a guard would not.
func NewPath(field, path string) error {
	if strings.HasSuffix(path, ".") || strings.HasSuffix(path, " ") || strings.Contains(path[strings.LastIndex(path, "/")+1:], ":$") {
		return fault.Invalid(`%s %.300q is not a valid path: on Windows a name that ends in a dot or a space, or has ":$", is another name`, field, path)
	}
	if name := joiner.ReplaceAllString(path[strings.LastIndex(path, "/")+1:], ""); visible(name) != name {
		return fault.Invalid("%s %.300q is not a valid path: it has an invisible character", field, path)
	}
	return nil
}

func pathFlaw(path string) string {
	switch {
	case len(path) > MaxPathBytes || strings.Count(path, "/") > MaxPathDepth:
		return "it is longer than 4,096 bytes or deeper than 100 folders"
	case strings.Contains(path, `\`):
		return `separate folders with "/"`
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl):
		return "it has a control character, or is not UTF-8"
	}
	for part := range strings.SplitSeq(visible(path), "/") {
		switch {
		case part == "" || part == "." || part == "..":
			return `write it from the repository's root, as in "src/main.go", with no empty, "." or ".." part`
		case strings.ContainsRune(".gG", rune(part[0])) && gitFolder.MatchString(part):
			return "git reserves .git"
		}
	}
	return ""
}

// visible drops what macOS ignores in a name: ".git" with such a character inside is still ".git" there.
func visible(path string) string {
	return strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return r
	}, path)
}

func invisible(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}
