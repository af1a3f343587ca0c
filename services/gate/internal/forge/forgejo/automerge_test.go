package forgejo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/rest"
)

// Hundreds of pull requests would take a real forge minutes to make.
func TestAutoMergesAmongManyPullRequests(t *testing.T) {
	var pulls []rest.Pull // The latest change is first.
	open := func(count int) {
		for range count {
			var p rest.Pull
			p.Head.Label = fmt.Sprint("branch-", len(pulls)+1)
			p.Number, p.Updated = int32(len(pulls)+1), time.Unix(int64(len(pulls)+1), 0)
			pulls = slices.Insert(pulls, 0, p)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/api/v1/repos/acme/app/issues/{number}/timeline", forgetest.Reply(200, `[{"id":1,"type":"pull_scheduled_merge"}]`))
	mux.HandleFunc("/api/v1/repos/acme/app/pulls", func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		if page*limit < len(pulls) {
			w.Header().Set("Link", `<>; rel="next"`)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(pulls[(page-1)*limit:min(page*limit, len(pulls))]))
	})
	s, requests := forgetest.Stub(t, Open, mux.ServeHTTP)
	merges := func(branch string) bool { return forgetest.Must(s.AutoMerges(t.Context(), s.Target, branch))(t) }

	open(300)
	assert.False(t, merges("new"))
	requests.Store(0)
	assert.False(t, merges("new"))
	assert.EqualValues(t, 1, requests.Load())
	assert.True(t, merges("branch-1"))
	open(1)
	assert.True(t, merges("branch-301"))
	open(70)
	assert.True(t, merges("branch-302"), "it changed since the last look, but is not among the latest")
}
