// Package footer signs the texts that agents post. Anyone can type a footer, so it proves
// nothing: it tells readers which agent wrote a text, and lets the gate find it again.
package footer

import (
	"regexp"
	"strings"
)

const start = "<!-- forgegate:"

var pattern = regexp.MustCompile(`^<!-- forgegate:([a-z0-9]*) -->\r?\n<sub>([A-Za-z0-9._-]+) via forgegate</sub>\s*$`)

// Footer names the write that made a text, and its agent.
type Footer struct{ Operation, Agent string }

// Marker is the part of a footer that is unique to one write.
func Marker(operation string) string { return start + operation + " -->" }

// Sign adds the footer to a text. The marker comes first, so that it closes
// a comment that the text leaves open to hide the name.
func (f Footer) Sign(text string) string {
	if text != "" {
		text += "\n\n"
	}
	return text + Marker(f.Operation) + "\n<sub>" + f.Agent + " via forgegate</sub>"
}

// Cut returns a text without its footer, and the footer, which is zero if there is none.
func Cut(signed string) (string, Footer) {
	at := strings.LastIndex(signed, start)
	if at < 0 {
		return signed, Footer{}
	}
	match := pattern.FindStringSubmatch(signed[at:])
	if match == nil {
		return signed, Footer{}
	}
	text, plain := strings.CutSuffix(signed[:at], "\n\n")
	if !plain {
		// A browser saves an edit with CRLF.
		text = strings.TrimSuffix(text, "\r\n\r\n")
	}
	return text, Footer{Operation: match[1], Agent: match[2]}
}

// Strip returns a text without its footer.
func Strip(signed string) string {
	text, _ := Cut(signed)
	return text
}

// Signed reports whether a text has a footer.
func Signed(text string) bool {
	_, f := Cut(text)
	return f.Agent != ""
}
