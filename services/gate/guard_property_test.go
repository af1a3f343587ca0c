package gate_test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestMain makes the property quick and repeatable. -rapid.checks and -rapid.seed override it.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "10")
	_ = flag.Set("rapid.seed", "14")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// A move is one step of a game. Each kind uses the fields that it needs.
type move struct {
	Kind         string
	Agent        int
	Branch, From string
	Path         string
	// Pick chooses among what the game has by then, such as its holds.
	Pick int
}

var games = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
	// SampledFrom favours the first items.
	even := func(label string, items ...string) string { return rapid.Permutation(items).Draw(t, label)[0] }
	return move{
		Kind: even("kind", "commit", "commit", "commit", "branch", "branch", "merge", "push", "push", "delete", "open", "revive", "status", "comment",
			"amend", "rebase", "reset", "retarget", "rerun", "withdraw", "open", "CI fails", "invite",
			"read", "hand off", "person commits", "person commits", "person commits", "approve", "approve", "schedule", "schedule", "CI passes", "night"),
		Agent:  rapid.IntRange(0, 1).Draw(t, "agent"),
		Branch: even("branch", "main", "stable", "a", "b", "c", "d", "theirs"),
		From:   even("from", "", "the past", "the past", "stable", "a", "b", "theirs", "theirs"),
		Path:   even("path", "plain.txt", "other.txt", workflow, instructions),
		Pick:   rapid.IntRange(0, 11).Draw(t, "pick"),
	}
}), 50, 50)

func TestPropertyNoGameBreaksAPromise(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		require.NoError(rt, play(t, nil, games.Draw(rt, "game")))
	})
}

// Each seed gives a game that reaches a guard. When the moves change, look for seeds again.
func TestPropertyFailsWithAGuardOff(t *testing.T) {
	t.Parallel()
	for guard, c := range map[string]struct {
		off    string
		seed   int
		broken error
	}{
		"protected_branches": {"branches: {deny_protected: false, hold_others: false}", 1, errProtected},
		"statuses":           {"identity: {post_status: true}", 1, errMerge},
		"auto_merge":         {"identity: {hold_others_pulls: false}\nbranches: {hold_auto_merge: false}", 0, errMerge},
		"held_files":         {"files: {except: [CLAUDE.md]}", 3, errHeldPath},
		"stale_start":        {"files: {version_pins: '(?s)()().+'}", 37, errHeldPath},
		"branch_deletion":    {"branches: {delete_others: true}", 1, errLost},
		"flow":               {"flow: {hours: 0}", 0, errLeak},
	} {
		t.Run(guard, func(t *testing.T) {
			t.Parallel()
			moves := games.Example(c.seed)
			require.ErrorIs(t, play(t, policy{"settings.yaml": c.off}, moves), c.broken)
			require.NoError(t, play(t, nil, moves))
		})
	}
}
