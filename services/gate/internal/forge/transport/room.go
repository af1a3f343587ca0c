package transport

import (
	"context"

	"forgegate/services/gate/internal/admission"
)

// smallAnswer is how much of an answer is read without asking for memory.
const smallAnswer = 128 << 10

// answerRoom is the memory of a large answer, while it is read and decoded.
type answerRoom struct {
	bytes int
	loans []func()
}

func (r *answerRoom) growTo(ctx context.Context, bytes int) error {
	const copies = 3 // The buffer, the one that it outgrew, and the decoded value.
	giveBack, err := admission.Borrow(ctx, int64(max(bytes-r.bytes, 0))*copies)
	if err == nil {
		r.bytes, r.loans = max(r.bytes, bytes), append(r.loans, giveBack)
	}
	return err
}

func (r *answerRoom) giveBack() {
	for _, giveBack := range r.loans {
		giveBack()
	}
}
