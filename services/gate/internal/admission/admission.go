// Package admission lets a call in, and lets it take memory and child processes, only as far as the
// gate's budget and the caller's share allow. What finds no room waits briefly, and then fails with a retryable error.
package admission

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/peer"

	"forgegate/fair"
	"forgegate/services/gate/internal/fault"
)

const (
	// MaxCalls is how many calls a gate has in flight.
	MaxCalls = 2048
	// MaxCallsOfOne is how many of them are one caller's.
	MaxCallsOfOne = 64
	// allowance is the memory that a call may use without asking.
	allowance = 256 << 10
)

// Door has the gate's pools.
type Door struct {
	calls, strangers, requests, work, children *fair.Pool
	failures                                   failures
}

// New divides a memory budget. The rest of it is for the gateways, the caches and the program itself.
func New(budget int64, registry prometheus.Registerer) *Door {
	pool := func(name string, size, share int64) *fair.Pool {
		return fair.New(name, fair.Limits{Size: size, Share: share, Wait: fair.Wait}, registry)
	}
	return &Door{
		calls: pool("calls", MaxCalls, MaxCallsOfOne),
		// Strangers do not wait, since each that waits holds its headers.
		strangers: fair.New("strangers", fair.Limits{Size: MaxCalls / 4, Share: MaxCallsOfOne}, registry),
		requests:  pool("requests", budget/10, budget/32),
		work:      pool("work", budget*3/8, budget/8),
		children:  pool("children", budget/4, budget/8),
		failures:  newFailures(),
	}
}

// A Ticket is what one call holds.
type Ticket struct {
	call, request, work, children fair.Claim

	// free is what is left of the allowance.
	free      atomic.Int64
	committed atomic.Bool
	mu        sync.Mutex
	// kept gives back what is held until the call ends.
	kept []func()
	left bool
}

type ticketKey struct{}

// Enter admits a call. The context carries its ticket, on which the caller must call Leave.
func (d *Door) Enter(ctx context.Context, caller string, person bool) (context.Context, *Ticket, error) {
	return d.enter(ctx, d.calls, caller, person)
}

// EnterAsStranger is Enter for a call that needs no token. Strangers have places of their own, shared by their addresses.
func (d *Door) EnterAsStranger(ctx context.Context) (context.Context, *Ticket, error) {
	var host string
	if from, ok := peer.FromContext(ctx); ok {
		host, _, _ = net.SplitHostPort(from.Addr.String()) // A caller in the gate's process has none.
	}
	return d.enter(ctx, d.strangers, "stranger "+host, false)
}

func (d *Door) enter(ctx context.Context, places *fair.Pool, caller string, person bool) (context.Context, *Ticket, error) {
	claim := func(pool *fair.Pool) fair.Claim { return fair.Claim{Pool: pool, Caller: caller, Person: person} }
	t := &Ticket{call: claim(places), request: claim(d.requests), work: claim(d.work), children: claim(d.children)}
	t.free.Store(allowance)
	if _, err := t.call.Take(ctx, 1); err != nil {
		return ctx, nil, busy(err, "calls")
	}
	return context.WithValue(ctx, ticketKey{}, t), t, nil
}

// Leave gives back the call's place, and all that Need took.
func (t *Ticket) Leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.giveBackKept()
	t.left = true
	t.call.Give(1)
}

func (t *Ticket) giveBackKept() {
	for _, giveBack := range t.kept {
		giveBack()
	}
	t.kept = nil
}

// Keep gives back all that Need took, and counts only the answer, which is in memory already.
func (t *Ticket) Keep(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.work.Force(bytes)
	t.giveBackKept()
	t.kept = append(t.kept, func() { t.work.Give(bytes) })
}

// Receive takes room for a request's bytes as they arrive. It is apart from Borrow, so that a slow sender holds up no work.
func Receive(ctx context.Context, bytes int64) (giveBack func(), err error) {
	t := ticketOf(ctx)
	if t == nil || bytes <= allowance {
		return func() {}, nil
	}
	return t.take(ctx, &t.request, bytes, "large requests")
}

func ticketOf(ctx context.Context) *Ticket {
	t, _ := ctx.Value(ticketKey{}).(*Ticket)
	return t
}

// Need takes memory that the call is about to use, until it ends. The gate's own work has no ticket, and always passes.
func Need(ctx context.Context, bytes int64) error {
	giveBack, err := Borrow(ctx, bytes)
	if t := ticketOf(ctx); t != nil && err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.left { // Work that outlives its call, such as a fetch.
			giveBack()
		} else {
			t.kept = append(t.kept, giveBack)
		}
	}
	return err
}

// Borrow is Need for a while.
func Borrow(ctx context.Context, bytes int64) (giveBack func(), err error) {
	t := ticketOf(ctx)
	if t == nil {
		return func() {}, nil
	}
	if t.free.Add(-bytes) >= 0 {
		return func() { t.free.Add(bytes) }, nil
	}
	t.free.Add(bytes)
	return t.take(ctx, &t.work, bytes, "large work")
}

// Child takes room for a child process that will use about so much memory. What its own pool cannot hold counts as work.
func Child(ctx context.Context, bytes int64) (giveBack func(), err error) {
	t := ticketOf(ctx)
	if t == nil {
		return func() {}, nil
	}
	excess := bytes - t.children.Pool.Size
	if excess <= 0 {
		return t.take(ctx, &t.children, bytes, "git processes")
	}
	asWork, err := Borrow(ctx, excess)
	if err != nil {
		return nil, err
	}
	asChild, err := t.take(ctx, &t.children, bytes, "git processes")
	if err != nil {
		asWork()
		return nil, err
	}
	restoreHeap := shrinkHeap(excess)
	return sync.OnceFunc(func() {
		restoreHeap()
		asChild()
		asWork()
	}), nil
}

// Commit says that the call's write is recorded and must go on. What it takes from now on is counted, and never refused.
func Commit(ctx context.Context) {
	if t := ticketOf(ctx); t != nil {
		t.committed.Store(true)
	}
}

// Part starts one of several writes in a call. Its end gives back what Need took for it, and takes back its Commit.
func Part(ctx context.Context) (end func()) {
	t := ticketOf(ctx)
	if t == nil {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.kept
	t.kept = nil
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.giveBackKept()
		t.kept = before
		t.committed.Store(false)
	}
}

func (t *Ticket) take(ctx context.Context, claim *fair.Claim, amount int64, what string) (giveBack func(), err error) {
	if t.committed.Load() {
		claim.Force(amount)
	} else if amount, err = claim.Take(ctx, amount); err != nil {
		return nil, busy(err, what)
	}
	return sync.OnceFunc(func() { claim.Give(amount) }), nil
}

func busy(err error, what string) error {
	if errors.Is(err, fair.ErrBusy) {
		return fault.Later(2*time.Second, "the gate, or your share of it, has no room for more %s, and nothing was done", what)
	}
	return err
}
