package oauth_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "forgegate/proto/forgegate/v1"
)

func (r reply) invalidGrant(t *testing.T) {
	t.Helper()
	r.refused(t, http.StatusBadRequest, "invalid_grant")
}

// together makes several requests at once.
func together(request func() reply) []reply {
	replies := make([]reply, 6)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = request() })
	}
	all.Wait()
	return replies
}

func TestACodeServesOnlyTheRequestThatAskedForIt(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		ann, c := w.person("ann"), w.client(callback)
		code := c.code(ann)
		c.redeem(code, "code_verifier", oauth2.GenerateVerifier()).invalidGrant(t)
		c.redeem(code, "code_verifier", oauth2.S256ChallengeFromVerifier(c.verifier)).invalidGrant(t)
		c.redeem(code, "code_verifier", "").refused(t, http.StatusBadRequest, "invalid_request")
		c.redeem(code, "redirect_uri", callback+"2").invalidGrant(t)
		c.redeem(code, "client_id", w.client(callback).id).invalidGrant(t)
		c.redeem(code, "client_id", "absent").refused(t, http.StatusUnauthorized, "invalid_client")
		c.redeem(code, "resource", w.teamURL+"/mcp").refused(t, http.StatusBadRequest, "invalid_target")
		c.redeem(code, "grant_type", "password").refused(t, http.StatusBadRequest, "unsupported_grant_type")
		c.redeem(code, "grant_type", "client_credentials").refused(t, http.StatusBadRequest, "unauthorized_client")
		c.post("/oauth/token?"+form("grant_type", "refresh_token", "refresh_token", "x")).refused(t, http.StatusBadRequest, "invalid_request")
		c.refresh(code).invalidGrant(t)
		w.dead(code)
		assert.Empty(t, w.connections(ann.token))

		got := c.redeem(code, "resource", w.url+"/mcp").tokens(t)
		c.redeem(got.refresh).invalidGrant(t)
		c.refresh(got.access).invalidGrant(t)
		w.dead(got.refresh)
		w.works(got.access)

		late := c.code(ann)
		w.pass(6 * time.Minute)
		c.redeem(late).invalidGrant(t)
	})
}

func TestAReplayedCodeRevokesWhatItGave(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		ann, c := w.person("ann"), w.client(callback)
		code := c.code(ann)
		got := c.redeem(code).tokens(t)
		c.redeem(code, "code_verifier", oauth2.GenerateVerifier()).invalidGrant(t)
		w.works(got.access)

		c.redeem(code).invalidGrant(t)
		w.dead(got.access)
		c.refresh(got.refresh).invalidGrant(t)

		code, winners := c.code(ann), 0
		for _, r := range together(func() reply { return c.redeem(code) }) {
			if r.StatusCode == http.StatusOK {
				winners++
			}
		}
		assert.Equal(t, 1, winners)
	})
}

func TestATokenIsGoodOnlyAtItsResourceAndOnlyAsAnAgent(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		c := w.client(callback)
		got := c.connect(w.browser(w.token("root", "admin")), "resource", w.teamURL+"/mcp")
		c.refresh(got.refresh, "resource", w.url+"/mcp").refused(t, http.StatusBadRequest, "invalid_target")
		for _, access := range []string{got.access, c.refresh(got.refresh).tokens(t).access} {
			assert.Equal(t, http.StatusOK, w.listTools(w.teamURL, access).StatusCode)
			w.dead(access)
			assert.Equal(t, http.StatusUnauthorized, send(t, http.DefaultClient, http.MethodGet, w.teamURL+"/v1/repos", "", "Authorization", "Bearer "+access).StatusCode)
		}

		ctx := w.as(c.connect(w.person("ann")).access)
		_, err := pb.NewPeopleServiceClient(w.atMCP()).Approve(ctx, &pb.ApproveRequest{})
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
		_, err = pb.NewConnectionServiceClient(w.atMCP()).ListConnections(ctx, &pb.ListConnectionsRequest{})
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
	})
}

