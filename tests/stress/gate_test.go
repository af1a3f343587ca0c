//go:build linux

package stress_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	_ "modernc.org/sqlite"

	"forgegate/gateways/relay"
	"forgegate/practice"
	"forgegate/tests/deploy/process"
	"forgegate/tests/rig"
)

const settings = `
repos: ["acme/*"]
overrides:
  - when: {agent: calm}
    budgets: {writes_per_hour: 1000000}
  - when: {agent: narrow}
    files: {allow: ["src/**"]}
  - when: {agent: wordy}
    budgets: {writes_per_hour: 100000}
    text: {max_body: 1048576}
`

const greedyRule = `package forgegate.rules.greedy

deny contains "too many" if {
	input.caller.agent == "greedy"
	count(numbers.range(1, 1000000000)) > 0
}
`

// gate is a running `forgegate serve` with two forges: "calm" for the bystanders, and "load" for the rest.
type gate struct {
	program                process.Command
	url, rpc, admin, store string
	conn                   *grpc.ClientConn
	forge                  *practice.Forge
	bystanders             *bystanders
	// peak is the most memory that it has had since that was last taken.
	peak atomic.Int64
}

func startGate(t *testing.T, store string) *gate {
	home := t.TempDir()
	g := &gate{program: process.Command{Binary: rig.Binary(t), Home: home, Log: filepath.Join(home, "log")}}
	if store == "postgres" {
		g.store = rig.Postgres(t)
	}
	if *full {
		leaveTheDiskToTheGate(t)
	}
	var err error
	g.forge, err = practice.Start()
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.forge.Close() })
	calm := startBystanders(t)
	g.program.Env = []string{"FORGEGATE_CONFIG=forgegate.yaml", "CALM=" + calm.forge.Token, "LOAD=" + g.forge.AddUser("bot")}
	if g.store != "" {
		g.program.Env = append(g.program.Env, "FORGEGATE_STORE="+g.store)
	}
	require.NoError(t, os.Mkdir(filepath.Join(home, "policy"), 0o700))
	for name, text := range map[string]string{
		"policy/settings.yaml": settings, "policy/greedy.rego": greedyRule,
		"forgegate.yaml": fmt.Sprintf("data: data\npolicy: policy\nforges:\n- {kind: github, name: calm, url: %q, token-env: CALM}\n- {kind: github, name: load, url: %q, token-env: LOAD}\n",
			calm.forge.URL, g.forge.APIURL),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}

	web := freeAddress(t)
	g.url, g.rpc, g.admin = "http://"+web, freeAddress(t), g.command(t, "token", "create", "admin", "--admin")
	theirs := theirGate{g.url, g.command(t, "token", "create", "calm"), g.command(t, "token", "create", "reviewer", "--human"), g.command(t, "token", "create", "canary")}
	server, err := g.program.With("serve", "--listen", web, "--grpc-listen", g.rpc).Start()
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Stop(os.Kill) })
	go g.enforceCap(t.Context(), server.Process)
	g.conn, err = relay.Dial(g.rpc, relay.DialOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.conn.Close() })
	g.bystanders = calm
	require.NoError(t, calm.in.Encode(theirs))
	return g
}

func freeAddress(t *testing.T) string {
	address, err := rig.FreeAddress()
	require.NoError(t, err)
	return address
}

func (g *gate) command(t *testing.T, args ...string) string {
	out, err := g.program.With(args...).Output()
	require.NoError(t, err)
	return strings.TrimSpace(out)
}

// enforceCap kills the gate as a container would, and needs no privileges for it.
func (g *gate) enforceCap(ctx context.Context, p *os.Process) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		// A child's mapped files are the page cache's, which a container gives up first.
		used := kilobytes(p.Pid, "VmRSS:") << 10
		for _, child := range descendants(p.Pid) {
			used += kilobytes(child, "RssAnon:") << 10
		}
		g.peak.Store(max(g.peak.Load(), used))
		if used >= memoryCap {
			_ = p.Kill()
		}
	}
}

func (g *gate) takePeak() int { return int(g.peak.Swap(0)) }

func kilobytes(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
	_, rest, _ := strings.Cut(string(status), field)
	var size int64
	_, _ = fmt.Sscan(rest, &size)
	return size
}

// descendants leaves out a child that has not started its program yet, and still shows its parent's memory.
func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			if name, _ := os.ReadFile("/proc/" + word + "/comm"); !strings.HasPrefix(string(name), "forgegate") {
				all = append(append(all, child), descendants(child)...)
			}
		}
	}
	return all
}

// stored returns the size of the store and the log.
func (g *gate) stored(t *testing.T) (size int64) {
	driver, source, query := "pgx", g.store, "SELECT pg_database_size(current_database())"
	if g.store == "" {
		driver, source, query = "sqlite", filepath.Join(g.program.Home, "data", "forgegate.db")+"?_pragma=busy_timeout(10000)",
			"SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
	}
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&size))
	log, err := os.Stat(g.program.Log)
	require.NoError(t, err)
	return size + log.Size()
}
