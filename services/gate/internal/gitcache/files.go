package gitcache

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"regexp"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

const (
	chunkBytes   = 1 << 20
	overlapBytes = 8 << 10
	// maxComparedLines bounds memory. All of a longer file counts as added.
	maxComparedLines = 1 << 20
	maxKeyLines      = 200
	// smallBlobBytes is the size up to which a blob is scanned without taking room.
	smallBlobBytes = 64 << 10
	// hashesBytes is what a line takes in the outlines of two versions.
	hashesBytes = 16
	// lineBytes is the most that a line takes while two versions are compared.
	lineBytes = 64
	// factsBytes is what a changed file takes on its way through the policy and into the audit log.
	factsBytes = 2500
)

// Files visits each changed path of each commit. Before that, added gets each run of the
// file's new lines, or all of a binary file, in chunks that overlap.
// It also gets each commit's headers, with an empty path. Git's diff is
// not used, so no attribute can hide anything.
func (ch *Change) Files(
	ctx context.Context,
	visit func(commit int, f *pb.PlannedFile, facts *pb.FileFacts) error,
	added func(path string, run Run) error,
) error {
	if err := admission.Need(ctx, factsBytes*ch.spent.files+answerCopies*(ch.spent.pathBytes+ch.spent.messageBytes)); err != nil {
		return err
	}
	s := &scanner{store: ch.store, seed: maphash.MakeSeed(), buffer: bufio.NewReaderSize(nil, smallBlobBytes), roomFor: smallBlobBytes}
	moves := tracked{change: ch}
	for i, planned := range ch.Update.GetCommits() {
		if err := added("", Run{Line: 1, Text: ch.commits[i].headers}); err != nil {
			return err
		}
		deleted := map[string]string{}
		for _, f := range planned.GetFiles() {
			if f.GetNewMode() == "" {
				deleted[f.GetOldBlob()] = f.GetPath()
			}
		}
		for _, f := range planned.GetFiles() {
			facts, err := s.file(ctx, f, func(run Run) error { return added(f.GetPath(), run) })
			if err != nil {
				return err
			}
			facts.Commit = clamp(i)
			if from := deleted[f.GetNewBlob()]; from != "" && f.GetOldMode() == "" {
				if facts.UnchangedFrom, err = moves.ifTracked(ctx, from, f.GetNewBlob()); err != nil {
					return err
				}
			}
			if err := visit(i, f, facts); err != nil {
				return err
			}
		}
	}
	return nil
}

// tracked tells a file that the branch or the default branch has from one that has only just come in.
type tracked struct {
	change *Change
	trees  []*snapshot
}

// ifTracked returns the path if one of those has the blob there, or else "".
func (t *tracked) ifTracked(ctx context.Context, path, blob string) (string, error) {
	for _, tip := range t.change.accepted(nil)[len(t.trees):] {
		files, err := t.change.store.snapshotOf(ctx, tip)
		if err != nil {
			return "", err
		}
		t.trees = append(t.trees, files)
	}
	for _, files := range t.trees {
		if e, err := files.entry(ctx, path); err != nil || e.id() == blob {
			return path, err
		}
	}
	return "", nil
}

// scanner reads blobs as streams, reusing its memory from file to file.
type scanner struct {
	store  *store
	seed   maphash.Seed
	buffer *bufio.Reader
	runs   runs
	total  int64
	// roomFor is the size of the largest blob for which it has taken room.
	roomFor int64
}

// outline is what one pass learns of a blob.
type outline struct {
	size   int64
	binary bool
	lines  int
	// hashes has one per line, or none if the blob is binary or has too many.
	hashes []uint64
	// keys has the part of hashes that each private key takes up.
	keys [][2]int
	// public counts the PEM blocks that are certificates or public keys, and blocks counts all.
	public, blocks int
}

var publicBlock = regexp.MustCompile(`-----BEGIN (?:(?:TRUSTED |X509 )?CERTIFICATE(?: REQUEST)?|X509 CRL|(?:RSA )?PUBLIC KEY|PGP PUBLIC KEY BLOCK|DH PARAMETERS)-----`)

// notePEM looks at the next piece of a text. keyStart is the line of the last private key that began.
func (o *outline) notePEM(piece []byte, keyStart *int) {
	if !bytes.Contains(piece, []byte("-----")) {
		return
	}
	o.blocks += bytes.Count(piece, []byte("-----BEGIN"))
	o.public += len(publicBlock.FindAllIndex(piece, -1))
	if !bytes.Contains(piece, []byte("PRIVATE KEY")) || o.lines >= maxComparedLines {
		return
	}
	if bytes.Contains(piece, []byte("-----BEGIN")) {
		*keyStart = o.lines
	} else if bytes.Contains(piece, []byte("-----END")) && o.lines-*keyStart < maxKeyLines {
		o.keys, *keyStart = append(o.keys, [2]int{*keyStart, o.lines + 1}), -maxKeyLines
	}
}