func TestTokensExpireAndRotate(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		ann, c := w.person("ann"), w.client(callback)
		first, idle := c.connect(ann), c.connect(ann)
		w.pass(61 * time.Minute)
		w.dead(first.access)
		c.refresh(first.refresh, "client_id", w.client(callback).id).invalidGrant(t)

		var last tokens
		for _, r := range together(func() reply { return c.refresh(first.refresh) }) {
			last = r.tokens(t)
			assert.NotEqual(t, first.refresh, last.refresh)
			w.works(last.access)
		}
		w.pass(40 * time.Second)
		c.refresh(first.refresh).tokens(t)
		w.pass(40 * time.Second)
		c.at("203.0.113.5").refresh(first.refresh).invalidGrant(t)
		w.dead(last.access)
		c.refresh(last.refresh).invalidGrant(t)

		idle = c.refresh(idle.refresh).tokens(t)
		w.pass(31 * 24 * time.Hour)
		c.refresh(idle.refresh).invalidGrant(t)
		assert.Empty(t, w.connections(ann.token))
	})
}

func TestRevokingEndsOneConnection(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		ann, bob, c := w.person("ann"), w.person("bob"), w.client(callback)
		byAccess, byRefresh, byPerson, bobs := c.connect(ann), c.connect(ann), c.connect(ann), c.connect(bob)
		assert.Equal(t, http.StatusOK, c.post("/oauth/revoke", "token", "unknown").StatusCode)
		assert.Equal(t, http.StatusOK, c.post("/oauth/revoke", "token", ann.token).StatusCode, "and it stays good")
		w.client(callback).post("/oauth/revoke", "token", bobs.refresh).invalidGrant(t)
		assert.Equal(t, http.StatusOK, c.post("/oauth/revoke", "token", byAccess.access).StatusCode)
		assert.Equal(t, http.StatusOK, c.post("/oauth/revoke", "token", byRefresh.refresh).StatusCode)

		left := w.connections(ann.token)
		require.Len(t, left, 1)
		assert.Len(t, w.connections(w.token("root", "admin")), 2)
		kept := w.client(callback).connect(ann)
		assert.Equal(t, left[0].GetCaller().GetId(), w.caller(kept.access).GetId())
		assert.NotEqual(t, left[0].GetCaller().GetId(), w.caller(bobs.access).GetId())
		for _, attempt := range []struct {
			by   *browser
			want int
		}{{bob, http.StatusNotFound}, {ann, http.StatusOK}, {ann, http.StatusNotFound}} {
			r := send(t, http.DefaultClient, http.MethodDelete, w.url+"/v1/connections/"+left[0].GetId(), "", "Authorization", "Bearer "+attempt.by.token)
			assert.Equal(t, attempt.want, r.StatusCode, r.text)
		}
		for _, ended := range []tokens{byAccess, byRefresh, byPerson} {
			w.dead(ended.access)
			c.refresh(ended.refresh).invalidGrant(t)
		}
		w.works(kept.access)
		w.works(bobs.access)
	})
}

func TestAConnectionEndsWithItsPersonsToken(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		admin, ctx := w.admin()
		guest, err := admin.CreateToken(ctx, &pb.CreateTokenRequest{Name: "guest", Kind: "person", ExpiresIn: durationpb.New(time.Hour)})
		require.NoError(t, err)
		c := w.client(callback)
		anns, guests := c.connect(w.person("ann")), c.connect(w.browser(guest.GetSecret()))
		_, err = admin.RevokeToken(ctx, &pb.RevokeTokenRequest{Name: "ann"})
		require.NoError(t, err)
		w.dead(anns.access)
		c.refresh(anns.refresh).invalidGrant(t)

		guests = c.refresh(guests.refresh).tokens(t)
		w.pass(2 * time.Hour)
		c.refresh(guests.refresh).invalidGrant(t)
	})
}
