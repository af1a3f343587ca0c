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
)

// Advertise writes the body of info/refs that follows the "# service" line and its flush.
// protocol is the Git-Protocol header.
func (v *View) Advertise(ctx context.Context, w io.Writer, push bool, protocol string) error {
	if !push {
		return v.uploadPack(ctx, call{args: []string{"--advertise-refs"}, read: into(w)}, protocol)
	}
	// Push options are offered so that the gate, and not git, says why they are refused.
	abilities := "\x00report-status delete-refs side-band-64k quiet atomic ofs-delta push-options object-format=" + string(v.refs.format)
	lines := v.refs.lines()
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

// lines returns "id name" for each ref, by name.
func (r *refs) lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.heads)) {
		lines = append(lines, r.heads[name]+" refs/heads/"+name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.tags)) {
		lines = append(lines, r.tags[name]+" refs/tags/"+name)
	}
	return lines
}

// UploadPack answers one request of a clone or fetch.
func (v *View) UploadPack(ctx context.Context, r io.Reader, w io.Writer, protocol string) error {
	request := &Upload{spool: spool{cache: v.cache}, from: r, sender: "fetches of " + v.repo.name, limit: pb.MaxMessageBytes, tooLarge: errLongFetch}
	defer request.Close()
	if err := request.Await(ctx); err != nil {
		return err
	}
	asked, err := v.parseFetch(ctx, request.Reader())
	if err != nil {
		return err
	}
	if err := v.checkWants(ctx, asked.others); err != nil {
		return err
	}
	memory := request.size
	switch {
	case asked.wants && asked.haves:
		memory += packingBytes + v.store.historyBytes()/4
	case asked.wants:
		memory += packingBytes + v.store.historyBytes()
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

// checkWants refuses objects that the forge's refs no longer reach. Under version 2 of its
// protocol, git would serve whatever the copy has.
func (v *View) checkWants(ctx context.Context, others map[string]bool) error {
	gone := fault.NotFound("the fetch asks for an object that no branch or tag of the repository has: fetch a branch, or try again")
	if len(others) == 0 {
		return nil
	}
	for id := range others {
		if known, err := v.known(ctx, id); err != nil || known != id {
			return cmp.Or(err, gone)
		}
	}
	if reached, err := v.store.reaches(ctx, maps.Keys(v.tips), slices.Collect(maps.Keys(others))...); !reached {
		return cmp.Or(err, gone)
	}
	return nil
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
	if lines := v.refs.lines(); len(lines) > 0 {
		files["packed-refs"] = sortedRefs + strings.Join(lines, "\n") + "\n"
	}
	if err := writeFiles(stage.dir, files); err != nil {
		return err
	}
	version := 0
	if slices.Contains(strings.Split(protocol, ":"), "version=2") {
		version = 2
	}
	c.args = slices.Concat([]string{"-c", "uploadpack.allowReachableSHA1InWant=true", "upload-pack", "--stateless-rpc"}, c.args, []string{stage.dir})
	c.env, c.memory = []string{fmt.Sprintf("GIT_PROTOCOL=version=%d", version)}, c.memory+v.refs.gitBytes()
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
