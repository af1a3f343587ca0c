package gitcache

import "bytes"

// beforeBytes is how much of the text before a run comes with it.
const beforeBytes = 1 << 10

// A Run is a stretch of a file's new lines. Its texts are valid only while it is visited.
type Run struct {
	// Line is where Text starts, counted from 1.
	Line int
	Text []byte
	// Before is the end of what precedes Text in the file, which may say what a value in it is.
	Before []byte
}

// runs joins the lines that are not kept, and gives them to added.
type runs struct {
	added func(Run) error
	kept  []bool
	// line is the next to come, and first is the one at which chunk starts.
	line, first   int
	before, chunk []byte
	// fresh says that chunk has more than the overlap with the last.
	fresh bool
}

func (r *runs) take(piece []byte, ends bool) error {
	old := r.line <= len(r.kept) && r.kept[r.line-1]
	if ends {
		r.line++
	}
	if old {
		err := r.flush(0)
		r.remember(piece)
		return err
	}
	r.chunk, r.fresh = append(r.chunk, piece...), true
	if len(r.chunk) >= chunkBytes {
		return r.flush(overlapBytes)
	}
	return nil
}

func (r *runs) remember(text []byte) {
	if len(r.before) > 8*beforeBytes {
		r.before = append(r.before[:0], lastBytes(r.before)...)
	}
	r.before = append(r.before, lastBytes(text)...)
}

func lastBytes(text []byte) []byte { return text[max(0, len(text)-beforeBytes):] }

func (r *runs) flush(overlap int) (err error) {
	if r.fresh {
		err = r.added(Run{r.first, r.chunk, lastBytes(r.before)})
	}
	r.remember(r.chunk[:len(r.chunk)-overlap])
	tail := r.chunk[len(r.chunk)-overlap:]
	r.first, r.fresh = r.line-bytes.Count(tail, []byte{'\n'}), false
	r.chunk = append(r.chunk[:0], tail...)
	return err
}
