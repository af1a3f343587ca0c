//go:build linux

// Package stress_test runs the real program under a cap on its memory, while one caller after
// another does its worst, and a well-behaved agent and a person keep calling.
package stress_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

var (
	full  = flag.Bool("full", false, "run every case at its full size, and judge times too")
	store = flag.String("store", "sqlite", "the gate's store: sqlite or postgres")
)

const (
	memoryCap = 1 << 30
	// slowdown is how many times its quiet 99th percentile a bystander's may be.
	slowdown = 5
	// pauseWithin is how soon a pause must bite.
	pauseWithin = 2 * time.Second
)

func TestMain(m *testing.M) {
	if os.Getenv(bystandersVariable) != "" {
		standBy()
		return
	}
	rig.Main(m)
}

// A load is something that one caller does to the gate.
type load struct {
	name string
	// heavy loads are left out of the short run.
	heavy bool
	run   func(*scene)
}

// sized returns a load's size in the full run, or in the short one.
func sized[T any](whole, short T) T {
	if *full {
		return whole
	}
	return short
}

func TestStress(t *testing.T) {
	g := startGate(t, *store)
	if *full {
		yieldToTheGate(t)
	}
	time.Sleep(sized(30*time.Second, time.Second))
	quiet := g.bystanders.report(t)
	var loaded timings
	table := fmt.Appendf(nil, "quiet: %d MiB; %v\n", g.takePeak()>>20, quiet.Times)
	for _, l := range slices.Concat(floods, stalls, limits) {
		if l.heavy && !*full {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			l.run(g.newScene(t))
			seen, peak := g.bystanders.report(t), g.takePeak()
			assert.Less(t, peak, memoryCap, "the gate was killed at its cap")
			assert.Empty(t, seen.Errors, "of the bystanders")
			loaded.add(seen.Times)
			table = fmt.Appendf(table, "%s: %d MiB; %v\n", l.name, peak>>20, seen.Times)
		})
	}
	t.Logf("Peak memory, and the bystanders' 99th percentiles:\n%sall loads: %v", table, loaded)
	if *full {
		assert.Less(t, loaded.percentile(pauseKind, 100), pauseWithin)
		for kind := range loaded {
			assert.Less(t, loaded.percentile(kind, 99), slowdown*quiet.Times.percentile(kind, 99), kind)
		}
	}
}

// yieldToTheGate lowers this process's priority, since the loads and their forge would have machines of their own.
func yieldToTheGate(t *testing.T) {
	threads, err := os.ReadDir("/proc/self/task")
	require.NoError(t, err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, 19) // It may have ended.
	}
}

// leaveTheDiskToTheGate keeps the files of the loads and the forges in memory from here on, for the same reason.
func leaveTheDiskToTheGate(t *testing.T) { t.Setenv("TMPDIR", "/dev/shm") }
