package gitcache

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"sync"

	"forgegate/services/gate/internal/fault"
)

// The types of a pack's entries.
const (
	packedCommit      = 1
	packedTree        = 2
	packedBlob        = 3
	packedOffsetDelta = 6
	packedRefDelta    = 7
)

const packMagic = "PACK\x00\x00\x00\x02"

// packShape is what decides how much memory git takes for a pack.
type packShape struct {
	objects int64
	// largest is the most that git holds whole for one object: a delta with its base and its result.
	largest int64
}

func (p packShape) gitBytes() int64 { return p.objects*objectBytes + p.largest }

func indexPack(pack io.Reader, shape packShape, options ...string) call {
	return call{args: append([]string{"index-pack", "--stdin", "--fix-thin"}, options...), in: pack, memory: shape.gitBytes()}
}

// A compressor has a megabyte of tables.
var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return w
}}

// packBuilt packs the objects that are in memory.
func (s *store) packBuilt(w io.Writer) error {
	types := map[string]byte{"commit": packedCommit, "tree": packedTree, "blob": packedBlob}
	sum := s.format.hash()
	// The writer keeps its first error for Flush.
	pack := bufio.NewWriterSize(io.MultiWriter(w, sum), 16<<10)
	_, _ = pack.Write(binary.BigEndian.AppendUint32([]byte(packMagic), uint32(len(s.built))))
	compressor, _ := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	defer compressor.Reset(nil)
	for _, o := range s.built {
		head := []byte{types[o.kind]<<4 | byte(len(o.data)&0x0f)}
		if rest := uint64(len(o.data)) >> 4; rest > 0 {
			head[0] |= 0x80
			head = binary.AppendUvarint(head, rest)
		}
		_, _ = pack.Write(head)
		compressor.Reset(pack)
		if err := cmp.Or(writePieces(compressor, o.data), compressor.Close()); err != nil {
			return err
		}
	}
	if err := pack.Flush(); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// writePack writes a pack of what the new commits reach and the forge lacks. Whatever else
// a push carried is left behind.
func (ch *Change) writePack(ctx context.Context, w io.Writer) error {
	switch {
	case ch.Update.GetNewCommit() == "":
		return nil
	case ch.quarantine == nil:
		return ch.store.packBuilt(w)
	}
	if err := ch.onDisk(ctx); err != nil {
		return err
	}
	// Without a window, git would unpack each delta whose base the forge has.
	return ch.store.run(ctx, call{
		args: []string{"pack-objects", "--revs", "--stdout", "--quiet", "--thin", "--delta-base-offset", "--window=2"},
		in:   beyond(maps.Keys(ch.view.tips), ch.Update.GetNewCommit()), read: into(w),
		memory: ch.received.gitBytes() + ch.view.refs.gitBytes(),
	})
}

// heldCopies is how often a held pack is in memory on its way into the store.
const heldCopies = 6

// Pack returns the judged objects, so that a hold can store them and Receive them again.
func (ch *Change) Pack(ctx context.Context) ([]byte, error) {
	pack := &spool{cache: ch.view.cache}
	defer pack.remove()
	if err := ch.writePack(ctx, pack); err != nil || pack.size == 0 {
		return nil, err
	}
	if pack.size > MaxHeldPackBytes {
		return nil, fault.Invalid("the push needs approval, and one that waits may have at most %d MB: push the commits that need it by themselves", MaxHeldPackBytes>>20)
	}
	if err := ch.store.room.take(ctx, heldCopies*pack.size); err != nil {
		return nil, err
	}
	data := make([]byte, pack.size)
	_, err := io.ReadFull(pack.Reader(), data)
	return data, err
}

// measurePack reads a pack to its end, and refuses one past the limits before git
// spends memory on it. Git checks all the rest.
func measurePack(r *bufio.Reader, f format) (shape packShape, err error) {
	var head [12]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return shape, err
	}
	count := binary.BigEndian.Uint32(head[8:])
	switch {
	case string(head[:8]) != packMagic:
		return shape, errors.New("it does not start as a pack does")
	case count > MaxPackObjects:
		return shape, fault.Invalid("the push has %d objects, and the limit is %d: push the commits in parts", count, MaxPackObjects)
	}
	entries := &packReader{pack: r, hashSize: f.hexSize() / 2, content: bufio.NewReader(nil)}
	var total uint64
	for range count {
		size, err := entries.next()
		if err != nil {
			return shape, err
		}
		if total += size; total > MaxUnpackedBytes {
			return shape, fault.Invalid("the push unpacks to more than %d GB, which is the limit: push the commits in parts", MaxUnpackedBytes>>30)
		}
	}
	_, err = r.Discard(entries.hashSize)
	return packShape{int64(count), int64(entries.largest)}, err
}

type packReader struct {
	pack     *bufio.Reader
	hashSize int
	inflater io.ReadCloser
	content  *bufio.Reader
	// largest is that of packShape.
	largest uint64
}

var errLargeFile = fault.Invalid("the push has a file of more than %d MB, which is the limit: take it out of the commits", MaxFileBytes>>20)

// next passes over an entry, and returns the size that it unpacks to.
func (p *packReader) next() (uint64, error) {
	kind, size, err := p.head()
	if err != nil {
		return 0, err
	}
	if size > MaxFileBytes {
		return 0, errLargeFile
	}
	if resetter, ok := p.inflater.(zlib.Resetter); ok {
		err = resetter.Reset(p.pack, nil)
	} else {
		p.inflater, err = zlib.NewReader(p.pack)
	}
	if err != nil {
		return 0, err
	}
	// One byte more than declared lets the stream reach its end.
	limited := &io.LimitedReader{R: p.inflater, N: int64(size) + 1}
	p.content.Reset(limited)
	held := size
	if kind == packedOffsetDelta || kind == packedRefDelta {
		// A delta starts with the sizes of its base and of its result.
		for range 2 {
			declared, err := binary.ReadUvarint(p.content)
			if err != nil {
				return 0, err
			}
			if size = max(size, declared); size > MaxFileBytes {
				return 0, errLargeFile
			}
			held += declared
		}
	}
	if kind != packedBlob { // Git streams those.
		p.largest = max(p.largest, held)
	}
	if _, err = p.content.WriteTo(io.Discard); err == nil && limited.N != 1 {
		err = errors.New("an object is not of the size that it declares")
	}
	return size, err
}

func (p *packReader) head() (kind byte, size uint64, err error) {
	first, err := p.pack.ReadByte()
	if err == nil && first&0x80 != 0 {
		size, err = binary.ReadUvarint(p.pack)
	}
	if err != nil {
		return 0, 0, err
	}
	switch kind = first >> 4 & 7; kind {
	case packedOffsetDelta:
		_, err = binary.ReadUvarint(p.pack)
	case packedRefDelta:
		_, err = p.pack.Discard(p.hashSize)
	}
	return kind, min(size, MaxFileBytes)<<4 | uint64(first&0x0f), err
}
