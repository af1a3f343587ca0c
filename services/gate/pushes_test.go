package gate_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

func TestAStalledPushKeepsNobodyFromTheBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	owner := w.agent("owner")
	head := w.done(w.CommitFiles(owner, addFile("work", "a"))).GetCommit()
	stalled, err := w.Push(w.agent("other"))
	require.NoError(t, err)
	command := &pb.PushCommand{Ref: "refs/heads/work", OldCommit: head, NewCommit: strings.Repeat("a", 40)}
	require.NoError(t, stalled.Send(&pb.PushRequest{Repo: app, Commands: []*pb.PushCommand{command}}))
	// One stored block after another, and more than the connection buffers: the gate is reading once they are sent.
	require.NoError(t, stalled.Send(&pb.PushRequest{Data: []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x01\xb0\x80\x80\x04\x78\x01")}))
	for range 400 {
		require.NoError(t, stalled.Send(&pb.PushRequest{Data: []byte("\x00\xff\xff\x00\x00" + strings.Repeat("x", 0xffff))}))
	}

	patient, cancel := context.WithTimeout(owner, time.Minute)
	defer cancel()
	w.done(w.CommitFiles(patient, addFile("work", "b")))
	require.Contains(t, failure(stalled.CloseAndRecv()), "has moved")
}

func TestAPathMayBeAHundredFoldersDeep(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	claude, deepest := w.agent("claude"), strings.Repeat("a/", 100)+"file"
	w.done(w.CommitFiles(claude, addFile("built", deepest)))
	require.Contains(t, failure(w.CommitFiles(claude, addFile("built", "b/"+deepest))), "deeper than 100 folders")

	c := w.clone(app)
	w.done(c.commit("Deep", map[string]string{deepest: "x"}).push(claude, "pushed"))
	require.Contains(t, failure(c.commit("Deeper", map[string]string{"b/" + deepest: "x"}).push(claude, "pushed")), "deeper than 100 folders")
}
