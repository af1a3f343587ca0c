package gitcache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const (
	maxMatchLineBytes = 500
	maxMaskedSearches = 10
)

// SearchCode finds lines in the text files of a commit.
func (v *View) SearchCode(ctx context.Context, req *pb.SearchCodeRequest) (*pb.SearchCodeResponse, error) {
	if req.GetQuery() == "" || strings.ContainsAny(req.GetQuery(), "\n\x00") {
		return nil, fault.Invalid("query must be one line of text: search for a line, and ask for context_lines around it")
	}
	path, err := subpath("path", req.GetPath())
	if err != nil {
		return nil, err
	}
	if v.Empty() {
		return &pb.SearchCodeResponse{Note: emptyNote}, nil
	}
	return healing(ctx, v, func() (*pb.SearchCodeResponse, error) { return v.search(ctx, req, path) })
}

func (v *View) search(ctx context.Context, req *pb.SearchCodeRequest, path string) (*pb.SearchCodeResponse, error) {
	at, err := v.start(ctx, "ref", req.GetRef(), req.GetPageToken())
	if err != nil {
		return nil, err
	}
	tree, err := v.store.treeOf(ctx, at.commit)
	if err != nil {
		return nil, err
	}
	// A search must not tell what a credential is by what it matches. So if it meets one, it starts again on a copy with that file masked.
	masked := v.change("")
	defer masked.Close()
	for range maxMaskedSearches {
		page := &matches{at: at, skip: at.item, room: PageBytes, ahead: 2 * int(req.GetContextLines()), view: v}
		if err := masked.store.grep(ctx, req, tree, path, page); err != nil || len(page.exposing) == 0 {
			return page.resp, err
		}
		if tree, err = masked.withMasked(ctx, tree, page.exposing); err != nil {
			return nil, err
		}
	}
	return nil, fault.Conflict("too many of these files hold a credential of the gate's: give a path")
}

func (s *store) grep(ctx context.Context, req *pb.SearchCodeRequest, tree, path string, page *matches) error {
	syntax, query, pattern := "--fixed-strings", req.GetQuery(), regexp.QuoteMeta(req.GetQuery())
	if req.GetRegex() {
		syntax, query, pattern = "--perl-regexp", withWindowsAnchors(query), query
	}
	args := []string{"grep", "-I", "-n", "-z", syntax, fmt.Sprintf("--context=%d", req.GetContextLines())}
	if req.GetIgnoreCase() {
		args, pattern = append(args, "--ignore-case"), "(?i)"+pattern
	}
	args = append(args, "-e", query, tree, "--")
	if path != "" {
		args = append(args, ":(glob)"+path)
	}
	page.locate, _ = regexp.Compile(pattern)

	limited, cancel := context.WithTimeout(ctx, MaxSearchTime)
	defer cancel()
	blank := *page
	err := s.tryWithFiles(limited, readingCopies, func() call {
		*page = blank
		page.resp = &pb.SearchCodeResponse{Commit: page.at.commit}
		return call{args: args, read: page.read, silent: true}
	})
	exit, failed := errors.AsType[*exitError](err)
	switch {
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return fault.Invalid("the search took more than %s, which is the limit: give a path, or a simpler query", MaxSearchTime)
	case failed && exit.stderr == "" && exit.code == 1:
		page.resp.Note = "nothing matches"
		if path != "" {
			page.resp.Note += "; in path, * stays within one folder and ** crosses folders, as in **/*.go"
		}
		return nil
	case failed && (strings.Contains(exit.stderr, "-e option") || strings.Contains(strings.ToLower(exit.stderr), "pcre")):
		reason := strings.TrimPrefix(strings.TrimPrefix(exit.stderr, "fatal: "), "-e option, ")
		reason = strings.Replace(reason, query, req.GetQuery(), 1)
		return fault.Invalid("query does not work as a Perl-style regular expression (%s): mend it, or leave regex off to find exact text", reason)
	}
	return s.suspect(err)
}

