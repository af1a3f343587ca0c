package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// Advertise writes the body of info/refs that follows the "# service" line and its flush.
// protocol is the Git-Protocol header.
func (v *View) Advertise(ctx context.Context, w io.Writer, push bool, protocol string) error {
	if !push {
		return v.advertiseFetch(ctx, w, protocol)
	}
	// Push options and atomic are offered so that the gate, and not git, says which it refuses and why.
	abilities := "\x00report-status delete-refs side-band-64k quiet atomic ofs-delta push-options object-format=" + string(v.refs.format)
	lines := v.refs.lines(nil)
	if len(lines) == 0 {
		lines = []string{v.refs.format.orZeros("") + " capabilities^{}"}
	}
	lines[0] += abilities
	var body strings.Builder
	for _, line := range lines {
		body.WriteString(pktline.Line(line + "\n"))
	}
	_, err := io.WriteString(w, body.String()+pktline.Flush)
	return err
}

// advertiseFetch lists the refs only under version 0 of the protocol. There the pull requests go before the final flush.
func (v *View) advertiseFetch(ctx context.Context, w io.Writer, protocol string) error {
	var listed strings.Builder
	err := v.uploadPack(ctx, call{args: []string{"--advertise-refs"}, read: into(v.store.room.counting(ctx, 2, &listed))}, protocol)
	if err == nil {
		_, err = io.WriteString(w, strings.TrimSuffix(listed.String(), pktline.Flush))
	}
	if err == nil && protocolVersion(protocol) == 0 && !v.Empty() {
		err = v.writePulls(ctx, w, []string{pullPrefix})
	}
	if err == nil {
		_, err = io.WriteString(w, pktline.Flush)
	}
	return err
}

func protocolVersion(header string) int {
	if slices.Contains(strings.Split(header, ":"), "version=2") {
		return 2
	}
	return 0
}

// writePulls lists the heads of pull requests. Their objects are fetched only when a client wants them.
func (v *View) writePulls(ctx context.Context, w io.Writer, prefixes []string) error {
	if len(prefixes) == 0 {
		return nil
	}
	heads, err := v.listPulls(ctx, prefixes...)
	if err == nil {
		_, err = io.WriteString(w, strings.Join(names.Of(heads.lines(), func(line string) string { return pktline.Line(line + "\n") }), ""))
	}
	return err
}

// lines returns "id name" for each ref, by name.
func (r *refs) lines(pulls PullHeads) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.heads)) {
		lines = append(lines, r.heads[name]+" refs/heads/"+name)
	}
	lines = append(lines, pulls.lines()...)
	for _, name := range slices.Sorted(maps.Keys(r.tags)) {
		lines = append(lines, r.tags[name]+" refs/tags/"+name)
	}
	return lines
}

// UploadPack answers one request of a clone or fetch. If that gets commits which are only in pull requests, handOut is told first.
func (v *View) UploadPack(ctx context.Context, r io.Reader, w io.Writer, protocol string, handOut func(pulls map[string][]int32) error) error {
	request := &Upload{spool: spool{cache: v.cache}, from: r, sender: "fetches of " + v.repo.name, limit: pb.MaxMessageBytes, tooLarge: errLongFetch}
	defer request.Close()
	if err := request.Await(ctx); err != nil {
		return err
	}
	asked, err := v.parseFetch(ctx, request.Reader())
	if err != nil {
		return err
	}
	history := v.store.historyBytes
	if err := v.admitWants(ctx, asked.others); err != nil {
		return err
	}
	if len(v.pulls) > 0 {
		heads := map[string][]int32{}
		for number, head := range v.pulls {
			heads[head] = append(heads[head], number)
		}
		commits, err := v.commitsOffBranches(ctx, v.store, heads)
		if err == nil {
			err = handOut(commits)
		}
		if err != nil {
			return err
		}
	}
	if err := v.writePulls(ctx, w, asked.pullPrefixes()); err != nil {
		return err
	}
	memory := request.size
	switch {
	case asked.wants && asked.haves:
		memory += packingBytes + history()/4
	case asked.wants:
		memory += packingBytes + history()
	}
	out := v.cache.startDownload(request.sender, w)
	err = v.uploadPack(ctx, call{in: request.Reader(), read: into(out), memory: memory}, protocol)
	return cmp.Or(out.finish(), err)
}

var errLongFetch = fault.Invalid("the fetch request has more than %d MB, which is the limit: fetch fewer refs", pb.MaxMessageBytes>>20)

// fetchRequest is what the gate needs to know of one.
type fetchRequest struct {
	// wants is set if it asks for objects, and haves if the client has some already.
	wants, haves bool
	// others has the wanted objects that are no ref's tip.
	others map[string]bool
	// lists is set if it asks for refs: those with one of the prefixes or, without any, all.
	lists    bool
	prefixes []string
}

