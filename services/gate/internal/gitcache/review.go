package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

var errLongReview = fault.Invalid("the change needs approval, and its diff is over %d MB, the most that an approver is shown: send the files that need it by themselves", MaxReviewBytes>>20)

// reviewArgs shows a moved file whole: its new place may give it a meaning that nobody has reviewed.
var reviewArgs = append(slices.Clone(patchArgs), "--no-renames")

// review is an approver's text. It refuses to grow past the limit.
type review struct{ text strings.Builder }

func (r *review) Write(p []byte) (int, error) {
	if r.text.Len()+len(p) > MaxReviewBytes {
		return 0, errLongReview
	}
	return r.text.Write(p)
}

// showPatch adds a diff to a review.
func (s *store) showPatch(ctx context.Context, out *review, args []string) error {
	var part review
	err := s.patch(ctx, args, func(r *bufio.Reader) error {
		part.text.Reset()
		return into(s.room.counting(ctx, answerCopies, &part))(r)
	})
	if err == nil {
		_, err = io.WriteString(out, part.text.String())
	}
	return err
}

// Diff shows an approver the commits that the branch gains or loses, the diff of each new
// commit as it was judged, what the gained commits change, and the final text of the Markdown files.
func (ch *Change) Diff(ctx context.Context) (string, []*pb.Document, error) {
	if err := ch.onDisk(ctx); err != nil {
		return "", nil, err
	}
	var out review
	gains, err := ch.showMovement(ctx, &out)
	if err != nil {
		return "", nil, err
	}
	for _, c := range ch.commits {
		if err := ch.showCommit(ctx, &out, c); err != nil {
			return "", nil, err
		}
	}
	if gains && ch.Update.GetOldCommit() != "" {
		if err := ch.showNet(ctx, &out); err != nil {
			return "", nil, err
		}
	}
	documents, err := ch.documents(ctx)
	return text(out.text.String()), documents, err
}

// showMovement lists the commits, other than new ones, that the branch gains and loses.
func (ch *Change) showMovement(ctx context.Context, out *review) (gains bool, err error) {
	u, trunk := ch.Update, ch.view.Head(ch.view.DefaultBranch())
	if u.GetOldCommit() == "" && len(ch.commits) == 0 {
		fmt.Fprintf(out, "The new branch starts at commit %s.\n\n", u.GetNewCommit())
	}
	if u.GetNewCommit() == "" {
		fmt.Fprintf(out, "The branch is deleted at commit %s.\n\n", u.GetOldCommit())
	}
	before := out.text.Len()
	err = ch.showLog(ctx, out, "Commits on the forge that the branch gains:", ch.foundations(), cmp.Or(u.GetOldCommit(), trunk))
	if gains = out.text.Len() > before; err != nil || !u.GetRewrite() && u.GetNewCommit() != "" {
		return gains, err
	}
	return gains, ch.showLog(ctx, out, "Commits that the branch loses:", []string{u.GetOldCommit()}, cmp.Or(u.GetNewCommit(), trunk))
}

// showNet shows the branch before against after. Whoever lets another branch's commits into this one should see their files.
func (ch *Change) showNet(ctx context.Context, out *review) error {
	var net review
	net.text.WriteString("\nAll that changes on the branch, with the commits that it gains:\n\n")
	err := ch.store.showPatch(ctx, &net, slices.Concat(reviewArgs, []string{ch.Update.GetOldCommit(), ch.Update.GetNewCommit(), "--"}))
	if err == nil {
		_, err = io.WriteString(out, net.text.String())
	}
	if errors.Is(err, errLongReview) {
		_, err = io.WriteString(out, "\nThe gained commits change too much to show here: read them on the forge.\n")
	}
	return err
}

func (ch *Change) showLog(ctx context.Context, out *review, title string, tips []string, except string) error {
	if len(tips) == 0 {
		return nil
	}
	if except != "" {
		tips = append(tips, "^"+except)
	}
	var log review
	err := ch.store.run(ctx, call{
		args: []string{"log", "--no-mailmap", "--format=  %h %an: %s", "--stdin"},
		in:   strings.NewReader(strings.Join(tips, "\n") + "\n"), read: into(ch.store.room.counting(ctx, answerCopies, &log)),
	})
	if err == nil && log.text.Len() > 0 {
		_, err = fmt.Fprintf(out, "%s\n%s\n", title, log.text.String())
	}
	return err
}