var (
	// queryStart matches a query's verbs, such as (*UTF), then its flags, then a leading ^.
	queryStart = regexp.MustCompile(`^((?:\(\*\w+\))*)(\(\?[a-z]+\))?(\^)?`)
	// queryParts finds in its group a CR that a query asks for. It passes over other escapes, and classes that exclude.
	queryParts = regexp.MustCompile(`(\\(?:[rR]|x\{?0*[dD]\b|015))|\\.|\[\^(?:\\.|[^\]])+\]`)
)

// withWindowsAnchors makes a leading ^ pass over a byte order mark, and $ match before the CR that git
// leaves on a line. No match may end in that CR, or \s$ would find every line. A query that asks for CR keeps its $.
func withWindowsAnchors(query string) string {
	start := queryStart.FindStringSubmatch(query)
	verbs, body := start[1], query[len(start[1]):]
	if start[3] != "" {
		body = start[2] + "^(?:\uFEFF)?+" + query[len(start[0]):]
	}
	asksForCR := slices.ContainsFunc(queryParts.FindAllStringSubmatch(query, -1), func(part []string) bool { return part[1] != "" })
	if !strings.Contains(query, "$") || asksForCR {
		return verbs + body
	}
	return verbs + `(*ANYCRLF)(?:` + body + `\E)(?<!\r)`
}

// matches gathers a page of `git grep` output into runs of lines.
type matches struct {
	resp       *pb.SearchCodeResponse
	at         cursor
	skip, room int
	// locate finds the match in a long line. It is nil for a pattern that only git understands.
	locate *regexp.Regexp
	// next is the line that would continue the last run.
	next int
	// ahead is how many lines past the page may still be the context of its last ones.
	ahead int
	view  *View
	// exposing lists the files in which a line that was found holds a credential.
	exposing []string
}

func (m *matches) read(out *bufio.Reader) error {
	for {
		// A path may hold a line end, so it is read up to its NUL.
		path, err := out.ReadString(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		_, path, _ = strings.Cut(strings.TrimSuffix(path, "\x00"), ":")
		var line string
		err = records('\n', func(record []byte) error {
			line = string(record)
			return errEnough
		})(out)
		if !errors.Is(err, errEnough) {
			return err
		}
		digits, line, _ := strings.Cut(line, "\x00")
		if len(m.view.credentialsIn(line)) > 0 && !slices.Contains(m.exposing, path) {
			m.exposing = append(m.exposing, path)
		}
		m.skip--
		if m.skip >= 0 {
			continue
		}
		if m.room <= 0 {
			m.resp.NextPageToken = m.at.token()
			if m.ahead == 0 {
				return errEnough
			}
			m.ahead--
			continue
		}
		number, _ := strconv.Atoi(digits)
		m.add(text(path), number, text(m.shorten(strings.TrimSuffix(line, "\r"))))
	}
}

func (m *matches) add(path string, number int, line string) {
	runs := m.resp.GetMatches()
	if number == m.next && runs[len(runs)-1].GetPath() == path {
		runs[len(runs)-1].Text += "\n" + line
	} else {
		m.resp.Matches = append(runs, &pb.Match{Path: path, Line: clamp(number), Text: line})
		m.room -= len(path) + 32
	}
	m.room -= len(line) + 2
	m.next = number + 1
	m.at.item++
}

func (m *matches) shorten(line string) string {
	if len(line) <= maxMatchLineBytes {
		return line
	}
	m.resp.Note = "long lines are shortened at …: read_files has them whole"
	if m.locate != nil {
		if found := m.locate.FindStringIndex(line); found != nil && found[0] > maxMatchLineBytes/2 {
			line = "…" + line[fitting(line, found[0]-maxMatchLineBytes/4):]
		}
	}
	if end := fitting(line, maxMatchLineBytes); end < len(line) {
		return line[:end] + "…"
	}
	return line
}
