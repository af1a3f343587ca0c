//go:build linux

package stress_test

// The bystanders, and the forge that they use, have a process of their own, so that the work
// of making the loads does not count as the gate's delay.

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"forgegate/practice"
)

const (
	bystandersVariable = "STRESS_BYSTANDERS"
	pauseKind          = "pause"
	// distance is how long their forge takes to answer.
	distance = 10 * time.Millisecond
)

// timings has the durations of each kind of call.
type timings map[string][]time.Duration

func (t *timings) add(more timings) {
	if *t == nil {
		*t = timings{}
	}
	for kind, times := range more {
		(*t)[kind] = append((*t)[kind], times...)
	}
}

func (t timings) percentile(kind string, percent int) time.Duration {
	sorted := slices.Sorted(slices.Values(t[kind]))
	return sorted[(len(sorted)-1)*percent/100]
}

func (t timings) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s %v", kind, t.percentile(kind, 99).Round(100*time.Microsecond)))
	}
	return strings.Join(parts, ", ")
}

// The two processes exchange these as lines of JSON.
type (
	theirForge struct{ URL, Token string }
	theirGate  struct{ URL, Agent, Person, Canary string }
	report     struct {
		Times  timings
		Errors []string
	}
)

// bystanders is the other process, as the test sees it.
type bystanders struct {
	forge theirForge
	in    *json.Encoder
	out   *json.Decoder
}

func startBystanders(t *testing.T) *bystanders {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), bystandersVariable+"=1"), os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, in.Close())
		require.NoError(t, cmd.Wait())
	})
	b := &bystanders{in: json.NewEncoder(in), out: json.NewDecoder(out)}
	require.NoError(t, b.out.Decode(&b.forge))
	return b
}

// report returns what they have seen since they were last asked.
func (b *bystanders) report(t *testing.T) (r report) {
	require.NoError(t, b.in.Encode("report"))
	require.NoError(t, b.out.Decode(&r))
	return r
}

// standBy is the other process. It ends with its input.
func standBy() {
	forge, err := practice.Start()
	if err != nil {
		panic(err)
	}
	defer forge.Close()
	repo, err := forge.AddRepo(practice.Repo{Owner: "acme", Name: "app", Files: map[string]string{"README.md": "Hello\n"}})
	if err != nil {
		panic(err)
	}
	repo.AddIssue(practice.Issue{Title: "To read", Author: "acme"})
	forge.Inject(practice.Fault{Delay: distance})
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	calls := &caller{}
	_ = out.Encode(theirForge{forge.APIURL, forge.AddUser("bot")})
	if in.Decode(&calls.theirGate) != nil {
		return
	}
	calls.start()
	for in.Decode(new(string)) == nil {
		calls.mu.Lock()
		_ = out.Encode(calls.seen)
		calls.seen = report{}
		calls.mu.Unlock()
	}
}

type caller struct {
	theirGate
	mu   sync.Mutex
	seen report
}

func (c *caller) start() {
	const repo = "/v1/repos/calm:acme/app"
	c.keep("agent reads", 20*time.Millisecond, func(int) error {
		return c.expect(`"To read`, c.Agent, "POST", "/mcp", toolCall("get_issue", `{"repo":"calm:acme/app","issue_number":1}`))
	})
	c.keep("agent writes", 100*time.Millisecond, func(n int) error {
		return c.expect(`"done"`, c.Agent, "POST", repo+"/issues", fmt.Sprintf(`{"title":"Issue %d"}`, n))
	})
	c.keep("agent commits", time.Second, func(n int) error {
		return c.expect(`"done"`, c.Agent, "POST", repo+"/commits", fmt.Sprintf(`{"branch":"work","message":"Add","files":[{"path":"%d.txt","content":"x"}]}`, n))
	})
	c.keep("person", 20*time.Millisecond, func(int) error {
		return c.expect("{", c.Person, "GET", "/v1/approvals?state=done", "")
	})
	c.keep(pauseKind, time.Second, func(int) error {
		if err := c.expect("canary", c.Person, "POST", "/v1/pause", `{"agent":"canary"}`); err != nil {
			return err
		}
		_, refusal, err := send(context.Background(), c.Canary, "POST", c.URL+repo+"/issues", strings.NewReader(`{"title":"Paused"}`))
		if err == nil && !strings.Contains(refusal, "[paused]") {
			err = fmt.Errorf("the paused agent got %s", refusal)
		}
		if err != nil {
			return err
		}
		return c.expect("{", c.Person, "POST", "/v1/pause", `{"agent":"canary","resume":true}`)
	})
}

// keep makes one kind of call for ever. The first is not timed, since it fills the gate's caches.
func (c *caller) keep(kind string, pause time.Duration, call func(n int) error) {
	go func() {
		for n := 0; ; n++ {
			start := time.Now()
			err := call(n)
			took := time.Since(start)
			c.mu.Lock()
			if err != nil && len(c.seen.Errors) < 5 {
				c.seen.Errors = append(c.seen.Errors, fmt.Sprintf("%s: %.300v", kind, err))
			}
			if n > 0 {
				c.seen.Times.add(timings{kind: {took}})
			}
			c.mu.Unlock()
			time.Sleep(pause)
		}
	}()
}

func (c *caller) expect(want, token, method, path, body string) error {
	status, answer, err := send(context.Background(), token, method, c.URL+path, strings.NewReader(body))
	if err == nil && (status != http.StatusOK || !strings.Contains(answer, want)) {
		err = fmt.Errorf("%d %s", status, answer)
	}
	return err
}
