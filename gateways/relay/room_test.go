package relay_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/fair"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

func TestABodyIsReadOnlyForAKnownCallerWithRoomAndUpToTheLimit(t *testing.T) {
	gate, door := fakegate.Start(t), relay.NewDoor(fair.DefaultBudget, nil)
	conn := gate.Conn(t)
	read := func(ctx context.Context, token string, size int, length int64) (unread int, done func(), err error) {
		body := strings.NewReader(strings.Repeat("x", size))
		r := httptest.NewRequest(http.MethodPost, "/", body)
		r.ContentLength = length
		room := door.Enter(conn)
		whole, err := room.ReadBody(relay.WithToken(ctx, "rest", token), r)
		if err != nil {
			room.Leave()
		} else {
			assert.Len(t, whole, size)
		}
		return body.Len(), room.Leave, err
	}
	unread, _, err := read(t.Context(), "wrong", 10, 10)
	assert.Equal(t, codes.Unauthenticated, status.Code(err))
	assert.Equal(t, 10, unread)
	_, _, err = read(t.Context(), fakegate.Token, pb.MaxMessageBytes+1, -1)
	require.ErrorIs(t, err, relay.ErrTooLarge)

	_, done, err := read(t.Context(), fakegate.Token, 40<<20, -1)
	require.NoError(t, err)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	unread, _, err = read(impatient, fakegate.Token, 1<<20, 1<<20)
	assert.Positive(t, relay.RetryAfter(err), "the caller has its share")
	assert.Equal(t, 1<<20, unread)
	_, _, err = read(impatient, fakegate.Token, 100, 100)
	require.NoError(t, err, "a small body needs no room")
	done()
	_, _, err = read(impatient, fakegate.Token, 1<<20, 1<<20)
	require.NoError(t, err)
	assert.Len(t, gate.Calls(), 2, "each token is asked about once")
}

func TestItemsAndAnswersTakeRoom(t *testing.T) {
	conn, door := fakegate.Start(t).Conn(t), relay.NewDoor(fair.DefaultBudget, nil)
	ctx := relay.WithToken(t.Context(), "rest", fakegate.Token)
	impatient, cancel := context.WithCancel(ctx)
	cancel()
	answer := func(text string, count int) *pb.File { return &pb.File{Content: strings.Repeat(text, count)} }
	items := []byte(`{"files":[` + strings.Repeat("{},", 10_000) + `{}]}`)

	unread := door.Enter(conn)
	require.NoError(t, unread.Await(ctx, &pb.ReadFilesRequest{PageBytes: 32 << 20}))
	require.NoError(t, unread.Hold(ctx, answer("\n", 16<<20)))
	assert.Positive(t, relay.RetryAfter(door.Enter(conn).Await(impatient, &pb.GetDiffRequest{PageBytes: 1 << 20})))
	assert.Positive(t, relay.RetryAfter(door.Enter(conn).Hold(ctx, answer("x", 1<<20))))
	assert.Positive(t, relay.RetryAfter(door.Enter(conn).Decode(impatient, items, &pb.CommitFilesRequest{})))
	require.NoError(t, door.Enter(conn).Hold(ctx, answer("x", 32_000)), "a usual page needs no room")
	unread.Leave()
	require.NoError(t, door.Enter(conn).Decode(impatient, items, &pb.CommitFilesRequest{}))
	assert.ErrorContains(t, door.Enter(conn).Hold(ctx, answer("\x1b", 11<<20)), "as JSON the answer has 66 MiB")
}

func TestAStalledBodyHoldsNothing(t *testing.T) {
	const patience = 200 * time.Millisecond
	server := httptest.NewServer(relay.Paced(patience, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stranger" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		} else if time.Sleep(2 * patience); r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})))
	defer server.Close()
	post := func(path string, length int, send func(io.Writer)) *http.Response {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\nx", path, length)
		go send(conn)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		return answer
	}
	trickle := func(w io.Writer) {
		for err := error(nil); err == nil; _, err = w.Write([]byte("x")) {
			time.Sleep(patience / 10)
		}
	}
	for _, c := range []struct {
		path   string
		length int
		send   func(io.Writer)
		want   int
	}{
		{"/stranger", 1000, func(io.Writer) {}, http.StatusUnauthorized},
		{"/stalls", 1000, func(io.Writer) {}, http.StatusBadRequest},
		{"/trickles", 100_000, trickle, http.StatusBadRequest},
		{"/long-call", 1, func(io.Writer) {}, http.StatusOK},
	} {
		answer := post(c.path, c.length, c.send) //nolint:bodyclose // post has
		assert.Equal(t, c.want, answer.StatusCode, c.path)
		assert.Equal(t, c.want != http.StatusOK, answer.Close, c.path)
	}
}
