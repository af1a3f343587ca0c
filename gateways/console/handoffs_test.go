package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

func TestAHandoffNamesThePrivateRepositoriesThatItCarries(t *testing.T) {
	page := func(repos ...string) string {
		out := httptest.NewRecorder()
		v := &visit{w: out, status: http.StatusOK}
		require.NoError(t, v.show("handoff", "Handoff", &pb.Handoff{Instruction: &pb.Instruction{}, PrivateRepos: repos}))
		return out.Body.String()
	}
	assert.NotContains(t, page(), "private")
	assert.Contains(t, page("acme/a", "acme/b"), "private repositories: <b>acme/a</b>, <b>acme/b</b>.")
}
