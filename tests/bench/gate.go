package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"forgegate/tests/rig"
)

// The benchmark's repositories belong to owner. Most rows work in repo.
const (
	owner    = "acme"
	repoName = "widgets"
	repo     = owner + "/" + repoName
)

// raisedBudget has the only settings that every gate changes. The budgets are still counted and checked, and every call gets its row.
const raisedBudget = "budgets: {writes_per_hour: 1000000000, audit_reads_kb_per_minute: 1000000000, audit_refusals_kb_per_minute: 1000000000}\n"

// A gate is the folders and the environment of a forgegate, and its addresses once it serves.
type gate struct {
	*process
	b    *bench
	home string
	env  []string
	// token is an agent's.
	token, url, grpc string
}

// newGate prepares a gate on a forge, with SQLite unless env names a store.
func (b *bench) newGate(f *forge, env ...string) *gate {
	g := &gate{b: b, home: b.folder()}
	g.env = append(f.variables(), "FORGEGATE_DATA="+g.path("data"), "FORGEGATE_POLICY="+g.path("policy"), "FORGEGATE_REPOS="+owner+"/*")
	g.env = append(g.env, env...)
	check(os.Mkdir(g.path("policy"), 0o700))
	g.policy("settings.yaml", raisedBudget)
	g.token = g.run("token", "create", "claude")
	return g
}

func (g *gate) path(name string) string { return filepath.Join(g.home, name) }

// policy writes a file of the policy folder.
func (g *gate) policy(name, text string) {
	check(os.WriteFile(g.path("policy/"+name), []byte(text), 0o600))
}

func (g *gate) command(args ...string) *exec.Cmd { return command(g.home, g.env, g.b.binary, args...) }

func (g *gate) run(args ...string) string { return must(output(g.command(args...))) }

// serve starts the gate with all its gateways.
func (g *gate) serve() *gate {
	web, profiler := must(rig.FreeAddress()), ""
	g.url, g.grpc = "http://"+web, must(rig.FreeAddress())
	cmd := g.command("serve", "--listen", web, "--grpc-listen", g.grpc)
	if g.b.profiles != "" {
		profiler = must(rig.FreeAddress())
		cmd.Env = append(cmd.Env, "BENCH_PROFILER="+profiler)
	}
	g.process = g.b.start(cmd, web, g.grpc)
	g.profiler = profiler
	return g
}

func (g *gate) endpoint() *endpoint {
	return &endpoint{name: "forgegate", server: g.process, url: g.url + "/mcp", token: g.token}
}
