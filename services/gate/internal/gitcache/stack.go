package gitcache

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strconv"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/names"
)

// Pack is the data of a push, for all of its branches.
type Pack struct {
	data *io.SectionReader
	// unpacked, if set, has the objects in a quarantine that the branches share.
	unpacked *Change
}

// StoredPack returns the pack of a held push.
func StoredPack(data []byte) *Pack {
	return &Pack{data: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
}

// BottomFirst unpacks a push of several branches, and orders them so that each comes after those in its history. Deletions come last.
func (v *View) BottomFirst(ctx context.Context, commands []*pb.PushCommand, pack *Pack) ([]*pb.PushCommand, error) {
	if !slices.ContainsFunc(commands, func(c *pb.PushCommand) bool { return c.GetNewCommit() != "" }) {
		return commands, nil // Git sends no pack.
	}
	shared, err := v.planning(ctx, "", func(ch *Change) error { return ch.unpack(ctx, pack) })
	if err != nil {
		return nil, err
	}
	pack.unpacked = shared
	height := map[string]int{}
	for _, command := range commands {
		tip := command.GetNewCommit()
		if height[tip] = math.MaxInt; !names.IsCommit(tip) {
			continue
		}
		count, err := shared.store.output(ctx, beyond(slices.Values(shared.accepted(nil)), tip), "rev-list", "--ignore-missing", "--count", "--stdin")
		if err != nil {
			return nil, err
		}
		height[tip], _ = strconv.Atoi(count) // Git has printed a number.
	}
	return slices.SortedStableFunc(slices.Values(commands), func(a, b *pb.PushCommand) int {
		return cmp.Compare(height[a.GetNewCommit()], height[b.GetNewCommit()])
	}), nil
}
