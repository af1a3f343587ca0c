package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

func TestPastALimitComesARefusalThatNamesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude := w.agent("claude", r)
	for _, via := range gateways {
		a := claude.through(via)
		a.fails("create_issue", obj{"title": "x", "body": strings.Repeat("あ", 65_001)}, "65000")
		a.fails("create_issue", obj{"title": "x", "body": strings.Repeat("x", 1<<20)}, "1048576")
		a.fails("create_issue", obj{"title": "x", "labels": slices.Repeat([]string{"x"}, 101)}, "labels", "100")
		a.fails("commit_files", commit("work", slices.Repeat([]obj{file("a", "")}, 20_001)...), "files", "20000")
		a.fails("commit_files", commit("work", file(strings.Repeat("a/", 101)+"a", "")), "100 folders")
		a.fails("save_instruction", instruction("big", strings.Repeat("x", 1<<20+1)), "body", "1048576")
	}
	claude.fails("commit_files", commit("work", file(workflow, strings.Repeat("line\n", 2<<20))), "8 MB")

	for body, want := range map[string]int{
		`{"title":"` + strings.Repeat("x", pb.MaxMessageBytes) + `"}`: http.StatusRequestEntityTooLarge,
		`{"labels":` + strings.Repeat("[", 1<<20):                     http.StatusBadRequest,
	} {
		code, _, err := claude.http(http.MethodPost, "/v1/repos/"+r.name+"/issues", []byte(body))
		require.NoError(t, err)
		assert.Equal(t, want, code)
	}

	r.post("/issues", obj{"title": "An issue"})
	for i := range 200 {
		claude.isHeld("bot_commands", "add_comment", obj{"issue_number": 1, "body": fmt.Sprint("/lgtm ", i)})
	}
	claude.fails("add_comment", obj{"issue_number": 1, "body": "/lgtm"}, "200", "limit")
	assert.Empty(t, r.head("work"))
	assert.Len(t, r.list("/issues"), 1)
}