func (ch *Change) showCommit(ctx context.Context, out *review, c *examined) error {
	title := "commit"
	// A commit that the gate builds is built again when it is approved, with another id.
	if ch.Update.GetPushed() {
		title += " " + c.id
	}
	if len(c.parents) > 1 {
		title += "\nMerge: " + strings.Join(c.parents, " ") + " (shown: what git would not have done by itself)"
	}
	// Indented, a message cannot pass for a diff.
	if _, err := fmt.Fprintf(out, "%s\nAuthor: %s\n\n    %s\n\n", title, c.author, strings.ReplaceAll(c.message, "\n", "\n    ")); err != nil {
		return err
	}
	for _, base := range c.baselines {
		if err := ch.showAgainst(ctx, out, base, c.tree); err != nil {
			return err
		}
	}
	return nil
}

func (ch *Change) showAgainst(ctx context.Context, out *review, base baseline, tree string) error {
	args := slices.Concat(reviewArgs, []string{cmp.Or(base.tree, ch.store.format.id("tree", "")), tree, "--"})
	if base.only == nil {
		return ch.store.showPatch(ctx, out, args)
	}
	const pathsPerRun = 200 // A command line has a limit.
	for paths := range slices.Chunk(base.only, pathsPerRun) {
		if err := ch.store.showPatch(ctx, out, slices.Concat(args, names.Of(paths, literal))); err != nil {
			return err
		}
	}
	return nil
}

func (ch *Change) documents(ctx context.Context) (documents []*pb.Document, err error) {
	touched := map[string]bool{}
	for _, c := range ch.Update.GetCommits() {
		for _, f := range c.GetFiles() {
			if slices.Contains([]string{".md", ".markdown"}, strings.ToLower(path.Ext(f.GetPath()))) {
				touched[f.GetPath()] = true
			}
		}
	}
	files, err := ch.store.snapshotOf(ctx, ch.Update.GetNewCommit())
	if err != nil {
		return nil, err
	}
	room := MaxReviewBytes
	for _, name := range slices.Sorted(maps.Keys(touched)) {
		e, err := files.entry(ctx, name)
		if err != nil {
			return nil, err
		}
		if e.kind() != "file" {
			continue
		}
		data, err := ch.store.read(ctx, e.id(), name, MaxReviewBytes)
		if room -= len(data); err != nil || room < 0 {
			return nil, cmp.Or(err, errLongReview)
		}
		if err := ch.store.room.take(ctx, answerCopies*int64(len(data))); err != nil {
			return nil, err
		}
		documents = append(documents, &pb.Document{Path: name, Text: text(data)})
	}
	return documents, nil
}

// Unreadable reports whether a file's new content is anything but a short text in UTF-8.
func (ch *Change) Unreadable(ctx context.Context, f *pb.PlannedFile) (bool, error) {
	const maxBytes = 1 << 20
	defer ch.store.room.scope()()
	if h, err := ch.store.info(ctx, f.GetNewBlob()); err != nil || h.size > maxBytes {
		return true, err
	}
	data, err := ch.store.read(ctx, f.GetNewBlob(), f.GetPath(), maxBytes)
	return !isUTF8(data) || looksBinary(data), err
}

// Texts visits both versions of each changed file, as far as a diff could show them.
func (ch *Change) Texts(ctx context.Context, visit func(text string)) error {
	seen := map[string]bool{}
	read := func(mode, id string) error {
		if kindOf(mode) != "file" || seen[id] {
			return nil
		}
		seen[id] = true
		defer ch.store.room.scope()()
		h, err := ch.store.info(ctx, id)
		if err != nil || h.size > MaxReadBytes {
			return err
		}
		data, err := ch.store.read(ctx, id, id, MaxReadBytes)
		visit(text(data))
		return err
	}
	for _, commit := range ch.Update.GetCommits() {
		for _, f := range commit.GetFiles() {
			if err := cmp.Or(read(f.GetOldMode(), f.GetOldBlob()), read(f.GetNewMode(), f.GetNewBlob())); err != nil {
				return err
			}
		}
	}
	return nil
}
