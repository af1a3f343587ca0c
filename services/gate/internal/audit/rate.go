package audit

import (
	"sync"
	"time"

	"forgegate/services/gate/internal/facts"
)

// A kind of call that costs no budget has its own rate, so that a loop of refusals hides none of the caller's reads.
type kind struct {
	failed bool
	// burst is for how long an unused rate adds up.
	burst time.Duration
}

var (
	reads    = kind{burst: 8 * time.Minute}
	refusals = kind{failed: true, burst: 2 * time.Minute}
)

// An account is one caller's rate of one kind.
type account struct {
	caller string
	kind   kind
}

// A bucket has the bytes that an account has used, which drain at its rate.
type bucket struct {
	used float64
	at   time.Time
}

// rates limits the bytes that callers add to the audit log and the gate's own.
type rates struct {
	mu      sync.Mutex
	buckets map[account]*bucket
}

// room returns the bytes that the caller may add now.
func (r *rates) room(w *facts.World, k kind) int {
	var room int
	r.with(w, k, func(b *bucket, size float64) { room = int(size - b.used) })
	return room
}

// take reports whether the caller has room for so many bytes, and if so uses it.
func (r *rates) take(w *facts.World, k kind, bytes int) (taken bool) {
	r.with(w, k, func(b *bucket, size float64) {
		if taken = b.used+float64(bytes) <= size; taken {
			b.used += float64(bytes)
		}
	})
	return taken
}

// force uses what room there is for bytes that are added in any case.
func (r *rates) force(w *facts.World, k kind, bytes int) {
	r.with(w, k, func(b *bucket, size float64) { b.used = min(b.used+float64(bytes), size) })
}

func (r *rates) with(w *facts.World, k kind, use func(b *bucket, size float64)) {
	const unlimited = 1 << 30
	kilobytes, ofRefusals := w.Rules.AuditRates()
	if k.failed {
		kilobytes = ofRefusals
	}
	if kilobytes < 0 {
		kilobytes = unlimited
	}
	perMinute, key := float64(kilobytes)*1000, account{w.Call.Caller.GetId(), k}
	r.mu.Lock()
	defer r.mu.Unlock()
	b, now := r.buckets[key], w.Now()
	if b == nil {
		b = &bucket{}
		r.buckets[key] = b
	}
	b.used, b.at = max(b.used-max(now.Sub(b.at).Minutes(), 0)*perMinute, 0), now
	use(b, perMinute*k.burst.Minutes())
}

// forgetIdle drops the buckets that have drained.
func (r *rates) forgetIdle(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, b := range r.buckets {
		if now.Sub(b.at) > key.kind.burst {
			delete(r.buckets, key)
		}
	}
}
