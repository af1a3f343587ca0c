package rest

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

const excerptBytes, maxLineBytes = 8 << 10, 2 << 10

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

// errorMark is on the line with which a runner reports a failed step. Clean-up and the output of service containers follow it.
const errorMark = "##[error]"

var (
	timeStamp = regexp.MustCompile(`^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z `)
	colour    = regexp.MustCompile(`\x1b\[[\d;]*[A-Za-z]`)
)

// excerpt keeps the lines that lead up to a log's last error, or else its last lines.
type excerpt struct {
	// partial is the start of the line that is being written. returned is set just after a carriage return.
	partial  []byte
	returned bool
	// last has size bytes. Its lines never change, so toError can share them.
	last, toError []string
	size          int
	// inMessage is set while the lines of an error's message go on, which have no time of their own.
	inMessage bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	for _, b := range p {
		switch {
		case b == '\n':
			e.endLine()
		case b == '\r':
		case e.returned: // A progress bar writes over itself.
			e.partial = append(e.partial[:0], b)
		case len(e.partial) <= maxLineBytes:
			e.partial = append(e.partial, b)
		}
		e.returned = b == '\r'
	}
	return len(p), nil
}

func (e *excerpt) endLine() {
	line := string(e.partial)
	if e.partial = e.partial[:0]; len(line) > maxLineBytes {
		// It is cut between words, because half of a secret would not be masked.
		end := strings.LastIndexByte(line, ' ') + 1
		if at := strings.Index(line, errorMark); at >= 0 {
			end = max(end, at+len(errorMark))
		}
		line = line[:end] + "[cut]"
	}
	e.last, e.size = append(e.last, line), e.size+len(line)+1
	for e.size > excerptBytes {
		e.last, e.size = e.last[1:], e.size-len(e.last[0])-1
	}
	isError := strings.Contains(line, errorMark)
	if isError || e.inMessage {
		e.inMessage = timeStamp.MatchString(line) == isError
	}
	if isError || e.inMessage {
		e.toError = e.last
	}
}

func (e *excerpt) String() string {
	if len(e.partial) > 0 {
		e.endLine()
	}
	lines := e.toError
	if lines == nil {
		lines = e.last
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(colour.ReplaceAllString(timeStamp.ReplaceAllString(line, ""), "") + "\n")
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}
