//go:build linux

package stress_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"forgegate/gateways/apijson"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// stalls are the loads of a client that starts something, and then neither sends nor reads.
var stalls = []load{
	{name: "streams without a token", run: func(s *scene) {
		name, open := strings.Repeat("a", 60<<10), 0
		for i := range sized(15_000, 600) {
			watch, err := healthpb.NewHealthClient(s.conn).Watch(s.Context(), &healthpb.HealthCheckRequest{Service: fmt.Sprint(i, name)})
			if err == nil && said(watch.Recv()) == "ok" {
				open++
			}
		}
		assert.InDelta(s, 512, open, 2, "the test's own connection has a watch too")
		another, err := relay.Dial(s.rpc, relay.DialOptions{})
		require.NoError(s, err)
		defer another.Close()
		assert.Equal(s, "ok", said(pb.NewGateServiceClient(another).GetIssue(s.ctx, &pb.GetIssueRequest{Repo: s.name, IssueNumber: 1})))
		for range 100 {
			_, err := s.conn.NewStream(s.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.SignInService_Relay_FullMethodName)
			require.NoError(s, err)
		}
		_, page, err := send(s.Context(), "", "POST", s.url+"/oauth/token", strings.NewReader("grant_type=refresh_token"))
		require.NoError(s, err)
		assert.NotContains(s, page, "no room", "sign-in goes on")
	}},
	{name: "answers that are not read", run: func(s *scene) {
		rig.CommitTexts(s, s.repo.Dir(), "main", 1, sized(30<<20, 8<<20))
		s.fetched()
		for range sized(40, 4) {
			s.stall("GET /v1/repos/"+s.name+"/files?paths=texts/0.txt&page_bytes=33554432", 0, "")
			stream, err := s.conn.NewStream(s.ctx, &grpc.StreamDesc{}, pb.GateService_ReadFiles_FullMethodName)
			require.NoError(s, err)
			require.NoError(s, stream.SendMsg(&pb.ReadFilesRequest{Repo: s.name, Paths: []string{"texts/0.txt"}, PageBytes: 32 << 20}))
		}
		time.Sleep(sized(15*time.Second, time.Second))
		other := s.as("other")
		assert.Equal(s, "ok", said(other.ReadFiles(other.ctx, &pb.ReadFilesRequest{Repo: s.name, Paths: []string{"texts/0.txt"}, PageBytes: 1 << 20})))
	}},
	{name: "answers that JSON makes six times as long", heavy: true, run: func(s *scene) {
		rig.CommitFile(s, s.repo.Dir(), "main", "escapes.txt", strings.Repeat("\x1b", 31<<20))
		s.fetched()
		s.atOnce(3, "lower page_bytes", func(int) string {
			return s.overMCP(toolCall("read_files", fmt.Sprintf(`{"repo":%q,"paths":["escapes.txt"],"page_bytes":33554432}`, s.name)))
		})
	}},
	{name: "many items over REST", heavy: true, run: func(s *scene) {
		body := `{"branch":"work","message":"Work","files":[` + strings.Repeat("{},", pb.MaxItems-1) + `{}]}`
		s.atOnce(40, "INVALID_ARGUMENT", func(int) string {
			_, answer, err := send(s.ctx, s.token, "POST", s.url+"/v1/repos/"+s.name+"/commits", strings.NewReader(body))
			return fmt.Sprint(answer, err)
		})
	}},
	{name: "pushes that stall among their commands", heavy: true, run: func(s *scene) {
		for range 150 {
			s.stall("POST /git/"+s.name+".git/git-receive-pack", 1<<20, strings.Repeat("0009a b c", 116_000))
		}
		time.Sleep(12 * time.Second)
	}},
	{name: "a push that stalls in a huge message", run: func(s *scene) {
		push, err := pb.NewGitServiceClient(s.conn).Push(s.ctx)
		require.NoError(s, err)
		_ = push.Send(&pb.PushRequest{Repo: s.name, Data: make([]byte, 5<<20)}) // The answer has the error.
		assert.Contains(s, said(push.CloseAndRecv()), "the limit is 4194304")
	}},
	{name: "an upload of unknown length that stalls", run: func(s *scene) {
		post := func(s *scene, body io.Reader) string {
			_, answer, err := send(s.ctx, s.token, "POST", s.url+"/v1/repos/"+s.name+"/commits", body)
			return fmt.Sprint(answer, err)
		}
		body := string(apijson.Append(nil, s.commit("work", file("a.txt", rig.LargeText(0, 1<<20)))))
		stalled, start := io.Pipe()
		defer start.Close()
		go post(s, stalled)
		_, err := io.WriteString(start, body[:len(body)/2])
		require.NoError(s, err)
		assert.Contains(s, post(s.as("other"), io.MultiReader(strings.NewReader(body))), `"done"`)
	}},
	{name: "clones that are not read", run: func(s *scene) {
		rig.CommitNoise(s, s.repo.Dir(), "main", sized(60, 16), 1<<20)
		s.fetched()
		want := "0032want " + rig.Git(s, s.repo.Dir(), "rev-parse", "main") + "\n00000009done\n"
		for _, slow := range []*scene{s, s.as("second")} {
			for range 7 {
				answer := slow.stall("POST /git/"+s.name+".git/git-upload-pack", len(want), want)
				_, err := answer.Read(make([]byte, 1))
				require.NoError(s, err)
			}
		}
		s.atOnce(1, "ok", func(int) string {
			return said(s.SearchCode(s.ctx, &pb.SearchCodeRequest{Repo: s.name, Query: "Hello", Path: "*.md"}))
		})
		rig.Git(s, s.TempDir(), "clone", "--quiet", s.as("third").remote(), ".")
	}},
}

// stall sends the start of a request, and leaves its connection open until the scene ends.
func (s *scene) stall(line string, length int, body string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	require.NoError(s, err)
	context.AfterFunc(s.Context(), func() { _ = conn.Close() })
	go fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", line, s.token, length, body)
	return conn
}
