package rest

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

const excerptBytes = 8 << 10

// NoteNoLog sets the note that says why a check has no log.
func NoteNoLog(check *pb.Check, why string) {
	check.Note = "no log: " + why
	if check.GetUrl() != "" {
		check.Note += "; see " + check.GetUrl()
	}
}

// AddLog gives a check an excerpt of a job's log, or a note that says why not.
func (a *API) AddLog(ctx context.Context, r forge.Repo, job int64, check *pb.Check) {
	var log excerpt
	if err := a.Download(ctx, transport.Get(r, "the log of "+check.GetName(), "/actions/jobs/"+fmt.Sprint(job)+"/logs"), &log); err != nil {
		NoteNoLog(check, err.Error())
		return
	}
	check.LogTail = log.String()
}

// errorMark starts the line with which a runner reports a failed step. Clean-up and the output of service containers follow it.
var errorMark = []byte("##[error]")

// excerpt keeps the lines that lead up to a log's last error, or else its last lines.
type excerpt struct {
	// end has one byte more than is shown, which tells whether its first line is whole.
	end, toError []byte
	// inError is set while the line being written has the mark.
	inError bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	text, from := append(e.end, p...), len(e.end)
	overlap := max(from-len(errorMark)+1, 0)
	if at := bytes.LastIndex(text[overlap:], errorMark); at >= 0 {
		e.inError, from = true, overlap+at
	}
	if e.inError {
		rest, _, ended := bytes.Cut(text[from:], []byte("\n"))
		e.toError, e.inError = append(e.toError[:0], lastBytes(text[:min(from+len(rest)+1, len(text))])...), !ended
	}
	e.end = append(text[:0], lastBytes(text)...)
	return len(p), nil
}

func lastBytes(text []byte) []byte { return text[max(len(text)-excerptBytes-1, 0):] }

// logNoise is the time at the start of each line, and colours.
var logNoise = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]`)

// String starts at a whole line, because a secret that is cut in half would not be masked.
func (e *excerpt) String() string {
	for _, text := range [][]byte{e.toError, e.end} {
		if len(text) > excerptBytes {
			_, text, _ = bytes.Cut(text, []byte("\n"))
		}
		if len(text) > 0 {
			return strings.ToValidUTF8(string(logNoise.ReplaceAll(text, nil)), "\uFFFD")
		}
	}
	return ""
}
