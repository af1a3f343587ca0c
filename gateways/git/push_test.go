package git

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
)

func FuzzPushCommands(f *testing.F) {
	f.Add(pktline.Line("shallow a") + pktline.Line("0 b refs/heads/c\x00 side-band-64k push-options") + pktline.Flush + pktline.Line("\xff") + pktline.Flush)
	f.Fuzz(func(t *testing.T, request string) {
		p := &push{header: &pb.PushRequest{}}
		if p.read(strings.NewReader(request), func(string) error { return nil }) != nil {
			return
		}
		_, err := proto.Marshal(p.header)
		require.NoError(t, err)
		answer := strings.NewReader(p.answer(outcomes(p.header.GetCommands(), nil, errors.New(request))))
		require.NoError(t, pktline.Section(answer, func(string) error { return nil }))
		require.Zero(t, answer.Len())
	})
}
