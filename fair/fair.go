// Package fair shares something scarce, such as memory, among callers, so that none can take it from the others.
package fair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// DefaultBudget is the memory of a process and its children, from which its pools are sized.
	DefaultBudget = 1 << 30
	// Wait is the usual wait for room.
	Wait = 10 * time.Second
	// maxQueued is how many calls of one caller may wait for a pool.
	maxQueued = 512
)

// ErrBusy says that there was no room in time.
var ErrBusy = errors.New("there is no room")

// Limits are a pool's, in its own unit.
type Limits struct {
	// Size is all that there is. The last eighth is for modest callers, and the last half of that for people.
	Size int64
	// Share is the most that one caller's calls hold together. A call that is its caller's only one may take more.
	Share int64
	// Wait is how long a call waits for room.
	Wait time.Duration
}

// A Pool is one scarce thing.
type Pool struct {
	Limits
	refused prometheus.Counter

	mu       sync.Mutex
	used     int64
	accounts map[string]*account
	queue    []*waiter
}

// account is what one caller holds, and how many of its calls wait.
type account struct {
	held   int64
	queued int
}

// New returns an empty pool, whose metrics carry its name.
func New(name string, limits Limits, registry prometheus.Registerer) *Pool {
	p := &Pool{Limits: limits, accounts: map[string]*account{}}
	metrics, labels := promauto.With(registry), prometheus.Labels{"pool": name}
	gauge := func(name, help string, read func() float64) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			p.mu.Lock()
			defer p.mu.Unlock()
			return read()
		})
	}
	gauge("forgegate_admission_queue", "Calls that wait for room in a pool.", func() float64 { return float64(len(p.queue)) })
	gauge("forgegate_admission_used_ratio", "The part of a pool that is in use.", func() float64 { return float64(p.used) / float64(p.Size) })
	p.refused = metrics.NewCounter(prometheus.CounterOpts{
		Name: "forgegate_admission_refused_total", Help: "Calls that found no room in a pool.", ConstLabels: labels,
	})
	return p
}

// A Claim is one call's part of a pool. It starts empty.
type Claim struct {
	Pool   *Pool
	Caller string
	// Person gives it the reserve, and the head of the queue.
	Person bool

	held int64
}

type waiter struct {
	*Claim
	amount int64
	done   chan error
}

// Take adds to the claim, and waits for room if it must. A call that needs more than a
// caller can have gets all of that, and so runs alone. It returns what it has added.
func (c *Claim) Take(ctx context.Context, amount int64) (taken int64, err error) {
	p := c.Pool
	p.mu.Lock()
	amount = min(amount, p.Size-p.reserve()-c.held)
	if amount <= 0 || len(p.queue) == 0 && c.withinShare(amount) && c.fits(amount) {
		amount = max(amount, 0)
		c.add(amount)
		p.mu.Unlock()
		return amount, nil
	}
	w := &waiter{c, amount, make(chan error, 1)}
	p.queue = append(p.queue, w)
	c.account().queued++
	p.dispatch()
	if c.account().queued > maxQueued {
		p.answer(w, ErrBusy)
	}
	c.add(0)
	p.mu.Unlock()

	timeout := time.NewTimer(p.Wait)
	defer timeout.Stop()
	select {
	case err = <-w.done:
	case <-timeout.C:
		err = p.giveUp(w, ErrBusy)
	case <-ctx.Done():
		err = p.giveUp(w, ctx.Err())
	}
	if err != nil {
		return 0, err
	}
	return amount, nil
}

// Force adds to the claim at once, even past the pool's size.
func (c *Claim) Force(amount int64) {
	c.Pool.mu.Lock()
	defer c.Pool.mu.Unlock()
	c.add(amount)
}

// Give returns part of the claim to the pool.
func (c *Claim) Give(amount int64) {
	if amount == 0 {
		return
	}
	c.Pool.mu.Lock()
	defer c.Pool.mu.Unlock()
	c.add(-amount)
	c.Pool.dispatch()
}

func (c *Claim) account() *account {
	if c.Pool.accounts[c.Caller] == nil {
		c.Pool.accounts[c.Caller] = &account{}
	}
	return c.Pool.accounts[c.Caller]
}

// add also forgets a caller that holds nothing and does not wait.
func (c *Claim) add(amount int64) {
	a := c.account()
	c.held, a.held, c.Pool.used = c.held+amount, a.held+amount, c.Pool.used+amount
	if *a == (account{}) {
		delete(c.Pool.accounts, c.Caller)
	}
}

func (p *Pool) reserve() int64 { return p.Size / 8 }

func (c *Claim) withinShare(amount int64) bool {
	held := c.account().held
	return held+amount <= c.Pool.Share || held == c.held
}

func (c *Claim) modest(amount int64) bool { return c.account().held+amount <= c.Pool.reserve()/2 }

func (c *Claim) fits(amount int64) bool {
	p := c.Pool
	switch free := p.Size - p.used - amount; {
	case c.Person:
		return free >= 0
	case c.modest(amount):
		return free >= p.reserve()/2
	default:
		return free >= p.reserve()
	}
}

// dispatch admits the waiters that it can. One that finds the pool full keeps all but people
// and modest callers behind it, or a large call would never get its turn.
func (p *Pool) dispatch() {
	if len(p.queue) == 0 {
		return
	}
	slices.SortStableFunc(p.queue, func(a, b *waiter) int {
		return cmp.Or(first(a.Person, b.Person), first(a.held > 0, b.held > 0), cmp.Compare(a.account().held, b.account().held))
	})
	full := false
	for _, w := range slices.Clone(p.queue) {
		switch {
		case !w.withinShare(w.amount) || full && !w.Person && w.held == 0 && !w.modest(w.amount):
		case w.fits(w.amount):
			w.add(w.amount)
			p.answer(w, nil)
		default:
			full = true
		}
	}
	p.breakDeadlock()
}

func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// breakDeadlock refuses the last in line, if all that is in use, in the pool or in a full share, is held by calls that wait for more.
func (p *Pool) breakDeadlock() {
	var stuck int64
	stuckOf := map[string]int64{}
	for _, w := range p.queue {
		if w.held > 0 {
			stuck, stuckOf[w.Caller] = stuck+w.held, stuckOf[w.Caller]+w.held
		}
	}
	for _, w := range slices.Backward(p.queue) {
		if w.held > 0 && (stuck >= p.used || !w.withinShare(w.amount) && stuckOf[w.Caller] >= w.account().held) {
			p.answer(w, ErrBusy)
			return
		}
	}
}

// answer ends a wait, unless it has ended.
func (p *Pool) answer(w *waiter, err error) {
	at := slices.Index(p.queue, w)
	if at < 0 {
		return
	}
	p.queue = slices.Delete(p.queue, at, at+1)
	w.account().queued--
	w.add(0)
	if errors.Is(err, ErrBusy) {
		p.refused.Inc()
	}
	w.done <- err
}

// giveUp returns nil if the waiter was admitted in the same moment.
func (p *Pool) giveUp(w *waiter, cause error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer(w, cause)
	p.dispatch()
	return <-w.done
}
