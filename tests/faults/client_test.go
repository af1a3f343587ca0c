//go:build linux

package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// client is an agent that does one thing after another, and repeats each call until it is answered.
type client struct {
	*cluster
	book        *ledger
	rand        *rand.Rand
	number      int
	token, repo string
	browser     *http.Client
	clone       string

	steps int
	// issue is the last one that it opened.
	issue int32
}

func (c *cluster) newClient(number int, book *ledger) *client {
	jar, _ := cookiejar.New(nil)
	return &client{
		cluster: c, book: book, rand: random(number), number: number, clone: c.t.TempDir(),
		token: c.agents[number/clientsPerAgent], repo: c.repos[number/clientsPerAgent],
		browser: &http.Client{Jar: jar, Timeout: time.Minute},
	}
}

type job struct {
	// weight is its share of a thousand. What goes through git is rare, since it costs Gitea far more.
	weight int
	do     func(*client) error
}

var jobs = []job{
	{3, (*client).pullRequest}, {5, (*client).push}, {9, (*client).commit}, {3, (*client).heldCommit},
	{70, (*client).heldComment}, {50, (*client).handoff}, {100, (*client).retitle}, {100, (*client).openIssue}, {660, (*client).comment},
}

func (c *client) run(ctx context.Context) {
	time.Sleep(around(c.rand, *pause))
	next, err := c.pick(), c.openIssue()
	if c.number < len(jobs) {
		next = jobs[c.number] // Even a short run has every job.
	}
	for ; err == nil; next = c.pick() {
		if err = next.do(c); !sleep(ctx, around(c.rand, *pause)) {
			break
		}
	}
	assert.NoError(c.t, err, "client %d gave up", c.number)
}

func (c *client) pick() job {
	left := c.rand.IntN(1000)
	for _, j := range jobs {
		if left -= j.weight; left < 0 {
			return j
		}
	}
	panic("the weights add up to less than 1000")
}

// newKey returns a word that only one write carries.
func (c *client) newKey() string {
	c.steps++
	return fmt.Sprintf("key-%d-%d", c.number, c.steps)
}

// refusal is how every route words one.
const refusal = "refused, and nothing was done"

// persist repeats after any other error than a refusal, even one that advises against it: no repeat
// may double a write. The policy allows all that a client does, so a refusal fails the run.
// One time in twenty it hangs up on the first try.
func (c *client) persist(what string, try func(context.Context) error) (err error) {
	wait := time.Minute
	if c.rand.IntN(20) == 0 {
		wait = around(c.rand, 20*time.Millisecond)
	}
	for end, pause := time.Now().Add(patience()), 100*time.Millisecond; time.Now().Before(end); pause = min(2*pause, time.Second) {
		ctx, cancel := context.WithTimeout(c.t.Context(), wait)
		err = try(ctx)
		cancel()
		if err == nil {
			return nil
		}
		if strings.Contains(strings.ToLower(err.Error()), refusal) {
			break
		}
		c.book.failed(err)
		wait = time.Minute
		time.Sleep(pause)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// call takes another gateway for each try. Three writes in four have a request_id.
func (c *client) call(key, rest string, request, answer proto.Message) error {
	message := request.ProtoReflect()
	if id := message.Descriptor().Fields().ByName("request_id"); id != nil && c.rand.IntN(4) > 0 {
		message.Set(id, protoreflect.ValueOfString(key))
	}
	route := c.rand.IntN(len(routes))
	return c.persist(key+" "+rest, func(ctx context.Context) error {
		route++
		return c.send(ctx, routes[route%len(routes)], c.token, call{rest, request, answer})
	})
}