// pullPrefixes returns what the request asks of pull requests. A mirror, which asks for all of refs/, gets none.
func (r fetchRequest) pullPrefixes() []string {
	const few = 100
	prefixes := slices.DeleteFunc(slices.Clone(r.prefixes), func(prefix string) bool { return !strings.HasPrefix(prefix, pullPrefix) })
	if r.lists && len(r.prefixes) == 0 || len(prefixes) > few {
		return []string{pullPrefix}
	}
	return prefixes
}

func (v *View) parseFetch(ctx context.Context, request *io.SectionReader) (fetchRequest, error) {
	asked := fetchRequest{others: map[string]bool{}}
	if err := v.store.room.take(ctx, 4*request.Size()); err != nil {
		return asked, err
	}
	for r := bufio.NewReader(request); hasMore(r); {
		err := pktline.Section(r, func(line string) error {
			want, wants := strings.CutPrefix(line, "want ")
			if id := want[:min(len(want), v.refs.format.hexSize())]; wants && !v.tips[id] {
				asked.others[id] = true
			}
			asked.wants, asked.haves = asked.wants || wants, asked.haves || strings.HasPrefix(line, "have ")
			asked.lists = asked.lists || strings.TrimSpace(line) == "command=ls-refs"
			if prefix, ok := strings.CutPrefix(line, "ref-prefix "); ok && asked.lists {
				asked.prefixes = append(asked.prefixes, strings.TrimSpace(prefix))
			}
			return nil
		})
		// Under version 0 the last section ends with "done" and no flush.
		if err != nil && hasMore(r) {
			return asked, fault.Invalid("the fetch request is not in git's protocol: %v", err)
		}
	}
	return asked, nil
}

func hasMore(r *bufio.Reader) bool {
	_, err := r.Peek(1)
	return !errors.Is(err, io.EOF)
}

// admitWants fetches the pull requests whose heads are wanted, and refuses objects that the forge's refs
// no longer reach. Under version 2 of its protocol, git would serve whatever the copy has.
func (v *View) admitWants(ctx context.Context, others map[string]bool) error {
	if visible, err := v.allVisible(ctx, others); visible || err != nil {
		return err
	}
	heads, err := v.PullHeads(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(heads, func(_ int32, head string) bool { return !others[head] })
	if err := v.include(ctx, heads); err != nil {
		return err
	}
	if visible, err := v.allVisible(ctx, others); !visible {
		return cmp.Or(err, fault.NotFound("the fetch asks for an object that no branch, tag or pull request of the repository has: fetch a branch, or try again"))
	}
	return nil
}

func (v *View) allVisible(ctx context.Context, commits map[string]bool) (bool, error) {
	if len(commits) == 0 {
		return true, nil
	}
	for id := range commits {
		if known, err := v.known(ctx, id); err != nil || known != id {
			return false, err
		}
	}
	return v.store.reaches(ctx, v.visibleTips(), slices.Collect(maps.Keys(commits))...)
}

// uploadPack runs git on the copy's objects with this view's refs. The call's args are its options.
func (v *View) uploadPack(ctx context.Context, c call, protocol string) error {
	stage, err := v.cache.scratch()
	if err != nil {
		return err
	}
	defer stage.remove()
	files := skeleton(v.refs.format)
	if v.DefaultBranch() != "" {
		files["HEAD"] = "ref: refs/heads/" + v.DefaultBranch() + "\n"
	}
	if lines := v.refs.lines(v.pulls); len(lines) > 0 {
		files["packed-refs"] = sortedRefs + strings.Join(lines, "\n") + "\n"
	}
	if err := writeFiles(stage.dir, files); err != nil {
		return err
	}
	c.args = slices.Concat([]string{"-c", "uploadpack.allowReachableSHA1InWant=true", "upload-pack", "--stateless-rpc"}, c.args, []string{stage.dir})
	c.env, c.memory = []string{fmt.Sprintf("GIT_PROTOCOL=version=%d", protocolVersion(protocol))}, c.memory+v.refs.gitBytes()
	err = v.store.try(ctx, c)
	// Under version 0, git ends a round of a shallow fetch by finding its input at an end.
	if exited(err, 128) && strings.Contains(err.Error(), "hung up unexpectedly") {
		return nil
	}
	if exited(err, 128) && strings.Contains(err.Error(), "corruption") {
		return v.store.damaged(err)
	}
	return v.store.blame(ctx, err, func(reason string) error { return fault.Invalid("git cannot serve the fetch: %s", reason) })
}
