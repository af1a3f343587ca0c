package gitcache

import (
	"context"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/secrets"
)

// This file keeps the gate's own credentials, where someone has committed them, out of what reads tell.

// maskMargin is how far beyond a page a credential that reaches into it can start or end.
const maskMargin = 8 << 10

func (v *View) credentialsIn(content string) [][2]int {
	if v.Credentials == nil {
		return nil
	}
	return v.Credentials(content)
}

// masked returns content[from:to] with a mask in the place of each credential, even of one that is only partly in it.
func (v *View) masked(content string, from, to int) string {
	start := max(from-maskMargin, 0)
	spans := v.credentialsIn(content[start:min(to+maskMargin, len(content))])
	if len(spans) == 0 {
		return content[from:to]
	}
	var out strings.Builder
	for _, span := range spans {
		if first, end := max(start+span[0], from), min(start+span[1], to); first < end {
			out.WriteString(content[from:first] + secrets.OwnMask)
			from = end
		}
	}
	return out.String() + content[from:to]
}

func (v *View) maskedWhole(content string) string { return v.masked(content, 0, len(content)) }

// editMasked applies edits to a file as reads show it, and then puts the credentials back.
func (v *View) editMasked(path, content string, edits []*pb.Edit) (string, error) {
	spans := v.credentialsIn(content)
	if len(spans) == 0 {
		return applyEdits(path, content, edits)
	}
	edited, err := applyEdits(path, v.maskedWhole(content), edits)
	between := strings.Split(edited, secrets.OwnMask)
	switch {
	case err != nil || len(between) == 1:
		return edited, err
	case len(between) != len(spans)+1:
		return "", fault.Conflict("%q holds credentials where reads show %s: remove all of them, or none", path, secrets.OwnMask)
	}
	for i, span := range spans {
		between[i] += content[span[0]:span[1]]
	}
	return strings.Join(between, ""), nil
}

// withMasked returns a tree, which git can read, in which those files of another tree are masked.
func (ch *Change) withMasked(ctx context.Context, tree string, paths []string) (string, error) {
	files, changes := ch.store.snapshot(tree), map[string]entry{}
	for _, path := range paths {
		e, err := files.entry(ctx, path)
		if err != nil {
			return "", err
		}
		data, err := ch.store.read(ctx, e.id(), path, MaxFileBytes)
		if err != nil {
			return "", err
		}
		if err := ch.store.room.take(ctx, int64(len(data))); err != nil {
			return "", err
		}
		changes[path] = newEntry(e.mode, ch.store.add("blob", ch.view.maskedWhole(data)))
	}
	root, err := files.with(ctx, "", changes)
	if err != nil {
		return "", err
	}
	return root.id(), ch.onDisk(ctx)
}
