package show

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "forgegate/proto/forgegate/v1"
)

func TestAReviewNamesPrivateReadsAndClearances(t *testing.T) {
	var out strings.Builder
	New(&out).Handoff(&pb.Handoff{})
	assert.NotContains(t, out.String(), "private")
	New(&out).Handoff(&pb.Handoff{PrivateRepos: []string{"acme/a", "acme/b"}})
	assert.Contains(t, out.String(), "private repositories: acme/a, acme/b.")
	New(&out).Approval(&pb.Approval{Clearable: []*pb.Clearance{{Kind: "auto_merge", Subject: "fix"}}})
	assert.Contains(t, out.String(), "write to the branch fix although its pull request will merge by itself")
}