func (s *scanner) file(ctx context.Context, f *pb.PlannedFile, added func(Run) error) (*pb.FileFacts, error) {
	old, err := s.outline(ctx, f.GetOldMode(), f.GetOldBlob(), nil)
	if err != nil {
		return nil, err
	}
	now := old
	if f.GetOldBlob() != f.GetNewBlob() {
		if now, err = s.compare(ctx, old, f, added); err != nil {
			return nil, err
		}
	}
	facts := &pb.FileFacts{
		Path: f.GetPath(), Status: "modified", Kind: kindOf(f.GetNewMode()), OldKind: kindOf(f.GetOldMode()),
		Executable: f.GetNewMode() == modeExecutable, Binary: now.binary, Whole: f.GetWhole(), MovedFrom: f.GetMovedFrom(),
		Size: clamp(now.size), OldSize: clamp(old.size), Lines: clamp(now.lines), OldLines: clamp(old.lines),
		Shorten: f.GetShorten(), CertificatesOnly: !now.binary && now.public > 0 && now.public == now.blocks,
	}
	switch {
	case f.GetOldMode() == "":
		facts.Status = "added"
	case f.GetNewMode() == "":
		facts.Status, facts.Binary = "deleted", old.binary
	}
	return facts, nil
}

// compare outlines a file's new blob, and gives added the runs of its lines that old lacks.
func (s *scanner) compare(ctx context.Context, old outline, f *pb.PlannedFile, added func(Run) error) (outline, error) {
	r := &s.runs
	*r = runs{added: added, line: 1, first: 1, before: r.before[:0], chunk: r.chunk[:0]}
	// With no old lines, all is new, and one pass will do.
	if len(old.hashes) == 0 {
		now, err := s.outline(ctx, f.GetNewMode(), f.GetNewBlob(), r.take)
		if err != nil {
			return now, err
		}
		return now, r.flush(0)
	}
	now, err := s.outline(ctx, f.GetNewMode(), f.GetNewBlob(), nil)
	if err != nil || now.size == 0 {
		return now, err
	}
	if err := s.store.room.reserve(ctx, lineBytes*int64(max(len(old.hashes), len(now.hashes)))); err != nil {
		return now, err
	}
	r.kept = keptLines(old.hashes, now.hashes)
	// A new key between the old BEGIN and END lines is known for one only with them.
	for _, key := range now.keys {
		if lines := r.kept[key[0]:key[1]]; slices.Contains(lines, false) {
			clear(lines)
		}
	}
	if err := s.pieces(ctx, f.GetNewBlob(), r.take); err != nil {
		return now, err
	}
	return now, r.flush(0)
}

// pieces visits a blob line by line. A long line comes in several pieces, and ends marks its last.
func (s *scanner) pieces(ctx context.Context, id string, visit func(piece []byte, ends bool) error) error {
	var needed int64
	err := s.store.stream(ctx, id, func(size int64, r io.Reader) error {
		// Each byte may be a line.
		if needed = min(size, maxComparedLines); needed > s.roomFor {
			return errEnough
		}
		for s.buffer.Reset(r); size > 0; {
			piece, err := s.buffer.ReadSlice('\n')
			size -= int64(len(piece))
			if err != nil && size > 0 && !errors.Is(err, bufio.ErrBufferFull) {
				return err
			}
			if err := visit(piece, err == nil || size == 0); err != nil {
				return err
			}
		}
		return nil
	})
	if needed <= s.roomFor {
		return err
	}
	if err := s.store.room.take(ctx, hashesBytes*(needed-s.roomFor)); err != nil {
		return err
	}
	s.roomFor = needed
	return s.pieces(ctx, id, visit)
}

// outline reads a blob, and hands its pieces on to also unless that is nil.
func (s *scanner) outline(ctx context.Context, mode, id string, also func(piece []byte, ends bool) error) (o outline, err error) {
	if mode == "" || mode == modeSubmodule {
		return o, nil
	}
	var line maphash.Hash
	line.SetSeed(s.seed)
	keyStart := -maxKeyLines
	err = s.pieces(ctx, id, func(piece []byte, ends bool) error {
		if also != nil {
			if err := also(piece, ends); err != nil {
				return err
			}
		}
		o.size += int64(len(piece))
		o.binary = o.binary || bytes.IndexByte(piece, 0) >= 0
		if o.binary {
			return nil
		}
		o.notePEM(piece, &keyStart)
		_, _ = line.Write(piece)
		if ends {
			if o.lines++; o.lines <= maxComparedLines {
				o.hashes = append(o.hashes, line.Sum64())
			}
			line.Reset()
		}
		return nil
	})
	if o.binary {
		o.lines = 0
	}
	if o.lines != len(o.hashes) {
		o.hashes, o.keys = nil, nil
	}
	s.total += o.size
	if err == nil && s.total > MaxUnpackedBytes {
		err = fault.Invalid("the changed files have more than %d GB together, which is the limit: send them in smaller parts", MaxUnpackedBytes>>30)
	}
	return o, err
}
