// Package git translates git's smart HTTP protocol to the gate's GitService, so that stock
// git can clone, fetch and push with a gate token as its password.
package git

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	chunkBytes  = 64 << 10
)

var (
	errNoToken = status.Error(codes.Unauthenticated, "no token was sent: give git a token from `forgegate token create` as its password, with any user name")
	errNotGit  = status.Error(codes.NotFound, "the gate serves only git's smart HTTP protocol, at /git/OWNER/NAME.git; it has no Git LFS")
)

// Handler serves /git/{owner}/{name}.git, where owner may be "forge:owner". Mount it at /git/.
func Handler(conn grpc.ClientConnInterface, door *relay.Door) http.Handler {
	gate := pb.NewGitServiceClient(conn)
	mux := http.NewServeMux()
	route := func(method, tail string, serve func(*exchange, context.Context) error) {
		mux.HandleFunc(method+" /git/{owner}/{name}/"+tail, func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{gate: gate, room: door.Enter(conn), w: w, r: r, repo: r.PathValue("owner") + "/" + strings.TrimSuffix(r.PathValue("name"), ".git")}
			defer x.room.Leave()
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			user, password, _ := r.BasicAuth()
			token := cmp.Or(password, user, relay.Bearer(r))
			ctx, cancel := context.WithCancel(relay.Context(r, "git", token))
			defer cancel()
			switch {
			case token == "":
				fail(w, errNoToken)
			case !utf8.ValidString(x.repo):
				fail(w, errNotGit)
			default:
				var err error
				if method == http.MethodPost {
					_, err = door.Caller(ctx, conn)
				}
				if err == nil {
					err = serve(x, ctx)
				}
				if err != nil {
					fail(w, err)
				}
			}
		})
	}
	route(http.MethodGet, "info/refs", (*exchange).advertise)
	route(http.MethodPost, uploadPack, (*exchange).fetch)
	route(http.MethodPost, receivePack, (*exchange).push)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fail(w, errNotGit) })
	return mux
}

// exchange is one request. Its methods return an error only before they have answered.
type exchange struct {
	gate pb.GitServiceClient
	room *relay.Room
	w    http.ResponseWriter
	r    *http.Request
	repo string
}

// fail answers in plain text, which git prints for its first request.
func fail(w http.ResponseWriter, err error) {
	if status.Code(err) == codes.Unauthenticated {
		w.Header().Set("WWW-Authenticate", `Basic realm="forgegate"`)
	}
	http.Error(w, strings.TrimSuffix(explain(err), "\n"), relay.HTTPStatus(w.Header(), err))
}

func (x *exchange) protocol() string { return strings.ToValidUTF8(x.r.Header.Get("Git-Protocol"), "") }

func (x *exchange) body() (io.Reader, error) {
	if !strings.HasSuffix(x.r.Header.Get("Content-Encoding"), "gzip") {
		return x.r.Body, nil
	}
	body, err := gzip.NewReader(x.r.Body)
	if err != nil {
		return nil, malformed(err)
	}
	return body, nil
}

func malformed(cause error) error {
	return status.Errorf(codes.InvalidArgument, "the request is cut short, or not in git's protocol: %v", cause)
}

func (x *exchange) advertise(ctx context.Context) error {
	service := x.r.URL.Query().Get("service")
	if service != uploadPack && service != receivePack {
		return errNotGit
	}
	answer, err := x.gate.Advertise(ctx, &pb.AdvertiseRequest{Repo: x.repo, Push: service == receivePack, Protocol: x.protocol()})
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
	return x.stream(pktline.Line("# service="+service+"\n")+pktline.Flush, answer.Recv)
}

func (x *exchange) fetch(ctx context.Context) error {
	err := x.relayFetch(ctx)
	relay.Report(ctx, relay.Outcome{Operation: "fetch", ReadOnly: true, Code: status.Code(err)})
	if err == nil || status.Code(err) == codes.Unauthenticated {
		return err
	}
	// Git shows nothing of a failed POST, but prints an ERR packet.
	message := explain(err)
	x.write(pktline.Line("ERR "+message[:min(len(message), pktline.MaxData-4)]) + pktline.Flush)
	return nil
}

func (x *exchange) relayFetch(ctx context.Context) error {
	x.w.Header().Set("Content-Type", "application/x-"+uploadPack+"-result")
	body, err := x.body()
	if err != nil {
		return err
	}
	call, err := x.gate.UploadPack(ctx)
	if err != nil {
		return err
	}
	if call.Send(&pb.UploadPackRequest{Repo: x.repo, Protocol: x.protocol()}) == nil {
		if err := forward(body, func(data []byte) error { return call.Send(&pb.UploadPackRequest{Data: data}) }); err != nil {
			return err
		}
	}
	_ = call.CloseSend() // Recv has any failure.
	return x.stream("", call.Recv)
}

// forward sends a body in chunks. It stops without an error when the gate has answered
// early, and the answer then says why.
func forward(body io.Reader, send func([]byte) error) error {
	for {
		// gRPC may keep a message after Send, so each has its own memory.
		chunk, err := io.ReadAll(io.LimitReader(body, chunkBytes))
		if err != nil {
			return malformed(err)
		}
		if len(chunk) == 0 || send(chunk) != nil {
			return nil
		}
	}
}

// stream copies the gate's answer, with prefix before it. A failure after the first bytes
// leaves the answer without its end, which git reports.
func (x *exchange) stream(prefix string, next func() (*pb.GitData, error)) error {
	message, err := next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	x.write(prefix)
	for ; err == nil; message, err = next() {
		if _, err := x.w.Write(message.GetData()); err != nil {
			break
		}
		_ = http.NewResponseController(x.w).Flush()
	}
	return nil
}

func (x *exchange) write(data string) { _, _ = io.WriteString(x.w, data) }
