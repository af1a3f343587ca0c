package gitcache

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// cursor is where a page starts: at an item of a commit's answer, and at a byte of that item.
type cursor struct {
	commit       string
	item, offset int
}

const pinDigits = 12

var errPageToken = fault.Invalid("page_token is not from this call, or what it pages has changed: start again without it")

func (c cursor) token() string {
	return fmt.Sprintf("%s-%x-%x", c.commit[:pinDigits], c.item, c.offset)
}

func parseCursor(token string) (c cursor, err error) {
	commit, rest, _ := strings.Cut(token, "-")
	c.commit = commit
	_, err = fmt.Sscanf(rest, "%x-%x", &c.item, &c.offset)
	if err != nil || len(commit) != pinDigits || c.item < 0 || c.offset < 0 || c.token() != token {
		return c, errPageToken
	}
	return c, nil
}

// start resolves ref for a first page. Later pages stay on that commit though the branch moves.
func (v *View) start(ctx context.Context, field, ref, token string) (c cursor, err error) {
	if token == "" {
		c.commit, err = v.resolveForRead(ctx, field, ref)
		return c, err
	}
	if c, err = parseCursor(token); err != nil {
		return c, err
	}
	c.commit, err = v.pinned(ctx, ref, c.commit)
	return c, err
}

// pinned returns the commit that a page token abbreviates.
func (v *View) pinned(ctx context.Context, ref, pin string) (id string, err error) {
	if id, err = v.reachable(ctx, pin); err == nil && id == "" {
		if _, err = v.inPull(ctx, ref); err == nil {
			id, err = v.reachable(ctx, pin)
		}
	}
	if err == nil && id == "" {
		err = errPageToken
	}
	return id, err
}

// fitting returns how much of data goes into room: whole lines, or part of a line longer than that.
func fitting(data string, room int) int {
	if len(data) <= room {
		return len(data)
	}
	if end := strings.LastIndexByte(data[:room], '\n'); end >= 0 {
		return end + 1
	}
	end := room
	for end < len(data) && end < room+utf8.UTFMax-1 && !utf8.RuneStart(data[end]) {
		end++
	}
	return end
}

// subpath checks a path that narrows a read. The root is "" or ".", and a folder may end
// with "/", as list_files prints it.
func subpath(field, path string) (string, error) {
	if path = strings.TrimSuffix(path, "/"); path == "" || path == "." {
		return "", nil
	}
	return path, names.Path(field, path)
}

func literal(path string) string { return ":(literal)" + path }
