package fair

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scene has a pool of 160, whose last 20 are the reserve, with shares of 50.
type scene struct {
	*testing.T
	pool *Pool
}

func play(t *testing.T, story func(scene)) {
	synctest.Test(t, func(t *testing.T) {
		story(scene{t, New("test", Limits{Size: 160, Share: 50, Wait: time.Minute}, nil)})
		time.Sleep(time.Hour)
	})
}

// call is a claim, and what came of its last Take.
type call struct {
	*Claim
	outcome chan error
}

func (s scene) start(caller string, amount int64) call {
	return s.more(call{Claim: &Claim{Pool: s.pool, Caller: caller, Person: caller == "person"}}, amount)
}

func (s scene) more(c call, amount int64) call {
	c.outcome = make(chan error, 1)
	go func() {
		_, err := c.Take(s.Context(), amount)
		c.outcome <- err
	}()
	synctest.Wait()
	return c
}

func (c call) state() string {
	synctest.Wait()
	if len(c.outcome) == 0 {
		return "waits"
	}
	err := <-c.outcome
	if c.outcome <- err; err != nil {
		return "refused"
	}
	return "runs"
}

func (c call) end() { c.Give(c.held) }

func states(calls ...call) (all []string) {
	for _, c := range calls {
		all = append(all, c.state())
	}
	return all
}

func TestACallerGetsItsShareAndNoMore(t *testing.T) {
	play(t, func(s scene) {
		first, second, other := s.start("hog", 50), s.start("hog", 1), s.start("other", 50)
		assert.Equal(s, []string{"runs", "waits", "runs"}, states(first, second, other))
		first.Give(1)
		third := s.start("hog", 1)
		time.Sleep(time.Minute)
		assert.Equal(s, []string{"runs", "refused"}, states(second, third))
		assert.InDelta(s, 1, testutil.ToFloat64(s.pool.refused), 0)
		for _, c := range []call{first, second, other} {
			c.end()
		}
		assert.Empty(s, s.pool.accounts)
	})
}

func TestAHugeCallRunsAloneAndLeavesTheReserve(t *testing.T) {
	play(t, func(s scene) {
		huge := s.start("hog", 1000)
		require.EqualValues(s, 140, huge.held)
		assert.Equal(s, []string{"runs", "waits", "runs", "waits", "runs"},
			states(huge, s.start("large", 11), s.start("modest", 10), s.start("late", 1), s.start("person", 10)))
	})
}

func TestALargeCallGetsItsTurnAndTheLightestCallerGoesFirst(t *testing.T) {
	play(t, func(s scene) {
		first, second := s.start("a", 20), s.start("b", 100)
		again, large, behind, modest := s.start("a", 30), s.start("c", 110), s.start("d", 15), s.start("e", 5)
		assert.Equal(s, []string{"waits", "waits", "waits", "runs"}, states(again, large, behind, modest))
		second.end()
		assert.Equal(s, []string{"waits", "runs", "waits"}, states(again, large, behind))
		first.end()
		assert.Equal(s, []string{"waits", "runs"}, states(again, behind))
	})
}

func TestCallsThatWaitForEachOtherDoNotAllFail(t *testing.T) {
	play(t, func(s scene) {
		a, b := s.start("a", 70), s.start("b", 70)
		a, b = s.more(a, 30), s.more(b, 30)
		assert.Equal(s, []string{"waits", "refused"}, states(a, b))
		b.end()
		assert.Equal(s, "runs", a.state())
		a.end()

		s.start("bystander", 1)
		a, b = s.start("c", 20), s.start("c", 20)
		a, b = s.more(a, 30), s.more(b, 30)
		assert.Equal(s, []string{"waits", "refused"}, states(a, b), "within one share")
	})
}

func TestACallersQueueHasAnEnd(t *testing.T) {
	play(t, func(s scene) {
		for range 1 + maxQueued {
			s.start("hog", 50)
		}
		assert.Equal(s, []string{"refused", "runs"}, states(s.start("hog", 1), s.start("other", 1)))
	})
}

func TestPaceForgivesAPauseButNotATrickle(t *testing.T) {
	pace := Pace{Patience: time.Minute}
	pace.Took(1, 50*time.Second)
	pace.Took(1<<30, time.Second)
	assert.Equal(t, time.Minute, pace.Allows(0), "speed makes up for the past, and saves nothing for later")
	for range 120 {
		pace.Took(LeastRate/2, time.Second)
	}
	assert.Zero(t, pace.Allows(0))
}
