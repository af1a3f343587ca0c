package gitcache

import (
	"context"
	"io"

	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

// room counts the memory that a view's work holds, and charges the call for the most that it holds at once.
// A wait for memory can be long, so none may happen while a shared reader is borrowed.
type room struct{ used, charged int64 }

var errTooMuch = fault.Invalid("the files and folders that this call must hold at once take more than %d MB, which is the limit: ask for less, or send it in smaller parts", MaxHeldBytes>>20)

// reserve makes sure in one step that so many more bytes can be taken. Calls that grow in
// many steps get in each other's way.
func (r *room) reserve(ctx context.Context, bytes int64) error {
	lacking := min(r.used+bytes, MaxHeldBytes) - r.charged
	if lacking <= 0 {
		return nil
	}
	lacking = max(lacking, r.charged/8)
	if err := admission.Need(ctx, lacking); err != nil {
		return err
	}
	r.charged += lacking
	return nil
}

// take counts bytes that are about to be held.
func (r *room) take(ctx context.Context, bytes int64) error {
	if r.used+bytes > MaxHeldBytes {
		return errTooMuch
	}
	if err := r.reserve(ctx, bytes); err != nil {
		return err
	}
	r.used += bytes
	return nil
}

func (r *room) free(bytes int64) { r.used -= bytes }

// scope returns a function that frees all that has been taken since.
func (r *room) scope() (end func()) {
	used := r.used
	return func() { r.used = used }
}

// counting returns a writer that takes room for so many copies of what it passes on to w.
func (r *room) counting(ctx context.Context, copies int64, w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if err := r.take(ctx, copies*int64(len(p))); err != nil {
			return 0, err
		}
		return w.Write(p)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// answerCopies is how often a text is in memory on its way to the caller or the store.
const answerCopies = 4
