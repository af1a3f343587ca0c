//go:build linux

package faults_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/deploy/process"
	"forgegate/tests/rig"
)

// The gate's limits: on requests to one forge's API, on all calls, and on one caller's.
const (
	requestsPerForge = 128
	callsPerGate     = 2048
	callsPerCaller   = 64
)

// twoForges is a gate with real Gitea as "well", and as "stuck" a server that never answers.
type twoForges struct {
	pb.GateServiceClient
	command process.Command
	repo    string
	waiting atomic.Int64
}

func startTwoForges(t *testing.T) *twoForges {
	g, gitea, owner := &twoForges{}, rig.Gitea(t), rig.Unique("owner")
	over := make(chan struct{})
	stuck := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		g.waiting.Add(1)
		<-over
	}))
	t.Cleanup(func() { close(over); stuck.Close() })

	home, address := t.TempDir(), freeAddress(t)
	config := filepath.Join(home, "forgegate.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `forges:
  - {name: well, kind: gitea, url: %q, token-env: TOKEN}
  - {name: stuck, kind: gitea, url: %q, token-env: TOKEN}
repos: ["%s/*"]
`, gitea.URL, stuck.URL, owner), 0o600))
	gate := process.Command{
		Binary: rig.Binary(t), Home: home, Log: filepath.Join(home, "log"), Env: []string{"FORGEGATE_CONFIG=" + config, "TOKEN=" + gitea.User(t, owner)},
	}
	g.repo = gitea.Repo(t, rig.Repo{Owner: owner, Name: "app", Files: map[string]string{"README.md": "Start\n"}})
	g.command = gate
	serve(t, gate.With("serve", "--gateways", "none", "--listen", "127.0.0.1:0", "--grpc-listen", address))
	g.GateServiceClient = pb.NewGateServiceClient(dial(t, address))
	return g
}

func (g *twoForges) agent(t *testing.T, name string) context.Context {
	return relay.WithToken(t.Context(), "grpc", createToken(t, g.command, name))
}

// flood makes n calls at once, which end with the test, and returns their errors as they come.
func flood(t *testing.T, n int, call func(i int) error) <-chan error {
	var calls sync.WaitGroup
	ended := make(chan error, n)
	for i := range n {
		calls.Go(func() { ended <- call(i) })
	}
	t.Cleanup(calls.Wait)
	return ended
}

func TestAForgeThatHangsDoesNotStallAnother(t *testing.T) {
	g := startTwoForges(t)
	// As many as the whole gate takes, each to a repository and a branch of its own.
	var agents []context.Context
	for i := range callsPerGate / callsPerCaller {
		agents = append(agents, g.agent(t, fmt.Sprint("agent-", i)))
	}
	ended := flood(t, callsPerGate, func(i int) (err error) {
		if ctx, repo := agents[i/callsPerCaller], fmt.Sprint("stuck:", g.repo, i); i%2 == 0 {
			_, err = g.CreateIssue(ctx, &pb.CreateIssueRequest{Repo: repo, Title: "Stuck"})
		} else {
			_, err = g.CreateBranch(ctx, &pb.CreateBranchRequest{Repo: repo, Branch: "stuck"})
		}
		return err
	})
	// What stays must fit in half of the gate.
	const staying = callsPerGate / 2
	for range callsPerGate - staying {
		err := <-ended
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.ErrorContains(t, err, "stuck")
		assert.Positive(t, relay.RetryAfter(err))
	}
	require.Eventually(t, func() bool { return g.waiting.Load() >= requestsPerForge }, time.Minute, 10*time.Millisecond)

	other := g.agent(t, "other")
	for i := range 5 {
		made, err := g.CreateBranch(other, &pb.CreateBranchRequest{Repo: "well:" + g.repo, Branch: fmt.Sprint("well-", i)})
		require.NoError(t, err)
		assert.Equal(t, "done", made.GetStatus())
	}
	assert.Less(t, len(ended), staying, "calls to the stuck forge are still waiting")
}
