package forgejo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// version is as the forge gives it. Gitea's all start with 1, and Forgejo's are like "16.0.1+gitea-1.22.0".
type version string

func (f *backEnd) version(ctx context.Context, r forge.Repo) (version, error) {
	return f.versions.Get(ctx, r.As, rest.ForAWhile(func(ctx context.Context) (version, error) { return f.askVersion(ctx, r) }))
}

func (f *backEnd) askVersion(ctx context.Context, r forge.Repo) (version, error) {
	var server struct{ Version version }
	err := f.Call(ctx, transport.GetGlobal(r.As, "the forge's version", "/version"), &server)
	return server.Version, err
}

func (v version) atLeast(least ...int) bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(strings.TrimPrefix(string(v), "v"), "%d.%d.%d", &major, &minor, &patch) // What is no number counts as 0.
	return slices.Compare([]int{major, minor, patch}, least) >= 0
}

// parsesSearches reports whether a search has operators and quotes.
func (v version) parsesSearches() bool { return v.atLeast(10) }

// blames reports whether a review comment's position is a line of the commit that last changed it.
func (v version) blames() bool { return v.atLeast(13, 0, 3) }

// reruns reports whether the API can start a job again. Gitea's can since 1.26, and no Forgejo's.
func (v version) reruns() bool { return v.atLeast(1, 26) && !v.atLeast(2) }

// maxCommentLines is how many lines a review comment may span by default.
func (v version) maxCommentLines() int32 {
	if v.atLeast(16) {
		return 50
	}
	return 1
}
